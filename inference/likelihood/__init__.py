"""The probability of each edge of a network under a rule, computed by replaying its history."""
