"""The fixtures of the plugin `rankgrowth.testing`. Only pytest imports this module."""

import secrets
from collections.abc import Iterator

import pytest

from rankgrowth.testing import Neo4jServer, start_neo4j
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore


@pytest.fixture(scope="session")
def neo4j_server() -> Iterator[Neo4jServer]:
    """A temporary Neo4j server, which all tests of the session share."""
    with start_neo4j() as server:
        yield server


@pytest.fixture
def neo4j_store(neo4j_server: Neo4jServer, monkeypatch: pytest.MonkeyPatch) -> Iterator[Neo4jStore]:
    """An empty store with a unique name. In the test, "neo4j:NAME" also refers to its server."""
    monkeypatch.setenv("NEO4J_URI", neo4j_server.uri)
    monkeypatch.setenv("NEO4J_USERNAME", neo4j_server.auth[0])
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j_server.auth[1])
    monkeypatch.delenv("NEO4J_DATABASE", raising=False)
    with neo4j_server.create_store(f"test-{secrets.token_hex(4)}") as store:
        yield store
