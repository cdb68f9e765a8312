"""The fitted rules in order, and the tests of their differences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.timestamps import Times, count_edges_before_arrival
from rankgrowth.inference.default_rules import get_rule_name
from rankgrowth.inference.fitting.intervals import get_critical_value
from rankgrowth.inference.fitting.model_ranking import (
    CONFIDENCE_LEVEL,
    CandidateResult,
    compute_difference,
    is_significant,
)
from rankgrowth.inference.fitting.model_selection import ModelSelector
from rankgrowth.inference.fitting.parameter_space import list_prefixes
from rankgrowth.inference.likelihood.sample import compute_mean_and_error
from rankgrowth.inference.rule_fit import RuleFit
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.validation import check_choice
lazy from rankgrowth.inference.formatted_table import FormattedTable
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.inference import draw_gains


class EdgeCounts(NamedTuple):
    """The number of directed edges in total and in each category."""

    arcs: int
    without_time: int
    to_new_nodes: int
    choices: int
    held_out: int


class OmittedData(NamedTuple):
    """The timed rows that are neither scored nor replayed, and the edge columns not read."""

    repeats: int
    self_loops: int
    columns: tuple[str, ...]


def _count_omitted_rows(graph: Graph, replayed_count: int) -> OmittedData:
    columns = graph.read_notes.unused_columns
    if (events := graph.explicit_events) is None:
        return OmittedData(0, 0, columns)
    loop_count = int(np.count_nonzero(np.equal(*events.endpoints.T)))
    return OmittedData(max(len(events.times) - loop_count - replayed_count, 0), loop_count, columns)


def _compute_block_means(result: CandidateResult, block_count: int) -> Floats:
    """Interpolate, since a smaller sample may have fewer blocks."""
    means = result.variants[0].log_ratios / result.sample.sum_by_block(result.sample.sizes)
    return np.interp(np.linspace(0, len(means) - 1, block_count), np.arange(len(means)), means)


class GainSeries(NamedTuple):
    """Each rule's mean log-likelihood ratio in each time block, as fitted on all choices."""

    block_times: Times
    log_ratios: dict[str, Floats]
    split_time: Any


