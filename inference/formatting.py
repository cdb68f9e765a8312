"""Formatting of parameter names and estimates."""

import math
from collections import Counter

from rankgrowth.utils.formatting import format_number


def disambiguate_names(names: list[str]) -> list[str]:
    """Return `names` with a number appended to each duplicate."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} {counts[name]}")
    return unique_names


def format_estimate(value: float, low: float, high: float, *, is_at_bound: bool) -> str:
    """Format a value and its possibly unbounded interval. With `is_at_bound`, omit the value."""
    value_text, low_text, high_text = (
        format_number(x, (high - low) / 4) for x in (value, low, high)
    )
    interval = f"{high_text} or less" if low == -math.inf else f"{low_text} to {high_text}"
    if high == math.inf:
        interval = "not bounded" if low in (0, -math.inf) else f"{low_text} or more"
    return f"{'at its search limit' if is_at_bound else value_text} ({interval})"


def format_gain(gain: float, error: float) -> str:
    """Format "gain ± error" with three decimals, or up to five if only `error` is near 0."""
    digits = 3 + (error < 5e-4) + (error < 5e-5) if abs(gain) >= 1e-4 else 3
    return f"{gain:z.{digits}f}" + f" ± {error:.{digits}f}" * math.isfinite(error)


def format_parameter_name(name: str) -> str:
    """Format the label "recent.alpha" as 'the alpha of "recent"'."""
    component, _, parameter = name.rpartition(".")
    return f'the {parameter} of "{component}"' if component else parameter
