"""The papers' formulas, their reproduction, and sweeps."""
