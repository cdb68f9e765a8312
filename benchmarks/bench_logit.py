"""`Logit`: the coverage of its intervals, its held-out gains, and the speed of its fit."""

import resource
from functools import partial

import harness
import numpy as np
import pandas as pd
from timed_networks import DATA_DIRECTORY, FILES, load_network

import rankgrowth as rg

_TRUE_TERMS = {
    "log1p(in_degree)": 0.7,
    "same(group)": 1.0,
    "log1p(common_neighbours)": 1.5,
    "value(noise)": 0.0,
}
_GOLDFISH_TERMS = ["in_degree", "reciprocal", "two_paths"]


def simulate_history(
    node_count: int, batch_size: int, has_new_sources: bool, seed: int
) -> rg.Graph:
    """Simulate `_TRUE_TERMS` on dense matrices, with no code of the package."""
    rng, rows = np.random.default_rng(seed), []
    groups, noise = rng.integers(3, size=node_count), rng.normal(size=node_count)
    arcs, adjacency = np.zeros((2, node_count, node_count), bool)
    for time in range(20, node_count):
        source = time if has_new_sources else rng.integers(time)
        logs = 0.7 * np.log1p(arcs[:, :time].sum(axis=0)) + (groups[:time] == groups[source])
        for _ in range(min(batch_size, time - 1 - arcs[source].sum())):
            neighbours = adjacency[source] | arcs[source]
            weights = np.exp(logs + 1.5 * np.log1p(adjacency[neighbours, :time].sum(axis=0)))
            weights *= ~arcs[source, :time] & (np.arange(time) != source)
            rows.append((source, target := rng.choice(time, p=weights / weights.sum()), time))
            arcs[source, target] = True
        adjacency[source] = adjacency[:, source] = adjacency[source] | arcs[source]
    edges, births = np.array(rows), np.maximum(np.arange(node_count), 19)
    attributes = {"group": groups, "noise": noise}
    return rg.Graph(
        edges[:, :2], node_count, times=edges[:, 2], births=births, attributes=attributes
    )


def benchmark_coverage(seed_count: int) -> None:
    print(f"\nCoverage of 95% intervals in {seed_count} histories: {', '.join(_TRUE_TERMS)}")
    cases = (800, 1, False), (300, 3, True), (150, 8, True), (150, 18, True)
    for node_count, batch_size, has_new_sources in cases:
        covered = []
        for seed in range(seed_count):
            graph = simulate_history(node_count, batch_size, has_new_sources, seed)
            fit = rg.infer(graph, rg.Logit([*_TRUE_TERMS]), rng=seed).best
            limits = np.array([*map(fit.interval, _TRUE_TERMS)]).T
            values = np.array([*_TRUE_TERMS.values()])
            covered.append((limits[0] < values) & (values < limits[1]))
        sources = "new" if has_new_sources else "existing"
        print(f"{batch_size} edges at a time from {sources} nodes:", np.mean(covered, axis=0))


def benchmark_gains() -> None:
    harness.print_heading("The default terms")
    for name in FILES:
        if (graph := load_network(name)) is not None:
            fits = []
            seconds = harness.measure_seconds(
                lambda g=graph, f=fits: f.append(rg.infer(g, "logit", rng=1).best)
            )
            harness.print_row(f"{name}: gain {fits[0].gain:.3f} ± {fits[0].error:.3f}", seconds)


def benchmark_twin_reciprocity() -> None:
    if (graph := load_network("CollegeMsg")) is not None:
        result = rg.infer(graph, ["logit", "mixture"], rng=1)
        twins = [rg.twin(graph, fit.rule, rng=1) for fit in result.values()]
        table = rg.compare(graph, *twins, names=["CollegeMsg", *result])
        print(f"\n### Twins\n\n{table.loc[['edges', 'reciprocity']]}")


