"""Each sampler against its exact distribution."""

import math

import numba
import numpy as np
import pytest
from exact_model import (
    assert_counts_fit,
    assert_samples_fit,
    compute_rank_set_probabilities,
    compute_weight,
)
from scipy import integrate, stats

from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.samplers import batch_views, distributions, local_ranks, splitmix64
from rankgrowth.growth.samplers.alias_tables import get_rank_table
from rankgrowth.growth.samplers.negative_binomial import draw_negative_binomials

DRAWS = 2_000_000
KEY = np.uint64(12345)


@numba.njit
def draw_tail_ranks(count, *arguments):
    stream = np.full(1, KEY)
    return np.array([local_ranks.draw_rank_from_tail(stream, *arguments) for _ in range(count)])


def draw_variates(fill, dtype, *parameters):
    out = np.empty(DRAWS, dtype)
    fill(KEY, 0, *(np.full(DRAWS, parameter) for parameter in parameters), out)
    return out


def assert_continuous_fit(values, distribution):
    tail = np.geomspace(1e-6, 1e-2, 20, endpoint=False)
    levels = np.r_[0, tail, np.linspace(0.01, 0.99, 300), 1 - tail[::-1], 1]
    assert_counts_fit(
        np.histogram(values, distribution.ppf(levels))[0], np.diff(levels) * len(values)
    )


def assert_discrete_fit(values, support, masses):
    assert support[0] <= values.min() <= values.max() <= support[-1]
    observed = np.bincount(values.astype(int) - support[0], minlength=len(support))
    assert_counts_fit(observed, masses / masses.sum() * len(values))


def draw_rank_sets(size, m, alpha, kernel, count):
    table = get_rank_table(alpha, kernel == "exponential", size)
    return local_ranks.draw_local_ranks(KEY, size, m, np.full(count, size, np.int32), table).T


def test_generator_matches_splitmix64_reference_outputs():
    outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]  # from state 0
    values = np.empty(3)
    splitmix64.fill_uniforms(np.uint64(0), 1, values)
    assert values.tolist() == [(output >> 11) / 2**53 for output in outputs]


def test_normal_variates_match_distribution():
    assert_continuous_fit(draw_variates(distributions._fill_normals, float), stats.norm())


@pytest.mark.parametrize("shape", [1, 2, 7, 1000, 100_000])
def test_gamma_variates_match_distribution(shape):
    assert_continuous_fit(
        draw_variates(distributions.fill_gammas, float, np.int32(shape)), stats.gamma(shape)
    )


@pytest.mark.parametrize(
    ("n", "p"),
    [(5, 0.3), (20, 0.5), (99, 0.1), (101, 0.1), (200, 0.5), (1000, 0.93), (10**6, 2e-5),
     (10**6, 0.4), (2 * 10**9, 1e-9), (2 * 10**9, 0.7)],
)  # fmt: skip
def test_binomial_variates_match_distribution(n, p):
    distribution = stats.binom(n, p)
    support = np.arange(distribution.ppf(1e-12), distribution.isf(1e-12) + 1, dtype=int)
    values = draw_variates(distributions.fill_binomials, np.int32, np.int32(n), p)
    assert_discrete_fit(values, support, distribution.pmf(support))


def test_binomial_approximation_error_is_within_bound():
    """At the exact z where the count steps from k to k + 1, the expansion should give k + 1."""
    expand, rng = (
        distributions._approximate_binomial_quantile.py_func,
        np.random.default_rng(1),
    )
    for _ in range(600):
        rare_p = rng.choice([rng.uniform(0, 0.5), 10 ** rng.uniform(-9, -1)])
        p = rng.choice([rare_p, 1 - rare_p])
        n = math.ceil(3 * 10 ** (8 * rng.random() ** 4) / (p * (1 - p)))
        if n >= 2**31:
            continue
        counts = np.unique(np.rint(n * p + math.sqrt(n * p * (1 - p)) * np.linspace(-7, 7, 40)))
        for k, z in zip(counts, stats.norm.ppf(stats.binom.cdf(counts, n, p)), strict=True):
            if abs(z) < 5:
                x, error = expand(z, n, p)
                assert abs(x - (k + 1)) < 0.6 * error


@pytest.mark.parametrize(
    ("n", "p", "minimum"), [(6, 0.3, 3), (100, 0.05, 5), (1000, 0.02, 25), (10**6, 1e-9, 3)]
)
def test_view_sizes_match_truncated_binomial(n, p, minimum):
    support = np.arange(minimum, min(n, 100) + 1)
    values = batch_views.draw_view_sizes(
        KEY, 0, minimum, np.full(DRAWS, n, np.int32), np.full(DRAWS, p)
    )
    assert_discrete_fit(values, support, stats.binom.pmf(support, n, p))


@pytest.mark.parametrize("beta", [0, 0.5, 1, 1.1, 2.5, 40])
def test_view_sizes_with_beta_match_numerical_integral(beta):
    t, m = 40, 2
    n_candidates, support = np.full(200_000, t, np.int32), np.arange(m, t + 1)
    h = batch_views.compute_visibility(
        np.random.default_rng(1).random(len(n_candidates)), n_candidates, beta
    )
    x = np.geomspace(1, t, 4001)[:, None]
    conditional = stats.binom.pmf(support, t, x / t) / stats.binom.sf(m - 1, t, x / t)
    masses = integrate.simpson(conditional * x**-beta, x=x[:, 0], axis=0)
    assert_discrete_fit(batch_views.draw_view_sizes(KEY, 0, m, n_candidates, h), support, masses)


