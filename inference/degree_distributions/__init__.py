"""Distributions for the tail of a degree distribution, and their statistical tests."""
