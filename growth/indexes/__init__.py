"""Incrementally maintained indexes of a growing graph: node rankings and adjacency lists."""
