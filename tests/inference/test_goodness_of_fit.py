"""Likelihood-ratio tests, p-values and intervals, against published and reference values."""

from collections import Counter
from itertools import islice

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from paths import SHARED_DATA
from scipy import optimize, special, stats

import rankgrowth as rg
from rankgrowth.inference.degree_distributions import alternatives, bootstrap
from rankgrowth.inference.degree_distributions.power_law import ValueCounts
from rankgrowth.plots.figures import create_subplots

SAMPLES = SHARED_DATA / "samples"
requires_samples = pytest.mark.skipif(
    not SAMPLES.exists(), reason="the shared data directory is missing"
)


@requires_samples
def test_moby_dick_likelihood_ratios_match_published_values():
    fit = rg.fit_exponent(np.loadtxt(SAMPLES / "words.txt"))
    table = fit.compare()
    ratios = table.ratio[["poisson", "exponential", "cutoff"]]
    assert ratios.tolist() == pytest.approx([4.43, 9.09, -0.899], rel=0.01)
    assert table.p["cutoff"] == pytest.approx(0.18, abs=0.005)
    assert table.p["lognormal"] > 0.1
    assert fit.p_value(replicates=1000, rng=1) == pytest.approx(0.68, abs=0.05)  # igraph's result


@requires_samples
def test_weblinks_fit_matches_published_gamma_and_selects_k_min_20():
    histogram = pd.read_csv(SAMPLES / "weblinks.hist", sep="\t", index_col=0).frequency
    published, selected = (rg.fit_exponent(histogram=histogram, k_min=k) for k in (3684, None))
    assert published.gamma == pytest.approx(2.336, abs=0.001)
    assert (selected.k_min, selected.distance < published.distance) == (20, True)
    for fit in published, selected:
        assert fit.p_value(replicates=40, rng=1) < 0.05


def compute_reference_log_likelihood(name, tail, k_min):
    """Return the maximum log-likelihood, from SciPy's distributions and direct summation."""
    k = np.arange(k_min, 20_000)

    def compute_discretized_log_pmf(distribution):
        return np.log(
            distribution.sf(tail - 0.5) - distribution.sf(tail + 0.5)
        ) - distribution.logsf(k_min - 0.5)

    log_pmfs = {
        "lognormal": lambda a, b: compute_discretized_log_pmf(stats.lognorm(a, scale=10 * b)),
        "stretched": lambda a, b: compute_discretized_log_pmf(stats.weibull_min(a, scale=10 * b)),
        "exponential": lambda a, _: stats.geom(a / 10, k_min - 1).logpmf(tail),
        "poisson": lambda a, _: (
            stats.poisson.logpmf(tail, 20 * a) - stats.poisson.logsf(k_min - 1, 20 * a)
        ),
        "cutoff": lambda a, b: (
            -a * np.log(tail) - b / 50 * tail - special.logsumexp(-a * np.log(k) - b / 50 * k)
        ),
    }
    with np.errstate(all="ignore"):
        result = optimize.minimize(
            lambda x: -log_pmfs[name](*x).sum(), (1, 1), method="Nelder-Mead"
        )
    return -result.fun


@pytest.mark.parametrize("name", alternatives.ALTERNATIVES)
def test_alternative_log_likelihood_matches_reference(name):
    values = np.rint(np.random.default_rng(1).lognormal(2, 1, 600))
    tail = values[values >= 6]
    sample = ValueCounts(*np.array(np.unique(tail, return_counts=True), float))
    with np.errstate(all="ignore"):
        log_likelihood = sample.counts @ alternatives.ALTERNATIVES[name](
            sample, rg.fit_exponent(tail, 6).gamma, 6
        )
    assert log_likelihood == pytest.approx(
        compute_reference_log_likelihood(name, tail, 6), abs=1e-3
    )


def test_cutoff_pmf_is_normalised_beyond_summed_terms():
    values = np.rint(np.random.default_rng(1).gamma(9, 3000, 300))
    grid = np.arange(5000.0, 300_000, 50)
    sample = ValueCounts(grid, np.histogram(values, np.r_[grid, np.inf])[0].astype(float))
    with np.errstate(all="ignore"):
        masses = np.exp(alternatives.fit_cutoff(sample, 1.6, 5000))
    assert 50 * masses.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("gamma", "k_min"), [(1.3, 1), (2.5, 7), (5, 3)])
