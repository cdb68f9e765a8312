"""`rankgrowth estimate`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
lazy import numpy as np

from rankgrowth.cli.options import (
    COUNT,
    force_option,
    json_option,
    print_note,
    print_result,
    seed_option,
)
from rankgrowth.cli.read_options import add_read_options, open_graph
from rankgrowth.cli.sources import NEO4J_PREFIX, open_location
lazy from rankgrowth.estimators.crawling.crawl import Crawl
lazy from rankgrowth.estimators.estimation import estimate
lazy from rankgrowth.estimators.ranking import Ranking, count_decimal_places, format_with_interval
lazy from rankgrowth.estimators.result import Estimate
lazy from rankgrowth.estimators.sources.crawl_log import is_saved_crawl
lazy from rankgrowth.graphstore.components import label_components
lazy from rankgrowth.graphstore.graph import Graph
lazy from rankgrowth.graphstore.neo4j.user_graph import Neo4jGraph
lazy from rankgrowth.plots.figures import create_subplots, save_figure
lazy from rankgrowth.utils.array_types import Ints
lazy from rankgrowth.utils.atomic import check_writable


@click.command("estimate")
@click.argument("source")
@click.option("--node", metavar="LABEL", help="Rank this node, within its component.")
@click.option(
    "--degree", "degrees", type=COUNT, multiple=True, help="Rank this degree; repeatable."
)
@click.option(
    "--top",
    "tops",
    type=float,
    multiple=True,
    metavar="FRACTION",
    help="Rank the degree that this top fraction of the nodes reach, such as 0.01; repeatable.",
)
@click.option(
    "--of",
    "names",
    multiple=True,
    metavar="NAME",
    help="Also average and rank in_degree, or a node attribute; repeatable.",
)
@click.option("--queries", type=COUNT, help="Maximum nodes to query.  [default: 1%, 1e3 to 1e5]")
@click.option("--fraction", type=float, help="The budget, as a fraction of the nodes.")
@click.option(
    "--precision", type=float, help="Stop once the intervals are this narrow: 0.1 is 10%."
)
@click.option("--start", "starts", multiple=True, metavar="LABEL", help="A start node; repeatable.")
@click.option("--size", type=COUNT, help="The number of nodes, if known.")
@click.option(
    "--random-nodes", is_flag=True, help="Also sample random nodes, and rank in the whole graph."
)
@click.option(
    "--method",
    metavar="NAME",
    help="auto (the default), paper, reweighted, metropolis, poisson or uniform.",
)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    help="Plot rank against degree, as .png, .pdf or .svg.",
)
@click.option(
    "--key", metavar="PROPERTY", help="Your own Neo4j graph: the property that identifies a node."
)
@click.option("--label", help="Your own Neo4j graph: only nodes with this label.")
@click.option(
    "--relationship",
    multiple=True,
    metavar="TYPE",
    help="Your own Neo4j graph: only this type; repeatable.",
)
@click.option(
    "--save",
    type=click.Path(path_type=Path),
    help="Your own Neo4j graph: append each answer to this file, or resume the crawl in it.",
)
@add_read_options
@seed_option
@force_option
@json_option
def command(
    source: str,
    node: str | None,
    degrees: tuple[int, ...],
    tops: tuple[float, ...],
    names: tuple[str, ...],
    starts: tuple[str, ...],
    random_nodes: bool,
    plot: Path | None,
    key: str | None,
    label: str | None,
    relationship: tuple[str, ...],
    read_keywords: dict[str, Any],
    seed: int | None,
    force: bool,
    as_json: bool,
    **plan: Any,
) -> None:
    """Estimate degree ranks in SOURCE from a short crawl.

    SOURCE is a graph's file, a saved crawl, neo4j:NAME, or neo4j: with --key for a Neo4j graph of
    your own, which is only read. The true ranks are shown too, where they are known.
    """
    if plot:
        check_writable(plot, force=force)
    neo4j = {"key": key, "label": label, "relationship": list(relationship) or None}
    with _open_source(source, read_keywords, neo4j) as graph:
        is_saved = isinstance(graph, Crawl)
        start_labels = [*([] if node is None or is_saved else [node]), *starts]
        start = [graph.find(text) if key else text for text in start_labels] or None
        result = estimate(graph, start=start, random_node=random_nodes or None, rng=seed, **plan)
        truth = None if key or is_saved else _compute_true_histogram(graph, result)
        rankings = [result.of(name) for name in names]
    if result.caution:
        print_note(f"Caution: {result.caution}")
    summary = _summarize_graph(result, truth, as_json)
    if node is not None:
        degree = _get_saved_degree(graph, node) if is_saved else result.start_degree
        summary |= {"node": node} | _summarize_degree(result, degree or 0, truth, as_json)
    degrees += tuple(result.degree_at(top) for top in tops)
    if not degrees and node is None:
        degrees = tuple(result.get_typical_values())
    rows = [_summarize_degree(result, degree, truth, as_json) for degree in degrees]
    by_name = {ranking.name: _summarize_value(ranking, tops, as_json) for ranking in rankings}
    if plot:
        _save_plot(result, truth, plot, force)
    if as_json:
        print_result(summary | {"ranks": rows} | ({"of": by_name} if by_name else {}), as_json)
        return
    print_result(summary, as_json)
    _print_table(rows)
    for name, value_summary in by_name.items():
        click.echo(f"\nmean {name}  {value_summary['mean']}")
        _print_table(value_summary["ranks"])


@contextmanager
def _open_source(
    source: str, read_keywords: dict[str, Any], neo4j: dict[str, Any]
) -> Iterator[Any]:
    if source != NEO4J_PREFIX and not any(neo4j.values()):
        with open_location(source) as location:
            is_crawl = isinstance(location, Path) and is_saved_crawl(location)
            yield Crawl.load(source) if is_crawl else open_graph(location, read_keywords)
        return
    if source != NEO4J_PREFIX or not neo4j["key"]:
        raise ValueError(
            f"to crawl your own Neo4j graph, pass {NEO4J_PREFIX} with no name as SOURCE, and --key "
            f"PROPERTY; got SOURCE {source!r} and --key {neo4j['key']!r}"
        )
    with Neo4jGraph(**neo4j) as graph:
        yield graph


def _get_saved_degree(crawl: Crawl, node: str) -> int:
    for label, answer in crawl.log.answers.items():
        if str(label) == node and (degree := max(answer.degree or 0, len(answer.neighbours or ()))):
            return degree
    raise ValueError(f"the saved crawl has no neighbours for --node {node!r}; pass its --degree")


def _compute_true_histogram(graph: Any, result: Estimate) -> Ints | None:
    """Return the degree histogram of the nodes in the estimate's scope, or None if unknown."""
    histogram: Ints = graph.degree_histogram()
    if result.covers_full_graph:
        return histogram
    if not isinstance(graph, Graph):  # computing a database's components would load all of it
        if result.exact and result.size < graph.n_nodes:
            return None
        print_note("True values are those of the whole graph, which may have other components.")
        return histogram
    components = label_components(graph)
    inside = np.isin(components, components[graph.node(result.starts)])
    if not inside.all():
        print_note(
            f"Ranks are within a component: {inside.sum():,} of the {graph.n_nodes:,} nodes."
        )
    return np.bincount(graph.degrees()[inside])


