"""Recovery files of failed crawls, kept in the temporary directory until they are superseded."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from rankgrowth.estimators.sources.crawl_log import CrawlLog

_PREFIX = "rankgrowth-crawl-"


def write_copy(log: CrawlLog) -> Path:
    """Write `log` to a temporary file that only the current user can read."""
    descriptor, name = tempfile.mkstemp(".jsonl", _get_file_prefix(log))
    os.close(descriptor)
    try:
        log.write_file(Path(name), force=True)
    except BaseException:
        Path(name).unlink()
        raise
    remove_copies(log, keep=Path(name))
    return Path(name)


def remove_copies(log: CrawlLog, keep: Path | None = None) -> None:
    """Delete this crawl's recovery files whose entries are all in `log`, except `keep`."""
    with suppress(OSError):  # there may be no temporary directory
        directory = Path(tempfile.gettempdir()).resolve()
        copies = set(directory.glob(f"{_get_file_prefix(log)}*"))
        if log.origin and log.origin.parent == directory and log.origin.name.startswith(_PREFIX):
            copies.add(log.origin)
        for copy in copies - {keep and keep.resolve(), log.path}:
            with suppress(OSError, ValueError):  # already deleted, or not a readable crawl
                if log.is_superset_of(CrawlLog.read_file(copy)):
                    copy.unlink()


def _get_file_prefix(log: CrawlLog) -> str:
    return f"{_PREFIX}{log.plan.seed % 10**15}-"
