"""The local server's life cycle. These tests stop and kill it, so they use their own server."""

import http.server
import json
import os
import socket
import stat
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psutil
import pytest
import yaml
from neo4j_tools import (
    INJECTION_TEXT,
    assert_store_matches,
    list_states,
    run_cli,
    wait_until,
)
from paths import ROOT

import rankgrowth as rg
from rankgrowth.graphstore.graph import replace_fields
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.java import VERSION, Java, get_cache_directory
from rankgrowth.graphstore.neo4j.server import BROWSER_POLICY, LocalServer
from rankgrowth.graphstore.neo4j.temporary_server import CONTAINER_ENVIRONMENT
from rankgrowth.graphstore.protocols import Events


def make_edge_case_graph():
    grown = rg.grow(400, alpha=1.5, rank_by="fitness", rng=1)
    labels = [
        INJECTION_TEXT,
        "",
        " a;b,c ",
        "two\nlines\r\n",
        "\\",
        '\\"',
        "\0",
        *map(str, range(395)),
    ]
    times = np.datetime64("2020-01-01", "us") + np.arange(grown.n_edges)
    times[5] = None
    graph = rg.Graph(
        grown.edges(),
        402,
        labels=labels,
        times=times,
        attributes={f"a;{INJECTION_TEXT}": labels},
        scores=np.r_[np.inf, -np.inf, grown.scores],
        metadata={"a": INJECTION_TEXT},
    )
    endpoints = np.vstack([grown.edges()[:5], grown.edges()[6:], [(7, 7)]], dtype=np.int32)
    return replace_fields(graph, events=Events(endpoints, np.r_[np.delete(times, 5), times[:1]]))


