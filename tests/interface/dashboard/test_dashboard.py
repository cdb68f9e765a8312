"""The dashboard's settings, sessions and panels, without a browser."""

import gc
import math
import re
import socket
import weakref
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.dashboard import export, network
from rankgrowth.dashboard.charts import Series, render_chart
from rankgrowth.dashboard.frame import render_frame
from rankgrowth.dashboard.layout import Layout
from rankgrowth.dashboard.selection_panel import get_newest_selection
from rankgrowth.dashboard.session import DashboardSession
from rankgrowth.dashboard.settings import MAX_OUT_DEGREE, PRESETS, RULE_NAMES, Settings


def grow_and_render(n=60, **changes):
    """Return the model at `n` nodes, and its frame's panels."""
    settings = Settings(**{name: str(value) for name, value in changes.items()})
    model = rg.RankModel(**settings.to_model_arguments())
    for _ in range(n - 1):
        model.step()
    payload = render_frame(model, settings, Layout()).payload
    return model, payload["panels"] | {"counts": payload["counts"]}


def parse_nodes(panel):
    """Parse each node's role, degree, radius, label and position from the SVG."""
    nodes = {}
    for group in ElementTree.fromstring(panel["svg"]).iter("g"):
        _, node, _, degree = group.find("title").text.replace(",", "").split()
        point = tuple(map(float, group.get("transform")[len("translate(") : -1].split()))
        radius = float(group.find("circle").get("r"))
        nodes[int(node)] = {
            "role": group.get("class"),
            "degree": int(degree),
            "r": radius,
            "text": group.findtext("text"),
            "position": point,
        }
    return nodes


def filter_by_role(role, nodes):
    return {node for node, attributes in nodes.items() if attributes["role"] == role}


@pytest.mark.parametrize(
    ("preset", "exponent"),
    [
        ("Partial view", 1 + 1 / 0.75),
        ("Full view", 1 + 1 / 0.75),
        ("The Web", 1 + 1 / 0.9),
        ("Region a", 1 + 1 / (2 - 1.25)),
        ("Region b", 1 + 1 / 0.6),
        ("Region c", 1 + 1 / (1 + 0.8 - 1.3)),
        ("Region d", math.inf),
    ],
)
def test_presets_have_expected_exponents(preset, exponent):
    (name,) = (name for name in PRESETS if name.startswith(preset))
    model, _ = grow_and_render(1, **PRESETS[name])
    assert model.parameters.predicted_exponent == pytest.approx(exponent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": -1}, "alpha must be a finite number of at least 0, got -1"),
        ({"alpha": "nan"}, "alpha must be"),
        ({"alpha": "9" * 310}, "alpha must be"),
        ({"alpha": ""}, "alpha must be .* got ''"),
        ({"h": 0}, r"h must be in \(0, 1\], got 0"),
        ({"h": "0,5"}, "h must be .* got '0,5'"),
        ({"m": 2.5}, "m must be an integer from 1 to 20, got 2.5"),
        ({"m": "1e9"}, "m must be an integer from 1 to 20"),
        ({"seed": "lucky"}, "seed must be an integer .* got 'lucky'"),
        ({"closure": 2}, r"closure must be in \[0, 1\]"),
        ({"rule": "file"}, "no rule file is selected"),
        ({"rule": "file", "toml": "a,b"}, "not valid TOML"),
        ({"rule": "file", "toml": "title = 'mine'"}, "rule"),
        ({"rule": "file", "toml": "a = " + "[" * 5000}, "not valid TOML"),
        ({"rule": "file", "toml": rg.Logit(["same(group)"]).to_toml()}, "attribute 'group'"),
        ({"rule": "homophily", "homophily": "x"}, "homophily must be .* got 'x'"),
        ({"rule": "homophily", "minority": 2}, r"minority must be in \[0, 1\]"),
    ],
)
def test_invalid_settings_raise_value_error(changes, message):
    with pytest.raises(ValueError, match=message):
        grow_and_render(**changes)


def test_large_seed_is_parsed_exactly():
    assert grow_and_render(1, seed=f" {2**60 + 1} ")[0].parameters.seed == 2**60 + 1


