"""Growth by the other rules against similar igraph and NetworkX generators, and `twin`."""

from functools import partial

import igraph
import networkx
import numpy as np
from harness import (
    measure_min_seconds,
    measure_peak_megabytes,
    measure_seconds,
    parse_quick_flag,
    print_heading,
    print_row,
)

import rankgrowth as rg

SEED = 2027
WINDOW = 10_000  # edges; igraph counts its window in nodes
CLUSTERED = rg.Mixture({rg.Preferential(): 0.5, rg.Closure(): 0.5})
HOMOPHILY = rg.Logit({"log1p(in_degree)": 1, "same(group)": 2})
INFERRED = rg.Mixture({rg.ByRank("latest", h=0.01): 0.6, rg.Closure(): 0.4})


def benchmark_workload(name, workload, baseline=None, target=None):
    peak = measure_peak_megabytes(workload)  # also compiles
    print_row(name, measure_min_seconds(workload, 2), baseline, target, peak)


def benchmark_rules(n, m):
    print_heading(f"Rules, n = {n:,}, m = {m}")
    grow = partial(rg.grow, n, m, rng=SEED)
    baseline = measure_seconds(partial(igraph.Graph.Barabasi, n, m, power=0.8, directed=True))
    name = "`Preferential(power=0.8)`, beside igraph's `Barabasi`"
    benchmark_workload(name, partial(grow, rule=rg.Preferential(power=0.8)), baseline, 10)
    baseline = measure_seconds(
        partial(igraph.Graph.Recent_Degree, n, m, WINDOW // m, directed=True)
    )
    for rule in rg.ByRank("recent", window=WINDOW), rg.ByRank("latest"):
        name = f"By {rule.ranking}, beside igraph's `Recent_Degree`"
        benchmark_workload(name, partial(grow, rule=rule), baseline, 5)
    baseline = 10 * measure_seconds(
        partial(networkx.powerlaw_cluster_graph, n // 10, m, 0.5, seed=SEED)
    )
    name = "Half `Preferential`, half `Closure`, beside 10 NetworkX runs of a tenth the size"
    benchmark_workload(name, partial(grow, rule=CLUSTERED), baseline, 50)
    for group_count in 2, 100, 10_000:
        attributes = {"group": np.random.default_rng(SEED).integers(group_count, size=n)}
        name = f"`Logit` by degree and {group_count:,} groups, beside the same NetworkX runs"
        benchmark_workload(name, partial(grow, rule=HOMOPHILY, attributes=attributes), baseline, 10)


def benchmark_other_features(n):
    print_heading(f"Other uses of rules, n = {n:,}, m = 3")
    graph = rg.grow(n, rng=SEED)
    benchmark_workload("By youth", partial(rg.grow, n, rank_by="youth", rng=SEED))
    benchmark_workload(
        "By degree, m from a distribution", partial(rg.grow, n, {0: 1, 3: 1, 6: 1}, rng=SEED)
    )
    benchmark_workload(
        "By degree, from n nodes to 2n", partial(rg.grow, 2 * n, initial=graph, rng=SEED)
    )
    benchmark_workload("A twin by degree", partial(rg.twin, graph, rg.ByRank(), rng=SEED))
    benchmark_workload(
        "A twin by latest, h=0.01, with closure", partial(rg.twin, graph, INFERRED, rng=SEED)
    )


if __name__ == "__main__":
    size = 10**5 if parse_quick_flag(__doc__) else 10**6
    benchmark_rules(size, 3)
    benchmark_rules(size, 10)
    benchmark_other_features(size)
