"""Attachment by rank within a view: the rule of Fortunato, Flammini and Menczer."""

import functools
import math
import weakref
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.labels import validate_labels
from rankgrowth.growth.indexes.rank_index import RemoteRankIndex
from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.rules import criteria
from rankgrowth.growth.rules.candidates import find_candidates
from rankgrowth.growth.rules.criteria import Criterion, ScoreFunction
from rankgrowth.growth.rules.declarations import Parameter
from rankgrowth.growth.rules.exponent import predicted_exponent, solve_alpha
from rankgrowth.growth.rules.rank_probabilities import compute_log_rank_probabilities
from rankgrowth.growth.rules.ranking_scores import to_time_indices
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.user_scores import UserScores
from rankgrowth.growth.samplers.rank_sampler import RankSampler
from rankgrowth.growth.samplers.target_selection import TargetSampler
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.formatting import format_number
from rankgrowth.utils.validation import check_choice, check_float, check_integer

type RankBy = str | ArrayLike | Mapping[Any, float] | UserScores | ScoreFunction

KERNELS = ("power", "exponential")
FITNESSES = ("uniform", "exponential", "pareto")
DEFAULT_ALPHA = 0.75
DEFAULT_WINDOW = 10_000
_DEFAULT_REFRESH = 0.05
PARAMETERS = {
    "alpha": Parameter((0, math.inf), (0.0101, 8), unit=0.5, transform="linear"),
    "h": Parameter((0, 1), (1e-9, 0.97), nested_value=1),
    "beta": Parameter((0, math.inf), (0.0101, 4), unit=0.5, transform="linear"),
    "window": Parameter((1, math.inf), (1, math.inf), transform="integer"),
}
_VIEW_PARAMETERS = {"h", "beta"}
_FLAT_ALPHA, _COMPONENT_ALPHA, _MIN_COMPONENT_H = 0.011, 0.8, 0.01


