"""The result of `estimate`."""

import math
import numbers
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from rankgrowth.estimators.crawling.crawl import Crawl, CrawlState
from rankgrowth.estimators.methods import METHODS
from rankgrowth.estimators.ranking import Ranking
from rankgrowth.estimators.ranking import format_with_interval as format_with_interval
from rankgrowth.estimators.ranks.error_model import ERROR_MODEL
from rankgrowth.estimators.sources.query_cache import START
from rankgrowth.utils.array_types import Floats, Ints
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.ranks import draw_true_ranks

_TYPICAL_DEGREE_COUNT = 6
_PLOT_POINT_COUNT = 400
# `precision` does not apply to this top fraction of the ranks, where few nodes are sampled.
_EXCLUDED_TOP_FRACTION = 0.01
# `caution` reports a size, or its upper limit, below these fractions of the source's node count.
_MIN_SIZE_RATIO, _MIN_UPPER_LIMIT_RATIO = 0.5, 0.8


class Estimate(Ranking):
    """The size, mean degree and degree ranks estimated from a crawl, as returned by `estimate`.

    Attributes
    ----------
    crawl : Crawl
        The crawl, which can be saved, or passed to `estimate` to be extended.
    starts : list of labels
        The start nodes. The estimates cover their components, unless `scope` is the whole graph.
    start, start_degree
        The first start node, and its degree (None if it is unavailable).
    queries, requests : int
        The number of distinct nodes queried, and the total cost of their answers.
    max_degree : int
        The largest degree of a queried node.
    exact : bool
        Whether every node was queried and gave a complete list, so that nothing is estimated.
    missing_share : float
        The estimated fraction of nodes that are private or otherwise unavailable.
    mended_links : int
        The number of symmetrised edges: listed by one endpoint only, and added to the other's list.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> star = {"hub": ["a", "b", "c"], "a": ["hub"], "b": ["hub"], "c": ["hub"]}
    >>> est = rg.estimate(star.get, start="a")
    >>> est.size, est.mean_degree, est.rank(1), est.degree_at(top=0.25), est.exact
    (4.0, 1.5, 2.0, 3, True)
    """

    def __init__(self, crawl: Crawl, state: CrawlState, precision: float | None = None) -> None:
        cache = state.sampler.cache
        self._estimates = estimates = METHODS[crawl.method].compute_estimates(state.sampler)
        self._precision, self._n_nodes = precision, crawl.source.n_nodes
        self.crawl, self.queries, self.requests = crawl, state.queries, state.requests
        self.starts = crawl.source.get_labels(cache.get_keys(cache.starts))
        self._keys = cache.get_keys(estimates.nodes.tolist())
        self._n_missing, self._n_truncated = len(cache.missing), len(cache.truncated)
        self.start = self.starts[0]
        self.start_degree = None if START in cache.missing else int(cache.get_degrees([START])[0])
        self.exact = state.sampler.complete and not (cache.missing or cache.truncated)
        fraction = len(cache.missing) / len(cache.adjacency)
        self.missing_share = (
            fraction if state.sampler.complete else float(estimates.missing_fraction)
        )
        self.mended_links = cache.n_symmetrised_edges
        self._n_unused = len(crawl.log.answers) - state.queries if cache.log_exhausted else 0
        self.covers_full_graph = cache.can_sample or cache.size is not None
        start_text = ", ".join(map(repr, self.starts[:3])) + ", ..." * (len(self.starts) > 3)
        plural = "s" * (len(self.starts) > 1)
        scope = (
            "the whole graph"
            if self.covers_full_graph
            else f"the component{plural} of node{plural} {start_text}"
        )
        self._mixing_error = ERROR_MODEL.predict_error(estimates.sample.diagnostics)
        curve = estimates.curve.apply_mixing_error(self._mixing_error)
        super().__init__("degree", curve, cache.get_degrees(estimates.nodes.tolist()), scope)
        self.max_degree = int(self._observed.max(initial=0))

    @property
    def method(self) -> str:
        """The name of the method."""
        return self.crawl.method

    @property
    def seed(self) -> int:
        """The seed, whether passed as `rng` or generated."""
        return self.crawl.seed

    @property
    def mean_degree(self) -> float:
        """The mean degree."""
        return self.mean

    @property
    def is_precise(self) -> bool:
        """Whether the intervals meet `precision`; False if `precision` was not set."""
        return self._precision is not None and self._compute_max_relative_error() <= self._precision

    @property
    def caution(self) -> str | None:
        """A warning with advice if the estimates may be unreliable, and otherwise None."""
        cautions, advice = [], f"try {max(100, 4 * self.requests):,} queries or more"
        if not self.bounded:
            cautions.append(
                "the crawl is too short to bound the component's size, so the estimates may be "
                f"far too low; {advice}"
            )
        elif not self._curve.representative:
            cautions.append(
                "the crawl is too short to be representative, so the intervals are only "
                f"deterministic bounds; {advice}, or random_node"
            )
        elif self._precision and not self.is_precise:
            cautions.append(
                f"the crawl reached a precision of {self._compute_max_relative_error():.2g}, not "
                f"{self._precision:g}"
            )
        if self._n_unused:
            cautions.append(f"{self._n_unused:,} saved answers follow a gap, and are unused")
        if (n_nodes := self._n_nodes) and (
            self.size < _MIN_SIZE_RATIO * n_nodes
            or self.size_interval()[1] < _MIN_UPPER_LIMIT_RATIO * n_nodes
        ):
            cause = "are in other components" + " or were not reached" * (not self.exact)
            cautions.append(f"the source has {n_nodes:,} nodes, and many of them {cause}")
        return "; ".join(cautions) or None

    def size_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the confidence interval for the number of nodes."""
        low, high = self._curve.compute_band(level)
        return float(low[0]), float(high[0])

    def mean_degree_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the confidence interval for the mean degree."""
        low, high = self.mean_interval(level)
        return max(low, 0.0 if self.covers_full_graph else min(1.0, self.mean)), high

    def degree_at(self, top: ArrayLike) -> Any:
        """Return the threshold degree for the `top` fraction of the nodes, like `value_at`."""
        degrees = np.asarray(self.value_at(top)).astype(np.int64)
        return degrees if degrees.ndim else int(degrees)

    def of(self, value: str | Callable[[Any], Any] | Mapping[Any, Any]) -> Ranking:
        """Rank and average another value of the nodes, from the same crawl.

        Parameters
        ----------
        value : str, callable or mapping
            A key of each `Answer`'s `values`, a graph's node attribute, "in_degree", or a function
            or mapping from a label to a number. A function is called once for each queried node.
            None and NaN are treated as missing at random.

        Returns
        -------
        Ranking

        Examples
        --------
        >>> import rankgrowth as rg
        >>> rg.estimate(rg.grow(100, rng=1)).of(lambda label: label % 2).mean
        0.5
        """
        labels = self.crawl.source.get_labels(self._keys)
        raw_values: Any
        if isinstance(value, str):
            name = value
            if name == "degree":
                return self
            raw_values = self.crawl.source.get_values(name, self._keys, self.crawl.log)
        elif callable(value) or callable(value := getattr(value, "get", value)):
            name, raw_values = "value", list(map(value, labels))
        else:
            raise ValueError(
                "value must be a name, or a function or mapping from label to number, got "
                f"{value!r}"
            )
        values = _as_numbers(name, labels, raw_values)
        curve = self._estimates.compute_curve(values).apply_mixing_error(self._mixing_error)
        return Ranking(name, curve, values[~np.isnan(values)], self.scope)

    def plot(self, ax: Axes | None = None, truth: Ints | None = None) -> Axes:
        """Plot rank against degree, with its 95% confidence band.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        truth : array, optional
            A graph's `degree_histogram()`, whose ranks are also plotted.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes, max_degree = resolve_axes(ax), max(self.max_degree, 2)
        if truth is not None:
            draw_true_ranks(axes, truth)
            max_degree = max(max_degree, len(truth) - 1)
        degrees = np.unique(np.rint(np.geomspace(1, max_degree, _PLOT_POINT_COUNT)))
        # The curve is constant below the minimum degree, so that range is omitted.
        degrees = degrees[max(0, np.count_nonzero(self.percentile(degrees) < 0.01) - 1) :]
        return self._draw_curve(
            axes, degrees, label=f"estimate ({self.method}, {self.queries:,} queries)"
        )

    def get_typical_values(self) -> list[int]:
        """Return a few log-spaced degrees, from the mean to the largest observed."""
        degrees = np.geomspace(max(self.mean, 1), max(self.max_degree, 1), _TYPICAL_DEGREE_COUNT)
        return sorted(set(np.rint(degrees).astype(int).tolist()))

    def describe_data_quality(self) -> dict[str, str]:
        """Return a description of each type of defect in the source's answers."""
        entries = {
            "unavailable": self._n_missing and f"{self.missing_share:.1%} of the nodes",
            "truncated lists": self._n_truncated and f"{self._n_truncated:,}",
            "symmetrised edges": self.mended_links and f"{self.mended_links:,}",
        }
        return {name: str(text) for name, text in entries.items() if text}

    def _compute_max_relative_error(self) -> float:
        """Return the largest relative half-width of the intervals that `precision` applies to."""
        if not self.bounded:
            return math.inf
        # A degree's rank counts the nodes above it.
        degrees = self._observed[self.rank(self._observed) >= _EXCLUDED_TOP_FRACTION * self.size]
        values, low, high = np.column_stack([
            (self.size, *self.size_interval()),
            (self.mean, *self.mean_degree_interval()),
            np.array([self.rank(degrees), *self.interval(degrees)]),
        ])  # fmt: skip
        return float((np.maximum(high - values, values - low) / np.maximum(values, 1e-9)).max())

    def _validate_values(self, values: ArrayLike) -> Any:
        array = np.asarray(values)
        if array.dtype.kind not in "iuf" or not (array >= 0).all():
            raise ValueError(f"degrees must be numbers of at least 0, got {values!r}")
        return array

    def _format_title(self) -> str:
        return f"Estimate of {self.scope}"

    def _format_summary(self) -> dict[str, str]:
        cost = f" in {self.requests:,} requests" * (self.requests != self.queries)
        return {
            "size": format_with_interval(self.size, *self.size_interval()),
            "mean degree": format_with_interval(self.mean, *self.mean_degree_interval(), digits=2),
            "queries": f"{self.queries:,}{cost}",
            **self.describe_data_quality(),
            "method": f"{self.method}, seed {self.seed}",
        }


def _as_numbers(name: str, labels: list[Hashable], raw_values: Any) -> Floats:
    """Convert `raw_values` to floats, with NaN for missing values."""
    if not (isinstance(raw_values, np.ndarray) and raw_values.dtype.kind in "biuf"):
        for label, value in zip(labels, raw_values, strict=True):
            if not isinstance(value, numbers.Number | np.bool_ | None):
                raise ValueError(f"{name} must be a number, got {value!r} for node {label!r}")
    values = np.array(raw_values, np.float64)
    if np.isinf(values).any() or np.isnan(values).all():
        raise ValueError(
            f"{name} must be finite, and not missing for every queried node; got "
            f"{np.isinf(values).sum():,} infinite and {np.isnan(values).sum():,} missing values"
        )
    return values