def _summarize_graph(result: Estimate, truth: Ints | None, as_json: bool) -> dict[str, Any]:
    size = mean_degree = None
    if truth is not None:
        size = int(truth.sum())
        mean_degree = round(float(truth @ range(len(truth))) / size, 2)
    json_fields = "start", "exact", "requests", "missing_share", "mended_links", "caution"
    return {
        "among": result.scope,
        "method": result.method,
        "seed": result.seed,
        "queries": result.queries,
        **({name: getattr(result, name) for name in json_fields} if as_json else {}),
        **({} if as_json else result.describe_data_quality()),
        **_format_estimate("size", result.size, result.size_interval(), as_json),
        "true_size": size,
        **_format_estimate(
            "mean_degree", result.mean_degree, result.mean_degree_interval(), as_json, 2
        ),
        "true_mean_degree": mean_degree,
    }


def _summarize_value(ranking: Ranking, tops: tuple[float, ...], as_json: bool) -> dict[str, Any]:
    values = ranking.value_at(tops).tolist() if tops else ranking.get_typical_values()
    rows = [{"value": value} | _summarize_rank(ranking, value, as_json) for value in values]
    mean = _format_estimate(
        "mean", ranking.mean, ranking.mean_interval(), as_json, count_decimal_places(ranking.mean)
    )
    return mean | {"ranks": rows}


def _summarize_rank(ranking: Ranking, value: float, as_json: bool) -> dict[str, Any]:
    return {
        "percentile": round(ranking.percentile(value), 4),
        **_format_estimate("estimated_rank", ranking.rank(value), ranking.interval(value), as_json),
    }


def _summarize_degree(
    result: Estimate, degree: int, truth: Ints | None, as_json: bool
) -> dict[str, Any]:
    return {
        "degree": degree,
        **_summarize_rank(result, degree, as_json),
        "true_rank": None if truth is None else 1 + int(truth[degree + 1 :].sum()),
    }


def _format_estimate(
    name: str, value: float, interval: tuple[float, float], as_json: bool, digits: int = 0
) -> dict[str, Any]:
    """Return one text entry, or for JSON the value and its interval, with null for infinity."""
    if as_json:
        return {
            name: value,
            f"{name}_interval": [x if math.isfinite(x) else None for x in interval],
        }
    return {name: format_with_interval(value, *interval, digits)}


def _print_table(rows: list[dict[str, Any]]) -> None:
    if not rows:
        return
    columns = [
        [
            name.replace("_", " "),
            *(f"{row[name]:{'' if type(first) is str else ',.10g'}}" for row in rows),
        ]
        for name, first in rows[0].items()
        if first is not None
    ]
    aligned = [[field.rjust(max(map(len, column))) for field in column] for column in columns]
    click.echo("\n" + "\n".join(map("  ".join, zip(*aligned, strict=True))))


def _save_plot(result: Estimate, truth: Ints | None, path: Path, force: bool) -> None:
    figure, (axes,) = create_subplots()
    result.plot(axes, truth)
    axes.set_title(f"Ranks in {result.scope}", fontsize="medium", parse_math=False)
    save_figure(figure, path, force=force)
    print_note(f"Saved {path}")
