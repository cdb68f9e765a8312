"""Graphs in Neo4j: the store, a read-only view of other graphs, and a local server."""
