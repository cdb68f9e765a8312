"""Quotes user text where Cypher does not accept a parameter."""

# Cypher expands \uXXXX before parsing, so an unescaped backslash could inject a quote.
_BACKSLASH = r"\u005C"


def quote_name(name: str) -> str:
    """Quote a label, relationship type or property name."""
    return "`" + name.replace("\\", _BACKSLASH).replace("`", "``") + "`"


def quote_string(text: str) -> str:
    return "'" + text.replace("\\", 2 * _BACKSLASH).replace("'", r"\'") + "'"
