"""Executing sweep tasks in local processes or on Dask, with a retry if a worker dies."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from functools import partial
from typing import Any

lazy from distributed import KilledWorker, as_completed

from rankgrowth.experiments.sweeps.runs import SweepTask, TaskResult, execute_task, to_error_result
from rankgrowth.utils.dask_client import Scheduler, map_on_workers, open_client
from rankgrowth.utils.processes import map_in_processes, resolve_process_count

# Tasks in completion order. An exception means that the worker died or ran out of memory.
type Attempts = Generator[tuple[SweepTask, TaskResult | Exception]]
type Executor = Callable[[Sequence[SweepTask]], Attempts]

_WORKER_DIED_MESSAGE = "the worker process terminated unexpectedly, possibly out of memory"


def create_executor(workers: int | None, scheduler: Scheduler | None) -> Executor:
    """Return an executor for the Dask `scheduler`, or else for `workers` local processes."""
    if scheduler is None:
        return partial(_execute_locally, resolve_process_count(workers))
    if workers is not None:
        raise ValueError(
            f"workers and scheduler are mutually exclusive, got workers={workers!r} and "
            f"scheduler={scheduler!r}"
        )
    return partial(_execute_on_dask, scheduler)


def execute_tasks(
    tasks: Sequence[SweepTask], executor: Executor
) -> Generator[tuple[SweepTask, TaskResult]]:
    """Yield each task and its result in completion order. Closing the generator cancels the rest.

    One task can kill another's worker or exhaust its memory, so such a task is retried once, alone.
    """
    if not tasks:
        return
    interrupted = []
    with closing(executor(tasks)) as attempts:
        for task, result in attempts:
            if isinstance(result, TaskResult):
                yield task, result
            else:
                interrupted.append(task)
    for task in interrupted:
        [(_, result)] = executor([task])
        yield task, result if isinstance(result, TaskResult) else to_error_result(result)


def _execute_locally(workers: int, tasks: Sequence[SweepTask]) -> Attempts:
    function = partial(execute_task, threads=max(1, workers // len(tasks)))
    with closing(map_in_processes(function, tasks, workers)) as futures:
        for task, future in futures:
            yield task, _get_result(future, BrokenExecutor)


def _execute_on_dask(scheduler: Scheduler, tasks: Sequence[SweepTask]) -> Attempts:
    with open_client(scheduler) as client:
        task_by_future = dict(zip(map_on_workers(client, execute_task, tasks), tasks, strict=True))
        try:
            for future in as_completed(task_by_future, loop=client.loop):
                result = _get_result(future, KilledWorker)
                yield task_by_future.pop(future), result
        except CancelledError as error:
            raise ConnectionError(
                f"lost the connection to the Dask scheduler {scheduler!r}; rerun the sweep"
            ) from error
        finally:
            task_by_future.clear()  # Dask cancels a task when its future is released


def _get_result(future: Any, worker_error_type: type[Exception]) -> TaskResult | Exception:
    try:
        result: TaskResult = future.result()
    except MemoryError as error:
        return MemoryError(str(error))
    except worker_error_type:
        return RuntimeError(_WORKER_DIED_MESSAGE)
    return result