@dataclass(frozen=True, init=False, repr=False)
class ByRank(Rule):
    """Sort a random subset of the nodes by score, and link with weight ``rank ** -alpha``.

    The subset is the source's view. Its edges of one time step are drawn from one view, without
    replacement. Ties are broken at random. In a two-mode graph, views and ranks include only the
    side opposite the source.

    Parameters
    ----------
    rank_by : str, scores or function, default "degree"
        Which node ranks first:

        - "degree": the highest in-degree, or degree in an undirected graph.
        - "age", "youth": the oldest, or the newest.
        - "recent": the one that received the most of the last `window` edges.
        - "latest": an endpoint of the most recent edge.
        - "fitness": the highest random score, drawn when the node arrives.
        - "pagerank": the highest PageRank.
        - An array of scores by node number, or a pandas Series or mapping of them by label.
        - A function from a `Graph` to such scores.
    alpha : float, default 0.75
        How strongly the best ranks are preferred; 0 or more.
    h : float, default 1
        The probability that each node is in the source's view.
    beta : float, optional
        Instead of `h`: among t nodes, each view draws its `h` from a density ``h ** -beta``
        on [1/t, 1].
    kernel : {"power", "exponential"}
        "exponential" makes the weight ``exp(-alpha * rank)``.
    gamma : float, optional
        The required in-degree exponent, instead of `alpha`.
    fitness : {"uniform", "exponential", "pareto"}
        The distribution of the scores, with ``rank_by="fitness"``.
    refresh : float, default 0.05
        Recompute PageRank, a function or an attribute when the graph has grown by this fraction.
    window : int, default 10,000
        With ``rank_by="recent"``. Edges with the same time as the window's first edge count too.
    attribute : str, optional
        Instead of `rank_by`: the node attribute to rank by. Nodes that lack it tie for last.
    oldest : label, optional
        With ``rank_by="age"``: a node that ranks before all others, if the graph has it. The
        endpoints of the first edge tie in age; `infer` sets this if later edges distinguish them.

    References
    ----------
    S. Fortunato, A. Flammini and F. Menczer, "Scale-free network growth by ranking",
    Phys. Rev. Lett. 96, 218701 (2006).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> ByRank("age", alpha=1).probabilities(rg.grow(4))
    array([0.48, 0.24, 0.16, 0.12])
    >>> ByRank("recent", gamma=3, h=0.01)
    ByRank('recent', alpha=0.5, h=0.01, window=10000)
    """

    kind = "by_rank"
    log_prior_odds = -4  # many criteria and views compete with one preferential rule

    rank_by: str | UserScores | ScoreFunction
    alpha: float
    h: float
    beta: float | None
    kernel: str
    fitness: str
    refresh: float
    window: int | None
    attribute: str | None
    oldest: int | str | None

    def __init__(
        self,
        rank_by: RankBy = "degree",
        alpha: float | None = None,
        h: float = 1.0,
        beta: float | None = None,
        kernel: str = "power",
        *,
        gamma: float | None = None,
        fitness: str = "uniform",
        refresh: float = _DEFAULT_REFRESH,
        window: int | None = None,
        attribute: str | None = None,
        oldest: Hashable | None = None,
    ) -> None:
        check_choice("kernel", kernel, KERNELS)
        check_choice("fitness", fitness, FITNESSES)
        refresh = check_float("refresh", refresh, 0)
        h = check_float("h", h, 0, 1, strict=True)
        if beta is not None:
            beta = check_float("beta", beta, 0)
            if h < 1:
                raise ValueError(f"give h below 1 or beta, not both: got h={h} and beta={beta}")
        if gamma is not None:
            if alpha is not None:
                raise ValueError(f"give alpha or gamma, not both: got {alpha=} and {gamma=}")
            if kernel != "power":
                raise ValueError(f"gamma requires kernel='power', got {kernel=} and {gamma=}")
            alpha = solve_alpha(gamma, beta)
        criterion_type, rank_by = _resolve_criterion(rank_by, attribute)
        used_fields = criterion_type.__match_args__  # type: ignore[attr-defined]
        for name, value, required_name in ("window", window, "recent"), ("oldest", oldest, "age"):
            if value is not None and name not in used_fields:
                raise ValueError(
                    f"{name} requires rank_by={required_name!r}, "
                    f"got {name}={value!r} and rank_by={criterion_type.name!r}"
                )
        if "window" in used_fields:
            window = check_integer("window", DEFAULT_WINDOW if window is None else window, 1)
        # Reset the fields that the criterion does not use, so that equivalent rules are equal.
        self._set_fields(
            rank_by=rank_by,
            alpha=check_float("alpha", DEFAULT_ALPHA if alpha is None else alpha, 0),
            h=h,
            beta=beta,
            kernel=kernel,
            fitness=fitness if "fitness" in used_fields else FITNESSES[0],
            refresh=refresh if "refresh" in used_fields else _DEFAULT_REFRESH,
            window=window,
            attribute=attribute,
            oldest=None if oldest is None else validate_labels([oldest]).item(),
        )
        self._set_fields(_criterion=criterion_type(*(getattr(self, name) for name in used_fields)))

    @property
    def criterion(self) -> Criterion:
        """The criterion by which the nodes are ranked."""
        criterion: Criterion = vars(self)["_criterion"]
        return criterion

    @property
    def ranking(self) -> str:
        """One of the built-in names, or "scores", "function" or "attribute"."""
        return self.criterion.name

    @property
    def reads_graph(self) -> bool:
        return isinstance(self.criterion, criteria.PeriodicCriterion)

    @property
    def depends_on_time_order(self) -> bool:
        return self.criterion.depends_on_time_order

    @property
    def full_view(self) -> bool:
        """Whether every view contains all nodes."""
        return self.h == 1 and self.beta is None

    @property
    def predicted_exponent(self) -> float | None:
        """The in-degree exponent for large n; None for a ranking whose ranks do not persist."""
        if not self.criterion.is_persistent:
            return None
        if self.kernel == "exponential" and self.alpha > 0:
            return 1.0 if self.beta is None else predicted_exponent(2, self.beta)
        return predicted_exponent(self.alpha, self.beta)

    def prestige(self, graph: Graph) -> Floats:
        """Return each node's ranking score, in the order of `graph.labels`. Higher is better."""
        return np.asarray(self.criterion.compute_scores(graph), np.float64)

    def log_weights(self, graph: Graph, source: int | None) -> Floats:
        # Only the source's side matters, so a loop over sources can share the result.
        sides = graph.target_side
        is_target = source is not None and sides is not None and bool(sides[source])
        is_constant = type(graph) is Graph and not callable(self.rank_by)
        compute = _get_cached_log_weights if is_constant else _compute_log_weights
        return compute(self, weakref.ref(graph), is_target).copy()

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        is_remote = self.criterion == tracking.store_criterion
        index = (
            tracking.get_index(RemoteRankIndex)
            if is_remote
            else self.criterion.create_index(tracking)
        )
        return RankSampler(tracking, index, self.alpha, self.h, self.beta, self.kernel)

    def list_attributes(self, *, of_source: bool = False) -> list[str]:
        return [] if of_source or self.attribute is None else [self.attribute]

    def get_name(self) -> str:
        return self.attribute or self.ranking

    def get_description(self, *, two_mode: bool = False) -> str:
        return f"ranking by {self.criterion.get_description()}"

    def get_explanation(self, *, two_mode: bool = False) -> str:
        view = "every node"
        if self.beta is not None:
            view = "a fraction of the nodes that varies widely from one source to the next"
        elif self.h < 1:
            view = f"about one node in {format_number(1 / self.h)}"
        exponent = self.alpha * (math.log(2) if self.kernel == "power" else 1)
        return (
            f"the source sees {view}, and sorts them{self.criterion.get_order_description()}. "
            f"The first is {format_number(math.exp(min(exponent, 700)))} times as likely to get "
            "the edge as the second."
        )

    def get_parameters(self) -> dict[str, Parameter]:
        unused = {"h": self.h == 1, "beta": self.beta is None, "window": self.window is None}
        return {name: value for name, value in PARAMETERS.items() if not unused.get(name)}

    def get_implied_parameters(self) -> dict[str, float]:
        return {"h": 1.0} if self.full_view else {}

    def get_simplest_variant(self, fixed: frozenset[str]) -> tuple[Rule, frozenset[str]]:
        return self if fixed & _VIEW_PARAMETERS else replace(self, h=1, beta=None), fixed

    def list_richer_variants(self, fixed: frozenset[str]) -> list[Rule]:
        """Return variants with partial views, unless alpha is near 0 and views have no effect."""
        if fixed & _VIEW_PARAMETERS or (self.alpha < _FLAT_ALPHA and "alpha" not in fixed):
            return []
        # A small alpha with large views and a large alpha with small views give the same degree
        # exponent, and the likelihood can have a maximum at both.
        alpha = self.alpha if "alpha" in fixed else 1.6 * self.alpha
        return [replace(self, h=0.1), replace(self, beta=0.5), replace(self, beta=1.2, alpha=alpha)]

    def list_tie_breaks(self, first_labels: list[Any], fixed: frozenset[str]) -> list[Rule]:
        """Return a variant for each label. A tie between ranks 1 and 2 would bias a large alpha."""
        if self.criterion != criteria.Age(None) or "alpha" in fixed:
            return []
        return [replace(self, oldest=label) for label in first_labels]

    def as_component(self, fixed: frozenset[str]) -> Rule | None:
        """Return the starting point in a mixture, or None with `beta`, whose view is not shared.

        A rule that explains few edges has a small alpha when fitted alone, so alpha is increased.
        """
        if self.beta is not None and not fixed & _VIEW_PARAMETERS:
            return None
        if "alpha" in fixed or self.alpha >= _COMPONENT_ALPHA:
            return self
        h = self.h if fixed & _VIEW_PARAMETERS else max(self.h / 2, _MIN_COMPONENT_H)
        return replace(self, alpha=_COMPONENT_ALPHA, h=h)

    def _get_arguments(self) -> dict[str, Any]:
        """Return the arguments, without the unused ones and the implicit defaults."""
        arguments = super()._get_arguments()
        defaults = {"h": 1.0, "kernel": "power", "rank_by": "attribute"}
        used_fields = {name: hasattr(self.criterion, name) for name in ("fitness", "refresh")}
        return {
            name: value
            for name, value in arguments.items()
            if value is not None and value != defaults.get(name) and used_fields.get(name, True)
        }

    def __repr__(self) -> str:
        text = super().__repr__().replace("rank_by=", "", 1)
        if callable(self.rank_by) and hasattr(self.rank_by, "__name__"):
            return text.replace(repr(self.rank_by), self.rank_by.__name__, 1)
        return text

    def to_dict(self) -> dict[str, Any]:
        description = super().to_dict()
        return description | {"rank_by": self.ranking} if "rank_by" in description else description

    def _to_complete_dict(self) -> dict[str, Any]:
        if self.ranking == "function":
            raise ValueError(f"cannot save {self}: rank_by is a user-defined function")
        description = self.to_dict()
        if isinstance(self.rank_by, UserScores):
            description["rank_by"] = self.rank_by.values.tolist()
            if self.rank_by.labels is not None:
                description["labels"] = self.rank_by.labels.tolist()
        return description

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Rule:
        if (rank_by := arguments.get("rank_by")) in ("scores", "function"):
            raise ValueError(
                f"cannot restore rank_by={rank_by!r}: the user-defined {rank_by} must be passed "
                "to ByRank again"
            )
        if "labels" in arguments:
            arguments["rank_by"] = dict(zip(arguments.pop("labels"), rank_by or (), strict=True))
        return cls(**arguments)


