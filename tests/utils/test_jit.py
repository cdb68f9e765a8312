"""The JIT cache is never stale, and interpreted code gives the same results."""

import errno
import gc
import os
import runpy
import subprocess
import sys

import numba
import numpy as np
import pytest

import rankgrowth as rg
from rankgrowth.utils import jit

MODES = [
    {},
    {"rank_by": "age", "h": 0.3},
    {"rank_by": "pagerank", "alpha": 1.6, "beta": 1.1},
    {"rank_by": "fitness", "alpha": 9, "kernel": "exponential"},
]


def run_script(script, **variables):
    command = [sys.executable, "-B", "-W", "error", "-c", script]
    return subprocess.check_output(command, env=os.environ | variables, text=True).strip()


@pytest.mark.parametrize(
    "statement",
    [
        "from rankgrowth.bottom import VALUE",
        "lazy from rankgrowth.bottom import VALUE as LAZY_VALUE\nVALUE = LAZY_VALUE",
        "lazy from rankgrowth.package import bottom\nVALUE = bottom.VALUE",
    ],
)
def test_editing_indirect_import_invalidates_cache(tmp_path, statement):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").touch()
    imports = "from rankgrowth.utils.jit import compiled, inlined\n"
    (tmp_path / "middle.py").write_text(
        f"{imports}{statement}\n@inlined\ndef value(): return VALUE"
    )
    (tmp_path / "top.py").write_text(
        f"{imports}from rankgrowth.middle import value\n@compiled\ndef twice(): return 2 * value()"
    )
    script = (
        f"import rankgrowth; rankgrowth.__path__.append({str(tmp_path)!r});"
        "from rankgrowth.top import twice; print(twice(), len(twice.stats.cache_hits))"
    )
    for value, result_and_hits in (1, "2 0"), (1, "2 1"), (4, "8 0"):
        for directory in tmp_path, tmp_path / "package":
            (directory / "bottom.py").write_text(f"VALUE = {value}")
        assert run_script(script) == result_and_hits


def test_interpreted_growth_matches_compiled_growth():
    expression = f"[rg.grow(150, rng=7, **mode).edges().tolist() for mode in {MODES}]"
    interpreted = run_script(f"import rankgrowth as rg; print({expression})", NUMBA_DISABLE_JIT="1")
    assert interpreted == str(eval(expression, {"rg": rg}))


def test_interpreted_logit_matches_compiled_logit():
    terms = {"floor_log2(age)": -1, "same(group)": 2, "common_neighbours(3)": 1, "recent(9)": 1}
    arguments = f"rule=rg.Logit({terms}), attributes={{'group': [1, 2, None] * 20}}"
    expression = f"rg.grow(60, {arguments}, rng=7).edges().tolist()"
    interpreted = run_script(f"import rankgrowth as rg; print({expression})", NUMBA_DISABLE_JIT="1")
    assert interpreted == str(eval(expression, {"rg": rg}))


def test_compile_listener_accepts_function_without_module():
    script = (
        "import numba, rankgrowth.utils.jit; names = {};"
        "exec('def one(): return 1', names); print(numba.njit(names['one'])())"
    )
    assert run_script(script) == "1"


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Load a kernel as a new process would, and return its result and its cache hit count."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def load_and_call(factor, argument=1):
        path = tmp_path / "kernel.py"
        path.write_text(f"FACTOR = {factor}\ndef scale(x): return FACTOR * x")
        jit._compute_source_digest.cache_clear()
        jit._scan_source.cache_clear()
        kernel = jit.compiled(runpy.run_path(path, run_name="__main__")["scale"])
        return kernel(argument), len(kernel.stats.cache_hits)

    return load_and_call


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:100] + bytes(len(content) - 200) + content[-100:],
    ],
    ids=["empty", "truncated", "zeroed"],
)
def test_corrupt_cache_file_is_replaced(run_kernel, tmp_path, pattern, corrupt):
    assert run_kernel(2) == (2, 0)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert [run_kernel(2), run_kernel(2)] == [(2, 0), (2, 1)]


@pytest.mark.parametrize(("factor", "argument"), [(3, 1), (2, 0.25)])
def test_full_disk_neither_aborts_nor_leaves_stale_code(
    run_kernel, tmp_path, monkeypatch, factor, argument
):
    def replace_index_only(source, target, replace=os.replace):
        if target.endswith(".nbc"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    assert run_kernel(2) == (2, 0)
    next(tmp_path.rglob("*.nbi")).unlink()  # so that the next entry reuses the data file's name
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_index_only)
        assert run_kernel(factor, argument) == (factor * argument, 0)
    for hit_count in 0, 1:
        assert run_kernel(factor, argument) == (factor * argument, hit_count)


def test_callee_is_compiled_once_for_literals_and_signed_integers():
    @jit.inlined
    def add_one(value):
        return value + 1

    @jit.subroutine
    def repeat_twice(value):
        return np.full(2, add_one(value))

    @jit.compiled
    def add_all(values, count):
        return add_one(3) + add_one(values[0]) + add_one(count) + repeat_twice(values[0]).sum()

    assert add_all(np.array([2**31 - 1], np.int32), 5) == 4 + 3 * 2**31 + 6
    assert add_one.signatures == repeat_twice.signatures == [(numba.int64,)]
    assert gc.isenabled()
