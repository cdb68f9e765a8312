"""Read queries. Each returns [header, count_mismatch, result], or no row for a missing graph."""

from rankgrowth.graphstore.neo4j.cypher.patterns import (
    IS_DEFAULT_LABEL,
    NODES_IN_RANGE,
    PLAN_ONCE,
    build_index_scan,
    build_index_seek,
    build_time_expression,
)
from rankgrowth.graphstore.neo4j.schema import NEIGHBOURS_PER_PAGE

# The database's node and edge counts minus the headers' totals, and whether a graph is being loaded
# or dropped. The counts come from Neo4j's count store, so no node is visited.
_COUNT_MISMATCH = """CALL () {
    MATCH (any:RankGraph)
    WITH any, toInteger(coalesce(any.state, 'loading') <> 'loading') AS is_complete
    RETURN sum(is_complete * any.nodes) AS nodes, sum(is_complete * any.arcs) AS edges,
        min(is_complete) = 0 AS is_busy
}
CALL () { MATCH (n:RankNode) RETURN count(n) AS all_nodes }
CALL () { MATCH ()-[edge:LINKS_TO]->() RETURN count(edge) AS all_edges }
WITH g, [all_nodes - nodes, all_edges - edges, is_busy] AS count_mismatch"""


def _build_read_query(result: str) -> str:
    return f"""{PLAN_ONCE} MATCH (g:RankGraph {{name: $name, state: $state}})
    {_COUNT_MISMATCH}
    WITH g, count_mismatch, g.graph AS graph
    WITH g, count_mismatch, {result} AS result
    RETURN [properties(g), count_mismatch, result]"""


HEADER = _build_read_query("null")

RECOUNT = _build_read_query(f"""COLLECT {{
    {NODES_IN_RANGE}
    WITH COUNT {{ (n)-[:LINKS_TO]->() }} AS out_degree
    WITH count(*) AS nodes, sum(out_degree) AS edges
    RETURN [nodes, edges]
}}""")

NODE_COLUMN = _build_read_query(f"""COLLECT {{
    {NODES_IN_RANGE}
    RETURN coalesce(n[$property], $default) ORDER BY n.graph, n.id
}}""")

# Most nodes have the same keys, so the managed keys are removed once for each group of nodes.
ATTRIBUTES = _build_read_query(f"""COLLECT {{
    {NODES_IN_RANGE}
    WITH keys(n) AS keys, collect(n) AS group
    UNWIND [key IN keys WHERE NOT key IN $managed_keys] AS key
    UNWIND group AS n
    WITH n, key WHERE NOT ({IS_DEFAULT_LABEL})
    WITH key, collect(n.id) AS nodes, collect(n[key]) AS values
    RETURN [key, nodes, values]
}}""")

# Skip a grown node's birth if it equals the node number, since it is not explicit.
BIRTHS = _build_read_query(f"""COLLECT {{
    {NODES_IN_RANGE} AND n.birth IS NOT NULL AND NOT (g.grown AND n.birth = n.id)
    RETURN [n.id, {build_time_expression("n.birth")}]
}}""")

ANY_TIME = "CALL db.propertyKeys() YIELD propertyKey WHERE propertyKey = 'time' RETURN true"

TIMES = _build_read_query(f"""COLLECT {{
    {NODES_IN_RANGE}
    MATCH (n)-[edge:LINKS_TO]->(target) WHERE edge.time IS NOT NULL AND target.graph = graph
    RETURN [n.id, target.id, {build_time_expression("edge.time")}]
}}""")

EDGE_PAGES = _build_read_query(f"""COLLECT {{
    {build_index_scan("RankArcs", "page")} WHERE $first <= n.page < $stop
    RETURN n.ends ORDER BY n.graph, n.page
}}""")

EVENT_PAGES = _build_read_query(f"""COLLECT {{
    {build_index_scan("RankEvents", "page")} WHERE $first <= n.page < $stop
    RETURN [n.ends, n.times] ORDER BY n.graph, n.page
}}""")

