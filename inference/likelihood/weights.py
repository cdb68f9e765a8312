"""The weights that one component of a mixture gives to the choices of a sample."""

from typing import NamedTuple

import numpy as np

from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.memory_limits import check_memory

_PAIR_BYTES = 12


class StaticWeights(NamedTuple):
    """Each choice's weight, and each batch's total weight on the eligible nodes not chosen."""

    chosen: Floats
    unchosen: Floats


class PairWeights(NamedTuple):
    """Weights that change with the batch's earlier choices, as under closure.

    After choice x, the weight of each other choice t of its batch increases by ``scales[x] *
    pair_weights[i]``, for the i in ``pair_offsets[x]:pair_offsets[x + 1]`` with ``pair_choices[i]
    == t``. The pair is also listed under t, with the weight ``reverse_weights[i]``.

    Attributes
    ----------
    initial
        Each choice's weight before the batch's first edge.
    unchosen
        For each batch, the initial total weight of the eligible nodes that it did not choose.
    unchosen_increments
        How much each choice adds to that total.
    """

    initial: Floats
    unchosen: Floats
    unchosen_increments: Floats
    scales: Floats
    pair_offsets: Ints
    pair_choices: Ints
    pair_weights: Floats
    reverse_weights: Floats


def allocate_pair_weights(sample: EdgeSample, max_pair_count: int = 0) -> PairWeights:
    """Return weights that are all 0, with symmetric pairs."""
    choice_count = sample.target_offsets[-1]
    check_memory(_PAIR_BYTES * max_pair_count, "scoring closure on edges of one source and time")
    return PairWeights(
        np.zeros(choice_count),
        np.zeros(len(sample.sizes)),
        np.zeros(choice_count),
        np.zeros(choice_count),
        np.zeros(choice_count + 1, np.int64),
        np.empty(max_pair_count, np.int32),
        pair_weights := np.empty(max_pair_count),
        pair_weights,
    )
