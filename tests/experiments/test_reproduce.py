"""The reproduction: verdicts, their statistics, and a complete quick report."""

import base64
import json
import math
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rankgrowth as rg
from rankgrowth.experiments import formulas
from rankgrowth.experiments.reproduction import EXPERIMENTS, claims, report
from rankgrowth.experiments.reproduction.claims import Claim, DiscrepancyCause, Measurement
from rankgrowth.experiments.reproduction.context import ExperimentContext
from rankgrowth.experiments.reproduction.growth.exponent_map import classify_region
from rankgrowth.experiments.reproduction.growth.regions import REGION_POINTS
from rankgrowth.experiments.reproduction.log_histogram import (
    LogHistogram,
    interpolate_pmf,
    sum_by_bin,
)
from rankgrowth.plots.degrees import compute_bin_edges


@pytest.fixture(scope="module")
def quick_report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reproduce") / "out"
    command = ["reproduce", "--quick", "--seed", "11", "--json", "--out", str(directory)]
    process = subprocess.run(
        [sys.executable, "-m", "rankgrowth", *command], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "Warning" not in process.stderr
    return json.loads(process.stdout), pd.read_csv(directory / "claims.csv"), directory


def select_claims(table, pattern):
    matches = table[table["claim"].str.contains(pattern)]
    assert len(matches)
    return matches


def test_verdicts_match_acceptance_ranges(quick_report):
    summary, table, _ = quick_report
    assert list(table["experiment"].unique()) == list(EXPERIMENTS)
    assert np.isfinite(table[["ours", "stderr"]]).all(axis=None)
    agrees = table["ours"].between(table["low"], table["high"])
    assert (table["verdict"] == agrees.map({True: "agrees", False: "disagrees"})).all()
    assert (table["reason"].isna() == agrees).all()
    assert (summary["claims"], summary["agree"], summary["seed"]) == (len(table), agrees.sum(), 11)


@pytest.mark.parametrize(
    "pattern",
    [
        "χ²",
        "Eq. 2, corrected",
        r"Eq. 4: γ at α = (?:0.75|1), by (?:age|degree)",
        "1/ζ",
        "auto halves",
    ],
)
def test_exact_and_robust_claims_are_within_tolerance(quick_report, pattern):
    assert set(select_claims(quick_report[1], pattern)["verdict"]) == {"agrees"}


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("Eq. 2, as printed", "t = R…N−1"),
        ("α = 1.6, h = 0.01: .* at its edge", "corner"),
        ("rank of the lowest degree", "continuous"),
    ],
)
def test_known_disagreement_reports_its_cause(quick_report, pattern, cause):
    assert select_claims(quick_report[1], pattern)["reason"].str.contains(cause, na=False).all()


