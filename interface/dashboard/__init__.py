"""The dashboard: a page that requests one frame at a time, and the server that renders them."""
