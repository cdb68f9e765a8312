"""Replays a history under a logit: for exact likelihoods, and for the rows of a design matrix."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankgrowth.growth.indexes.registry import Capacity, EdgeBatch
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.ranking_scores import get_attribute
from rankgrowth.growth.samplers.logit_features import (
    ALL_TERMS,
    compute_factors,
    get_term,
)
from rankgrowth.growth.samplers.logit_weights import (
    SLOWEST_METHODS,
    LogitWeights,
    add_target,
    begin_source,
    draw_node,
    exclude_local,
    get_log_weight,
    sum_weights,
)
from rankgrowth.growth.samplers.splitmix64 import Stream, draw_uniform
from rankgrowth.inference.likelihood.history import compute_offsets
from rankgrowth.inference.likelihood.orders import Orders
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import inlined, subroutine
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.precompile import precompile_methods
from rankgrowth.utils.structs import Int32s, Int64s, call, get_entry_point, method
from rankgrowth.utils.threads import get_thread_count, map_in_threads, raise_if_cancelled

type Float32s = NDArray[np.float32]

_BATCHES_PER_CALL, _ROWS_PER_CALL = 1024, 1 << 14  # so that Ctrl-C is prompt
_MIN_SPLIT_CHOICES = 5000  # with fewer, a second replay of the earlier events costs too much
_PROPOSAL_STALENESS = 0.02
_MAX_PAIRS = 128  # for each choice
# The shares of the candidates that are drawn uniformly from all nodes, and from the local set.
# They keep a term in the design matrix whatever its coefficient.
_UNIFORM_SHARE = _LOCAL_SHARE = 0.0625


class DesignChunk(NamedTuple):
    """Rows for some *orders*. An order is a permutation of the choices of one batch.

    A row is a candidate's terms minus those of the chosen target, and its offset corrects for its
    sampling probability. A choice has the likelihood ``1 / (1 + sum(exp(offset + row @ beta)))``.
    """

    rows: Float32s
    offsets: Float32s
    row_offsets: Ints  # by choice
    choice_offsets: Ints  # by order
    batches: Ints  # by order


class FirstChoices(NamedTuple):
    """The log-probabilities, as a first choice, of each target and of each batch's other nodes.

    The other fields are the increments of `PairWeights`, for one choice alone.
    """

    chosen_logs: Floats
    unchosen_logs: Floats
    unchosen_increments: Floats
    pair_counts: Ints  # by choice
    pair_choices: Ints
    pair_weights: Floats


class LogitReplay(EdgeBatch):
    """One pass over a `part` of `orders`. Each is a batch here. Candidates are numbered first."""

    weights: LogitWeights
    stream: Stream
    step_stops: Int64s
    step: int
    excludes_targets: int
    sources: Int32s
    targets: Int32s  # kernels permute those of a batch
    target_offsets: Int64s
    event_counts: Int64s
    candidate_counts: Int64s
    chosen_logs: Floats
    batch_logs: Floats
    choice_by_node: Int64s
    unchosen_increments: Floats
    pair_offsets: Int64s
    pair_choices: Int32s
    pair_weights: Floats
    sweep_counts: Int64s
    chosen_terms: Floats
    rows: Float32s
    offsets: Float32s
    row_offsets: Int64s
    row_count: int
    choice_count: int
    first_choice: int  # the part's offset in `orders.choices`

    def __init__(
        self, rule: Logit, sample: EdgeSample, orders: Orders, part: slice, seed: int = 0
    ) -> None:
        batches, offsets = orders.batches[part], orders.offsets[part.start : part.stop + 1]
        history, graph = sample.history, sample.history.graph
        nodes = np.r_[history.arrival_order, np.flatnonzero(~history.is_candidate)]
        numbers = np.empty(len(nodes), np.int32)
        numbers[nodes] = np.arange(len(nodes))
        event_counts = history.event_time_indices.searchsorted(sample.time_indices[batches])
        count, arrivals = int(event_counts[-1]), history.arrivals[history.arrival_order]
        endpoints = np.empty((count, 2), np.int32)
        endpoints[:, 0] = numbers[history.event_sources[:count]]
        endpoints[:, 1] = numbers[history.event_targets[:count]]
        weights = LogitWeights(
            rule.terms,
            Capacity(len(nodes), count, count),
            arrivals.searchsorted(arrivals),
            history.directed,
            lambda name: get_attribute(graph.attributes, name)[nodes],
        )
        weights.features.graph.edge_numbers = history.edge_numbers
        seed_sequence = np.random.SeedSequence([sample.seed, seed, part.start])
        super().__init__(
            endpoints=endpoints.ravel(),
            weights=weights,
            stream=seed_sequence.generate_state(1, np.uint64),
            step_stops=np.flatnonzero(np.diff(history.event_time_indices[:count], append=-1)) + 1,
            excludes_targets=not history.repeats,
            sources=numbers[sample.sources[batches]],
            targets=numbers[sample.targets[orders.choices[offsets[0] : offsets[-1]]]],
            target_offsets=(offsets - offsets[0]).astype(np.int64),
            first_choice=offsets[0],
            event_counts=event_counts,
            candidate_counts=sample.candidate_counts[batches].astype(np.int64),
        )

    def score_first_choices(self, *, with_increments: bool) -> FirstChoices:
        """Without `with_increments`, there are no pairs, and the increments are 0."""
        choice_count, sizes = len(self.targets), np.diff(self.target_offsets)
        pair_count = int(sizes @ np.minimum(sizes - 1, _MAX_PAIRS)) * with_increments
        self.chosen_logs, self.batch_logs = np.empty(choice_count), np.empty(len(sizes))
        self.choice_by_node = np.full(len(self.weights.node_logs) * with_increments, -1)
        self.unchosen_increments = np.zeros(choice_count)
        self.pair_offsets = np.zeros(choice_count + 1, np.int64)
        self.pair_choices, self.pair_weights = np.empty(pair_count, np.int32), np.empty(pair_count)
        for start, stop in self._iter_blocks():
            get_entry_point(_score_batches)(self, start, stop, int(with_increments))
        used = slice(self.pair_offsets[-1])
        return FirstChoices(
            self.chosen_logs,
            self.batch_logs,
            self.unchosen_increments,
            np.diff(self.pair_offsets),
            self.pair_choices[used] + self.first_choice,
            self.pair_weights[used],
        )

    def fill_ordered_logs(self, logs: Floats) -> None:
        """For batches of several choices, write each one's log-probability given the earlier."""
        self.chosen_logs = logs[self.first_choice :]
        for start, stop in self._iter_blocks():
            get_entry_point(_score_orders)(self, start, stop)

    def _iter_blocks(self) -> Iterator[tuple[int, int]]:
        for start in range(0, len(self.sources), _BATCHES_PER_CALL):
            raise_if_cancelled()
            yield start, min(start + _BATCHES_PER_CALL, len(self.sources))

    def iter_design(
        self, order_batches: Ints, draw_count: int, sweep_counts: Int64s
    ) -> Iterator[DesignChunk]:
        """Apply `sweep_counts` to the orders, and draw `draw_count` candidates for each choice.

        If there are no more candidates than that, each one has a row.
        """
        self.weights.staleness, self.sweep_counts = _PROPOSAL_STALENESS, sweep_counts
        self.chosen_terms = np.empty(term_count := len(self.weights.coefficients))
        sizes = np.diff(self.target_offsets)
        row_counts = sizes * np.minimum(self.candidate_counts, draw_count)
        chunks = (np.cumsum(row_counts) - row_counts) // _ROWS_PER_CALL
        chunks = chunks[order_batches.searchsorted(order_batches)]  # a batch is in one chunk
        for start, stop in itertools.pairwise(np.flatnonzero(np.diff(chunks, 1, 0, -1, -1))):
            raise_if_cancelled()
            row_count = row_counts[start:stop].sum()
            choice_offsets = compute_offsets(sizes[start:stop])
            check_memory(4 * row_count * (term_count + 1), "the candidates of one batch of a Logit")
            rows, offsets = (
                np.empty((row_count, term_count), np.float32),
                np.empty(row_count, np.float32),
            )
            row_offsets = np.zeros(choice_offsets[-1] + 1, np.int64)
            self.rows, self.offsets, self.row_offsets = rows.ravel(), offsets, row_offsets
            self.row_count = self.choice_count = 0
            get_entry_point(_fill_design)(self, int(start), int(stop), draw_count)
            used = slice(self.row_count)
            yield DesignChunk(
                rows[used], offsets[used], row_offsets, choice_offsets, order_batches[start:stop]
            )


