"""The Mesa agents. Each creates one node and selects the targets of its edges."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from random import Random

import mesa
import numpy as np

from rankgrowth.agents.simulation.node_agents import AgentModel, NodeAgent, overridable_property
from rankgrowth.graphstore.protocols import Nodes
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.samplers.batch_views import compute_visibility
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.validation import check_integer

STAGE_METHODS = ("look", "rank", "choose")
SELECTION_METHODS: tuple[str, ...] = ("pick", "draw", *STAGE_METHODS)


class LiteralCreator(NodeAgent):
    """An agent that runs the paper's three stages literally, in O(n log n) time per step.

    It is the reference for `Creator`, and has all of its attributes and methods. Override any
    of `look`, `rank` and `choose`; the inherited stages require a `ByRank` rule. In a two-mode
    graph the view contains only the target side, and an edge to the other side is an error.

    Parameters
    ----------
    model : RankModel
        The model, which creates one agent per step.

    References
    ----------
    S. Fortunato, A. Flammini and F. Menczer, "Scale-free network growth by ranking",
    Phys. Rev. Lett. 96, 218701 (2006).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> class LowestRank(rg.LiteralCreator):
    ...     def choose(self, ranked):
    ...         return ranked[-self.n_links :]
    >>> model = rg.RankModel(5, m=1, rank_by="age", agent_types=LowestRank)
    >>> model.run_model()
    >>> model.newest.targets.tolist()
    [3]
    """

    _targets: Nodes = ()

    def __init__(self, model: AgentModel) -> None:
        self.node = model._run_state.constructing_node or model.store.n_nodes
        if model.agent_parameters:
            for name, value in model._run_state.values_by_type.get(type(self), {}).items():
                setattr(self, name, value)
        mesa.Agent.__init__(self, model)

    @property
    def rng(self) -> np.random.Generator:
        """The agent's random generator. It depends only on the seed and the node number."""
        return self.model._run_state.generators.get_generator(self.node)

    @property
    def random(self) -> Random:
        """A standard-library generator, seeded from `rng`."""
        return Random(self.rng.bytes(16))

    @overridable_property
    def n_links(self) -> int:
        """The number of edges to create. By default, the model's `m` determines it."""
        return self.model._run_state.writer.get_out_degree(self.node)

    @overridable_property
    def targets(self) -> Ints:
        """The targets of the agent's edges. The array is built on access, to keep steps fast."""
        return np.array(self._targets, np.int32)

    def step(self) -> None:
        """Add the agent's node, edges and attributes to the store."""
        self._targets = self.model._run_state.writer.add_node(self.pick())

    def pick(self) -> Iterable[int]:
        """Return the distinct target node numbers. An override can call `draw`."""
        self.model.newest_view = ranked = self.rank(_sort_unique(self.look()))
        return self.choose(ranked)

    def draw(
        self,
        k: int = 1,
        rule: Rule | None = None,
        exclude: Iterable[int] = (),
        *,
        linked: Iterable[int] | None = None,
    ) -> list[int]:
        """Sample distinct nodes with a rule's own sampler. This adds no edges.

        Parameters
        ----------
        k : int, default 1
            The number of nodes.
        rule : Rule, optional
            By default, the model's rule.
        exclude : iterable of int
            Nodes to exclude from the sample. They keep their ranks.
        linked : iterable of int, optional
            Targets that count as selected: `Closure` and the paths of a `Logit` start from them,
            and none is returned. By default, for those rules, all that this agent has drawn.

        Returns
        -------
        list of int
            Node numbers; fewer than `k` only if the graph has no more.
        """
        return self.model._run_state.writer.draw_targets(self.node, k, rule, exclude, linked)

    def look(self) -> Nodes:
        """Sample the view: each node with probability h, given a size of at least `n_links`."""
        rule, min_size = self._get_rank_rule(), self._get_target_count()
        h, candidate_count = rule.h, self._count_candidates()
        if rule.beta is not None and candidate_count:
            h = float(compute_visibility(self.rng.random(), candidate_count, rule.beta))
        visible = np.flatnonzero(self.rng.random(candidate_count) < h)
        if len(visible) >= min_size:
            return self._get_candidates(visible)
        # Rejection sampling might never end, so sample the size from the truncated binomial.
        sizes = np.arange(min_size, candidate_count + 1)
        log_ratios = np.log((candidate_count - sizes + 1) / sizes)
        log_probabilities = np.cumsum(log_ratios + math.log(h / (1 - h)))
        size = sizes[np.argmax(log_probabilities + self.rng.gumbel(size=len(sizes)))]
        return self._get_candidates(self.rng.choice(candidate_count, int(size), replace=False))

    def rank(self, view: Ints) -> Ints:
        """Return `view` sorted by prestige, highest first, with ties in random order.

        Read without a call, `agent.rank` is its node's rank by degree.
        """
        shuffled = self.rng.permutation(view)
        prestige = self.model._run_state.writer.get_scores(self._get_rank_rule(), shuffled)
        order = np.argsort(-prestige, kind="stable")
        self.model.newest_prestige = prestige[order]
        return shuffled[order]

    def choose(self, ranked: Ints) -> Nodes:
        """Sample the targets from `ranked` without replacement, weighted by rank."""
        rule, ranks = self._get_rank_rule(), np.arange(1, len(ranked) + 1)
        log_weights = -rule.alpha * (np.log(ranks) if rule.kernel == "power" else ranks)
        # Gumbel top-k sampling is equivalent to successive draws, and no weight can underflow.
        order = np.argsort(-(log_weights + self.rng.gumbel(size=len(ranked))), kind="stable")
        return ranked[np.sort(order[: self._get_target_count()])]

    def _get_target_count(self) -> int:
        return min(check_integer("n_links", self.n_links, 0), self._count_candidates())

    def _count_candidates(self) -> int:
        return int(self.model.parameters.count_candidates(self.node))

    def _get_candidates(self, indices: Ints) -> Ints:
        sides = self.model.parameters.sides
        return indices if sides is None else sides.targets[indices]

    def _get_rank_rule(self) -> ByRank:
        if not isinstance(rule := self.model.parameters.rule, ByRank):
            raise ValueError(
                f"{type(self).__name__} requires a ByRank rule for look(), rank() and choose(), "
                f"got rule={rule}; subclass Creator and override pick()"
            )
        return rule


