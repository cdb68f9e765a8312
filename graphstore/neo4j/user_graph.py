"""Read-only access to a Neo4j graph that rankgrowth did not write."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.labels import parse_integer_label, validate_labels
from rankgrowth.graphstore.neo4j.connection import Auth, Connection, ConnectionOwner
from rankgrowth.graphstore.neo4j.cypher.patterns import build_time_expression
from rankgrowth.graphstore.neo4j.properties import as_column
from rankgrowth.graphstore.neo4j.quoting import quote_name
from rankgrowth.graphstore.timestamps import as_times

_KEY_TYPES = (int, float, str)
_START_CANDIDATES = 1_000
_MAX_SAMPLED_EDGES = 100_000  # relationships scanned for the names that an error suggests
_MAX_NAMES_SHOWN = 20


class Neo4jGraph(ConnectionOwner):
    """Any graph in Neo4j, to crawl, read, walk or infer from. Nothing is ever written to it.

    A crawl queries only the nodes that it visits, and ignores direction. Any other use reads the
    whole graph into memory, with the nodes' properties as attributes.

    Parameters
    ----------
    label : str, optional
        Only nodes with this label; by default, all.
    relationship : str or list of str, optional
        Only relationships of these types, also written ``"KNOWS|LIKES"``; by default, all.
    key : str
        The property that identifies a node: a unique number or string.
    uri, auth, database
        As for `Neo4jStore`.
    time : str, optional
        The property with a relationship's creation time: a number, a date, or ISO 8601 text.
    birth : str, optional
        The property with a node's arrival time, of the same types.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> people = rg.Neo4jGraph("Person", ["KNOWS", "LIKES"], key="name", time="since")
    >>> people
    <Neo4jGraph: (:`Person`)-[KNOWS|LIKES]-(:`Person`) by `name`>

    With a server running:

    >>> rg.estimate(people, start="ann").rank(10)  # doctest: +SKIP
    >>> rg.infer(people).best  # doctest: +SKIP
    """

    def __init__(
        self,
        label: str | None = None,
        relationship: str | Iterable[str] | None = None,
        key: str = "id",
        uri: str | None = None,
        auth: Auth | None = None,
        database: str | None = None,
        *,
        time: str | None = None,
        birth: str | None = None,
    ) -> None:
        self._label = "" if label is None else ":" + quote_name(_validate_name("label", label))
        is_list = isinstance(relationship, Iterable) and not isinstance(relationship, str)
        names: Any = relationship if is_list else [] if relationship is None else [relationship]
        self._types = [_validate_name("relationship", name) for name in names]
        self._key_name, self._key = key, quote_name(_validate_name("key", key))
        self._time, self._birth = time, birth
        self._connection = Connection(uri, auth, database)
        # Without an index, a lookup by key is a scan. With this cache, only the first one is.
        self._element_ids: dict[Hashable, str] = {}

    def __repr__(self) -> str:
        types = "|".join(self._types)
        return f"<Neo4jGraph: ({self._label})-[{types}]-({self._label}) by {self._key}>"

    def get_neighbour_labels(self, labels: Sequence[Hashable]) -> list[list[Hashable]]:
        """Return each node's neighbour keys in ascending order, numbers before strings."""
        neighbours: dict[Hashable, list[Hashable]] = {}
        if all(label in self._element_ids for label in labels):
            neighbours = self._query_neighbours(
                "elementId(n) IN $values", [self._element_ids[k] for k in labels]
            )
        if not neighbours.keys() >= set(labels):
            neighbours = self._query_neighbours(
                f"n.{self._key} IN $values", list(filter(_can_be_key, labels))
            )
        for label in labels:
            if label not in neighbours:
                raise self._build_unknown_key_error(label)
        return [neighbours[label] for label in labels]

    def get_any_label(self) -> Hashable:
        """Return a high-degree node, which is likely to be in the largest component."""
        keys = self._connection.read(
            f"""MATCH (n{self._label}) WHERE n.{self._key} IS NOT NULL
                AND EXISTS {{ (n)-[{self._type}]-(other{self._label}) WHERE other <> n }}
            WITH n LIMIT {_START_CANDIDATES}
            RETURN n.{self._key} AS key
            ORDER BY COUNT {{ (n)-[{self._type}]-() }} DESC, key LIMIT 1
            """
        )
        if not keys:
            raise self._build_no_match_error()
        return self._validate_key(keys[0])

    def find(self, text: str) -> Hashable:
        """Return the stored key, a string or an integer, that `text` represents."""
        keys = self._find_stored_keys(
            [key for key in (text, parse_integer_label(text)) if key is not None]
        )
        if len(keys) != 1:
            raise (
                self._build_duplicate_error(text) if keys else self._build_unknown_key_error(text)
            )
        return self._validate_key(keys[0])

    def count_nodes(self) -> int:
        """Count the nodes that have the label."""
        return int(self._connection.read(f"MATCH (n{self._label}) RETURN count(n)")[0])

    def get_node_values(self, name: str, labels: Sequence[Hashable]) -> list[Any]:
        """Return each node's property `name` (None if absent), or its in-degree for "in_degree"."""
        in_degree = f"""COUNT {{
            MATCH (n)<-[{self._type}]-(other{self._label}) WHERE other <> n
            RETURN DISTINCT other
        }}"""
        value = in_degree if name == "in_degree" else "n[$name]"
        query = f"""MATCH (n{self._label}) WHERE n.{self._key} IN $keys
            RETURN [n.{self._key}, {value}]"""
        keys = list(filter(_can_be_key, labels))
        values = dict(self._connection.read(query, keys=keys, name=name))
        return [values.get(label) for label in labels]

    def to_graph(self, time: str | Literal[False] | None = None, birth: str | None = None) -> Graph:
        """Read the whole graph into memory, as `rankgrowth.read` does.

        Parameters
        ----------
        time, birth : str, optional
            Override the constructor's `time` and `birth`. With ``time=False``, no times are read.

        Returns
        -------
        Graph
            Its nodes are sorted by key, and its edges have the relationships' directions.
        """
        time, birth = None if time is False else time or self._time, birth or self._birth
        time_expression = (
            "null"
            if time is None
            else build_time_expression(f"edge.{quote_name(_validate_name('time', time))}")
        )
        # Without a label, a node with no key and no relationship is unrelated data.
        rows = self._connection.read(
            f"""MATCH (n{self._label})
            WHERE $labelled OR n.{self._key} IS NOT NULL
                OR EXISTS {{ (n)-[{self._type}]-() }}
            RETURN [properties(n), COLLECT {{
                MATCH (n)-[edge{self._type}]->(other{self._label})
                RETURN [other.{self._key}, {time_expression}]
            }}]""",
            labelled=bool(self._label),
        )
        keys = [self._validate_key(node.pop(self._key_name, None)) for node, _ in rows]
        order = sorted(range(len(keys)), key=lambda row: _get_sort_key(keys[row]))
        numbers: dict[Hashable, int] = {}
        for number, row in enumerate(order):
            if numbers.setdefault(keys[row], number) != number:
                raise self._build_duplicate_error(keys[row])
        edges, times = [], []
        for number, row in enumerate(order):
            # A node created during the query can be a target without having a row.
            out_edges = [(numbers[key], value) for key, value in rows[row][1] if key in numbers]
            for target, value in sorted(out_edges, key=lambda edge: edge[0]):
                edges.append((number, target))
                times.append(value)
        attributes = _build_columns([rows[row][0] for row in order])
        if birth is not None and birth not in attributes:
            raise ValueError(
                f"no node has the property {birth!r} (birth=); "
                f"the properties are {_format_names(attributes)}"
            )
        if time is not None and all(value is None for value in times):
            names_in_use = self._sample_names(f"[edge{self._type}]", "UNWIND keys(edge) AS name")
            raise ValueError(
                f"no relationship has the property {time!r} (time=); "
                f"the properties are {_format_names(names_in_use)}"
            )
        return build_from_numbers(
            np.array(edges, np.int32).reshape(-1, 2),
            len(keys),
            labels=validate_labels(numbers),
            times=None if time is None else as_times(times, f"the values of {time!r}"),
            births=None if birth is None else as_times(attributes.pop(birth), repr(birth)),
            attributes=attributes,
        )

    @cached_property
    def _type(self) -> str:
        """The type pattern. An unmatched type raises, since it would give a one-node crawl."""
        names: list[str] = []
        for type_name in self._types:
            is_union = "|" in type_name and not self._has_relationship(type_name)
            for name in (
                [part.strip(" :") for part in type_name.split("|")] if is_union else [type_name]
            ):
                if not self._has_relationship(name):
                    names_in_use = self._sample_names("[edge]", "WITH type(edge) AS name")
                    if not names_in_use:
                        raise self._build_no_match_error()
                    raise ValueError(
                        f"no relationship of type {name!r} connects nodes ({self._label}); "
                        f"the available types are {_format_names(names_in_use)}"
                    )
                names.append(quote_name(name))
        if not (names or self._has_relationship(None)):
            raise self._build_no_match_error()
        return ":" + "|".join(names) if names else ""

    def _has_relationship(self, name: str | None) -> bool:
        type_pattern = "" if name is None else ":" + quote_name(name)
        query = f"MATCH ({self._label})-[{type_pattern}]->({self._label}) RETURN 1 LIMIT 1"
        return name != "" and bool(self._connection.read(query))

    def _sample_names(self, pattern: str, name_clause: str) -> list[str]:
        return self._connection.read(
            f"""MATCH ({self._label})-{pattern}->({self._label})
            WITH edge LIMIT {_MAX_SAMPLED_EDGES} {name_clause} RETURN DISTINCT name"""
        )

    def _find_stored_keys(self, keys: list[Any]) -> list[Any]:
        return self._connection.read(
            f"MATCH (n{self._label}) WHERE n.{self._key} IN $keys RETURN n.{self._key} LIMIT 2",
            keys=keys,
        )

    def _query_neighbours(
        self, condition: str, values: list[Any]
    ) -> dict[Hashable, list[Hashable]]:
        rows = self._connection.read(
            f"""MATCH (n{self._label}) WHERE {condition}
            RETURN [n.{self._key}, elementId(n), COLLECT {{
                MATCH (n)-[{self._type}]-(other{self._label}) WHERE other <> n
                WITH DISTINCT other
                RETURN [other.{self._key}, elementId(other)]
            }}]""",
            values=values,
        )
        return {
            self._cache_element_id(key, element_id): sorted(
                (self._cache_element_id(*other) for other in others), key=_get_sort_key
            )
            for key, element_id, others in rows
        }

    def _cache_element_id(self, key: Any, element_id: str) -> Hashable:
        label = self._validate_key(key)
        # A changed element id means that the key is duplicated, or the node was recreated.
        if (
            self._element_ids.get(label, element_id) != element_id
            and len(self._find_stored_keys([key])) > 1
        ):
            raise self._build_duplicate_error(label)
        self._element_ids[label] = element_id
        return label

    def _validate_key(self, key: Any) -> Hashable:
        if type(key) not in _KEY_TYPES:
            description = "a missing value" if key is None else f"type {type(key).__name__}"
            raise ValueError(
                f"the key {self._key} must be a number or a string on every node, "
                f"got {description}: choose another key, or a label that excludes such nodes"
            )
        label: Hashable = key
        return label

    def _build_no_match_error(self) -> ValueError:
        labels = self._connection.read("CALL db.labels()")
        return ValueError(
            f"Neo4j has no connected nodes ({self._label}) with the property {self._key}: check "
            f"the label, the relationship type and the key. "
            f"The available labels are {_format_names(labels)}"
        )

    def _build_unknown_key_error(self, label: Hashable) -> ValueError:
        return ValueError(f"Neo4j has no node ({self._label} {{{self._key}: {label!r}}})")

    def _build_duplicate_error(self, label: Hashable) -> ValueError:
        return ValueError(f"key {self._key} is not unique: several nodes have the value {label!r}")


def _validate_name(parameter: str, name: object) -> str:
    if not (isinstance(name, str) and name):
        raise ValueError(f"{parameter} must be a non-empty string, got {name!r}")
    return name


def _can_be_key(label: Hashable) -> bool:
    return isinstance(label, str | float) or parse_integer_label(label) is not None


def _get_sort_key(key: Any) -> tuple[bool, Any]:
    return type(key) is str, key


def _build_columns(nodes: list[dict[str, Any]]) -> dict[str, Any]:
    columns: dict[str, dict[int, Any]] = {}
    for number, properties in enumerate(nodes):
        for name, value in properties.items():
            columns.setdefault(name, {})[number] = value
    return {
        name: as_column(len(nodes), list(columns[name]), columns[name].values(), repr(name))
        for name in sorted(columns)
    }


def _format_names(names: Iterable[str]) -> str:
    sorted_names = sorted(names)
    suffix = ", ..." if len(sorted_names) > _MAX_NAMES_SHOWN else ""
    return ", ".join(map(repr, sorted_names[:_MAX_NAMES_SHOWN])) + suffix or "none"
