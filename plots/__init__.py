"""Plotting functions. They take only arrays and numbers, so every other package can import them."""
