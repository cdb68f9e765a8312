"""Queries that list indexes and headers, and that publish, migrate or delete a graph."""

from rankgrowth.graphstore.neo4j.cypher.patterns import (
    IS_USER_PROPERTY,
    LOCK_HEADER,
    NODES_IN_RANGE,
    PLAN_ONCE,
    build_batch_delete,
    build_index_scan,
    build_index_seek,
)

INDEXES = """
SHOW INDEXES YIELD name, state, type, entityType, labelsOrTypes, properties WHERE type <> 'LOOKUP'
RETURN {name: name, state: state, key: [type, entityType] + labelsOrTypes + properties}"""
AWAIT_INDEX = "CALL db.awaitIndex($name, 3600)"
ANY_NODE = "MATCH (n) RETURN 1 LIMIT 1"

HEADERS = """
MATCH (g:RankGraph) WHERE g.version IS NOT NULL AND g.name = coalesce($name, g.name)
RETURN properties(g) ORDER BY g.name, g.state"""

DISCARD = f"{LOCK_HEADER} WHERE g.state = $state REMOVE g.state, g.writer"

# Set the graph's state to $new_state, and discard graphs of that name in $replaced_states.
PUBLISH = f"""{LOCK_HEADER} WHERE g.state = 'loading'
WITH g, COLLECT {{
    MATCH (old:RankGraph {{name: g.name}}) WHERE old.state IN $replaced_states RETURN old
}} AS replaced
WHERE replaced = [] OR $replace
FOREACH (old IN replaced | REMOVE old.state, old.writer)
SET g.state = $new_state
RETURN true"""

# Version 0.1.0 wrote no `timed`.
LACKS_LABELS = f"""MATCH (g:RankGraph {{graph: $graph}}) WHERE g.timed IS NULL WITH $graph AS graph
{build_index_seek("n", "RankNode", id="0")} WHERE n.label IS NULL RETURN true"""

ADD_LABELS = f"""{LOCK_HEADER} SET g.grown = g.grown AND NOT ($spurious_births AND $first = 0)
WITH graph {NODES_IN_RANGE}
SET n.label = coalesce(n.label, n.id)
WITH n WHERE $spurious_births AND n.birth = n.id
REMOVE n.birth"""

_TIMES = f"""WITH $graph AS graph
{build_index_scan("RankNode", "id")} WHERE n.id >= 0
UNWIND [n.birth] + [(n)-[edge:LINKS_TO]->() | edge.time] AS time
WITH time WHERE time IS NOT NULL"""
TYPE_OF_TIME = f"{_TIMES} RETURN valueType(time) LIMIT 1"
# A time of 0 often means "unknown", so it does not count as the first.
POSITIVE_TIME_RANGE = f"{_TIMES} AND time > 0 RETURN [min(time), max(time)]"


def build_time_range_check(limit: str, time_format: str) -> str:
    """Return the first and last edge time as text, and whether each is before `limit`."""
    return f"""WITH $graph AS graph {build_index_scan("RankNode", "id")} WHERE n.id >= 0
    MATCH (n)-[edge:LINKS_TO]->()
    WITH min(coalesce(edge.time, n.birth)) AS first, max(coalesce(edge.time, n.birth)) AS last
    UNWIND [first, last] AS time
    RETURN [toString({time_format.format("time")}), time < {limit}]"""


COUNT_ACTIVE_WRITES = """
SHOW TRANSACTIONS YIELD metaData WHERE metaData.rankgrowth = $number RETURN count(*)"""

# Delete one relationship per edge on these pages, except those that the user added or annotated.
# The pages are deleted in the same transaction, so that a retry cannot delete a parallel user edge.
DELETE_EDGES = f"""{PLAN_ONCE} WITH $graph AS graph
{build_index_scan("RankArcs", "page")} WHERE $first <= n.page < $stop
WITH graph, n, n.ends AS endpoints
CALL (graph, endpoints) {{
    UNWIND range(0, size(endpoints) - 1, 2) AS i
    {build_index_seek("source", "RankNode", id="endpoints[i]")}
    {build_index_seek("target", "RankNode", id="endpoints[i + 1]")}
    CALL (source, target) {{
        MATCH (source)-[edge:LINKS_TO]->(target)
        WHERE all(key IN keys(edge) WHERE key IN $managed_keys)
        RETURN edge LIMIT 1
    }}
    DELETE edge
}}
DETACH DELETE n
RETURN sum(size(endpoints)) / 2"""


def _build_delete_or_release(label: str) -> str:
    """Delete `n`. If it has user labels, properties or relationships, only remove `label`."""
    return f"""
    WITH n, size(labels(n)) > 1 OR COUNT {{ (n)--() }} > 0
        OR any(key IN keys(n) WHERE {IS_USER_PROPERTY}) AS has_user_data
    FOREACH (_ IN CASE WHEN has_user_data THEN [1] END | REMOVE n:{label} SET n += $changes)
    FOREACH (_ IN CASE WHEN NOT has_user_data THEN [1] END | DELETE n)
    RETURN sum(toInteger(has_user_data))"""


DELETE_NODES = (
    f"{PLAN_ONCE} WITH $graph AS graph {NODES_IN_RANGE} {_build_delete_or_release('RankNode')}"
)
DELETE_HEADER = f"MATCH (n:RankGraph {{graph: $graph}}) {_build_delete_or_release('RankGraph')}"


def build_auxiliary_delete(label: str) -> str:
    return f"{PLAN_ONCE} WITH $graph AS graph {build_batch_delete(label)}"
