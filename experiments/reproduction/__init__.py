"""`reproduce`: tests the claims of both papers and writes the report."""

import importlib
import os
import shlex
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

lazy import pandas as pd

from rankgrowth.experiments.reproduction import report
from rankgrowth.utils.atomic import check_writable, staging_directory
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.processes import map_in_processes, resolve_process_count
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_choice
lazy from rankgrowth.experiments.reproduction.context import ExperimentContext

# In the report's order. Each is a module, in its paper's directory, that defines EXPERIMENT.
EXPERIMENTS = {
    "exponents": "growth",
    "links_by_age": "growth",
    "condensation": "growth",
    "partial_view": "growth",
    "constant_view": "growth",
    "regions": "growth",
    "mixed_view": "growth",
    "exponent_map": "growth",
    "web": "growth",
    "rank_errors": "ranks",
    "size_convergence": "ranks",
}


@explain_keywords
def reproduce(
    out: str | os.PathLike[str],
    *,
    quick: bool = False,
    only: str | Iterable[str] | None = None,
    rng: Rng = None,
    force: bool = False,
    workers: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Test the papers' claims, write the report, and return a row for each claim.

    Parameters
    ----------
    out : path
        The output directory for report.html, claims.csv, and each figure as PNG, PDF and CSV.
    quick : bool
        Smaller networks and fewer replicates, under the same tolerances.
    only : str or iterable of str, optional
        The names of the experiments to run; by default, all.
    rng : int or Generator, optional
        The seed, which is recorded in the report and in the table's `attrs`.
    force : bool
        Replace an earlier report's files.
    workers : int, optional
        The number of processes; by default, one per core. The result does not depend on it.
    progress : bool, optional
        Show a progress bar; by default, only at a terminal.

    Returns
    -------
    DataFrame
        Each claim's expected and measured values, tolerance, verdict and any known cause.

    References
    ----------
    S. Fortunato, A. Flammini and F. Menczer, "Scale-free network growth by ranking",
    Phys. Rev. Lett. 96, 218701 (2006).

    A. Saxena and others, "Rank me thou shalln't Compare me", arXiv:1511.09050 (2015).

    Examples
    --------
    >>> import tempfile
    >>> import rankgrowth as rg
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     claims = rg.reproduce(directory, quick=True, only="condensation", rng=7, workers=1)
    >>> claims["verdict"].unique().tolist()
    ['agrees']
    """
    names, seed, directory = _select_experiments(only), resolve_seed(rng), Path(out)
    n_processes = resolve_process_count(workers)
    file_names = [f"{name}.{suffix}" for name in names for suffix in report.FIGURE_FORMATS]
    file_names += [report.CLAIMS_FILE, report.PAGE_FILE]
    directory.mkdir(parents=True, exist_ok=True)
    for file_name in reversed(file_names):
        check_writable(directory / file_name, force=force)
    # Write to a staging directory, so that an interrupted run leaves an earlier report intact.
    with staging_directory(directory / report.PAGE_FILE) as staging:
        sections, task = {}, partial(_build_section, seed=seed, quick=quick, directory=staging)
        with (
            progress_bar(len(names), "experiments", progress) as advance,
            closing(map_in_processes(task, names, n_processes)) as futures,
        ):
            for name, future in futures:
                try:
                    sections[name] = future.result()
                except BrokenExecutor:
                    raise ChildProcessError(
                        f"the worker process of experiment {name!r} was killed"
                    ) from None
                advance(1)
        ordered_sections = [sections[name] for name in names]
        command = _format_command(names, seed, quick, out)
        table = report.write_report(ordered_sections, staging, seed, quick, command)
        for file_name in file_names:
            check_writable(directory / file_name, force=force)
            (staging / file_name).replace(directory / file_name)
    return table


def _build_section(name: str, seed: int, quick: bool, directory: Path) -> report.Section:
    """Run one experiment and save its figure. Its results are independent of other experiments."""
    paper = EXPERIMENTS[name]
    experiment = importlib.import_module(f"{__name__}.{paper}.{name}").EXPERIMENT
    chart, claims = experiment.run(ExperimentContext(seed, name, quick))
    chart.save(directory / name)
    return report.Section(name, paper, experiment.title, experiment.text, claims)


def _format_command(names: list[str], seed: int, quick: bool, out: str | os.PathLike[str]) -> str:
    """Return the command that repeats a report. The parent path of `out` is omitted for privacy."""
    selected = [] if len(names) == len(EXPERIMENTS) else names
    only = [arg for name in selected for arg in ("--only", name)]
    options = [*["--quick"] * quick, *only, "--seed", str(seed), "--out", Path(out).resolve().name]
    return shlex.join(["rankgrowth", "reproduce", *options])


def _select_experiments(only: str | Iterable[str] | None) -> list[str]:
    requested = [only] if isinstance(only, str) else list(EXPERIMENTS if only is None else only)
    for name in requested or [""]:
        check_choice("each experiment name in only", name, EXPERIMENTS)
    return [name for name in EXPERIMENTS if name in requested]
