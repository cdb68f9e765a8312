"""The attachment rules, one in each module. Each gives edge probabilities and samples targets."""
