"""Edge times and node births (arrival times).

Times are int64, float64 with NaN where missing, or datetime64 in UTC with NaT. A graph stores only
explicit times, which come from its input. The others are derived here, so a grown graph stores
none.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas

from rankgrowth.graphstore.attributes import Times as Times
from rankgrowth.graphstore.attributes import as_attribute, is_missing, pad_values
from rankgrowth.graphstore.deduplication import deduplicate_edges
from rankgrowth.graphstore.protocols import Events, Readable, ReadNotes, is_directed
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled

# The metadata key that marks the final state of a source which also removes edges.
REMOVAL_COUNT = "removal_count"
# The graph attribute that names the node attribute with the births. The name "birth" alone is not
# enough, because a user's attribute of that name may be a person's date of birth.
BIRTH_KEY = "birthattribute"
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNIX_SECONDS_RANGE = -62_135_596_800, 253_402_300_800  # the years 1 to 9999
_LOOKAHEAD = 16
_MISSING_KEY = np.iinfo(np.int64).max


def as_times(raw_values: Iterable[Any], name: str = "times") -> Times:
    """Convert numbers, dates or ISO 8601 text to times. An array of times is not copied."""
    if isinstance(raw_values, np.ndarray) and raw_values.dtype in (np.int64, "datetime64[us]"):
        return raw_values
    values = as_attribute(raw_values)
    known = values[~is_missing(values)] if values.dtype.kind in "Ob" else None
    if known is None:
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise ValueError(f"{name} must be finite, got {values[np.isinf(values)][0]}")
        return values
    if not len(known) or type(known[0]) is int:
        return values.astype(np.float64)
    dates = pandas.to_datetime(values.astype(object), format="ISO8601", utc=True, errors="coerce")
    invalid = values[dates.isna() & ~is_missing(values)]
    if len(invalid):
        raise ValueError(f"{name} must be numbers, or dates such as 2020-01-31, got {invalid[0]!r}")
    return as_attribute(dates.tz_localize(None).to_numpy())


def unify_time_dtypes(
    times: Times | None, births: Times | None
) -> tuple[Times | None, Times | None]:
    """Cast `times` and `births` to a common dtype. An array of only missing values becomes None."""
    times, births = (None if t is None or is_missing(t).all() else t for t in (times, births))
    if times is None or births is None:
        return times, births
    if (times.dtype.kind == "M") != (births.dtype.kind == "M"):
        raise ValueError(
            "times and births must both be dates or both numbers, "
            f"got {times.dtype} and {births.dtype}"
        )
    common_dtype = np.result_type(times, births)
    return times.astype(common_dtype, copy=False), births.astype(common_dtype, copy=False)


def convert_unix_times(times: Times, unit: str) -> Times:
    """Convert numbers of `unit` since 1970 to dates. Fractions are rounded to microseconds."""
    if times.dtype.kind == "M":
        return times
    seconds = times / TICKS_PER_SECOND[unit]
    invalid = times[(seconds < _UNIX_SECONDS_RANGE[0]) | (seconds >= _UNIX_SECONDS_RANGE[1])]
    if len(invalid):
        raise ValueError(
            f"the time {invalid[0]} is outside the years 1 to 9999 with time_unit={unit!r}; "
            "pass a smaller unit"
        )
    if times.dtype.kind == "f":
        return np.rint(times * (10**6 / TICKS_PER_SECOND[unit])).astype("datetime64[us]")
    return as_attribute(times.astype(f"datetime64[{unit}]"))


def pad_times(times: Times, length: int) -> Times:
    """Truncate `times` to `length`, or pad it with missing values."""
    needs_float = times.dtype.kind == "i" and length > len(times)
    return pad_values(times.astype(np.float64) if needs_float else times, length)


def compute_group_minima(times: Times, groups: Ints, n_groups: int) -> Times:
    """Return the minimum non-missing time of each group.

    `groups` has one group index, or a row of them, for each time.
    """
    if times.dtype.kind == "f":
        keys, missing_key = np.where(np.isnan(times), np.inf, times), np.inf
    else:
        keys, missing_key = times.view(np.int64), _MISSING_KEY
        keys = np.where(np.isnat(times), missing_key, keys) if times.dtype.kind == "M" else keys
    if len(groups) != len(keys) or (groups.size and groups.max() >= n_groups):
        raise ValueError("groups must have an index below n_groups for each time")
    first = np.full(n_groups, missing_key)
    for column in np.atleast_2d(groups.T):
        _update_minima(first, column, keys)
    minima: Times = first.view(times.dtype)
    return _mask_times(minima, first == missing_key)


@compiled
def _update_minima(minima: Times, groups: Ints, keys: Times) -> None:
    """Do as `np.minimum.at`, which converts `groups` to int64 and does not prefetch."""
    for i in range(len(keys)):
        prefetch(minima, groups[min(i + _LOOKAHEAD, len(keys) - 1)])
        minima[groups[i]] = min(minima[groups[i]], keys[i])


def _mask_times(times: Times, mask: NDArray[np.bool_]) -> Times:
    if mask.any():
        times = times if times.dtype.kind == "M" else times.astype(np.float64)
        times[mask] = None
    return times


def get_first_grown_node(graph: Readable) -> int | None:
    """Return the number of the first node that growth added, or None if there is none."""
    metadata = graph.metadata
    first: int | None = metadata.get("first_creator", 0 if "model" in metadata else None)
    return None if first == 0 and has_explicit_times(graph) else first


def has_explicit_times(graph: Readable) -> bool:
    """Whether the graph has explicit times or births that determine the times of its edges."""
    has_any = graph.explicit_times is not None or graph.explicit_births is not None
    return has_any and REMOVAL_COUNT not in graph.metadata


def compute_edge_times(graph: Readable) -> Times | None:
    """Return each edge's explicit time, or else the explicit birth of its source."""
    if REMOVAL_COUNT in graph.metadata:
        raise ValueError(
            "the graph has no edge times: it is the final state of a file that also removes "
            "edges. Read the file with --additions-only (additions_only=True) for every edge "
            "that was ever added, with its time, or --no-time (time=False) for an untimed graph"
        )
    if get_first_grown_node(graph) == 0:
        return graph.edges()[:, 0].astype(np.int64)
    times, births = graph.explicit_times, compute_assigned_births(graph)
    if births is None:
        return times
    inherited = births[graph.edges()[:, 0]]
    return inherited if times is None else np.where(is_missing(times), inherited, times)


