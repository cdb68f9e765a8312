"""Query fragments that the other modules combine."""

from rankgrowth.graphstore.neo4j.schema import KEYS

# Index hints fix each plan, so replanning as the graph grows would only cost time.
PLAN_ONCE = "CYPHER replan=skip"

# Setting a property to itself takes the write lock, so a following check cannot become stale.
LOCK_HEADER = (
    "MATCH (g:RankGraph {graph: $graph}) SET g.version = g.version WITH g, $graph AS graph"
)


def build_index_seek(variable: str, label: str, /, **key: str) -> str:
    """Build a MATCH with an index hint. Without it, a plan for a small database would scan."""
    values = ", ".join(f"{name}: {value}" for name, value in key.items())
    hint = f"USING INDEX {variable}:{label}(graph, {', '.join(key)})"
    return f"MATCH ({variable}:{label} {{graph: graph, {values}}}) {hint}"


def build_index_scan(label: str, *keys: str) -> str:
    """Build a MATCH of `n` over an index range. A WHERE clause must follow to bound it."""
    return f"MATCH (n:{label} {{graph: graph}}) USING INDEX n:{label}(graph, {', '.join(keys)})"


NODES_IN_RANGE = f"""{build_index_scan("RankNode", "id")} WHERE $first <= n.id < $stop"""

IS_DEFAULT_LABEL = "key = 'label' AND n.label = n.id"
# Whether `key` names a property of `n` that the store did not write.
IS_USER_PROPERTY = f"NOT (key IN $managed_keys OR {IS_DEFAULT_LABEL})"


def build_batch_delete(label: str) -> str:
    """Build a clause that deletes up to $limit nodes with `label`, and returns `deleted`."""
    full_range = " AND ".join(f"n.{key} >= 0" for key in KEYS[label])
    return f"""{build_index_scan(label, *KEYS[label])} WHERE {full_range}
    WITH n LIMIT $limit
    DETACH DELETE n
    RETURN count(*) AS deleted"""


SET_PROPERTIES = f"""CALL (graph) {{
    UNWIND $properties AS row
    {build_index_seek("n", "RankNode", id="row[0]")}
    SET n += row[1]
}}"""


def build_time_expression(time: str) -> str:
    """Build an expression that turns a date into UTC text, which the driver decodes far faster."""
    return f"""CASE
        WHEN {time} IS NULL THEN null
        WHEN {time} IS :: LOCAL DATETIME | DATE THEN toString({time})
        WHEN {time} IS :: ZONED DATETIME
            THEN toString(localdatetime(datetime({{datetime: {time}, timezone: 'Z'}})))
        ELSE {time}
    END"""
