"""Negative binomial variates, each with its own mean and shape."""

import math

import numpy as np

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

_MAX_INVERSION_MEAN = 16  # inversion takes time proportional to the mean


def draw_negative_binomials(means: Floats, shapes: Floats, rng: np.random.Generator) -> Ints:
    """Draw Poisson counts whose rates are gamma-distributed, with these `means` and `shapes`."""
    counts = np.zeros(len(means), np.int64)
    _invert_small_means(rng.random(len(means)), means, shapes, counts)
    large = np.flatnonzero(means > _MAX_INVERSION_MEAN)
    counts[large] = rng.poisson(rng.gamma(shapes[large], means[large] / shapes[large]))
    return counts


@compiled
def _invert_small_means(uniforms: Floats, means: Floats, shapes: Floats, counts: Ints) -> None:
    """Find the least count whose survival probability is at most the uniform variate."""
    for i in range(len(means)):
        uniform, mean, shape = uniforms[i], means[i], shapes[i]
        if uniform < mean <= _MAX_INVERSION_MEAN:  # otherwise 0, since P(count > 0) <= mean
            mass = math.exp(-shape * math.log1p(mean / shape))
            survival, ratio, count = 1 - mass, mean / (mean + shape), 0
            while uniform < survival and mass > 0:
                mass *= ratio * (count + shape) / (count + 1)
                survival, count = survival - mass, count + 1
            counts[i] = count
