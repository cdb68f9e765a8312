"""The growth engines, and the parameters of a run."""
