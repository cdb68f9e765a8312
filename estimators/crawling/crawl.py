"""A crawl that can be saved, resumed and extended."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rankgrowth.estimators.crawling.strategies import Sampler
from rankgrowth.estimators.methods import METHODS
from rankgrowth.estimators.sources import crash_recovery
from rankgrowth.estimators.sources.crawl_log import CrawlLog, Plan
from rankgrowth.estimators.sources.protocol import open_source
from rankgrowth.estimators.sources.responses import is_label, to_python_scalar
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_choice


class CrawlState(NamedTuple):
    """A sampler and the crawl's total cost, including queries in skipped components."""

    sampler: Sampler
    budget: int
    queries: int
    requests: int


class Crawl:
    """A source, the settings for crawling it, and the answers received so far.

    Pass it to `estimate` as the source, to resume after a failure or to change `queries`. The crawl
    is replayed from the seed, and saved answers are reused.

    Parameters
    ----------
    source, start, method, rng, random_node
        As for `estimate`. They cannot be changed later.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.grow(2_000, rng=1)
    >>> crawl = rg.Crawl(lambda label: g.neighbours([label])[0], start=0, rng=1)
    >>> first, better = rg.estimate(crawl, queries=100), rg.estimate(crawl, queries=300)
    >>> crawl
    <Crawl: method 'auto', seed 1, 300 answers>
    """

    @explain_keywords
    def __init__(
        self,
        source: Any,
        *,
        start: Hashable | list[Hashable] = None,
        method: str = "auto",
        rng: Rng = None,
        random_node: Callable[[], Hashable] | bool | None = None,
    ) -> None:
        check_choice("method", method, METHODS)
        self.log = CrawlLog(Plan(_parse_start(start), method, resolve_seed(rng), bool(random_node)))
        self._random_node = _validate_random_node(random_node)
        self.source = open_source(source)

    def __repr__(self) -> str:
        return f"<Crawl: method {self.method!r}, seed {self.seed}, {len(self.answers):,} answers>"

    @property
    def method(self) -> str:
        """The name of the method."""
        return self.log.plan.method

    @property
    def seed(self) -> int:
        """The seed from which the crawl is replayed."""
        return self.log.plan.seed

    @property
    def answers(self) -> dict[Hashable, list[Hashable] | None]:
        """The neighbours of each queried label, or None if unavailable. Empty for a store."""
        return {label: answer.neighbours for label, answer in self.log.answers.items()}

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the settings and answers. Labels must be numbers, strings or tuples of them.

        Parameters
        ----------
        path : path
            The output file, in JSON Lines format.
        force : bool
            Replace the file if it exists.
        """
        self.log.write_file(Path(path), force=force)
        crash_recovery.remove_copies(self.log, keep=Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], source: Any = None) -> Self:
        """Open a saved crawl.

        Parameters
        ----------
        path : path
            A file written by `save`, or by `estimate` with `save=`. In the second case, new answers
            are appended to it.
        source : optional
            The source to resume with. Without one, only the saved answers are analysed. `estimate`
            first repeats 8 to 24 saved queries, and rejects a different network.

        Returns
        -------
        Crawl
        """
        log = CrawlLog.read_file(Path(path))
        crawl = cls(source, method=log.plan.method)
        log.was_appended &= source is not None and crawl.source.logs_answers
        crawl.log = log
        return crawl

    def validate_plan(self, start: Any, method: str | None, rng: Rng, random_node: Any) -> None:
        """Raise `ValueError` if an argument conflicts with the plan; else store `random_node`."""
        plan = self.log.plan
        for name, saved, value in (
            ("start", list(plan.starts), None if start is None else list(_parse_start(start))),
            ("method", plan.method, method),
            ("rng", plan.seed, None if rng is None else resolve_seed(rng)),
            ("random_node", plan.draws, None if random_node is None else bool(random_node)),
        ):
            if value is not None and value != saved:
                raise ValueError(
                    f"cannot resume the crawl with {name}={value!r}: it was started with "
                    f"{name}={saved!r}"
                )
        self._random_node = _validate_random_node(random_node) or self._random_node

    def run(self, budget: int) -> CrawlState:
        """Crawl until `budget` requests are spent, or no unqueried node is reachable."""
        return next(self.runs([budget]))

    def runs(self, budgets: list[int]) -> Iterator[CrawlState]:
        """Yield the state of the crawl at each of the increasing `budgets`."""
        self.source.verify_log(self.log)
        rng, plan = np.random.default_rng(self.seed), self.log.plan
        caches = self.source.iter_caches(self.log, self._random_node, rng)
        samplers: list[Sampler] = []
        for budget in budgets:
            while (remaining := budget - sum(s.cache.requests for s in samplers)) > 0:
                if not samplers or samplers[-1].complete:
                    if (cache := next(caches, None)) is None:
                        break
                    cache.budget = remaining
                    if plan.inherited <= budgets[-1]:
                        cache.budget = max(remaining, plan.inherited)
                        cache.replay_answers(plan.inherited)
                    samplers.append(METHODS[self.method].create_sampler(cache, rng))
                else:
                    cache = samplers[-1].cache
                    cache.budget = cache.requests + remaining
                samplers[-1].spend_budget()
                if not samplers[-1].complete or cache.can_sample:
                    break
            largest = max(samplers, key=lambda sampler: sampler.cache.n_seen)
            largest.cache.validate_edges()
            if plan.size and plan.size < (n_seen := largest.cache.n_seen):
                raise ValueError(
                    f"size={plan.size} is less than the {n_seen:,} nodes already discovered"
                )
            queries = sum(len(s.cache.adjacency) for s in samplers)
            yield CrawlState(largest, budget, queries, sum(s.cache.requests for s in samplers))

    def attach_to_error(self, error: BaseException) -> None:
        """Attach this crawl to `error`, and write a recovery file in case `error` is not caught."""
        vars(error)["crawl"] = self
        note = f"The {len(self.log.answers):,} answers so far are in this exception's .crawl"
        if self.source.has_query_cost:
            try:
                path = self.log.path or crash_recovery.write_copy(self.log)
                note += f". To resume: rg.estimate(rg.Crawl.load({str(path)!r}, source))"
            except (OSError, ValueError) as failure:
                note += f", and could not be saved: {failure}"
        error.add_note(note)


def _parse_start(start: Any) -> tuple[Hashable, ...]:
    """Return `start` as a tuple of labels. A tuple or frozenset is one label, as in NetworkX."""
    if start is None:
        return ()
    is_list = isinstance(start, Iterable) and not isinstance(start, str | bytes | tuple | frozenset)
    labels = list(map(to_python_scalar, start if is_list else [start]))
    if not (labels and all(map(is_label, labels))):
        raise ValueError(f"start must be a label or a list of labels, got {start!r}")
    return tuple(sorted(labels, key=repr) if isinstance(start, set) else labels)


def _validate_random_node(random_node: Any) -> Callable[[], Hashable] | None:
    if not (callable(random_node) or isinstance(random_node, bool | None)):
        raise ValueError(
            f"random_node must be a function that returns a label, got {random_node!r}"
        )
    return random_node if callable(random_node) else None
