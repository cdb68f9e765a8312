"""Numbers as text."""

import math

import pytest

from rankgrowth.utils.formatting import format_number, round_float_literals


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.0, "0"),
        (1234567.0, "1,234,567"),
        (-0.0123456, "-0.0123"),
        (2.8626e-8, "2.86e-08"),
        (math.exp(700), "1.01e+304"),
        (-math.inf, "-inf"),
        (math.nan, "–"),
    ],
)
def test_format_number(value, expected):
    assert format_number(value) == expected


def test_round_float_literals_keeps_strings_and_integers():
    texts = ["1.23456", "it's 1.23456", "both ' and \" 1.23456", "\\"]
    rounded = round_float_literals(repr([*texts, 1234567, -1.23456, 1.23456e-9, 2.0]))
    assert rounded == repr([*texts, 1234567, -1.235, 1.235e-9, 2.0])
