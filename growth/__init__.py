"""Network growth: engines, rules, target samplers, and the graph indexes that samplers read."""
