"""A child process fills the disk cache, from which its parent then loads a method."""

import importlib
import sys

import pytest

from rankgrowth.utils import precompile
from rankgrowth.utils.structs import get_entry_point

SOURCE = """from rankgrowth.utils.structs import method

@method
def double(value: int) -> int:
    return 2 * value
"""


@pytest.fixture
def double(tmp_path, monkeypatch):
    (tmp_path / "uncached_methods.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(precompile, "get_thread_count", lambda: 2)
    monkeypatch.setattr(precompile, "_requested", set())
    yield importlib.import_module("uncached_methods").double
    del sys.modules["uncached_methods"]


def test_parent_loads_method_that_child_compiled(double):
    process = precompile.precompile_methods(double)
    assert precompile.precompile_methods(double) is None
    assert process.wait() == 0
    assert get_entry_point(double)(21) == 42
    assert (len(double.stats.cache_hits), len(double.stats.cache_misses)) == (1, 0)


def test_cached_method_starts_no_process(double):
    get_entry_point(double)
    assert precompile.precompile_methods(double) is None


def test_parent_compiles_if_child_cannot_start(double, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert precompile.precompile_methods(double) is None
    assert get_entry_point(double)(21) == 42
