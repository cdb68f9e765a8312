"""Validating a sweep plan, and expanding it into tasks."""

import difflib
import itertools
import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rankgrowth.experiments.sweeps.parameter_grid import (
    PARAMETERS,
    GridPoint,
    GridPointFactory,
    get_agent_parameters,
)
from rankgrowth.experiments.sweeps.runs import RESERVED_COLUMNS, SweepTask
from rankgrowth.experiments.sweeps.serialization import SerializedObject, load_reference
from rankgrowth.utils.validation import check_integer

MAX_RUNS = 1_000_000
_PLAN_KEYS = ("grid", "replicates", "seed", "measure")
_ALIASES = {"nodes": "n", "links": "m", "rng": "seed", "agent": "agent_types"}


@dataclass(frozen=True)
class Plan:
    """A validated plan: the distinct points of its grids, in order."""

    points: list[GridPoint]
    replicates: int
    seed: int | None
    measure: SerializedObject | None

    @classmethod
    def from_file(cls, path: Path) -> Plan:
        """Read and validate the TOML file at `path`."""
        try:
            return cls.from_mapping(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"{path} is not valid TOML: {error}") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    @classmethod
    def from_mapping(cls, plan: Mapping[str, Any], directory: Path = Path()) -> Plan:
        """Validate every key and every point of `plan`. File names are relative to `directory`."""
        _validate_keys(plan, _PLAN_KEYS, "the plan", PARAMETERS, "under [grid]")
        factory = GridPointFactory(directory)
        grids = [
            _parse_grid(grid, factory) for grid in _as_collection(plan.get("grid", [])) or [{}]
        ]
        replicates = check_integer("replicates", plan.get("replicates", 1), 1)
        run_count = replicates * sum(math.prod(map(len, axes.values())) for axes in grids)
        if run_count > MAX_RUNS:
            raise ValueError(f"a plan must have at most {MAX_RUNS:,} runs, got {run_count:,}")
        points = (
            factory.create_point(dict(zip(axes, values, strict=True)))
            for axes in grids
            for values in itertools.product(*axes.values())
        )
        distinct = {frozenset(point.settings.items()): point for point in points}
        seed, measure = plan.get("seed"), plan.get("measure")
        return cls(
            points=list(distinct.values()),
            replicates=replicates,
            seed=None if seed is None else check_integer("seed", seed, 0),
            measure=None if measure is None else _serialize_measure(measure, directory),
        )

    def create_tasks(self, seed: int) -> list[SweepTask]:
        """Return a task for each replicate of each point."""
        return [
            SweepTask.from_point(point, replicate, seed, self.measure)
            for point in self.points
            for replicate in range(self.replicates)
        ]


def _serialize_measure(measure: object, directory: Path) -> SerializedObject:
    function = (
        load_reference("measure", measure, directory) if isinstance(measure, str) else measure
    )
    if not callable(function):
        raise ValueError(f"measure must be a function or 'FILE.py:FUNCTION', got {measure!r}")
    return SerializedObject.from_value("measure", function)


def _parse_grid(grid: object, factory: GridPointFactory) -> dict[str, Collection[Any]]:
    if not isinstance(grid, Mapping):
        raise ValueError(f"grid must be a table of parameters, got {grid!r}")
    axes = {name: _as_collection(values) for name, values in grid.items()}
    for name in axes.keys() & {"rule", "rank_by", "initial", "agent_types"}:
        # A graph of another library is a collection too, but it is one value.
        is_single_value = name == "initial" and not isinstance(grid[name], list | tuple)
        values = [grid[name]] if is_single_value else axes[name]
        axes[name] = [factory.resolve_value(name, value) for value in values]
    agent_keys = [
        key for types in axes.get("agent_types", ()) for key in get_agent_parameters(types)
    ]
    valid_keys = [*PARAMETERS, *(name for name in agent_keys if name not in RESERVED_COLUMNS)]
    _validate_keys(grid, valid_keys, "[grid]", _PLAN_KEYS, "above [grid]")
    if "n" not in grid:
        raise ValueError("the plan must have a [grid] table with the key n, the number of nodes")
    for name, values in axes.items():
        if not values:
            raise ValueError(f"{name} must have at least one value, got {grid[name]!r}")
    return axes


def _as_collection(values: object) -> Collection[Any]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    is_collection = isinstance(values, Collection) and not isinstance(values, str | Mapping)
    return values if is_collection else [values]  # type: ignore[return-value]


def _validate_keys(
    table: Mapping[str, Any],
    valid_keys: Collection[str],
    table_name: str,
    misplaced_keys: Collection[str],
    correct_location: str,
) -> None:
    for key in table:
        if key in valid_keys:
            continue
        if key in misplaced_keys:
            raise ValueError(f"misplaced key {key!r} in {table_name}; move it {correct_location}")
        lowercase = str(key).lower()
        matches = difflib.get_close_matches(_ALIASES.get(lowercase, lowercase), valid_keys, 1)
        hint = (
            f"did you mean {matches[0]}?" if matches else f"valid keys are {', '.join(valid_keys)}"
        )
        raise ValueError(f"unknown key {key!r} in {table_name}; {hint}")
