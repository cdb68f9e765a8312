"""The JIT decorators, their compiler options and the disk cache.

With `NUMBA_DISABLE_JIT=1` nothing is compiled, and a debugger can step through the functions.
"""

import functools
import hashlib
import logging
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import caching, event, serialize

from rankgrowth.utils.jit_pipeline import Compiler, Dispatcher

INTERPRETED = bool(numba.config.DISABLE_JIT)
# Ordinary threads and nogil, not parallel=True, after which a fork can kill the child.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PROJECT_IMPORT_PATTERN = re.compile(
    r"^(?:lazy )?from (rankgrowth\.\S+) import (\([^)]*|.*)", re.MULTILINE
)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call, and cache the machine code on disk."""
    dispatcher: Any = _create_dispatcher(function)
    if not INTERPRETED:
        with suppress(RuntimeError):  # no cache directory is writable
            dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that allocates or is too large to inline. Only compiled code may call it."""
    return _create_dispatcher(function, no_cpython_wrapper=True, forceinline=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a helper into its callers. It must not allocate, and only compiled code may call it.

    Without numba's runtime, passing an array needs no reference counting.
    """
    return _create_dispatcher(function, no_cpython_wrapper=True, forceinline=True, _nrt=False)


def is_cache_empty(dispatcher: Any) -> bool:
    """Return whether a `compiled` function has a disk cache without code for its current source."""
    cache = getattr(dispatcher, "_cache", None)
    return isinstance(cache, _Cache) and not cache._cache_file._load_index()


def _create_dispatcher[Function: Callable[..., Any]](
    function: Function, **options: bool
) -> Function:
    if INTERPRETED:
        return _wrap_interpreted(function)
    return cast(Function, Dispatcher(function, {}, _OPTIONS | options, Compiler))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, except that a failed write costs only a later compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba checks only one source file, but inlines helpers and constants from others.
        stamp = _compute_source_digest(function.__code__.co_filename)
        self._cache_file = _CheckedCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, ValueError):  # a full disk, or a corrupt file name in the index
            super().save_overload(signature, result)


class _CheckedCacheFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Treats a corrupt or stale file as a cache miss.

    Numba writes the index first, so after a failed write it may name the code of an older source
    or of another signature. Each data file therefore holds its key and a checksum.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = serialize.dumps((key, data))
        super().save(key, (self._compute_checksum(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling corrupt bytes can raise any exception
            checksum, payload = super().load(key)
            if checksum == self._compute_checksum(payload):
                saved_key, data = pickle.loads(payload)
                return data if saved_key == key else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}

    def _compute_checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._version.encode() + self._source_stamp + payload).digest()


@functools.cache
def _compute_source_digest(path: str) -> bytes:
    """Hash a source file, and those of all our modules that it imports, at any depth."""
    digests, pending = {}, {path}
    while pending:
        current = pending.pop()
        digests[current], imported = _scan_source(current)
        pending |= imported - digests.keys()
    return hashlib.sha256(b"".join(sorted(digests.values()))).digest()


@functools.cache
def _scan_source(path: str) -> tuple[bytes, set[str]]:
    """Return a source file's hash, and the files of our modules that it imports, lazily or not."""
    source, specs = Path(path).read_bytes(), []
    for parent, names in _PROJECT_IMPORT_PATTERN.findall(source.decode()):
        specs.append(spec := find_spec(parent))
        if spec and spec.submodule_search_locations:
            specs += [find_spec(f"{parent}.{name}") for name in re.findall(r"\w+", names)]
    return hashlib.sha256(source).digest(), {str(spec.origin) for spec in specs if spec}


def _wrap_interpreted[Function: Callable[..., Any]](function: Function) -> Function:
    """Emulate compiled code: widen narrow integers to 64 bits, and ignore overflow."""

    @functools.wraps(function)
    def call_widened(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_widen_integers, arguments))

    return cast(Function, call_widened)


class _WideningArray(np.ndarray[Any, Any]):
    """An array whose narrow integers are read as 64-bit ones."""

    def __getitem__(self, index: Any) -> Any:
        return _widen_integers(super().__getitem__(index))


def _widen_integers(value: Any) -> Any:
    if type(value) is np.ndarray:
        return value.view(_WideningArray)
    return np.int64(value) if isinstance(value, np.integer) and value.itemsize < 8 else value


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Logs one message, on the first compilation, to explain the delay."""

    has_logged = False

    def on_start(self, compilation: Any) -> None:
        module = str(compilation.data["dispatcher"].__module__)  # None for generated code
        if not self.has_logged and module.startswith("rankgrowth."):
            self.has_logged = True
            logging.getLogger(__name__).info(
                "Compiling for this machine: a few seconds, the first time a feature is used."
            )

    def on_end(self, compilation: Any) -> None:
        """Do nothing. Numba's listener interface requires this method."""


event.register("numba:compile", _CompileNotice())
