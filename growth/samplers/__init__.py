"""Exact samplers of ranks and targets, and their random number generator."""
