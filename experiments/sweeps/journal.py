"""The append-only journal of a sweep: a JSON header line, then one JSON line per finished run."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

lazy import filelock

from rankgrowth.experiments.sweeps.runs import SweepTask, TaskResult
from rankgrowth.utils.atomic import atomic_write
from rankgrowth.utils.seeds import resolve_seed

FORMAT_VERSION = 1
JOURNAL_FILE = "runs.jsonl"
_LOCK_FILE = ".runs.lock"


@dataclass(frozen=True)
class _Record:
    """A stored run. Releases up to 0.2.0 did not store `fingerprints` by name."""

    key: str
    result: TaskResult
    fingerprints: dict[str, str] | None


class Journal:
    """Results by task key, including those of earlier plans. If `file` is None, none is stored."""

    def __init__(self, seed: int, records: list[_Record], file: BinaryIO | None) -> None:
        self.seed = seed
        self._results = {record.key: record.result for record in records}
        self._latest_by_identity = {record.key.partition("-")[0]: record for record in records}
        self._file = file

    def has_succeeded(self, task: SweepTask) -> bool:
        """Return whether `task` has a result without an error."""
        return self._find_key(task) in self._results and self.get_result(task).error is None

    def get_result(self, task: SweepTask) -> TaskResult:
        """Return the latest result of `task`."""
        return self._results[self._find_key(task)]

    def get_repeat_reason(self, task: SweepTask) -> str | None:
        """Return why the stored result of an unfinished run is not reused; None for a new run."""
        record = self._latest_by_identity.get(task.identity)
        if record is None:
            return None
        if self._find_key(task) in self._results:
            return "the previous attempt failed"
        stored, current = record.fingerprints, task.fingerprints
        if stored is not None:
            changed = [name for name in stored | current if stored.get(name) != current.get(name)]
        elif record.key.count("-") != len(current):  # the settings fix every other fingerprint
            changed = ["measure"]
        else:
            return (
                f"an earlier release ({record.result.version}) stored them, and its fingerprint "
                f"of {' and '.join(current)} cannot be verified"
            )
        return f"{' and '.join(changed)} changed"

    def add_result(self, task: SweepTask, result: TaskResult) -> None:
        """Record `result` and flush it, so that it survives if this process is killed."""
        self._results[task.key] = result
        if self._file is not None:
            metadata = {
                "settings": task.point.settings,
                "replicate": task.replicate,
                "seed": task.seed,
            }
            record = {"key": task.key, "fingerprints": task.fingerprints, **metadata}
            self._file.write(_encode_line(record | {"outcome": asdict(result)}))
            self._file.flush()

    def _find_key(self, task: SweepTask) -> str:
        return task.key if task.key in self._results else task.legacy_key


@contextmanager
def open_journal(directory: Path | None, seed: int | None) -> Iterator[Journal]:
    """Lock and open the journal in `directory`. If `seed` is None, the stored seed is used."""
    if directory is None:
        yield Journal(resolve_seed(seed), [], None)
        return
    path = directory / JOURNAL_FILE
    directory.mkdir(parents=True, exist_ok=True)
    with _lock_directory(directory):
        if not path.exists():
            with atomic_write(path, force=False) as temporary_path:
                header = {"rankgrowth_sweep": FORMAT_VERSION, "seed": resolve_seed(seed)}
                temporary_path.write_bytes(_encode_line(header))
        with path.open("r+b") as file:
            stored_seed = _read_header(file, path)
            yield Journal(stored_seed if seed is None else seed, _read_records(file, path), file)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    try:
        lock = filelock.FileLock(directory / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise OSError(f"output directory {directory} is locked by another running sweep") from None
    with lock:
        yield


def _encode_line(record: Mapping[str, object]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _read_header(file: BinaryIO, path: Path) -> int:
    try:
        header = json.loads(file.readline())
        version = int(header["rankgrowth_sweep"])
        if version <= FORMAT_VERSION:
            return int(header["seed"])
    except ValueError, KeyError, TypeError:
        raise ValueError(
            f"{path} has no valid sweep journal header; use another output directory"
        ) from None
    raise ValueError(
        f"{path} has format version {version}, but this release supports up to {FORMAT_VERSION}; "
        "upgrade rankgrowth"
    )


def _read_records(file: BinaryIO, path: Path) -> list[_Record]:
    records = []
    for line_number, line in enumerate(file, 2):
        if not line.endswith(b"\n"):  # truncated by a killed process or a full disk
            file.seek(-len(line), os.SEEK_CUR)
            file.truncate()
        elif line.strip():
            try:
                record = json.loads(line)
                result = TaskResult(**record["outcome"])
                records.append(_Record(str(record["key"]), result, record.get("fingerprints")))
            except ValueError, KeyError, TypeError:
                raise ValueError(
                    f"line {line_number} of {path} is corrupt; delete that line to repeat its run"
                ) from None
    return records
