"""Sampling within a query budget: random walks, the hubs-first sampler, and resumable crawls."""
