"""The exclusive writer of a growing graph."""

import json
import secrets
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.growable import AddNodesResult, AttributeChanges, StoreOrder
from rankgrowth.graphstore.labels import extend_labels
from rankgrowth.graphstore.memory.degree_order import compute_degree_order
from rankgrowth.graphstore.neo4j import catalogue, drop
from rankgrowth.graphstore.neo4j.connection import Connection, get_status_code
from rankgrowth.graphstore.neo4j.cypher import growth_queries as cypher
from rankgrowth.graphstore.neo4j.cypher.load_queries import build_create_nodes
from rankgrowth.graphstore.neo4j.import_tables import BATCH_ROWS, split_table
from rankgrowth.graphstore.neo4j.properties import to_property_name, to_property_values
from rankgrowth.graphstore.neo4j.schema import Header, get_planned_node_count
from rankgrowth.graphstore.neo4j.score_positions import ScorePlan
from rankgrowth.graphstore.protocols import Readable
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_integer


class Writer:
    """Takes ownership of the graph, so that the next write of any other writer fails.

    Each write checks the writer's token and the expected node count, so it is applied at most once.
    """

    def __init__(
        self,
        connection: Connection,
        name: str,
        header: Header,
        graph: Readable,
        metadata: Mapping[str, Any],
    ) -> None:
        self._connection, self._name, self._header = connection, name, header
        self._token = secrets.token_hex(8)
        self._score_plan: ScorePlan | None = None
        self._undirected = metadata.get("directed") is False
        self._label_offset = 0
        if header.labels != "numbers":
            self._label_offset = (
                int(extend_labels(graph.labels, header.nodes + 1)[-1]) - header.nodes
            )
        self._compute_births = _build_birth_function(graph, header, metadata)
        self._is_synchronised, self._is_owner, self._state = True, True, "replacing"
        planned = get_planned_node_count(metadata)
        changes = {"metadata": json.dumps(dict(metadata)), "planned": planned}
        self._update_header(self._write(cypher.CLAIM, changes=changes))

    @property
    def running_header(self) -> Header | None:
        """The cached header, while this writer owns an unfinished run; otherwise None."""
        self._synchronise()
        return self._header if self._is_owner and not self._header.finished else None

    @property
    def header(self) -> Header:
        self._synchronise()
        if not self._is_owner:
            raise catalogue.build_write_conflict_error(self._name)
        return self._header

    def rank_by(self, prestige: StoreOrder, graph: Readable) -> None:
        if not isinstance(prestige, str):
            plan = ScorePlan(prestige)
            keys = plan.get_sort_keys(np.arange(self.header.nodes))
            self._write_ranking("scores", keys, prestige, plan.build_count_tree(keys))
            self._score_plan = plan
        elif prestige == self.header.ranking and not self.header.scored:
            return
        elif prestige == "age":
            self._write_ranking("age", np.empty(0, np.int64), np.empty(0), {})
        else:
            edges, n_nodes = graph.edges(), self.header.nodes
            sizes = np.bincount(np.bincount(edges[:, 1], minlength=n_nodes))
            classes = {"in_degree": np.arange(len(sizes)), "start": n_nodes - np.cumsum(sizes)}
            sort_keys = np.argsort(compute_degree_order(edges, n_nodes))
            self._write_ranking("degree", sort_keys, np.empty(0), {"RankClass": pa.table(classes)})

    def query_position(self, position: int) -> tuple[int, int, int]:
        """Return the bounds of the tie class at `position`, and the node at `position`."""
        header = self.header
        if header.ranking == "age":
            return position, position + 1, position
        query = cypher.build_position_query(header.ranking)
        rows = self._connection.read(query, position=position, **self._build_parameters(header))
        if not rows:
            raise catalogue.build_write_conflict_error(self._name)
        if None in rows[0]:
            raise catalogue.build_corruption_error(self._name)
        return tuple(rows[0])

    def add_nodes(
        self,
        graph: Readable,
        counts: Ints,
        positions: Ints,
        ties: Floats | None,
        attributes: AttributeChanges,
    ) -> AddNodesResult:
        """Add nodes with edges to `positions`: rank positions, or node numbers without `ties`."""
        old_header = self.header
        nodes = np.arange(len(counts)) + old_header.nodes
        sources = np.repeat(np.arange(len(counts)), counts)
        last = old_header.nodes + len(nodes) - 1
        properties = [
            (check_integer("node number", node, 0, last), _as_properties(values))
            for node, values in attributes.items()
        ]
        names = [*old_header.attributes, *(name for _, values in properties for name in values)]
        self._is_synchronised = False  # if interrupted, read the outcome from the server
        try:
            rows = self._connection.write_idempotent(
                cypher.build_add_nodes(old_header.ranking, ties is not None),
                starts=[0, *np.cumsum(counts).tolist()],
                sources=sources.tolist(),
                positions=positions.tolist(),
                ties=[] if ties is None else ties.tolist(),
                properties=properties,
                attributes=list(dict.fromkeys(names)),
                undirected=int(self._undirected),
                **self._build_parameters(old_header),
                **self._build_node_properties(old_header, nodes),
            )
        except OSError as error:
            if get_status_code(error).endswith("ArithmeticError"):
                raise catalogue.build_corruption_error(self._name) from None
            raise
        if rows:
            self._update_header(rows[0][0])
            targets, in_degrees = np.array(rows[0][1:], np.int64)
        else:  # either another writer took over, or this was a retry of a committed write
            if self.header.nodes != old_header.nodes + len(nodes):
                raise catalogue.build_write_conflict_error(self._name)
            targets = graph.edges()[old_header.arcs :, 1].astype(np.int64)
            in_degrees = graph.in_degrees()[targets]
        max_in_degrees = counts * self._undirected
        np.maximum.at(max_in_degrees, sources, in_degrees - _count_later_duplicates(targets))
        return AddNodesResult(
            targets, np.maximum.accumulate(np.maximum(max_in_degrees, old_header.max_in_degree))
        )

    def _build_parameters(self, header: Header) -> dict[str, Any]:
        """Return the query parameters that check ownership and search the ranking."""
        if header.ranking == "changing" or (header.ranking == "scores" and not self._score_plan):
            raise ValueError("the store has no current ranking: call rank_by() before adding nodes")
        return self._build_guard() | {"widths": self._score_plan.widths if self._score_plan else []}

    def _build_node_properties(self, header: Header, nodes: Ints) -> dict[str, list[Any]]:
        """Return the new nodes' properties. Nodes past the end of a list get no value."""
        labels = (nodes + self._label_offset).tolist()
        plan = self._score_plan if header.ranking == "scores" else None
        sort_keys = plan.get_sort_keys(nodes) if plan else nodes
        return {
            "births": self._compute_births(nodes),
            "labels": list(map(str, labels)) if header.labels == "text" else labels,
            "sort_keys": [] if header.ranking == "age" else sort_keys.tolist(),
            "fitnesses": plan.scores[header.nodes :][: len(nodes)].tolist() if plan else [],
        }

    def _write_ranking(
        self, ranking: str, sort_keys: Ints, scores: Floats, auxiliary_tables: dict[str, pa.Table]
    ) -> None:
        """Store the sort keys and scores. Nodes past the end of either array get no value."""
        n_nodes, managed_keys = self.header.nodes, self.header.get_managed_properties()
        bounds = [(i, min(i + BATCH_ROWS, n_nodes)) for i in range(0, n_nodes, BATCH_ROWS)]
        # Move user properties with these names to their escaped attribute names.
        for old in {"place", "fitness"} - set(managed_keys):
            for first, stop in bounds:
                new = to_property_name(old)
                self._write(cypher.MOVE_PROPERTY, first=first, stop=stop, old=old, new=new)
        self._set_header(ranking="changing")
        for first, stop in bounds:
            self._write(
                cypher.SET_SORT_KEYS,
                first=first,
                stop=stop,
                sort_keys=sort_keys[first:stop].tolist(),
                fitnesses=scores[first:stop].tolist(),
            )
        for label in "RankClass", "RankTally":
            while self._write(cypher.build_auxiliary_delete(label), limit=BATCH_ROWS) == BATCH_ROWS:
                pass
        for label, table in auxiliary_tables.items():
            query = build_create_nodes(cypher.WRITER_GUARD, label, table.column_names)
            for batch in split_table(table):
                self._write(query, rows=len(batch), **batch.to_pydict())
        self._set_header(ranking=ranking, scored=ranking == "scores")

    def _set_header(self, **changes: object) -> None:
        self._update_header(self._write(cypher.SET_HEADER, changes=changes))

    def _build_guard(self) -> dict[str, Any]:
        return {"graph": self._header.graph, "node": self._header.nodes, "writer": self._token}

    def _write(self, query: str, **parameters: Any) -> Any:
        self._is_synchronised = False
        if not (rows := self._connection.write(query, **self._build_guard(), **parameters)):
            raise catalogue.build_write_conflict_error(self._name)
        self._is_synchronised = True
        return rows[0]

    def _synchronise(self) -> None:
        """Read the header from the server if the outcome of the last write is unknown."""
        if not self._is_synchronised:
            rows = self._connection.write_idempotent(
                cypher.READ_LOCKED_HEADER, graph=self._header.graph
            )
            self._is_synchronised, self._is_owner = True, False
            if rows:
                self._update_header(rows[0])

    def _update_header(self, properties: dict[str, Any]) -> None:
        """Cache a header from the server. If a replacement has finished, delete the old graph."""
        self._header = catalogue.parse_header(properties)
        self._is_synchronised, self._is_owner = True, properties.get("writer") == self._token
        old_state, self._state = self._state, properties.get("state", "")
        if (old_state, self._state) == ("replacing", "ready"):
            drop.drop_graphs(self._connection, self._name)


def _as_properties(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {to_property_name(name): value for name, value in attributes.items()}


def _build_birth_function(
    graph: Readable, header: Header, metadata: Mapping[str, Any]
) -> Callable[[Ints], list[Any]]:
    """Return a function that maps the numbers of new nodes to their births."""
    births = None
    if metadata.get("first_creator"):
        times, explicit = graph.explicit_times, graph.explicit_births
        if times is not None or explicit is not None:
            extended_graph = Graph.from_validated(
                graph.edges(), header.nodes + 2, times=times, births=explicit, metadata=metadata
            )
            births = extended_graph.births()
    if births is None:
        return lambda nodes: nodes.tolist() if header.grown or "first_creator" in metadata else []
    first, time_step = births[-2], births[-1] - births[-2]
    return lambda nodes: to_property_values(first + time_step * (nodes - header.nodes))


def _count_later_duplicates(values: Ints) -> Ints:
    """For each element, count the later elements that equal it."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), np.int64)
    counts[order] = values[order].searchsorted(values[order], "right") - np.arange(len(values)) - 1
    return counts
