"""The verdict, the tables and the page of an inference."""

import dataclasses
import html
import json
import math
import re

import numpy as np
import pytest

import rankgrowth as rg
from rankgrowth.growth.samplers.logit_terms import STATISTICS, TRANSFORMS
from rankgrowth.inference.default_rules import DEFAULT_RULES
from rankgrowth.inference.formatting import format_gain
from rankgrowth.inference.report import _compare_statistics
from rankgrowth.plots.rendering import render_template


@pytest.fixture(scope="module")
def result():
    graph = rg.grow(800, m=1, rank_by="age", alpha=0.9, rng=1)
    return rg.infer(graph, ["uniform", "preferential", rg.ByRank("age")], fixed="h", rng=1)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    result.report(path := tmp_path_factory.mktemp("report") / "report.html")
    return html.unescape(re.sub(r'src="[^"]*"', "", path.read_text("utf-8")))


def list_defined_terms(page):
    return {term for terms in re.findall("<dt>(.*?)<dd>", page) for term in terms.split(", ")}


def find_misfits(graph, *twins):
    return {row.name: row.misfit for row in _compare_statistics(graph, twins) if row.misfit}


def test_page_defines_the_terms_that_it_shows(page):
    terms = list_defined_terms(page)
    assert terms >= {"gain", "standard error", "held-out", "tie", "choice", "difference"}
    assert terms >= {"uniform", "preferential", "age", "alpha", "power", "offset", "assortativity"}
    assert not terms & {"share", "window", "log1p"}
    assert "<b>twin</b> is" in page
    assert not re.search(r"\b(link|arc)(s|ed)?\b", page)


def test_every_default_rule_and_logit_statistic_has_a_definition():
    names = {*DEFAULT_RULES, *STATISTICS, *TRANSFORMS[1:], "share", "window"}
    page = render_template("inference_definitions.html", identifiers=names)
    assert list_defined_terms(page) >= names


def test_paired_difference_is_in_every_output(result, page):
    difference, error = result.difference("age", "preferential")
    assert difference == pytest.approx(result["age"].gain - result["preferential"].gain)
    text = f"{difference:.3f} ± {error:.3f}"
    assert f"preferential attachment. The paired difference in gain is {text}" in result.verdict
    for output in repr(result), result._repr_html_(), page:
        assert " ".join(output.split()).count(text) == 2  # in the verdict and in the table
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    (row,) = (row for row in data["rules"] if row["name"] == data["runner_up"])
    assert (row["name"], row["difference"], row["difference_error"]) == (
        "preferential",
        difference,
        error,
    )


def test_infinite_difference_is_described_and_is_null_in_json():
    result = rg.infer(rg.grow(300, rank_by="age", rng=1), ["age", rg.Closure()], fixed="h", rng=1)
    assert "gives probability 0 to some held-out edges" in result.verdict
    assert result.to_dict()["rules"][1]["difference"] is None


@pytest.mark.parametrize(
    ("gain", "error", "expected"),
    [
        (1.23456, 0.0456, "1.235 ± 0.046"),
        (0.00042, 0.00012, "0.0004 ± 0.0001"),
        (0.00012, 0.00002, "0.00012 ± 0.00002"),
        (-9e-13, 1e-8, "0.000 ± 0.000"),
        (-math.inf, math.nan, "-inf"),
    ],
)
def test_format_gain(gain, error, expected):
    assert format_gain(gain, error) == expected


def test_edge_count_and_small_reciprocity_can_be_misfits():
    edges = rg.grow(500, rng=1).edges()
    graph = rg.Graph(edges, 500)
    all_returned, few_returned = (
        rg.Graph(np.vstack([edges, edges[:count, ::-1]]), 500) for count in (None, 20)
    )
    assert find_misfits(graph, graph, graph) == {}
    assert find_misfits(few_returned, graph) == {"reciprocity": "too low"}
    misfits = find_misfits(all_returned, rg.Graph(rg.grow(500, m=4, rng=1).edges(), 500))
    assert misfits["edges"] == misfits["mean degree"] == "too high"