SAVED_RULE = rg.Mixture({rg.ByRank("latest", alpha=1.1, h=0.5): 0.7, rg.Preferential(0.8): 0.3})


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"rule": "pagerank", "agent": "fast"}, rg.ByRank("pagerank", h=0.3)),
        ({"rule": "recent", "agent": "fast"}, rg.ByRank("recent", h=0.3, window=100)),
        ({"rule": "preferential", "power": "0.5"}, rg.Preferential(0.5)),
        ({"rule": "uniform", "closure": "0.25"}, rg.Mixture({rg.Uniform(): 3, rg.Closure(): 1})),
        ({"rule": "file", "toml": SAVED_RULE.to_toml()}, SAVED_RULE),
    ],
)
def test_session_graph_matches_grow_at_each_size(changes, rule):
    session, settings = DashboardSession(), Settings(**changes)
    for n in 200, 230, 200, 120:
        graph = session.get_graph(settings, n)
        assert graph.n_nodes == graph.metadata["n"] == n
        np.testing.assert_array_equal(graph.edges(), rg.grow(n, rule=rule, rng=7).edges())


@pytest.mark.parametrize(
    "changes",
    [{"rule": "fitness"}, {"rule": "pagerank"}, {"agent": "walking"}, {"rule": "homophily"}],
    ids=str,
)
def test_earlier_frame_equals_frame_of_new_session(changes):
    session, settings = DashboardSession(), Settings(**changes)
    session.get_graph(settings, 90)
    for n in 70, 2, 1:
        reference = DashboardSession()
        reference.get_graph(settings, n)
        assert session.get_frame(settings, n).payload == reference.frames[-1].payload


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (rg.ByRank("age", 1.5, beta=0.5), "ranking by age (α = 1.5, β = 0.5)"),
        (rg.ByRank("age", 1, kernel="exponential"), "ranking by age (α = 1, exponential kernel)"),
        (
            rg.Mixture({rg.ByRank("age", 1 / 3): 3, rg.Closure(): 1}),
            "75% ranking by age (α = 0.33333) and 25% closing a triangle",
        ),
        (
            rg.Logit({"log1p(in_degree)": 1, "log1p(age)": -0.5}),
            "a conditional logit with weight exp(1 × log1p(in_degree) − 0.5 × log1p(age))",
        ),
    ],
)
def test_frame_describes_rule_with_parameters(rule, expected):
    frame = DashboardSession().get_frame(Settings(rule="file", toml=rule.to_toml()), 1)
    assert frame.payload["rule"] == expected


def test_timeout_returns_partial_frame_and_invalid_settings_preserve_model(monkeypatch):
    monkeypatch.setattr("rankgrowth.dashboard.session._STEP_TIMEOUT_SECONDS", -1)
    session = DashboardSession()
    assert [session.get_frame(Settings(), 5).graph.n_nodes for _ in range(5)] == [2, 3, 4, 5, 5]
    with pytest.raises(ValueError, match="m must be"):
        session.get_frame(Settings(m="0"), 5)
    assert session.get_frame(Settings(), 9).graph.n_nodes == 6


def test_previous_model_is_garbage_collected():
    session = DashboardSession()
    session.get_graph(Settings(), 9)
    reference = weakref.ref(session._model)
    session.get_graph(Settings(seed="8"), 9)
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("agent", ["literal", "walking"])
def test_network_panel_marks_view_and_targets(agent):
    model, panels = grow_and_render(agent=agent)
    nodes, targets = parse_nodes(panels["network"]), set(model.store.edges()[-3:, 1].tolist())
    assert filter_by_role("newest", nodes) == {59}
    assert filter_by_role("chosen", nodes) == targets
    assert filter_by_role("seen", nodes) == set(model.newest_view.tolist()) - targets != set()
    assert [nodes[node]["degree"] for node in range(60)] == model.store.in_degrees().tolist()
    assert "it saw" in panels["network"]["legend"]


