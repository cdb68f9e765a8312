"""The in-degree exponent that theory predicts for attachment by rank."""

import math

from rankgrowth.utils.validation import check_float


def predicted_exponent(alpha: float, beta: float | None = None) -> float:
    """Return the exponent gamma of the in-degree distribution, for large n and the power kernel.

    It is `1 + 1/a`, where `a = alpha` for a constant `h`, and with `beta`,
    `a = min(alpha, min(alpha, 1) + 1 - beta)`. Where `a <= 0` the distribution is exponential, and
    the result is infinity.

    Parameters
    ----------
    alpha : float
        How strongly the best ranks are preferred.
    beta : float, optional
        The exponent of the density from which each source draws its `h`.

    Returns
    -------
    float
        The exponent, above 1.

    References
    ----------
    S. Fortunato, A. Flammini and F. Menczer, "Scale-free network growth by ranking",
    Phys. Rev. Lett. 96, 218701 (2006).

    Examples
    --------
    >>> predicted_exponent(0.5)
    3.0
    """
    a = check_float("alpha", alpha, 0)
    if beta is not None:
        a = min(a, min(a, 1) + 1 - check_float("beta", beta, 0))
    return 1 + 1 / a if a > 0 else math.inf


def solve_alpha(gamma: float, beta: float | None = None) -> float:
    """Return the minimum alpha whose predicted exponent is `gamma`."""
    a = 1 / (check_float("gamma", gamma, 1, strict=True) - 1)
    if beta is None:
        return a
    min_gamma = predicted_exponent(2, beta)
    if min_gamma == math.inf:
        raise ValueError(f"beta must be below 2 if gamma is given, got {beta}")
    if gamma < min_gamma and not math.isclose(gamma, min_gamma):
        raise ValueError(f"with beta={beta}, gamma must be at least {min_gamma:.6g}, got {gamma}")
    return a + max(0, beta - 1)