class Creator(LiteralCreator):
    """The default agent. It follows the model's rule, and creates the same edges as `grow`.

    For a custom agent, override `pick` and call `draw` with any rule. A subclass that overrides
    `look`, `rank` or `choose` runs the three stages of `LiteralCreator`.

    Parameters
    ----------
    model : RankModel
        The model, which creates one agent per step.

    Attributes
    ----------
    node : int
        The number of its node, which equals the number of existing nodes.
    n_links : int
        The number of edges to create. A subclass may set it.
    targets : numpy.ndarray
        The targets of its edges, after its step.
    degree, rank, neighbours, label
        The current values for its node.
    attributes : dict
        Strings, numbers and bools, stored with the node.
    rng : numpy.random.Generator
        Its random generator, which a resumed run reproduces.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> class Triangles(rg.Creator):
    ...     def pick(self):
    ...         first = self.draw(1)
    ...         return first + self.draw(self.n_links - 1, rule=rg.Closure())
    >>> model = rg.RankModel(1000, agent_types=Triangles, rng=7)
    >>> model.run_model()
    >>> model.store.n_edges
    2994
    """

    def step(self) -> None:
        """Add the agent's node, edges and attributes to the store."""
        writer, agent_type = self.model._run_state.writer, type(self)
        if agent_type is Creator or not (
            has_override(agent_type, SELECTION_METHODS)
            or self.n_links != writer.get_out_degree(self.node)
        ):
            self._targets = writer.add_node_by_rule(self.node)
        else:
            self._targets = writer.add_node(self.pick())

    def pick(self) -> Iterable[int]:
        """Return the distinct target node numbers. An override can call `draw`."""
        if has_override(type(self), STAGE_METHODS):
            return super().pick()
        return self.draw(self._get_target_count())


class WalkingCreator(LiteralCreator):
    """An agent whose view is the nodes of a short random walk from a uniformly sampled node.

    It ranks and chooses as `LiteralCreator` does, and ignores `h` and `beta`. In a two-mode graph
    the walk starts on the target side, and the view has only the nodes of that side.

    Parameters
    ----------
    model : RankModel
        The model, which creates one agent per step.

    Attributes
    ----------
    walk_steps : int, default 20
        The length of the walk. Set it in a subclass, or pass it to the model.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> model = rg.RankModel(100, agent_types=rg.WalkingCreator, walk_steps=5, rng=7)
    >>> model.run_model()
    >>> len(model.newest_view) <= 6
    True
    """

    walk_steps = 20

    def look(self) -> Nodes:
        """Return the nodes of one walk. Add walks while there are fewer than `n_links` nodes."""
        visible: set[int] = set()
        stride = 1 if self.model.parameters.sides is None else 2  # a walk alternates between sides
        while len(visible) < self._get_target_count():
            start = int(self._get_candidates(np.array(self.rng.integers(self._count_candidates()))))
            path = self.model.store.walk_from(start, self.rng.random(self.walk_steps))
            visible.update([start, *path.tolist()][::stride])
        return np.array(list(visible), np.int64)


def _has_override(agent_type: type[LiteralCreator], names: tuple[str, ...]) -> bool:
    """Return whether `agent_type` differs from `Creator` in any of the members `names`."""
    return any(getattr(agent_type, name) is not getattr(Creator, name) for name in names)


has_override: Callable[..., bool] = lru_cache(_has_override)


def _sort_unique(nodes: Nodes) -> Ints:
    """Return the distinct values of `nodes` as an ascending array."""
    ascending = np.sort(nodes if isinstance(nodes, np.ndarray) else np.fromiter(nodes, np.int64))
    unique: Ints = ascending[np.diff(ascending, prepend=-1) != 0]
    return unique
