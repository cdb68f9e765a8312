"""Execution of a user's callback: sync or async, per node or batched, with retries.

Concurrent calls run in a thread pool. Coroutines run on an event loop in another thread, so a crawl
behaves the same whether or not a loop is already running, as in a notebook.
"""

import asyncio
import inspect
import logging
import os
import re
import threading
import warnings
from collections.abc import AsyncIterable, Callable, Hashable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

lazy import tenacity
lazy from tenacity import RetryCallState

from rankgrowth.estimators.sources.crawl_log import CrawlLog
from rankgrowth.estimators.sources.responses import Unavailable, ValidatedAnswer, validate_answer
from rankgrowth.estimators.sources.retry_policy import get_retry_after, is_retriable

# Low enough for most rate limits.
_ASYNC_CONCURRENCY = 8
_DEFAULT_RETRIES = 5
_FIRST_WAIT_SECONDS = 0.5
_MAX_WAIT_SECONDS = 60


class CoroutineRunner:
    """Runs coroutines on an event loop for synchronous threads, with cancellation."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        # Once this is set, no new call starts.
        self.stop_event = threading.Event()
        self._cancelled = False
        self.has_awaited = self._calls_on_loop = False
        self._loop = loop
        self._pending: set[Future[Any]] = set()

    def call_function(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Call `function` and await its result. If it needs a loop, call it again on ours."""

        async def call_on_loop() -> Any:
            reply = function(argument)
            return await reply if inspect.isawaitable(reply) else reply

        if not self._calls_on_loop:
            try:
                reply = function(argument)
            except RuntimeError as error:  # as from `asyncio.gather` outside a coroutine
                if not re.search("no (current|running) event loop", str(error)):
                    raise
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                    error.__traceback__ = None  # frees the coroutines, which never started
            else:
                if not asyncio.isfuture(reply) or reply.get_loop() is self._loop:
                    return self.resolve_reply(reply)
                reply.cancel()  # it belongs to this thread's loop, which the crawl blocks
                reply.add_done_callback(lambda future: future.cancelled() or future.exception())
            self._calls_on_loop = True
        return self.resolve_reply(call_on_loop())

    def resolve_reply(self, reply: Any) -> Any:
        """Return `reply`, after awaiting it if it is an awaitable or an async iterable."""
        if not (inspect.isawaitable(reply) or isinstance(reply, AsyncIterable)):
            return reply
        self.has_awaited = True
        loop = self._loop or _get_background_loop(os.getpid())
        future = asyncio.run_coroutine_threadsafe(_await_reply(reply), loop)
        self._pending.add(future)
        try:
            if self._cancelled:
                future.cancel()
            result, error = future.result()
        finally:
            future.cancel()
            self._pending.discard(future)
        if error:
            raise error
        return result

    def cancel_pending(self) -> None:
        self._cancelled = True
        self.stop_event.set()
        for future in self._pending.copy():
            future.cancel()


_CURRENT_RUNNER: ContextVar[CoroutineRunner | None] = ContextVar("awaiter", default=None)


async def run_with_current_loop[Result](crawl: Callable[[], Result]) -> Result:
    """Run a crawl in a thread, and its source's coroutines on the running loop."""
    runner = CoroutineRunner(asyncio.get_running_loop())
    error_attributes: dict[str, Any] = {}

    def run_crawl() -> Result:
        _CURRENT_RUNNER.set(runner)
        try:
            return crawl()
        except BaseException as error:
            error_attributes.update(vars(error))  # `.crawl`, and the note with the recovery path
            raise

    task = asyncio.ensure_future(asyncio.to_thread(run_crawl))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError as cancelled:
        runner.cancel_pending()
        await asyncio.gather(task, return_exceptions=True)
        vars(cancelled).update(error_attributes)
        raise


async def _await_reply(reply: Any) -> tuple[Any, BaseException | None]:
    try:
        if inspect.isawaitable(reply):
            return await reply, None
        return [item async for item in reply], None
    except (KeyboardInterrupt, SystemExit) as error:  # these would stop the loop itself
        return None, error


