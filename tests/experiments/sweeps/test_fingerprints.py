"""What changes a fingerprint, and what does not."""

import ast
import importlib
import linecache
import os
import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy import stats

import rankgrowth as rg
from rankgrowth.experiments import formulas
from rankgrowth.experiments.sweeps.fingerprints import compute_fingerprint
from rankgrowth.experiments.sweeps.plan import Plan

SOURCE = '''
import contextlib, dataclasses, enum, functools, math, typing
import numpy as np
import rankgrowth as rg
from rankgrowth import fit_exponent
from rankgrowth.experiments.formulas import expected_links

SCALE = 2
WEIGHTS = np.array([1.5, 2.5])
NAMES = {"a", "b", "c"}
first, second = (lambda x: x + 10), (lambda x: x + 20)

def scale_by(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args):
            return factor * function(*args)
        return wrapper
    return decorate

@scale_by(3)
def count_nodes(graph: rg.Graph) -> int:
    """A docstring."""
    return graph.n_nodes  # a comment

@contextlib.contextmanager
def open_context():
    yield 30

def factorial(n):
    return n * factorial(n - 1) if n else 1

class Level(enum.Enum):
    LOW = 40

class Pair(typing.NamedTuple):
    left: int
    right: int = 50

@dataclasses.dataclass(frozen=True)
class Options:
    limit: int = 60
    steps: list = dataclasses.field(default_factory=lambda: [61])

    def __call__(self):
        return 62

OPTIONS = Options(63)

class Agent(rg.Creator):
    shyness = 0.25

    @property
    def threshold(self):
        return 70

    @staticmethod
    def get_offset():
        return 71

    def pick(self):
        return super().pick()[:72]

def compute(graph, power, offset=5, *, base=6):
    match graph.metadata.get("directed"):
        case False:
            return {}
    values = [first, count_nodes, open_context, factorial, Level.LOW, Pair, OPTIONS, Agent]
    libraries = fit_exponent, expected_links, WEIGHTS, NAMES
    return {f"x{power:>2}": math.log(SCALE) - len(values), "y": len(libraries)}

measure = functools.partial(compute, power=7)
'''
SOURCE_FINGERPRINT = "ac76ba15db583e86d36fadf8f8a5436c"


@pytest.fixture
def fingerprint_file(tmp_path):
    def compute_file_fingerprint(source, name="measure", file_name="study.py"):
        (tmp_path / file_name).write_text(source)
        linecache.clearcache()  # the edits in a test can share a modification time
        return compute_fingerprint(runpy.run_path(str(tmp_path / file_name))[name])

    return compute_file_fingerprint


def load_measure(source, file_name="<no source>"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file_name, "exec"), namespace)
    return namespace["measure"]


def test_code_fingerprints_are_pinned(fingerprint_file):
    """Journals store these values. If one changes, users' stored runs are repeated."""
    assert fingerprint_file(SOURCE) == SOURCE_FINGERPRINT
    assert fingerprint_file(SOURCE, "Agent") == "73a55803153b5eeff302dacec9f9d925"


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        (
            "rule",
            rg.Mixture({rg.Preferential(0.8): 1, rg.Closure(): 3}),
            "d34a946415cf57be1af7ca11d728f4f3",
        ),
        (
            "rule",
            rg.Mixture({rg.ByRank(np.arange(10), h=0.5): 1, rg.Uniform(): 1}),
            "74e51189478f86a3ef28b473d10f4b14",
        ),
        ("rank_by", rg.Graph.in_degrees, "751c442c7b662e79f9a971685e9987d4"),
        ("m", stats.poisson(2), "d6019ac36ff6b1586592a0f14e774724"),
        ("m", {1: 1, 4: 3}, "1c096bfce41a5f78dcc1a658e7f88988"),
        ("m", [1, 2] * 5, "751c00cdb640a6f9daa2239b56b35b37"),
        (
            "initial",
            rg.Graph([(1, 0)], 2, labels="ab", times=[5], scores=[1, 2]),
            "3c2dc7e5eddcb7b7b335d53162d54bfd",
        ),
        ("agent_types", {rg.WalkingCreator: 1, rg.Creator: 2}, "067d4c2ea5b362a23ce243a8ba0dfbfc"),
    ],
)
def test_parameter_fingerprints_are_pinned(name, value, expected):
    [task] = Plan.from_mapping({"grid": {"n": 10, name: [value]}}).create_tasks(7)
    assert task.fingerprints[name] == expected