@dataclass(frozen=True, repr=False, eq=False)
class RankedFits(Mapping[str, RuleFit]):
    """The statistics of an `Inference`, which the summary and the report format."""

    graph: Graph
    counts: EdgeCounts
    without_chooser: int
    before_birth: int
    _sources_per_time: float
    sampled: bool
    corrected: bool
    repeats: bool
    left_out: OmittedData
    seed: int
    over_time: GainSeries
    _fits: dict[str, RuleFit]
    _test_log_ratios: dict[str, Floats]
    _test_sizes: Floats
    _call: str

    @classmethod
    def _from_selector(
        cls,
        selector: ModelSelector,
        results: dict[str, CandidateResult],
        seed: int,
        call: str,
    ) -> Self:
        """Build the result from `results`, which are ordered best first."""
        history, test_sample = selector.history, selector.test_sample
        full_sample = selector.samples.full
        sizes = test_sample.sum_by_block(test_sample.sizes)
        fits = {
            name: RuleFit(
                name,
                result.rule,
                *compute_mean_and_error(result.test_log_ratios, sizes),
                result.trained,
                result.uncertainties,
                history.graph,
                seed,
                result.log_likelihood,
                2 * (result.parameter_count - result.log_likelihood),
                result.variants[0].main_effects if result.variants else (),
                result.compute_added_gains,
                not result.sample.is_complete,
                result.loses_ties,
            )
            for name, result in results.items()
        }
        graph, timed_count = history.graph, len(history.event_time_indices)
        edge_count = len(graph.edges()) - len(history.time_indices) + timed_count
        choice_count = len(history.choices)
        test_count = choice_count - int(history.batch_offsets[selector.split])
        counts = EdgeCounts(
            edge_count, edge_count - timed_count, history.to_new_count, choice_count, test_count
        )
        unknown_source_count = timed_count - history.to_new_count - choice_count
        bounds = full_sample.blocks.searchsorted(np.arange(full_sample.blocks[-1] + 2))
        over_time = GainSeries(
            history.unique_times[full_sample.time_indices[(bounds[:-1] + bounds[1:]) // 2]],
            {
                name: _compute_block_means(result, len(bounds) - 1)
                for name, result in results.items()
                if result.variants
            },
            history.unique_times[history.batch_time_indices[selector.split]],
        )
        time_count = 1 + np.count_nonzero(np.diff(history.batch_time_indices))
        log_ratios = {name: result.test_log_ratios for name, result in results.items()}
        samples = (
            full_sample,
            *(result.sample for result in results.values() if not result.loses_ties),
        )
        return cls(
            history.graph,
            counts,
            unknown_source_count,
            count_edges_before_arrival(history.graph),
            float(len(history.batch_time_indices) / time_count),
            not all(sample.is_complete for sample in samples),
            any(result.corrected for result in results.values()),
            history.repeats,
            _count_omitted_rows(graph, timed_count),
            seed,
            over_time,
            fits,
            log_ratios,
            sizes,
            call,
        )

    def __getitem__(self, name: str) -> RuleFit:
        if name not in self._fits:
            raise KeyError(f"unknown rule name {name!r}; the fitted rules are {list(self._fits)}")
        return self._fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def best(self) -> RuleFit:
        """The rule with the highest gain. If others are not significantly different from it, the
        one of these with the highest marginal likelihood on all choices."""
        return next(iter(self.values()))

    def difference(self, first: str, second: str) -> tuple[float, float]:
        """Return the gain of `first` minus that of `second`, and its standard error.

        The gains are correlated, so this error is much smaller than the error of either gain.
        """
        check_choice("first", first, self._fits)
        check_choice("second", second, self._fits)
        log_ratios = self._test_log_ratios
        return compute_difference(log_ratios[first], log_ratios[second], self._test_sizes)

    def told_apart(self, first: str, second: str) -> bool:
        """Return whether the gains of two rules differ significantly at the 95% level."""
        return is_significant(*self.difference(first, second), len(self._test_sizes))

    @property
    def ties(self) -> list[str]:
        """The other rules whose gains are not significantly different from that of the best."""
        others = (name for name, fit in self.items() if fit.rule is not self.best.rule)
        return [name for name in others if not self.told_apart(self.best.name, name)]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each rule, best first: `gain`, `error`, whether it is `tied` with the best, and
        the parameters of the rules that are not mixtures."""
        rows = [
            {"gain": fit.gain, "error": fit.error, "tied": name in self._best_names}
            | {
                key: value
                for key, value in fit.parameters.items()
                if "." not in key and not fit._has_coefficients
            }
            | fit.rule.get_implied_parameters()
            for name, fit in self.items()
        ]
        table = pd.DataFrame(rows, pd.Index(list(self), name="rule"))
        column_order = "gain", "error", "tied", "alpha", "h", "beta", "window", "power", "offset"
        return FormattedTable(table.filter([*dict.fromkeys([*column_order, *table])]))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each rule's held-out gain, with its 95% interval.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on; by default, those of a new figure.

        Returns
        -------
        Axes
        """
        ax, critical_value = (
            resolve_axes(ax),
            get_critical_value(CONFIDENCE_LEVEL, len(self._test_sizes)),
        )
        log_ratios = {name: (fit.gain, critical_value * fit.error) for name, fit in self.items()}
        draw_gains(ax, log_ratios, self._best_names)
        return ax

    @property
    def _best_names(self) -> set[str]:
        return {
            name
            for name in self
            if name == self.best.name or not self.told_apart(self.best.name, name)
        }

    @property
    def _fits_with_tables(self) -> list[RuleFit]:
        """The fits whose coefficients are shown. The default logit's are only if it is best."""
        fits = (fit for fit in self.values() if fit is self.best or not fit._is_default)
        return [fit for fit in fits if fit._has_coefficients]

    @property
    def _runner_up_name(self) -> str | None:
        """The rule with the highest gain, other than the best rule and the rows that repeat it."""
        return next((name for name, fit in self.items() if fit.rule is not self.best.rule), None)

    def _find_uncertain_components(self, name: str) -> dict[str, str]:
        """Return the reason for each component of the mixture `name` that may be absent."""
        fit, reasons = self[name], {}
        # A logit can represent any mechanism, so a tie with one is no evidence against a component.
        ties = [tie for tie in self.ties if not self[tie]._has_coefficients]
        for prefix, part in zip(list_prefixes(fit.rule), fit.rule.parts, strict=True):
            for tie in reversed(ties) if prefix and fit.rule is self.best.rule else ():
                if get_rule_name(part) not in map(get_rule_name, self[tie].rule.parts):
                    reasons[prefix[:-1]] = f'the tied rule "{tie}" has no such component'
            if prefix and fit.interval(f"{prefix}share")[0] == 0:
                reasons[prefix[:-1]] = "the 95% interval of its share includes 0"
        return reasons

    @property
    def _significant_names(self) -> list[str]:
        """The rules whose gains are significantly above 0."""
        block_count = len(self._test_sizes)
        positive = {name: fit for name, fit in self.items() if fit.gain > 0}
        return [
            n for n, fit in positive.items() if is_significant(fit.gain, fit.error, block_count)
        ]