KERNELS = [(0, "power"), (0.75, "power"), (1, "power"), (2.5, "power"), (0.003, "exponential")]


@pytest.mark.parametrize(("alpha", "kernel"), KERNELS)
@pytest.mark.parametrize("size", [7, 33, 1000, 70_001])
def test_single_local_rank_matches_weights(size, alpha, kernel):
    support = np.arange(1, size + 1)
    masses = np.array([compute_weight(rank, alpha, kernel) for rank in support.tolist()])
    ranks = draw_rank_sets(size, 1, alpha, kernel, DRAWS)[:, 0]
    assert_discrete_fit(ranks, support, masses)
    # A chi-square test has little power against a small bias within each block of the table.
    for period in 2, 8, 64, 2048:
        in_second_half = support % period >= period // 2
        fraction = masses[in_second_half].sum() / masses.sum()
        assert stats.binomtest(int(in_second_half[ranks - 1].sum()), DRAWS, fraction).pvalue > 1e-5


@pytest.mark.parametrize(("alpha", "kernel"), [*KERNELS, (60, "power"), (0, "exponential")])
def test_tail_rank_matches_weights(alpha, kernel):
    support = np.arange(20, 301)
    masses = np.array([compute_weight(rank, alpha, kernel) for rank in support.tolist()])
    arguments = 20, 300, float(alpha), kernel == "exponential"
    assert_discrete_fit(draw_tail_ranks(DRAWS // 4, *arguments), support, masses)


@pytest.mark.parametrize(
    ("alpha", "kernel"), [(0.5, "power"), (3, "power"), (9, "power"), (2, "exponential")]
)
def test_local_rank_sets_match_exact_probabilities(alpha, kernel):
    samples = map(tuple, draw_rank_sets(8, 4, alpha, kernel, 100_000).tolist())
    assert_samples_fit(samples, compute_rank_set_probabilities(8, 4, alpha, kernel))


def test_large_alpha_and_m_match_gumbel_top_k():
    size, m, alpha, count = 80, 40, 60, 20_000
    keys = np.random.default_rng(1).gumbel(size=(count, size)) - alpha * np.log(range(1, size + 1))
    reference = np.sort(np.argsort(-keys)[:, :m]) + 1
    ranks = draw_rank_sets(size, m, alpha, "power", count)
    assert (np.diff(ranks) > 0).all()
    assert stats.ks_2samp(ranks.sum(axis=1), reference.sum(axis=1)).pvalue > 1e-3


@pytest.mark.parametrize("view", [{"h": 0.1}, {"h": 0.002}, {"h": 0.9}, {"beta": 1.1}])
def test_global_ranks_match_explicitly_sampled_views(view):
    sources, m, alpha = range(3000, 9000), 3, 0.9
    drawn = GlobalRanks(Parameters.from_arguments(9000, m, alpha=alpha, rng=1, **view)).draw_ranks(
        sources
    )
    drawn = drawn[:, 1].reshape(-1, m)
    rng, reference = np.random.default_rng(2), []
    for t in sources:
        h = view.get("h") or (1 + rng.random() * (t**-0.1 - 1)) ** -10 / t
        while (size := rng.binomial(t, h)) < m:
            pass
        seen = np.sort(rng.choice(t, size, replace=False))
        weights = np.arange(1.0, size + 1) ** -alpha
        reference.append(np.sort(rng.choice(seen, m, replace=False, p=weights / weights.sum())))
    features = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [-1, 1, 0], [0, -1, 1]]).T
    assert stats.ks_2samp(drawn @ features, reference @ features).pvalue.min() > 1e-3


@pytest.mark.parametrize("view", [{}, {"h": 0.1}, {"beta": 1.1}])
def test_maximum_node_numbers_do_not_overflow(view):
    n, m = 2**31 - 1, 10
    global_ranks = GlobalRanks(Parameters.from_arguments(n, m, alpha=0, rng=1, **view))
    sources = range(n - 2000, n)
    edges = global_ranks.draw_ranks(sources)
    assert global_ranks.get_row_slice(sources).stop == m * n - math.comb(m + 1, 2) > 2**32
    assert edges[:, 0].tolist() == np.repeat(sources, m).tolist()
    assert (np.diff(edges[:, 1].reshape(-1, m)) > 0).all()
    assert stats.kstest(edges[:, 1] / n, "uniform").pvalue > 1e-3
    assert stats.kstest(global_ranks.draw_tie_breakers(sources), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("shape", [0.05, 1.0, 1e6])
def test_negative_binomials_fit_each_of_their_means(shape):
    means = np.array([0, 0.01, 0.9, 16, 16.5])
    all_means, rng = np.tile(means, 100_000), np.random.default_rng(1)
    counts = draw_negative_binomials(all_means, np.full(len(all_means), shape), rng)
    assert not counts[all_means == 0].any()
    for mean in means[1:]:
        observed = np.bincount(counts[all_means == mean].clip(max=100), minlength=101)
        survival = stats.nbinom(shape, shape / (shape + mean)).sf(np.arange(-1, 100))
        assert_counts_fit(observed, -np.diff(survival, append=0) * observed.sum())
