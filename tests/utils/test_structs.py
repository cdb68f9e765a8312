"""Struct field validation, and method calls without the JIT."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import rankgrowth as rg
from rankgrowth.growth.samplers.target_selection import TargetSelection


def test_struct_rejects_invalid_arrays_and_copying():
    selection = TargetSelection()
    for invalid in np.zeros(4), np.zeros(4, np.int32)[::2], np.zeros((2, 2), np.int32):
        with pytest.raises(TypeError, match="targets must be a flat, contiguous array of int32"):
            selection.targets = invalid
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(selection)


def test_interpreted_methods_match_compiled_methods():
    expression = """[
        rg.twin(rg.grow(60, rule=rule, rng=1), rule, rng=1).edges().tolist()
        for rule in [rg.ByRank("latest"), rg.Mixture({
            rg.Closure(): 1, rg.Preferential(4): 1, rg.ByRank("recent", 9, h=0.9, window=9): 1})]
    ]"""
    script, environment = (
        f"import rankgrowth as rg; print({expression})",
        {"NUMBA_DISABLE_JIT": "1"},
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    assert output.decode().strip() == str(eval(expression, {"rg": rg}))
