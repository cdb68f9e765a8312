"""Finding the source of a user's functions and modules, as syntax trees."""

import ast
import dis
import importlib.util
import inspect
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

_LIBRARY_DIRECTORIES = {"site-packages", "dist-packages"}
_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE
_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def describe_code(function: FunctionType) -> tuple[object, ...]:
    """Return a function's signature and syntax tree, or its bytecode if it has no source.

    The source counts only if it compiles to the function's code: the file may have been edited.
    """
    bytecode = _describe_bytecode(function.__code__)
    try:
        node = _index_functions("".join(inspect.findsource(function)[0]))[bytecode]
    except OSError, SyntaxError, KeyError:
        return "bytecode", sys.implementation.cache_tag, bytecode
    return _describe_signature(function.__code__), _describe_field(node.body)


def describe_node(node: ast.AST) -> tuple[object, ...]:
    """Return a node's type and fields, except empty ones, which a new Python version may add."""
    if isinstance(node, ast.Constant | ast.MatchSingleton):
        return type(node).__name__, node.value
    fields = [(name, _describe_field(value)) for name, value in ast.iter_fields(node)]
    nonempty = [(name, value) for name, value in fields if value]
    return type(node).__name__, *sorted(nonempty)


def describe_package(name: str) -> tuple[tuple[object, ...], set[str]]:
    """Return the contents of a user's top-level module or package, and the packages it imports.

    The files are read from disk, as a worker reads them.
    """
    contents: list[object] = []
    imports: set[str] = set()
    for root in find_user_paths(name):
        for path in [root] if root.is_file() else sorted(root.rglob("*.py")):
            source = path.read_bytes() if path.is_file() else b""
            try:
                with warnings.catch_warnings(action="ignore"):
                    content: ast.AST | bytes = ast.parse(source)
                    imports |= find_imports(_compile(source))
            except SyntaxError:  # an extension module, or a file that nothing imports
                content = source
            contents.append((path.relative_to(root).as_posix(), content))
    return tuple(contents), imports


def find_user_paths(package: str) -> list[Path]:
    """Return the file or directories of a top-level package; none for an installed library."""
    if package in ("rankgrowth", "__main__", ""):
        return []
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # a module created at run time has no spec
        return []
    if spec is None:
        return []
    locations = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(path) for path in locations if not is_library_path(package, path)]


def is_library_path(package: str, path: str | None) -> bool:
    """Return whether `path`, a file of `package`, is in an installed or the standard library."""
    if package in sys.stdlib_module_names:  # a user's file may shadow a standard module
        return path is None or Path(path).resolve().is_relative_to(Path(sys.base_prefix).resolve())
    return path is not None and not _LIBRARY_DIRECTORIES.isdisjoint(Path(path).parts)


def resolve_globals(function: FunctionType) -> dict[str, object]:
    """Return the globals that `function` reads, after resolving those that are lazy imports."""
    code, namespace = function.__code__, function.__globals__
    names = _find_operands(code, {"LOAD_GLOBAL", "LOAD_NAME"}) & namespace.keys()
    # Unlike indexing, `eval` resolves a lazy import, and stores the result in the namespace.
    values = {name: eval(name, namespace) for name in names}
    # `lazy import a.b` imports `b` only when that attribute is read.
    attributes = _find_operands(code, {"LOAD_ATTR"})
    for package, *submodules in [name.split(".") for name in sys.lazy_modules]:
        if isinstance(values.get(package), ModuleType) and attributes.issuperset(submodules):
            with suppress(AttributeError):  # another module's lazy import
                reduce(getattr, submodules, values[package])
    return values


def find_imports(code: CodeType) -> set[str]:
    """Return the top-level packages that `code` imports."""
    return {name.partition(".")[0] for name in _find_operands(code, {"IMPORT_NAME"})}


def _find_operands(code: CodeType, opnames: Collection[str]) -> set[str]:
    instructions = (each for nested in _walk_code(code) for each in dis.get_instructions(nested))
    return {instruction.argval for instruction in instructions if instruction.opname in opnames}


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _compile(source: ast.Module | bytes) -> CodeType:
    code: CodeType = compile(source, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


@lru_cache(maxsize=16)
def _index_functions(source: str) -> dict[object, _FunctionNode]:
    """Map the bytecode of each function in `source` to its node."""
    with warnings.catch_warnings(action="ignore"):  # they were shown when the source first ran
        codes = _compile_all(ast.parse(source))
        # A code object records only its first line, which two lambdas can share. So the source is
        # compiled again, with each function's first line number replaced by its key in `nodes`.
        tree = ast.parse(source)
        functions = (node for node in ast.walk(tree) if isinstance(node, _FunctionNode))
        nodes = dict(enumerate(functions, len(source) + 2))  # above every real line number
        for key, node in nodes.items():
            for first_line_node in node, *getattr(node, "decorator_list", [])[:1]:
                first_line_node.lineno, first_line_node.end_lineno = key, key + 1
        numbered_codes = _compile_all(tree)
    if len(codes) != len(numbered_codes):  # without column numbers, equal lambdas are merged
        return {}
    return {
        _describe_bytecode(code): nodes[numbered.co_firstlineno]
        for code, numbered in zip(codes, numbered_codes, strict=True)
        # Annotations and type parameters are compiled to code with the function's line number.
        if numbered.co_firstlineno in nodes
        and code.co_name == getattr(nodes[numbered.co_firstlineno], "name", "<lambda>")
    }


def _compile_all(tree: ast.Module) -> list[CodeType]:
    """Compile `tree` as a file, and statement by statement as a notebook does."""
    modules = [tree, *(ast.Module([statement]) for statement in tree.body)]
    return [code for module in modules for code in _walk_code(_compile(module))]


def _describe_field(value: object) -> object:
    if not isinstance(value, list):
        return value
    return tuple(item for item in value if not _is_docstring(item))


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _describe_signature(code: CodeType) -> tuple[object, ...]:
    counts = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return counts, names, code.co_flags & _SIGNATURE_FLAGS


def _describe_bytecode(code: CodeType) -> tuple[object, ...]:
    """Return what determines the behaviour of `code`, without its file name and line numbers."""
    constants = tuple(map(_describe_constant, code.co_consts))
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return _describe_signature(code), code.co_code, code.co_exceptiontable, constants, names


def _describe_constant(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_name, _describe_bytecode(value)
    if isinstance(value, frozenset):
        return "frozenset", *sorted(map(repr, value))
    return repr(value)
