"""`rankgrowth demo`."""

import time
from pathlib import Path
from typing import Any

import click
lazy import numpy as np

from rankgrowth.cli.options import force_option, json_option, print_note, print_result, seed_option
lazy import rankgrowth as rg
lazy from rankgrowth.estimators.result import Estimate
lazy from rankgrowth.graphstore.graph import Graph
lazy from rankgrowth.growth.rules.rule import Rule
lazy from rankgrowth.inference.degree_distributions.fit import Fit
lazy from rankgrowth.plots.degrees import draw_distribution
lazy from rankgrowth.plots.figures import create_subplots, save_figure

_N_NODES = 1_000_000
_ALPHA = 0.75  # with the full view; a partial view would double the first run's compile time
_MAX_SCORED_EDGES = 50_000  # sufficient to estimate alpha and the view
_HELD_OUT_NODES, _PREDICTED_TARGETS = 10_000, 5
_CRAWL_FRACTION = 0.01
_TRUE_RANKS = (1, 10, 100, 1_000, 10_000, 100_000)


@click.command("demo")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="rankgrowth-demo",
    show_default=True,
    help="The output directory for the figure.",
)
@seed_option
@force_option
@json_option
def command(out: Path, seed: int | None, force: bool, as_json: bool) -> None:
    """Grow a million nodes, infer their rule, predict links, and estimate ranks from a crawl."""
    out.mkdir(parents=True, exist_ok=True)
    print_note(f"Growing {_N_NODES:,} nodes ...")
    rg.grow(100)  # warm-up, so that the timing excludes start-up
    start_time = time.perf_counter()
    graph = rg.grow(_N_NODES, alpha=_ALPHA, rng=seed)
    seconds, seed = time.perf_counter() - start_time, graph.metadata["seed"]
    fit, predicted = rg.fit_exponent(graph.in_degrees()), rg.predicted_exponent(_ALPHA)
    print_note("Inferring the rule's parameters from the edges ...")
    history = graph.before(_N_NODES - _HELD_OUT_NODES)
    inferred = rg.infer(history, "degree", max_choices=_MAX_SCORED_EDGES, rng=seed).best
    full_view = isinstance(inferred.rule, rg.ByRank) and inferred.rule.full_view
    print_note(f"Predicting the targets of the last {_HELD_OUT_NODES:,} nodes ...")
    predictions = _build_prediction_table(graph, history, inferred.rule)
    print_note(f"Crawling {_CRAWL_FRACTION:.0%} of the nodes ...")
    estimate = rg.estimate(graph, fraction=_CRAWL_FRACTION, rng=seed)
    path = _choose_figure_path(out, force)
    _save_figure(path, force, graph, fit, predicted, estimate)
    summary = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "seed": seed,
        "seconds_to_grow": round(seconds, 3),
        "fitted_exponent": round(fit.gamma, 3),
        "predicted_exponent": round(predicted, 3),
        "grown_with": f"alpha {_ALPHA}, full view",
        "inferred": ", ".join(inferred.summary() + ["full view"] * full_view),
        "queries": estimate.queries,
        "estimated_nodes": round(estimate.size),
        "figure": str(path),
    }
    ranks = _build_rank_table(graph, estimate)
    details = {"inferred": inferred.parameters, "predictions": predictions, "ranks": ranks}
    print_result(summary | details if as_json else summary, as_json)
    if not as_json:
        click.echo(f"\nEdges from the last {_HELD_OUT_NODES:,} nodes, which the fit did not see:")
        click.echo(f"{'target':>8}{'predicted':>12}{'observed':>12}")
        for row in predictions:
            click.echo("{:>8,}{:>12,}{:>12,}".format(*row.values()))
        click.echo(f"\nDegree ranks, from a crawl of {_CRAWL_FRACTION:.0%} of the nodes:")
        click.echo(f"{'degree':>8}{'true rank':>12}{'estimated':>12}   95% interval")
        for row in ranks:
            click.echo("{:>8,}{:>12,}{:>12,}   {:,} to {:,}".format(*row.values()))


def _build_prediction_table(graph: Graph, history: Graph, rule: Rule) -> list[dict[str, int]]:
    """Return the most probable targets after `history`, with their new edge counts in `graph`."""
    links = rg.predict_links(history, history.n_nodes - 1, _PREDICTED_TARGETS, rule)
    counts = np.bincount(new_targets := graph.edges()[history.n_edges :, 1])
    return [
        {"target": node, "predicted": round(p * len(new_targets)), "observed": int(counts[node])}
        for node, p in zip(links.target, links.probability, strict=True)
    ]


def _build_rank_table(graph: Graph, estimate: Estimate) -> list[dict[str, Any]]:
    nodes = graph.top(max(_TRUE_RANKS))
    rows = []
    for node in (nodes[rank - 1] for rank in _TRUE_RANKS):
        degree = graph.degree(node)
        low, high = estimate.interval(degree)
        row = {"degree": degree, "true_rank": graph.rank(node), "rank": estimate.rank(degree)}
        rows.append({name: round(x) for name, x in (row | {"low": low, "high": high}).items()})
    return rows


def _choose_figure_path(directory: Path, force: bool) -> Path:
    """Return the first unused file name, or demo.png with `force`, so that reruns succeed."""
    path, number = directory / "demo.png", 1
    while path.exists() and not force:
        number += 1
        path = directory / f"demo-{number}.png"
    return path


def _save_figure(
    path: Path, force: bool, graph: Graph, fit: Fit, predicted: float, estimate: Estimate
) -> None:
    figure, (left, right) = create_subplots(2)
    draw_distribution(left, np.bincount(graph.in_degrees()), fit, "in-degree", predicted)
    left.set_title(f"{graph.n_nodes:,} nodes, grown by rank", loc="left")
    estimate.plot(right, truth=graph.degree_histogram())
    right.set_title(f"Degree rank, from {_CRAWL_FRACTION:.0%} of the nodes", loc="left")
    save_figure(figure, path, force=force)
