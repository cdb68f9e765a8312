"""Marginalisation and sampling of the unknown order of a batch's edges under a mixture.

The likelihood of one random order is biased, since closure depends on the batch's earlier edges and
nodes of large weight tend to be drawn first. So it is averaged over orders: exactly, by a recursion
over subsets, for a small batch, and by annealed importance sampling for a larger one. Both also
sample orders from their posterior, on which `LogLikelihood` scores similar mixtures.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rankgrowth.growth.samplers.splitmix64 import GOLDEN_GAMMA, Stream, derive_key, draw_uniform
from rankgrowth.inference.likelihood.history import compute_offsets, concatenate_ranges
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import PairWeights
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined, subroutine
from rankgrowth.utils.threads import get_thread_count, map_in_threads

MAX_EXACT_SIZE = 8
_MAX_DISPLACEMENT = 128  # of one Metropolis move, which keeps a sweep linear in the batch's size
_SWEEPS_PER_ORDER = 2
_CHOICES_PER_CALL = 8192
_RELATIVE_ERROR = 1e-11  # a smaller fraction of closure's total weight is a rounding error


class MixtureWeights(NamedTuple):
    """`chosen[part, choice]` and `unchosen[part, batch]` are the order-independent weights.

    `proportions` are the mixture weights, with one more entry, for closure. At least one component
    must give every choice a positive weight.
    """

    proportions: Floats
    chosen: Floats
    unchosen: Floats
    closure: PairWeights


class Orders(NamedTuple):
    """Order i is ``choices[offsets[i]:offsets[i + 1]]``, a permutation of batch ``batches[i]``.

    The orders of batch b are those from ``batch_offsets[b]`` to ``batch_offsets[b + 1]``.
    """

    choices: Ints
    offsets: Ints
    batches: Ints
    batch_offsets: Ints


def list_orders(sample: EdgeSample, order_count: int = 1) -> Orders:
    """Return the sample's own order of each batch, `order_count` times if it has several edges."""
    counts = np.where(sample.sizes > 1, order_count, 1)
    batches = np.repeat(np.arange(len(counts)), counts)
    sizes = sample.sizes[batches]
    choices = concatenate_ranges(sample.target_offsets[batches], sizes).astype(np.int32)
    return Orders(choices, compute_offsets(sizes), batches, compute_offsets(counts))


def sample_orders(
    sample: EdgeSample, weights: MixtureWeights, order_count: int, annealing_steps: int
) -> tuple[Orders, Floats]:
    """Draw `order_count` orders of each batch of several edges, and return its log-likelihood."""
    orders, log_likelihoods = list_orders(sample, order_count), np.zeros(len(sample.sizes))
    key = np.random.SeedSequence(sample.seed).generate_state(1, np.uint64)[0]
    arguments = sample.target_offsets, weights, key, orders, log_likelihoods

    def fill_block(block: Ints) -> None:
        is_small = sample.sizes[block] <= MAX_EXACT_SIZE
        # A kernel is compiled only if some batch needs it.
        if is_small.any():
            _fill_exact(block[is_small], *arguments)
        if not is_small.all():
            _fill_annealed(block[~is_small], *arguments, annealing_steps)

    tied = np.flatnonzero(sample.sizes > 1)
    block_numbers = np.cumsum(sample.sizes[tied]) // _CHOICES_PER_CALL
    blocks = np.split(tied, np.flatnonzero(np.diff(block_numbers)) + 1)
    list(map_in_threads(fill_block, blocks, get_thread_count()))
    return orders, log_likelihoods


@compiled
def compute_probabilities(orders: Orders, chosen: Floats, unchosen: Floats) -> Floats:
    """Return each choice's probability, given those before it. NaN where no weight is left."""
    probabilities = np.empty(len(orders.choices))
    for order in range(len(orders.batches)):
        total = unchosen[orders.batches[order]]
        for i in range(orders.offsets[order + 1] - 1, orders.offsets[order] - 1, -1):
            weight = chosen[orders.choices[i]]
            total += weight
            probabilities[i] = weight / total
    return probabilities


