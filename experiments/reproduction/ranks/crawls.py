"""The networks and crawl settings of the degree-rank paper."""

from rankgrowth.experiments.accuracy import shuffle_giant_component
from rankgrowth.experiments.reproduction.context import ExperimentContext
from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.engines.barabasi_albert import barabasi_albert

BUDGET = 0.01
METHODS = ("paper", "auto")


def generate_network(context: ExperimentContext, n: int) -> Graph:
    """Return a Barabási-Albert network with 10 edges per node, and shuffled node ids."""
    return shuffle_giant_component(
        barabasi_albert(n, 10, rng=context.rng, progress=False), context.rng
    )