def fit_with_numpy(events: np.ndarray, node_count: int) -> np.ndarray:
    """Fit `_GOLDFISH_TERMS` by Newton's method on a dense array of all candidates."""
    arcs = np.zeros((node_count, node_count))
    terms = np.empty((len(events), node_count, 3))
    in_degrees, rows, point = np.zeros(node_count), np.arange(len(events)), np.zeros(3)
    for row, (source, target) in enumerate(events):
        terms[row].T[:] = in_degrees, arcs[:, source], arcs[arcs[source] > 0].sum(axis=0)
        in_degrees[target] += 1 - arcs[source, target]
        arcs[source, target] = 1
    for _ in range(50):
        weights = np.exp(terms @ point)
        weights[rows, events[:, 0]] = 0
        weighted = terms * (weights / weights.sum(axis=1, keepdims=True))[:, :, None]
        means = weighted.sum(axis=1)
        information = weighted.reshape(-1, 3).T @ terms.reshape(-1, 3) - means.T @ means
        step = np.linalg.solve(information, (terms[rows, events[:, 1]] - means).sum(axis=0))
        point += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-6:
            break
    return point


def benchmark_goldfish_model(event_count: int) -> None:
    if not (path := DATA_DIRECTORY / FILES["CollegeMsg"][0]).exists():
        return
    messages = pd.read_csv(path, sep=" ", header=None, nrows=event_count)
    labels, events = np.unique(messages[[0, 1]], return_inverse=True)
    nodes = pd.DataFrame({"id": range(len(labels)), "born": -1})
    rows = np.column_stack([events, np.arange(event_count)])
    graph = rg.read(rows, columns=(0, 1), time=2, nodes=nodes, birth="born")
    harness.print_heading(f"goldfish's model on {event_count:,} messages, against plain NumPy")
    fit = partial(rg.infer, graph, rg.Logit(_GOLDFISH_TERMS), repeats=True, rng=1)
    baseline = harness.measure_seconds(partial(fit_with_numpy, events, len(labels)))
    for name, max_choices in ("Sampled candidates", 500_000), ("Exact", None):
        seconds = harness.measure_min_seconds(partial(fit, max_choices=max_choices), 2)
        harness.print_row(name, seconds, baseline, target=10)
    exact = fit(max_choices=None).best
    print(exact.parameters, exact.log_likelihood)


def draw_messages(event_count: int) -> rg.Graph:
    """Draw messages among nodes of very unequal activity. 30% answer a recent message."""
    rng, times = np.random.default_rng(1), np.arange(event_count)
    pairs = (event_count // 20 * rng.random((event_count, 2)) ** 2).astype(np.int32)
    replies = np.flatnonzero(rng.random(event_count) < 0.3)
    pairs[replies] = pairs[np.maximum(replies - rng.geometric(1e-3, len(replies)), 0), ::-1]
    return rg.read(np.column_stack([pairs, times]), columns=(0, 1), time=2)


def benchmark_large_fit(event_count: int) -> None:
    graph = draw_messages(event_count)
    harness.print_heading(f"{event_count:,} messages; largest degree {graph.degrees().max():,}")
    for name, rule in ("goldfish's model", rg.Logit(_GOLDFISH_TERMS)), ("Default terms", "logit"):
        seconds = harness.measure_seconds(partial(rg.infer, graph, rule, repeats=True, rng=1))
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        harness.print_row(f"{name}; peak memory so far {gigabytes:.1f} GB", seconds)


def benchmark_twins(edge_counts: list[int]) -> None:
    harness.print_heading("A twin by the default terms")
    rule = rg.infer(draw_messages(edge_counts[0]), "logit", rng=1).best.rule
    for edge_count in edge_counts:
        seconds = harness.measure_seconds(partial(rg.twin, draw_messages(edge_count), rule, rng=1))
        harness.print_row(f"{edge_count:,} messages", seconds)


if __name__ == "__main__":
    quick = harness.parse_quick_flag(__doc__)
    benchmark_coverage(2 if quick else 60)
    benchmark_goldfish_model(2000 if quick else 10_000)
    benchmark_twins([5000] if quick else [20_000, 20_000, 80_000, 320_000])
    if not quick:
        benchmark_gains()
        benchmark_twin_reciprocity()
        benchmark_large_fit(10**7)
