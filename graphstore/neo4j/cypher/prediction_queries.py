"""Queries that replace a graph's table of predictions. A table without `state` awaits deletion."""

from rankgrowth.graphstore.neo4j.cypher.patterns import (
    LOCK_HEADER,
    PLAN_ONCE,
    build_index_scan,
    build_index_seek,
)

_TABLES = f"{build_index_scan('RankTable', 'table')} WHERE n.table >= 0"
_LOCK_GRAPH = f"{PLAN_ONCE} {LOCK_HEADER} WHERE g.state = 'ready'"
_DISCARD = f"CALL (graph) {{ {_TABLES} AND n.kind = $kind AND n.state = $state REMOVE n.state }}"

# These return no row if the graph was dropped, or another writer has discarded the table.
TABLE_GUARD = f"""{_LOCK_GRAPH}
{build_index_seek("own", "RankTable", table="$table")} WHERE own.state = 'loading'"""
CREATE_TABLE = f"""{_LOCK_GRAPH} {_DISCARD}
CREATE (:RankTable {{graph: graph, table: $table, kind: $kind, state: $state, horizon: $horizon}})
RETURN true"""
PUBLISH_TABLE = f"{TABLE_GUARD} {_DISCARD} SET own.state = $state RETURN true"

TABLE_HEADERS = "MATCH (n:RankTable {graph: $graph}) RETURN properties(n)"
# If $node is not null, the table must have a row for that node.
HAS_TABLE = """MATCH (t:RankTable {graph: $graph, kind: $kind, state: 'ready'})
WHERE $node IS NULL OR EXISTS { (:RankPrediction {graph: $graph, table: t.table, node: $node}) }
RETURN true"""
DELETE_ROWS = f"""{PLAN_ONCE} WITH $graph AS graph
{build_index_scan("RankPrediction", "table", "node")} WHERE n.table = $table AND n.node >= 0
WITH n LIMIT $limit DETACH DELETE n RETURN count(*)"""
DELETE_TABLE = "MATCH (n:RankTable {graph: $graph, table: $table}) DETACH DELETE n"
