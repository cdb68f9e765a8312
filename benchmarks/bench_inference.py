"""The speed of `infer` on a citation network and by graph size, and of the graph statistics."""

from functools import partial

import harness
import igraph
from timed_networks import load_network, strip_metadata

import rankgrowth as rg
from rankgrowth.inference import graph_statistics


def benchmark_citation_network() -> None:
    if (graph := load_network("cit-HepPh")) is None:
        return
    harness.print_heading("cit-HepPh at daily resolution")
    for name, rules, repeats in ("Preferential alone", "preferential", 3), ("All rules", None, 2):
        seconds = harness.measure_min_seconds(partial(rg.infer, graph, rules, rng=1), repeats)
        harness.print_row(name, seconds)


def benchmark_graph_sizes(edge_counts: list[int]) -> None:
    harness.print_heading("All rules, on graphs grown by degree with m = 3 and h = 0.1")
    for n_edges in edge_counts:
        graph = strip_metadata(rg.grow(n_edges // 3, h=0.1, rng=1))
        workload, times = partial(rg.infer, graph, rng=1), []
        peak = harness.measure_peak_megabytes(
            lambda w=workload, t=times: t.append(harness.measure_seconds(w))
        )
        harness.print_row(f"{n_edges:,} edges", times[0], peak=peak)


def benchmark_statistics(n: int) -> None:
    harness.print_heading(f"Measures of {n:,} nodes with m = 5, against igraph")
    rule = rg.Mixture({rg.Preferential(): 1, rg.Closure(): 1})
    graph = rg.grow(n, m=5, rule=rule, rng=1)
    igraph_graph = igraph.Graph(n, graph.edges())
    for statistic, baseline in (
        (graph_statistics.compute_clustering, igraph_graph.transitivity_avglocal_undirected),
        (graph_statistics.compute_transitivity, igraph_graph.transitivity_undirected),
        (graph_statistics.compute_assortativity, igraph_graph.assortativity_degree),
    ):
        harness.compare_workloads(statistic.__name__, partial(statistic, graph), baseline, target=1)


if __name__ == "__main__":
    quick = harness.parse_quick_flag(__doc__)
    rg.infer(rg.grow(2000, h=0.1, rng=1), rng=1)  # compiles
    if not quick:
        benchmark_citation_network()
    benchmark_graph_sizes([10_000] if quick else [10_000, 100_000, 1_000_000, 10_000_000])
    for n_nodes in [10_000] if quick else [10_000, 500_000]:
        benchmark_statistics(n_nodes)
