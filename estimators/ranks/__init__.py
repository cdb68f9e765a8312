"""Estimators of network size and degree ranks, with confidence intervals."""
