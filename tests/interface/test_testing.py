"""`rankgrowth.testing`, as a user's own tests and scripts use it."""

import os
import signal
import socket
import sys

import psutil
import pytest
from neo4j_tools import wait_until

import rankgrowth as rg
from rankgrowth.graphstore.neo4j import temporary_server

requires_posix = pytest.mark.skipif(os.name != "posix", reason="signals a process group")

USER_TEST = """
import pathlib, time
import rankgrowth as rg

pytest_plugins = ["rankgrowth.testing"]

def test_store(neo4j_server, neo4j_store):
    assert isinstance(neo4j_server, rg.testing.Neo4jServer)
    assert not neo4j_store.exists()
    assert not rg.Neo4jStore("neo4j:web").exists()
    assert not neo4j_server.create_store("web").exists()
    pathlib.Path("ready").touch()
    time.sleep(600)
"""
SCRIPT_WITHOUT_PYTEST = """
import sys, time
sys.modules["pytest"] = None
import rankgrowth as rg

with rg.testing.start_neo4j():
    time.sleep(600)
"""


@pytest.fixture
def start_python(java, tmp_path):
    """Starts Python as a user who has NEO4J_* settings and no `testcontainers`.

    Afterwards, checks that it did not use these settings, and that it left no files.
    """
    (temporary_directory := tmp_path / "temporary").mkdir()
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['testcontainers'] = None")
    children = []
    with socket.create_server(("127.0.0.1", 0)) as user_server:
        environment = os.environ | {
            "NEO4J_URI": f"bolt://127.0.0.1:{user_server.getsockname()[1]}",
            "NEO4J_USERNAME": "user",
            "NEO4J_PASSWORD": "user-password",
            "NEO4J_DATABASE": "production",
            "NEO4J_HOME": str(tmp_path / "home"),
            "RANKGROWTH_HOME": str(tmp_path / "home"),
            "TMPDIR": str(temporary_directory),
            "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
        }

        def start(*arguments):
            command = [sys.executable, *arguments]
            children.append(psutil.Popen(command, cwd=tmp_path, env=environment, process_group=0))
            return children[-1]

        yield start
        for child in children:
            if child.poll() is None:
                child.kill()
                child.wait()
        user_server.setblocking(False)
        with pytest.raises(BlockingIOError):
            user_server.accept()
    assert not (tmp_path / "home").exists()
    assert not list(temporary_directory.glob("rankgrowth*"))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def list_child_names(process):
    try:
        return [child.name() for child in process.children()]
    except psutil.NoSuchProcess:
        return []


@requires_posix
def test_plugin_ignores_user_settings_and_cleans_up_after_ctrl_c(start_python, tmp_path):
    (tmp_path / "test_user.py").write_text(USER_TEST)
    child = start_python("-m", "pytest", "-W", "error", "test_user.py")
    wait_until(lambda: (tmp_path / "ready").exists() or child.poll() is not None)
    assert "java" in list_child_names(child)
    descendants = child.children(recursive=True)
    os.killpg(child.pid, signal.SIGINT)
    assert child.wait() == pytest.ExitCode.INTERRUPTED
    assert not any(map(is_running, descendants))


@requires_posix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_signal_during_startup_without_pytest_leaves_no_process(start_python, signal_name):
    child = start_python("-c", SCRIPT_WITHOUT_PYTEST)
    wait_until(lambda: "java" in list_child_names(child) or child.poll() is not None)
    descendants = child.children(recursive=True)
    assert len(descendants) == 2  # Java and the watchdog
    child.send_signal(signal.Signals[signal_name])
    assert child.wait() == -signal.Signals[signal_name]
    wait_until(lambda: not any(map(is_running, descendants)))


def test_create_store_ignores_environment(neo4j_server, monkeypatch):
    for name in "NEO4J_URI", "NEO4J_USERNAME", "NEO4J_PASSWORD", "NEO4J_DATABASE":
        monkeypatch.setenv(name, "invalid")
    with neo4j_server.create_store("created") as store:
        graph = rg.grow(20, rng=1, store=store, force=True)
        assert store.edges().tolist() == graph.edges().tolist()
    assert neo4j_server.auth[1] not in repr(neo4j_server)


def test_docker_is_unavailable_if_engine_refuses_connection(monkeypatch):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{closed_port.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert not temporary_server.is_docker_available()
