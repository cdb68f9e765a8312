"""Queries that grow a graph. Each returns no row if another writer has taken it over."""

from functools import cache

from rankgrowth.graphstore.neo4j.cypher.patterns import (
    LOCK_HEADER,
    NODES_IN_RANGE,
    PLAN_ONCE,
    SET_PROPERTIES,
    build_batch_delete,
    build_index_seek,
)
from rankgrowth.graphstore.neo4j.schema import (
    CLASS_STRIDE,
    COUNT_TREE_FANOUT,
    EDGES_PER_PAGE,
    NEIGHBOURS_PER_PAGE,
)

WRITER_GUARD = f"{PLAN_ONCE} {LOCK_HEADER} WHERE g.writer = $writer AND g.nodes = $node"

# A finished replacement run takes the name from the old graph.
_FINISH_REPLACEMENT = """CALL (g) {
    WITH * WHERE g.finished AND g.state = 'replacing'
    OPTIONAL MATCH (old:RankGraph {name: g.name, state: 'ready'})
    REMOVE old.state, old.writer
    SET g.state = 'ready'
}"""

CLAIM = f"""{LOCK_HEADER} WHERE g.state IN ['ready', 'replacing'] AND g.nodes = $node
SET g += $changes, g.writer = $writer, g.finished = $node >= $changes.planned
WITH g {_FINISH_REPLACEMENT}
RETURN properties(g)"""

# Taking the lock waits for any write whose response was lost.
READ_LOCKED_HEADER = f"{LOCK_HEADER} RETURN properties(g)"

SET_HEADER = f"{WRITER_GUARD} SET g += $changes RETURN properties(g)"

MOVE_PROPERTY = f"""{WRITER_GUARD}
CALL (graph) {{
    {NODES_IN_RANGE} AND n[$old] IS NOT NULL
    SET n[$new] = n[$old], n[$old] = null
}}
RETURN true"""

SET_SORT_KEYS = f"""{WRITER_GUARD}
CALL (graph) {{
    {NODES_IN_RANGE}
    SET n.place = $sort_keys[n.id - $first], n.fitness = $fitnesses[n.id - $first]
}}
RETURN true"""


def build_auxiliary_delete(label: str) -> str:
    return f"{WRITER_GUARD} CALL (graph) {{ {build_batch_delete(label)} }} RETURN deleted"


# The tie class of `position` covers positions lo..hi-1. Its first member's sort key is `base`.
_TIE_CLASS = {
    "degree": f"""
        {build_index_seek("node", "RankNode", place="position")}
        {build_index_seek("class", "RankClass", in_degree="node.in_degree")}
        RETURN {{lo: class.start, base: class.start, hi: coalesce(COLLECT {{
            {build_index_seek("lower_class", "RankClass", in_degree="node.in_degree - 1")}
            RETURN lower_class.start
        }}[0], $node)}}""",
    "scores": f"""
        WITH reduce(span = {{lo: 0, page: 0}}, level IN range(0, size($widths) - 1) | COLLECT {{
            {build_index_seek("tree_node", "RankTally", level="level", page="span.page")}
            WITH tree_node.bounds AS bounds
            WITH bounds, size([bound IN bounds WHERE span.lo + bound <= position]) - 1 AS child
            RETURN {{
                lo: span.lo + bounds[child],
                hi: span.lo + bounds[child + 1],
                page: span.page * {COUNT_TREE_FANOUT} + child
            }}
        }}[0]) AS leaf
        RETURN {{lo: leaf.lo, hi: leaf.hi, base: leaf.page * {CLASS_STRIDE}}}""",
}


_BY_NUMBER = f"""UNWIND positions AS id {build_index_seek("target", "RankNode", id="id")}"""

# The partial shuffle of `Growable`, for one new node. It traces earlier swaps and writes none.
_BY_SCORE = f"""
    WITH *, COLLECT {{ UNWIND positions AS position {_TIE_CLASS["scores"]} }} AS classes
    WITH *, [i IN range(0, size(classes) - 1) |
        classes[i].lo + size([earlier IN positions[..i] WHERE earlier >= classes[i].lo])] AS fronts
    WITH *, [i IN range(0, size(classes) - 1) |
        fronts[i] + toInteger(ties[i] * (classes[i].hi - fronts[i]))] AS selected
    UNWIND range(0, size(classes) - 1) AS i
    WITH graph, classes[i].base - classes[i].lo + reduce(
        offset = selected[i], j IN range(i - 1, 0, -1) |
        CASE offset WHEN selected[j] THEN fronts[j] ELSE offset END) AS sort_key
    {build_index_seek("target", "RankNode", place="sort_key")}"""


