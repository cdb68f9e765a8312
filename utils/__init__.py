"""Shared utilities: validation, seeds, progress, atomic writes, memory limits and JIT."""
