"""The compiled likelihoods of the built-in rules. Each module registers its own, by class."""
