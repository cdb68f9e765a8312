"""One random generator per agent, so that a resumed run reproduces an uninterrupted one.

Each generator equals `np.random.default_rng([key, node])`. `SeedSequence.spawn` would give other
streams, and so change a seed's edges. Spawned or not, NumPy hashes one seed per call, which takes
longer than the rest of a step. This module computes the same hash for a block of nodes at once.
"""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

_BLOCK_SIZE = 1024


class AgentGenerators:
    """Creates the generators of a run's agents from precomputed seed states."""

    def __init__(self, key: int) -> None:
        self._key, self._nodes = key, range(0)
        self.cache: dict[int, np.random.Generator] = {}

    def get_generator(self, node: int) -> np.random.Generator:
        """Return the generator for `node`. Clearing `cache` resets it to its initial state."""
        if node not in self.cache:
            if node >= self._nodes.stop:
                self._nodes = range(node, node + _BLOCK_SIZE)
                self._states = _compute_seed_states(self._key, self._nodes)
            seed: Any = [self._key, node]
            if node >= self._nodes.start:
                seed = _PrecomputedSeed(seed, self._states[node - self._nodes.start])
            self.cache[node] = np.random.Generator(np.random.PCG64(seed))
        return self.cache[node]


class _PrecomputedSeed(ISpawnableSeedSequence):
    """A `SeedSequence` whose PCG64 state is precomputed."""

    def __init__(self, entropy: list[int], state: NDArray[np.uint64]) -> None:
        self.entropy, self._state = entropy, state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        is_precomputed = n_words == len(self._state) and dtype is np.uint64
        return self._state if is_precomputed else self._sequence.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence.spawn(n_children)

    @cached_property
    def _sequence(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.entropy)


def _compute_seed_states(key: int, nodes: range) -> NDArray[np.uint64]:
    """Vectorise `SeedSequence([key, node]).generate_state(4, uint64)` (O'Neill 2015)."""
    words = np.zeros((4, len(nodes)), np.uint32)
    words[1], words[0] = divmod(key, 2**32)
    words[2 if key >= 2**32 else 1] = nodes
    hash_words = _create_hash_function(0x43B0D7E5, 0x931E8875)
    pool = [hash_words(word) for word in words]
    for source, target in itertools.permutations(range(4), 2):
        mixed = 0xCA01F9DD * pool[target] - 0x4973F715 * hash_words(pool[source])
        pool[target] = mixed ^ mixed >> 16
    halves = list(map(_create_hash_function(0x8B51F9DD, 0x58F38DED), pool + pool))
    return np.column_stack(halves).astype("<u4").view("<u8").astype(np.uint64)


def _create_hash_function(constant: int, multiplier: int) -> Callable[[Any], Any]:
    def hash_words(words: Any) -> Any:
        nonlocal constant
        words = words ^ constant
        constant = constant * multiplier % 2**32
        words *= constant
        return words ^ words >> 16

    return hash_words
