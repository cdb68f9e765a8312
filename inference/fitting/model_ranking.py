"""Ranking of rules by their held-out log-likelihood ratios, summed by time block."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.fitting.intervals import Uncertainty, get_critical_value
from rankgrowth.inference.fitting.optimizer import FitResult
from rankgrowth.inference.likelihood.sample import EdgeSample, compute_mean_and_error
from rankgrowth.utils.array_types import Floats

CONFIDENCE_LEVEL = 0.95
_INTERPOLATION_ERROR = 1e-4  # of a mean log ratio, from interpolated rank weights
_PLAUSIBLE_NATS = 3  # a variant within this log-likelihood of the best is not rejected


@dataclass(frozen=True, eq=False)
class CandidateResult:
    """The fits and test score of one rule. `variants` are fitted on all choices, best first."""

    trained: Rule
    test_log_ratios: Floats
    variants: list[FitResult]
    sample: EdgeSample  # of `variants`
    corrected: bool = False
    loses_ties: bool = False  # a general predictor, which must not displace a named mechanism
    compute_added_gains: Callable[[], dict[str, float]] | None = None

    @property
    def rule(self) -> Rule:
        return self.variants[0].rule if self.variants else self.trained

    @property
    def parameter_count(self) -> int:
        """The number of free parameters. A mixture's weights sum to 1, so one is not free."""
        names = self.variants[0].uncertainties if self.variants else {}
        return len(names) - any(name.endswith(".share") for name in names)

    @property
    def log_likelihood(self) -> float:
        """That of all choices, as estimated from `sample`."""
        sample = self.sample
        uniform = sample.weights @ sample.sum_by_batch(np.log(sample.uniform_probabilities))
        log_ratio = self.variants[0].total_log_ratio if self.variants else math.nan
        return float((log_ratio + uniform) * sample.period_choice_count / sample.n_choices)

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of the best variant, plus the rule's log prior odds."""
        log_prior = sum(part.log_prior_odds for part in self.rule.parts)
        return max(v.total_log_ratio - v.laplace_penalty for v in self.variants) + log_prior

    @property
    def uncertainties(self) -> dict[str, list[Uncertainty]]:
        """The uncertainties of all plausible variants, since the same data select the variant."""
        by_name: dict[str, list[Uncertainty]] = {}
        for variant in self.variants:
            if variant.total_log_ratio > self.variants[0].total_log_ratio - _PLAUSIBLE_NATS:
                for name, uncertainty in variant.uncertainties.items():
                    by_name.setdefault(name, []).append(uncertainty)
        return by_name


def rank_candidates(results: Mapping[str, CandidateResult], sizes: Floats) -> list[str]:
    """Sort the names by gain. Of those tied with the highest, put the best by evidence first."""
    names = sorted(results, key=lambda n: (-results[n].test_log_ratios.sum(), n == "mixture"))

    def is_worse(name: str, other: str) -> bool:
        log_ratios = results[other].test_log_ratios, results[name].test_log_ratios
        comparison_count = 1 if other == names[0] else len(names)
        return is_significant(*compute_difference(*log_ratios, sizes), len(sizes), comparison_count)

    tied = [n for i, n in enumerate(names) if not any(is_worse(n, other) for other in names[:i])]
    tied = [name for name in tied if not results[name].loses_ties] or tied
    names.insert(0, names.pop(names.index(tied[0])))
    if all(results[n].variants and results[n].sample is results[tied[0]].sample for n in tied):
        best = max(tied, key=lambda name: results[name].log_evidence)
        names.insert(0, names.pop(names.index(best)))
    return names


def compute_difference(first: Floats, second: Floats, sizes: Floats) -> tuple[float, float]:
    """Return the mean difference of two rules' log-likelihood ratios, and its standard error."""
    with np.errstate(invalid="ignore"):
        return compute_mean_and_error(first - second, sizes)


def is_significant(
    difference: float, error: float, n_blocks: int, comparison_count: int = 1
) -> bool:
    """Return whether `difference` is significant, with a Bonferroni correction."""
    if not _INTERPOLATION_ERROR < abs(difference) < math.inf:
        return math.isinf(difference)
    level = 1 - (1 - CONFIDENCE_LEVEL) / comparison_count
    return abs(difference) > get_critical_value(level, n_blocks) * error
