"""The validated parameters of a run, shared by `grow`, `grow_to_parquet` and `RankModel`."""

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from rankgrowth import __version__
from rankgrowth.graphstore.attributes import Attributes
from rankgrowth.graphstore.graph import Graph, extend_graph
from rankgrowth.graphstore.labels import extend_labels
from rankgrowth.graphstore.protocols import MAX_NODES, Readable, get_side_attribute
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.engines import out_degrees, resume
from rankgrowth.growth.engines.out_degrees import Distribution, OutDegrees
from rankgrowth.growth.engines.planned_attributes import complete_attributes
from rankgrowth.growth.rules.by_rank import ByRank, find_stored_ranking, list_rankings
from rankgrowth.growth.rules.by_rank import RankBy as RankBy
from rankgrowth.growth.rules.candidates import TargetNumbering
from rankgrowth.growth.rules.criteria import Fitness
from rankgrowth.growth.rules.rule import Rule, get_node_attributes, validate_rule
from rankgrowth.growth.rules.user_scores import UserScores
from rankgrowth.growth.samplers.splitmix64 import fill_uniforms
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_integer

_COUNT_BYTES = 32


class RankKeywords(TypedDict, total=False):
    """Shorthand for ``rule=ByRank(...)``."""

    gamma: float | None
    kernel: str
    h: float
    beta: float | None
    rank_by: RankBy
    fitness: str
    refresh: float
    window: int | None


def add_rank_keywords[Function: Callable[..., Any]](function: Function) -> Function:
    """Expand `**ranking: Unpack[RankKeywords]` in the signature, for `help` and `inspect`."""
    signature, rule_parameters = inspect.signature(function), inspect.signature(ByRank).parameters
    *declared, _ = signature.parameters.values()
    keyword_only = inspect.Parameter.KEYWORD_ONLY
    rank_keywords = [
        rule_parameters[name].replace(kind=keyword_only) for name in RankKeywords.__annotations__
    ]
    ordered = sorted(rank_keywords + declared, key=lambda parameter: parameter.kind)
    unannotated = [parameter.replace(annotation=parameter.empty) for parameter in ordered]
    function.__signature__ = inspect.Signature(unannotated)  # type: ignore[attr-defined]
    return function


class RandomStreamId(enum.IntEnum):
    """The independent random streams of a seed. Seeded edges depend on these values."""

    VIEW_SIZE = 0
    LOCAL_RANKS = 1
    UNSEEN_NODES = 2
    TIE_BREAKERS = 3
    FITNESS = 4
    AGENT_TYPE = 5
    AGENT = 6
    VISIBILITY = 7
    OUT_DEGREE = 8
    TARGETS = 9


