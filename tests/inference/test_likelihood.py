"""The compiled likelihoods, against the reference likelihood and exact values."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from null_histories import GRAPH_TYPES, create_uniform_table
from reference_likelihood import compute_batch_log_ratio, find_batches

import rankgrowth as rg
from rankgrowth.growth.rules.rank_probabilities import compute_rank_probabilities
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.likelihood import orders, plackett_luce
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.sample import EdgeSample


@dataclass(frozen=True, repr=False)
class LabelProximity(Rule):
    def log_weights(self, graph, source):
        centre = graph.labels.max() if source is None else graph.labels[source]
        return -np.abs(graph.labels - centre) / 5


def create_irregular_graph(directed=True, n_times=14):
    """Old and new sources, reciprocal edges, tied and missing times, and late arrival times."""
    rng, edges, times = np.random.default_rng(3), [], []
    while len(edges) < 70:
        time = len(edges) * n_times // 70
        source, target = (rng.random(2) ** [0.7, 2] * (5 + len(edges) // 3)).astype(int)
        is_duplicate = (source, target) in edges or (not directed and (target, source) in edges)
        if source != target and not is_duplicate:
            edges.append((source, target))
            times.append(np.nan if len(edges) % 23 == 0 else time)
    births = np.full(32, np.nan)
    births[[2, 9, 30]] = 3.5, 0.5, 2.5
    attributes = {"size": np.where(np.arange(32) % 7, np.arange(32) % 5, np.nan)}
    shuffled = rng.permutation(70)
    return rg.Graph(
        np.array(edges)[shuffled],
        32,
        times=np.array(times)[shuffled],
        births=births,
        attributes=attributes,
        metadata={"directed": directed},
    )


def create_graph(graph_type):
    if graph_type == "two-mode":
        table = create_uniform_table(graph_type, seed=1).iloc[60:150]
        table = table.assign(target=table["target"] % 12 + 100, time=table["time"] // 9)
        graph = rg.read(table)
        sides = {"bipartite": (graph.labels >= 100).astype(int)}
        return rg.Graph(
            graph.edges(),
            graph.n_nodes,
            times=graph.times(),
            attributes=sides,
            two_mode=True,
        )
    if graph_type == "undirected":
        table = create_uniform_table(graph_type, seed=1).iloc[:110]
        return rg.read(table.assign(time=table["time"] // 2), directed=False)
    return create_irregular_graph(n_times=8)


def create_sample(graph, budget=np.inf):
    return EdgeSample(History(graph), slice(None), budget, 1)


def iter_batches(sample):
    """Iterate over each batch's time, source and targets."""
    bounds = zip(sample.excluded_stops, sample.node_offsets[1:], strict=True)
    targets = [sample.nodes[start:stop].tolist() for start, stop in bounds]
    return zip(
        sample.history.unique_times[sample.time_indices],
        sample.sources.tolist(),
        targets,
        strict=True,
    )


def compute_reference_log_ratios(rule, sample):
    return [
        compute_batch_log_ratio(rule, sample.history.graph, *batch)
        for batch in iter_batches(sample)
    ]


def test_choices_are_timed_edges_to_existing_nodes():
    graph = create_irregular_graph()
    batches = {
        (time, source): sorted(targets)
        for time, source, targets in iter_batches(create_sample(graph))
    }
    assert batches == {key: sorted(targets) for key, targets in find_batches(graph).items()}
    assert max(map(len, batches.values())) > 1


@pytest.mark.parametrize("graph_type", GRAPH_TYPES)
@pytest.mark.parametrize(
    "rule",
    [
        rg.Uniform(),
        rg.Preferential(1.4, 0.3),
        rg.Preferential(-1),
        *(rg.ByRank(name, alpha=1.3) for name in ("age", "youth", "degree", "latest")),
        rg.ByRank("recent", window=12),
        rg.ByRank(attribute="size"),
        rg.ByRank("degree", alpha=0.1, kernel="exponential"),
        rg.ByRank(lambda g: -g.degrees(), refresh=0),
        rg.Closure(),
        rg.Mixture({rg.Closure(): 2, rg.ByRank("latest"): 1, rg.Preferential(offset=0): 1}),
        rg.Mixture({LabelProximity(): 1, rg.Uniform(): 1}),
    ],
    ids=repr,
)
def test_log_likelihood_matches_reference(rule, graph_type):
    graph = create_graph(graph_type)
    if getattr(rule, "attribute", None) and not graph.attributes.keys() & {"size"}:
        rule = replace(
            rule, attribute=None, rank_by=lambda g: [len(str(x)) for x in g.labels], refresh=0
        )
    sample = create_sample(graph)
    assert sample.sizes.max() > 2
    expected_per_edge = compute_reference_log_ratios(rule, sample) / sample.sizes
    assert LogLikelihood(sample).compute_log_ratios(rule) / sample.sizes == pytest.approx(
        expected_per_edge, abs=1e-4
    )


@pytest.mark.parametrize("view", [{"h": 0.5}, {"h": 0.05}, {"beta": 0.4}, {"beta": 1.3}], ids=str)
def test_partial_view_log_likelihood_matches_reference(view):
    sample = create_sample(create_irregular_graph(n_times=70))
    rule = rg.ByRank("degree", alpha=1.2, **view)
    for scored_rule in rule, rg.Mixture({rule: 1, rg.Closure(): 1}):
        actual = LogLikelihood(sample).compute_log_ratios(scored_rule)
        expected = compute_reference_log_ratios(scored_rule, sample)
        assert actual[10:] == pytest.approx(expected[10:], abs=0.03)
        assert actual.mean() == pytest.approx(np.mean(expected), abs=0.002)


