"""`rankgrowth info`."""

from pathlib import Path
from typing import Any

import click
lazy import numpy as np

from rankgrowth.cli.options import force_option, json_option, print_note, print_result, seed_option
from rankgrowth.cli.read_options import add_read_options, open_graph
from rankgrowth.cli.sources import open_location
lazy from rankgrowth.graphstore.summary import format_summary, summarize_graph
lazy from rankgrowth.inference.degree_distributions.fit import Fit, fit_exponent
lazy from rankgrowth.plots.degrees import create_degree_figure
lazy from rankgrowth.plots.figures import save_figure
lazy from rankgrowth.utils.atomic import check_writable
lazy from rankgrowth.utils.seeds import resolve_seed

_SIGNIFICANCE_LEVEL = 0.1  # Clauset, Shalizi and Newman's threshold


@click.command("info")
@click.argument("source")
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    help="Plot the degree distribution and its fit, as .png, .pdf or .svg.",
)
@click.option("--test", is_flag=True, help="Test the power law, and compare it with alternatives.")
@seed_option
@add_read_options
@force_option
@json_option
def command(
    source: str,
    plot: Path | None,
    test: bool,
    seed: int | None,
    read_keywords: dict[str, Any],
    force: bool,
    as_json: bool,
) -> None:
    """Describe SOURCE, a file or neo4j:NAME: its size, times and degree distribution."""
    if plot:
        check_writable(plot, force=force)
    with open_location(source) as location:
        graph = open_graph(location, read_keywords)
        quantity, histogram = "degree", graph.degree_histogram()
        summary, metadata = summarize_graph(graph, histogram), dict(graph.metadata)
        if metadata.get("model") == "rank":  # the model's exponent is that of in-degrees
            quantity, histogram = "in-degree", np.bincount(graph.in_degrees())
    fit: Fit | None
    try:
        fit = fit_exponent(histogram=histogram)
    except ValueError as error:
        fit, fit_info = None, {"verdict": f"no power law is fitted: {error}"}
    else:
        fit_info = {"fitted_to": quantity} | _summarize_fit(fit, test, seed)
    if plot:
        save_figure(create_degree_figure(histogram, fit, quantity), plot, force=force)
        print_note(f"Saved {plot}")
    if as_json:
        print_result(summary | fit_info | {"metadata": metadata}, as_json)
    else:
        formatted = format_summary(summary)
        print_result(formatted | metadata | formatted | _format_fit_info(fit_info), as_json)


def _summarize_fit(fit: Fit, test: bool, seed: int | None) -> dict[str, Any]:
    summary: dict[str, Any] = {"fitted_gamma": fit.gamma, "gamma_interval": fit.interval()}
    summary |= {"fitted_k_min": fit.k_min, "nodes_in_tail": fit.n_tail, "verdict": fit.verdict}
    if test:
        seed = resolve_seed(seed)
        summary |= {"p_value": fit.p_value(rng=seed), "p_value_seed": seed}
        summary["rivals"] = fit.compare().to_dict("index")
    return summary


def _format_fit_info(fit_info: dict[str, Any]) -> dict[str, Any]:
    formatted = dict(fit_info)
    if "gamma_interval" in formatted:
        low, high = formatted.pop("gamma_interval")
        formatted["fitted_gamma"] = f"{fit_info['fitted_gamma']:.2f} (95%: {low:.2f} to {high:.2f})"
    if "p_value" in formatted:
        outcome = "ruled out" if fit_info["p_value"] < _SIGNIFICANCE_LEVEL else "not ruled out"
        seed = formatted.pop("p_value_seed")
        formatted["p_value"] = (
            f"{fit_info['p_value']:.2f}: a power law is {outcome} (--seed {seed})"
        )
    for name, test in formatted.pop("rivals", {}).items():
        formatted[f"against_{name}"] = "ratio {ratio:+.3g}, p = {p:.2g}".format(**test)
    return formatted
