"""Counter-based random numbers: SplitMix64 (Steele, Lea and Flood 2014).

A key identifies a sequence with random access. So sources can be drawn in any order, on any thread
or machine.
"""

import numpy as np
from numpy.typing import NDArray

from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.jit import compiled, inlined

type Stream = NDArray[np.uint64]  # one element: the counter

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_SUBSTREAM_STRIDE = np.uint64(int(GOLDEN_GAMMA) * 1_000_003 % 2**64)


@inlined
def _mix_bits(counter: np.uint64) -> np.uint64:
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def derive_next_key(key: np.uint64) -> np.uint64:
    """Return the key for the next edge."""
    return _mix_bits(key ^ GOLDEN_GAMMA)


@inlined
def derive_key(key: np.uint64) -> np.uint64:
    """Return the key for the redraws after a first draw."""
    return _mix_bits(key)


@inlined
def to_uniform(bits: np.uint64) -> float:
    """Convert the top 53 bits to a uniform variate in [0, 1)."""
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inlined
def _fill_strided_uniforms(counter: np.uint64, step: np.uint64, out: Floats) -> None:
    """Fill `out` as `to_uniform` does, in a form that vectorises: by an unsigned conversion."""
    for i in range(len(out)):
        out[i] = np.float64(_mix_bits(counter) & ~np.uint64(2**11 - 1)) * 2.0**-64
        counter += step


@inlined
def _get_substream_start(key: np.uint64, substream: int) -> np.uint64:
    return key + np.uint64(substream) * _SUBSTREAM_STRIDE


@inlined
def seek_substream(stream: Stream, key: np.uint64, substream: int) -> None:
    """Move to a substream of a million elements, for a sampler that uses a variable number."""
    stream[0] = _get_substream_start(key, substream)


@inlined
def fill_first_bits(key: np.uint64, first: int, out: NDArray[np.uint64]) -> None:
    """Fill `out` with the first `draw_bits` of each substream, from substream `first`."""
    counter = _get_substream_start(key, first) + GOLDEN_GAMMA
    for i in range(len(out)):
        out[i] = _mix_bits(counter)
        counter += _SUBSTREAM_STRIDE


@inlined
def draw_bits(stream: Stream) -> np.uint64:
    stream[0] += GOLDEN_GAMMA
    return _mix_bits(stream[0])


@inlined
def draw_uniform(stream: Stream) -> float:
    return to_uniform(draw_bits(stream))


@compiled
def fill_uniforms(key: np.uint64, first: int, out: Floats) -> None:
    """Fill `out` with the key's sequence of uniforms in [0, 1), from element `first`."""
    _fill_strided_uniforms(key + np.uint64(first) * GOLDEN_GAMMA, GOLDEN_GAMMA, out)


@compiled
def fill_alternate_uniforms(key: np.uint64, first: int, out: Floats) -> None:
    """Fill `out` with every second element of that sequence, from element `first`."""
    _fill_strided_uniforms(key + np.uint64(first) * GOLDEN_GAMMA, GOLDEN_GAMMA + GOLDEN_GAMMA, out)