@pytest.fixture(scope="module")
def server(java, tmp_path_factory):
    """A server whose first start follows an offline import."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RANKGROWTH_HOME", str(home := tmp_path_factory.mktemp("a home with spaces")))
        (home / "neo4j").mkdir(mode=0o700)
        settings = {"bolt_port": 0, "http_port": 0, "heap": "512m"}
        (home / "neo4j" / "settings.json").write_text(json.dumps(settings))
        rg.write(make_edge_case_graph(), home / "graph.parquet")
        try:
            imported = run_cli("neo4j", "import", home / "graph.parquet", INJECTION_TEXT)
            assert imported.exit_code == 0, imported.output
            yield LocalServer()
        finally:
            LocalServer().stop()


@pytest.fixture
def connection(server):
    with closing(Connection()) as connection:
        yield connection


@pytest.fixture
def no_server(tmp_path, monkeypatch):
    monkeypatch.setenv("RANKGROWTH_HOME", str(tmp_path))
    return LocalServer()


def test_server_uses_loopback_private_password_and_no_telemetry(server, connection):
    process, password = server.find_process(), server.auth[1]
    listening = {c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
    assert {address.port for address in listening} == set(server.settings[:2])
    assert {address.ip.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    if os.name == "posix":
        assert stat.S_IMODE((server.home / "password").stat().st_mode) == 0o600
        assert stat.S_IMODE(server.home.stat().st_mode) == 0o700
    files = [path for path in server.home.rglob("*") if path.is_file()]
    assert [path.name for path in files if password.encode() in path.read_bytes()] == ["password"]
    assert password not in str(
        [process.cmdline(), process.environ(), run_cli("neo4j", "status").output]
    )
    assert process.net_connections("udp") == []
    telemetry = ["dbms.usage_report.enabled", "client.allow_telemetry"]
    telemetry += ["server.fleet_discovery.enabled", "dbms.fleet_manager.enabled"]
    query = "SHOW SETTINGS YIELD name, value WHERE name IN $names RETURN value"
    assert connection.read(query, names=telemetry) == ["false"] * 4


def test_default_language_is_cypher_5(connection):
    query = "SHOW DATABASES YIELD defaultLanguage RETURN DISTINCT defaultLanguage"
    assert connection.read(query) == ["CYPHER 5"]


def test_status_env_and_repeated_up_report_running_server(server):
    status = json.loads(run_cli("neo4j", "status", "--json").stdout)
    assert (status["running"], status["pid"]) == (True, server.find_process().pid)
    assert json.loads(run_cli("neo4j", "up", "--json").stdout) == status
    assert "other settings" in run_cli("neo4j", "up", "--heap", "1g").stderr
    assert run_cli("neo4j", "env").stdout.splitlines() == [
        f"NEO4J_URI={status['uri']}",
        "NEO4J_USERNAME=neo4j",
        f"NEO4J_PASSWORD={server.auth[1]}",
    ]


def test_server_serves_browser_with_content_security_policy(server, connection):
    on_login = "SHOW SETTINGS 'browser.post_connect_cmd' YIELD value RETURN value"
    assert connection.read(on_login) == ["config autoComplete: false"]
    rg.grow(10, store=(store := rg.Neo4jStore("seen")), force=True)
    url = store.browser_link()
    assert url.startswith(server.browser_url)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        assert b"<title>Neo4j Browser</title>" in page.read()
        policy = page.headers["Content-Security-Policy"]
    assert policy.endswith(f"connect-src 'self' {server.uri.replace('bolt', 'ws')}")
    assert ".com" not in policy


def test_localhost_uri_resolves_to_local_browser_url(server):
    with closing(Connection(server.uri.replace("127.0.0.1", "localhost"))) as connection:
        assert connection.browser_url == server.browser_url


def test_bolt_connection_to_http_port_reports_http(server):
    with pytest.raises(ConnectionError, match="HTTP"):
        rg.Neo4jStore("web", f"bolt://127.0.0.1:{server.settings.http_port}").exists()


def test_offline_import_round_trips_graph(server, connection):
    assert_store_matches(rg.Neo4jStore(INJECTION_TEXT), make_edge_case_graph())
    assert rg.Neo4jStore(INJECTION_TEXT).node(INJECTION_TEXT) == 0
    assert not list(server.home.glob("import-*"))


def test_offline_import_rejects_running_server(server, tmp_path):
    running = server.find_process().pid
    assert "neo4j down" in run_cli("neo4j", "import", tmp_path / "a.csv", "other").stderr
    assert server.find_process().pid == running


def test_killed_server_preserves_committed_data(server, connection, monkeypatch):
    """One kill interrupts a run, a load and a drop, since each restart takes seconds."""
    monkeypatch.setattr("rankgrowth.graphstore.neo4j.connection._RETRY_SECONDS", ())
    monkeypatch.setattr("rankgrowth.graphstore.neo4j.drop._BATCH_ROWS", 256)
    monkeypatch.setattr("rankgrowth.graphstore.neo4j.bulk_load.BATCH_ROWS", 256)
    before, graph = (
        connection.read("RETURN [COUNT { () }, COUNT { ()-->() }]"),
        rg.grow(1000, rng=1),
    )
    growing, loading, dropping = stores = list(map(rg.Neo4jStore, ["run", "load", "drop"]))
    rg.write(graph, dropping)
    model = rg.RankModel(1000, rng=1, store=growing)
    barrier, run_query = threading.Barrier(4, timeout=300), Connection._run_with_retries
    for store, queries in zip(stores, [4, 10, 8], strict=True):
        # Block each job until all have started, then resume it after the server is killed.
        def run_when_released(
            *arguments, store=store, blocked_round_trip=store.round_trips + queries, **options
        ):
            if store.round_trips == blocked_round_trip:
                barrier.wait()
            elif store.round_trips > blocked_round_trip:
                wait_until(lambda: server.find_process() is None)
            return run_query(store._connection, *arguments, **options)

        store._connection._run_with_retries = run_when_released
    monkeypatch.setattr("rankgrowth.graphstore.neo4j.bulk_load._SESSION_COUNT", 1)
    with ThreadPoolExecutor(3) as pool:
        jobs = (
            pool.submit(model.run_model),
            pool.submit(rg.write, graph, loading),
            pool.submit(dropping.drop),
        )
        process = server.find_process()
        barrier.wait()
        process.kill()
        assert all(isinstance(job.exception(), ConnectionError) for job in jobs)
    wait_until(lambda: server.find_process() is None)
    assert json.loads(run_cli("neo4j", "status", "--json").stdout)["running"] is False

    with pytest.raises(FileExistsError, match="requires an empty database"):
        rg.Neo4jStore("late").load(graph, offline=True)
    with socket.create_server(("127.0.0.1", occupied_port := server.settings.bolt_port)):
        assert (
            f"port {occupied_port} is in use"
            in run_cli("neo4j", "up", "--bolt-port", occupied_port).stderr
        )
        assert run_cli("neo4j", "up").exit_code == 0
    assert server.settings.bolt_port != occupied_port
    connection.close()
    growing, loading, dropping = stores = [rg.Neo4jStore(store.name) for store in stores]
    assert [list_states(store.name) for store in stores] == [
        [f"unfinished {s.name}"] for s in stores
    ]
    assert_store_matches(rg.Neo4jStore(INJECTION_TEXT), make_edge_case_graph())
    assert_store_matches(growing, rg.grow(growing.n_nodes, rng=1), metadata=False)
    rg.RankModel.resume(growing).run_model()
    assert_store_matches(growing, graph, metadata=False)
    with pytest.raises(FileNotFoundError, match="unfinished"):
        rg.read(loading)
    rg.write(graph, loading)
    assert_store_matches(loading, graph)
    for store in stores:
        store.drop()
    assert connection.read("RETURN [COUNT { () }, COUNT { ()-->() }]") == before


def test_start_fails_if_ports_are_bound_during_startup(java, no_server, monkeypatch):
    wait_for_server = LocalServer._wait_until_ready

    def occupy_ports_and_wait(server, process):
        with (
            socket.create_server(("127.0.0.1", server.settings.bolt_port)),
            socket.create_server(("127.0.0.1", server.settings.http_port)),
        ):
            wait_for_server(server, process)

    monkeypatch.setattr(LocalServer, "_wait_until_ready", occupy_ports_and_wait)
    try:
        with pytest.raises(OSError, match="Neo4j did not start"):
            no_server.start(bolt_port=0, http_port=0, heap="512m")
    finally:
        no_server.stop()


@pytest.mark.parametrize("main_class", ["CommunityEntryPoint", "Neo4jCommunity"])
def test_server_process_is_identified_by_home_directory(no_server, tmp_path, main_class):
    """Release 0.2.0 starts CommunityEntryPoint."""
    arguments = [f"org.neo4j.server.{main_class}", f"--home-dir={no_server.home}", "--config-dir=c"]
    command = [sys.executable, "-c", "print(flush=True); input()", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        process = psutil.Process(child.pid)
        assert no_server._is_server(process)
        assert not LocalServer(tmp_path / "other")._is_server(process)
        child.communicate(b"\n")


def test_down_ignores_stale_pid_file(no_server):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        (no_server.home / "run").mkdir(parents=True)
        (no_server.home / "run" / "neo4j.pid").write_text(str(other.pid))
        assert "was not running" in run_cli("neo4j", "down").stderr
        other.communicate(b"\n")
    assert other.returncode == 0


@pytest.mark.parametrize("arguments", [["env"], ["list"], ["drop", "web"], ["browse", "web"]])
def test_commands_without_server_suggest_neo4j_up(no_server, arguments):
    result = run_cli("neo4j", *arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "rankgrowth neo4j up" in result.stderr


def test_invalid_heap_size_is_rejected(no_server):
    assert "heap must be" in run_cli("neo4j", "up", "--heap", "lots").stderr


def test_jar_download_failure_raises_and_caches_nothing(java, tmp_path, monkeypatch):
    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"not the jar")

    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever).start()
        monkeypatch.setenv("RANKGROWTH_CACHE", str(tmp_path))
        monkeypatch.setenv(
            "RANKGROWTH_MAVEN_URL", f"http://me:secret@127.0.0.1:{mirror.server_port}"
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            with pytest.raises(ValueError, match="SHA256"):
                Java()
        finally:
            mirror.shutdown()
    with pytest.raises(ConnectionError, match="RANKGROWTH_MAVEN_URL") as error:
        Java()
    assert "secret" not in str(error.value)
    assert not list(get_cache_directory().rglob("*.jar"))


def test_compose_file_matches_local_server_settings():
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
    service = compose["services"]["neo4j"]
    assert service["image"] == f"neo4j:{VERSION}"
    assert service["ports"] == ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    assert service["environment"]["NEO4J_AUTH"].startswith("neo4j/${NEO4J_PASSWORD:?")
    assert service["environment"].items() >= CONTAINER_ENVIRONMENT.items()
    assert service["environment"]["NEO4J_server_fleet__discovery_enabled"] == "false"
    assert service["environment"]["NEO4J_dbms_fleet__manager_enabled"] == "false"
    assert service["volumes"] == [f"{name}:/data" for name in compose["volumes"]]
    assert "wget" in service["healthcheck"]["test"]
    policy = service["environment"][
        "NEO4J_dbms_security_http__static__content__security__policy__header"
    ]
    assert policy == BROWSER_POLICY.format(bolt="127.0.0.1:7687 ws://localhost:7687")


@pytest.mark.skipif(os.name != "posix", reason="runs the container's shell script")
def test_container_rejects_password_with_slash_without_logging_it():
    service = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["neo4j"]
    script = [part.replace("$$", "$") for part in service["entrypoint"][3:]]
    for password, expected_output in (
        ("top/secret", "must not hold a slash"),
        ("top secret", "started"),
    ):
        environment = os.environ | {"NEO4J_AUTH": f"neo4j/{password}"}
        result = subprocess.run(
            [*script, "echo", "started"], env=environment, capture_output=True, text=True
        )
        assert expected_output in result.stdout + result.stderr
        assert "secret" not in result.stdout + result.stderr
