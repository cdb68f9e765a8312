"""Inference on a complete network: its growth rule, degree distribution and statistics."""
