"""A frame: everything that the page displays for one time step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rankgrowth.agents.model import RankModel
from rankgrowth.dashboard import plots
from rankgrowth.dashboard.layout import Layout
from rankgrowth.dashboard.network import render_network_panel
from rankgrowth.dashboard.plots import Panel
from rankgrowth.dashboard.selection_panel import get_newest_selection, render_selection_panel
from rankgrowth.dashboard.settings import Settings
from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.graph_statistics import compute_clustering
from rankgrowth.plots.rendering import render_template
from rankgrowth.utils.formatting import format_percent, join_words

_MIN_PLOT_NODES = 10
_PLACEHOLDER_PANEL = Panel(f"This plot requires at least {_MIN_PLOT_NODES} nodes.")
_SYMBOLS = {"alpha": "α", "beta": "β"}


@dataclass(frozen=True)
class Frame:
    """A snapshot of the graph, with the metadata of a completed run, and the JSON response."""

    settings: Settings
    graph: Graph
    payload: dict[str, Any]


def render_frame(model: RankModel, settings: Settings, layout: Layout) -> Frame:
    """Render every panel for the current state of `model`."""
    store = model.store
    metadata = {**store.metadata, "n": store.n_nodes}
    planned = model.parameters.planned_attributes
    attributes = {name: values[: store.n_nodes] for name, values in planned.items()}
    graph = Graph.from_validated(
        store.edges(), store.n_nodes, attributes=attributes, scores=store.scores, metadata=metadata
    )
    in_degrees, selection = store.in_degrees(), get_newest_selection(model)
    panels = {
        "network": render_network_panel(graph, in_degrees, selection, layout),
        "selection": render_selection_panel(
            selection, model.parameters.rule, settings.effective_agent
        ),
    }
    if graph.n_nodes < _MIN_PLOT_NODES:
        panels |= dict.fromkeys(["distribution", "hubs", "ranks"], _PLACEHOLDER_PANEL)
    else:
        is_walking = settings.effective_agent == "walking"
        predicted_exponent = None if is_walking else model.parameters.predicted_exponent
        panels["distribution"] = plots.render_degree_distribution(in_degrees, predicted_exponent)
        panels["hubs"] = plots.render_hub_ranks(graph, in_degrees)
        panels["ranks"] = plots.render_rank_estimates(graph, model.parameters.seed)
    counts = render_template(
        "dashboard_counts.html",
        n_nodes=graph.n_nodes,
        n_edges=store.n_edges,
        max_in_degree=in_degrees.max(),
        clustering=np.nan_to_num(compute_clustering(graph)),
    )
    payload = {
        "nodes": graph.n_nodes,
        "rule": _describe_rule(model.parameters.rule),
        "counts": counts,
        "panels": {name: panel._asdict() for name, panel in panels.items()},
        "unused": settings.unused,
    }
    return Frame(settings, graph, payload)


def _describe_rule(rule: Rule) -> str:
    """Return a noun phrase with the rule's components, their weights and their parameters."""
    if len(rule.parts) > 1:
        return join_words(
            [f"{format_percent(w)} {_describe_rule(p)}" for p, w in rule.parts.items()]
        )
    (rule,) = rule.parts
    values = {name: f"{rule.get_value(name):,.5g}" for name in rule.get_parameters()}
    if isinstance(rule, Logit):
        terms = " + ".join(f"{value} × {term}" for term, value in values.items())
        return f"a conditional logit with weight exp({terms.replace('+ -', '− ')})"
    texts = [f"{_SYMBOLS.get(name, name)} = {value}" for name, value in values.items()]
    texts += ["exponential kernel"] * (getattr(rule, "kernel", None) == "exponential")
    return rule.get_description() + (f" ({', '.join(texts)})" if texts else "")
