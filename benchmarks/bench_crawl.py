"""The speed of walks, and how the cost of an estimate depends on the size of the graph."""

from functools import partial

import harness
import igraph

import rankgrowth as rg

GENERATORS = {
    "grown by degree": rg.grow,
    "Barabási-Albert, m = 10": rg.barabasi_albert,
}


def benchmark_walks(sizes: list[int], steps: int) -> None:
    harness.print_heading(f"One walk of {steps:,} steps, against igraph's random_walk")
    for n in sizes:
        graph = rg.grow(n, rng=1)
        peer = igraph.Graph(n, graph.edges())
        run_walk = partial(rg.walk, graph, steps, rng=2)
        harness.compare_workloads(
            f"{n:,} nodes", run_walk, partial(peer.random_walk, 0, steps), target=3
        )


def run_crawls(graph: rg.Graph, queries: int, method: str) -> None:
    for seed in range(5):
        rg.estimate(graph, queries=queries, method=method, rng=seed)


def benchmark_estimates(n: int, queries: int) -> None:
    harness.print_heading(
        f"5 x {queries:,} queries on {10 * n:,} nodes; the peer is the same on {n:,}"
    )
    for name, generate in GENERATORS.items():
        graphs = generate(10 * n, rng=3), generate(n, rng=4)
        for method in "auto", "paper":
            large, small = (partial(run_crawls, graph, queries, method) for graph in graphs)
            harness.compare_workloads(f"{name}, {method}", large, small, target=0.5)


if __name__ == "__main__":
    if harness.parse_quick_flag(__doc__):
        benchmark_walks([10_000], 100_000)
        benchmark_estimates(20_000, 1_000)
    else:
        benchmark_walks([10_000, 100_000, 1_000_000], 1_000_000)
        benchmark_estimates(1_000_000, 10_000)
