"""The results table of a sweep, and its output files."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rankgrowth.experiments.sweeps import journal
from rankgrowth.experiments.sweeps.parameter_grid import PARAMETERS
from rankgrowth.experiments.sweeps.plot import create_sweep_figure
from rankgrowth.experiments.sweeps.runs import (
    MEASURE_DTYPES,
    SweepTask,
    TaskResult,
    to_table_number,
)
from rankgrowth.graphstore.files.text_writer import FORMULA_PREFIX_PATTERN
from rankgrowth.plots.figures import save_figure
from rankgrowth.utils.atomic import atomic_write

OUTPUT_FILES = PARQUET_FILE, CSV_FILE, PLOT_FILE = "results.parquet", "results.csv", "plot.png"
_DIGEST_FILE = ".written"  # the SHA-256 digest of each file that a sweep wrote, one per line
_PLOT_BACKUP_FILE = "plot-earlier.png"


def build_table(tasks: Sequence[SweepTask], results: Sequence[TaskResult]) -> pd.DataFrame:
    """Return one row per task: its parameters, seed, measures, error and rankgrowth version."""
    settings = pd.DataFrame([task.point.table_row for task in tasks])
    for name in settings.columns:
        if pd.api.types.infer_dtype(settings[name]).startswith("mixed"):  # such as 3 and poisson(3)
            settings[name] = settings[name].map(str, na_action="ignore")
    measures = pd.DataFrame(
        [{name: to_table_number(x) for name, x in result.measures.items()} for result in results]
    )
    standard_names = [name for name in PARAMETERS if name in settings]
    table = settings[list(dict.fromkeys([*standard_names, *settings]))].assign(
        replicate=[task.replicate for task in tasks], seed=[task.seed for task in tasks]
    )
    # A measure may have the same name as a parameter of another grid.
    measures = measures.rename(columns={name: f"{name}_measure" for name in settings})
    names = list(dict.fromkeys([*MEASURE_DTYPES, *measures]))
    return table.join(measures.reindex(columns=names).astype(MEASURE_DTYPES)).assign(
        error=pd.array([result.error for result in results], "string"),
        rankgrowth=[result.version for result in results],
    )


def check_replaceable(directory: Path) -> None:
    """Raise FileExistsError unless every output file in `directory` is as a sweep wrote it."""
    paths = [directory / name for name in OUTPUT_FILES if os.path.lexists(directory / name)]
    for path in paths:
        if path.is_symlink():
            problem = "is a symbolic link"
        elif not (directory / journal.JOURNAL_FILE).exists():
            problem = f"exists without the journal {journal.JOURNAL_FILE}"
        elif not _is_unmodified(path):
            problem = "was modified after the sweep wrote it"
        else:
            continue
        raise FileExistsError(
            f"{path} {problem}; move it, or replace it with --force (force=True in Python)"
        )


def write_outputs(table: pd.DataFrame, directory: Path) -> None:
    """Replace the tables and the plot in `directory`. The journal retains the earlier results."""
    stored = table.copy(deep=False)
    stored.attrs = {"rankgrowth_sweep": journal.FORMAT_VERSION, "seed": table.attrs["seed"]}
    if not (directory / _DIGEST_FILE).exists():
        if (directory / PLOT_FILE).exists():  # without a digest, an edit cannot be detected
            (directory / PLOT_FILE).rename(directory / _PLOT_BACKUP_FILE)
        _record_digests(
            directory, *(directory / name for name in OUTPUT_FILES if (directory / name).is_file())
        )
    writers = {
        PARQUET_FILE: lambda path: stored.to_parquet(path, index=False),
        CSV_FILE: lambda path: _escape_formulas(stored).to_csv(path, index=False),
        PLOT_FILE: lambda path: save_figure(create_sweep_figure(table), path),
    }
    for name, writer in writers.items():
        if (directory / name).is_symlink():
            (directory / name).unlink()
        with atomic_write(directory / name, force=True) as temporary_path:
            writer(temporary_path)  # type: ignore[no-untyped-call]
            _record_digests(directory, temporary_path)


def _escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Prefix an apostrophe to any string that a spreadsheet would evaluate as a formula."""
    return table.replace(f"^(?={FORMULA_PREFIX_PATTERN})", "'", regex=True)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_digests(directory: Path, *paths: Path) -> None:
    with (directory / _DIGEST_FILE).open("a") as file:
        file.writelines(f"{_compute_digest(path)}\n" for path in paths)


def _is_unmodified(path: Path) -> bool:
    """Compare `path` with its digest, or with the journal if release 0.1.0 stored no digests."""
    directory = path.parent
    if (directory / _DIGEST_FILE).exists():
        return _compute_digest(path) in (directory / _DIGEST_FILE).read_text().split()
    if path.name == PLOT_FILE:
        return not os.path.lexists(directory / _PLOT_BACKUP_FILE)
    try:
        table = pd.read_parquet(directory / PARQUET_FILE)
        if path.name == CSV_FILE:
            return path.read_bytes() == table.to_csv(index=False).encode()
        recorded = _read_journal_values(directory / journal.JOURNAL_FILE)
        rows = [row.dropna() for _, row in table.astype(object).iterrows()]
        return all((row["seed"], *item) in recorded for row in rows for item in row.items())
    except OSError, ValueError, KeyError, TypeError:
        return False


def _read_journal_values(path: Path) -> set[tuple[object, ...]]:
    """Return (seed, column name, value) for each value of each run in the journal at `path`."""
    values: set[tuple[object, ...]] = set()
    for line in path.read_bytes().splitlines(keepends=True)[1:]:
        if line.endswith(b"}\n"):
            record = json.loads(line)
            outcome = record["outcome"]
            row = {"replicate": record["replicate"], "seed": record["seed"], **record["settings"]}
            row |= {
                **outcome["measures"],
                "error": outcome["error"],
                "rankgrowth": outcome["version"],
            }
            values |= {(record["seed"], *item) for item in row.items()}
    return values
