"""Checks of an allocation against the memory available to this process."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

lazy import psutil

_MIN_CHECKED_BYTES = 50e6
_PROCESS_DIRECTORY = Path("/proc/self")
# By file system type: the files of the limit and the usage, and the prefix in memory.stat of the
# counters that include child cgroups.
_CGROUP_NAMES = {
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}


def check_memory(required_bytes: float, description: str) -> None:
    """Raise `MemoryError` if `required_bytes` is not available, to avoid an out-of-memory kill."""
    if required_bytes < _MIN_CHECKED_BYTES:
        return
    available, limit_name = min(_measure_available_bytes())
    if required_bytes > available:
        raise TooLargeError(
            f"{description} needs about {required_bytes / 1e9:,.2f} GB of memory, "
            f"and {max(available, 0) / 1e9:,.2f} GB is available {limit_name}"
        )


def _measure_available_bytes() -> Iterator[tuple[int, str]]:
    """Yield the bytes that each limit leaves, with the limit's name for an error message."""
    yield psutil.virtual_memory().available, "on this machine"
    if sys.platform != "linux":
        return
    process = psutil.Process()
    usage = process.memory_info()
    for name, used_bytes in ("RLIMIT_AS", usage.vms), ("RLIMIT_DATA", usage.data):
        if (limit := process.rlimit(getattr(psutil, name))[0]) != psutil.RLIM_INFINITY:
            yield limit - used_bytes, f"under {name}"
    with suppress(OSError):  # a kernel without cgroups
        for directory, file_system in _find_cgroups():
            with suppress(OSError, ValueError):  # no memory controller, or the limit is "max"
                yield _read_available_bytes(directory, file_system), f"in the cgroup {directory}"


def _find_cgroups() -> Iterator[tuple[Path, str]]:
    """Yield the directory and file system type of this process's cgroups and their ancestors."""
    paths = {}
    for line in (_PROCESS_DIRECTORY / "cgroup").read_text(errors="replace").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in (_PROCESS_DIRECTORY / "mountinfo").read_text(errors="replace").splitlines():
        fields = line.split(" ")
        # A container may mount a subtree, whose root is then a prefix of the cgroup's path.
        root, mount_point, file_system = fields[3], fields[4], fields[-3]
        if file_system in paths and paths[file_system].is_relative_to(root):
            relative = paths[file_system].relative_to(root)
            for ancestor in relative, *relative.parents:
                yield mount_point / ancestor, file_system


def _read_available_bytes(directory: Path, file_system: str) -> int:
    """Return a cgroup's limit minus its usage, not counting the reclaimable page cache."""
    *file_names, prefix = _CGROUP_NAMES[file_system]
    limit, usage = (int((directory / name).read_text()) for name in file_names)
    counters = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
    # Version 1 also reports the limits of ancestors that are not mounted.
    limit = min(limit, int(counters.get("hierarchical_memory_limit", limit)))
    cached = sum(int(counters.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return limit - usage + cached


class TooLargeError(MemoryError, ValueError):
    """A requested size exceeds the available memory, which also makes it an invalid parameter."""