HISTOGRAM = _build_read_query(f"""COLLECT {{
    {build_index_scan("RankNode", "degree")} WHERE n.degree >= 0
    WITH n.degree AS degree, count(*) AS nodes
    RETURN [degree, nodes]
}}""")

TOP = _build_read_query(f"""COLLECT {{
    {build_index_scan("RankNode", "degree")} WHERE n.degree >= 0
    RETURN n.id ORDER BY n.graph DESC, n.degree DESC, n.id LIMIT $k
}}""")

NODE_NUMBERS = _build_read_query(f"""[label IN $labels | coalesce(COLLECT {{
    {build_index_seek("node", "RankNode", label="label")} RETURN node.id
}}[0], -1)]""")

COUNT_GREATER_DEGREES = _build_read_query(
    f"""COUNT {{ {build_index_scan("RankNode", "degree")} WHERE n.degree > $degree }}"""
)


def _build_per_node_query(result: str) -> str:
    node = build_index_seek("node", "RankNode", id="id")
    return _build_read_query(f"COLLECT {{ UNWIND $nodes AS id {node} RETURN {result} }}")


PROPERTY = _build_per_node_query("node[$property]")

HAS_EDGE_TO = _build_per_node_query(f"""EXISTS {{
    {build_index_seek("target", "RankNode", id="$target")} MATCH (node)-[:LINKS_TO]->(target)
}}""")

PRESTIGES = _build_per_node_query("""CASE g.ranking
    WHEN 'age' THEN -id WHEN 'degree' THEN node.in_degree ELSE coalesce(node.fitness, -Infinity)
END""")

NEIGHBOUR_PAGES = _build_per_node_query(f"""[coalesce(node.neighbours, [])] + COLLECT {{
    UNWIND range(1, (node.degree - 1) / {NEIGHBOURS_PER_PAGE}) AS page
    {build_index_seek("page_node", "RankNeighbours", node="id", page="page")}
    RETURN page_node.neighbours
}}""")

# The walk steps that `Walkable.walk_from` defines, from `node`, with the uniform variate `u`.


def _build_neighbour_lookup(index: str, name: str) -> str:
    """Bind `name` to the neighbour at `index`, or to the node itself if it is isolated."""
    size, page = NEIGHBOURS_PER_PAGE, f"page_of_{name}"
    seek = build_index_seek(page, "RankNeighbours", node="current", page=f"({index}) / {size}")
    return f"""OPTIONAL {seek}
    WITH *, coalesce(coalesce({page}, node).neighbours[({index}) % {size}], current) AS {name}"""


_STEPS = {
    "simple": f"""
        {_build_neighbour_lookup("toInteger(u * degree)", "next")}
        RETURN next""",
    "metropolis": f"""
        WITH *, u * degree AS x
        {_build_neighbour_lookup("toInteger(x)", "proposal")}
        {build_index_seek("proposed", "RankNode", id="proposal")}
        RETURN CASE WHEN (x - floor(x)) * proposed.degree < degree
            THEN proposal ELSE current END""",
    "non_backtracking": f"""
        WITH *, degree > 1 AND path[-2] >= 0 AS skips_previous
        WITH *, toInteger(u * (degree - toInteger(skips_previous))) AS i
        {_build_neighbour_lookup("i", "candidate")}
        {_build_neighbour_lookup("i + toInteger(skips_previous AND candidate >= path[-2])", "next")}
        RETURN next""",
}

# Appending to a list copies it, so the walk is stored in short blocks. Each block begins with the
# last two nodes of the previous block.
WALKS = {
    kind: _build_read_query(f"""
    reduce(blocks = [[$previous, $start]], uniforms IN $blocks | blocks + [
        reduce(path = blocks[-1][-2..], u IN uniforms | path + COLLECT {{
            {build_index_seek("node", "RankNode", id="path[-1]")}
            WITH node, path[-1] AS current, node.degree AS degree
            {step}
        }})
    ])[1..]""")
    for kind, step in _STEPS.items()
}
