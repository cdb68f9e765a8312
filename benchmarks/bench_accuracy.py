"""The accuracy of rank estimates with a 1% budget, on shuffled graphs: docs/accuracy.md."""

import argparse
import random
from collections.abc import Callable

import igraph
import networkx
from crawl_corpus import generate_lfr

import rankgrowth as rg
from rankgrowth.experiments.accuracy import (
    Accuracy,
    measure_accuracy,
    pool_accuracies,
    shuffle_giant_component,
)

# The mean error in the paper's Table 1, by node count.
TABLE_1 = {100_000: 335, 200_000: 390, 300_000: 448, 400_000: 601, 500_000: 632}
FIRST_SEED = 5_000
COLUMNS = [
    "Error",
    "Log error",
    "Rank coverage",
    "Size coverage",
    "Mean coverage",
    "Bounded",
    "Half-width",
]

Crawler = Callable[[rg.Graph, int], rg.Estimate]


def create_crawler(method: str = "auto", **options: object) -> Crawler:
    return lambda graph, seed: rg.estimate(graph, fraction=0.01, method=method, rng=seed, **options)


def measure_crawler(graph: rg.Graph, crawl: Crawler, runs: int) -> Accuracy:
    histogram = graph.degree_histogram()
    seeds = range(FIRST_SEED, FIRST_SEED + runs)
    return pool_accuracies([measure_accuracy(crawl(graph, seed), histogram) for seed in seeds])


def create_generators(n: int) -> dict[str, Callable[[], object]]:
    random.seed(FIRST_SEED)
    return {
        "Erdős-Rényi, mean degree 10": lambda: igraph.Graph.Erdos_Renyi(n, m=5 * n),
        "Holme-Kim": lambda: networkx.powerlaw_cluster_graph(n, 4, 0.6, FIRST_SEED),
        "LFR, mixing 0.2": lambda: generate_lfr(n, 0.2, FIRST_SEED),
        "LFR, mixing 0.05": lambda: generate_lfr(n, 0.05, FIRST_SEED),
        "Two parts, random": lambda: igraph.Graph.Random_Bipartite(n - n // 10, n // 10, m=3 * n),
        "Grown by degree": lambda: rg.grow(n, rng=FIRST_SEED),
        "Grown tree (m = 1)": lambda: rg.grow(n, m=1, rng=FIRST_SEED),
    }


def print_heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join([*columns, *COLUMNS])} |")
    print("|---" + "|--:" * (len(columns) + len(COLUMNS) - 1) + "|")


def print_row(score: Accuracy, *fields: str) -> None:
    fractions = score.coverage, score.size_coverage, score.mean_coverage, score.bounded
    metrics = [f"{score.error:,.0f}", f"{score.log_error:.3f}", *(f"{x:.0%}" for x in fractions)]
    print(f"| {' | '.join([*fields, *metrics, f'{score.half_width:.2f}'])} |", flush=True)


def compare_with_paper(graph: rg.Graph, runs: int, *fields: str) -> None:
    paper = measure_crawler(graph, create_crawler("paper"), runs // 10)
    print_row(measure_crawler(graph, create_crawler(), runs), *fields, f"{paper.error:,.0f}")


def benchmark_synthetic(sizes: list[int], n: int, runs: int) -> None:
    print_heading("Barabási-Albert, m = 10", "Nodes", "Published", "`paper`")
    for size in sizes:
        graph = shuffle_giant_component(rg.barabasi_albert(size, rng=FIRST_SEED), FIRST_SEED)
        compare_with_paper(graph, runs, f"{size:,}", str(TABLE_1[size]))
    print_heading(f"Other models, {n:,} nodes", "Graph")
    for name, generate in create_generators(n).items():
        graph = shuffle_giant_component(rg.read(generate()), FIRST_SEED)
        print_row(measure_crawler(graph, create_crawler(), runs), name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs and few runs")
    options = parser.parse_args()
    runs = 8 if options.quick else 100
    benchmark_synthetic(
        list(TABLE_1)[: 1 if options.quick else None], 10**5 // (1 + 4 * options.quick), runs
    )
