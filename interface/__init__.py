"""Grow networks by rule, infer how yours grew, and estimate ranks from a short crawl."""

# Names load on first use, so that a program pays only for the libraries it needs.
lazy from rankgrowth import testing as testing
lazy from rankgrowth.agents.creators import Creator, LiteralCreator, WalkingCreator
lazy from rankgrowth.agents.model import RankModel
lazy from rankgrowth.estimators.crawling.crawl import Crawl
lazy from rankgrowth.estimators.crawling.walks import walk
lazy from rankgrowth.estimators.estimation import estimate, estimate_async
lazy from rankgrowth.estimators.ranking import Ranking
lazy from rankgrowth.estimators.result import Estimate
lazy from rankgrowth.estimators.sources.responses import Answer, Unavailable
lazy from rankgrowth.experiments.reproduction import reproduce
lazy from rankgrowth.experiments.sweeps import sweep
lazy from rankgrowth.graphstore.graph import Graph
lazy from rankgrowth.graphstore.memory.store import MemoryStore
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore
lazy from rankgrowth.graphstore.neo4j.user_graph import Neo4jGraph
lazy from rankgrowth.graphstore.read_write import read, write
lazy from rankgrowth.growth.engines.barabasi_albert import barabasi_albert
lazy from rankgrowth.growth.engines.bulk import grow
lazy from rankgrowth.growth.engines.streamed import grow_to_parquet
lazy from rankgrowth.growth.rules.by_rank import ByRank
lazy from rankgrowth.growth.rules.closure import Closure
lazy from rankgrowth.growth.rules.declarations import parameter
lazy from rankgrowth.growth.rules.exponent import predicted_exponent
lazy from rankgrowth.growth.rules.logit import Logit
lazy from rankgrowth.growth.rules.mixture import Mixture
lazy from rankgrowth.growth.rules.preferential import Preferential
lazy from rankgrowth.growth.rules.rule import Rule
lazy from rankgrowth.growth.rules.uniform import Uniform
lazy from rankgrowth.inference.comparison import compare
lazy from rankgrowth.inference.degree_distributions.fit import Fit, fit_exponent
lazy from rankgrowth.inference.infer import infer
lazy from rankgrowth.inference.prediction.forecast import forecast_ranks
lazy from rankgrowth.inference.prediction.forecast_result import RankForecast
lazy from rankgrowth.inference.prediction.link_evaluation import evaluate_links
lazy from rankgrowth.inference.prediction.links import predict_links
lazy from rankgrowth.inference.results import Inference
lazy from rankgrowth.inference.rule_fit import RuleFit
lazy from rankgrowth.inference.surrogates import twin

__all__ = [
    "Answer",
    "ByRank",
    "Closure",
    "Crawl",
    "Creator",
    "Estimate",
    "Fit",
    "Graph",
    "Inference",
    "LiteralCreator",
    "Logit",
    "MemoryStore",
    "Mixture",
    "Neo4jGraph",
    "Neo4jStore",
    "Preferential",
    "RankForecast",
    "RankModel",
    "Ranking",
    "Rule",
    "RuleFit",
    "Unavailable",
    "Uniform",
    "WalkingCreator",
    "barabasi_albert",
    "compare",
    "estimate",
    "estimate_async",
    "evaluate_links",
    "fit_exponent",
    "forecast_ranks",
    "grow",
    "grow_to_parquet",
    "infer",
    "parameter",
    "predict_links",
    "predicted_exponent",
    "read",
    "reproduce",
    "sweep",
    "twin",
    "walk",
    "write",
]
__version__ = "0.3.0"
