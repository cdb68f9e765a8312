"""Atomic writes of files and directories."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from filelock import FileLock, Timeout


def check_writable(path: Path, *, force: bool) -> None:
    """Raise `OSError` if `path` cannot be written. Call it before computing the output."""
    if not force and os.path.lexists(path):
        raise FileExistsError(f"{path} exists; replace it with --force (force=True in Python)")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory; specify a file path")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: no directory {path.parent} exists")


@contextmanager
def staging_directory(destination: Path) -> Iterator[Path]:
    """Yield an empty directory beside `destination`, and remove it on exit.

    A killed process leaves the directory visible, and the next write to `destination` removes it.
    """
    root = destination.with_name(f"{destination.name}.rankgrowth-draft")
    if root.is_symlink():
        raise FileExistsError(f"staging directory {root} is a symbolic link; remove it")
    root.mkdir(0o700, exist_ok=True)
    try:
        lock = FileLock(root / "lock").acquire(timeout=0)
    except Timeout:
        raise FileExistsError(f"another process is writing {destination}") from None
    try:
        with lock:
            shutil.rmtree(root / "drafts", ignore_errors=True)
            (root / "drafts").mkdir()
            yield root / "drafts"
    finally:
        shutil.rmtree(root, ignore_errors=True)


@contextmanager
def atomic_write(path: Path, *, force: bool) -> Iterator[Path]:
    """Yield a temporary path with the same file name, and move it to `path` on success."""
    check_writable(path, force=force)
    destination = path.resolve()  # preserves a symbolic link at `path`
    with staging_directory(destination) as directory:
        temporary_path = Path(directory, path.name)
        yield temporary_path
        check_writable(path, force=force)
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)


def check_directory_writable(path: Path, file_pattern: re.Pattern[str], *, force: bool) -> None:
    """Like `check_writable`. With `force`, every file in `path` must match `file_pattern`."""
    if not (force and path.is_dir()):
        check_writable(path, force=force)
    elif unexpected := [
        f.name for f in path.iterdir() if f.is_dir() or not file_pattern.fullmatch(f.name)
    ]:
        raise FileExistsError(
            f"{path} contains other files, such as {unexpected[0]}; specify a new directory"
        )


@contextmanager
def atomic_directory(path: Path, file_pattern: re.Pattern[str], *, force: bool) -> Iterator[Path]:
    """Yield an empty temporary directory, and move it to `path` on success."""
    check_directory_writable(path, file_pattern, force=force)
    destination = path.resolve()
    with staging_directory(destination) as directory:
        temporary_path, backup_path = Path(directory, "draft"), Path(directory, "replaced")
        temporary_path.mkdir()
        yield temporary_path
        check_directory_writable(path, file_pattern, force=force)
        try:
            if destination.exists():
                destination.rename(backup_path)
            temporary_path.rename(destination)
        finally:
            if temporary_path.exists() and backup_path.exists():
                backup_path.rename(destination)
