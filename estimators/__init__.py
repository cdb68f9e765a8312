"""Random walks, and estimates of size, mean degree and degree rank from a crawl."""
