"""A temporary Neo4j server for integration tests. This module does not require pytest.

It is also a pytest plugin, with the fixtures `neo4j_server` and `neo4j_store`.

PYTEST_DONT_REWRITE: otherwise pytest warns if this module was imported before it is registered.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore
lazy from rankgrowth.graphstore.neo4j.temporary_server import run_temporary_server

__all__ = ["Neo4jServer", "start_neo4j"]

pytest_plugins = ["rankgrowth.pytest_fixtures"]


@dataclass(frozen=True)
class Neo4jServer:
    """A running server, as `start_neo4j` yields it.

    Attributes
    ----------
    uri : str
        The Bolt URI.
    auth : tuple of str
        The user name and password.
    """

    uri: str
    auth: tuple[str, str] = field(repr=False)

    def create_store(self, name: str) -> Neo4jStore:
        """Return the store of the graph `name` on this server, regardless of NEO4J_* variables."""
        return Neo4jStore(name, self.uri, self.auth, database="neo4j")


@contextmanager
def start_neo4j() -> Iterator[Neo4jServer]:
    """Start an empty Neo4j server. On leaving the `with` block, stop it and delete its data.

    The server is a container if `testcontainers` is installed and a Docker engine responds.
    Otherwise it is a local process, which requires the `server` extra. It has its own directory,
    ports and password. It is also removed if Python is interrupted or killed.

    Yields
    ------
    Neo4jServer
        It has `uri`, `auth` and `create_store(name)`.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> with rg.testing.start_neo4j() as server:  # doctest: +SKIP
    ...     store = server.create_store("web")
    ...     graph = rg.grow(100, rng=7, store=store)
    ...     store.n_nodes
    100
    """
    with run_temporary_server() as (uri, auth):
        yield Neo4jServer(uri, auth)
