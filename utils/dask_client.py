"""Connection to a user's Dask cluster."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

lazy from distributed import Client

# An alias is evaluated on demand, so `inspect.signature` works where Dask is not installed.
type Scheduler = str | Client

_CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def open_client(scheduler: Scheduler) -> Iterator[Client]:
    """Yield a client for `scheduler`. If it is already a `Client`, it is not closed on exit."""
    if find_spec("distributed") is None:
        raise ImportError('scheduler requires Dask: in the checkout, pip install ".[cluster]"')
    if isinstance(scheduler, Client):
        yield scheduler
        return
    # Given no address, Dask would start a cluster of its own.
    if not (isinstance(scheduler, str) and scheduler.strip()):
        raise ValueError(
            f"scheduler must be an address such as tcp://HOST:8786, or a Client, got {scheduler!r}"
        )
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        yield client


def map_on_workers(
    client: Client, job_function: Callable[[Any], Any], jobs: Iterable[Any]
) -> list[Any]:
    """Like `client.map`, but with pickled jobs, so the scheduler need not have this package."""

    def run_rankgrowth_job(pickled: bytes) -> Any:  # nested, so it is pickled by value
        try:
            function, job = pickle.loads(pickled)
        except (ImportError, AttributeError) as error:
            raise ImportError(
                f"a Dask worker lacks this version of rankgrowth; install it on each: {error}"
            ) from None
        return function(job)

    pickled = [pickle.dumps((job_function, job)) for job in jobs]
    return list(client.map(run_rankgrowth_job, pickled, pure=False))
