"""Parts of error messages that suggest the option needed to read a table."""

from collections.abc import Sequence

from rankgrowth.graphstore.files.field_types import are_scalars
from rankgrowth.graphstore.files.tables.table import Table
from rankgrowth.graphstore.files.tables.time_columns import suggest_time_columns

HEADER = "specify --header or --no-header (header=True or False)"
SKIP_INCOMPLETE = "to skip rows without an endpoint, pass --skip-incomplete (skip_incomplete=True)"
MATRIX = "if it is a matrix, pass --format matrix (format='matrix')"


def format_columns(table: Table, pair: Sequence[int] | None) -> str:
    """Suggest `pair` as the endpoints, with the columns of `table` that appear to be the time."""
    if pair is None:
        return (
            "specify the source and target with --columns A,B, and any times with --time C, "
            "1-based (columns= and time= are 0-based)"
        )
    command, keywords = f"--columns {pair[0] + 1},{pair[1] + 1}", f"columns={(*pair,)}"
    if times := suggest_time_columns(table, pair):
        command += f" --time {','.join(str(i + 1) for i in times)}"
        keywords += f", time={(*times,) if times[1:] else times[0]}"
    others = (table.get_values(i) for i in range(table.width) if i not in pair)
    suffix = ", and any times with --time" * (not times and any(map(are_scalars, others)))
    return f"specify the source and target, as in {command} ({keywords}){suffix}"


def format_adjlist(pair: Sequence[int] | None = None) -> str:
    command, keywords = "--format adjlist", "format='adjlist'"
    if pair:
        command += f" --columns {pair[0] + 1},{pair[1] + 1}"
        keywords += f", columns=({pair[0]}, {pair[1]})"
    return f"if each row has a node and its neighbours, pass {command} ({keywords})"