@dataclass(frozen=True, eq=False)
class Parameters:
    """The validated arguments of `grow`. Create them with the class methods."""

    n: int
    m: OutDegrees
    rule: Rule
    initial: Graph | None
    seed: int
    planned_attributes: Attributes = frozendict()  # with a value for each of the `n` nodes

    @classmethod
    def from_arguments(
        cls,
        n: int,
        m: Any = 3,
        alpha: float | None = None,
        *,
        rule: Rule | None = None,
        initial: Any = None,
        attributes: Any = None,
        rng: Rng = None,
        **ranking: Unpack[RankKeywords],
    ) -> Parameters:
        """Validate a user's arguments, build the rule and resolve the seed."""
        n = check_integer("n", n, 1, MAX_NODES)
        for unknown in ranking.keys() - RankKeywords.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {unknown!r}")
        for name, value in {"alpha": alpha, **ranking}.items():
            if rule is not None and value is not None:
                raise ValueError(f"give rule or {name}, not both: got {rule} and {name}={value!r}")
        initial = None if initial is None else _validate_initial_graph(initial, n)
        existing, first_nodes = (initial.attributes, {0, initial.n_nodes}) if initial else ({}, {0})
        planned = complete_attributes(attributes, n, existing, first_nodes)
        if initial and initial.is_two_mode and (name := get_side_attribute(initial)) in planned:
            raise ValueError(f"attributes cannot set {name!r}: new nodes join the choosing side")
        parameters = cls(
            n=n,
            m=out_degrees.validate_out_degrees(m, n, 1 if initial is None else initial.n_nodes),
            rule=ByRank(alpha=alpha, **ranking) if rule is None else validate_rule(rule),
            initial=initial,
            seed=resolve_seed(rng),
            planned_attributes=planned,
        )
        for part in list_rankings(parameters.rule):
            if isinstance(part.rank_by, UserScores):
                part.criterion.plan_scores(parameters)  # rejects too few scores
        return parameters

    @classmethod
    def from_store(
        cls,
        store: Readable,
        n: int | None = None,
        *,
        rule: Rule | None = None,
        rank_by: RankBy | None = None,
        m: Any = None,
        attributes: Any = None,
    ) -> Parameters:
        """Restore a stored run's parameters. The keywords supply what metadata cannot contain."""
        metadata = store.metadata
        if metadata.get("model") != "rank":
            raise ValueError(
                f"cannot resume a graph with model={metadata.get('model')!r} in its metadata: "
                "it must have been grown by rank (model='rank')"
            )
        if n is not None and n < store.n_nodes:
            raise ValueError(f"n must be at least the {store.n_nodes:,} nodes stored, got {n}")
        n = check_integer("n", metadata["n"] if n is None else n, 1, MAX_NODES)
        initial = None
        if "initial" in metadata:
            initial = resume.extract_initial_graph(
                to_memory_graph(store), metadata["initial"]["nodes"]
            )
        names, stored_count = metadata.get("attributes", []), store.n_nodes
        if attributes is None and n == stored_count:
            attributes = dict.fromkeys(names, ())
        first_nodes = {0, initial.n_nodes if initial else 0, stored_count}
        existing = {} if attributes is None else store.attributes
        attributes = complete_attributes(attributes, n, existing, first_nodes, stored_count)
        if missing := [name for name in names if name not in attributes]:
            raise ValueError(
                f"a store has no attributes of future nodes; pass attributes again, with {missing}"
            )
        parameters = cls.from_arguments(
            n,
            out_degrees.restore_out_degrees(metadata["m"], n) if m is None else m,
            rule=resume.restore_rule(metadata, rule, rank_by),
            initial=initial,
            attributes=attributes,
            rng=metadata["seed"],
        )
        stored_m = metadata["m"]
        stored_m = "array" if isinstance(stored_m, dict) and "array" in stored_m else stored_m
        if (description := out_degrees.describe_out_degrees(parameters.m)) != stored_m:
            raise ValueError(f"the stored run has m={stored_m}, got {description}")
        ranking = find_stored_ranking(parameters.rule)
        if ranking and isinstance(user_scores := ranking.rank_by, UserScores):
            scores, labels = store.scores, parameters.labels
            if (
                scores is not None
                and (scores != user_scores.get_aligned(labels)[: len(scores)]).any()
            ):
                raise ValueError("rank_by must begin with the scores of the stored nodes")
        return parameters

    @property
    def first_node(self) -> int:
        """The number of the first new node."""
        return 1 if self.initial is None else self.initial.n_nodes

    @property
    def labels(self) -> NDArray[Any]:
        """The labels of all `n` nodes."""
        return (
            np.arange(self.n)
            if self.initial is None
            else extend_labels(self.initial.labels, self.n)
        )

    @property
    def attributes(self) -> Attributes:
        """The attributes of the initial graph, and the planned ones."""
        return {
            **({} if self.initial is None else self.initial.attributes),
            **self.planned_attributes,
        }

    def check_rule_attributes(self) -> None:
        """Raise ValueError if the rule requires an attribute that only an agent could supply."""
        for part in self.rule.parts:
            for name in part.list_attributes():
                is_of_source = name in part.list_attributes(of_source=True)
                available = self.planned_attributes if is_of_source else self.attributes
                if name not in available:
                    raise ValueError(
                        f"the {'new ' * is_of_source}nodes have no attribute {name!r} for the "
                        f"rule; they have {', '.join(map(repr, available)) or 'none'}"
                    )

    def get_node_attributes(self, node: int) -> dict[str, Any]:
        return get_node_attributes(self.planned_attributes, node)

    @cached_property
    def sides(self) -> TargetNumbering | None:
        """The target side of a two-mode initial graph; None for one mode."""
        target_side = None if self.initial is None else self.initial.target_side
        return None if target_side is None else TargetNumbering(target_side)

    def count_candidates(self, sources: Any) -> Any:
        """Return the number of candidate targets of a source, or of each in an array."""
        if self.sides is None:
            return sources
        return np.minimum(sources, len(self.sides.targets))

    def __getattr__(self, name: str) -> Any:
        """Expose the rule's parameters to agents, as in `model.parameters.alpha`."""
        if name == "rank_by" and isinstance(scores := getattr(self.rule, name, None), UserScores):
            return scores.values
        if name in ("alpha", "h", "beta", "kernel", "rank_by", "ranking", "fitness", "refresh"):
            return getattr(find_stored_ranking(self.rule) or self.rule, name)
        raise AttributeError(name)

    @property
    def predicted_exponent(self) -> float | None:
        """The in-degree exponent for large n, where the theory of ranking gives one."""
        rankings = list_rankings(self.rule)
        return rankings[0].predicted_exponent if rankings == [self.rule] else None

    def get_out_degrees(self, first: int, stop: int) -> Ints:
        """Return the out-degrees of the sources `first..stop-1`."""
        if isinstance(self.m, int):
            return np.asarray(np.minimum(self.count_candidates(np.arange(first, stop)), self.m))
        return np.diff(self._row_offsets[first - self.first_node : stop - self.first_node + 1])

    def count_edges_before(self, source: int) -> int:
        """Return the number of edges before those of `source`, including the initial graph's."""
        n_initial = 0 if self.initial is None else len(self.initial.edges())
        if isinstance(self.m, int):
            m = min(self.m, int(self.count_candidates(source)))
            return (
                n_initial + count_edges_before(m, source) - count_edges_before(m, self.first_node)
            )
        return n_initial + int(self._row_offsets[source - self.first_node])

    @cached_property
    def _row_offsets(self) -> Ints:
        check_memory(_COUNT_BYTES * self.n, f"the out-degrees of {self.n:,} nodes")
        if isinstance(self.m, Distribution):
            counts = self.m.compute_quantiles(
                self.draw_uniforms(RandomStreamId.OUT_DEGREE, self.first_node, self.n), self.n
            )
        else:
            counts = np.asarray(self.m)[self.first_node :]
        limits = self.count_candidates(np.arange(self.first_node, self.n))
        return np.cumsum(np.pad(np.minimum(counts, limits), (1, 0)))

    def get_stream_key(self, stream_id: RandomStreamId) -> np.uint64:
        """Return the key of one of the seed's random streams."""
        key: np.uint64 = self._keys[stream_id]
        return key

    @cached_property
    def _keys(self) -> Any:
        return np.random.SeedSequence(self.seed).generate_state(len(RandomStreamId), np.uint64)

    def draw_uniforms(self, stream_id: RandomStreamId, first: int, stop: int) -> Floats:
        """Return elements `first..stop-1` of one of the seed's random streams."""
        values = np.empty(stop - first)
        fill_uniforms(self.get_stream_key(stream_id), first, values)
        return values

    def draw_fitness_uniforms(self) -> Floats:
        return self.draw_uniforms(RandomStreamId.FITNESS, 0, self.n)

    def build_graph(
        self,
        edges: Ints,
        n_nodes: int,
        scores: Floats | None = None,
        attributes: Attributes | None = None,
    ) -> Graph:
        """Return this run's graph with these edges. `attributes` replace the initial graph's."""
        attributes = (
            self.attributes if attributes is None else {**attributes, **self.planned_attributes}
        )
        if self.initial is None:
            return Graph.from_validated(
                edges, n_nodes, scores=scores, attributes=attributes, metadata=self.build_metadata()
            )
        return Graph.from_validated(
            edges,
            n_nodes,
            labels=self.initial.labels,
            times=self.initial.explicit_times,
            births=self.initial.explicit_births,
            events=self.initial.explicit_events,
            scores=scores,
            attributes=attributes,
            metadata=self.build_metadata(),
        )

    def build_metadata(self, resumable: bool = False) -> dict[str, Any]:
        """Return the run's metadata for a store or file. If `resumable`, include an array `m`."""
        m = out_degrees.describe_out_degrees(self.m, include_array=resumable)
        metadata: dict[str, Any] = {"model": "rank", "n": self.n, "m": m}
        rule_description = self.rule.to_dict()
        if isinstance(rule := self.rule, ByRank):
            metadata |= {"alpha": rule.alpha, "kernel": rule.kernel, "h": rule.h, "beta": rule.beta}
            metadata |= {"rank_by": rule.ranking} | rule_description
            del metadata["kind"]
        elif (ranking := find_stored_ranking(rule)) and isinstance(ranking.criterion, Fitness):
            metadata["fitness"] = ranking.fitness
        metadata |= {"rule": rule_description, "seed": self.seed, "rankgrowth": __version__}
        if self.planned_attributes:
            metadata["attributes"] = list(self.planned_attributes)
        if (initial := self.initial) is None:
            return metadata
        metadata["initial"] = {"nodes": self.first_node, "arcs": len(initial.edges())}
        return dict(
            extend_graph(initial, initial.edges(), self.first_node, metadata=metadata).metadata
        )


def count_edges_before(m: int, source: int) -> int:
    """Return the number of edges of the nodes `1..source-1`, with a constant out-degree `m`."""
    m = min(m, source)
    return m * source - m * (m + 1) // 2


def _validate_initial_graph(initial: Any, n: int) -> Graph:
    graph = as_graph(initial)
    if graph.n_nodes == 0:
        raise ValueError("initial must have at least 1 node, got 0")
    if n < graph.n_nodes:
        raise ValueError(
            f"n includes the nodes of initial, so it must be at least {graph.n_nodes:,}, got {n}"
        )
    return graph
