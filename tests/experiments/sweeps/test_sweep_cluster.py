"""Sweeps on a real Dask scheduler with two worker processes, all on loopback."""

import gc
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import rankgrowth as rg

PLAN = {"seed": 3, "replicates": 2, "grid": {"n": [500, 2000], "h": [1, 0.1]}}


@pytest.fixture(scope="module")
def cluster():
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local_cluster,
    ):
        yield local_cluster
    gc.collect()


def test_result_after_killed_worker_matches_local_sweep(cluster, tmp_path):
    block_marker, pid_link = tmp_path / "block", tmp_path / "pid"

    def measure(graph):
        try:
            block_marker.rename(tmp_path / "blocked")
        except FileNotFoundError:
            return {"checksum": (graph.edges().prod(axis=1) % 1009).sum()}
        pid_link.symlink_to(str(os.getpid()))
        time.sleep(100)

    plan = PLAN | {"measure": measure}
    local = rg.sweep(plan, workers=1)
    block_marker.touch()
    with ThreadPoolExecutor(1) as executor:
        remote = executor.submit(rg.sweep, plan, scheduler=cluster.scheduler_address)
        while not (pid_link.is_symlink() or remote.done()):
            time.sleep(0.05)
        worker_pid = int(pid_link.readlink().name)
        assert worker_pid in [nanny.pid for nanny in cluster.workers.values()]
        os.kill(worker_pid, signal.SIGKILL)
        pd.testing.assert_frame_equal(remote.result(), local, check_exact=True)
    assert local["checksum"].nunique() == 8


def test_run_that_kills_workers_does_not_fail_other_runs(cluster):
    def measure(graph):
        return os._exit(1) if graph.n_nodes == 11 else {}

    with cluster.get_client() as client:
        table = rg.sweep({"grid": {"n": range(10, 16)}, "measure": measure}, scheduler=client)
        assert client.status == "running"
    assert table["error"].notna().tolist() == [False, True, False, False, False, False]
    assert "the worker process terminated" in table["error"][1]


def test_unreachable_scheduler_error_includes_address(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("rankgrowth.utils.dask_client._CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask scheduler answers at {address}"):
            rg.sweep(PLAN, scheduler=address)
    with pytest.raises(ValueError, match="scheduler must be an address"):
        rg.sweep(PLAN, scheduler="")


def test_missing_dask_error_names_cluster_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"\.\[cluster\]"):
        rg.sweep(PLAN, scheduler="")


def test_user_agents_and_rules_on_cluster_match_local_sweep(cluster):
    class FixedDegreeCreator(rg.Creator):
        n_links = 1

    grid = {
        "n": 300,
        "agent_types": FixedDegreeCreator,
        "n_links": [1, 2],
        "rule": rg.ByRank("age"),
    }
    plan = {"seed": 3, "grid": grid}
    remote = rg.sweep(plan, scheduler=cluster.scheduler_address)
    assert remote["edges"].tolist() == [299, 597]
    pd.testing.assert_frame_equal(remote, rg.sweep(plan, workers=1))


def test_worker_without_package_raises_one_line_import_error():
    pytest.importorskip("distributed")
    script = (
        "import sys, distributed\n"
        "sys.modules['rankgrowth'] = None\n"
        "with distributed.LocalCluster(n_workers=1, processes=False, protocol='tcp://',\n"
        "        host='127.0.0.1', dashboard_address=None,\n"
        "        scheduler_kwargs={'dashboard_address': '127.0.0.1:0'}) as cluster:\n"
        "    print(cluster.scheduler_address, flush=True)\n"
        "    sys.stdin.read()\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process,
        pytest.raises(ImportError, match=r"^a Dask worker lacks .*rankgrowth[^\n]*$"),
    ):
        rg.sweep(PLAN, scheduler=process.stdout.readline().strip())
