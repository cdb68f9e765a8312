"""The experiments of Fortunato, Flammini and Menczer (2006), one per module."""
