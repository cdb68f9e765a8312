"""Exact normal, gamma and binomial variates, one at a time or filling an array."""

import math

import numpy as np

from rankgrowth.growth.samplers.splitmix64 import (
    Stream,
    derive_key,
    draw_bits,
    draw_uniform,
    fill_first_bits,
    fill_uniforms,
    seek_substream,
    to_uniform,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined

_LAYERS = 256
_MIN_VARIANCE = 3
_ROUNDING_TOLERANCE = 1e-11  # far above the rounding error of a sum of masses
_MAX_SMALL_MEAN = 16  # keeps the mass at 0 above _ROUNDING_TOLERANCE


def _compute_ziggurat_edges() -> Floats:
    """Return the right edges of the layers of equal area under exp(-x²/2), from the base up."""
    tail = 3.6541528853610088  # the only value for which the top layer ends at the mode
    height = math.exp(-tail * tail / 2)
    area = tail * height + math.sqrt(math.pi / 2) * math.erfc(tail / math.sqrt(2))
    edges = [area / height, tail]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_ZIGGURAT_EDGES = _compute_ziggurat_edges()


@inlined
def _get_layer_point(bits: np.uint64) -> tuple[float, float, float]:
    """Return a uniform x in a random layer of the ziggurat, and that layer's two right edges."""
    layer = bits & np.uint64(_LAYERS - 1)
    outer, inner = _ZIGGURAT_EDGES[layer], _ZIGGURAT_EDGES[layer + np.uint64(1)]
    return (2 * to_uniform(bits) - 1) * outer, outer, inner


@inlined
def draw_normal(stream: Stream) -> float:
    """Draw a standard normal variate by the ziggurat method (Marsaglia and Tsang 2000)."""
    while True:
        x, outer, inner = _get_layer_point(draw_bits(stream))
        if abs(x) < inner:
            return x
        while outer == _ZIGGURAT_EDGES[0]:  # the base layer's overhang represents the tail
            excess = -math.log(1 - draw_uniform(stream)) / inner
            if -2 * math.log(1 - draw_uniform(stream)) > excess * excess:
                return math.copysign(inner + excess, x)
        floor, ceiling = math.exp(-outer * outer / 2), math.exp(-inner * inner / 2)
        if floor + draw_uniform(stream) * (ceiling - floor) < math.exp(-x * x / 2):
            return x


@compiled
def _fill_normals(key: np.uint64, first: int, out: Floats) -> None:
    """Fill `out` with the key's sequence of standard normal variates, from element `first`."""
    stream, bits = np.empty(1, np.uint64), np.empty(len(out), np.uint64)
    fill_first_bits(key, first, bits)
    for i in range(len(out)):
        out[i], _, inner = _get_layer_point(bits[i])
        if abs(out[i]) >= inner:
            seek_substream(stream, key, first + i)
            out[i] = draw_normal(stream)


@inlined
def _propose_gamma(shape: int, z: float, u: float) -> tuple[float, float, float, bool]:
    """Propose a Gamma(shape) variate d (1 + y)^3 (Marsaglia and Tsang 2000).

    Return it, d, y, and whether the squeeze test accepts it. The log of the acceptance probability
    is 3d times the terms after y^3 in the series of log(1 + y).
    """
    d = shape - 1 / 3
    y = z / math.sqrt(9 * d)
    return d * (1 + y) * (1 + y) * (1 + y), d, y, u * min(1.0, 1 + y) > 0.75 * d * (y * y) * (y * y)


@compiled
def fill_gammas(key: np.uint64, first: int, shapes: Ints, out: Floats) -> None:
    """Fill `out` with a Gamma variate for each of `shapes`, which must be at least 1."""
    stream, normals = np.empty(1, np.uint64), np.empty(len(out))
    _fill_normals(key, first, normals)
    key = derive_key(key)
    fill_uniforms(key, first, out)
    for i in range(len(out)):
        value, _, _, is_certain = _propose_gamma(shapes[i], normals[i], out[i])
        out[i] = value if is_certain else -out[i]  # branchless, so that the loop vectorises
    key = derive_key(key)
    for i in range(len(out)):
        z, u = normals[i], -out[i]
        if u >= 0:
            seek_substream(stream, key, first + i)
            while True:
                out[i], d, y, _ = _propose_gamma(shapes[i], z, u)
                if y > -1 and math.log(1 - u) < 3 * d * (math.log1p(y) - y + y**2 / 2 - y**3 / 3):
                    break
                z, u = draw_normal(stream), draw_uniform(stream)


@compiled
def fill_binomials(
    key: np.uint64, first: int, trials: Ints, probabilities: Floats, out: Ints
) -> None:
    """Fill `out` with binomial variates, by inversion.

    Masses are summed only where the Cornish-Fisher approximation is ambiguous.
    """
    normals = np.empty(len(out))
    _fill_normals(key, first, normals)
    for i in range(len(out)):
        x, error = _approximate_binomial_quantile(normals[i], trials[i], probabilities[i])
        is_certain = (error < 1) & (x > error) & (np.floor(x - error) == np.floor(x + error))
        out[i] = np.int32(x) if is_certain else -1
    for i in range(len(out)):
        if out[i] < 0:
            u = math.erfc(-normals[i] / math.sqrt(2)) / 2
            out[i] = _compute_small_binomial_quantile(u, trials[i], probabilities[i])
            if out[i] < 0:
                out[i] = compute_binomial_quantile(u, trials[i], probabilities[i], 0)


@inlined
def _compute_small_binomial_quantile(u: float, n: int, p: float) -> int:
    """Return the u-quantile if successes or failures are few; -1 if not, or if it is ambiguous."""
    rare_p, remaining = (p, u) if p < 0.5 else (1 - p, 1 - u)
    if n * rare_p > _MAX_SMALL_MEAN:
        return -1
    count, mass, odds = 0, math.exp(n * math.log1p(-rare_p)), rare_p / (1 - rare_p)
    while remaining >= mass > _ROUNDING_TOLERANCE:
        remaining -= mass
        mass *= odds * (n - count) / (count + 1)
        count += 1
    if not _ROUNDING_TOLERANCE < remaining < mass - _ROUNDING_TOLERANCE:
        return -1
    return count if p < 0.5 else n - count


@inlined
def _approximate_binomial_quantile(z: float, n: int, p: float) -> tuple[float, float]:
    """Return the Cornish-Fisher value whose floor is the count at normal quantile z, and its error.

    The tests check the error bound against exact quantiles. For |z| > 5 or a small variance it is
    1, so that callers use the exact method.
    """
    pq = p * (1 - p)
    deviation = np.sqrt(n * pq)
    inverse, square = 1 / deviation, z * z
    x = n * p + deviation * z + (2 + 2 * p + (1 - 2 * p) * square) * (1 / 6)
    x += (14 * pq - 2 - (1 + 2 * pq) * square) * z * inverse * (1 / 72)
    error = (4 + (2 + square) * square) * inverse * inverse / 64 + 1e-5
    return x, error if (square < 25) & (n * pq >= _MIN_VARIANCE) else 1.0


@inlined
def compute_binomial_quantile(u: float, n: int, p: float, minimum: int) -> int:
    """Return the exact u-quantile of Binomial(n, p), given that it is at least `minimum`."""
    if p >= 1:
        return n
    odds = p / (1 - p)
    low = high = max(minimum, min(n, int((n + 1) * p)))
    mass, total = 1.0, 1.0
    while total + mass > total:
        mass *= odds * (n - high) / (high + 1)
        total += mass
        high += 1
    mass = 1.0
    while low > minimum and total + mass > total:
        mass *= low / (odds * (n - low + 1))
        total += mass
        low -= 1
    u *= total
    while u >= mass and low < min(n, high):
        u -= mass
        mass *= odds * (n - low) / (low + 1)
        low += 1
    return low


@inlined
def draw_binomial(stream: Stream, n: int, p: float) -> int:
    z = draw_normal(stream)
    x, error = _approximate_binomial_quantile(z, n, p)
    if error < x < np.inf and np.floor(x - error) == np.floor(x + error):
        return int(x)
    return compute_binomial_quantile(math.erfc(-z / math.sqrt(2)) / 2, n, p, 0)


@inlined
def draw_gamma(stream: Stream, shape: int) -> float:
    while True:
        z, u = draw_normal(stream), draw_uniform(stream)
        value, d, y, is_certain = _propose_gamma(shape, z, u)
        if is_certain or (
            y > -1 and math.log(1 - u) < 3 * d * (math.log1p(y) - y + y**2 / 2 - y**3 / 3)
        ):
            return value