def test_fingerprint_ignores_formatting_file_name_and_unused_code(fingerprint_file):
    edited = SOURCE.replace("A docstring", "Other text").replace("x + 20", "x + 21")
    reformatted = "\n\n" + ast.unparse(ast.parse(edited))
    assert fingerprint_file(reformatted, file_name="renamed.py") == SOURCE_FINGERPRINT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(number), "99") for number in (10, 30, 40, 50, 60, 61, 62, 63, 70, 71, 72)),
        ("SCALE = 2", "SCALE = 2.0"),
        ("1.5", "1.25"),
        ('"c"', '"d"'),
        ("first, second", "second, first"),
        ("scale_by(3)", "scale_by(4)"),
        ("factor * ", "factor + "),
        ("n_nodes", "n_edges"),
        ("else 1", "else 0"),
        ("0.25", "0.5"),
        ("rg.Creator", "rg.LiteralCreator"),
        ("offset=5", "offset=0"),
        ("base=6", "base=0"),
        ("power=7", "power=8"),
        ("case False", "case None"),
        (":>2", ":>3"),
        ("import fit_exponent", "import grow as fit_exponent"),
    ],
)
def test_edit_changes_fingerprint_with_or_without_source(fingerprint_file, old, new):
    assert fingerprint_file(SOURCE.replace(old, new)) != SOURCE_FINGERPRINT
    original = compute_fingerprint(load_measure(SOURCE))
    assert compute_fingerprint(load_measure("\n" + SOURCE)) == original
    assert compute_fingerprint(load_measure(SOURCE.replace(old, new))) != original


def test_fingerprint_of_loaded_function_ignores_later_source_edit(tmp_path, fingerprint_file):
    source = "def measure(graph): return {'x': 1}"
    (tmp_path / "study.py").write_text(source)
    loaded = runpy.run_path(str(tmp_path / "study.py"))["measure"]
    edited_fingerprint = fingerprint_file(source.replace("1", "2"))
    assert compute_fingerprint(loaded) != edited_fingerprint


def test_notebook_cell_fingerprint_matches_file(monkeypatch):
    """IPython stores a cell in `linecache`, and compiles its statements one by one."""
    entry = len(SOURCE), None, SOURCE.splitlines(keepends=True), "<cell>"
    monkeypatch.setitem(linecache.cache, "<cell>", entry)
    namespace = {"__name__": "__main__"}
    for statement in ast.parse(SOURCE).body:
        exec(compile(ast.Module([statement]), "<cell>", "exec"), namespace)
    assert compute_fingerprint(namespace["measure"]) == SOURCE_FINGERPRINT


def test_command_line_program_fingerprint_matches_file():
    program = f"{SOURCE}\nfrom {compute_fingerprint.__module__} import compute_fingerprint\n"
    command = [sys.executable, "-c", program + "print(compute_fingerprint(measure))"]
    output = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert output.strip() == SOURCE_FINGERPRINT


@pytest.mark.parametrize("value", [rg.grow, rg.Graph, formulas.expected_links, stats.skew])
def test_moving_a_public_object_keeps_its_fingerprint(monkeypatch, value):
    expected = compute_fingerprint(value)
    new_module = f"{value.__module__}.moved"
    monkeypatch.setitem(sys.modules, new_module, sys.modules[value.__module__])
    monkeypatch.setattr(value, "__module__", new_module)
    assert compute_fingerprint(value) == expected