@pytest.mark.parametrize("view", [{}, {"h": 0.3}, {"h": 0.002}, {"beta": 1.1}], ids=str)
def test_interpolated_rank_probabilities_match_exact_values(view):
    rule = rg.ByRank("age", alpha=1.4, **view)
    sample = create_sample(rg.grow(3000, m=1, rule=replace(rule, alpha=0.5), rng=1))
    log_ratios = LogLikelihood(sample).compute_log_ratios(rule)
    targets = sample.nodes[sample.excluded_stops]
    for batch in range(2700, 2900, 40):
        n = sample.candidate_counts[batch]
        exact = np.log(
            n * compute_rank_probabilities(n, rule.alpha, rule.h, rule.beta)[targets[batch]]
        )
        assert log_ratios[batch] == pytest.approx(exact, abs=0.03 if view else 3e-4)


@pytest.mark.parametrize(
    "weights", [[0.6, 0.3], [0.5, 0.2, 1e-3, 1e-6], [0.01, 0.02, 0.005], [0.5, 0.3, 0.2]]
)
def test_batch_probability_equals_mean_over_permutations(weights):
    orders = map(np.array, itertools.permutations(weights))
    exact = np.mean([np.prod(order / (1 - np.cumsum(order) + order)) for order in orders])
    sample = create_sample(rg.grow(7, m=len(weights), rng=1))
    chosen = np.resize(weights[::-1], sample.target_offsets[-1])[::-1].copy()
    logs = plackett_luce.compute_unordered_log_probabilities(
        sample, chosen, np.full(len(sample.sizes), max(0, 1 - sum(weights)))
    )
    assert logs[-1] == pytest.approx(np.log(exact), abs=1e-5)


@pytest.mark.parametrize(
    "rule",
    [rg.Preferential(6), rg.Preferential(40), rg.Preferential(-30), rg.ByRank(alpha=12)],
    ids=repr,
)
def test_excluding_largest_weights_causes_no_cancellation_error(rule):
    """The source has edges to all ten hubs, or for a negative power, to all ten leaves."""
    is_negative = getattr(rule, "power", 1) < 0
    members, extremes = range(10, 60), range(10)
    edges = [
        (member, extreme)
        for extreme in extremes
        for member in members[: 1 if is_negative else 40 + extreme]
    ]
    edges += [
        (a, b) for a in members[1:] for b in members if is_negative and a != b and (a + b) % 5
    ]
    scored_edges = [(10, 23), (10, 31), (10, 12)]
    graph = rg.Graph(
        [*edges, *scored_edges], 60, times=[0] * len(edges) + [1, 2, 2], births=np.zeros(60)
    )
    sample = create_sample(graph)
    for scored_rule in rule, rg.Mixture({rule: 1, rg.Uniform(): 1}):
        assert LogLikelihood(sample).compute_log_ratios(scored_rule) == pytest.approx(
            compute_reference_log_ratios(scored_rule, sample), abs=2e-3
        )


def test_annealing_matches_exact_sum_over_orders(monkeypatch):
    rule = rg.Mixture({rg.Closure(): 0.6, rg.Preferential(): 0.2, rg.Uniform(): 0.2})
    sample = create_sample(rg.grow(400, m=orders.MAX_EXACT_SIZE + 3, rule=rule, rng=1))
    likelihood = LogLikelihood(sample)
    likelihood.sample_orders(rule, annealing_steps=30)
    annealed = likelihood.compute_log_ratios(rule)
    monkeypatch.setattr(orders, "MAX_EXACT_SIZE", sample.sizes.max())
    exact = LogLikelihood(sample).compute_log_ratios(rule)
    assert np.mean(exact) > 3
    assert 0 < np.std(annealed - exact) < 0.5
    assert np.mean(annealed - exact) == pytest.approx(0, abs=0.07)


def test_large_batch_does_not_underflow():
    edges = [(0, node) for node in range(1, 3000)] + [(3000, node) for node in range(2000)]
    sample = create_sample(rg.Graph(edges, 3001, times=[0] * 2999 + [1] * 2000))
    assert LogLikelihood(sample).compute_log_ratios(rg.ByRank("age")) == pytest.approx(
        [0], abs=1e-4
    )


def test_weighted_subsample_estimates_full_log_likelihood():
    """Batches of a source with a high out-degree are costly, so they are sampled less often."""
    rng = np.random.default_rng(1)
    sources = np.where(np.arange(6000) % 2, 0, rng.integers(1, 4000, 6000))
    targets = np.where(sources, rng.integers(4000, 4010, 6000), rng.permutation(6000) + 5000)
    edges, rows = np.unique(np.column_stack([sources, targets]), axis=0, return_index=True)
    graph = rg.Graph(edges, 11_000, times=rows + 1, births=np.zeros(11_000))
    samples = create_sample(graph), create_sample(graph, budget=20_000)
    exact, sampled = (
        LogLikelihood(s).compute_total(rg.Preferential()) / s.n_choices for s in samples
    )
    assert np.mean(samples[1].sources == 0) < 0.2
    assert sampled == pytest.approx(exact, rel=0.1)
    assert LogLikelihood(samples[1]).compute_log_ratios(rg.Preferential()).mean() > 1.5 * exact
