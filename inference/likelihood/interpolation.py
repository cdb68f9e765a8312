"""Sums of a smooth weight over ranges of ranks, interpolated from about 100 knots."""

import numpy as np

from rankgrowth.utils.array_types import Floats, Ints

_KNOT_RATIO = 1.1  # gives a power law a relative error of about 1e-4
# Faulhaber's formulas: the sums of 1, x, x^2 and x^3 over x = 0 .. d - 1, in powers 1 to 4 of d.
_POWER_SUMS = np.array([[12, 0, 0, 0], [-6, 6, 0, 0], [2, -6, 4, 0], [0, 3, -6, 3]]) / 12


class Knots:
    """Geometrically spaced ranks, with cubic interpolation through four neighbouring knots.

    Row i of `tail_sums` maps the knots' weights to the total weight of all ranks after knot i.
    Summing backwards from the last rank preserves the precision of small weights.
    """

    def __init__(self, n_ranks: int) -> None:
        ranks = [1]
        while ranks[-1] < max(n_ranks, 4):
            ranks.append(max(ranks[-1] + 1, int(ranks[-1] * _KNOT_RATIO)))
        self.ranks: Floats = np.array(ranks, np.float64)
        count, widths = len(ranks), np.diff(self.ranks, prepend=0)
        self.stencils: Ints = np.clip(np.arange(count) - 2, 0, count - 4)  # the first of the four
        stencil_knots = self.stencils[:, None] + np.arange(4)
        distances = (self.ranks[:, None] - self.ranks[stencil_knots]) / widths[:, None]
        lagrange = np.linalg.inv(distances[..., None] ** np.arange(4)).swapaxes(1, 2)
        self._polynomials = lagrange / widths[:, None, None] ** np.arange(4) @ _POWER_SUMS
        segment_sums = np.zeros((count + 1, count))
        factors = self._compute_factors(np.arange(count), widths)
        np.put_along_axis(segment_sums[:-1], stencil_knots, factors, axis=1)
        self.tail_sums: Floats = np.cumsum(segment_sums[::-1], axis=0)[-2::-1].copy()

    def find_next_knots(self, ranks: Floats) -> tuple[Ints, Floats]:
        """Return the knot at or after each rank, and four factors for the sum between the two."""
        knots = self.ranks.searchsorted(ranks)
        return knots, self._compute_factors(knots, self.ranks[knots] - ranks)

    def _compute_factors(self, knots: Ints, counts: Floats) -> Floats:
        """Return the stencil's factors for the sum of the last `counts` ranks up to `knots`."""
        factors = np.zeros((4, len(knots)))
        for coefficients in self._polynomials.T[::-1]:
            factors += coefficients.take(knots, axis=1)
            factors *= counts
        return factors.T
