"""The errors for misplaced keywords."""

import asyncio
import functools
import inspect

import pytest

import rankgrowth as rg
from rankgrowth.utils.keywords import explain_keywords


def load(source, *, time=None):
    return source, time


@explain_keywords
def sample(source, *, callback=load, rng=None, **keywords):
    return callback(source, **keywords)


@explain_keywords
async def sample_async(source, **keywords):
    return sample(source, **keywords)


def test_valid_call_and_signature_are_unchanged():
    assert sample(1, time=2) == asyncio.run(sample_async(1, time=2)) == (1, 2)
    assert "rng" in inspect.signature(sample).parameters
    assert inspect.iscoroutinefunction(sample_async)


def test_forwarded_keyword_error_names_public_function():
    with pytest.raises(TypeError, match=r"^sample\(\) .* 'seed'; pass rng= instead$"):
        sample(1, seed=2)
    with pytest.raises(TypeError, match=r"^sample_async\(\) .* 'seed'; pass rng= instead$"):
        asyncio.run(sample_async(1, seed=2))
    with pytest.raises(TypeError, match=r"^sample\(\) .* 'tim'. Did you mean 'time'"):
        sample(1, tim=2)


@pytest.mark.parametrize(
    "name",
    [
        *["Crawl", "Fit.interval", "Fit.p_value", "RankModel", "barabasi_albert", "estimate"],
        *["grow", "grow_to_parquet", "infer", "reproduce", "twin", "walk"],
    ],
)
def test_public_function_suggests_rng(name):
    function = functools.reduce(getattr, name.split("."), rg)
    arguments = ["a.parquet", 10] if name == "grow_to_parquet" else [10]
    with pytest.raises(TypeError, match=rf"^{name}\(\) .* 'seed'; pass rng= instead$"):
        function(*arguments, seed=1)


def test_type_error_of_user_function_is_unchanged():
    with pytest.raises(TypeError, match=r"^load\(\) .* 'rng'"):
        sample(1, rng=2, callback=lambda source: load(source, rng=3))