def test_network_panel_scales_areas_and_draws_all_edges():
    model, panels = grow_and_render()
    nodes = parse_nodes(panels["network"])
    plain = filter_by_role("seen", nodes) | filter_by_role("unseen", nodes)
    areas = [nodes[node]["r"] ** 2 / max(1, nodes[node]["degree"]) for node in plain]
    assert max(areas) == pytest.approx(min(areas), rel=0.05)
    paths = ElementTree.fromstring(panels["network"]["svg"]).findall("path")
    node_by_position = {attributes["position"]: node for node, attributes in nodes.items()}
    lines = [line.replace("L", " ").split() for line in paths[0].get("d").split("M")[1:]]
    edges = [
        [node_by_position[x, y], node_by_position[u, v]]
        for x, y, u, v in np.array(lines, float).tolist()
    ]
    assert edges == model.store.edges()[:-3].tolist()
    assert [path.get("class") for path in paths[1:]] == ["new-edge"] * 3


def test_large_network_panel_draws_hubs_and_labels_newest_node():
    assert (
        len(parse_nodes(grow_and_render(network.MAX_DRAWN_NODES, agent="fast")[1]["network"]))
        == network.MAX_DRAWN_NODES
    )
    model, panels = grow_and_render(2000, agent="fast")
    nodes = parse_nodes(panels["network"])
    hubs = np.argsort(-model.store.in_degrees(), kind="stable")[: network.N_DRAWN_HUBS]
    assert set(nodes) == {*hubs, *model.store.edges()[-3:].ravel()}
    assert nodes[1999]["text"] == "1999"
    assert f"{network.N_DRAWN_HUBS} largest hubs" in panels["network"]["text"]
    assert "it saw" not in panels["network"]["legend"]


def test_layout_slots_are_stable_and_unique():
    (model, _), layout, before = grow_and_render(m=MAX_OUT_DEGREE, rule="fitness"), Layout(), {}
    for _ in range(network.MAX_DRAWN_NODES + 50):
        model.step()
        store = model.store
        panel = network.render_network_panel(
            store, store.in_degrees(), get_newest_selection(model), layout
        )
        slots = {node: layout._slot_by_node[node] for node in parse_nodes(panel._asdict())}
        assert all(slots[node] == before[node] for node in slots.keys() & before.keys())
        assert len(set(slots.values())) == len(slots)
        before = slots


def parse_bars(panel):
    bars = [g for g in ElementTree.fromstring(panel["svg"]).iter("g") if g.find("rect") is not None]
    return bars, np.array([[float(text.text) for text in bar.iter("text")] for bar in bars])


def test_selection_bars_show_ranks_and_weights():
    # By age and with a full view, the node of rank r is node r - 1.
    model, panels = grow_and_render(100, rule="age", h=1, alpha=0.5)
    ranks = sorted(model.store.edges()[-3:, 1] + 1)
    assert panels["selection"]["text"] == (
        "Node 99 saw 99 of 99, ranked them by age and chose ranks {}, {} and {}.".format(*ranks)
    )
    bars, rows = parse_bars(panels["selection"])
    assert rows.tolist() == [[r, r - 1, 100 - r] for r in sorted({*range(1, 13), *ranks, 99})]
    heights = np.array([float(bar.find("rect").get("height")) for bar in bars])
    np.testing.assert_allclose(heights / heights[0], rows[:, 0] ** -0.5, atol=0.002)
    assert [int(bar.find("text").text) for bar in bars if bar.get("class") == "chosen"] == ranks


@pytest.mark.parametrize("rule", ["degree", "fitness"])
def test_selection_bars_show_ranking_scores(rule):
    _, rows = parse_bars(grow_and_render(rule=rule)[1]["selection"])
    before = grow_and_render(59, rule=rule)[0].store
    values = before.in_degrees() if rule == "degree" else before.scores
    np.testing.assert_allclose(rows[:, 2], values[rows[:, 1].astype(int)], rtol=0.01)


def test_panels_report_fit_estimate_and_clustering():
    (_, panels), graph = grow_and_render(3000, agent="fast"), rg.grow(3000, h=0.3, rng=7)
    fitted = f"{rg.fit_exponent(graph.in_degrees()).gamma:.2f}"
    assert panels["distribution"]["text"] == f"Predicted exponent 2.33; fitted {fitted}."
    assert "predicted slope" in panels["distribution"]["legend"]
    estimate = rg.estimate(graph, queries=300, rng=7)
    assert f"crawled; estimated size {estimate.size:,.0f} (95%" in panels["ranks"]["text"]
    clustering = nx.average_clustering(graph.to_networkx(directed=False))
    assert f"<b>{clustering:.3f}</b> clustering" in panels["counts"]


