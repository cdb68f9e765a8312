"""Memory checks respect cgroup limits and resource limits."""

import subprocess
import sys

import pytest

from rankgrowth.utils import memory_limits
from rankgrowth.utils.memory_limits import check_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits are read only on Linux")
MB = 10**6
UNLIMITED_V1 = 2**63 - 4096


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def version(request):
    return request.param


@pytest.fixture
def create_cgroup(version, tmp_path, monkeypatch):
    """Mount the subtree /host under `tmp_path`, with this process in /host/job/step."""
    monkeypatch.setattr(memory_limits, "_PROCESS_DIRECTORY", tmp_path)
    membership = (
        "4:cpu,memory:/host/job/step\n1:pids:/\n0::/" if version == 1 else "0::/host/job/step"
    )
    mount = "cgroup cgroup rw,cpu,memory" if version == 1 else "cgroup2 cgroup2 rw"
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / "mountinfo").write_text(
        f"27 1 8:1 / / rw - ext4 /dev/sda1 rw\n40 27 0:36 /host {tmp_path} rw shared:9 - {mount}\n"
    )

    def write_cgroup_files(path, limit, usage, **counters):
        (directory := tmp_path / path).mkdir(parents=True, exist_ok=True)
        if version == 1:
            files = {"limit_in_bytes": limit or UNLIMITED_V1, "usage_in_bytes": usage}
            counters = {("total_" if "file" in k else "") + k: v for k, v in counters.items()}
        else:
            files = {"max": limit or "max", "current": usage}
        files["stat"] = "\n".join(f"{name} {value}" for name, value in counters.items())
        for name, content in files.items():
            (directory / f"memory.{name}").write_text(f"{content}\n")

    return write_cgroup_files


def assert_available(expected_bytes):
    check_memory(expected_bytes, "a job")
    with pytest.raises(MemoryError, match=f"{expected_bytes / 1e9:.2f} GB is available in the cg"):
        check_memory(expected_bytes + 1, "a job")


@pytest.mark.parametrize("tightest", [".", "job", "job/step"])
def test_tightest_nested_limit_applies(create_cgroup, tightest):
    create_cgroup(".", None, 900 * MB, inactive_file=0)
    create_cgroup("job", 300 * MB, 100 * MB, inactive_file=0)
    create_cgroup("job/step", None, 50 * MB, inactive_file=0)
    create_cgroup("job/sibling", 60 * MB, 0, inactive_file=0)
    create_cgroup(tightest, 400 * MB, 320 * MB, inactive_file=0)
    assert_available(80 * MB)


def test_page_cache_is_available_but_shared_memory_is_not(create_cgroup):
    cache = {"active_file": 30 * MB, "inactive_file": 70 * MB, "shmem": 50 * MB, "file": 150 * MB}
    create_cgroup("job/step", 200 * MB, 190 * MB, **cache)
    assert_available(110 * MB)


@pytest.mark.parametrize("version", [1])
def test_limit_of_an_unmounted_ancestor_applies(create_cgroup):
    create_cgroup("job/step", None, 10 * MB, hierarchical_memory_limit=100 * MB)
    assert_available(90 * MB)


def test_machine_memory_applies_without_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory_limits, "_PROCESS_DIRECTORY", tmp_path)
    with pytest.raises(MemoryError, match="available on this machine"):
        check_memory(1e18, "a job")


@pytest.mark.parametrize(("name", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_resource_limit_applies(name, field):
    script = f"""
import psutil, resource
from rankgrowth.utils.memory_limits import check_memory
limit = psutil.Process().memory_info().{field} + {200 * MB}
resource.setrlimit(resource.{name}, (limit, limit))
check_memory({190 * MB}, "the small job")
check_memory({210 * MB}, "the large job")
"""
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert f"needs about 0.21 GB of memory, and 0.20 GB is available under {name}" in stderr
