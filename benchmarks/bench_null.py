"""The false-positive rate of `infer` on null histories, and the coverage of its intervals."""

import itertools
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import harness
import numpy as np
from null_histories import CASES, run_case

FIRST_SEED, SEED_COUNT = 1000, 20


def print_row(name: str, outcomes: np.ndarray) -> None:
    false_positives, best, covered, intervals = outcomes.sum(axis=0)
    counts = (false_positives, len(outcomes)), (best, len(outcomes)), (covered, intervals)
    print(f"| {name} | {' | '.join(f'{a:,} of {b:,}' for a, b in counts)} |", flush=True)


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + (2 if harness.parse_quick_flag(__doc__) else SEED_COUNT))
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for each worker
    print(f"\n### Null histories, {len(seeds)} seeds for each case\n")
    print("| Case | Absent mechanism named | True rule best | 95% intervals that cover |")
    print("|---|--:|--:|--:|")
    outcomes = []
    with ProcessPoolExecutor() as pool:
        for case in CASES:
            outcomes.append(list(pool.map(partial(run_case, *case), seeds)))
            print_row(", ".join(case), np.array(outcomes[-1]))
    print_row("All", np.array([*itertools.chain(*outcomes)]))
