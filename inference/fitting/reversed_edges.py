"""Detection of undirected edges whose source is the existing endpoint, not the new one.

With rounded times, an existing node can choose a node that arrived earlier in the same time step.
The edge would be scored as the new node's choice, which inflates the weights of active nodes. A
node's rate of such edges is modelled as proportional to its activity, which is estimated from its
edges with other existing nodes. The number of those edges in the step bounds the rate.
"""

import math

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize_scalar

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.fitting.nested_models import fit_variants
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats

_MAX_TRAIN_CHOICES = 40_000
_PRIOR_EDGES = 0.2


def sample_reversed_choices(history: History, rules: list[Rule], seed: int) -> NDArray[np.bool_]:
    """Draw which of `history.choices` are reversed, from their posterior probabilities.

    The rate's factor is fitted between 0, where only nodes of earlier steps are candidates, and 1,
    its bound. It is fitted under each of `rules`, and BIC selects one fit.
    """
    if history.directed or not len(history.choices):
        return np.zeros(len(history.choices), bool)
    target_rates, total_rates = _compute_reversal_rates(history)
    if total_rates.sum() < 1:
        return np.zeros(len(history.choices), bool)
    training = LogLikelihood(EdgeSample(history, slice(None), _MAX_TRAIN_CHOICES, seed))
    likelihood, fits = LogLikelihood(EdgeSample(history, slice(None), math.inf, seed)), []
    for rule in rules:
        optimum = fit_variants(rule, frozenset({"h"}), training)[0]
        probabilities = likelihood.compute_choice_probabilities(optimum.rule)

        def compute_loss(factor: float, probabilities: Floats = probabilities) -> float:
            mixed = (probabilities + factor * target_rates) / (1 + factor * total_rates)
            return -float(np.log(mixed + 1e-300).sum())

        result = minimize_scalar(compute_loss, bounds=(0, 1), options={"xatol": 0.01})
        reversed_rates = result.x * target_rates
        posterior = reversed_rates / (probabilities + reversed_rates + 1e-300)
        fits.append((result.fun + optimum.bic_penalty, posterior))
    posterior = min(fits, key=lambda fit: fit[0])[1]
    return np.random.default_rng(seed).random(len(posterior)) < posterior


def _compute_reversal_rates(history: History) -> tuple[Floats, Floats]:
    """Return, for each choice, upper bounds on the reversed edges at its target and in its step.

    Both are per choice of that step. The bounds count all of a step's new nodes as candidates,
    which is twice their mean number.
    """
    all_steps, arrivals = np.arange(len(history.unique_times) + 1), history.arrivals
    is_old = arrivals[history.sources] < history.time_indices
    old_counts = np.bincount(history.time_indices[is_old], minlength=len(all_steps))
    endpoints = np.concatenate([history.sources[is_old], history.targets[is_old]])
    per_node = old_counts / np.maximum(history.count_candidates_before(all_steps), 1)
    # The expected out-degree of an average node after its arrival, and so its in-degree too.
    exposures = (per_node.sum() - np.cumsum(per_node))[arrivals].clip(0)
    out_degrees = np.bincount(endpoints, minlength=len(arrivals)) - exposures
    activities = (out_degrees.clip(0) + _PRIOR_EDGES) / (exposures + 1)
    activity_sums = np.cumsum(np.bincount(arrivals, activities))
    steps, targets = (
        history.event_time_indices[history.choices],
        history.event_targets[history.choices],
    )
    totals = per_node[steps] * np.bincount(arrivals)[steps] / np.bincount(steps)[steps]
    return totals * activities[targets] / activity_sums[steps - 1], totals
