"""The layout of the HTML reports on a phone, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import rankgrowth as rg

PHONE_WIDTH = 360
LONG_NAME = "a_long_name_without_any_space_" * 2
# The text of each element that leaves the viewport, or whose content leaves the element.
FIND_OVERFLOWS = """[...document.querySelectorAll("body *")]
    .filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1)
    .map(e => e.textContent.slice(0, 40))"""


@pytest.fixture(scope="module")
def page():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as browser,
    ):
        yield browser.new_page(viewport={"width": PHONE_WIDTH, "height": 740})


def infer_rules(graph):
    rules = {
        LONG_NAME: rg.Mixture({rg.ByRank("age"): 1, rg.Preferential(): 1}),
        "logit": rg.Logit(["log1p(in_degree)", "log1p(in_degree)*floor_log2(since_activity)"]),
    }
    return rg.infer(graph, rules, fixed="h", rng=1)


def forecast_ranks(graph):
    return rg.forecast_ranks(graph, new_edges=50, rng=1)


@pytest.mark.parametrize("analyse_graph", [infer_rules, forecast_ranks])
def test_report_fits_a_phone(analyse_graph, page, tmp_path):
    edges = rg.grow(400, m=1, rng=1).edges()
    labels = [f"{LONG_NAME}{node}" for node in range(400)]
    graph = rg.Graph(edges, 400, times=edges[:, 0], labels=labels)
    analyse_graph(graph).report(tmp_path / "report.html", name=LONG_NAME)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    assert page.evaluate(FIND_OVERFLOWS) == []
    # A figure is legible if it has the page's width and at most one 780-pixel panel.
    sizes = page.evaluate("[...document.images].map(e => [e.width > 320, e.naturalWidth])")
    assert {*map(tuple, sizes)} == {(True, 780)}