def collect_rows(graph: Readable) -> tuple[Ints, Times | None]:
    """Return the explicit events in input order, then the other edges, with their times."""
    edges, times, events = graph.edges(), compute_edge_times(graph), graph.explicit_events
    if events is None:
        return edges, times
    count, rows = len(events.times), np.concatenate([events.endpoints, edges])
    _, edge_by_row = deduplicate_edges(rows.copy(), graph.n_nodes, return_inverse=True)
    has_no_event = edge_by_row[count:] > edge_by_row[:count].max(initial=-1)
    rows = np.concatenate([events.endpoints, edges[has_no_event]])
    if times is None or not has_no_event.any():
        return rows, pad_times(events.times, len(rows))
    return rows, np.concatenate([events.times, times[has_no_event]])


def select_timed_rows(rows: Ints, times: Times) -> Events:
    """Return the rows whose time is not missing. If that is all of them, nothing is copied."""
    if times.dtype.kind == "i" or not (missing := is_missing(times)).any():
        return Events(rows, times)
    return Events(rows[~missing], times[~missing])


def compute_events(graph: Readable) -> Events:
    """Return every timed row, sorted by time. Equal times keep their input order."""
    rows, times = collect_rows(graph)
    if times is None:
        check_time_is_unambiguous(graph)
        raise ValueError("the graph has no times, and so no events; read it with time= or birth=")
    rows, times = select_timed_rows(rows, times)
    order = np.argsort(times, kind="stable")
    return Events(rows[order], times[order])


