"""Resolve numbers such as 2.400 and 2,400 by the decimal mark that the rest of the table uses."""

from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import Column
from rankgrowth.graphstore.files.field_types import is_missing, parse_number
from rankgrowth.graphstore.files.tables.table import Chunks, as_text
from rankgrowth.graphstore.graph_builder import as_labels

_AMBIGUOUS_NUMBER = r"^-?[1-9]\d{0,2}[.,]\d{3}$"


def remove_thousands_separators(columns: list[Chunks], is_comma_separated: bool) -> list[Chunks]:
    """Use each column's own decimal mark, or else the table's, or else the point."""
    texts = {
        i: as_text(chunks)
        for i, chunks in enumerate(columns)
        if any(chunk.type != "int64" for chunk in chunks)
    }
    ambiguous = {
        i: text.filter(compute.match_substring_regex(text, _AMBIGUOUS_NUMBER))
        for i, text in texts.items()
    }
    if not any(map(len, ambiguous.values())):
        return columns
    marks = {i: matches for i, text in texts.items() if (matches := _find_marks(text)) is not None}
    table_marks, result = set().union(*marks.values()), list(columns)
    for i in (i for i in marks if len(ambiguous[i])):
        evidence = marks[i] or table_marks
        commas = ambiguous[i].filter(compute.match_substring(ambiguous[i], ","))
        if len(evidence) != 1 and len(commas) and not is_comma_separated:
            raise ValueError(
                f"{commas[0].as_py()!r} has an ambiguous comma; remove it if it separates "
                "thousands, or replace it with a point if it is a decimal mark"
            )
        if len(marks[i]) < 2:
            plain = compute.replace_substring(texts[i], "." if evidence == {","} else ",", "")
            result[i] = [*map(as_labels, compute.replace_substring(plain, ",", ".").chunks)]
    return result


def _find_marks(text: Column) -> set[str] | None:
    """Return the decimal marks that the values imply, or None unless all values are numbers."""
    unique = text.unique()
    if not all(is_missing(f) or parse_number(f) is not None for f in unique.to_pylist()):
        return None
    marks: set[str] = set()
    unambiguous = compute.invert(compute.match_substring_regex(unique, _AMBIGUOUS_NUMBER))
    for field in unique.filter(unambiguous).to_pylist():
        if not is_missing(field) and (matches := [c for c in field if c in ".,"]):
            is_grouping = matches.count(matches[-1]) > 1
            marks |= {".", ","} - {matches[-1]} if is_grouping else {matches[-1]}
    return marks
