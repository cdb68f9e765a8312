"""Growth, a Python agent and `probabilities` against their speed targets, in alternating runs."""

from functools import partial

import igraph
import networkit
import networkx
import numpy as np
from bench_agents import NeighbourAgent, run_rank_model
from harness import (
    compare_workloads,
    measure_seconds,
    parse_quick_flag,
    print_heading,
    print_row,
)

import rankgrowth as rg

SEED = 2027
M = 5
WINDOW = 10_000  # edges; igraph counts its window in nodes
RANKINGS = {
    "Degree": {},
    "Fitness": {"rank_by": "fitness"},
    "The Web": {"alpha": 1.6, "beta": 1.1},
    "PageRank": {"rank_by": "pagerank"},
}


def generate_networkit_graph(n, is_sequential):
    return networkit.generators.BarabasiAlbertGenerator(M, n, 0, is_sequential).generate()


def benchmark_growth(n, targets, repeats):
    """Each run has a new seed, because a branch predictor can learn a small, repeated run."""
    print_heading(f"Growth beside NetworKit's faster mode, n = {n:,}, m = {M}")
    rng = np.random.default_rng(SEED)
    workloads = {
        name: partial(rg.grow, n, M, rng=rng, progress=False, **RANKINGS[name]) for name in targets
    }
    workloads["Filling the edges with random integers"] = partial(
        rng.integers, n, size=(M * n, 2), dtype=np.int32
    )
    baselines = [partial(generate_networkit_graph, n, mode) for mode in (True, False)]
    rounds = [[*map(measure_seconds, [*workloads.values(), *baselines])] for _ in range(repeats)]
    *durations, sequential, parallel = np.min(rounds, axis=0)
    for name, duration in zip(workloads, durations, strict=True):
        print_row(name, duration, min(sequential, parallel), targets.get(name))


def benchmark_other_rules(n):
    print_heading(f"Other rules, n = {n:,}")
    for m in 3, 10:
        compare_workloads(
            f"By latest, m = {m}, beside igraph's `Recent_Degree`",
            partial(rg.grow, n, m, rank_by="latest", rng=SEED, progress=False),
            partial(igraph.Graph.Recent_Degree, n, m, WINDOW // m, directed=True),
            target=5,
        )
    compare_workloads(
        f"{n // 10:,} agents that read `model.store`, beside `powerlaw_cluster_graph`",
        partial(run_rank_model, n // 10, agent_types=NeighbourAgent),
        partial(networkx.powerlaw_cluster_graph, n // 10, 3, 0.5, SEED),
        target=0.5,
    )


def benchmark_probabilities(n):
    print_heading(f"`probabilities`, mixture with a partial view, n = {n:,} (target: 0.01 s)")
    for rank_by in "degree", "latest":
        rule = rg.Mixture({rg.ByRank(rank_by, h=0.01): 3, rg.Closure(): 1, rg.Preferential(): 1})
        graphs = [rg.grow(n, rng=seed) for seed in range(3)]
        first_call = min(measure_seconds(partial(rule.probabilities, g, n // 2)) for g in graphs)
        print_row(f"By {rank_by}, the first call on a graph", first_call)
        later_calls = [
            partial(rule.probabilities, graphs[-1], node) for node in range(n // 2, n, 999)
        ]
        median = np.median([measure_seconds(call) for call in later_calls[:9]])
        print_row(f"By {rank_by}, each further source", median)


if __name__ == "__main__":
    scale = 10 if parse_quick_flag(__doc__) else 1
    benchmark_growth(8000, {"Degree": 2, "Fitness": 1, "The Web": 1}, repeats=40)
    benchmark_growth(1_500_000 // scale, {"Degree": 10, "Fitness": 5, "The Web": 4}, repeats=4)
    benchmark_growth(10**6 // scale, {"PageRank": 1.5}, repeats=4)
    benchmark_other_rules(10**6 // scale)
    benchmark_probabilities(200_000 // scale)
