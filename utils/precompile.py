"""Compilation of methods in a child process, which fills the disk cache on another core.

Numba compiles one function at a time in a process. The parent never waits for the child: it
compiles any method that is still missing from the cache when it is needed.
"""

import atexit
import os
import pkgutil
import subprocess
import sys
from typing import Any

from rankgrowth.utils.jit import is_cache_empty
from rankgrowth.utils.structs import Method, get_entry_point
from rankgrowth.utils.threads import get_thread_count

_requested: set[Any] = set()


def precompile_methods(*methods: Method) -> subprocess.Popen[bytes] | None:
    """Start a process that compiles the uncached `methods` in order, if there are any."""
    missing = [each for each in methods if each not in _requested and is_cache_empty(each)]
    _requested.update(methods)
    if not missing or get_thread_count() == 1:
        return None
    names = [f"{each.__module__}:{each.__name__}" for each in missing]
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *names],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except OSError:  # such as a limit on the number of processes
        return None
    atexit.register(process.wait)
    atexit.register(process.kill)  # runs first; a cache file is written atomically
    return process


if __name__ == "__main__":
    for name in sys.argv[1:]:
        get_entry_point(pkgutil.resolve_name(name))
