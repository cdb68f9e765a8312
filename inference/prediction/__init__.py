"""Predictions of future links and ranks, and their backtests."""
