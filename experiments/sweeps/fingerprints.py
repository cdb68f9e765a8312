"""Fingerprints: hashes of the user's code and data that determine a run's result.

Code is identified by its syntax tree, a library's object by its public name, and data by its
content. Journals store fingerprints, so a change to any description here repeats their runs.
"""

import ast
import dataclasses
import hashlib
import inspect
import pickle
import sys
import types
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial, reduce
from pathlib import Path
from types import CellType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
lazy from numba.core.dispatcher import Dispatcher
lazy from scipy import stats

from rankgrowth.experiments.sweeps import source_code
from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.rules.mixture import Mixture
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.user_scores import UserScores

FINGERPRINT_LENGTH = 32
_SCALAR_TYPES = {type(None), type(...), bool, int, float, complex, str, bytes}
# Class members that Python and its standard library add.
_GENERATED_MEMBERS = {"__annotate__", "__annotate_func__", "__doc__", "__replace__", "_abc_impl"}
_METHOD_GENERATORS = ("__create_fn__.", "namedtuple.")

type _Description = tuple[object, ...]


@dataclasses.dataclass(frozen=True)
class _UserPackage:
    """A top-level module or package of the user's, which workers import from disk."""

    name: str


def compute_fingerprint(value: object) -> str:
    """Return a hash of `value` and of all the user's code and data that it refers to."""
    return _compute_digest(value, {}).hex()[:FINGERPRINT_LENGTH]


def _compute_digest(root: object, visited: dict[object, tuple[int, object]]) -> bytes:
    """Hash the object graph in preorder. `visited` numbers its objects and keeps them alive."""
    digest, stack = hashlib.sha256(), [root]
    while stack:
        value: Any = stack.pop()
        key = value if type(value) is _UserPackage else id(value)
        data = b""
        if type(value) in _SCALAR_TYPES:
            tag, data = type(value).__name__, _encode_scalar(value)
        elif type(value) is tuple:
            tag = f"tuple of {len(value)}"
            stack += reversed(value)
        elif isinstance(value, ast.AST):
            tag = "syntax"
            stack.append(source_code.describe_node(value))
        elif key in visited:
            tag = f"reference to {visited[key][0]}"
        elif type(value) in (set, frozenset):  # iteration order differs between processes
            tag = type(value).__name__
            data = b"".join(sorted(_compute_item_digest(item, visited) for item in value))
        else:
            tag = "object"
            visited[key] = len(visited), value
            stack.append(_describe(value))
        digest.update(f"{tag}:{len(data)}:".encode())
        digest.update(data)
    return digest.digest()


def _compute_item_digest(item: object, visited: dict[object, tuple[int, object]]) -> bytes:
    visited_count = len(visited)
    digest = _compute_digest(item, visited)
    while len(visited) > visited_count:  # so that the order of the items does not matter
        visited.popitem()
    return digest


