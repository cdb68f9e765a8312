"""Newton's method on the design matrix of a conditional logit, and its identifiability."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from rankgrowth.inference.likelihood.logit_replay import DesignChunk, Float32s
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

type Mask = NDArray[np.bool_]

_MAX_STEPS = 40
_MAX_MISSING_FRACTION = 0.85
_COLLINEAR_EIGENVALUE = 1e-9  # of the correlation matrix; rows have about seven digits
_MIN_LOADING = 0.05  # of a term in a direction, relative to the largest
_RIDGE = 0.16  # a prior standard deviation of 2.5 for the effect of a typical difference
_CONVERGED_NATS, _PENALISED_NATS = 1e-6, 0.05
_DIVERGENT_STEP = 0.1  # in typical differences; it stays near 1 if the likelihood has no maximum


class Moments(NamedTuple):
    """`missing_information` is the variance of the score between the orders of each batch."""

    log_likelihood: float
    block_scores: Floats
    information: Floats
    missing_information: Floats

    def compute_observed_information(self, is_free: Mask) -> Floats:
        """Subtract the information that the unknown orders remove (Louis's identity)."""
        complete, missing = (matrix[np.ix_(is_free, is_free)] for matrix in self[2:])
        if not missing.any():
            return complete
        fractions, vectors = eigh(missing, complete)
        loadings, fractions = complete @ vectors, np.minimum(fractions, _MAX_MISSING_FRACTION)
        return np.asarray(loadings * (1 - fractions) @ loadings.T)

    def compute_remaining_step(self, step: Floats, is_free: Mask) -> Floats:
        """Return the sum of the EM steps that would follow `step`, to first order."""
        observed, remainder = self.compute_observed_information(is_free), np.zeros(len(step))
        missing = self.information[np.ix_(is_free, is_free)] - observed
        if missing.any():
            pull = missing @ step[is_free] + self.missing_information[is_free] @ (step * ~is_free)
            remainder[is_free] = np.linalg.solve(observed, pull)
        return remainder


class Design:
    """The rows of a sample. `get_chunks` must yield the same rows at each call."""

    def __init__(
        self, get_chunks: Callable[[], Iterable[DesignChunk]], sample: EdgeSample, weights: Floats
    ) -> None:
        """`weights` has the weight of one order of each batch."""
        self._get_chunks, self._sample, self._weights = get_chunks, sample, weights
        products = counts = np.zeros(1)
        for chunk in get_chunks():
            rows = chunk.rows.astype(np.float64)
            products, counts = products + rows.T @ rows, counts + np.count_nonzero(rows, axis=0)
        self._products = products
        # Each term's typical difference between a candidate and the target, where there is one.
        self.scales = np.sqrt(np.diag(products) / np.maximum(counts, 1)) + (counts == 0)

    def compute_moments(self, coefficients: Floats) -> Moments:
        sample, size = self._sample, len(coefficients)
        total, block_scores = 0.0, np.zeros((sample.blocks[-1] + 1, size))
        information, missing = np.zeros((2, size, size))
        for chunk in self._get_chunks():
            weights, scores = self._weights[chunk.batches], np.zeros((len(chunk.batches), size))
            deviations = np.empty((len(chunk.rows) + len(chunk.row_offsets) - 1, size))
            total += _fill_moments(*chunk[:4], weights, coefficients, scores, deviations)
            information += deviations.T @ deviations
            starts = np.flatnonzero(np.diff(blocks := sample.blocks[chunk.batches], prepend=-1))
            block_scores[blocks[starts]] += np.add.reduceat(scores * weights[:, None], starts)
            pairs = np.flatnonzero(np.diff(chunk.batches) == 0)
            differences = scores[pairs] - scores[pairs + 1]
            missing += differences.T * weights[pairs] @ differences
        return Moments(total, block_scores.T, information, missing)

    def maximise(
        self, start: Floats, is_free: Mask, *, penalised: bool
    ) -> tuple[Floats, Moments, Mask]:
        """Return the coefficients, their moments, and the terms whose coefficients diverge.

        A `penalised` fit has a weak normal prior, so it always has a finite maximum.
        """
        point, moments, scales = start, self.compute_moments(start), self.scales
        precisions, step = _RIDGE * penalised * scales**2 * is_free, np.zeros(len(start))
        for _ in range(_MAX_STEPS):
            gradient = moments.block_scores.sum(axis=1) - precisions * point
            hessian = (moments.information + np.diag(precisions)) / np.outer(scales, scales)
            inverse = np.linalg.pinv(hessian[np.ix_(is_free, is_free)], 1e-15, hermitian=True)
            step[is_free] = inverse @ (gradient / scales)[is_free] / scales[is_free]
            if step @ gradient / 2 < (_PENALISED_NATS if penalised else _CONVERGED_NATS):
                break
            objective = moments.log_likelihood - precisions @ point**2 / 2
            for fraction in 0.25 ** np.arange(12):
                trial = point + fraction * step
                moments = self.compute_moments(trial)
                if moments.log_likelihood - precisions @ trial**2 / 2 >= objective:
                    break
            point = trial
        moments = moments._replace(information=moments.information + np.diag(precisions))
        lengths = np.abs(step * scales) * (not penalised)
        if lengths.max() > _DIVERGENT_STEP:
            return point, moments, lengths > _MIN_LOADING * lengths.max()
        return point + step, moments, np.zeros(len(point), bool)

    def find_collinear_terms(self, is_free: Mask) -> Mask:
        """Return one set of free terms of which a combination is equal for all candidates."""
        result, indices = np.zeros(len(is_free), bool), np.flatnonzero(is_free)
        norms = np.sqrt(np.diag(self._products)) + 1e-150
        correlations = self._products / np.outer(norms, norms)
        for count in range(1, len(indices) + 1):
            values, vectors = np.linalg.eigh(correlations[np.ix_(indices[:count], indices[:count])])
            if values[0] < _COLLINEAR_EIGENVALUE:
                result[indices[:count]] = np.abs(vectors[:, 0]) > 1e-3
                break
        return result


@compiled
def _fill_moments(
    rows: Float32s,
    offsets: Float32s,
    row_offsets: Ints,
    choice_offsets: Ints,
    weights: Floats,
    coefficients: Floats,
    scores: Floats,
    deviations: Floats,
) -> float:
    """Add to `scores`, and return the log-likelihood.

    `deviations` gets a row for each candidate and target, whose Gram matrix is the information.
    """
    size, total = len(coefficients), 0.0
    row_weights, means = np.empty(len(rows)), np.empty(size)
    for order in range(len(weights)):
        for choice in range(choice_offsets[order], choice_offsets[order + 1]):
            start, stop, max_log = (
                np.uint64(row_offsets[choice]),
                np.uint64(row_offsets[choice + 1]),
                0.0,
            )
            for row in range(start, stop):
                log = np.float64(offsets[row])
                for j in range(size):
                    log += rows[row, j] * coefficients[j]
                row_weights[row], max_log = log, max(max_log, log)
            denominator = math.exp(-max_log)
            for row in range(start, stop):
                row_weights[row] = math.exp(row_weights[row] - max_log)
                denominator += row_weights[row]
            total -= weights[order] * (max_log + math.log(denominator))
            for j in range(size):
                means[j] = 0
            for row in range(start, stop):
                probability = row_weights[row] / denominator
                for j in range(size):
                    means[j] += probability * rows[row, j]
            for row in range(start, stop):
                factor = math.sqrt(weights[order] * row_weights[row] / denominator)
                for j in range(size):
                    deviations[row, j] = factor * (rows[row, j] - means[j])
            factor = math.sqrt(weights[order] * math.exp(-max_log) / denominator)
            for j in range(size):
                scores[order, j] -= means[j]
                deviations[len(rows) + choice, j] = factor * means[j]
    return total
