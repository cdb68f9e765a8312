"""The exponent fit against a published result and a slow reference."""

import numpy as np
import pytest
from paths import SHARED_DATA
from scipy import optimize, special

import rankgrowth as rg

WORDS = SHARED_DATA / "samples/words.txt"


def compute_reference_fit(values, k_min):
    """Return gamma, its standard error and the Kolmogorov-Smirnov distance over every integer."""
    tail = np.sort(values[values >= k_min])

    def compute_loss(gamma):
        return gamma * np.log(tail).sum() + len(tail) * np.log(special.zeta(gamma, k_min))

    gamma = optimize.minimize_scalar(compute_loss, bounds=(1.01, 60), options={"xatol": 1e-10}).x
    curvature = (
        compute_loss(gamma + 1e-3) - 2 * compute_loss(gamma) + compute_loss(gamma - 1e-3)
    ) / 1e-6
    k = np.arange(k_min, tail.max() + 2)
    survival = special.zeta(gamma, k) / special.zeta(gamma, k_min)
    distance = np.abs(1 - np.searchsorted(tail, k) / len(tail) - survival).max()
    return gamma, curvature**-0.5, distance


@pytest.mark.skipif(not WORDS.exists(), reason="the shared data directory is missing")
def test_moby_dick_fit_matches_published_values():
    fit = rg.fit_exponent(np.loadtxt(WORDS))
    assert (fit.k_min, round(fit.gamma, 4), fit.n_tail) == (7, 1.9527, 2958)


@pytest.mark.parametrize("alpha", [0, 0.4, 0.75, 1.3])
def test_selected_tail_matches_reference(alpha):
    values = rg.grow(4000, alpha=alpha, rng=1).in_degrees()
    candidates = [k for k in np.unique(values)[1:-2] if (values >= k).sum() >= 50]
    k_min = min(candidates, key=lambda k: compute_reference_fit(values, k)[2])
    fit = rg.fit_exponent(values)
    assert (fit.k_min, fit.n_tail) == (k_min, (values >= k_min).sum())
    assert (fit.gamma, fit.stderr, fit.distance) == pytest.approx(
        compute_reference_fit(values, k_min), rel=1e-3
    )


def test_k_min_absent_from_data_matches_reference():
    values = 3 * np.random.default_rng(1).zipf(2.5, 2000)
    fit = rg.fit_exponent(values, k_min=5)
    assert (fit.gamma, fit.stderr, fit.distance) == pytest.approx(
        compute_reference_fit(values, 5), rel=1e-3
    )
    assert fit.survival([5, 40]) == pytest.approx(
        special.zeta(fit.gamma, [5, 40]) / special.zeta(fit.gamma, 5), rel=1e-12
    )


@pytest.mark.parametrize(("gamma", "k_min"), [(8, 1), (25, 40), (900, 1000), (50_000, 10**6)])
def test_large_exponent_is_recovered(gamma, k_min):
    support = np.arange(k_min, k_min + 2000)
    masses = (support / k_min) ** -gamma
    values = np.random.default_rng(1).choice(support, 100_000, p=masses / masses.sum())
    fit = rg.fit_exponent(values, k_min=k_min)
    assert abs(fit.gamma - gamma) < 4 * fit.stderr < 0.05 * gamma


def test_fit_accepts_values_up_to_max_exact_integer():
    fit = rg.fit_exponent(np.minimum(np.random.default_rng(1).zipf(1.25, 3000), 2**53))
    assert fit.gamma == pytest.approx(1.25, abs=0.02)


@pytest.mark.parametrize("values", [[], [0] * 99, [4] * 99, [1, 2] * 99, list(range(50))])
def test_insufficient_tail_raises_value_error(values):
    with pytest.raises(ValueError, match="too thin to fit"):
        rg.fit_exponent(values)


@pytest.mark.parametrize("values", [[1, -2], [1.5, 2], [1, np.nan], [np.inf], [[1, 2]], ["1"]])
def test_negative_or_non_integer_values_raise_value_error(values):
    with pytest.raises(
        ValueError, match=r"each value must be|values must be a 1-D sequence of integers"
    ):
        rg.fit_exponent(values)
