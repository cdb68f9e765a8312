"""Multithreaded execution of compiled functions, which release the GIL."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

lazy import numba


class _CurrentJob(threading.local):
    cancellations: tuple[threading.Event, ...] = ()  # of each enclosing call, in a worker thread


_current_job = _CurrentJob()


def get_thread_count() -> int:
    """Return numba's thread count, which respects the CPU affinity set by a cluster scheduler."""
    return int(numba.config.NUMBA_NUM_THREADS)


def map_in_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], threads: int
) -> Iterator[Result]:
    """Like `map`. The caller is one of the threads, and each thread runs its jobs in order.

    At most `3 * threads` jobs are pending, which bounds memory use. Ctrl-C waits for the running
    jobs, so a long one must call `raise_if_cancelled` often.
    """
    if threads == 1 or len(jobs) == 1:
        yield from map(function, jobs)
        return
    outer_cancellations, cancellation = _current_job.cancellations, threading.Event()
    pool, pending = _get_pool(threads - 1, bool(outer_cancellations)), deque[Future[Result]]()

    def run_job(job: Job) -> Result:
        _current_job.cancellations = *outer_cancellations, cancellation
        return function(job)

    try:
        for head in range(len(jobs)):
            next_jobs = jobs[head + len(pending) : head + 3 * threads]
            pending.extend(pool.submit(run_job, job) for job in next_jobs)
            for index in range(len(pending)):
                if pending[0].done():
                    break
                if pending[index].cancel():  # run an unstarted job here instead of blocking
                    pending[index] = Future()
                    pending[index].set_result(function(jobs[head + index]))
            yield pending.popleft().result()
    finally:
        cancellation.set()
        wait([future for future in pending if not future.cancel()])


def raise_if_cancelled() -> None:
    """End this worker thread's job if the caller of `map_in_threads` no longer needs its result."""
    if any(cancellation.is_set() for cancellation in _current_job.cancellations):
        raise CancelledError


@functools.cache
def _get_pool(workers: int, is_nested: bool) -> ThreadPoolExecutor:
    """Return a cached pool, because starting a thread takes as long as growing 1,000 nodes.

    A call from a worker has a second pool, so that it can use the core of its waiting caller.
    """
    return ThreadPoolExecutor(workers, "rankgrowth-nested" if is_nested else "rankgrowth")


if hasattr(os, "register_at_fork"):  # a forked child has none of the threads
    os.register_at_fork(after_in_child=_get_pool.cache_clear)
