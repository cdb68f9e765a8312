"""Data sources for a crawl, with response validation, caching and cost accounting."""
