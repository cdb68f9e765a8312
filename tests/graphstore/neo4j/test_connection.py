"""URIs, connection errors and dropped connections."""

import select
import socket
import socketserver
import threading
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from neo4j.exceptions import Neo4jError
from neo4j_tools import assert_store_matches, run_cli

import rankgrowth as rg
from rankgrowth.graphstore.neo4j.connection import Connection, _translate_error

pytestmark = pytest.mark.usefixtures("neo4j_env")


@pytest.fixture
def relay(neo4j_server):
    """A proxy that disconnects instead of relaying the response to a request with `trigger`."""
    address = urlsplit(neo4j_server.uri)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((address.hostname, address.port)) as server:
                peers, should_disconnect = {self.request: server, server: self.request}, False
                while data := (sender := select.select(list(peers), [], [])[0][0]).recv(1 << 16):
                    if sender is server and should_disconnect:
                        return
                    if sender is not server:
                        listener.requests.append(data)
                    if sender is not server and listener.trigger and listener.trigger in data:
                        listener.trigger, should_disconnect = None, True
                    peers[sender].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        listener.trigger, listener.uri = None, f"bolt://127.0.0.1:{listener.server_address[1]}"
        listener.daemon_threads, listener.requests = True, []
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        yield listener
        listener.shutdown()


def test_load_read_and_run_retry_after_dropped_connection(neo4j_store, relay):
    with rg.Neo4jStore(neo4j_store.name, relay.uri) as store:
        relay.trigger = b"CREATE (n:RankNode"
        graph = rg.grow(30, rng=1, store=store)
        assert relay.trigger is None
        relay.trigger = b"RankArcs"
        assert_store_matches(store, graph)
        assert relay.trigger is None
        model = rg.RankModel.resume(store, n=40)
        relay.trigger = b"AS new_nodes"
        model.step()
        assert relay.trigger is None
        expected = rg.grow(40, rng=1).edges()
        assert np.array_equal(model.newest.targets, expected[expected[:, 0] == 30, 1])
        model.run_model()
        assert np.array_equal(store.edges(), expected)


@pytest.mark.parametrize("outage_seconds", [29, 60])
def test_query_is_retried_for_30_seconds(relay, monkeypatch, outage_seconds):
    delays = []

    def simulate_sleep(seconds):
        delays.append(seconds)
        relay.trigger = b"RETURN 2" if sum(delays) < outage_seconds else None

    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=simulate_sleep))
    with closing(Connection(relay.uri)) as connection:
        assert connection.read("RETURN 1") == [1]
        relay.trigger = b"RETURN 2"
        if outage_seconds < 30:
            assert connection.read("RETURN 2") == [2]
        else:
            with pytest.raises(ConnectionError):
                connection.read("RETURN 2")
    assert 30 <= sum(delays) < 31


def test_drop_sends_show_transactions_in_write_mode(neo4j_store, relay):
    """In a cluster, the driver routes a query by this mode."""
    read_mode = b"\x84mode\x81r"  # {mode: "r"} in PackStream; write is the default
    rg.grow(2, store=neo4j_store)
    with rg.Neo4jStore(neo4j_store.name, relay.uri) as store:
        store.drop()
    assert any(read_mode in request for request in relay.requests)
    requests = [request for request in relay.requests if b"SHOW TRANSACTIONS" in request]
    assert [read_mode in request for request in requests] == [False]


def test_user_write_is_not_retried(neo4j_store, relay):
    rg.grow(2, store=neo4j_store)
    increment_query = (
        "MATCH (n:RankNode {graph: $graph, id: 0}) SET n.visits = coalesce(n.visits, 0) + 1"
    )
    with rg.Neo4jStore(neo4j_store.name, relay.uri) as store:
        relay.trigger = b"visits"
        with pytest.raises(ConnectionError):
            store.query(increment_query, write=True)


def test_connection_error_is_one_line_without_password(neo4j_server, monkeypatch):
    monkeypatch.setenv("NEO4J_USERNAME", "nobody")  # so that a lockout cannot affect other tests
    monkeypatch.setenv("NEO4J_PASSWORD", "wrong-secret")
    valid_uri = neo4j_server.uri
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        for uri, message in [
            (valid_uri, "rejected the user name or password"),
            (f"bolt://127.0.0.1:{closed_port.getsockname()[1]}", "refused"),
            (valid_uri.replace("bolt", "bolt+ssc"), "encrypted"),
            (valid_uri.replace("//", "//me:wrong-secret@"), "must not contain credentials"),
            (valid_uri.replace("bolt", "http"), "must have the form"),
            ("bolt://127.0.0.1:99999", "from 1 to 65,535"),
            (valid_uri + "?policy=europe", "requires the URI scheme neo4j"),
            (valid_uri.replace("bolt", "neo4j") + "?policy", "cannot use Neo4j"),
        ]:
            monkeypatch.setenv("NEO4J_URI", uri)
            result = run_cli("neo4j", "list")
            assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
            assert message in result.stderr
            assert "wrong-secret" not in result.output


def test_uri_with_routing_context_connects(neo4j_server):
    uri = neo4j_server.uri.replace("bolt", "neo4j") + "?policy=europe"
    assert Connection(uri).read("RETURN 7") == [7]


@pytest.mark.parametrize(
    ("uri", "expected_url"),
    [
        ("bolt://db.example:7000", "http://db.example:7474/browser/"),
        ("neo4j+s://db.example", "https://db.example:7473/browser/"),
        ("neo4j+s://0a1b.databases.neo4j.io", "https://browser.neo4j.io/"),
    ],
)
def test_browser_url_is_derived_from_uri(uri, expected_url):
    assert Connection(uri).browser_url == expected_url


def test_expired_credentials_raise_permission_error():
    with closing(Connection(database="system")) as system:
        system.write("CREATE OR REPLACE USER expired SET PASSWORD 'old-password' CHANGE REQUIRED")
        with (
            closing(Connection(auth=("expired", "old-password"))) as connection,
            pytest.raises(PermissionError, match=r"(?s)denied the request.*changed"),
        ):
            connection.read("MATCH (n) RETURN count(n)")
        system.write("DROP USER expired")


@pytest.mark.parametrize(
    "code", ["General.WriteOnReadOnlyAccessDatabase", "Security.Forbidden", "Security.TokenExpired"]
)
def test_denied_request_is_translated_to_permission_error(code):
    """Community Edition has no roles or tokens, and becomes read-only only on a restart."""
    error = Neo4jError._hydrate_neo4j(code=f"Neo.ClientError.{code}", message="denied")
    assert type(_translate_error(error, "bolt://127.0.0.1")) is PermissionError
