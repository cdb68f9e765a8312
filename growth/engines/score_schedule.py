"""When a run recomputes the scores of a periodic criterion."""

import bisect
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from rankgrowth.graphstore.attributes import Attributes
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.rules.criteria import PeriodicCriterion
from rankgrowth.utils.array_types import Floats, Ints


class ScoreSchedule:
    """A period is a range of new nodes that share one evaluation of the scores."""

    def __init__(self, parameters: Parameters, criterion: PeriodicCriterion) -> None:
        self._parameters, self._criterion = parameters, criterion
        self.periods = list(self._iter_periods())

    def find_period(self, node: int) -> range:
        return self.periods[bisect.bisect(self.periods, node, key=lambda period: period.start) - 1]

    def compute_scores(
        self, period: range, edges: Ints, attributes: Attributes | None = None
    ) -> Floats:
        """Return the scores of the graph before `period`. `edges` must start with that graph's."""
        if len(edges) and edges[-1, 0] >= period.start:
            edges = edges[: np.count_nonzero(edges[:, 0] < period.start)]
        graph = self._parameters.build_graph(edges, period.start, attributes=attributes)
        return np.asarray(self._criterion.compute_current_scores(graph), np.float64)

    def _iter_periods(self) -> Iterator[range]:
        growth = Fraction(str(self._criterion.refresh))  # in floats, 7% of 100 rounds up to 8
        start, node_count = self._parameters.first_node, self._parameters.n
        while start < node_count:
            stop = min(node_count, start + max(1, math.ceil(start * growth)))
            yield range(start, stop)
            start = stop
