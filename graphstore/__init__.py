"""The store protocols, the memory and Neo4j stores, and graph files."""
