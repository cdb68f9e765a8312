"""Growing and measuring networks over a grid of parameters."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

# Every worker imports this package, and needs neither pandas nor matplotlib.
lazy import pandas as pd

from rankgrowth.experiments.sweeps.executors import create_executor, execute_tasks
from rankgrowth.experiments.sweeps.journal import open_journal
from rankgrowth.experiments.sweeps.plan import Plan
from rankgrowth.utils.dask_client import Scheduler
from rankgrowth.utils.progress import progress_bar
lazy from rankgrowth.experiments.sweeps.results import build_table, check_replaceable, write_outputs

_log = logging.getLogger(__name__)


def sweep(
    plan: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
    force: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Grow and measure a network for each point of a grid and each replicate.

    A run's seed depends only on the plan's seed, the run's parameters and its replicate number. A
    run that fails has the reason in its row's `error`, and is retried by the next sweep.

    Parameters
    ----------
    plan : path or dict
        A TOML file, or a dictionary of the same shape:

        - `grid`: arguments of `grow`, `agent_types`, and those agents' own parameters, each a
          value or a list of values. A list of grids runs them all.
        - `replicates`: 1 by default.
        - `seed`: random by default, and then stored in `out`.
        - `measure`: a function from a `Graph` to a dictionary of additional numbers.

        A function or a class may be given as "FILE.py:NAME".
    out : path, optional
        The output directory for results.parquet, results.csv and plot.png. Each run is stored
        there as it finishes, and stored runs are reused.
    workers : int, optional
        The number of local processes; by default, one per core.
    scheduler : str or distributed.Client, optional
        A Dask scheduler to use instead of local processes.
    force : bool, default False
        Replace the tables and the plot even if they were modified after a sweep wrote them.
    progress : bool, optional
        Show a progress bar on a long sweep; by default, only at a terminal.

    Returns
    -------
    pandas.DataFrame
        One row per run: its parameters, `replicate`, `seed`, measures and `error`.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> table = rg.sweep({"seed": 7, "grid": {"n": 1000, "m": [1, 2]}}, workers=1)
    >>> table["edges"].tolist()
    [999, 1997]
    """
    validated_plan = (
        Plan.from_mapping(plan) if isinstance(plan, Mapping) else Plan.from_file(Path(plan))
    )
    executor = create_executor(workers, scheduler)
    directory = None if out is None else Path(out)
    if directory is not None and not force:
        check_replaceable(directory)
    with open_journal(directory, validated_plan.seed) as journal:
        tasks = validated_plan.create_tasks(journal.seed)
        pending = [task for task in tasks if not journal.has_succeeded(task)]
        repeat_counts = Counter(filter(None, map(journal.get_repeat_reason, pending)))
        for reason, count in repeat_counts.items():
            _log.warning("repeating %d of %d runs: %s", count, len(tasks), reason)
        with (
            progress_bar(len(pending), "runs", progress) as advance,
            closing(execute_tasks(pending, executor)) as results,
        ):
            for task, result in results:
                journal.add_result(task, result)
                advance(1)
        table = build_table(tasks, [journal.get_result(task) for task in tasks])
        table.attrs = {
            "seed": journal.seed,
            "reused": len(tasks) - len(pending),
            "repeated": repeat_counts.total(),
        }
        if directory is not None:
            if not force:  # check again: a file may have been edited during the sweep
                check_replaceable(directory)
            write_outputs(table, directory)
    errors = table["error"].dropna()
    if len(errors):
        _log.warning(
            "%d of %d runs failed; first error: %s", len(errors), len(tasks), errors.iloc[0]
        )
    return table
