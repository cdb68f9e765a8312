"""The compiled orders match a NumPy reference, at sizes that fill several tree levels."""

import numpy as np
import pytest

from rankgrowth.graphstore.memory.degree_order import DegreeOrder, compute_degree_order
from rankgrowth.graphstore.memory.radix_sort import argsort_descending
from rankgrowth.graphstore.memory.score_order import ScoreOrder
from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters

N = 70_000
_rng = np.random.default_rng(1)
SCORES = {
    "distinct": _rng.normal(size=N),
    "few classes": _rng.integers(-2, 3, N) + 0.0,
    "small classes": _rng.integers(N // 2, size=N) + 0.0,
    "nearly equal": 1 + _rng.integers(1000, size=N) * 2.0**-52,
    "infinite": _rng.choice([-np.inf, -1e308, 0, 5e-324, np.inf], N),
    "all equal": np.zeros(N),
}


def draw_positions(n):
    rule = GlobalRanks(Parameters.from_arguments(n, 5, alpha=0.4, rng=1))
    return rule.draw_ranks(range(1, n)), rule.draw_tie_breakers(range(1, n))


@pytest.mark.parametrize("case", SCORES)
def test_score_order_matches_partial_shuffle_reference(case):
    scores, (positions, tie_breakers) = SCORES[case], draw_positions(N)
    edges = positions.copy()
    ScoreOrder(scores, N).resolve(edges, tie_breakers)
    for source in [*range(1, 70), *range(70, N, 3011), N - 1]:
        order = np.argsort(-scores[:source], kind="stable")
        sorted_scores, selected_scores = scores[order], []
        for row in np.flatnonzero(edges[:, 0] == source):
            score = sorted_scores[positions[row, 1]]
            members = np.flatnonzero(sorted_scores == score)[selected_scores.count(score) :]
            front, chosen = members[0], members[int(tie_breakers[row] * len(members))]
            assert edges[row, 1] == order[chosen]
            order[[front, chosen]] = order[[chosen, front]]
            selected_scores.append(score)


def test_degree_order_resolves_tie_classes_and_matches_replay():
    (positions, tie_breakers), order = draw_positions(2000), DegreeOrder(2000)
    edges = positions.copy()
    order.resolve(edges, tie_breakers)
    in_degrees = np.zeros(2000, int)
    for source in range(1, 2000):
        rows = edges[:, 0] == source
        sorted_degrees = np.sort(in_degrees[:source])[::-1]
        assert in_degrees[edges[rows, 1]].tolist() == sorted_degrees[positions[rows, 1]].tolist()
        in_degrees[edges[rows, 1]] += 1
    assert np.array_equal(compute_degree_order(edges, 2000), order.node_at)
    assert (np.diff(in_degrees[order.node_at]) <= 0).all()


@pytest.mark.parametrize("run_length", [3, 17, 2000])
def test_argsort_descending_compares_low_bits(run_length):
    generator = np.random.default_rng(run_length)
    base_scores = generator.normal(size=2000 // run_length).repeat(run_length)
    scores = generator.permutation(
        base_scores + np.spacing(base_scores) * generator.integers(9, size=len(base_scores))
    )
    order, tied = argsort_descending(scores)
    np.testing.assert_array_equal(order, np.argsort(-scores, kind="stable"))
    np.testing.assert_array_equal(tied, np.r_[False, np.diff(scores[order]) == 0])


@pytest.mark.parametrize("length", [0, 1, 33, N])
@pytest.mark.parametrize("case", SCORES)
def test_argsort_descending_matches_numpy_with_unscored_nodes(case, length):
    scores = SCORES[case][:length] * np.resize([1, -1], length)  # also gives -0.0
    padded = np.r_[scores, -np.inf, -np.inf]
    order, tied = argsort_descending(scores, len(padded))
    np.testing.assert_array_equal(order, np.argsort(-padded, kind="stable"))
    np.testing.assert_array_equal(tied, np.r_[False, padded[order][1:] == padded[order][:-1]])
