"""A crawl's plan and answers, in memory and in a file.

File version 2 is JSON Lines, so that each answer can be appended as it arrives. The plan comes
first, then answers, random nodes and plan updates, in order. Version 1 was a single JSON object.
"""

import json
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np

from rankgrowth.estimators.sources.responses import (
    Answer,
    ValidatedAnswer,
    is_label,
    to_python_scalar,
    validate_answer,
)
from rankgrowth.utils.atomic import atomic_write
from rankgrowth.utils.validation import check_float, check_integer

_FORMAT = "rankgrowth crawl"
_VERSION = 2
_APPEND_LOCK = threading.Lock()


@dataclass(frozen=True)
class Plan:
    """The settings needed to replay and resume a crawl. The field names are keys in saved files."""

    starts: tuple[Hashable, ...]
    method: str
    seed: int
    # Whether the crawl uses `random_node`.
    draws: bool = False
    size: int | None = None
    # The largest requested budget, and the precision at which that run may stop.
    budget: int | None = None
    precision: float | None = None
    batch: int | bool = False
    concurrency: int | None = None
    retries: int | None = None  # None is the default policy, which files store as 0
    # The number of answers from version 1 of "auto", which selected different nodes.
    inherited: int = 0
    # The identity of the source, if it has one: a `Neo4jGraph`'s label, types and key.
    source: str | None = None

    def __post_init__(self) -> None:
        limits = {"seed": 0, "size": 1, "budget": 1, "concurrency": 1, "retries": 0, "inherited": 0}
        if not isinstance(self.batch, bool):
            limits["batch"] = 1
        for name, minimum in limits.items():
            value = getattr(self, name)
            if value is not None or name not in ("size", "budget", "concurrency", "retries"):
                object.__setattr__(self, name, check_integer(name, value, minimum))
        if self.precision is not None:
            check_float("precision", self.precision, 0, 1, strict=True)


