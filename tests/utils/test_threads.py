"""`map_in_threads` preserves order and bounds the pending jobs."""

import threading
import time
from collections import defaultdict

import pytest

from rankgrowth.utils.threads import map_in_threads, raise_if_cancelled


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_and_per_thread_jobs_are_ordered(threads):
    jobs_by_thread = defaultdict(list)

    def run_job(job):
        jobs_by_thread[threading.get_ident()].append(job)
        time.sleep(job % 3 / 2000)
        return job * job

    assert list(map_in_threads(run_job, range(200), threads)) == [job * job for job in range(200)]
    assert all(jobs == sorted(jobs) for jobs in jobs_by_thread.values())
    assert len(jobs_by_thread) <= threads


def test_exception_cancels_pending_jobs():
    started, finished = [], []

    def run_job(job):
        started.append(job)
        time.sleep(0.001)
        finished.append(job)
        return 1 / (job - 20)

    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(run_job, range(1000), 3))
    assert len(started) == len(finished) <= 30


def test_interrupt_ends_a_running_job():
    barrier, finished_normally = threading.Barrier(2, timeout=60), []

    def run_job(_):
        barrier.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        for _ in range(60_000):
            raise_if_cancelled()
            time.sleep(0.001)
        finished_normally.append(True)

    with pytest.raises(KeyboardInterrupt):
        list(map_in_threads(run_job, range(2), 2))
    assert not finished_normally
    assert list(map_in_threads(lambda _: raise_if_cancelled(), range(50), 2)) == [None] * 50


def test_call_from_a_worker_runs_in_parallel():
    outer_barrier, inner_barrier = (threading.Barrier(2, timeout=60) for _ in range(2))

    def run_job(_):
        outer_barrier.wait()
        if threading.current_thread() is threading.main_thread():
            return []
        return list(map_in_threads(lambda _: inner_barrier.wait(), range(2), 2))

    first, second = map_in_threads(run_job, range(2), 2)
    assert sorted(first + second) == [0, 1]
