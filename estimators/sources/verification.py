"""Verification that a source is the network from which a saved crawl was made."""

from collections.abc import Hashable
from statistics import fmean

from rankgrowth.estimators.sources.callback_executor import CallbackExecutor
from rankgrowth.estimators.sources.crawl_log import CrawlLog
from rankgrowth.estimators.sources.responses import ValidatedAnswer

_MAX_QUERIES = 24
_MIN_SIMILARITY = 0.85
# The rest of the sample is queried only if the mean similarity of the first nodes is inconclusive.
_FIRST_QUERIES = 8
_INCONCLUSIVE = (0.4, 0.97)


def verify_source(log: CrawlLog, executor: CallbackExecutor, identity: str | None) -> None:
    """Raise `ValueError` if `identity` or a sample of the source's answers differs from `log`."""

    def create_error(reason: str) -> ValueError:
        return ValueError(
            f"{log.origin} contains a crawl of another source, or of one that has changed too "
            f"much: {reason}. The file is unchanged: save to a new file, or analyse it without a "
            "source"
        )

    if identity and log.plan.source and identity != log.plan.source:
        raise create_error(f"the saved source is {log.plan.source}, got {identity}")
    labels = _select_sample(log.answers)
    similarities: dict[Hashable, float] = {}
    cause = None
    stride = max(len(labels) // _FIRST_QUERIES, 1)
    for sample in labels[::stride][:_FIRST_QUERIES], labels:
        for label in sample:
            if label not in similarities:
                try:
                    answer = executor.fetch_unlogged(label)
                except (LookupError, ValueError) as error:  # the source has no such node
                    answer, cause = ValidatedAnswer(None), error
                similarities[label] = _measure_similarity(log.answers[label], answer)
        mean = fmean(similarities.values())
        if not _INCONCLUSIVE[0] < mean < _INCONCLUSIVE[1]:
            break
    if mean < _MIN_SIMILARITY:
        raise create_error(
            f"{len(similarities)} saved nodes have kept {mean:.0%} of their neighbours on average, "
            f"and {_MIN_SIMILARITY:.0%} is required"
        ) from cause


def _select_sample(answers: dict[Hashable, ValidatedAnswer]) -> list[Hashable]:
    """Return labels at evenly spaced quantiles of degree, preferring complete, non-empty lists."""
    labels = [label for label, answer in answers.items() if answer.neighbours] or list(answers)
    complete = [label for label in labels if _get_listed_fraction(answers[label]) == 1]
    labels = complete if len(complete) >= _MAX_QUERIES else labels
    labels.sort(key=lambda label: _get_degree(answers[label]), reverse=True)
    count = min(len(labels), _MAX_QUERIES)
    return [labels[int((index + 0.5) * len(labels) / count)] for index in range(count)]


def _measure_similarity(saved: ValidatedAnswer, current: ValidatedAnswer) -> float:
    """Return the number of common neighbours, divided by the larger degree."""
    if not (saved.neighbours and current.neighbours):
        return float(not (saved.neighbours or current.neighbours))
    common = len(set(saved.neighbours).intersection(current.neighbours))
    # Truncated lists may be different samples of the same neighbours, so their overlap is scaled
    # up. The added 1 leaves the decision to the degrees where no overlap can be expected.
    coverage = _get_listed_fraction(saved) * _get_listed_fraction(current)
    smaller, larger = sorted(map(_get_degree, (saved, current)))
    return min((common + (coverage < 1)) / coverage, smaller) / larger


def _get_degree(answer: ValidatedAnswer) -> int:
    return max(answer.degree or 0, len(answer.neighbours or ()))


def _get_listed_fraction(answer: ValidatedAnswer) -> float:
    return len(answer.neighbours or ()) / max(_get_degree(answer), 1)
