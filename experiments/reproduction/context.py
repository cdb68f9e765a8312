"""The definition of an experiment, and the context in which it runs."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rankgrowth.experiments.reproduction.charts import Chart
from rankgrowth.experiments.reproduction.claims import Claim, Measurement, estimate_mean
from rankgrowth.experiments.reproduction.log_histogram import LogHistogram
from rankgrowth.growth.engines.bulk import grow
from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.inference.degree_distributions.fit import fit_exponent
from rankgrowth.utils.array_types import Ints

OUT_DEGREE = 3  # the paper does not state the out-degree
_SOURCES_PER_BLOCK = 1 << 18
_RELATIVE_SIZE_WINDOW = 0.02


class ExperimentContext:
    """The sizes of a full or a quick run, and the random generator of one experiment."""

    def __init__(self, seed: int, name: str, quick: bool) -> None:
        self.rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        self.quick = quick
        self.n = self.select_by_mode(10**6, 10**5)
        self.sizes = [self.n // 100, self.n // 10, self.n]  # for finite-size scaling
        self.replicate_count = self.select_by_mode(10, 3)

    def select_by_mode[Value](self, full: Value, quick: Value) -> Value:
        """Return `quick` in a quick run, and `full` otherwise."""
        return quick if self.quick else full

    def sample_in_degrees(self, **model: Any) -> Ints:
        """Grow a network, by default with `self.n` and `OUT_DEGREE`, and return its in-degrees."""
        arguments: dict[str, Any] = {"n": self.n, "m": OUT_DEGREE} | model
        return grow(**arguments, rng=self.rng, threads=1, progress=False).in_degrees()

    def grow_ensemble(self, replicate_count: int | None = None, /, **model: Any) -> Ensemble:
        """Grow independent networks with the parameters in `model`."""
        count = replicate_count or self.replicate_count
        return Ensemble([np.bincount(self.sample_in_degrees(**model)) for _ in range(count)])

    def sample_ranks(
        self, t: int, sample_count: int, bin_edges: Ints, **model: Any
    ) -> LogHistogram:
        """Sample `sample_count` targets among about `t` nodes, and count their ranks in each bin.

        A seed has only one source node per network size, so the sources are those within 2% of `t`.
        This changes the probabilities of ranks up to `t/2` by less than 0.1%.
        """
        half_width = min(round(_RELATIVE_SIZE_WINDOW * t), _SOURCES_PER_BLOCK // 2)
        counts = np.zeros(len(bin_edges) - 1, np.int64)
        for offset in range(0, sample_count, 2 * half_width):
            block_size = min(2 * half_width, sample_count - offset)
            sources = range(t - block_size // 2, t - block_size // 2 + block_size)
            sampler = GlobalRanks(Parameters.from_arguments(sources.stop, 1, **model, rng=self.rng))
            counts += np.diff(
                np.searchsorted(np.sort(sampler.draw_ranks(sources)[:, 1]) + 1, bin_edges)
            )
        return LogHistogram(bin_edges, counts, sample_count)


@dataclass(frozen=True)
class Ensemble:
    """The in-degree histograms of replicates."""

    histograms: list[Ints]

    @property
    def pooled_counts(self) -> Ints:
        total = np.zeros(max(map(len, self.histograms)), np.int64)
        for histogram in self.histograms:
            total[: len(histogram)] += histogram
        return total

    @cached_property
    def gamma(self) -> Measurement:
        return self.fit_gamma(None)

    def fit_gamma(self, k_min: int | None) -> Measurement:
        """Return the mean exponent fitted from `k_min` upward. If None, the fit selects it."""
        return estimate_mean(
            [fit_exponent(k_min=k_min, histogram=each).gamma for each in self.histograms]
        )

    @property
    def max_in_degree(self) -> Measurement:
        return estimate_mean([len(histogram) - 1 for histogram in self.histograms])


@dataclass(frozen=True)
class Experiment:
    """A section of the report. `run` returns its chart and its claims."""

    title: str
    text: str
    run: Callable[[ExperimentContext], tuple[Chart, list[Claim]]]