@cache
def build_position_query(ranking: str) -> str:
    """Build a read-only query for the tie class of $position, and the node at that position."""
    return f"""{PLAN_ONCE} MATCH (g:RankGraph {{graph: $graph}})
    WHERE g.writer = $writer AND g.nodes = $node
    WITH $graph AS graph, $position AS position
    WITH *, COLLECT {{ {_TIE_CLASS[ranking]} }}[0] AS class
    RETURN [class.lo, class.hi, COLLECT {{
        {build_index_seek("node", "RankNode", place="class.base + position - class.lo")}
        RETURN node.id
    }}[0]]"""


# The fragments below add many nodes in one transaction. New node i is the source of edges
# $starts[i] to $starts[i + 1] - 1, and $sources has each edge's i. The nodes are created first.
# Then the targets are resolved, sequentially if an edge changes the ranking. Finally all edges are
# created together, so that a hub is updated only once.

_CREATE_NODES = """CALL (graph) {
    UNWIND range(0, size($starts) - 2) AS i
    WITH graph, i, $starts[i + 1] - $starts[i] AS out_degree
    CREATE (n:RankNode {
        graph: graph, id: $node + i, degree: out_degree, in_degree: out_degree * $undirected,
        birth: $births[i], label: $labels[i], place: $sort_keys[i], fitness: $fitnesses[i]
    })
    RETURN collect(n) AS new_nodes
}"""

_DEGREE_TARGET_BY_NUMBER = f"""{build_index_seek("target", "RankNode", id="$positions[edge]")}
    {build_index_seek("class", "RankClass", in_degree="target.in_degree")}"""

# Each earlier target of this source has left the front of its class, as in the partial shuffle.
_DEGREE_TARGET_BY_RANK = f"""{build_index_seek("ranked", "RankNode", place="$positions[edge]")}
    {build_index_seek("class", "RankClass", in_degree="ranked.in_degree")}
    OPTIONAL {build_index_seek("lower_class", "RankClass", in_degree="ranked.in_degree - 1")}
    WITH class, coalesce(lower_class.start, $node + $sources[edge]) - class.start AS class_size
    WITH class, class.start + toInteger($ties[edge] * class_size) AS sort_key
    {build_index_seek("target", "RankNode", place="sort_key")}"""

# Swap the target with the first node of its class, making it the last of the next higher class.
_PROMOTE = f"""
    WITH class, target, class.start AS front, target.place AS old_key,
        target.in_degree AS old_degree
    {build_index_seek("first", "RankNode", place="front")}
    SET first.place = old_key, target.place = front, target.in_degree = old_degree + 1
    SET class.start = front + 1
    FOREACH (_ IN CASE WHEN old_degree = g.max_in_degree THEN [1] END |
        CREATE (:RankClass {{graph: graph, in_degree: old_degree + 1, start: 0}})
        SET g.max_in_degree = old_degree + 1)"""

_UPDATE_COUNT_TREE = f"""CALL (graph, source_index) {{
    UNWIND range(0, size($widths) - 1) AS level
    WITH level, $sort_keys[source_index] / {CLASS_STRIDE} / $widths[level] AS child
    WITH level, child / {COUNT_TREE_FANOUT} AS page, child % {COUNT_TREE_FANOUT} AS child
    OPTIONAL {build_index_seek("tree_node", "RankTally", level="level", page="page")}
    WITH *, coalesce(tree_node.bounds, {[0] * (COUNT_TREE_FANOUT + 1)}) AS old_bounds
    WITH *, old_bounds[..child + 1] + [bound IN old_bounds[child + 1..] | bound + 1] AS bounds
    SET tree_node.bounds = bounds
    WITH * WHERE tree_node IS NULL
    CREATE (:RankTally {{graph: graph, level: level, page: page, bounds: bounds}})
}}"""


