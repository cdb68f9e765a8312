"""Validation and normalisation of graph names."""

PREFIX = "neo4j:"

_MAX_NAME_LENGTH = 200


def list_name_variants(name: object) -> list[str]:
    """Return `name`, then each result of stripping one prefix or the surrounding whitespace.

    A new graph is stored under the last variant. Version 0.1.0 stored names without stripping.
    """
    if not (isinstance(name, str) and name.isprintable()):
        raise ValueError(f"a graph in Neo4j needs a name of printable characters, got {name!r}")
    variants = [name]
    while (
        len(variants) <= _MAX_NAME_LENGTH
        and (stripped := _strip_once(variants[-1])) != variants[-1]
    ):
        variants.append(stripped)
    if not variants[-1]:
        raise ValueError(f"a graph in Neo4j needs a name of printable characters, got {name!r}")
    if len(variants[-1]) > _MAX_NAME_LENGTH or _strip_once(variants[-1]) != variants[-1]:
        raise ValueError(f"name must have at most {_MAX_NAME_LENGTH} characters, got {len(name):,}")
    return variants


def _strip_once(name: str) -> str:
    return name.removeprefix(PREFIX) if name.startswith(PREFIX) else name.strip()
