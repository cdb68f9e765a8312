"""The memory store, and the orders that turn its ranks into nodes."""
