"""Claims, their measurements and their acceptance ranges."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Each tolerance applies to a type of claim, never to a single result.
EXPONENT_TOLERANCE = 0.05  # exponents, and other limits for large n
APPROXIMATION_TOLERANCE = 0.25  # what a paper itself calls approximate
TABLE_TOLERANCE = 0.35  # a paper's own measurements, which come without an uncertainty
MAX_LOG_EXPONENT = 0.15  # the largest exponent of n that counts as no growth; log n fits n**0.1
MAX_STANDARD_ERRORS = 4  # exact results
SIGNIFICANCE_LEVEL = 1e-4  # exact distributions: the false-positive rate of the chi-square test


class Measurement(NamedTuple):
    """A value and its standard error."""

    value: float
    stderr: float

    def __str__(self) -> str:
        if not 0 < self.stderr < math.inf:
            return f"{self.value:,.4g}"
        decimals = max(0, 1 - math.floor(math.log10(self.stderr)))
        return f"{self.value:,.{decimals}f} ± {self.stderr:,.{decimals}f}"

    def multiply_by(self, factor: float) -> Measurement:
        """Scale the value and the standard error by `factor`."""
        return Measurement(self.value * factor, self.stderr * abs(factor))

    def divide_by(self, other: Measurement) -> Measurement:
        """Return the ratio to the independent measurement `other`."""
        ratio = self.value / other.value
        return Measurement(ratio, math.hypot(self.stderr, ratio * other.stderr) / abs(other.value))


def estimate_mean(samples: ArrayLike) -> Measurement:
    """Return the mean of independent `samples`, with its standard error."""
    values = np.asarray(samples, float)
    return Measurement(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values)))


def estimate_scaling_exponent(
    first: Measurement, last: Measurement, size_ratio: float
) -> Measurement:
    """Return the exponent a in `value ~ n**a`, from two values of n that differ by `size_ratio`."""
    ratio = last.divide_by(first)
    log_ratio = Measurement(math.log(ratio.value), ratio.stderr / ratio.value)
    return log_ratio.multiply_by(1 / math.log(size_ratio))


class AcceptanceRange(NamedTuple):
    """The published or predicted value, if any, and the range of accepted measurements."""

    expected: float | None
    low: float
    high: float
    description: str


def expect_close(expected: float, tolerance: float = EXPONENT_TOLERANCE) -> AcceptanceRange:
    """Accept values within the relative `tolerance` of `expected`."""
    margin = abs(expected) * tolerance
    return AcceptanceRange(
        expected, expected - margin, expected + margin, f"within {tolerance:.0%}"
    )


def expect_within(expected: float, margin: float) -> AcceptanceRange:
    """Accept values within `margin` of `expected`."""
    return AcceptanceRange(expected, expected - margin, expected + margin, f"within {margin:g}")


def expect_exact(expected: float, stderr: float) -> AcceptanceRange:
    """Accept values within `MAX_STANDARD_ERRORS` times `stderr` of `expected`."""
    description = f"within {MAX_STANDARD_ERRORS} standard errors"
    return expect_within(expected, MAX_STANDARD_ERRORS * stderr)._replace(description=description)


def expect_at_most(limit: float, expected: float | None = None) -> AcceptanceRange:
    """Accept values up to `limit`, inclusive."""
    return AcceptanceRange(expected, -math.inf, limit, f"at most {limit:,.4g}")


def expect_at_least(limit: float) -> AcceptanceRange:
    """Accept values from `limit`, inclusive."""
    return AcceptanceRange(None, limit, math.inf, f"at least {limit:,.4g}")


class DiscrepancyCause(NamedTuple):
    """A known cause of disagreement, and the range of measurements that it explains.

    `low` and `high` are multiples of the expected value, or absolute values if that is 0. The range
    has the sign of the cause's bias, and slightly exceeds the size of that bias in a quick run.
    """

    text: str
    low: float
    high: float


@dataclass(frozen=True)
class Claim:
    """A row of the report."""

    statement: str
    acceptance: AcceptanceRange
    measurement: Measurement
    cause: DiscrepancyCause | None = None

    @property
    def is_within_tolerance(self) -> bool:
        return bool(self.acceptance.low <= self.measurement.value <= self.acceptance.high)

    @property
    def explanation(self) -> str | None:
        """The cause's text, if the measurement is in its range; None for a possible regression."""
        ratio = self.measurement.value / (self.acceptance.expected or 1)
        return (
            self.cause.text if self.cause and self.cause.low <= ratio <= self.cause.high else None
        )