@compiled
def compute_closure_probabilities(orders: Orders, closure: PairWeights) -> Floats:
    """As `compute_probabilities`, for weights that depend on the earlier choices."""
    probabilities, weights = np.empty(len(orders.choices)), np.empty(len(closure.initial))
    for order in range(len(orders.batches)):
        start, stop = orders.offsets[order], orders.offsets[order + 1]
        total = closure.unchosen[orders.batches[order]]
        for choice in orders.choices[start:stop]:
            weights[choice] = closure.initial[choice]
            total += weights[choice]
        max_total = total
        for i in range(start, stop):
            choice = orders.choices[i]
            has_support = total > _RELATIVE_ERROR * max_total
            probabilities[i] = weights[choice] / total if has_support else np.nan
            total += closure.unchosen_increments[choice] - weights[choice]
            weights[choice] = -1  # marks it as made
            for pair in range(closure.pair_offsets[choice], closure.pair_offsets[choice + 1]):
                if weights[closure.pair_choices[pair]] >= 0:
                    increment = closure.scales[choice] * closure.pair_weights[pair]
                    weights[closure.pair_choices[pair]] += increment
                    total += increment
            max_total = max(max_total, total)
    return probabilities


class _Batch(NamedTuple):
    """One batch of a mixture. `weights[choice, part]` and `unchosen[part]` have closure last.

    `choice_offset` is the index of its first choice in `closure`, and `out` receives its orders.
    """

    proportions: Floats
    weights: Floats
    unchosen: Floats
    closure: PairWeights
    choice_offset: int
    stream: Stream
    out: Ints


@subroutine
def _load_batch(
    index: int, target_offsets: Ints, mixture: MixtureWeights, key: np.uint64, orders: Orders
) -> _Batch:
    closure, last, offset = mixture.closure, len(mixture.chosen), target_offsets[index]
    weights, unchosen = np.empty((target_offsets[index + 1] - offset, last + 1)), np.empty(last + 1)
    for part in range(last + 1):
        unchosen[part] = mixture.unchosen[part, index] if part < last else closure.unchosen[index]
        row = mixture.chosen[part] if part < last else closure.initial
        for i in range(len(weights)):
            weights[i, part] = row[offset + i]
    stream = np.empty(1, np.uint64)
    stream[0] = derive_key(key + np.uint64(index) * GOLDEN_GAMMA)
    start, stop = orders.batch_offsets[index], orders.batch_offsets[index + 1]
    out = orders.choices[orders.offsets[start] : orders.offsets[stop]]
    return _Batch(mixture.proportions, weights, unchosen, closure, offset, stream, out)


@compiled
def _fill_exact(
    batches: Ints,
    target_offsets: Ints,
    mixture: MixtureWeights,
    key: np.uint64,
    orders: Orders,
    logs: Floats,
) -> None:
    for index in batches:
        logs[index] = _sum_over_subsets(_load_batch(index, target_offsets, mixture, key, orders))


@compiled
def _fill_annealed(
    batches: Ints,
    target_offsets: Ints,
    mixture: MixtureWeights,
    key: np.uint64,
    orders: Orders,
    logs: Floats,
    step_count: int,
) -> None:
    for index in batches:
        batch = _load_batch(index, target_offsets, mixture, key, orders)
        logs[index] = _anneal_orders(batch, step_count)


@inlined
def _fill_factors(proportions: Floats, totals: Floats, factors: Floats, row: int) -> None:
    """Fill the `factors` that convert weights to probabilities. Skip components of total 0."""
    proportion_sum, index = 0.0, np.uint32(row)
    for part in range(len(proportions)):
        has_support = totals[index, part] > 0
        proportion_sum += proportions[part] * has_support
        factors[index, part] = proportions[part] / totals[index, part] if has_support else 0
    if abs(proportion_sum - 1) > 1e-12:
        for part in range(len(proportions)):
            factors[index, part] /= proportion_sum


@inlined
def _compute_probability(weights: Floats, choice: Any, factors: Floats, row: int) -> float:
    probability = 0.0
    for part in range(weights.shape[1]):
        probability += weights[np.uint32(choice), part] * factors[np.uint32(row), part]
    return probability


