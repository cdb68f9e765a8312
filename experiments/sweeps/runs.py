"""One run of a sweep: its seed, its execution and its measures."""

import hashlib
import json
import math
import numbers
import traceback
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rankgrowth import __version__
from rankgrowth.experiments.sweeps.parameter_grid import GridPoint
from rankgrowth.experiments.sweeps.serialization import SerializedObject
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.growth.engines.bulk import grow_graph
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.inference.degree_distributions.fit import fit_exponent
lazy from rankgrowth.agents.model import RankModel

# Every table has these measures, with these dtypes, even if all their values are missing.
MEASURE_DTYPES = {
    "edges": "Int64",
    "max_in_degree": "Int64",
    "predicted_gamma": "float64",
    "fitted_gamma": "float64",
    "gamma_stderr": "float64",
    "k_min": "Int64",
    "n_tail": "Int64",
}
RESERVED_COLUMNS = ("replicate", "seed", *MEASURE_DTYPES, "error", "rankgrowth")
_SEED_BYTES = 6  # spreadsheets keep 15 digits


@dataclass(frozen=True)
class TaskResult:
    """A task's measures or its error, and the rankgrowth version. The journal stores the fields."""

    measures: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    version: str = __version__


@dataclass(frozen=True)
class SweepTask:
    """One network to grow and measure. Tasks with the same `key` have the same result.

    `identity` is a hash of the plan's seed, the point's settings and the replicate number.
    """

    point: GridPoint
    replicate: int
    seed: int
    measure: SerializedObject | None
    identity: str

    @classmethod
    def from_point(
        cls, point: GridPoint, replicate: int, plan_seed: int, measure: SerializedObject | None
    ) -> SweepTask:
        """Derive the seed from the point's settings, never from its index in the grid."""
        identity = json.dumps([plan_seed, point.settings, replicate], sort_keys=True)
        digest = hashlib.sha256(identity.encode()).digest()
        seed = int.from_bytes(digest[:_SEED_BYTES])
        return cls(point, replicate, seed, measure, digest[:16].hex())

    @property
    def fingerprints(self) -> dict[str, str]:
        """The fingerprint of the measure and of each serialized parameter, by name."""
        return {name: value.fingerprint for name, value in self._get_serialized().items()}

    @property
    def key(self) -> str:
        return "-".join([self.identity, *self.fingerprints.values()])

    @property
    def legacy_key(self) -> str:
        """The key that release 0.2.0 stored. It matches no record if a fingerprint is unknown."""
        values = self._get_serialized().values()
        return "-".join([self.identity, *(value.legacy_fingerprint or "?" for value in values)])

    def _get_serialized(self) -> dict[str, SerializedObject]:
        measure = {"measure": self.measure} if self.measure else {}
        return measure | dict(sorted(self.point.serialized.items()))


def execute_task(task: SweepTask, threads: int = 1) -> TaskResult:
    """Run `task` and record any error. MemoryError propagates, since other tasks may cause it."""
    try:
        return TaskResult(_compute_measures(task, threads))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        return to_error_result(error)


def to_error_result(error: BaseException) -> TaskResult:
    """Return the result of a task that raised `error`."""
    return TaskResult(error=" ".join("".join(traceback.format_exception_only(error)).split()))


def to_table_number(number: Any) -> float:
    """Convert `number` to int or float. An integer outside the int64 range becomes a float."""
    if isinstance(number, numbers.Integral) and -(2**63) <= int(number) < 2**63:
        return int(number)
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _compute_measures(task: SweepTask, threads: int) -> dict[str, float]:
    arguments = task.point.load_arguments() | {"rng": task.seed}
    graph, predicted_gamma = _grow_network(arguments, threads)
    histogram = np.bincount(graph.in_degrees())
    measures: dict[str, float] = {"edges": len(graph.edges()), "max_in_degree": len(histogram) - 1}
    if predicted_gamma is not None and predicted_gamma < math.inf:
        measures["predicted_gamma"] = predicted_gamma
    with suppress(ValueError):  # too few values to fit: omit the fit, but keep the run
        fit = fit_exponent(histogram=histogram)
        measures |= {"fitted_gamma": fit.gamma, "gamma_stderr": fit.stderr}
        measures |= {"k_min": fit.k_min, "n_tail": fit.n_tail}
    if task.measure is not None:
        reserved_names = (*task.point.table_row, *RESERVED_COLUMNS)
        measures |= _validate_measures(task.measure.load()(graph), reserved_names)
    return measures


def _grow_network(arguments: dict[str, Any], threads: int) -> tuple[Graph, float | None]:
    """Return the graph and its predicted exponent, which is None for agents or a user's ranking."""
    if "agent_types" not in arguments:
        parameters = Parameters.from_arguments(**arguments)
        gamma = None if callable(arguments.get("rank_by")) else parameters.predicted_exponent
        return grow_graph(parameters, threads, progress=False), gamma
    model = RankModel(**arguments, collect_every=arguments["n"])
    model.run_model(progress=False)
    return to_memory_graph(model.store), None


def _validate_measures(values: object, reserved_names: Collection[str]) -> dict[str, float]:
    if not isinstance(values, Mapping):
        raise ValueError(f"measure must return a dictionary, got {type(values).__name__}")
    for name, value in values.items():
        if not (isinstance(name, str) and name.isidentifier()) or name in reserved_names:
            raise ValueError(
                f"measure keys must be identifiers and not existing columns, got {name!r}"
            )
        if not isinstance(value, numbers.Real | np.bool):
            raise ValueError(f"measure {name!r} must be a number, got {type(value).__name__}")
    return {name: to_table_number(value) for name, value in values.items()}
