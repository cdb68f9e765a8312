"""The network panel, as SVG. The colours are in style.css."""

import math
from itertools import compress

import numpy as np

from rankgrowth.dashboard.layout import Layout
from rankgrowth.dashboard.plots import Panel
from rankgrowth.dashboard.selection_panel import Selection
from rankgrowth.dashboard.settings import MAX_NODES
from rankgrowth.graphstore.graph import Graph
from rankgrowth.plots.rendering import render_template
from rankgrowth.utils.array_types import Floats, Ints

MAX_DRAWN_NODES = 250
N_DRAWN_HUBS = 120
_HALF_WIDTH, _HALF_HEIGHT = 270, 200
_MAX_RADIUS = 0.8  # in layout units
_ROLE_LABELS = {
    "newest": "newest creator",
    "chosen": "it chose",
    "seen": "it saw",
    "unseen": "the rest",
}


def render_network_panel(
    graph: Graph, in_degrees: Ints, selection: Selection, layout: Layout
) -> Panel:
    """Draw all nodes, or above `MAX_DRAWN_NODES` only the hubs, the newest and its targets."""
    nodes = np.arange(min(graph.n_nodes, MAX_DRAWN_NODES))
    text = "A node's area shows its in-degree."
    if graph.n_nodes > MAX_DRAWN_NODES:
        # Ties are broken by age, so that the set of hubs is stable between frames.
        keys = np.arange(graph.n_nodes) - in_degrees * graph.n_nodes
        hubs = np.argpartition(keys, N_DRAWN_HUBS)[:N_DRAWN_HUBS]
        nodes = np.unique(np.concatenate([hubs, selection.targets, [selection.node]]))
        text += f" Only the {N_DRAWN_HUBS} largest hubs, the newest node and its targets are drawn."
    if graph.n_nodes == MAX_NODES:
        text += " The run ends here."
    entries = [
        item for item in _ROLE_LABELS.items() if item[0] != "seen" or selection.view is not None
    ]
    if (groups := graph.attributes.get("group")) is not None:
        entries[-1:] = ("unseen minority", "minority"), ("unseen", "majority")
        if graph.n_edges:
            is_within = np.equal(*(groups == "minority")[graph.edges().T])
            text += f" {is_within.mean():.0%} of all edges are within a group."
    legend = render_template("dashboard_legend.html", entries=entries)
    return Panel(text, _render_svg(graph, nodes, in_degrees[nodes], selection, layout), legend)


def _render_svg(
    graph: Graph, nodes: Ints, degrees: Ints, selection: Selection, layout: Layout
) -> str:
    """Size nodes by in-degree, and colour the newest node, its view and its targets."""
    edges, newest = _find_induced_edges(graph, nodes), selection.node
    points = layout.assign_positions(nodes, edges)
    scale = np.array([_HALF_WIDTH, _HALF_HEIGHT]) / (layout.radius + _MAX_RADIUS)
    points = points * scale
    radii = _compute_radii(degrees, scale[1])

    roles = np.full(len(nodes), "unseen", object)
    if selection.view is not None:
        roles[np.isin(nodes, selection.view)] = "seen"
    roles[np.isin(nodes, selection.targets)] = "chosen"
    roles[-1] = "newest"
    is_highlighted = (roles == "chosen") | (roles == "newest")
    # Highlighted nodes are enlarged to fit their labels.
    radii[is_highlighted] = radii[is_highlighted].clip(
        [max(9, _compute_label_radius(node)) for node in nodes[is_highlighted]]
    )
    if "group" in graph.attributes:
        roles[graph.attributes["group"][nodes] == "minority"] += " minority"

    pairs = nodes.searchsorted(edges)
    old_edges, new_edges = pairs[edges[:, 0] < newest], pairs[edges[:, 0] == newest]
    rows = [
        (node, degree, tuple(point), radius, role, radius >= _compute_label_radius(node))
        for node, degree, point, radius, role in zip(
            nodes.tolist(), degrees.tolist(), points.tolist(), radii.tolist(), roles, strict=True
        )
    ]
    return render_template(
        "dashboard_network.html",
        half_width=_HALF_WIDTH,
        half_height=_HALF_HEIGHT,
        opacity=min(0.7, 6 / math.sqrt(len(edges) + 1)),
        old_edge_path=_format_segments(points[old_edges]),
        new_edge_paths=[
            _format_arrow_path(points[-1], points[target], radii[target])
            for target in new_edges[:, 1]
        ],
        other_nodes=compress(rows, ~is_highlighted),
        highlighted_nodes=compress(rows, is_highlighted),
    )


def _compute_radii(degrees: Ints, unit: float) -> Floats:
    """Make areas proportional to in-degree, with bounds that limit overlap and keep visibility."""
    areas = degrees.clip(1) / max(degrees.max(), 5 * degrees.mean(), 1)
    radii: Floats = (min(_MAX_RADIUS * unit, 44) * np.sqrt(areas)).clip(3)
    return radii


def _find_induced_edges(graph: Graph, nodes: Ints) -> Ints:
    """Return the edges among `nodes`. Edges are sorted by source, so only their rows are read."""
    edges = graph.edges()
    spans = edges[:, 0].searchsorted(np.array([nodes, nodes + 1], edges.dtype)).T.tolist()
    out_edges = np.concatenate([edges[start:stop] for start, stop in spans])
    induced_edges: Ints = out_edges[np.isin(out_edges[:, 1], nodes)]
    return induced_edges


def _format_segments(endpoints: Floats) -> str:
    return "".join("M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*row) for row in endpoints.reshape(-1, 4))


def _format_arrow_path(start: Floats, centre: Floats, radius: float) -> str:
    tip = centre + (start - centre) * (radius + 3) / math.dist(start, centre)
    return _format_segments(np.stack([start, tip]))


def _compute_label_radius(node: int) -> float:
    """Return the minimum radius that fits the label of `node`."""
    return 3 + 3.1 * len(str(node))