def test_measure_that_is_undefined_on_one_side_is_a_misfit():
    path = rg.Graph([(0, 1), (1, 2), (2, 3)], 4)
    cycle = rg.Graph([(0, 1), (1, 2), (2, 3), (3, 0)], 4)  # all degrees are equal
    assert find_misfits(path, cycle)["assortativity"] == "undefined"
    assert find_misfits(cycle, path)["assortativity"] == "defined"
    assert "assortativity" not in find_misfits(cycle, path, cycle)


def test_absent_component_is_uncertain(result):
    mixture = rg.Mixture({rg.ByRank("age", alpha=0.9): 1, rg.ByRank("youth", alpha=1): 1})
    result = rg.infer(result.graph, mixture, fixed=["h", "alpha"], rng=1)
    assert '"youth" is uncertain: the 95% interval of its share includes 0.' in result.verdict
    assert result.to_dict()["rules"][0]["uncertain_components"] == ["youth"]
    assert re.findall(r"(\w+): share.*, uncertain", repr(result)) == ["youth"]


def test_component_that_a_tied_rule_lacks_is_uncertain(result):
    age = rg.ByRank("age", alpha=0.9)
    rules = {"both": rg.Mixture({age: 0.99, rg.Uniform(): 0.01}), "one": age}
    result = rg.infer(result.graph, rules, fixed=True, rng=1)
    reordered = dataclasses.replace(result, _fits={name: result[name] for name in rules})
    assert '"uniform" is uncertain: the tied rule "one" has no such' in reordered.verdict
    assert reordered.to_dict()["rules"][0]["uncertain_components"] == ["uniform"]


def test_outputs_are_rounded_and_values_are_exact(result, page):
    fit, table = result.best, result.table
    views = [result, table, fit, fit.to_pandas()]
    for text in page, str(fit.rule), *map(repr, views), *(view._repr_html_() for view in views):
        assert not re.search(r"[1-9]\d{4}|\de-", text.replace("max_choices=500000", ""))
    assert (table.loc["age", "gain"], table.loc["age", "alpha"]) == (fit.gain, fit.rule.alpha)


def test_printed_rule_is_rounded_and_saved_rule_is_exact(tmp_path):
    rule = rg.Mixture({rg.ByRank(alpha=math.pi): 1, rg.Logit({"value(x1.23456)": -math.e}): 2})
    assert str(rule) == (
        "Mixture({ByRank('degree', alpha=3.142): 0.3333, "
        "Logit(terms={'value(x1.23456)': -2.718}): 0.6667})"
    )
    assert rule._repr_mimebundle_(include=None, exclude=None) == {"text/plain": str(rule)}
    rule.save(tmp_path / "rule.toml")
    assert rg.Rule.load(tmp_path / "rule.toml") == rule
    assert repr(math.pi) in repr(rule)


def test_printed_python_repeats_the_run(result, page):
    namespace = {"g": result.graph}
    for code in re.findall("<pre>(.*?)</pre>", page, re.DOTALL):
        exec(code, namespace)
    assert namespace["result"].to_dict() == result.to_dict()
    assert namespace["rule"].alpha == round(result.best.rule.alpha, 4)


def test_report_rejects_pdf_path(result, tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.html"):
        result.report(tmp_path / "report.pdf")
    assert not any(tmp_path.iterdir())


def test_python_call_keeps_names_of_rules(tmp_path):
    graph = rg.grow(300, m=1, rng=1)
    rules = {"flat": "uniform", "steep": rg.ByRank("age", alpha=2)}
    rg.infer(graph, rules, fixed=True, rng=1).report(path := tmp_path / "report.html")
    call = re.search(r"rg\.infer\(g, .*rng=1\)", html.unescape(path.read_text("utf-8")))[0]
    repeated = eval(call, {"rg": rg, "g": graph, "ByRank": rg.ByRank})
    assert sorted(repeated) == ["flat", "steep"]