@cache
def _get_background_loop(_process_id: int) -> asyncio.AbstractEventLoop:
    """Return one loop per process, since an HTTP client is bound to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rankgrowth-crawl", daemon=True).start()
    return loop


class CallbackExecutor:
    """Calls a function with labels, and logs each answer as soon as it arrives."""

    def __init__(self, function: Callable[[Any], Any], log: CrawlLog, *, is_database: bool) -> None:
        self._function, self._log, self._batch = function, log, is_database or log.plan.batch
        self._default_retries = 0 if is_database else _DEFAULT_RETRIES  # its driver retries
        self._runner = _CURRENT_RUNNER.get() or CoroutineRunner()
        self._failures: list[BaseException] = []

    @property
    def _concurrency(self) -> int:
        return self._log.plan.concurrency or (_ASYNC_CONCURRENCY if self._runner.has_awaited else 1)

    @property
    def is_sequential(self) -> bool:
        return not self._batch and self._concurrency == 1

    def fetch_answers(self, labels: list[Hashable]) -> None:
        """Log an answer for each label, or raise the first failure."""
        size = len(labels) if self._batch is True else self._batch or 1
        batches = [labels[first : first + size] for first in range(0, len(labels), size)]
        if len(batches) == 1 or self._concurrency == 1:
            for batch in batches:
                self._fetch_with_retries(batch)
        else:
            # Exiting the block waits for running calls, so that their answers are not lost.
            with ThreadPoolExecutor(self._concurrency) as pool:
                try:
                    wait([pool.submit(self._fetch_with_retries, batch) for batch in batches])
                except BaseException:
                    self._runner.cancel_pending()
                    raise
        if self._failures:
            raise self._failures[0]

    def fetch_unlogged(self, label: Hashable) -> ValidatedAnswer:
        """Return the source's current answer for `label`, without adding it to the log."""

        def fetch_answer() -> ValidatedAnswer:
            with suppress(Unavailable):
                return validate_answer(label, self._fetch_replies([label])[0])
            return ValidatedAnswer(None)

        answer: ValidatedAnswer = self.call_with_retries(fetch_answer)
        return answer

    def call_with_retries(self, function: Callable[[], Any]) -> Any:
        """Call `function` and await its result. By default, retry only transient failures."""
        self._sleep(0)
        try:  # tenacity would add 10 microseconds to each query that succeeds
            return self._runner.resolve_reply(function())
        except Exception as error:
            first_errors = [error]

        def attempt_call() -> Any:
            if first_errors:
                raise first_errors.pop()
            return self._runner.resolve_reply(function())

        is_default = (retries := self._log.plan.retries) is None
        backoff = tenacity.wait_exponential(_FIRST_WAIT_SECONDS, _MAX_WAIT_SECONDS)
        # Jitter keeps calls that failed together from returning together.
        jitter = tenacity.wait_random(0, _FIRST_WAIT_SECONDS / 5)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(partial(is_retriable, transient_only=is_default)),
            stop=tenacity.stop_after_attempt(1 + (retries or self._default_retries * is_default))
            | tenacity.stop_when_event_set(self._runner.stop_event),
            wait=lambda state: get_retry_after(_get_error(state), backoff(state)) + jitter(state),
            sleep=self._sleep,
            before_sleep=_log_retry,
            reraise=True,
        )
        return retrying(attempt_call)

    def _sleep(self, seconds: float) -> None:
        if self._runner.stop_event.wait(seconds):
            raise CancelledError("the crawl was cancelled")

    def _fetch_with_retries(self, labels: list[Hashable]) -> None:
        try:
            self.call_with_retries(
                lambda: self._fetch_once([x for x in labels if x not in self._log.answers])
            )
        except BaseException as failure:
            self._record_failure(failure)

    def _record_failure(self, failure: BaseException) -> None:
        self._failures.append(failure)
        self._runner.stop_event.set()

    def _fetch_once(self, labels: list[Hashable]) -> None:
        """Query `labels` and log the valid answers, so that a retry repeats only the failures."""
        answers, failures = {}, []
        for label, reply in zip(labels, self._fetch_replies(labels), strict=True):
            try:
                answers[label] = validate_answer(label, reply)
            except Unavailable:  # a generator raises it only when iterated
                answers[label] = ValidatedAnswer(None)
            except Exception as failure:
                failures.append(failure)
        try:
            self._log.add_answers(answers)
        except (OSError, ValueError) as failure:
            self._record_failure(failure)
        if failures:
            raise failures[0]

    def _fetch_replies(self, labels: list[Hashable]) -> list[Any]:
        if not self._batch:
            try:
                return [self._runner.call_function(self._function, labels[0])]
            except Unavailable:
                return [Unavailable]
        replies = self._runner.call_function(self._function, list(labels))
        if isinstance(replies, Mapping) and replies.keys() <= set(labels):
            return [replies.get(label, Unavailable) for label in labels]
        if isinstance(replies, Iterator):
            replies = list(replies)
        if isinstance(replies, list | tuple) and len(replies) == len(labels):
            return list(replies)
        raise ValueError(
            f"a batch function must return a list with one answer for each of its {len(labels):,} "
            f"labels, or a dictionary keyed by those labels; got {replies!r:.80}"
        )


def _get_error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _log_retry(state: RetryCallState) -> None:
    # Log only the type, since the error's message may contain a URL with an access token.
    error_type = type(_get_error(state)).__name__
    logging.getLogger("rankgrowth").warning(
        "The source raised %s; retrying in %.1f s", error_type, state.upcoming_sleep
    )
