"""Runs a Neo4j server whose data is discarded: in a container, or else as a local process."""

import importlib.util
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

lazy import docker
lazy from testcontainers.community.neo4j import Neo4jContainer

from rankgrowth.graphstore.neo4j import watchdog
from rankgrowth.graphstore.neo4j.java import VERSION
from rankgrowth.graphstore.neo4j.server import DETACH_FLAGS, SHARED_SETTINGS, USERNAME, LocalServer

type UriAndAuth = tuple[str, tuple[str, str]]

# The official image converts these environment variables to settings.
CONTAINER_ENVIRONMENT = {
    "NEO4J_" + name.replace("_", "__").replace(".", "_"): value
    for name, value in SHARED_SETTINGS.items()
}
_DOCKER_SOCKETS = ("/var/run/docker.sock", "~/.docker/run/docker.sock")
_DOCKER_TIMEOUT_SECONDS = 5


def run_temporary_server() -> AbstractContextManager[UriAndAuth]:
    return _run_container() if is_docker_available() else _run_local_server()


def is_docker_available() -> bool:
    """Whether `testcontainers` is installed, and an engine for Linux containers responds."""
    has_socket = any(Path(name).expanduser().exists() for name in _DOCKER_SOCKETS)
    has_address = has_socket or os.environ.get("DOCKER_HOST")
    if not (has_address and importlib.util.find_spec("testcontainers")):
        return False
    try:
        with closing(docker.from_env(timeout=_DOCKER_TIMEOUT_SECONDS)) as client:
            return bool(client.version()["Os"] == "linux")
    except docker.errors.DockerException, OSError:
        return False


@contextmanager
def _run_container() -> Iterator[UriAndAuth]:
    """If this process is killed, the reaper container of `testcontainers` removes the server."""
    password = secrets.token_hex(16)
    container = Neo4jContainer(f"neo4j:{VERSION}", username=USERNAME, password=password)
    with container.with_envs(**CONTAINER_ENVIRONMENT):
        yield container.get_connection_url(), (USERNAME, password)


@contextmanager
def _run_local_server() -> Iterator[UriAndAuth]:
    """The watchdog process does all cleanup, so it is the same after an exit, Ctrl-C or a kill."""
    server = LocalServer(Path(tempfile.mkdtemp(prefix="rankgrowth-test-")))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", watchdog.__name__, server.home.parent],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=DETACH_FLAGS,
    ) as watchdog_process:
        try:
            server.start(bolt_port=0, http_port=0, heap="1g")
            yield server.uri, server.auth
        finally:
            watchdog_process.communicate(b"\n")  # a forked child could keep the pipe open