def count_events(graph: Readable) -> int:
    _, times = collect_rows(graph)
    return 0 if times is None else int(np.count_nonzero(~is_missing(times)))


def check_time_is_unambiguous(graph: Readable) -> None:
    """Raise ValueError if `read` took no times because several columns could be the time."""
    if candidates := getattr(graph, "read_notes", ReadNotes()).time_candidates:
        raise ValueError(
            f"several columns could be the time: {', '.join(candidates)}. Select one with "
            "--time (time=), or pass --no-time (time=False) to read no times"
        )


def compute_births(graph: Readable) -> Times | None:
    """Return each node's explicit birth, or else the time of its first edge."""
    births = compute_assigned_births(graph)
    if REMOVAL_COUNT in graph.metadata or (births is not None and not is_missing(births).any()):
        return births
    if (times := compute_edge_times(graph)) is None:
        return None
    first = compute_group_minima(times, graph.edges(), graph.n_nodes)
    return first if births is None else np.where(is_missing(births), first, births)


def compute_assigned_births(graph: Readable) -> Times | None:
    """Return the explicit births, and for grown nodes consecutive steps after the last time."""
    first, births, n_nodes = get_first_grown_node(graph), graph.explicit_births, graph.n_nodes
    if first is None or (births is not None and not is_missing(births[first:]).all()):
        return births
    explicit = [times for times in (graph.explicit_times, births) if times is not None]
    if not explicit:  # all initial nodes have the same birth
        return np.maximum(np.arange(n_nodes), first - 1)
    last = max(np.nanmax(times) for times in explicit)
    if last.dtype.kind == "M":
        step: Any = np.timedelta64(1, "s")
    else:  # adding 1 does not change a float as large as nanoseconds since 1970
        step = last.dtype.type(max(1, int(2 * math.ulp(last))))
    with np.errstate(over="ignore"):
        grown_births = last + step * np.arange(1, n_nodes - first + 1)
    if not np.all(np.isfinite(grown_births) & (grown_births > last)):
        raise ValueError(f"the births of new nodes overflow after the time {last}: rescale times")
    initial_births = pad_times(explicit[0][:0] if births is None else births, min(first, n_nodes))
    return np.concatenate([initial_births, grown_births])


def count_edges_before_arrival(graph: Readable) -> int:
    """Count edges that precede the explicit birth of their target (undirected: either endpoint)."""
    if (births := graph.explicit_births) is None or (times := compute_edge_times(graph)) is None:
        return 0
    endpoints = graph.edges()[:, 1:] if is_directed(graph) else graph.edges()
    return int((times[:, None] < births[endpoints]).any(axis=1).sum())


def parse_time_limit(time: Any, times: Times) -> Any:
    """Convert `time` to a value that is comparable with `times`.

    A date is converted to a Unix time, in the unit that puts the last time in 1973 to 2286.
    """
    try:
        unbounded = isinstance(time, float) and np.isinf(time)
        value: Any = np.float64(time) if unbounded else as_times([time])[0]
    except ValueError:
        value = np.nan
    dates = times.dtype.kind == "M"
    if value == value and value.dtype.kind == "M" and not dates:
        last = np.fmax.reduce(times, initial=0)
        for ticks in TICKS_PER_SECOND.values():
            if 10**8 * ticks <= last < 10**10 * ticks:
                resolution = TICKS_PER_SECOND[np.datetime_data(value.dtype)[0]]
                limit = Fraction(int(value.astype(np.int64)) * ticks, resolution)
                return int(limit) if limit.is_integer() else float(limit)
    if value != value or (value.dtype.kind == "M") != dates:
        description = 'dates, such as "2020-01-31"' if dates else "numbers"
        raise ValueError(f"invalid time {time!r}: the graph's times are {description}")
    return value
