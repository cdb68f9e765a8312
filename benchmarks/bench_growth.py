"""Growth against NetworKit's Barabási-Albert generator, and power-law fits against igraph."""

from functools import partial

import igraph
import networkit
import numpy as np
from harness import (
    compare_workloads,
    measure_min_seconds,
    measure_peak_megabytes,
    parse_quick_flag,
    print_heading,
)

import rankgrowth as rg

SEED = 2027
# Node count, edges per node and repeat count.
SIZES = (10**4, 5, 40), (10**5, 5, 10), (10**6, 5, 4), (10**6, 10, 3), (10**7, 3, 2)
REPLICATES = 2500  # igraph's replicate count for a precision of 0.01


def create_workloads(n, m):
    grow, rng = partial(rg.grow, n, m, rng=SEED, progress=False), np.random.default_rng(SEED)
    return {
        "Age": partial(grow, rank_by="age"),
        "Degree": grow,
        "Fitness": partial(grow, rank_by="fitness"),
        "Given scores": partial(grow, rank_by=rng.lognormal(size=n)),
        "Given scores, 1,000 distinct": partial(grow, rank_by=rng.integers(1000, size=n)),
        "Degree, `h=0.1`": partial(grow, h=0.1),
        "Degree, `beta=1.1`": partial(grow, beta=1.1),
        "Degree, the Web (`alpha=1.6, beta=1.1`)": partial(grow, alpha=1.6, beta=1.1),
        "Degree, then adjacency": lambda: grow().neighbours([0]),
        "PageRank": partial(grow, rank_by="pagerank"),
        "`barabasi_albert`": partial(rg.barabasi_albert, n, m, rng=SEED, progress=False),
    }


def measure_networkit_seconds(n, m, repeats):
    """Return the time of the faster of the generator's two modes."""
    generator = networkit.generators.BarabasiAlbertGenerator
    return min(
        measure_min_seconds(lambda mode=mode: generator(m, n, 0, mode).generate(), repeats)
        for mode in (True, False)
    )


def benchmark_growth(sizes):
    baselines = [measure_networkit_seconds(*size) for size in sizes]
    columns = [f"{n:,}, m = {m}" for n, m, _ in sizes]
    print("\n### Growth: times faster than NetworKit\n")
    print(
        f"| Ranking and view | {' | '.join(columns)} | Peak MB |\n|---|{'--:|' * (len(sizes) + 1)}"
    )
    print(f"| NetworKit, in ms | {' | '.join(f'{1000 * time:,.1f}' for time in baselines)} | |")
    workloads = [create_workloads(n, m) for n, m, _ in sizes]
    for name in workloads[0]:
        peak = measure_peak_megabytes(workloads[-1][name])  # also compiles
        ratios = [
            baseline
            / measure_min_seconds(
                workload[name], repeats if name != "PageRank" else 1 + repeats // 4
            )
            for baseline, workload, (_, _, repeats) in zip(baselines, workloads, sizes, strict=True)
        ]
        print(f"| {name} | {' | '.join(f'{r:.2g}' for r in ratios)} | {peak:,.0f} |", flush=True)


def benchmark_power_law_fit(n):
    print_heading("Degree laws beside igraph's")
    baseline = partial(igraph.power_law_fit, method="discrete")
    values = rg.grow(n, rng=SEED).degrees()
    # The lowest p-value precision, because `fit_exponent` computes no p-value.
    coarse = partial(baseline, values.tolist(), p_precision=0.5)
    compare_workloads(
        f"`fit_exponent`, {n:,} degrees", partial(rg.fit_exponent, values), coarse, 10
    )
    small_sample = np.random.default_rng(SEED).zipf(2, n // 100)
    compute_p_value = partial(
        rg.fit_exponent(small_sample).p_value, replicates=REPLICATES, rng=SEED
    )
    precise = partial(baseline, small_sample.tolist(), p_precision=0.01)
    compare_workloads(
        f"`p_value`, {len(small_sample):,} values", compute_p_value, precise, 10, repeats=1
    )


if __name__ == "__main__":
    quick = parse_quick_flag(__doc__)
    benchmark_growth(SIZES[:2] if quick else SIZES)
    benchmark_power_law_fit(10**5 if quick else 10**6)
