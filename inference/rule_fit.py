"""One rule's fit to a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

lazy import pandas as pd
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference import coefficient_table, formatting
from rankgrowth.inference.fitting.intervals import Uncertainty
from rankgrowth.inference.fitting.parameter_space import get_parameter_values
from rankgrowth.utils.formatting import format_number, join_words
from rankgrowth.utils.validation import check_float
lazy from rankgrowth.inference.formatted_table import FormattedTable
lazy from rankgrowth.inference.rank_plot import draw_rank_comparison
lazy from rankgrowth.inference.surrogates import twin
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.inference import draw_coefficients
lazy from rankgrowth.plots.rendering import render_template


@dataclass(frozen=True, repr=False, eq=False)
class RuleFit:
    """A rule fitted to a network by `infer`.

    Attributes
    ----------
    name : str
        Its row in `Inference.table`.
    rule : Rule
        The rule, fitted on all the choices. Pass it to `twin` or `grow`.
    gain, error : float
        The mean log-likelihood ratio against `Uniform` on the held-out choices, in nats per choice,
        and its standard error. A typical edge is ``exp(gain)`` times as likely as under `Uniform`.
    trained : Rule
        The rule fitted on the training set, without the held-out choices. `gain` is its score.
    log_likelihood, aic : float
        The log-likelihood of `rule` on all choices, and Akaike's information criterion. Both are
        estimates if the choices were sampled.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> fit = rg.infer(rg.grow(5000, alpha=0.8, rng=7), "degree", rng=7).best
    >>> round(fit.rule.alpha, 1), fit.rule.h
    (0.8, 1.0)
    """

    name: str
    rule: Rule
    gain: float
    error: float
    trained: Rule
    # For each parameter, one entry for each variant of the rule that the data do not reject.
    _uncertainties: dict[str, list[Uncertainty]] = field(repr=False)
    _graph: Graph = field(repr=False)
    _seed: int = field(repr=False)
    log_likelihood: float
    aic: float
    _main_effects: tuple[str, ...]
    _compute_added_gains: Callable[[], dict[str, float]] | None  # if it has a coefficient table
    _is_sampled: bool
    _is_default: bool  # whether it is the default logit

    @property
    def parameters(self) -> dict[str, float]:
        """The rule's parameters by name. A mixture's are named as in "recent.alpha"."""
        return get_parameter_values(self.rule)

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """Return a confidence interval for the parameter `name`.

        Parameters
        ----------
        name : str
            A key of `parameters`. With the full view, "h" gives the smallest view not rejected.
        level : float
            The confidence level: the probability that such an interval covers the true value.

        Returns
        -------
        low, high : float
            An end that the data cannot bound is the parameter's own limit, such as 0 or infinity.
            Both are the value itself if it was fixed.
        """
        level = check_float("level", level, 0, 1, strict=True)
        values = self.parameters | self.rule.get_implied_parameters()
        limits = [values[name]] if name in values else []
        for uncertainty in self._uncertainties.get(name, []):
            limits += uncertainty.compute_interval(level)
        if not limits:
            valid_names = join_words([*map(repr, values | self._uncertainties)] or ["none"])
            raise ValueError(f"{self.rule} has no parameter {name!r}; valid names: {valid_names}")
        return min(limits), max(limits)

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each parameter: its `value`, and its interval's `low` and `high`.

        A `Logit` also has `std_error`, `p_value`, `odds_ratio` and `added_gain`: the held-out gain
        that is lost without the term. The first call refits the rule once for each term.
        """
        table = self._build_table()
        gains = {"added_gain": self._added_gains} if self._has_coefficients else {}
        return FormattedTable(table.assign(**gains))

    def _build_table(self) -> pd.DataFrame:
        rows = [(value, *self.interval(name)) for name, value in self.parameters.items()]
        names = pd.Index(list(self.parameters), name="parameter")
        table = pd.DataFrame(rows, names, ["value", "low", "high"])
        if self._has_coefficients:
            return coefficient_table.add_statistics(table, self._uncertainties)
        return table

    @property
    def _has_coefficients(self) -> bool:
        return self._compute_added_gains is not None

    @cached_property
    def _added_gains(self) -> list[float]:
        gains = self._compute_added_gains() if self._compute_added_gains else {}
        return [gains[name] for name in self.parameters]

    def to_dict(self) -> dict[str, Any]:
        """Return the fit as JSON-serialisable values, with None for infinity and NaN."""
        parameters: dict[str, dict[str, Any]] = {
            name: {"value": value, "interval": [*map(to_json_number, self.interval(name))]}
            for name, value in self.parameters.items()
        }
        if self._has_coefficients:
            for name, row in self.to_pandas().drop(columns=["value", "low", "high"]).iterrows():
                parameters[str(name)] |= {str(k): to_json_number(float(v)) for k, v in row.items()}
        names = "gain", "error", "log_likelihood", "aic"
        scores = {name: to_json_number(getattr(self, name)) for name in names}
        return {"name": self.name, **scores, "rule": self.rule.to_dict(), "parameters": parameters}

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot edge probability by rank, in the network and in a twin grown by the rule.

        The ranking is that of the rule's largest `ByRank` component, or else degree. For a `Logit`,
        this is a forest plot of the coefficients instead.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on, which are not cleared; by default, those of a new figure.

        Returns
        -------
        Axes
        """
        ax = resolve_axes(ax)
        if self._has_coefficients:
            draw_coefficients(ax, {n: (v, *self.interval(n)) for n, v in self.parameters.items()})
            return ax
        surrogate = twin(self._graph, self.rule, rng=self._seed)
        draw_rank_comparison(ax, self._graph, surrogate, self.rule, self._seed)
        return ax

    def summary(self) -> list[str]:
        """Return a string for each parameter, with its value and 95% interval."""
        return [f"{name} {self._format_value(name)}" for name in self.parameters]

    def _format_value(self, name: str) -> str:
        value = self.parameters[name]
        if name not in self._uncertainties:
            return f"{format_number(value)} (fixed)"
        # A value of 0 is the parameter's own bound and not a search limit, so it is an estimate.
        is_at_bound = value != 0 and self._uncertainties[name][0].is_at_bound
        return formatting.format_estimate(value, *self.interval(name), is_at_bound=is_at_bound)

    def __repr__(self) -> str:
        if self._has_coefficients:
            rows = coefficient_table.format_rows(self.to_pandas())
            return "\n".join([self._format_headline(), "", *coefficient_table.align_rows(rows)])
        return f"<RuleFit {'; '.join([self._format_headline(), *self.summary()])}>"

    def _repr_html_(self) -> str:
        table = self.to_pandas()
        rows = [["parameter", *table], *table.map(format_number).reset_index().to_numpy().tolist()]
        rows = coefficient_table.format_rows(table) if self._has_coefficients else rows
        return render_template("rule_fit.html", caption=self._format_headline(), rows=rows)

    def _format_headline(self) -> str:
        gain = formatting.format_gain(self.gain, self.error)
        scores = f", log-likelihood {self.log_likelihood:,.1f}, AIC {self.aic:,.1f}"
        scores += " (estimated from a sample)" * self._is_sampled
        return f"{self.name}: gain {gain} nats a choice" + scores * self._has_coefficients


def to_json_number(value: float) -> float | None:
    """Return None for infinity and NaN, which JSON cannot represent."""
    return value if math.isfinite(value) else None
