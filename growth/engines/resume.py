"""Restores a run's rule and initial graph from the graph that the run produced."""

import inspect
from collections.abc import Mapping
from typing import Any

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.rules.by_rank import ByRank, RankBy
from rankgrowth.growth.rules.rule import Rule, validate_rule


def extract_initial_graph(graph: Graph, n_nodes: int) -> Graph:
    """Return the subgraph of the first `n_nodes` nodes, from which `graph` was grown."""
    edges, arrival_times, scores = graph.edges(), graph.explicit_births, graph.scores
    n_edges, times = int((edges[:, 0] < n_nodes).sum()), graph.explicit_times
    return Graph.from_validated(
        edges[:n_edges],
        n_nodes,
        labels=graph.labels[:n_nodes],
        times=None if times is None else times[:n_edges],
        births=None if arrival_times is None else arrival_times[:n_nodes],
        events=graph.explicit_events,
        attributes={name: values[:n_nodes] for name, values in graph.attributes.items()},
        scores=None if scores is None else scores[:n_nodes],
        metadata=graph.metadata,
    )


def restore_rule(metadata: Mapping[str, Any], rule: Rule | None, rank_by: RankBy | None) -> Rule:
    """Return the rule in `metadata`, or the user's rule after validating it against `metadata`.

    The metadata of some runs has only the keywords of `ByRank`, and no "rule".
    """
    names = inspect.signature(ByRank).parameters
    keywords = {name: metadata[name] for name in names if name in metadata}
    description = metadata.get("rule", {"kind": ByRank.kind, **keywords})
    user_criteria = {part.get("rank_by") for part in description.get("parts", [description])}
    user_criteria &= {"scores", "function"}
    if rule is None and rank_by is not None and keywords.get("rank_by"):
        keywords["rank_by"] = rank_by
        rule = ByRank(**keywords)
        if rule.ranking != metadata["rank_by"]:
            raise ValueError(
                f"rank_by must match the stored run, which ranks by {metadata['rank_by']}, "
                f"got {rule.ranking}"
            )
    if rule is None:
        if user_criteria:
            argument_name = "rank_by" if "rank_by" in metadata else "rule"
            raise ValueError(
                f"the run's metadata does not contain the user-defined {min(user_criteria)} "
                f"that it ranks by; pass {argument_name} again"
            )
        return Rule.from_dict(description)
    if _normalize_description(validate_rule(rule).to_dict()) != _normalize_description(description):
        raise ValueError(f"the stored run has the rule {description}, got {rule.to_dict()}")
    return rule


def _normalize_description(description: Mapping[str, Any]) -> list[str]:
    """Return a form of `description` that does not depend on the release that wrote it."""
    defaults = {"h": 1.0, "kernel": "power", "beta": None}
    return sorted(
        str(sorted((defaults | part).items())) for part in description.get("parts", [description])
    )
