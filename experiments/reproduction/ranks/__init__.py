"""The experiments of Saxena and others (2015), one per module."""
