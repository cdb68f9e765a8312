"""Retrying a call on a fixed schedule of delays."""

from collections.abc import Sequence

import tenacity


def build_retrying(delays: Sequence[float], condition: tenacity.retry_base) -> tenacity.Retrying:
    """Retry once after each of `delays`, in seconds, while `condition` holds.

    If the last attempt raises, its exception propagates. If it returns a result that meets
    `condition`, `tenacity.RetryError` is raised.
    """
    return tenacity.Retrying(
        retry=condition,
        stop=tenacity.stop_after_attempt(1 + len(delays)),
        # tenacity also computes a delay after the last attempt, and does not use it.
        wait=lambda state: (*delays, 0)[state.attempt_number - 1],
        reraise=True,
    )
