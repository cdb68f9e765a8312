"""Which failures of a source are retried, and after how long.

The errors of urllib, requests, httpx and aiohttp are recognised without importing those libraries.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
lazy from email.utils import parsedate_to_datetime

_MAX_RETRY_AFTER_SECONDS, _MAX_CHAIN_LENGTH = 3_600, 10
_TRANSIENT_STATUSES = {408, 429, *range(500, 600)}
_TRANSIENT_TYPE_NAMES = {
    *("ConnectionError", "TimeoutError", "gaierror", "IncompleteRead", "SSLEOFError"),
    *("Timeout", "ChunkedEncodingError"),  # requests
    *("TimeoutException", "NetworkError", "RemoteProtocolError"),  # httpx
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
}


def is_retriable(error: BaseException, *, transient_only: bool) -> bool:
    """An HTTP status decides. Without one, `transient_only` requires a network error or timeout."""
    if not isinstance(error, Exception):
        return False
    for cause in _iter_causes(error):
        for name in "status_code", "status", "code":
            status = getattr(_get_response(cause), name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status in _TRANSIENT_STATUSES
    names = {base.__name__ for cause in _iter_causes(error) for base in type(cause).__mro__}
    return not (transient_only and names.isdisjoint(_TRANSIENT_TYPE_NAMES))


def get_retry_after(error: BaseException | None, default: float) -> float:
    """Return the seconds that a Retry-After header asks for, or else `default`."""
    for cause in _iter_causes(error):
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            seconds = _parse_retry_after(_get_response(cause).headers)
            return min(seconds, _MAX_RETRY_AFTER_SECONDS) if seconds >= 0 else default
    return default


def _parse_retry_after(headers: Any) -> float:
    """A date is relative to the response's own date, since the server's clock may differ."""
    with suppress(ValueError):
        return float(headers["Retry-After"])
    now = parsedate_to_datetime(headers["Date"]).timestamp() if "Date" in headers else time.time()
    return parsedate_to_datetime(headers["Retry-After"]).timestamp() - now


def _get_response(error: BaseException) -> Any:
    response = getattr(error, "response", None)
    return error if response is None else response


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CHAIN_LENGTH):
        if error is None:
            return
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ if error.__suppress_context__ else error.__context__