def map_parts[Result](function: Callable[[slice], Result], orders: Orders) -> Iterator[Result]:
    """Call `function` on each half of `orders` in parallel, or on all of a short list.

    The split does not depend on the thread count, so neither does a seed's result.
    """
    starts = orders.offsets[orders.batch_offsets]
    middle = orders.batch_offsets[starts.searchsorted(starts[-1] // 2)]
    is_short = len(orders.choices) < _MIN_SPLIT_CHOICES
    limits = sorted({0, 0 if is_short else int(middle), len(orders.batches)})
    parts = list(itertools.starmap(slice, itertools.pairwise(limits)))
    return map_in_threads(function, parts, get_thread_count())


@subroutine
def _begin_batch(replay: LogitReplay, batch: int) -> None:
    weights, event_count = replay.weights, replay.event_counts[batch]
    while replay.stop < event_count or replay.n_nodes < replay.candidate_counts[batch]:
        replay.start, replay.n_nodes = replay.stop, replay.candidate_counts[batch]
        if replay.stop < event_count:
            replay.stop = replay.step_stops[replay.step]
            replay.step += 1
        call(weights.update, weights, replay)
    begin_source(weights, replay.sources[batch], replay.excludes_targets)


@inlined
def _add_choice(replay: LogitReplay, choice: int, amount: int) -> None:
    add_target(replay.weights, replay.targets[choice], amount)


@inlined
def _compute_log_probability(replay: LogitReplay, choice: int) -> float:
    log_total = sum_weights(replay.weights)
    return get_log_weight(replay.weights, replay.targets[choice]) - log_total


@inlined
def _sweep_order(replay: LogitReplay, batch: int) -> None:
    """Try a Metropolis swap of each adjacent pair, first to last, so a choice can travel far."""
    targets = replay.targets
    _begin_batch(replay, batch)
    for i in range(replay.target_offsets[batch], replay.target_offsets[batch + 1] - 1):
        sum_weights(replay.weights)
        log_odds = get_log_weight(replay.weights, targets[i + 1])
        log_odds -= get_log_weight(replay.weights, targets[i])
        _add_choice(replay, i, 1)
        log_odds -= _compute_log_probability(replay, i + 1)
        _add_choice(replay, i, -1)
        _add_choice(replay, i + 1, 1)  # last, since most swaps are accepted
        log_odds += _compute_log_probability(replay, i)
        if draw_uniform(replay.stream) < math.exp(log_odds):
            targets[i], targets[i + 1] = targets[i + 1], targets[i]
        else:
            _add_choice(replay, i + 1, -1)
            _add_choice(replay, i, 1)


@inlined
def _measure_increments(replay: LogitReplay, first: int, last: int, log_total: float) -> None:
    weights, logs, count = replay.weights, replay.chosen_logs, replay.pair_offsets[first]
    for choice in range(first, last):
        replay.choice_by_node[replay.targets[choice]] = choice
    for choice in range(first, last):
        if last - first > 1:
            _add_choice(replay, choice, 1)
            changed_count, max_count = weights.pending_count, count + _MAX_PAIRS
            increment = math.expm1(sum_weights(weights) - log_total) + math.exp(logs[choice])
            for i in range(changed_count):
                slot = np.uint64(weights.pending[np.uint64(i)])
                other = replay.choice_by_node[np.uint64(weights.local_nodes[slot])]
                log = weights.local_logs[slot] - log_total
                if other >= first and other != choice and log != logs[other] and count < max_count:
                    replay.pair_choices[count] = other
                    replay.pair_weights[count] = math.exp(log) - math.exp(logs[other])
                    increment, count = increment - replay.pair_weights[count], count + 1
            replay.unchosen_increments[choice] = increment
            _add_choice(replay, choice, -1)
        replay.pair_offsets[choice + 1] = count


@method
def _score_batches(replay: LogitReplay, start: int, stop: int, with_increments: int) -> None:
    weights = replay.weights
    for batch in range(start, stop):
        first, last = replay.target_offsets[batch], replay.target_offsets[batch + 1]
        _begin_batch(replay, batch)
        log_total = sum_weights(weights)
        for choice in range(first, last):
            replay.chosen_logs[choice] = get_log_weight(weights, replay.targets[choice]) - log_total
        if with_increments:
            _measure_increments(replay, first, last, log_total)
        for choice in range(first, last):
            exclude_local(weights, replay.targets[choice])
        replay.batch_logs[batch] = sum_weights(weights) - log_total


@method
def _score_orders(replay: LogitReplay, start: int, stop: int) -> None:
    for batch in range(start, stop):
        first, last = replay.target_offsets[batch], replay.target_offsets[batch + 1]
        if last - first > 1:
            _begin_batch(replay, batch)
            for choice in range(first, last):
                replay.chosen_logs[choice] = _compute_log_probability(replay, choice)
                if choice + 1 < last:
                    _add_choice(replay, choice, 1)


@inlined
def _compute_proposal(weights: LogitWeights, node: int, log_total: float) -> float:
    probability = math.exp(get_log_weight(weights, node) - log_total)
    probability *= 1 - _UNIFORM_SHARE - _LOCAL_SHARE
    if weights.features.slots[node]:
        probability += _LOCAL_SHARE / weights.local_count
    return probability + _UNIFORM_SHARE / weights.features.graph.n_nodes


@inlined
def _draw_candidate(replay: LogitReplay) -> int:
    """Draw from the proposal distribution. Return -1 for a draw from an empty local set."""
    weights, uniform = replay.weights, draw_uniform(replay.stream)
    if uniform < _UNIFORM_SHARE:
        return int(draw_uniform(replay.stream) * replay.n_nodes)
    if uniform >= _UNIFORM_SHARE + _LOCAL_SHARE:
        return draw_node(weights, replay.stream)
    slot = 1 + int(draw_uniform(replay.stream) * weights.local_count)
    return int(weights.local_nodes[slot]) if weights.local_count else -1


@inlined
def _append_rows(replay: LogitReplay, target: int, draw_count: int) -> None:
    """Append the rows of one choice. McFadden's correction is the log ratio of the proposals."""
    weights, features, chosen_terms = replay.weights, replay.weights.features, replay.chosen_terms
    log_total, is_complete = sum_weights(weights), replay.n_nodes <= draw_count
    target_proposal = _compute_proposal(weights, target, log_total)
    for i in range(-1, min(draw_count, replay.n_nodes)):
        node = target if i < 0 else i if is_complete else _draw_candidate(replay)
        if node < 0 or get_log_weight(weights, node) == -np.inf or (is_complete and i == target):
            continue
        compute_factors(features, ALL_TERMS, node)
        offset = replay.row_count * len(chosen_terms)
        for term in range(len(chosen_terms)):
            if i < 0:
                chosen_terms[term] = get_term(features, term)
            else:
                replay.rows[np.uint64(offset + term)] = (
                    get_term(features, term) - chosen_terms[term]
                )
        if i >= 0:
            replay.offsets[replay.row_count] = 0
            if not is_complete:
                proposal = _compute_proposal(weights, node, log_total)
                replay.offsets[replay.row_count] = math.log(target_proposal / proposal)
            replay.row_count += 1
    replay.choice_count += 1
    replay.row_offsets[replay.choice_count] = replay.row_count


@method
def _fill_design(replay: LogitReplay, start: int, stop: int, draw_count: int) -> None:
    for batch in range(start, stop):
        first, last = replay.target_offsets[batch], replay.target_offsets[batch + 1]
        for _ in range(replay.sweep_counts[batch]):
            _sweep_order(replay, batch)
        _begin_batch(replay, batch)
        for choice in range(first, last):
            _append_rows(replay, replay.targets[choice], draw_count)
            if choice + 1 < last:
                _add_choice(replay, choice, 1)


def precompile_logit(*, is_needed_now: bool) -> None:
    """Compile a fit's slowest kernels in parallel. With `is_needed_now`, leave out its first."""
    methods = SLOWEST_METHODS[0], _fill_design, SLOWEST_METHODS[1], _score_batches
    precompile_methods(*methods[is_needed_now:])
