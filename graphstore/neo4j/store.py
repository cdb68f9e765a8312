"""The Neo4j store: a named graph in the database."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas

from rankgrowth.graphstore import growable
from rankgrowth.graphstore.growable import AddNodesResult, AttributeChanges, Growable, StoreOrder
from rankgrowth.graphstore.neo4j import browser, bulk_load, catalogue, drop
from rankgrowth.graphstore.neo4j.connection import (
    Auth,
    Connection,
    ConnectionOwner,
    get_status_code,
)
from rankgrowth.graphstore.neo4j.cypher import read_queries
from rankgrowth.graphstore.neo4j.predictions import PredictionWriter
from rankgrowth.graphstore.neo4j.reader import Reader
from rankgrowth.graphstore.neo4j.schema import Header
from rankgrowth.graphstore.neo4j.writer import Writer
from rankgrowth.graphstore.protocols import Loadable, Nodes, Readable
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_integer


class Neo4jStore(ConnectionOwner, PredictionWriter, Loadable, Growable):
    """A graph in Neo4j. It connects on first use, and keeps no copy of the graph.

    It has all the methods of a `Graph`, and a `RankModel` can grow it. The string ``"neo4j:NAME"``
    is equivalent to ``Neo4jStore("NAME")`` wherever a graph or a store is accepted.

    Parameters
    ----------
    name : str
        Identifies the graph in the database. A leading ``neo4j:`` and surrounding whitespace are
        removed.
    uri : str, optional
        By default NEO4J_URI, or else the server that ``rankgrowth neo4j up`` started.
    auth : tuple of str, optional
        A user name and password; by default NEO4J_USERNAME and NEO4J_PASSWORD.
    database : str, optional
        By default NEO4J_DATABASE, or else the server's default.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> store = rg.Neo4jStore("neo4j:web")
    >>> store
    Neo4jStore('neo4j:web')

    With a server running:

    >>> graph = rg.grow(1000, rng=7, store=store)  # doctest: +SKIP
    >>> store.rank(store.top(1))  # doctest: +SKIP
    array([1])
    """

    def __init__(
        self,
        name: str,
        uri: str | None = None,
        auth: Auth | None = None,
        database: str | None = None,
    ) -> None:
        self._connection = Connection(uri, auth, database)
        self._name_argument, self._reader = name, Reader(self._connection, name)
        self._writer: Writer | None = None

    def __repr__(self) -> str:
        return f"Neo4jStore({self._name_argument!r})"

    @property
    def name(self) -> str:
        """The name that the graph is stored under."""
        return self._reader.name

    def exists(self) -> bool:
        """Whether a readable graph has this name. An unfinished load does not count."""
        return "ready" in catalogue.read_states(self._connection, self.name)

    def query(self, cypher: str, /, *, write: bool = False, **parameters: Any) -> pandas.DataFrame:
        """Run a Cypher query, with ``$graph`` bound to the `graph` property of this graph's nodes.

        Parameters
        ----------
        cypher : str
            The query.
        write : bool
            Allow the query to modify the database. Otherwise the server rejects a write.
        **parameters
            Values for the query's other ``$names``.

        Returns
        -------
        pandas.DataFrame
            A row for each record.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> hubs = "MATCH (n:RankNode {graph: $graph}) WHERE n.degree > $k RETURN n.id AS id"
        >>> rg.Neo4jStore("web").query(hubs, k=50)  # doctest: +SKIP
        """
        header = self._reader.read_unchecked(read_queries.HEADER)[0]
        values = {"graph": header.graph} | parameters
        try:
            table: pandas.DataFrame = self._connection.run_user_query(cypher, values, write)
        except OSError as error:
            if get_status_code(error).endswith(".AccessMode"):
                raise PermissionError("a query that writes requires write=True") from None
            if ".Statement." in get_status_code(error):
                raise ValueError(str(error)) from None
            raise
        return table

    def load(self, graph: Readable, *, replace: bool = False, offline: bool = False) -> None:
        """Store a copy of a graph. It is invisible to readers until the load is complete.

        Parameters
        ----------
        graph : Graph or store
            The graph to copy.
        replace : bool
            Replace the graph of this name. Otherwise an existing graph raises `FileExistsError`.
        offline : bool
            Use Neo4j's importer, which is faster for millions of edges. The local server must be
            stopped and empty, and is started at the end.
        """
        if offline:
            bulk_load.load_offline(
                self._connection, self._reader.normalised_name, to_memory_graph(graph)
            )
        else:
            bulk_load.load_graph(
                self._connection, self.name, to_memory_graph(graph), replace, defer_replace=False
            )
        self._reader.state, self._writer = "ready", None

    def drop(self, *, unfinished: bool = False) -> None:
        """Delete the graph. Nodes and relationships that you added or annotated are kept.

        Parameters
        ----------
        unfinished : bool
            Keep the graph, and delete only the data of an interrupted load, replacement or drop.

        Raises
        ------
        FileNotFoundError
            If no graph, finished or unfinished, has this name.
        """
        if not catalogue.read_states(self._connection, self.name):
            raise self._reader.build_missing_error()
        self._writer = None
        states = ["loading", "replacing", *([] if unfinished else ["ready"])]
        drop.drop_graphs(self._connection, self.name, *states)

    def browser_link(self, query: str | None = None, *, node: Any = None, time: Any = None) -> str:
        """Return the URL of Neo4j Browser, with one of the built-in queries filled in.

        Parameters
        ----------
        query : str, optional
            Its title. By default "first"; or "neighbourhood" given a node, "before" given a time.
        node : int or str, optional
            The node label for "rank", "neighbourhood", "walk", "history" and "targets". By default
            10, or the first node if no node has that label.
        time : number, date or str, optional
            The time for "before".

        Returns
        -------
        str
        """
        default = "neighbourhood" if node is not None else "first" if time is None else "before"
        header = self._reader.read_header()
        text = browser.render_query(
            self._connection, self.name, header, self, query or default, node, time
        )
        return browser.build_url(self._connection, text)

    def begin(
        self, metadata: Mapping[str, Any], *, initial: Readable | None = None, replace: bool = False
    ) -> None:
        graph = growable.create_initial_graph(metadata, initial)
        self._reader.state = bulk_load.load_graph(
            self._connection, self.name, graph, replace, defer_replace=True
        )
        self.reopen(graph.metadata)

    def find_run(self) -> None:
        self._reader.state, self._writer = "replacing", None

    def reopen(self, metadata: Mapping[str, Any]) -> None:
        self._writer = Writer(
            self._connection, self.name, self._reader.read_header(), self, metadata
        )

    def rank_by(self, prestige: StoreOrder) -> None:
        self._get_writer().rank_by(prestige, self)

    @property
    def max_in_degree(self) -> int:
        return self._get_latest_header().max_in_degree

    def prestige(self, nodes: Nodes) -> Floats:
        return np.array(self._read_per_node(read_queries.PRESTIGES, nodes), np.float64)

    def get_tie_class(self, position: int) -> tuple[int, int]:
        return self._query_position(position)[:2]

    def get_node_at(self, position: int) -> int:
        return self._query_position(position)[2]

    def add_nodes(
        self, counts: Ints, targets: Nodes, attributes: AttributeChanges | None = None
    ) -> AddNodesResult:
        writer = self._get_writer()
        counts, numbers = growable.check_targets(counts, targets, writer.header.nodes)
        return writer.add_nodes(self, counts, numbers, None, attributes or {})

    def add_nodes_by_rank(
        self, counts: Ints, ranks: Ints, ties: Floats, attributes: AttributeChanges | None = None
    ) -> AddNodesResult:
        writer = self._get_writer()
        counts, ranks, ties = growable.check_ranks(counts, ranks, ties, writer.header.nodes)
        return writer.add_nodes(self, counts, ranks - 1, ties, attributes or {})

    def _query_position(self, position: int) -> tuple[int, int, int]:
        writer = self._get_writer()
        return writer.query_position(
            check_integer("position", position, 0, writer.header.nodes - 1)
        )

    def _get_writer(self) -> Writer:
        if self._writer is None:
            raise ValueError("the store is not open for writing: call begin() or reopen() first")
        return self._writer

    def _get_latest_header(self) -> Header:
        """Use the writer's cached header during a run: a model reads counts many times a step."""
        return (self._writer and self._writer.running_header) or self._reader.read_header()
