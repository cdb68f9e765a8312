"""SOURCE and TARGET arguments: a file, or `neo4j:NAME`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rankgrowth.graphstore.neo4j.names import PREFIX, resolve_store
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore
lazy from rankgrowth.graphstore.read_write import check_target

NEO4J_PREFIX = PREFIX


@contextmanager
def open_location(argument: str) -> Iterator[Path | Neo4jStore]:
    """Yield the path or the open store that `argument` specifies."""
    if isinstance(store := resolve_store(argument), str):
        yield Path(argument)
    else:
        with store:
            yield store


def check_target_writable(
    target: Path | Neo4jStore, force: bool, format: str | None = None
) -> None:
    """Raise an error if `target` cannot be written, before the graph is computed."""
    if isinstance(target, Path):
        check_target(target, format=format, force=force)
    elif target.exists() and not force:
        raise FileExistsError(f"{NEO4J_PREFIX}{target.name} exists; replace it with --force")
