"""Execution of jobs in local processes, from a script, a notebook or the command line."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, suppress
from typing import Any

import loky
lazy import psutil
lazy from tqdm import tqdm

from rankgrowth.utils.validation import check_integer

# loky reports a leak if a worker grows by 300 MB, which imports and compiled kernels alone exceed.
_WORKER_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}


def resolve_process_count(workers: int | None) -> int:
    """Validate `workers`, which defaults to the number of cores available to this process."""
    return check_integer("workers", loky.cpu_count() if workers is None else workers, 1)


def map_in_processes[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], n_processes: int
) -> Generator[tuple[Job, Future[Result]]]:
    """Yield each job and its future in completion order. Closing the generator stops all jobs.

    Unlike the standard library's processes, loky's do not rerun the user's script. A worker crash
    breaks its executor, so each process has its own, and only the job that was running gets a
    `BrokenExecutor`.
    """
    waiting = list(reversed(jobs))
    running: dict[Future[Result], tuple[Job, Any]] = {}

    def submit_job(job: Job, executor: Any = None) -> None:
        if executor is not None:
            with suppress(BrokenExecutor):
                running[executor.submit(function, job)] = job, executor
                return
        executor = loky.ProcessPoolExecutor(
            1, initializer=_init_worker, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT
        )
        executors.callback(executor.shutdown, kill_workers=True)
        running[executor.submit(function, job)] = job, executor

    with ExitStack() as executors:
        while waiting and len(running) < n_processes:
            submit_job(waiting.pop())
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, executor = running.pop(future)
                yield job, future
                if waiting:
                    submit_job(waiting.pop(), executor)


def _init_worker(parent_pid: int) -> None:
    """Ignore SIGINT, redirect stdout to stderr, and exit when the parent process exits."""

    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    tqdm.set_lock(threading.RLock())  # its default lock is a semaphore, which a kill would leak
    threading.Thread(target=exit_with_parent, daemon=True).start()