def list_rankings(rule: Rule) -> list[ByRank]:
    """Return the components that are sampled by rank. A subclass with other weights is not."""
    return [
        part
        for part in rule.parts
        if isinstance(part, ByRank) and type(part).drawer is ByRank.drawer
    ]


def find_stored_ranking(rule: Rule) -> ByRank | None:
    """Return the component by which a store should order its nodes."""
    storable = [part for part in list_rankings(rule) if part.criterion.store_priority]
    return max(storable, key=lambda part: part.criterion.store_priority, default=None)


def _compute_log_weights(rule: ByRank, reference: weakref.ref[Graph], is_target: bool) -> Floats:
    """Return the log weights for a source on the target side if `is_target`, else for any other."""
    graph = cast(Graph, reference())
    candidates = find_candidates(graph, None) ^ is_target
    score_indices = to_time_indices(rule.criterion.compute_scores(graph)[candidates])
    classes = score_indices.max() - score_indices
    sizes = np.bincount(classes)
    starts = np.cumsum(sizes) - sizes
    view = rule.h, rule.beta, rule.kernel
    log_probabilities = compute_log_rank_probabilities(len(classes), rule.alpha, *view)
    log_maxima = log_probabilities[starts]  # a class's first rank is its most probable
    totals = np.add.reduceat(np.exp(log_probabilities - log_maxima.repeat(sizes)), starts)
    log_weights = np.full(graph.n_nodes, -np.inf)
    log_weights[candidates] = (log_maxima + np.log(totals / sizes))[classes]
    return log_weights


# The keys are weak references, so that the cache keeps no graph in memory.
_get_cached_log_weights = functools.lru_cache(maxsize=4)(_compute_log_weights)


def _resolve_criterion(rank_by: RankBy, attribute: str | None) -> tuple[type[Criterion], RankBy]:
    """Return the type of the criterion, and `rank_by` in its canonical form."""
    if attribute is not None:
        if not isinstance(attribute, str):
            raise ValueError(f"attribute must be the name of a node attribute, got {attribute!r}")
        if not (isinstance(rank_by, str) and rank_by in ("degree", "attribute")):
            raise ValueError(f"give rank_by or attribute, not both: got {rank_by=}, {attribute=}")
        return criteria.Attribute, "attribute"
    if callable(rank_by):
        return criteria.Function, rank_by
    if isinstance(rank_by, str) or rank_by is None:
        check_choice("rank_by", rank_by, criteria.NAMED_CRITERIA)
        return criteria.NAMED_CRITERIA[rank_by], str(rank_by)
    return criteria.Scores, rank_by if isinstance(rank_by, UserScores) else UserScores(rank_by)
