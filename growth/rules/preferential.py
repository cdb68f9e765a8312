"""Preferential attachment: linking by the value of the degree, not by its rank."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.indexes.bucket_index import (
    BucketIndex,
    count_increments,
    get_count,
    get_incremented_node,
    move_to_adjacent_bucket,
)
from rankgrowth.growth.indexes.registry import EdgeBatch, IndexRegistry
from rankgrowth.growth.rules.declarations import Parameter
from rankgrowth.growth.rules.ranking_scores import count_degrees
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.samplers.eligible_search import EligibleSearch, has_eligible_node
from rankgrowth.growth.samplers.splitmix64 import Stream, draw_uniform
from rankgrowth.growth.samplers.target_selection import (
    MAX_REJECTIONS,
    TargetSampler,
    TargetSelection,
    try_add_target,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.formatting import format_number
from rankgrowth.utils.intrinsics import count_leading_zeros, prefetch
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, Int64s, Method, call, method
from rankgrowth.utils.validation import check_float

_MAX_POWER = 100  # the time for each edge is proportional to the power
_GUIDE_SIZE = 256
_POWER = Parameter((-math.inf, math.inf), (-4, 6), unit=0.5, transform="linear")
# The shift lets an interval include 0. A smaller offset needs an unshifted log scale.
_OFFSET = Parameter((0, math.inf), (0.0155, 1e4), shift=0.5)
_SMALL_OFFSET = Parameter((0, math.inf), (1e-9, 1e4))


@dataclass(frozen=True, repr=False)
class Preferential(Rule):
    """Link with weight ``(in_degree + offset) ** power``. In an undirected graph, use the degree.

    Parameters
    ----------
    power : float, default 1
        From -100 to 100. Only 1 gives a power law: below it the tail is a stretched exponential,
        and above it a few nodes receive nearly every edge.
    offset : float, default 1
        The initial attractiveness of a node; 0 or more. With ``power=1`` and out-degree `m`, the
        in-degree exponent is ``2 + offset / m``.

    References
    ----------
    P. L. Krapivsky, S. Redner and F. Leyvraz, "Connectivity of growing random networks",
    Phys. Rev. Lett. 85, 4629 (2000).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> star = rg.Graph([(1, 0), (2, 0)], 3)
    >>> Preferential(power=1, offset=1).probabilities(star)
    array([0.6, 0.2, 0.2])
    """

    kind = "preferential"

    power: float = 1.0
    offset: float = 1.0

    def __post_init__(self) -> None:
        self._set_fields(
            power=check_float("power", self.power, -_MAX_POWER, _MAX_POWER),
            offset=check_float("offset", self.offset, 0),
        )
        if self.power < 0 == self.offset:
            raise ValueError(f"offset must be above 0 for a negative power, got {self!r}")

    def log_weights(self, graph: Graph, source: int | None) -> Floats:
        return self.get_degree_log_weights(count_degrees(graph))

    def get_degree_log_weights(self, degrees: Ints) -> Floats:
        if self.power == 0:
            return np.zeros(len(degrees))
        with np.errstate(divide="ignore"):
            log_weights: Floats = self.power * np.log(degrees + self.offset)
        return log_weights

    @property
    def reads_graph(self) -> bool:
        return False

    def get_description(self, *, two_mode: bool = False) -> str:
        if self.power == 0:
            return "choosing at random"
        return "preferential attachment" if self.power > 0 else "avoiding nodes of high degree"

    def get_explanation(self, *, two_mode: bool = False) -> str:
        return (
            f"a node's probability is proportional to (edges received + "
            f"{format_number(self.offset)}) to the power {format_number(self.power)}."
        )

    def get_parameters(self) -> dict[str, Parameter]:
        is_small = 0 < self.offset < 0.99 * _OFFSET.search_range[0]
        return {"power": _POWER, "offset": _SMALL_OFFSET if is_small else _OFFSET}

    def get_simplest_variant(self, fixed: frozenset[str]) -> tuple[Rule, frozenset[str]]:
        return self if "offset" in fixed else replace(self, offset=1), fixed | {"offset"}

    def list_richer_variants(self, fixed: frozenset[str]) -> list[Rule]:
        return [] if "offset" in fixed else [self]

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        # Use 2 ** bits buckets for each octave of degrees, so that weights vary little within one.
        bits = 2 + math.ceil(math.log2(max(1, abs(self.power))))
        buckets = np.arange((32 - bits << bits) + 1)
        shifts = np.maximum(0, (buckets >> bits) - 1)
        min_degrees = buckets - (shifts << bits) << shifts
        degree_bounds = min_degrees[:-1], min_degrees[1:] - 1
        log_weights = [self.get_degree_log_weights(degrees) for degrees in degree_bounds]
        max_log_weights = np.maximum(*log_weights)
        with np.errstate(invalid="ignore"):
            min_ratios = np.exp(np.minimum(*log_weights) - max_log_weights)
        order = tracking.get_index(_DegreeBuckets, bits)
        return _BucketRejectionSampler(
            draw=_draw_targets,
            compute_weights=_compute_bucket_weights,
            buckets=order,
            search=EligibleSearch(order, tracking),
            power=self.power,
            offset=self.offset,
            max_log_weights=max_log_weights,
            min_ratios=min_ratios,
            cdf=np.empty(len(max_log_weights)),
            guide=np.empty(_GUIDE_SIZE, np.int32),
            version=-1,
        )


class _DegreeBuckets(BucketIndex):
    """Nodes bucketed by degree. A bucket starts at each degree of `bits + 1` significant bits.

    The counts in `rows` are the degrees. Each bucket has slightly more slots than nodes, so that
    `slot_counts`, and therefore `version`, rarely change.
    """

    bits: int
    slot_counts: Int64s
    n_buckets: int  # up to the highest in use
    version: int

    def __init__(self, registry: IndexRegistry, bits: int) -> None:
        slot_counts = np.zeros(32 << bits, np.int64)
        super().__init__(
            registry,
            update=_update_buckets,
            get_tie_bounds=_get_bucket_bounds,
            bits=bits,
            slot_counts=slot_counts,
            n_buckets=1,
        )
        registry.replay_edges(self)


@method
def _get_bucket_bounds(buckets: _DegreeBuckets, position: int) -> int:
    degree = get_count(buckets, buckets.nodes[position])
    shift = max(0, 63 - buckets.bits - count_leading_zeros(np.int64(degree)))
    bucket = (shift << buckets.bits) + (degree >> shift)
    return int(np.int64(buckets.n_at_least[bucket + 1]) << 32 | buckets.n_at_least[bucket])


@inlined
def _resize_bucket(buckets: _DegreeBuckets, bucket: int) -> None:
    size = buckets.n_at_least[np.uint64(bucket)] - buckets.n_at_least[np.uint64(bucket + 1)]
    n_free = buckets.slot_counts[np.uint64(bucket)] - size
    slack = (size >> 5) + min(size, 2)
    if np.uint64(n_free) * np.uint64(bucket > 0) > np.uint64(2 * slack):  # one rare branch
        buckets.slot_counts[np.uint64(bucket)] = size + slack
        buckets.n_buckets = max(buckets.n_buckets, bucket + 1)
        buckets.version += 1


@method
def _update_buckets(buckets: _DegreeBuckets, batch: EdgeBatch) -> None:
    buckets.n_at_least[0] = batch.n_nodes
    for increment in range(count_increments(buckets, batch)):
        node = get_incremented_node(buckets, batch, increment)
        degree = get_count(buckets, node) + 1
        buckets.rows[np.uint64(2 * node + 1)] = degree
        shift = max(0, 63 - buckets.bits - count_leading_zeros(np.int64(degree)))
        if degree & (1 << shift) - 1 == 0:
            bucket = (shift << buckets.bits) + (degree >> shift)
            move_to_adjacent_bucket(buckets, node, bucket - 1, 1)
            _resize_bucket(buckets, bucket - 1)
            _resize_bucket(buckets, bucket)
    # New nodes enter bucket 0. Its slot count must not depend on how they were batched.
    size = batch.n_nodes - buckets.n_at_least[1]
    round_up_mask = (1 << max(0, 59 - count_leading_zeros(np.int64(size)))) - 1
    buckets.version += buckets.slot_counts[0] != size | round_up_mask
    buckets.slot_counts[0] = size | round_up_mask


class _BucketRejectionSampler(TargetSampler):
    """Proposes a slot by its bucket's maximum weight, and accepts its node by the weight ratio.

    `min_ratios` has each bucket's minimum weight divided by its maximum. `cdf` is the cumulative
    distribution of the buckets at `version`, and `guide` is its guide table: the first bucket that
    overlaps each equal subinterval of [0, 1).
    """

    compute_weights: Method
    buckets: _DegreeBuckets
    search: EligibleSearch
    power: float
    offset: float
    max_log_weights: Floats
    min_ratios: Floats
    cdf: Floats
    guide: Int32s
    version: int


@method
def _compute_bucket_weights(
    sampler: _BucketRejectionSampler, selection: TargetSelection, only_allowed: int
) -> int:
    """Rebuild `cdf` and `guide` over the non-empty buckets. Return 0 if there are none.

    With `only_allowed`, also omit the buckets that have no eligible node.
    """
    buckets, cdf, max_log_weight = sampler.buckets, sampler.cdf, -np.inf
    first_position = call(sampler.search.find, sampler.search, selection) if only_allowed else 0
    for bucket in range(buckets.n_buckets):
        start, stop = buckets.n_at_least[bucket + 1], buckets.n_at_least[bucket]
        is_included = first_position <= start < stop
        if only_allowed and is_included:
            is_included = has_eligible_node(buckets, selection, start, stop)
        cdf[bucket] = sampler.max_log_weights[bucket] if is_included else -np.inf
        max_log_weight = max(max_log_weight, cdf[bucket])
    sampler.version = -1 if only_allowed or max_log_weight == -np.inf else buckets.version
    if max_log_weight == -np.inf:
        return 0
    total, cell, guide = 0.0, 0, sampler.guide
    for bucket in range(buckets.n_buckets):
        total += buckets.slot_counts[bucket] * math.exp(cdf[bucket] - max_log_weight)
        cdf[bucket] = total
    for bucket in range(buckets.n_buckets):
        cdf[bucket] /= total
        start, cell = cell, math.ceil(cdf[bucket] * _GUIDE_SIZE)
        for i in range(start, cell):
            guide[np.uint64(i)] = bucket
    return 1


@inlined
def _propose_node(sampler: _BucketRejectionSampler, stream: Stream) -> int:
    """Return a node with probability proportional to its weight, or -1 for a rejection."""
    buckets, point = sampler.buckets, draw_uniform(stream)
    bucket = np.uint64(sampler.guide[np.uint32(point * _GUIDE_SIZE)])
    while sampler.cdf[bucket] <= point:
        bucket += np.uint64(1)
    slot = draw_uniform(stream) * buckets.slot_counts[bucket]
    position, uniform = buckets.n_at_least[bucket + np.uint64(1)] + int(slot), slot - int(slot)
    if position >= buckets.n_at_least[bucket]:
        return -1
    node = buckets.nodes[np.uint64(position)]
    prefetch(buckets.rows, 2 * node)
    if uniform >= sampler.min_ratios[bucket]:
        log_weight = sampler.power * math.log(get_count(buckets, node) + sampler.offset)
        if uniform >= math.exp(log_weight - sampler.max_log_weights[bucket]):
            return -1
    return int(node)


@method
def _draw_targets(sampler: _BucketRejectionSampler, selection: TargetSelection, k: int) -> None:
    stop_count, n_rejections = selection.target_count + k, 0
    if sampler.version != sampler.buckets.version and not call(
        sampler.compute_weights, sampler, selection, 0
    ):
        return
    while selection.target_count < stop_count:
        node = _propose_node(sampler, selection.stream)
        n_rejections = 0 if node >= 0 and try_add_target(selection, node) else n_rejections + 1
        if n_rejections == MAX_REJECTIONS and not call(
            sampler.compute_weights, sampler, selection, 1
        ):
            return
