"""The likelihood of `Uniform`."""

import numpy as np

from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.inference.likelihood.component import ComponentLikelihood, register_likelihood
from rankgrowth.inference.likelihood.weights import StaticWeights
from rankgrowth.utils.array_types import Floats


@register_likelihood(Uniform)
class UniformLikelihood(ComponentLikelihood):
    def compute_weights(self, rule: Uniform) -> StaticWeights:
        unchosen = self.sample.unchosen_counts.astype(np.float64)
        return StaticWeights(np.ones(len(self.sample.targets)), unchosen)

    def compute_log_likelihoods(self, rule: Uniform) -> Floats:
        return self.sample.sum_by_batch(np.log(self.sample.uniform_probabilities))
