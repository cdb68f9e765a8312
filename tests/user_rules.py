"""Rules as a user writes them, with no compiled sampler or likelihood."""

from dataclasses import dataclass

import numpy as np

import rankgrowth as rg


@dataclass(frozen=True)
class Aging(rg.Rule):
    decay: float = rg.parameter(0.5, bounds=(0, 5))

    def log_weights(self, graph, source):
        ages = graph.n_nodes - np.arange(graph.n_nodes)
        return np.log1p(graph.in_degrees()) - self.decay * np.log(ages)


@dataclass(frozen=True)
class Homophily(rg.Rule):
    log_odds: float = rg.parameter(0.0)

    def log_weights(self, graph, source, source_attributes):
        return self.log_odds * (graph.attributes["group"] == source_attributes["group"])


@dataclass(frozen=True)
class PlainPreferential(rg.Rule):
    """The weights of `rg.Preferential(power)`."""

    power: float = rg.parameter(1.0, bounds=(-10, 10))

    def log_weights(self, graph, source):
        return self.power * rg.Preferential().log_weights(graph, source)


@dataclass(frozen=True)
class Constant(rg.Rule):
    """Returns `result` as its log weights."""

    result: object

    def log_weights(self, graph, source):
        if isinstance(self.result, Exception):
            raise self.result
        return np.full(graph.n_nodes, self.result) if np.isscalar(self.result) else self.result
