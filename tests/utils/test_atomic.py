"""Atomic writes with a killed or a concurrent writer."""

import subprocess
import sys

import pytest

from rankgrowth.utils.atomic import atomic_write

KILLED_WRITER_SCRIPT = """
import os, pathlib, sys
from rankgrowth.utils.atomic import atomic_write
with atomic_write(pathlib.Path(sys.argv[1]), force=False) as temporary_path:
    temporary_path.write_text("partial")
    os._exit(9)
"""


def test_next_write_removes_staging_directory_of_killed_writer(tmp_path):
    path = tmp_path / "web.csv"
    assert subprocess.call([sys.executable, "-c", KILLED_WRITER_SCRIPT, path]) == 9
    assert [entry.name for entry in tmp_path.iterdir()] == ["web.csv.rankgrowth-draft"]
    with atomic_write(path, force=False) as temporary_path:
        assert not temporary_path.exists()
        temporary_path.write_text("complete")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["complete"]


def test_concurrent_write_raises_and_preserves_first_write(tmp_path):
    path = tmp_path / "web.csv"
    with atomic_write(path, force=True) as temporary_path:
        temporary_path.write_text("first")
        with (
            pytest.raises(FileExistsError, match="another process"),
            atomic_write(path, force=True),
        ):
            pass
    assert path.read_text() == "first"
