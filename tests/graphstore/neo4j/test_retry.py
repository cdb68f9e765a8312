"""The retry schedule."""

import itertools

import pytest
import tenacity

from rankgrowth.graphstore.neo4j.retry import build_retrying


@pytest.mark.parametrize("delays", [(), (0, 0.02, 0.05)])
def test_last_exception_propagates_after_one_retry_per_delay(delays):
    attempts, sleeps = itertools.count(1), []

    def raise_error():
        raise OSError(f"attempt {next(attempts)}")

    retrying = build_retrying(delays, tenacity.retry_if_exception_type(OSError))
    with pytest.raises(OSError, match=f"attempt {1 + len(delays)}$"):
        retrying.copy(sleep=sleeps.append)(raise_error)
    assert sleeps == list(delays)


def test_first_accepted_result_stops_retries():
    sleeps = []
    retrying = build_retrying((1, 2, 3), tenacity.retry_if_not_result(lambda count: count >= 2))
    assert retrying.copy(sleep=sleeps.append)(next, itertools.count()) == 2
    assert sleeps == [1, 2]
