"""Bulk write queries. Each returns no row if another writer has taken over the graph."""

from rankgrowth.graphstore.neo4j.cypher.patterns import PLAN_ONCE, SET_PROPERTIES

CREATE_STAGING_HEADER = """
MERGE (g:RankGraph {name: $name, state: 'loading'}) ON CREATE SET g += $header RETURN g.graph"""

LOADING_GUARD = f"""{PLAN_ONCE} MATCH (g:RankGraph {{graph: $graph}}) WHERE g.state = 'loading'
WITH g, $graph AS graph"""

SET_NODE_PROPERTIES = f"{LOADING_GUARD} {SET_PROPERTIES} SET g.attributes = $attributes RETURN true"


def build_create_nodes(guard: str, label: str, columns: list[str], *constants: str) -> str:
    """Build a query that creates $rows nodes from parallel lists, and returns internal ids."""
    values = {name: f"${name}[row]" for name in columns} | {name: f"${name}" for name in constants}
    properties = ", ".join(f"{name}: {value}" for name, value in values.items())
    return f"""{guard}
    UNWIND range(0, $rows - 1) AS row
    CREATE (n:{label} {{graph: graph, {properties}}})
    WITH collect(id(n)) AS ids WHERE size(ids) > 0
    RETURN ids"""


def build_create_edges(time_type: str | None) -> str:
    """Build a query that joins $sources to $targets by internal id, with $times of `time_type`."""
    property_maps = {
        "numbers": "{time: $times[row]}",
        "dates": "{time: localdatetime($times[row])}",
    }
    return f"""{LOADING_GUARD}
    UNWIND range(0, size($sources) - 1) AS row
    MATCH (source) WHERE id(source) = $sources[row]
    MATCH (target) WHERE id(target) = $targets[row]
    CREATE (source)-[:LINKS_TO {property_maps[time_type] if time_type else ""}]->(target)
    WITH count(*) AS edge_count WHERE edge_count = size($sources)
    RETURN edge_count"""