@subroutine
def _sum_over_subsets(batch: _Batch) -> float:
    """Return the exact log of the mean over orders, and fill `out` with independent orders.

    A subset is a bit mask of the choices made. `completions` sums over the orders of the others.
    """
    proportions, weights, unchosen, closure, offset, stream, out = batch
    size, last = len(weights), len(proportions) - 1
    full = (1 << size) - 1
    # Closure's weights after each subset; the last column is that of the unchosen nodes.
    closure_weights, probabilities = np.empty((full, size + 1)), np.zeros((full, size))
    totals, factors = np.empty((1, last + 1)), np.empty((1, last + 1))
    newest = -1
    for subset in range(full):
        newest += subset >> newest + 1
        previous = subset - (1 << newest) if subset else 0
        for i in range(size + 1):
            initial = weights[i, last] if i < size else unchosen[last]
            closure_weights[subset, i] = closure_weights[previous, i] if subset else initial
        if subset:
            choice = offset + newest
            closure_weights[subset, size] += closure.unchosen_increments[choice]
            for pair in range(closure.pair_offsets[choice], closure.pair_offsets[choice + 1]):
                increment = closure.scales[choice] * closure.pair_weights[pair]
                closure_weights[subset, closure.pair_choices[pair] - offset] += increment
        for part in range(last + 1):
            totals[0, part] = unchosen[part] if part < last else closure_weights[subset, size]
        for i in range(size):
            if not subset >> i & 1:
                weights[i, last] = closure_weights[subset, i]
                for part in range(last + 1):
                    totals[0, part] += weights[i, part]
        _fill_factors(proportions, totals, factors, 0)
        for i in range(size):
            if not subset >> i & 1:
                probabilities[subset, i] = _compute_probability(weights, i, factors, 0)
    completions = np.zeros(full + 1)
    completions[full] = 1
    for subset in range(full - 1, -1, -1):
        for i in range(size):
            probabilities[subset, i] *= completions[subset | 1 << i]
            completions[subset] += probabilities[subset, i]
    subset = 0
    for position in range(len(out)):
        remainder, selected = draw_uniform(stream) * completions[subset], 0
        for i in range(size):
            if remainder >= 0 and not subset >> i & 1:
                remainder, selected = remainder - probabilities[subset, i], i
        out[position] = offset + selected
        subset = (subset | 1 << selected) % full
    return math.log(completions[0]) - math.lgamma(size + 1)


class _Chain(NamedTuple):
    """One order of a batch. Closure is the last part, and its weights are those in this order.

    `totals` and `factors` are by position. `increments` are what each choice adds to closure's
    total, and `pair_row` has the pair weights of the choice that is being moved, then the reverse.
    """

    proportions: Floats
    weights: Floats
    scales: Floats
    increments: Floats
    pair_row: Floats
    order: Ints
    totals: Floats
    factors: Floats
    tolerance: float


@inlined
def _update_totals(chain: _Chain, position: int) -> None:
    """Recompute the totals at `position` from the next one's, and closure's from the previous."""
    totals, last = chain.totals, len(chain.proportions) - 1
    row, choice = np.uint32(position), np.uint32(chain.order[np.uint32(position)])
    for part in range(last):
        totals[row, part] = totals[np.uint32(position + 1), part] + chain.weights[choice, part]
    previous, column = np.uint32(chain.order[np.uint32(position - 1)]), np.uint32(last)
    total = totals[np.uint32(position - 1), column] + chain.increments[previous]
    total -= chain.weights[previous, column]
    totals[row, column] = total if total > chain.tolerance else 0
    _fill_factors(chain.proportions, totals, chain.factors, position)


@inlined
def _swap_adjacent(chain: _Chain, position: int, is_moving_up: bool) -> float:
    """Swap the choices at `position` and the next, and return the likelihood ratio."""
    order, weights, factors = chain.order, chain.weights, chain.factors
    earlier = np.uint32(order[np.uint32(position)])
    later = np.uint32(order[np.uint32(position + 1)])
    old = _compute_probability(weights, earlier, factors, position)
    old *= _compute_probability(weights, later, factors, position + 1)
    other, last = later if is_moving_up else earlier, len(chain.proportions) - 1
    removed = chain.pair_row[other, np.uint32(not is_moving_up)]
    added = chain.pair_row[other, np.uint32(is_moving_up)]
    if removed or added:
        removed, added = removed * chain.scales[earlier], added * chain.scales[later]
        weights[later, last] = max(weights[later, last] - removed, 0)
        chain.increments[earlier] -= removed
        weights[earlier, last] += added
        chain.increments[later] += added
    order[np.uint32(position)], order[np.uint32(position + 1)] = later, earlier
    _update_totals(chain, position + 1)
    new = _compute_probability(weights, later, factors, position)
    return new * _compute_probability(weights, earlier, factors, position + 1) / old


@inlined
def _run_sweep(
    chain: _Chain, closure: PairWeights, offset: int, exponent: float, stream: Stream
) -> None:
    """Propose as many moves as there are choices. Each moves one choice, by adjacent swaps."""
    size = len(chain.order)
    span = min(size, _MAX_DISPLACEMENT)
    for _ in range(size):  # the proposals are symmetric
        origin = int(draw_uniform(stream) * size)
        destination = origin + int(draw_uniform(stream) * (2 * span - 1)) - span + 1
        destination = destination % size if size == span else destination
        if not 0 <= destination < size:
            continue
        choice = offset + chain.order[origin]
        start, stop = closure.pair_offsets[choice], closure.pair_offsets[choice + 1]
        for pair in range(start, stop):
            other = closure.pair_choices[pair] - offset
            chain.pair_row[other, 0] = closure.pair_weights[pair]
            chain.pair_row[other, 1] = closure.reverse_weights[pair]
        for is_undo in range(2):
            ratio, is_moving_up = 1.0, destination > origin
            for step in range(abs(destination - origin)):
                position = origin + step if is_moving_up else origin - step - 1
                ratio *= _swap_adjacent(chain, position, is_moving_up)
            if is_undo or ratio >= 1 or draw_uniform(stream) < ratio**exponent:
                break
            origin, destination = destination, origin
        for pair in range(start, stop):
            other = closure.pair_choices[pair] - offset
            chain.pair_row[other, 0] = chain.pair_row[other, 1] = 0


