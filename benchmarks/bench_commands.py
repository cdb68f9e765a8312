"""End-to-end time of commands, including process start-up and, on first use, compilation."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import print_heading, print_row

RANKGROWTH = Path(sys.executable).with_name("rankgrowth")
NETWORKIT = "import networkit; networkit.generators.BarabasiAlbertGenerator(3, {}).generate()"
FIRST_USE_COMMANDS = (
    "infer FILE --out report.html --force",
    "predict FILE --out links.csv --force",
    "grow --nodes 1000",
    "estimate FILE",
    "demo --force",
)


def measure_command(command, directory, repeats=1, **variables):
    """Return the minimum time in seconds, and the peak resident memory in MB."""
    times, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            command, cwd=directory, env=os.environ | variables, **quiet
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed with wait status {status}")
        times.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
    return min(times), peak


def benchmark_command(directory, line, baseline=None, target=None, repeats=3):
    seconds, peak = measure_command([RANKGROWTH, *line.split()], directory, repeats)
    baseline_seconds = (
        baseline and measure_command([sys.executable, "-c", baseline], directory, repeats)[0]
    )
    print_row(f"`{line.removesuffix(' --force')}`", seconds, baseline_seconds, target, peak)


def benchmark_first_use(directory, timed_file):
    """Run each command with an empty compiler cache, then twice more with that cache."""
    print("\n### A first run, with an empty compiler cache, over a later one\n")
    print("| Work | First (s) | Later (s) | Ratio |\n|---|--:|--:|--:|", flush=True)
    if timed_file is None:
        timed_file = Path(directory, "timed.parquet")
        measure_command(
            [RANKGROWTH, "grow", "--nodes", "7000", "--seed", "1", "--out", timed_file], directory
        )
    for line in FIRST_USE_COMMANDS:
        command = [
            RANKGROWTH,
            *(timed_file.resolve() if word == "FILE" else word for word in line.split()),
        ]
        with tempfile.TemporaryDirectory() as cache:
            first, later = (
                measure_command(
                    [*command, "--seed", "1"], directory, repeats, NUMBA_CACHE_DIR=cache
                )[0]
                for repeats in (1, 2)
            )
        name = line.removesuffix(" --force")
        print(f"| `{name}` | {first:.3g} | {later:.3g} | {first / later:.2f} |", flush=True)


def main(directory, quick):
    benchmark = partial(benchmark_command, directory)
    print_heading("Commands, beside `import numpy` or a NetworKit script in the same environment")
    benchmark("--help", "import numpy", 0.5, repeats=9)
    benchmark("grow --nodes 1000", NETWORKIT.format(1000), 1, repeats=7)
    n = 10**5 if quick else 10**7
    benchmark(f"grow --nodes {n} --out g.parquet --force", NETWORKIT.format(n))
    benchmark("info g.parquet")
    benchmark("estimate g.parquet --node 100 --queries 10000")
    benchmark("convert g.parquet g.csv --force")
    benchmark("run --nodes 1e5")
    benchmark("demo --force")
    benchmark("reproduce --quick --out brief", repeats=1)
    if not quick:
        benchmark("reproduce --out report", repeats=1)
        benchmark("grow --nodes 1e8 --links 10 --out g.parquet --force", repeats=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    parser.add_argument(
        "--first-use", type=Path, metavar="FILE", help="only first runs, on this timed edge list"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.first_use is None:
            main(scratch, options.quick)
        benchmark_first_use(scratch, options.first_use)
