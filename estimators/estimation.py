"""Estimating degree ranks from a short crawl."""

import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from rankgrowth.estimators.crawling.crawl import Crawl
from rankgrowth.estimators.result import Estimate
from rankgrowth.estimators.sources import crash_recovery
from rankgrowth.estimators.sources.crawl_log import is_saved_crawl
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.seeds import Rng
from rankgrowth.utils.validation import check_float, check_integer
lazy from rankgrowth.estimators.sources.callback_executor import run_with_current_loop

type StartLabels = Hashable | list[Hashable]

_DEFAULT_FRACTION = 0.01
_MIN_DEFAULT_QUERIES = 1_000
_MAX_DEFAULT_QUERIES = 100_000
# Checkpoints are few, since each precision test may stop the crawl on a spuriously narrow interval.
_FIRST_CHECKPOINT = 200
_CHECKPOINT_GROWTH = 1.5


@explain_keywords
def estimate(
    source: Any,
    *,
    queries: int | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    start: StartLabels = None,
    size: int | None = None,
    random_node: Callable[[], Hashable] | bool | None = None,
    method: str | None = None,
    rng: Rng = None,
    save: str | os.PathLike[str] | None = None,
    retries: int | None = None,
    batch: int | bool | None = None,
    concurrency: int | None = None,
) -> Estimate:
    """Estimate the size, mean degree and degree ranks of a network that can only be crawled.

    Parameters
    ----------
    source
        A graph or store, anything `read` accepts, a `Neo4jGraph`, a `Crawl` or its file, or a sync
        or async function from a label to its neighbours' labels or an `Answer`.
    queries : int, optional
        The budget, in requests: one per node, unless an `Answer` has another `cost`. The default is
        1% of the nodes, clamped to between 1,000 and 100,000. It is 1,000 if the node count is
        unknown, and 100,000 with `precision`.
    fraction : float, optional
        The budget, as a fraction of the nodes.
    precision : float, optional
        Stop once the relative half-width of the 95% intervals is at most this: 0.1 is 10%. It
        applies to the size, the mean degree, and the ranks of all but the top 1% of nodes.
    start : label or list of labels, optional
        The start nodes; the estimate covers their components. By default a graph is crawled from a
        random node, and small components are skipped.
    size : int, optional
        The number of nodes, if known.
    random_node : callable or True, optional
        A function that returns the label of a uniformly random node, or True for a graph. The
        estimate then covers the whole network.
    method : str, optional
        "auto" (the default), "paper", "reweighted", "metropolis", "poisson" or "uniform".
    rng : int or numpy.random.Generator, optional
        The seed.
    save : path, optional
        A file to which each answer is appended as it arrives. If it contains a crawl, that crawl is
        resumed, after 8 to 24 repeated queries have verified that the network is the same.
    retries : int, optional
        The maximum number of retries of a failed call, with exponential backoff. By default,
        connection errors, timeouts and HTTP 408, 429 and 5xx are retried 5 times. A number applies
        to every exception but other HTTP 4xx errors.
    batch : int or True, optional
        The maximum batch size. The function then takes a list of labels, and returns a list of
        answers, or a dictionary of answers by label.
    concurrency : int, optional
        The maximum number of concurrent calls. By default 8 for an async function, and otherwise 1.

    Returns
    -------
    Estimate

    Notes
    -----
    If the function raises or is interrupted, the exception has the partial crawl as `.crawl`, and a
    note with the path of a recovery file.

    References
    ----------
    A. Saxena et al., "Rank me thou shalln't Compare me", arXiv 1511.09050.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.grow(20_000, rng=7)
    >>> est = rg.estimate(g, queries=1_000, rng=7)
    >>> 15_000 < est.size < 25_000
    True
    """
    crawl = _open_crawl(source, save, start=start, method=method, rng=rng, random_node=random_node)
    log = crawl.log
    settings = {"size": size, "retries": retries, "batch": batch, "concurrency": concurrency}
    log.update_plan(**{name: value for name, value in settings.items() if value is not None})
    if precision is not None:
        check_float("precision", precision, 0, 1, strict=True)
    budget, previous_plan = _parse_budget(crawl, queries, fraction), log.plan
    resumed = budget is None and precision is None
    if resumed:
        budget, precision = previous_plan.budget, previous_plan.precision
    budget = budget or _compute_default_budget(crawl, precision)
    if budget >= (previous_plan.budget or 0):
        log.update_plan(budget=budget, precision=precision)
    try:
        crawl.source.verify_log(log)
    except BaseException as error:
        vars(error)["crawl"] = crawl
        raise
    if save is not None:
        log.start_appending(Path(save))
    elif log.was_appended and log.origin:
        log.start_appending(log.origin)

    try:
        for state in crawl.runs(_compute_checkpoints(budget) if precision else [budget]):
            result = Estimate(crawl, state, precision)
            if state.sampler.cache.log_exhausted or result.is_precise:
                break
    except BaseException as error:
        if log.answers:
            crawl.attach_to_error(error)
        raise
    if state.sampler.cache.log_exhausted and not resumed and result.requests < budget:
        raise ValueError(
            f"the saved answers cover only {result.requests:,} of the {budget:,} requests in the "
            "budget; load the crawl with its source, or omit queries and fraction"
        )
    if crawl.source.has_query_cost and budget == log.plan.budget:
        crash_recovery.remove_copies(log)
    if log.plan.precision and result.is_precise:
        previous_budget = 0 if previous_plan.precision else previous_plan.budget or 0
        log.update_plan(budget=max(state.budget, previous_budget), precision=None)
    return result


