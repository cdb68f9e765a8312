"""Conversion of an `rng` argument to a seed that can be recorded."""

import secrets

import numpy as np

from rankgrowth.utils.validation import check_integer

type Rng = int | np.integer | np.random.Generator | None

# Generated seeds fit the 15 significant digits of JSON readers and spreadsheets.
_SEED_BITS = 48


def resolve_seed(rng: Rng) -> int:
    """Return `rng` if it is an integer, a draw from a `Generator`, or a random seed for `None`."""
    if rng is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**_SEED_BITS))
    return check_integer("the seed (rng)", rng, 0)