def test_semiparametric_samples_match_expected_counts(gamma, k_min):
    data = ValueCounts(np.array([1.0, 2, 8, 9]), np.array([300.0, 100, 300, 300]))
    generator, observed = np.random.default_rng(1), Counter()
    for sample in islice(bootstrap.iter_power_law_samples(data, gamma, k_min, generator), 200):
        observed.update(
            sample.values.clip(max=k_min + 9).repeat(sample.counts.astype(int)).tolist()
        )
    below = data.counts[data.values < k_min]
    above = special.zeta(gamma, k_min + np.arange(10)) / special.zeta(gamma, k_min)
    expected = 200 * np.r_[below, -np.diff(above, append=0) * (1000 - below.sum())]
    assert stats.chisquare([observed[k] for k in sorted(observed)], expected).pvalue > 0.01


def test_p_value_is_uniform_under_null_and_zero_for_geometric_data():
    generator = np.random.default_rng(1)
    fits = [rg.fit_exponent(generator.zipf(2.5, 1000)) for _ in range(100)]
    p_values = [fit.p_value(replicates=50, rng=generator) for fit in fits]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert rg.fit_exponent(generator.geometric(0.1, 1000), 5).p_value(replicates=50, rng=1) == 0


def test_bootstrap_coverage_is_at_least_wald_coverage():
    generator, covered = np.random.default_rng(1), np.zeros(2)
    for _ in range(60):
        tail = bootstrap.sample_power_law(2.5, 20, 1000, generator)
        fit = rg.fit_exponent(np.r_[tail, generator.integers(1, 20, 2000)])
        low, high = fit.interval(replicates=60)
        covered += low < 2.5 < high, abs(fit.gamma - 2.5) < 1.96 * fit.stderr
    assert covered[0] >= max(55, covered[1])


@pytest.mark.parametrize(
    "sample_values",
    [
        lambda generator: np.rint(generator.lognormal(2, 1, 10_000)),
        lambda generator: np.rint(generator.lognormal(1, 2, 10_000)),
        lambda generator: np.rint(generator.lognormal(3, 0.4, 1_000_000)),
        lambda generator: generator.poisson(10, 10_000),
    ],
)
def test_verdict_does_not_accept_other_distributions(sample_values):
    for seed in range(4):
        printed = repr(rg.fit_exponent(sample_values(np.random.default_rng(seed))))
        assert "clearly better" in printed or "too short" in printed
        assert "no rival" not in printed


@pytest.mark.parametrize(("gamma", "size"), [(1.5, 500), (2.5, 10_000), (3.5, 5000)])
def test_verdict_accepts_power_law_samples(gamma, size):
    fit = rg.fit_exponent(np.random.default_rng(2).zipf(gamma, size))
    assert repr(fit).endswith("no rival law fits the tail clearly better>")
    ratio, p = fit.compare().loc["lognormal"]
    assert f"<th>lognormal</th><td>{ratio:.3g}</td><td>{p:.3g}</td>" in fit._repr_html_()
    assert f"<b>{fit.verdict}</b>" in fit._repr_html_()


def test_graph_iterable_and_histogram_inputs_give_equal_fits():
    graph = rg.grow(2000, rng=1)
    degrees = graph.degrees()
    fit, counts = rg.fit_exponent(degrees), Counter(degrees.tolist())
    inputs = graph, graph.to_networkx(), iter(degrees), dict(enumerate(degrees)).values(), counts
    assert [rg.fit_exponent(values) for values in inputs] == [fit] * 5
    inputs = graph.degree_histogram(), dict(counts), pd.Series(degrees).value_counts()
    assert [rg.fit_exponent(histogram=histogram) for histogram in inputs] == [fit] * 3
    with pytest.raises(ValueError, match="ambiguous"):
        rg.fit_exponent(dict(nx.path_graph(99).degree))


def test_plot_draws_empirical_and_fitted_survival():
    _, (axes,) = create_subplots()
    values = np.random.default_rng(1).zipf(2, 3000) - 1
    fit = rg.fit_exponent(values)
    assert fit.plot(axes, label="mine") is axes
    data, fitted = axes.lines
    assert data.get_ydata().tolist() == [np.mean(values >= k) for k in data.get_xdata()]
    assert fitted.get_xydata()[0] == pytest.approx([fit.k_min, fit.n_tail / 3000])
