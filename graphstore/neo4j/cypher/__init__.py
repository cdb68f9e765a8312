"""The store's queries, over the layout that `schema` describes.

Only the package's constants are interpolated; every other value is a parameter. In each query, `g`
is the graph's header and `graph` is its number.
"""