def test_hub_rank_history_matches_graph_snapshots(monkeypatch):
    plotted = []
    monkeypatch.setattr(
        "rankgrowth.dashboard.plots.render_chart", lambda s, *_: plotted.append(s) or ()
    )
    model, _ = grow_and_render(200, agent="fast", rule="recent")
    hubs = np.argsort(-model.store.in_degrees(), kind="stable")[:5]
    for hub, series in zip(hubs, plotted[1], strict=True):
        assert series.label == f"node {hub}"
        for size, rank in zip(series.x, series.y, strict=True):
            past_degrees = model.store.before(size).in_degrees()
            assert rank == 1 + (past_degrees > past_degrees[hub]).sum()


def test_chart_points_align_with_ticks():
    svg, _ = render_chart(
        [Series("", [1, 10, 1000], [100, 1, 10], "foreground")], "", "", (0.5, 200)
    )
    root = ElementTree.fromstring(svg)
    inner, texts = root.find("svg"), root.findall("text")
    xs = {text.text: float(text.get("x")) for text in texts[:4]}
    ys = {text.text: float(text.get("y")) for text in texts[4:7]}
    points = np.reshape(re.findall(r"[\d.]+", inner[0].get("d")), (3, 2)).astype(float)
    expected = [[xs["1"], ys["100"]], [xs["10"], ys["1"]], [xs["1,000"], ys["10"]]]
    np.testing.assert_allclose(
        points + np.array([inner.get("x"), inner.get("y")], float), expected, atol=0.6
    )


def test_chart_escapes_labels():
    label = '<script>"a" & b</script>'
    svg, legend = render_chart(
        [Series(label, [1, 10], [1, 10], "foreground")], label, label, (0.5, 20)
    )
    assert [text.text for text in ElementTree.fromstring(svg).findall("text")[-2:]] == [label] * 2
    assert ElementTree.fromstring(legend).text == label


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"agent": "walking"}, "No predicted exponent"),
        ({"closure": 0.5}, "No predicted exponent"),
        ({"view": "beta", "beta": 2.5}, "Predicted: no power law"),
    ],
)
def test_slope_is_omitted_without_finite_predicted_exponent(changes, text):
    panel = grow_and_render(**changes)[1]["distribution"]
    assert panel["text"].startswith(text)
    assert "predicted slope" not in panel["legend"]


@pytest.mark.parametrize(
    "changes",
    [
        {"n": 1},
        {"n": 2, "agent": "fast"},
        {"n": 10, "m": MAX_OUT_DEGREE},
        {"n": 10, "closure": 1},
        {"n": 300, "m": 1, "h": 1, "alpha": 1e6},
        {"n": 300, "m": MAX_OUT_DEGREE, "h": 1e-300, "alpha": 0},
        {"n": 300, "view": "beta", "beta": 1e6, "rule": "pagerank"},
        *({"rule": rule} for rule in RULE_NAMES if rule != "file"),
    ],
    ids=str,
)
def test_all_rules_and_extreme_settings_render_valid_svg(changes):
    _, panels = grow_and_render(**changes)
    assert "nan" not in panels.pop("counts")
    for panel in panels.values():
        assert panel["text"]
        assert not panel["svg"] or ElementTree.fromstring(panel["svg"]).tag == "svg"
        assert not re.search("nan|inf", panel["svg"])


def test_single_node_export_rejects_csv_and_accepts_graphml(tmp_path):
    graph = DashboardSession().get_graph(replace(Settings(), start="1"), 1)
    with pytest.raises(ValueError, match="press Step"):
        export.serialize_graph(graph, "csv")
    (tmp_path / "one.graphml").write_bytes(export.serialize_graph(graph, "graphml"))
    assert rg.read(tmp_path / "one.graphml").n_nodes == 1


def test_port_in_use_prints_one_line_error():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = CliRunner().invoke(main, ["dashboard", "--port", str(port)])
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert f"cannot listen on port {port}" in line
