"""The tests' distribution over workers, and their additions to the plugin `rankgrowth.testing`."""

import os
import signal
from pathlib import Path

import filelock
import pytest

pytest_plugins = ["rankgrowth.testing"]

# Set before NumPy is imported: idle BLAS threads busy-wait on the core of the other worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """Assign xdist groups: one for all users of `neo4j_server`, and otherwise one per file.

    A second server would repeat the startup and the planning of every query. The groups that run
    Java take longest, so they start first.
    """
    server_tests = [item for item in items if _uses_neo4j_server(item)]
    other_tests = [item for item in items if not _uses_neo4j_server(item)]
    java_files = {item.path for item in other_tests if "java" in item.fixturenames}
    for item in server_tests:
        item.add_marker(pytest.mark.xdist_group("neo4j"))
    for item in other_tests:
        item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))
    # This file runs last, since it drops an index, which clears the server's cache of query plans.
    server_tests.sort(key=lambda item: item.path.name == "test_neo4j_edits.py")
    other_tests.sort(key=lambda item: item.path not in java_files)
    items[:] = server_tests + other_tests


def _uses_neo4j_server(item):
    """A test that gets the server by `getfixturevalue` needs "neo4j" in its parameter ID."""
    parameter_id = item.name.partition("[")[2]
    return "neo4j_server" in item.fixturenames or "neo4j" in parameter_id


@pytest.fixture(scope="session", autouse=True)
def _default_sigint_handler():
    """A background job ignores SIGINT, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        patch.setenv("RANKGROWTH_HOME", str(tmp_path_factory.mktemp("home")))
        # A test server exits before Java's optimizing compiler has repaid its CPU time.
        patch.setenv("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")
        yield


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    """The jars and the Java runtime. If unavailable, the test is skipped, or fails in CI."""
    from rankgrowth.graphstore.neo4j.java import Java

    try:
        # The workers share this directory, so only the first one downloads missing jars.
        with filelock.FileLock(tmp_path_factory.getbasetemp().parent / "java.lock"):
            return Java()
    except (ImportError, ConnectionError) as error:
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        (pytest.fail if in_ci else pytest.skip)(f"no Neo4j server: {error}")


@pytest.fixture(scope="session")
def neo4j_server(request):
    """The plugin's server, or the one in RANKGROWTH_TEST_SERVER, which is reused between runs.

    It has one plan per query, rather than one per combination of list parameter sizes, since
    planning takes most of its CPU time. The server in test_server.py has the users' configuration.
    """
    from rankgrowth.graphstore.neo4j import server as module
    from rankgrowth.graphstore.neo4j.temporary_server import is_docker_available
    from rankgrowth.testing import Neo4jServer

    persistent_home = os.environ.get("RANKGROWTH_TEST_SERVER")
    if persistent_home or not is_docker_available():
        request.getfixturevalue("java")
    configuration = module._CONFIGURATION + "internal.cypher.use_parameter_size=false\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_CONFIGURATION", configuration)
        if not persistent_home:
            return request.getfixturevalue("neo4j_server")
        server = module.LocalServer(Path(persistent_home))
        server.start(bolt_port=0, http_port=0, heap="1g")
        return Neo4jServer(server.uri, server.auth)


@pytest.fixture
def neo4j_env(neo4j_store):
    """The NEO4J_* variables, which `neo4j_store` points at the server."""
    return {name: os.environ[name] for name in ("NEO4J_URI", "NEO4J_USERNAME", "NEO4J_PASSWORD")}


@pytest.fixture
def cypher(neo4j_server):
    """A function that runs a query through the driver, and returns its rows as lists."""
    import neo4j

    driver = neo4j.GraphDatabase.driver(neo4j_server.uri, auth=neo4j_server.auth)
    with driver, driver.session() as session:
        yield lambda query, **parameters: session.run(query, parameters).values()
