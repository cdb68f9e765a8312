"""Fitting a power law to the tail of a distribution, and testing it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from rankgrowth.inference.degree_distributions import bootstrap, power_law
from rankgrowth.inference.degree_distributions.power_law import (
    MIN_DISTINCT_VALUES,
    MIN_TAIL_SIZE,
    TailFit,
    ValueCounts,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_float, check_integer
lazy from rankgrowth.graphstore.read_write import read
lazy from rankgrowth.inference.degree_distributions.alternatives import (
    LikelihoodRatioTest,
    compare_alternatives,
)
lazy from rankgrowth.plots.degrees import draw_survival
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.rendering import render_template

_MAX_VALUE = 2**53
_SIGNIFICANCE = 0.05
# Pairs of (largest value / k_min, tail size). A tail below both limits of a pair is too short.
# Log-normal data often give such tails, and the tests then have too little power to detect it.
_SHORT_TAILS = ((10, math.inf), (100, 1000))
_ALTERNATIVE_NAMES = {
    "lognormal": "a log-normal",
    "exponential": "an exponential",
    "stretched": "a stretched exponential",
    "cutoff": "a power law with a cut-off",
    "poisson": "a Poisson law",
}


@dataclass(frozen=True, repr=False)
class Fit:
    """A power law, P(k) = k^-gamma / zeta(gamma, k_min), fitted by `fit_exponent`.

    Attributes
    ----------
    gamma : float
        The exponent.
    k_min, n_tail : int
        The lower bound of the tail, and the number of values in it.
    stderr : float
        The standard error that `gamma` would have if `k_min` were known. Report `interval`.
    distance : float
        The Kolmogorov-Smirnov distance between the tail and the fitted power law.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> fit = rg.fit_exponent(rg.grow(50_000, gamma=2.5, rng=7).in_degrees())
    >>> low, high = fit.interval()
    >>> low < fit.gamma < high
    True
    """

    gamma: float
    k_min: int
    stderr: float
    n_tail: int
    distance: float
    _sample: ValueCounts = field(compare=False)
    _n_zeros: int = field(compare=False)
    _fixed_k_min: int | None = field(compare=False)

    def survival(self, values: ArrayLike) -> Floats:
        """Return the fitted fraction of the tail that is at or above each value."""
        return power_law.compute_survival(self.gamma, self.k_min, values)

    @explain_keywords
    def interval(
        self, level: float = 0.95, *, replicates: int = 500, rng: Rng = 0
    ) -> tuple[float, float]:
        """Return a bootstrap interval for `gamma`. Each replicate selects its own `k_min`.

        Parameters
        ----------
        level : float
            The confidence level: the fraction of the replicates' exponents inside the interval.
        replicates : int
            The number of bootstrap samples.
        rng : int or Generator
            The seed. The default is fixed, so that a fit always prints the same.

        Returns
        -------
        low, high : float
        """
        tail_probability = (1 - check_float("level", level, 0, 1, strict=True)) / 2
        samples = bootstrap.iter_resamples(self._sample, np.random.default_rng(resolve_seed(rng)))
        gammas = [fit.gamma for fit in self._fit_replicates(samples, replicates)]
        low, high = np.quantile(gammas, [tail_probability, 1 - tail_probability])
        return float(low), float(high)

    @explain_keywords
    def p_value(self, *, replicates: int = 2500, rng: Rng = None) -> float:
        """Return the bootstrap goodness-of-fit p-value. Below 0.1, reject the power law.

        Parameters
        ----------
        replicates : int
            The number of samples to draw from the power law and fit. The result's standard error
            is at most `0.5 / sqrt(replicates)`.
        rng : int or Generator, optional
            The seed.

        Returns
        -------
        float
        """
        generator = np.random.default_rng(resolve_seed(rng))
        samples = bootstrap.iter_power_law_samples(self._sample, self.gamma, self.k_min, generator)
        fits = self._fit_replicates(samples, replicates, self.distance)
        return float(np.mean([fit.distance >= self.distance for fit in fits]))

    def compare(self) -> pd.DataFrame:
        """Test the power law against alternative distributions, fitted to the same tail.

        Returns
        -------
        DataFrame
            A row for each of lognormal, exponential, stretched, cutoff and poisson. `ratio` is
            Vuong's normalised log-likelihood ratio (the plain one for the cut-off, which contains
            the power law), positive if the power law fits better. Its sign is significant only
            if `p` is small.
        """
        return pd.DataFrame(list(self._tests.values()), pd.Index(list(self._tests), name="rival"))

    @property
    def verdict(self) -> str:
        """A summary: whether an alternative fits significantly better, or the tail is too short."""
        better = [
            name for name, (ratio, p) in self._tests.items() if ratio < 0 and p < _SIGNIFICANCE
        ]
        if better:
            *others, last = (_ALTERNATIVE_NAMES[name] for name in better)
            names = f"{', '.join(others)} and {last} fit" if others else f"{last} fits"
            return f"not a pure power law: {names} the tail clearly better"
        largest = int(self._sample.values[-1])
        if any(largest < span * self.k_min and self.n_tail < n for span, n in _SHORT_TAILS):
            return (
                f"the tail is too short to tell a power law from its rivals: {self.n_tail:,} "
                f"values, from {self.k_min:,} to {largest:,}"
            )
        return "no rival law fits the tail clearly better"

    def plot(self, ax: Axes | None = None, *, label: str = "data") -> Axes:
        """Plot the empirical and the fitted survival functions.

        Parameters
        ----------
        ax : Axes, optional
            The axes to add the plot to; by default, those of a new figure.
        label : str
            The data's name in the legend.

        Returns
        -------
        Axes
        """
        ax = resolve_axes(ax)
        values, counts = np.r_[0, self._sample.values], np.r_[self._n_zeros, self._sample.counts]
        draw_survival(ax, values, counts, self, "degree", label)
        return ax

    def __repr__(self) -> str:
        return f"<Fit: {self._summary}; {self.verdict}>"

    def _repr_html_(self) -> str:
        table = self.compare().map("{:.3g}".format)
        return render_template(
            "power_law_fit.html", summary=self._summary, verdict=self.verdict, table=table
        )

    @cached_property
    def _summary(self) -> str:
        low, high = self.interval()
        return (
            f"gamma {self.gamma:.2f} (95%: {low:.2f} to {high:.2f}) "
            f"for the {self.n_tail:,} values from k_min {self.k_min:,}"
        )

    @cached_property
    def _tests(self) -> dict[str, LikelihoodRatioTest]:
        return compare_alternatives(self._sample.get_tail(self.k_min), self.gamma, self.k_min)

    def _fit_replicates(
        self, samples: Iterator[ValueCounts], replicates: int, threshold: float = math.inf
    ) -> Iterator[TailFit]:
        """Fit `replicates` samples. Skip any that cannot be fitted, since the data could be."""
        replicates = check_integer("replicates", replicates, 1)
        fits = (power_law.fit_tail(sample, self._fixed_k_min, threshold) for sample in samples)
        with progress_bar(replicates, "replicates", None) as advance:
            for fit in islice(filter(None, fits), replicates):
                advance(1)
                yield fit


def fit_exponent(
    values: Any = None,
    k_min: int | None = None,
    *,
    histogram: ArrayLike | Mapping[int, int] | None = None,
) -> Fit:
    """Fit a discrete power law to degrees, or other integers, by exact maximum likelihood.

    Parameters
    ----------
    values : graph, iterable of int, or Counter
        For a graph, or any source that `read` accepts, the degrees are used. Zeros are ignored.
    k_min : int, optional
        The lower bound of the tail. By default, it minimises the Kolmogorov-Smirnov distance.
    histogram : sequence, mapping or Series, optional
        Instead of `values`: the counts of 0, 1, 2 and so on, or a mapping from value to count.

    Returns
    -------
    Fit
        Any data can be fitted. Print the fit, or call `p_value` and `compare`, to test it.

    Raises
    ------
    ValueError
        If the tail has fewer than 50 values, or fewer than 3 distinct ones.

    References
    ----------
    A. Clauset, C. R. Shalizi and M. E. J. Newman, "Power-law distributions in empirical data",
    SIAM Review 51, 661 (2009).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> fit = rg.fit_exponent(histogram={k: 10**9 // k**3 for k in range(1, 1000)})
    >>> round(fit.gamma, 2)
    3.0
    """
    if (values is None) == (histogram is None):
        raise ValueError("pass exactly one of values and histogram")
    distinct, counts = _count_values(values) if histogram is None else _parse_histogram(histogram)
    k_min = None if k_min is None else check_integer("k_min", k_min, 1, _MAX_VALUE)
    mask = (distinct > 0) & (counts > 0)
    sample = ValueCounts(distinct[mask].astype(np.float64), counts[mask].astype(np.float64))
    fit = power_law.fit_tail(sample, k_min)
    if fit is None:
        tail = sample.get_tail(k_min or 1)
        raise ValueError(
            f"the tail is too thin to fit: it needs {MIN_TAIL_SIZE} values of {k_min or 1} or "
            f"more, {MIN_DISTINCT_VALUES} of them distinct, and has {tail.counts.sum():,.0f}, "
            f"{len(tail.values)} distinct"
        )
    stderr, n_zeros = 1 / math.sqrt(fit.n_tail * fit.variance), int(counts[~mask].sum())
    estimates = fit.gamma, int(fit.k_min), stderr, int(fit.n_tail), fit.distance
    return Fit(*estimates, sample, n_zeros, k_min)


def _count_values(values: Any) -> tuple[Ints, Ints]:
    """Return the distinct values in ascending order, and their counts."""
    if isinstance(values, Counter):
        return _parse_histogram(values)
    if isinstance(values, Mapping):
        raise ValueError(
            f"values is a {type(values).__name__}, which is ambiguous: pass its .values() if "
            "they are degrees, or pass it as histogram= if they are counts"
        )
    if _is_graph(values):
        graph = values if hasattr(values, "degree_histogram") else read(values)
        return _parse_histogram(graph.degree_histogram())
    integers = _validate_integers("value", values)
    if integers.max(initial=0) <= 4 * len(integers):
        return _parse_histogram(np.bincount(integers))
    return np.unique(integers, return_counts=True)


def _is_graph(values: Any) -> bool:
    """Return whether `values` is a graph source. A NetworkX graph iterates over its nodes."""
    return isinstance(values, str) or hasattr(values, "degree") or not isinstance(values, Iterable)


def _parse_histogram(histogram: Any) -> tuple[Ints, Ints]:
    if not hasattr(histogram, "items"):
        counts = _validate_integers("count", histogram)
        return np.arange(len(counts)), counts
    values = _validate_integers("value", histogram.keys())
    distinct, positions = np.unique(values, return_inverse=True)
    counts = _validate_integers("count", (count for _, count in histogram.items()))
    return distinct, np.bincount(positions, counts, len(distinct)).astype(np.int64)


def _validate_integers(name: str, values: Any) -> Ints:
    numbers = np.asarray(values if hasattr(values, "__array__") else list(values))
    if numbers.ndim != 1 or numbers.dtype.kind not in "iuf":
        description = f"shape {numbers.shape} and dtype {numbers.dtype}"
        raise ValueError(f"{name}s must be a 1-D sequence of integers, got {description}")
    for extreme in numbers.max(initial=0), numbers.min(initial=0):
        check_integer(f"each {name}", extreme, 0, _MAX_VALUE)
    integers = numbers.astype(np.int64, copy=False)
    if numbers.dtype.kind == "f" and (integers != numbers).any():
        check_integer(f"each {name}", numbers[integers != numbers][0], 0)
    return integers