def _build_target_lookup(ranking: str, by_rank: bool) -> str:
    """Build clauses that give one row per edge with its `target`, and update the ranking."""
    if ranking == "degree":
        lookup = _DEGREE_TARGET_BY_RANK if by_rank else _DEGREE_TARGET_BY_NUMBER
        return f"""UNWIND range(0, size($sources) - 1) AS edge
        CALL (g, graph, edge) {{ {lookup} {_PROMOTE} RETURN target }}"""
    if ranking == "age":
        return f"WITH $positions AS positions {_BY_NUMBER}"
    edge_slice = "[$starts[source_index]..$starts[source_index + 1]]"
    return f"""UNWIND range(0, size($starts) - 2) AS source_index
    CALL (graph, source_index) {{
        WITH $positions{edge_slice} AS positions, $ties{edge_slice} AS ties
        {_BY_SCORE if by_rank else _BY_NUMBER}
        WITH collect(target) AS source_targets
        {_UPDATE_COUNT_TREE}
        RETURN source_targets
    }}
    UNWIND source_targets AS target"""


def _build_create_edges(update_in_degrees: bool) -> str:
    """Build a clause that creates the edges, and updates both endpoints' neighbour lists."""
    size = NEIGHBOURS_PER_PAGE
    return f"""CALL (graph, new_nodes, targets, ids) {{
    UNWIND range(0, size(targets) - 1) AS edge
    WITH edge, new_nodes[$sources[edge]] AS source, targets[edge] AS target
    CREATE (source)-[:LINKS_TO]->(target)
    WITH * UNWIND [[source, ids[edge], 0], [target, $node + $sources[edge], 1]] AS endpoint
    WITH endpoint[0] AS n, endpoint[1] AS other, endpoint[2] AS inward ORDER BY other
    WITH n, collect(other) AS added, sum(inward) AS inward
    WITH *, CASE WHEN n.id < $node THEN n.degree ELSE 0 END AS old_degree
    SET n.degree = old_degree + size(added)
    {"SET n.in_degree = n.in_degree + inward" if update_in_degrees else ""}
    FOREACH (_ IN CASE WHEN old_degree < {size} THEN [1] END |
        SET n.neighbours = coalesce(n.neighbours, []) + added[..{size} - old_degree])
    WITH n.id AS id, old_degree, added
    UNWIND range(
        old_degree / {size} + toInteger(old_degree < {size}),
        (old_degree + size(added) - 1) / {size}
    ) AS page
    WITH *, page * {size} - old_degree AS from
    WITH id, page, added[from * toInteger(from > 0)..from + {size}] AS chunk
    OPTIONAL {build_index_seek("page_node", "RankNeighbours", node="id", page="page")}
    SET page_node.neighbours = page_node.neighbours + chunk
    WITH * WHERE page_node IS NULL
    CREATE (:RankNeighbours {{graph: graph, node: id, page: page, neighbours: chunk}})
}}"""


_APPEND_EDGE_PAGES = f"""CALL (g, graph, ids) {{
    UNWIND range(0, size(ids) - 1) AS edge
    UNWIND [$node + $sources[edge], ids[edge]] AS id
    WITH (g.arcs + edge) / {EDGES_PER_PAGE} AS page, collect(id) AS chunk
    OPTIONAL {build_index_seek("page_node", "RankArcs", page="page")}
    SET page_node.ends = page_node.ends + chunk
    WITH * WHERE page_node IS NULL
    CREATE (:RankArcs {{graph: graph, page: page, ends: chunk}})
}}"""


@cache
def build_add_nodes(ranking: str, by_rank: bool) -> str:
    """Build a query that adds nodes with edges to $positions: rank positions, or node numbers.

    It returns the header, the targets and their in-degrees. If a target has been deleted, a
    division by zero rolls back the transaction, since Cypher has no way to raise an error.
    """
    return f"""{WRITER_GUARD}
    {_CREATE_NODES}
    CALL (g, graph) {{ {_build_target_lookup(ranking, by_rank)} RETURN collect(target) AS targets }}
    WITH *, [target IN targets | target.id] AS ids
    WHERE 1 / toInteger(size(targets) = size($sources)) = 1
    {_build_create_edges(ranking != "degree")}
    {_APPEND_EDGE_PAGES}
    {SET_PROPERTIES}
    WITH g, ids, $node + size(new_nodes) AS nodes,
        [n IN targets + new_nodes | n.in_degree] AS in_degrees
    SET g.nodes = nodes, g.finished = nodes >= g.planned, g.attributes = $attributes,
        g.arcs = g.arcs + size(ids), g.edges = g.edges + size(ids),
        g.max_in_degree = reduce(maximum = g.max_in_degree, k IN in_degrees |
            CASE WHEN k > maximum THEN k ELSE maximum END)
    WITH * {_FINISH_REPLACEMENT}
    RETURN [properties(g), ids, in_degrees[..size(ids)]]"""