class CrawlLog:
    """The plan, answers and sampled labels. If `path` is set, each new entry is appended to it."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.answers: dict[Hashable, ValidatedAnswer] = {}
        self.sampled_labels: list[Hashable] = []
        self.path: Path | None = None
        # The file that the log was read from, and whether it was being appended to.
        self.origin: Path | None = None
        self.was_appended = False
        # Whether the answers were read from a file, and not yet compared with a source.
        self.needs_verification = False

    def update_plan(self, **changes: Any) -> None:
        if (plan := replace(self.plan, **changes)) != self.plan:
            self.plan = plan
            self._append_entries([self._build_header(appended=True)])

    def add_answers(self, answers: dict[Hashable, ValidatedAnswer]) -> None:
        self.answers.update(answers)
        self._append_entries(_encode_answer(*item) for item in answers.items())

    def iter_random_labels(self, random_node: Callable[[], Hashable] | None) -> Iterator[Hashable]:
        """Yield the logged random labels, then new ones from `random_node`."""
        for index in count():
            if index == len(self.sampled_labels):
                if random_node is None:
                    raise ValueError(
                        "cannot extend the crawl without random_node: it was started with one; "
                        "pass the same random_node= again"
                    )
                if not is_label(label := to_python_scalar(random_node())):
                    raise ValueError(f"random_node must return one label, got {label!r}")
                self.sampled_labels.append(label)
                self._append_entries([{"drawn": label}])
            yield self.sampled_labels[index]

    def is_superset_of(self, other: Self) -> bool:
        return other.sampled_labels == self.sampled_labels[: len(other.sampled_labels)] and all(
            self.answers.get(label) == answer for label, answer in other.answers.items()
        )

    def start_appending(self, path: Path) -> None:
        """Write the log to `path`, a new file or its `origin`, and append all later entries."""
        if (path := path.resolve()) != self.path:
            is_empty = path.is_file() and not path.stat().st_size
            self._write_entries(path, force=is_empty or path == self.origin, appended=True)
            self.path = path

    def write_file(self, path: Path, *, force: bool) -> None:
        self._write_entries(path, force=force, appended=path.resolve() == self.path)

    def _write_entries(self, path: Path, *, force: bool, appended: bool) -> None:
        with atomic_write(path, force=force) as staged, staged.open("w", encoding="utf-8") as file:
            file.write(_format_line(self._build_header(appended)))
            file.writelines(_format_line({"drawn": label}) for label in self.sampled_labels)
            file.writelines(_format_line(_encode_answer(*item)) for item in self.answers.items())

    def _build_header(self, appended: bool) -> dict[str, Any]:
        plan = vars(self.plan) | {"retries": self.plan.retries or 0}
        return {"format": _FORMAT, "version": _VERSION, **plan, "appended": appended}

    def _append_entries(self, entries: Iterable[dict[str, Any]]) -> None:
        with _APPEND_LOCK:
            if self.path:
                # A failed write may leave a partial line, so `path` stays None until a rewrite.
                self.origin, self.path, self.was_appended = self.path, None, True
                with self.origin.open("a", encoding="utf-8") as file:
                    file.writelines(map(_format_line, entries))
                self.path = self.origin

    @classmethod
    def read_file(cls, path: Path) -> Self:
        location = ""
        try:
            text = path.read_text(encoding="utf-8-sig").lstrip()
            header, end = json.JSONDecoder().raw_decode(text)
            if header["format"] != _FORMAT:
                raise ValueError(f"format must be {_FORMAT!r}, got {header['format']!r}")
            if header["version"] > _VERSION:
                raise ValueError(f"version {header['version']} requires a newer rankgrowth")
            log = cls(Plan((), "auto", 0))
            for entry in _convert_version_1(header) if header["version"] == 1 else [header]:
                log._apply_entry(entry)
            *lines, last = text[end:].split("\n")
            for line_number, line in enumerate([*lines, _drop_partial_line(last)], 1):
                location = f" (line {line_number})"
                if line.strip():
                    log._apply_entry(json.loads(line))
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            cause = f"missing key {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot read {path} as a saved crawl{location}: {cause}") from error
        log.origin, log.needs_verification = path.resolve(), bool(log.answers)
        return log

    def _apply_entry(self, entry: dict[str, Any]) -> None:
        if "format" in entry:
            plan = {field.name: entry[field.name] for field in fields(Plan) if field.name in entry}
            plan |= {
                "starts": _decode_label(entry["starts"]),
                "retries": plan.get("retries") or None,
            }
            self.plan = Plan(**plan)
            self.was_appended = bool(entry.get("appended"))
        elif "drawn" in entry:
            self.sampled_labels.append(_decode_label(entry["drawn"]))
        elif entry["neighbours"] is None:
            self.answers[_decode_label(entry["node"])] = ValidatedAnswer(None)
        else:
            label, labels = (
                _decode_label(entry.pop("node")),
                _decode_label(entry.pop("neighbours")),
            )
            self.answers[label] = validate_answer(label, Answer(labels, **entry))


def is_saved_crawl(path: Path) -> bool:
    """Return whether the file at `path` starts with a saved crawl's header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rf'"format":\s*"{_FORMAT}"'.encode(), file.read(4096)))


def _convert_version_1(saved: dict[str, Any]) -> Iterator[dict[str, Any]]:
    # Version 1 treated None in a neighbour list as a label.
    answers = [(label, neighbours) for label, neighbours in saved["answers"] if label is not None]
    yield saved | {
        "starts": [] if saved["start"] is None else [saved["start"]],
        "budget": max(saved["budgets"], default=None),
        "inherited": len(answers) if saved["method"] == "auto" else 0,
    }
    for label, neighbours in answers:
        yield {"node": label, "neighbours": [other for other in neighbours if other is not None]}


def _encode_answer(label: Hashable, answer: ValidatedAnswer) -> dict[str, Any]:
    entry = {"node": label, "neighbours": answer.neighbours}
    defaults: dict[str, Any] = {"degree": None, "cost": 1, "values": {}}
    field_values = {name: getattr(answer, name) for name in defaults}
    return entry | {name: value for name, value in field_values.items() if value != defaults[name]}


def _format_line(entry: dict[str, Any]) -> str:
    return json.dumps(entry, default=_encode_numpy_label) + "\n"


def _drop_partial_line(last_line: str) -> str:
    """Return `last_line`, or "" if it is incomplete because the writing process was killed."""
    try:
        json.loads(last_line)
    except ValueError:
        return ""
    return last_line


def _encode_numpy_label(label: Hashable) -> Any:
    if not isinstance(label, np.generic):
        raise ValueError(f"cannot save label {label!r}: it must be a number, a string or a tuple")
    return to_python_scalar(label)


def _decode_label(saved: Any) -> Any:
    """Restore the tuples that JSON encoded as lists."""
    return tuple(map(_decode_label, saved)) if isinstance(saved, list) else saved