def test_graph_fingerprint_ignores_caches_and_private_fields():
    graph = rg.grow(20, rng=1)
    expected = compute_fingerprint(graph)
    graph.degrees()
    graph._new_field = 1
    graph.metadata["rankgrowth"] = "99.0"
    assert compute_fingerprint(graph) == expected


def test_distinct_values_have_distinct_fingerprints():
    class Geometric(stats.rv_discrete):
        def _pmf(self, k):
            return 0.5 ** (k + 1)

    parts = {"labels": "ab", "times": [1], "births": [1, 2], "scores": [1, 2]}
    parts |= {"attributes": {"x": [1, 2]}, "metadata": {"directed": False}}
    values = [
        *(0, 0.0, False, "0", b"0", (0,), [0], {0}, {0: 0}, np.int64(0), np.array(0), 10**5000),
        *(np.mean, np.ma.mean, np.log, np.exp, len, rg.Graph.degrees, rg.Graph.in_degrees),
        *(stats.poisson(2), stats.poisson(3), stats.geom(0.5), Geometric(), Geometric(a=1)),
        *(np.random.default_rng(seed) for seed in (1, 2)),
        *(rg.ByRank(rank_by) for rank_by in ([1, 2], [2, 1], len, np.mean, "age")),
        *(rg.Graph(edges, 2) for edges in ([(1, 0)], [(0, 1)])),
        *(rg.Graph([(1, 0)], 2, **{name: part}) for name, part in parts.items()),
    ]
    assert len(set(map(compute_fingerprint, values))) == len(values)


def test_numba_function_fingerprint_depends_on_source(fingerprint_file):
    source = "import numba\n@numba.njit\ndef measure(x): return x + 1"
    assert fingerprint_file(source) == fingerprint_file("\n" + source)
    assert fingerprint_file(source) != fingerprint_file(source.replace("1", "2"))


def test_fingerprint_covers_transitively_imported_user_modules(
    tmp_path, monkeypatch, fingerprint_file
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "sweep_inner.py").write_text("SCALE = 1")
    (tmp_path / "sweep_outer.py").write_text("lazy from sweep_inner import SCALE\nimport sweep_top")
    (tmp_path / "sweep_top.py").write_text("import sweep_outer\ndef measure(g): return {}")

    def compute_fingerprints():
        return {
            compute_fingerprint(importlib.import_module("sweep_top").measure),
            fingerprint_file("def measure(g):\n    import sweep_inner"),
            fingerprint_file("lazy import sweep_outer\ndef measure(g): return sweep_outer"),
        }

    original = compute_fingerprints()
    (tmp_path / "sweep_inner.py").write_text("# a comment\nSCALE = (1)")
    assert compute_fingerprints() == original
    (tmp_path / "sweep_inner.py").write_text("SCALE = 2")
    assert compute_fingerprints().isdisjoint(original)


def test_fingerprint_covers_user_module_shadowing_stdlib(tmp_path, monkeypatch, fingerprint_file):
    monkeypatch.syspath_prepend(tmp_path)
    source = "def measure(g):\n    import turtle"
    (tmp_path / "turtle.py").write_text("SCALE = 1")
    original = fingerprint_file(source)
    (tmp_path / "turtle.py").write_text("SCALE = 2")
    assert fingerprint_file(source) != original


def test_measure_file_supports_lazy_imports(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "study.py").write_text(
        "lazy import xml.dom.minidom\nlazy from math import isqrt\n"
        "def measure(g):\n"
        "    return {'root': isqrt(g.n_nodes), 'node_type': xml.dom.minidom.Text.nodeType}"
    )
    table = rg.sweep({"grid": {"n": 16}, "measure": f"{tmp_path}/study.py:measure"}, workers=1)
    assert table["error"].dropna().tolist() == []
    assert table[["root", "node_type"]].to_numpy().tolist() == [[4, 3]]


def test_unpicklable_measure_raises_value_error():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot serialize measure for the worker"):
        Plan.from_mapping({"grid": {"n": 9}, "measure": lambda graph: {"locked": lock.locked()}})
