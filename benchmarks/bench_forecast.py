"""The accuracy and speed of `forecast_ranks` on real networks that are cut at 70% of their edges.

Scores are for the 300 nodes with the greatest in-degree at the cut, and for 90% intervals. The
naive forecasts are "ranks stay", and that the gains of the last 10% or 30% of the edges continue at
their rate. Their intervals are the 5% and 95% quantiles of their errors in the same backtests.
"""

from functools import partial

import harness
import numpy as np
from scipy.stats import rankdata
from timed_networks import FILES, load_network

import rankgrowth as rg

CUT_FRACTION, TOP_COUNT, ALPHA = 0.7, 300, 0.1


class TimedEdges:
    """The targets of the timed edges, in time order. It shares no code with the forecast."""

    def __init__(self, graph: rg.Graph) -> None:
        times = graph.times()
        order = np.argsort(times)[: np.count_nonzero(times == times)]
        self.times, self.targets, self.graph = times[order], graph.edges()[order, 1], graph

    def count_degrees(self, edge_count: int) -> np.ndarray:
        return np.bincount(self.targets[:edge_count], minlength=self.graph.n_nodes)

    def find_cut(self, edge_count: float) -> int:
        """Return the greatest count up to `edge_count` that does not split simultaneous edges."""
        return int(self.times.searchsorted(self.times[int(edge_count)]))

    def compute_log_ranks(self, start: int, end: int, by_time: bool) -> tuple[np.ndarray, ...]:
        """Return the top nodes at `start`, their log ranks at `end`, and the naive forecasts."""
        degrees = self.count_degrees(start)
        nodes, values = np.argsort(-degrees, kind="stable")[:TOP_COUNT], [degrees]
        for fraction in 0.1, 0.3:
            since = self.find_cut(start * (1 - fraction))
            first, now, last = (
                self.times[[since - 1, start - 1, end - 1]] if by_time else (since, start, end)
            )
            values.append(
                degrees + (degrees - self.count_degrees(since)) * ((last - now) / (now - first))
            )
        ranks = rankdata(-np.array([self.count_degrees(end), *values]), "min", axis=1)[:, nodes]
        return nodes, np.log(ranks[0]), np.log(ranks[1:])


def compute_interval_score(low: np.ndarray, high: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the mean interval score of Gneiting and Raftery (2007), over the last axis."""
    misses = np.maximum(low - observed, 0) + np.maximum(observed - high, 0)
    return (high - low + 2 / ALPHA * misses).mean(axis=-1)


def score_forecast(graph: rg.Graph, by_time: bool) -> tuple[str, list[float]]:
    """Return a note, and the coverage and the ratios of error and of interval score."""
    edges, note = TimedEdges(graph), ""
    start, end = edges.find_cut(CUT_FRACTION * len(edges.times)), len(edges.times)
    run_forecast = partial(rg.forecast_ranks, graph.before(edges.times[start]), rng=1)
    try:
        forecast = run_forecast(edges.times[-1]) if by_time else run_forecast(new_edges=end - start)
    except ValueError as error:
        until = float(str(error).partition("until=")[2])
        forecast, end = run_forecast(until), int(edges.times.searchsorted(until, "right"))
        note = f" (longest horizon: {end / len(edges.times):.0%} of the edges)"
    nodes, observed, naive = edges.compute_log_ranks(start, end, by_time)
    labels = graph.labels[nodes]
    median, (low, high) = np.log(forecast.rank(labels)), np.log(forecast.interval(labels))
    windows = zip(forecast.backtest.edges, forecast.backtest.new_edges, strict=True)
    backtests = [edges.compute_log_ranks(first, first + count, by_time) for first, count in windows]
    residuals = np.hstack([true - predicted for _, true, predicted in backtests])
    offsets = np.quantile(residuals, [ALPHA / 2, 1 - ALPHA / 2], axis=1)
    naive_scores = compute_interval_score(*np.maximum(naive + offsets[..., None], 0), observed)
    return note, [
        np.mean((low <= observed) & (observed <= high)),
        np.abs(median - observed).mean() / np.abs(naive - observed).mean(axis=1).min(),
        compute_interval_score(low, high, observed) / naive_scores.min(),
    ]


def benchmark_accuracy(graphs: dict[str, rg.Graph], by_time: bool) -> None:
    print(f"\n### The horizon as {'a time' if by_time else 'a number of edges'}\n")
    print("| Network | Coverage | Error / best naive | Interval score / best naive |")
    print("|---|--:|--:|--:|")
    row_format, rows = "| {} | {:.0%} | {:.2f} | {:.2f} |", []
    for name, graph in graphs.items():
        note, scores = score_forecast(graph, by_time)
        print(row_format.format(name + note, *scores), flush=True)
        rows.append(scores)
    overall = np.mean(rows, axis=0)[0], *np.median(rows, axis=0)[1:]
    print(row_format.format("Mean coverage, median ratios", *overall))


if __name__ == "__main__":
    if harness.parse_quick_flag(__doc__):
        networks = {"Grown": rg.grow(3000, rng=1)}
    else:
        networks = {name: graph for name in FILES if (graph := load_network(name)) is not None}
    for is_by_time in (False, True) if networks else ():
        benchmark_accuracy(networks, is_by_time)
    if (citations := networks.get("cit-HepPh")) is not None:
        harness.print_heading("A forecast with its backtests; the peer is `infer`")
        workload = partial(rg.forecast_ranks, citations, "2005-06-01", rng=1)
        baseline = partial(rg.infer, citations, rng=1)
        harness.compare_workloads("cit-HepPh", workload, baseline, target=1 / 3, repeats=2)
        large = rg.grow(300_000, m=4, rng=1)
        workload = partial(rg.forecast_ranks, large, new_edges=100_000, rng=1)
        harness.print_row("300,000 grown nodes", harness.measure_seconds(workload))
