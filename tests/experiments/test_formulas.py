"""The paper's formulas, compared with direct implementations and with exhaustive enumeration."""

import itertools
import math

import numpy as np
import pytest
from scipy.integrate import quad

from rankgrowth.experiments import formulas


def compute_total_weight(t, alpha):
    return sum(j**-alpha for j in range(1, t + 1))


def evaluate_equation_9(t, alpha, h, rank):
    return sum(
        h**n
        * (1 - h) ** (t - n)
        * r**-alpha
        / compute_total_weight(n, alpha)
        * math.comb(rank - 1, r - 1)
        * math.comb(t - rank, n - r)
        for n in range(1, t + 1)
        for r in range(1, n + 1)
    )


@pytest.mark.parametrize("alpha", [0, 0.5, 1, 2.5])
def test_expected_links_matches_enumeration_of_six_node_graphs(alpha):
    means = np.zeros(6)
    for targets in itertools.product(*(range(t) for t in range(1, 6))):
        probabilities = [
            (j + 1) ** -alpha / compute_total_weight(t, alpha) for t, j in enumerate(targets, 1)
        ]
        means += math.prod(probabilities) * np.bincount(targets, minlength=6)
    np.testing.assert_allclose(formulas.expected_links(6, alpha), means, rtol=1e-12)


def test_expected_links_sums_to_edge_count():
    assert formulas.expected_links(10**5, 0.75, m=3).sum() == pytest.approx(3 * (10**5 - 1))
    assert formulas.expected_links(1, 1).tolist() == [0]


@pytest.mark.parametrize("alpha", [0, 0.6, 1, 60])
@pytest.mark.parametrize("h", [1e-3, 0.3, 0.99, 1])
def test_link_probability_matches_normalized_equation_9(alpha, h):
    t, ranks = 90, [1, 2, 45, 89, 90]
    expected = [evaluate_equation_9(t, alpha, h, rank) / (1 - (1 - h) ** t) for rank in ranks]
    np.testing.assert_allclose(formulas.link_probability(t, alpha, h, ranks=ranks), expected, 1e-10)


def test_link_probability_matches_enumeration_of_views():
    t, alpha, h = 7, 1.3, 0.2
    probabilities = np.zeros(t)
    for size in range(1, t + 1):
        for view in itertools.combinations(range(t), size):
            weights = np.arange(1, size + 1) ** -alpha
            probabilities[list(view)] += h**size * (1 - h) ** (t - size) * weights / weights.sum()
    np.testing.assert_allclose(
        formulas.link_probability(t, alpha, h), probabilities / probabilities.sum()
    )


@pytest.mark.parametrize("h", [1e-300, 1e-9, 0.01, 0.5])
def test_link_probability_sums_to_one_with_truncated_terms(h):
    assert formulas.link_probability(1500, 1.6, h).sum() == pytest.approx(1, rel=1e-10)


@pytest.mark.parametrize("alpha", [0.5, 1.6])
def test_approximate_link_probability_matches_equation_10(alpha):
    t, h = 1000, 0.02
    weights = np.array([h**alpha if rank <= 1 / h else rank**-alpha for rank in range(1, t + 1)])
    expected = (alpha - 1) * weights / (alpha * h ** (alpha - 1) - t ** (1 - alpha))
    np.testing.assert_allclose(formulas.approximate_link_probability(t, alpha, h), expected)


def test_approximate_link_probability_handles_alpha_one_and_small_h():
    approximate = formulas.approximate_link_probability
    np.testing.assert_allclose(approximate(500, 1, 0.1), approximate(500, 1 + 1e-9, 0.1), 1e-7)
    np.testing.assert_allclose(approximate(500, 2, 1e-6), 1 / 500)


@pytest.mark.parametrize("beta", [0, 0.5, 1.1, 3])
def test_view_density_matches_equation_12(beta):
    t, h_values = 50, np.array([1 / 50, 0.3, 1])
    expected = (beta - 1) / (t ** (beta - 1) - 1) * h_values**-beta
    np.testing.assert_allclose(formulas.view_density(h_values, t, beta), expected)
    assert formulas.view_density([-1, 0, 0.019, 1.01], t, beta).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("beta", [1, 400])
def test_view_density_integrates_to_one_for_singular_and_large_beta(beta):
    area, _ = quad(formulas.view_density, 0.01, 1, args=(100, beta), points=[0.0101, 0.011])
    assert area == pytest.approx(1)


@pytest.mark.parametrize("beta", [0, 1, 1.3, 40])
def test_mixed_link_probability_matches_integral_of_equation_11(beta):
    t, alpha, ranks = 25, 1.6, [1, 7, 25]

    def evaluate_integrand(h, rank):
        probability = evaluate_equation_9(t, alpha, h, rank) / (1 - (1 - h) ** t)
        return formulas.view_density(h, t, beta) * probability

    integrals = [quad(evaluate_integrand, 1 / t, 1, args=(rank,))[0] for rank in ranks]
    mixed = formulas.mixed_link_probability(t, alpha, beta, ranks=ranks)
    np.testing.assert_allclose(mixed, integrals, rtol=1e-7)


@pytest.mark.parametrize(
    "function",
    [
        formulas.expected_links,
        formulas.link_probability,
        formulas.approximate_link_probability,
        formulas.mixed_link_probability,
    ],
)
def test_ranks_argument_selects_values_and_rejects_invalid_ranks(function):
    all_values = function(9, 0.5, 1)
    np.testing.assert_allclose(function(9, 0.5, 1, ranks=[9, 2.0]), all_values[[8, 1]])
    assert float(function(9, 0.5, 1, ranks=3)) == pytest.approx(all_values[2])
    for invalid_ranks in [0], [10], [1.5], ["1"]:
        with pytest.raises(ValueError, match="each rank must be an integer from 1 to 9"):
            function(9, 0.5, 1, ranks=invalid_ranks)
    with pytest.raises(ValueError, match="alpha"):
        function(9, -1, 1)
