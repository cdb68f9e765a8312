"""A progress bar for long runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from tqdm import tqdm

_DISPLAY_DELAY_SECONDS = 2


@contextmanager
def progress_bar(total: int, unit: str, show: bool | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the count of completed units.

    The bar appears on stderr after `_DISPLAY_DELAY_SECONDS`; if `show` is None, only on a terminal.
    It is created lazily, because creating it takes as long as a small run.
    """
    bar: Any = None
    count, display_time = 0, time.monotonic() + _DISPLAY_DELAY_SECONDS

    def update_progress(amount: int) -> None:
        nonlocal bar, count
        if bar is not None:
            bar.update(amount)
            return
        count += amount
        if time.monotonic() >= display_time:
            hidden, large = None if show is None else not show, total >= 10_000
            bar = tqdm(
                total=total, initial=count, unit=f" {unit}", unit_scale=large, disable=hidden
            )
            stack.enter_context(bar)

    with ExitStack() as stack:
        yield update_progress
