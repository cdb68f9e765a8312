"""The summary of a graph that `rankgrowth info` and notebooks show."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.graphstore.node_queries import NodeQueries
from rankgrowth.graphstore.protocols import InMemory, Readable, count_sides
from rankgrowth.graphstore.timestamps import (
    count_edges_before_arrival,
    count_events,
    has_explicit_times,
)
from rankgrowth.plots.rendering import render_template
from rankgrowth.utils.array_types import Ints

_MAX_HUBS = 5


def summarize_graph(graph: Readable, histogram: Ints) -> dict[str, Any]:
    """Summarise `graph`. Counts come from its degree `histogram`, to avoid reading all edges."""
    n_nodes, degree_sum = int(histogram.sum()), int(histogram @ np.arange(len(histogram)))
    summary: dict[str, Any] = {
        "nodes": n_nodes,
        "edges": degree_sum // 2,
        "arcs": graph.n_arcs,
        **({"events": count_events(graph)} if has_explicit_times(graph) else {}),
        "max_degree": max(len(histogram) - 1, 0),
        "mean_degree": degree_sum / n_nodes if n_nodes else 0.0,
        "isolated_nodes": int(histogram[:1].sum()),
    }
    if sizes := count_sides(graph):
        summary["two_mode"] = {"source_nodes": sizes[0], "target_nodes": sizes[1]}
    if isinstance(graph, InMemory) and graph.tally:
        names = "rows_read", "loops_dropped", "repeats_dropped"
        summary |= dict(zip(names, graph.tally, strict=True))
    if isinstance(graph, InMemory):
        summary |= {name: note for name, note in graph.read_notes._asdict().items() if note}
    if has_explicit_times(graph) and (times := graph.times()) is not None:
        valid = times[~is_missing(times)]
        summary["untimed_arcs"] = len(times) - len(valid)
        if early_edge_count := count_edges_before_arrival(graph):
            summary["arcs_to_unborn_nodes"] = early_edge_count
        if len(valid):
            summary |= {
                "first_time": _to_json_time(valid.min()),
                "last_time": _to_json_time(valid.max()),
            }
    if isinstance(graph, InMemory) and graph.attributes:
        summary["attributes"] = list(graph.attributes)
    if description := describe_unfinished_run(graph.metadata, n_nodes):
        summary["unfinished"] = description
    return summary


def _to_json_time(time: Any) -> str | float:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto"))
    return int(time) if time == int(time) else float(time)


def format_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Return `summary` with display names, and with lists and times as text: 1999, not 1,999."""
    formatted = {name: str(value) for name, value in summary.items() if name.endswith("_time")}
    lists = {k: ", ".join(v) for k, v in summary.items() if isinstance(v, list | tuple)}
    if sizes := summary.get("two_mode"):
        formatted["two_mode"] = (
            "{source_nodes:,} source nodes, {target_nodes:,} target nodes".format(**sizes)
        )
    suffix = "_not_in_edges" if "events" in summary else "_dropped"  # the events keep them
    rows = {k.replace("_dropped", suffix): v for k, v in {**summary, **formatted, **lists}.items()}
    return {k.replace("arcs", "directed_edges" if k == "arcs" else "edges"): rows[k] for k in rows}


def describe_unfinished_run(metadata: Mapping[str, Any], n_nodes: int) -> str | None:
    planned = metadata["n"] if isinstance(metadata.get("n"), int) else 0
    return f"the run stopped at {n_nodes:,} of {planned:,} nodes" if planned > n_nodes else None


def render_html(graph: NodeQueries) -> str:
    formatted = {
        name.replace("_", " "): f"{round(value, 2):,}" if isinstance(value, int | float) else value
        for name, value in format_summary(summarize_graph(graph, graph.degree_histogram())).items()
    }
    if isinstance(graph, InMemory) and graph.n_edges:
        hubs = graph.top(_MAX_HUBS)
        pairs = zip(hubs, graph.degree(hubs), strict=True)
        formatted["hubs (degree)"] = ", ".join(f"{label} ({degree:,})" for label, degree in pairs)
    rows = [
        (name, str(value))
        for name, value in (*formatted.items(), *graph.metadata.items())
        if value is not None and name != "two_mode"
    ]
    return render_template("graph_summary.html", caption=type(graph).__name__, rows=rows)