def test_report_embeds_all_figures_and_claims_without_external_resources(quick_report):
    summary, table, directory = quick_report
    page = (directory / "report.html").read_text("utf-8")
    images = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    assert list(map(base64.b64decode, images)) == [
        (directory / f"{name}.png").read_bytes() for name in EXPERIMENTS
    ]
    assert not re.search(r'src="(?!data:)|href="(?!#)|url\(|<script|<link', page)
    assert re.findall(r'">((?:dis)?agrees)', page) == table["verdict"].tolist()
    assert "quick run" in page
    assert "<code>rankgrowth reproduce --quick --seed 11 --out out</code>" in page
    notes = re.findall(r'href="#([^"]+)">note', page)
    assert len(notes) == summary["disagree"]
    assert all(f'id="{note}"' in page for note in notes)
    assert len(list(directory.iterdir())) == 3 * len(EXPERIMENTS) + 2
    for name in EXPERIMENTS:
        assert (directory / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert pd.read_csv(directory / f"{name}.csv")[["x", "y"]].notna().all(axis=None)


def test_figure_csv_matches_claim_measurements(quick_report):
    _, table, directory = quick_report
    plotted = pd.read_csv(directory / "exponents.csv").query("series == 'degree'")
    claimed = select_claims(table, "Eq. 4: .* by degree")
    np.testing.assert_array_equal(plotted[["y", "stderr"]], claimed[["ours", "stderr"]])


def test_single_experiment_matches_full_run_and_overwrite_requires_force(quick_report, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    options = {"quick": True, "only": "condensation", "rng": 11, "workers": 1}
    with pytest.raises(FileExistsError, match=r"report\.html exists"):
        rg.reproduce(tmp_path, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    single = rg.reproduce(tmp_path, force=True, **options)
    combined = quick_report[1].query("experiment == 'condensation'")
    np.testing.assert_allclose(single["ours"], combined["ours"], rtol=1e-12)
    command = f"--quick --only condensation --seed 11 --out {tmp_path.name}"
    assert command in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("only", ["Web", []])
def test_unknown_experiment_raises_value_error(tmp_path, only):
    with pytest.raises(ValueError, match="must be one of 'exponents'"):
        rg.reproduce(tmp_path / "out", only=only)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("acceptance", "inside", "outside"),
    [
        (claims.expect_close(2, 0.05), [1.901, 2.099], [1.899, 2.101, math.nan]),
        (claims.expect_exact(3, 0.1), [2.61, 3.39], [2.59, 3.41]),
        (claims.expect_at_most(1), [-5, 1], [1.01, math.nan]),
        (claims.expect_at_least(1), [1, 9], [0.99]),
    ],
)
def test_acceptance_range_accepts_only_values_within_tolerance(acceptance, inside, outside):
    assert all(Claim("", acceptance, Measurement(value, 9)).is_within_tolerance for value in inside)
    assert not any(
        Claim("", acceptance, Measurement(value, 9)).is_within_tolerance for value in outside
    )


def test_measurement_propagates_and_formats_standard_error():
    assert claims.estimate_mean([1, 2, 3, 6]) == pytest.approx((3, math.sqrt(14 / 3 / 4)))
    assert Measurement(6, 0.18).divide_by(Measurement(2, 0.08)) == pytest.approx((3, 0.15))
    exponent = claims.estimate_scaling_exponent(Measurement(5, 0), Measurement(50, 5), 100)
    assert exponent == pytest.approx((0.5, 0.1 / math.log(100)))
    assert [str(Measurement(1234.5678, error)) for error in (0.0123, 45.6, 0)] == [
        "1,234.568 ± 0.012",
        "1,235 ± 46",
        "1,235",
    ]


def test_chi_square_test_accepts_exact_and_rejects_perturbed_distribution():
    t, sample_count, bin_edges = 20_000, 200_000, compute_bin_edges(1, 10_000)
    histogram = ExperimentContext(5, "", True).sample_ranks(
        t, sample_count, bin_edges, alpha=1.2, h=0.05
    )

    def compute_distribution(alpha):
        return interpolate_pmf(
            lambda ranks: formulas.link_probability(t, alpha, 0.05, ranks=ranks), t // 2
        )

    assert histogram.run_chi_square_test("", compute_distribution(1.2)).is_within_tolerance
    assert not histogram.run_chi_square_test("", compute_distribution(1.23)).is_within_tolerance
    between_knots = np.arange(1, t // 2, 199)
    exact = formulas.link_probability(t, 1.2, 0.05, ranks=between_knots)
    np.testing.assert_allclose(compute_distribution(1.2)[between_knots - 1], exact, rtol=1e-4)


def test_log_histogram_recovers_decay_exponent_and_ratio():
    distribution, bin_edges = 1e9 * np.arange(1, 10**4 + 1) ** -1.3, compute_bin_edges(1, 10**4)
    tail = LogHistogram(bin_edges, sum_by_bin(distribution, bin_edges).astype(int), 1).select_bins(
        30, 5000
    )
    assert 30 <= tail.edges[0] < tail.edges[-1] <= 5001
    assert tail.fit_decay_exponent().value == pytest.approx(1.3, abs=0.002)
    assert tail.compute_ratio(2 * distribution).value == pytest.approx(0.5, rel=1e-5)


def test_classify_region_returns_expected_letters():
    assert [classify_region(*point) for point in REGION_POINTS.values()] == list("abcd")
    assert [
        classify_region(1.5, 0.4),
        classify_region(1.5, 0.6),
        classify_region(1.5, 2.1),
    ] == list("bad")


def test_unexplained_disagreement_gets_default_reason(tmp_path):
    (tmp_path / "x.png").touch()
    claim = Claim("a <b> claim", claims.expect_at_most(1), Measurement(2, 0.1))
    table = report.write_report(
        [report.Section("x", "growth", "", "", [claim])], tmp_path, 1, False, ""
    )
    assert table["reason"][0].startswith("No cause is known")
    assert "a &lt;b&gt; claim" in (tmp_path / "report.html").read_text("utf-8")


def test_report_escapes_text_and_formats_math(tmp_path):
    (tmp_path / "x.png").touch()
    claim = Claim(
        "k_min <i> n^(1/3)",
        claims.expect_at_most(1),
        Measurement(2, 0),
        DiscrepancyCause("<i>", 0, 3),
    )
    section = report.Section("x", "growth", '"><i>', "<i> R^−α", [claim])
    report.write_report([section], tmp_path, 1, False, "--out '<i>'")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<i>" not in page
    assert "<td>k<sub>min</sub> &lt;i&gt; n<sup>1/3</sup></td>" in page
    assert "<p>&lt;i&gt; R<sup>−α</sup></p>" in page


def test_explanation_is_none_outside_cause_range():
    acceptance, cause = claims.expect_close(2, 0.05), DiscrepancyCause("steeper", 1, 1.15)
    matches = [
        Claim("", acceptance, Measurement(x, 0), cause).explanation
        for x in (1.8, 2.2, 2.4, math.nan)
    ]
    assert matches == [None, "steeper", None, None]