@subroutine
def _start_chain(batch: _Batch, is_guided: bool) -> _Chain:
    """Return a chain at a uniform order, or if `is_guided`, at an order near the posterior.

    The guide draws each next choice by the factor by which the earlier ones raise its probability.
    """
    proportions, initial_weights, unchosen, closure, offset, stream, _ = batch
    weights, size, last = initial_weights.copy(), len(initial_weights), len(proportions) - 1
    order, increments, baselines = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)
    totals, factors = np.empty((size + 1, last + 1)), np.empty((size, last + 1))
    for part in range(last + 1):
        totals[size, part] = totals[0, part] = unchosen[part]
        for i in range(size):
            totals[0, part] += weights[i, part]
    for i in range(size):
        j = int(draw_uniform(stream) * (i + 1))
        order[i] = order[j]
        order[j] = i
        for part in range(last):
            baselines[i] += proportions[part] * weights[i, part] / max(totals[0, part], 1e-300)
    scales, is_pending, scratch = closure.scales[offset:], np.ones(size, np.bool_), np.zeros(size)
    max_total = total = totals[0, last]
    for position in range(size):
        selected = position
        if is_guided and total > 0:
            factor, cumulative, stop = proportions[last] / total, 0.0, position + _MAX_DISPLACEMENT
            for j in range(position, min(size, stop)):
                baseline = baselines[order[j]] + factor * initial_weights[order[j], last]
                cumulative += (baselines[order[j]] + factor * weights[order[j], last]) / baseline
                scratch[j] = cumulative
            point = draw_uniform(stream) * cumulative
            while scratch[selected] < point:
                selected += 1
        choice = order[selected]
        order[selected], order[position], is_pending[choice] = order[position], choice, False
        increments[choice] = closure.unchosen_increments[offset + choice]
        for pair in range(
            closure.pair_offsets[offset + choice], closure.pair_offsets[offset + choice + 1]
        ):
            other = closure.pair_choices[pair] - offset
            if is_pending[other]:
                weights[other, last] += scales[choice] * closure.pair_weights[pair]
                increments[choice] += scales[choice] * closure.pair_weights[pair]
        total += increments[choice] - weights[choice, last]
        max_total = max(max_total, total)
    tolerance, pair_row = _RELATIVE_ERROR * max_total, np.zeros((size, 2))
    chain = _Chain(
        proportions, weights, scales, increments, pair_row, order, totals, factors, tolerance
    )
    _fill_factors(proportions, totals, factors, 0)
    for i in range(2 * (size - 1)):  # down for the other parts' totals, then up for closure's
        _update_totals(chain, size - 1 - i if i < size - 1 else i - size + 2)
    return chain


@subroutine
def _anneal_orders(batch: _Batch, step_count: int) -> float:
    """Fill `out` with orders from a Metropolis chain, and estimate the log of the mean over orders.

    The likelihood's exponent is annealed from 0 to 1 in one chain, which gives a lower bound in
    expectation, and from 1 to 0 in the other, which gives an upper one.
    """
    _, weights, _, closure, offset, stream, out = batch
    size, estimate = len(weights), 0.0
    for is_reverse in range(2):
        chain = _start_chain(batch, is_reverse == 1)
        sweep_count = is_reverse * _SWEEPS_PER_ORDER * (len(out) // size)
        for step in range(-sweep_count, step_count):
            exponent = 1.0
            if step >= 0:
                low = step_count - 1 - step if is_reverse else step
                exponent = ((low if is_reverse else low + 1) / step_count) ** 2
                for i in range(size):
                    probability = _compute_probability(
                        chain.weights, chain.order[i], chain.factors, i
                    )
                    estimate += (2 * low + 1) / step_count**2 * math.log(probability)
            if step < step_count - 1:
                _run_sweep(chain, closure, offset, exponent, stream)
            if step < 0 and (step + 1) % _SWEEPS_PER_ORDER == 0:
                start = (step + sweep_count) // _SWEEPS_PER_ORDER * size
                for i in range(size):
                    out[start + i] = offset + chain.order[i]
    return estimate / 2
