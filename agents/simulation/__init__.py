"""The internals of `RankModel`: agent registry, node attributes, batching and data collection."""