def _encode_scalar(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    text = hex(value) if isinstance(value, int) else str(value)  # str limits an integer's digits
    return text.encode(errors="surrogatepass")


def _describe(value: Any) -> _Description:
    """Return the parts of `value` that its fingerprint covers."""
    cls = type(value)
    if value is dataclasses.MISSING:  # its type depends on the Python version
        return ("missing",)
    if cls is list:
        return "list", *value
    if cls in (dict, MappingProxyType):
        return "dict", *value.items()
    if cls is _UserPackage:
        contents, imports = source_code.describe_package(value.name)
        return "package", contents, _describe_imports(imports)
    if isinstance(value, ModuleType):
        return _describe_module(value)
    if callable(value) and (reference := _describe_reference(value)):
        return reference
    if isinstance(value, FunctionType):
        return _describe_function(value)
    if isinstance(value, type):
        return _describe_class(value)
    if cls is MethodType:
        return "method", value.__func__, value.__self__
    if cls in (staticmethod, classmethod):
        return cls.__name__, value.__func__
    if cls is property:
        return "property", value.fget, value.fset, value.fdel
    if cls is cached_property:
        return "cached_property", value.func
    if cls is partial:
        return "partial", value.func, value.args, value.keywords, vars(value)
    if cls is np.ndarray or isinstance(value, np.generic):
        return _describe_array(value)
    if cls is np.random.Generator:
        seed_sequence = getattr(value.bit_generator.seed_seq, "state", None)
        return "generator", _sort_items(value.bit_generator.state), seed_sequence
    if cls is UserScores:
        return "scores", value.values, value.labels
    if isinstance(value, Rule) and is_builtin(value):
        return _describe_rule(value)
    if isinstance(value, Graph) and is_builtin(value):
        return _describe_graph(value)
    if isinstance(value, Dispatcher):  # its pickle has a random id
        signatures = () if value._can_compile else value.signatures  # type: ignore[attr-defined]
        return "numba", value.py_func, value.targetoptions, str(value.locals), str(signatures)
    return _describe_distribution(value) or _describe_instance(value)


def is_builtin(value: object) -> bool:
    """Return whether the class of `value` is one of rankgrowth's, and not a user's subclass."""
    return _get_package(type(value).__module__) == "rankgrowth"


def _get_package(module_name: str) -> str:
    return module_name.partition(".")[0]


def _sort_items(mapping: Mapping[str, object]) -> _Description:
    return tuple(sorted(mapping.items(), key=lambda item: str(item[0])))


def _is_importable(module_name: str) -> bool:
    """Return whether workers import the module. Otherwise its objects are pickled by value."""
    by_value = cloudpickle.list_registry_pickle_by_value()
    return (
        module_name in sys.modules
        and module_name != "__main__"
        and not any(f"{module_name}.".startswith(f"{name}.") for name in by_value)
    )


def _describe_imports(packages: set[str]) -> _Description:
    return tuple(
        (name, _UserPackage(name)) for name in sorted(packages) if source_code.find_user_paths(name)
    )


def _describe_module(module: ModuleType) -> _Description:
    if not _is_importable(module.__name__):
        members = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        return "module", _sort_items(members)
    package, _, submodule = module.__name__.partition(".")
    if source_code.find_user_paths(package):
        return "module", _UserPackage(package), submodule
    path = getattr(module, "__file__", None)
    if path and not _is_library(vars(module)):  # loaded from a file that is not on sys.path
        return "module", Path(path).read_bytes()
    return "module", module.__name__


def _is_library(namespace: Mapping[str, Any]) -> bool:
    """Return whether these are the globals of rankgrowth or of an installed library."""
    package = _get_package(namespace.get("__name__") or "")
    return package == "rankgrowth" or (
        _is_importable(package) and source_code.is_library_path(package, namespace.get("__file__"))
    )


def _get_member(module_name: str, qualified_name: str) -> object:
    with suppress(KeyError, AttributeError):
        return reduce(getattr, qualified_name.split("."), sys.modules[module_name])
    return None


def _describe_reference(value: Any, name: str | None = None) -> _Description | None:
    """Return the module and name by which a worker imports `value`, if it does."""
    module_name = getattr(value, "__module__", None)
    if name and module_name is None:  # such as a SciPy ufunc
        module_name = pickle.whichmodule(value, name)  # type: ignore[attr-defined]
    is_pickled_by_name = bool(name) or isinstance(value, FunctionType | type)
    name = name or getattr(value, "__qualname__", None)
    if not (isinstance(module_name, str) and isinstance(name, str) and _is_importable(module_name)):
        return None
    module = sys.modules[module_name]
    if _get_member(module_name, name) is not value:
        return None
    if not _is_library(vars(module)):
        return ("import", module, name) if is_pickled_by_name else None
    # The outermost package that exports an object is its public one.
    parts = module_name.split(".")
    candidates = [(".".join(parts[:count]), name) for count in range(1, len(parts) + 1)]
    candidates.insert(0, (parts[0].lstrip("_"), name))  # `operator` exports `_operator`
    if parts[0] == "rankgrowth":
        candidates.insert(2, ("rankgrowth.experiments.formulas", name))
        if "." in name:  # a public class may inherit the method from a private one
            method = name.rpartition(".")[2]
            candidates[:0] = [
                ("rankgrowth", f"{cls}.{method}")
                for cls in sorted(sys.modules["rankgrowth"].__all__)
            ]
    return "library", next(".".join(pair) for pair in candidates if _get_member(*pair) is value)


def _describe_function(function: FunctionType) -> _Description:
    """Describe a function that is pickled by value, as it is in memory."""
    code, namespace = function.__code__, function.__globals__
    global_values = source_code.resolve_globals(function)
    cells = dict(
        zip(code.co_freevars, map(_describe_cell, function.__closure__ or ()), strict=True)
    )
    defaults = function.__defaults__, _sort_items(function.__kwdefaults__ or {})
    state = function.__name__, defaults, _sort_items(cells), _sort_items(vars(function))
    if _is_library(namespace):  # such as the wrapper that a library's decorator returns
        return "library function", _get_package(namespace["__name__"]), code.co_qualname, state
    imports = source_code.find_imports(code)
    if imports:  # a relative import reads the function's own package
        imports.add(_get_package(namespace.get("__package__") or ""))
    references = _sort_items(global_values), _describe_imports(imports)
    return "function", source_code.describe_code(function), state, references


def _describe_cell(cell: CellType) -> _Description:
    try:
        return (cell.cell_contents,)
    except ValueError:  # the variable is unassigned
        return ()


def _describe_class(cls: type) -> _Description:
    """Describe a class that is pickled by value, as it is in memory."""
    if cls in vars(types).values():  # such as NoneType, which its module does not export
        return "library", cls.__name__
    members = {name: value for name, value in vars(cls).items() if _is_user_member(cls, name)}
    if dataclasses.is_dataclass(cls):
        parameters = cls.__dataclass_params__  # type: ignore[attr-defined]
        members["__dataclass_params__"] = parameters.eq, parameters.order, parameters.frozen
        members["__dataclass_fields__"] = tuple(
            (field.name, field.default, field.default_factory, field.init, field.compare)
            for field in cls.__dataclass_fields__.values()
        )
    return "class", cls.__name__, type(cls), cls.__bases__, _sort_items(members)


def _is_user_member(cls: type, name: str) -> bool:
    member = vars(cls)[name]
    is_slot = inspect.ismemberdescriptor(member) or inspect.isgetsetdescriptor(member)
    is_mesa_registry = name == "_datasets" and isinstance(member, set) and not member
    if name in _GENERATED_MEMBERS or is_slot or is_mesa_registry:
        return False
    if issubclass(cls, Enum) and name.startswith("_") and name.endswith("_"):
        return isinstance(member, FunctionType) and not _is_library(member.__globals__)
    if "_field_defaults" in vars(cls) and name in ("__new__", *vars(cls)["_fields"]):
        return False  # generated for a named tuple
    if isinstance(member, FunctionType | classmethod | staticmethod):
        code = getattr(inspect.unwrap(member), "__code__", None)  # type: ignore[arg-type]
        return not (code and code.co_qualname.startswith(_METHOD_GENERATORS))
    is_reserved = name.startswith("__") and name.endswith("__")
    return not is_reserved or callable(member) or hasattr(member, "__get__")


def _describe_array(value: Any) -> _Description:
    array = np.asarray(value)
    is_scalar = isinstance(value, np.generic)
    if array.dtype.hasobject:
        return "array", is_scalar, str(array.dtype), array.shape, *array.ravel().tolist()
    return "array", is_scalar, str(array.dtype), array.shape, array.tobytes()


def _describe_rule(rule: Rule) -> _Description:
    if isinstance(rule, Mixture):
        return "rule", rule.kind, *rule.parts.items()
    parameters = rule.to_dict()
    if "rank_by" in parameters:  # `to_dict` only names a user's function or scores
        parameters["rank_by"] = rule.rank_by  # type: ignore[attr-defined]
    return "rule", *_sort_items(parameters)


def _describe_graph(graph: Graph) -> _Description:
    """Describe the content. Absent parts are left out, so a new optional part changes no hash."""
    parts = {
        "n_nodes": graph.n_nodes,
        "arcs": graph.edges().astype("<i4", copy=False),
        "labels": tuple(graph.labels.tolist()) if graph.is_labelled else None,
        "times": graph.explicit_times,
        "births": graph.explicit_births,
        "attributes": _sort_items(graph.attributes) or None,
        "scores": graph.scores,
        "metadata": _sort_items({**graph.metadata, "rankgrowth": None}),  # without the version
        "tally": graph.tally and (graph.tally.rows, graph.tally.loops, graph.tally.repeats),
    }
    return "graph", *((name, part) for name, part in parts.items() if part is not None)


def _describe_distribution(value: Any) -> _Description | None:
    """Describe a SciPy distribution by its family and parameters; return None for other values."""
    is_scipy_instance = _get_package(type(value).__module__) == "scipy"
    family: Any = getattr(value, "dist", value) if is_scipy_instance else value
    if not isinstance(family, stats.rv_discrete | stats.rv_continuous):
        return None
    if family is not value:
        return "frozen distribution", family, value.args, _sort_items(value.kwds)
    # The default is NumPy's global generator, whose state differs between processes.
    random_state = None if family.random_state is stats.norm.random_state else family.random_state
    family_name = family.name
    if type(getattr(stats, family_name, None)) is type(family):
        return "distribution", family_name, random_state
    base = stats.rv_discrete() if isinstance(family, stats.rv_discrete) else stats.rv_continuous()
    attributes = {name: vars(family)[name] for name in vars(family).keys() - vars(base).keys()}
    support = family.a, family.b, getattr(family, "inc", None)
    return "distribution", type(family), support, _sort_items(attributes), random_state


def _describe_instance(value: Any) -> _Description:
    """Describe any other object by the constructor, arguments and state that pickle saves."""
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    reduction = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduction, str):
        wrapped = getattr(value, "__wrapped__", None)
        return _describe_reference(value, reduction) or ("global", reduction, wrapped)
    # The fourth and fifth parts are iterators over the items of a list and of a dictionary.
    items = (tuple(iterator or ()) for iterator in reduction[3:5])
    return "instance", *reduction[:3], *items