@explain_keywords
async def estimate_async(source: Any, **arguments: Any) -> Estimate:
    """Run `estimate` with an async source on the caller's event loop.

    An HTTP session works only on the event loop that opened it. `estimate` runs an async function
    on a background loop; this function runs it on the current loop, without blocking other tasks.

    Parameters
    ----------
    source, **arguments
        As for `estimate`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> import asyncio, rankgrowth as rg
    >>> async def ring(number):
    ...     return [(number - 1) % 9, (number + 1) % 9]
    >>> asyncio.run(rg.estimate_async(ring, start=0)).size
    9.0
    """
    return await run_with_current_loop(lambda: estimate(source, **arguments))


def _open_crawl(source: Any, save: str | os.PathLike[str] | None, **plan: Any) -> Crawl:
    """Return the crawl that `source` or `save` resumes, or a new one."""
    if isinstance(source, Crawl):
        crawl = source
    elif isinstance(source, str | os.PathLike) and is_saved_crawl(Path(source)):
        crawl = Crawl.load(source)
    elif save is not None and is_saved_crawl(Path(save)):
        crawl = Crawl.load(save, source)
    else:
        crawl = Crawl(source, **{name: value for name, value in plan.items() if value is not None})
        plan = dict.fromkeys(plan)
    if save is not None and not crawl.source.logs_answers:
        raise ValueError(
            f"cannot use save={str(save)!r} with a graph or store: it has no answers to save; pass "
            "the same rng to repeat the crawl"
        )
    crawl.validate_plan(**plan)
    return crawl


def _parse_budget(crawl: Crawl, queries: int | None, fraction: float | None) -> int | None:
    if queries is not None:
        if fraction is not None:
            raise ValueError(
                f"pass queries or fraction, not both; got queries={queries} and fraction={fraction}"
            )
        return check_integer("queries", queries, 1)
    if fraction is None:
        return None
    valid_fraction = check_float("fraction", fraction, 0, 1, strict=True)
    if (n_nodes := crawl.log.plan.size or crawl.source.n_nodes) is None:
        raise ValueError(
            f"cannot use fraction={fraction}: the source's size is unknown; pass queries or size"
        )
    return max(1, int(round(valid_fraction * n_nodes, 6)))


def _compute_default_budget(crawl: Crawl, precision: float | None) -> int:
    if precision:
        return _MAX_DEFAULT_QUERIES
    budget = int(_DEFAULT_FRACTION * (crawl.log.plan.size or crawl.source.n_nodes or 0))
    return min(max(budget, _MIN_DEFAULT_QUERIES), _MAX_DEFAULT_QUERIES)


def _compute_checkpoints(budget: int) -> list[int]:
    """Return the budgets, up to `budget`, at which `precision` is tested."""
    checkpoints = [_FIRST_CHECKPOINT]
    while checkpoints[-1] < budget:
        checkpoints.append(int(checkpoints[-1] * _CHECKPOINT_GROWTH))
    return [*checkpoints[:-1], budget]
