"""A regression model of the errors due to slow mixing, fitted by benchmarks/fit_error_model.py.

A slowly mixing walk misses entire regions, which its own variance cannot show.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class ErrorScales(NamedTuple):
    """Scale factors. The first three multiply sampling errors, and the next three the deviation."""

    sampling_lower: float = 1
    sampling_upper: float = 1
    sampling_mean: float = 1
    lower: float = 1
    size: float = 1
    mean: float = 1
    truncation: float = 1


class MixingError(NamedTuple):
    """The expected underestimate of a log rank, and the standard deviation of that error."""

    bias: Any = 0
    deviation: Any = 0
    scales: ErrorScales = ErrorScales()


class ErrorModel(NamedTuple):
    """The coefficients of the diagnostics in the two linear predictors, and the scale factors."""

    bias: Mapping[str, float]
    deviation: Mapping[str, float]
    scales: ErrorScales

    def predict_error(self, diagnostics: Mapping[str, Any]) -> MixingError:
        """Return the error that `diagnostics` predict, or zero if there are none."""
        if not diagnostics:
            return MixingError()
        predictors = [
            sum(coefficient * diagnostics[name] for name, coefficient in coefficients.items())
            for coefficients in (self.bias, self.deviation)
        ]
        bias, deviation = diagnostics["correction"] * np.log1p(np.logaddexp(0, predictors))
        # Truncated lists bias the weights even if the walks mix well.
        deviation = np.hypot(deviation, self.scales.truncation * diagnostics["truncation"])
        return MixingError(bias * diagnostics["corrects_bias"], deviation, self.scales)


ERROR_MODEL = ErrorModel(
    bias={
        "intercept": 2.5,
        "gap": 0.98,
        "recapture_rate": -0.82,
        "contact_error": 0.62,
        "excursions": 0.58,
        "extrapolation": -1.25,
        "discovery_rate": 1.25,
        "truncation": 4.0,
    },
    deviation={
        "intercept": 8.06,
        "excursions": 2.02,
        "revisit_rate": 7.29,
        "degree_repeats": 9.68,
        "extrapolation": -2.86,
        "discovery_bursts": 2.23,
        "queries": 0.61,
        "truncation": 3.4,
        "size_shortfall": 2.87,
        "random_node": -2.49,
    },
    scales=ErrorScales(
        sampling_lower=1.68,
        sampling_upper=1.46,
        sampling_mean=1.95,
        lower=0.23,
        size=1.01,
        mean=0.18,
        truncation=0.49,
    ),
)
