"""Numbers and lists as text."""

import math
import re

# A string literal, or else a float literal in the group.
_LITERAL = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\b(\d+\.\d+(?:e[-+]\d+)?)""")


def join_words(words: list[str], conjunction: str = "and") -> str:
    """Join as in "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def format_percent(fraction: float) -> str:
    return f"{fraction:.0%}" if 0.02 <= fraction <= 0.98 else f"{fraction:.1%}"


def format_number(value: float, resolution: float = math.inf) -> str:
    """Show three significant digits, or more to reach `resolution`. Extremes get an exponent."""
    if math.isnan(value):
        return "–"
    if value and not 1e-6 <= abs(value) < 1e15:
        return f"{value:.3g}"
    if value == int(value):
        return f"{value:z,.0f}"
    last_digit = min(abs(value) / 100, resolution or math.inf)
    return f"{value:,.{max(0, -math.floor(math.log10(last_digit)))}f}"


def round_float_literals(code: str) -> str:
    """Round each float in the Python expression `code` to four significant digits."""
    return _LITERAL.sub(lambda m: repr(float(f"{float(m[1]):.4g}")) if m[1] else m[0], code)
