"""The registry of fitters that replace the general optimiser for one class of rule."""

from collections.abc import Callable
from typing import NamedTuple

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.fitting.model_ranking import CandidateResult
from rankgrowth.inference.likelihood.sample import EdgeSample


class FitTask(NamedTuple):
    """`is_exact` asks for no sampling at all."""

    train: EdgeSample
    full: EdgeSample
    test: EdgeSample
    fixed: frozenset[str]
    is_exact: bool
    is_default_rule: bool


# For exactly these classes: a subclass may have other weights.
FITTERS: dict[type[Rule], Callable[..., CandidateResult]] = {}
