"""The import graph of the source, with lazy imports and those for annotations included."""

import ast
import graphlib

import pytest
from paths import ROOT

# Each package may import only from those before it. `interface` is the root package.
LAYERS = [
    "utils",
    "plots",
    "graphstore",
    "estimators",
    "growth.indexes",
    "growth.samplers",
    "growth.rules",
    "growth.engines",
    "agents",
    "inference",
    "experiments",
    "interface",
]


def get_module_name(path):
    parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
    return ".".join(["rankgrowth", *(parts[1:] if parts[0] == "interface" else parts)])


MODULES = {
    get_module_name(path): (index, path)
    for index, layer in enumerate(LAYERS)
    for path in ROOT.joinpath(*layer.split(".")).rglob("*.py")
}


def find_imported_modules(source):
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this check"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                if alias.name != "__version__":  # a constant, defined before any import runs
                    names.add(submodule if submodule in MODULES else node.module)
    return names & MODULES.keys()


@pytest.fixture(scope="module")
def import_graph():
    return {
        name: find_imported_modules(path.read_text("utf-8")) - {name}
        for name, (_, path) in MODULES.items()
    }


def test_lazy_nested_and_conditional_imports_are_detected():
    source = """
lazy from rankgrowth.utils import jit
if TYPE_CHECKING:
    from rankgrowth.utils.structs import Struct
def load():
    import rankgrowth.utils.seeds
"""
    expected = {f"rankgrowth.utils.{name}" for name in ("jit", "structs", "seeds")}
    assert find_imported_modules(source) == expected


def test_import_graph_has_no_cycle(import_graph):
    assert set(graphlib.TopologicalSorter(import_graph).static_order()) == MODULES.keys()


def test_no_module_imports_from_a_higher_layer(import_graph):
    upward_imports = [
        (name, imported)
        for name, imports in import_graph.items()
        for imported in imports
        if MODULES[imported][0] > MODULES[name][0]
    ]
    assert upward_imports == []
