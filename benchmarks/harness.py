"""Timing of rankgrowth against a baseline in one process, printed as Markdown table rows."""

import argparse
import gc
import threading
import time
from collections.abc import Callable

import psutil

Workload = Callable[[], object]


def parse_quick_flag(description: str | None) -> bool:
    """Parse the command line that every benchmark shares, and return its --quick flag."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    return bool(parser.parse_args().quick)


def measure_seconds(workload: Workload) -> float:
    """Return the duration of one call, excluding the deallocation of its result."""
    gc.collect()
    start = time.perf_counter()
    result = workload()
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def measure_min_seconds(workload: Workload, repeats: int = 3) -> float:
    return min(measure_seconds(workload) for _ in range(repeats))


def measure_peak_megabytes(workload: Workload) -> float:
    """Return the peak increase in resident memory during one call, sampled every millisecond."""
    gc.collect()
    process = psutil.Process()
    before = peak = process.memory_info().rss
    done = threading.Event()

    def sample_memory() -> None:
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)

    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    try:
        result = workload()
        after = process.memory_info().rss
        del result
    finally:
        done.set()
        sampler.join()
    return (max(peak, after) - before) / 1e6


def print_heading(title: str) -> None:
    print(f"\n### {title}\n")
    print("| Work | Ours (s) | Peer (s) | Speed-up | Target | Peak (MB) |")
    print("|---|--:|--:|--:|--:|--:|", flush=True)


def print_row(
    name: str,
    duration: float,
    baseline_duration: float | None = None,
    target: float | None = None,
    peak: float | None = None,
) -> None:
    """Print one table row. `target` is the minimum required speed-up."""
    cells = [name, f"{duration:.3g}", "", "", "", "" if peak is None else f"{peak:,.0f}"]
    if baseline_duration is not None:
        cells[2:4] = f"{baseline_duration:.3g}", f"{baseline_duration / duration:.2f}x"
        if target is not None:
            cells[4] = f"{target:.2g}x" + (
                "" if baseline_duration / duration >= target else " missed"
            )
    print(f"| {' | '.join(cells)} |", flush=True)


def compare_workloads(
    name: str, workload: Workload, baseline: Workload, target: float | None = None, repeats: int = 3
) -> None:
    """Alternate the two workloads and print their minimum times, which exclude compilation."""
    times = [(measure_seconds(workload), measure_seconds(baseline)) for _ in range(repeats)]
    best, baseline_best = map(min, zip(*times, strict=True))
    print_row(name, best, baseline_best, target, measure_peak_megabytes(workload))
