"""The parameter `m`: a constant out-degree, an array of out-degrees, or a distribution."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import stats

from rankgrowth.graphstore.protocols import MAX_NODES
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_float, check_integer

_NOT_DISCRETE_MESSAGE = "a distribution for m must be discrete, such as scipy.stats.poisson(3)"


@dataclass(frozen=True, eq=False)
class Distribution:
    """An out-degree distribution: a dict of probabilities, or a discrete SciPy distribution."""

    distribution: Any

    def compute_quantiles(self, uniforms: Floats, max_count: int) -> Ints:
        """Return the quantile at each of `uniforms`. One above `max_count` may be truncated."""
        if isinstance(self.distribution, dict):
            cdf = np.cumsum(list(self.distribution.values()))
            indices = cdf[:-1].searchsorted(uniforms * cdf[-1], "right")
            counts: Ints = np.array(list(self.distribution))[indices]
            return counts
        # SciPy's own ppf takes seconds for a million values, and hours with a heavy tail.
        cdf, max_uniform = np.zeros(1), uniforms.max(initial=0)
        while cdf[-1] <= max_uniform and len(cdf) <= max_count:
            cdf = np.cumsum(self.distribution.pmf(np.arange(16 * len(cdf))[: max_count + 1]))
        return cdf.searchsorted(uniforms, "right")


type OutDegrees = int | Ints | Distribution


def validate_out_degrees(m: Any, n: int, n_initial: int) -> OutDegrees:
    """Validate a user's `m`. An array is padded to one entry for each of the `n` nodes."""
    if isinstance(m, Distribution):
        return m
    if isinstance(m, Mapping):
        table = {
            check_integer("each count in m", count, 0, MAX_NODES): check_float(
                f"the probability of m={count}", probability, 0
            )
            for count, probability in m.items()
        }
        if not any(table.values()):
            raise ValueError(f"m must have a count with a probability above 0, got {m}")
        return Distribution({count: table[count] for count in sorted(table) if table[count]})
    if hasattr(m, "cdf"):
        return _validate_distribution(m)
    if np.ndim(m) == 0:
        return check_integer("m", m.item() if isinstance(m, np.ndarray) else m, 1, MAX_NODES)
    counts = np.asarray(m)
    if counts.ndim != 1 or counts.dtype.kind not in "iuf":
        raise ValueError(f"m must be a list of counts, got shape {counts.shape} of {counts.dtype}")
    for invalid in counts[~((counts >= 0) & (counts <= MAX_NODES) & (counts == np.floor(counts)))]:
        check_integer("each count in m", invalid.item(), 0, MAX_NODES)
    if len(counts) in (n, n - n_initial):
        return np.pad(counts.astype(np.int32), (n - len(counts), 0))
    if len(counts) == n_initial > 1:
        values, frequencies = np.unique(counts, return_counts=True)
        return validate_out_degrees(dict(zip(values, frequencies, strict=True)), n, n_initial)
    raise ValueError(
        f"m must have a count for each of the {n:,} nodes, or of the {n - n_initial:,} new ones, "
        f"got {len(counts):,}; to sample from these values, pass collections.Counter(m)"
    )


def _validate_distribution(m: Any) -> Distribution:
    if not hasattr(m, "pmf"):
        raise ValueError(_NOT_DISCRETE_MESSAGE)
    family = getattr(m, "dist", m)
    if hasattr(family, "xk") and not any([*getattr(m, "args", ()), *getattr(m, "kwds", ())]):
        return validate_out_degrees(dict(zip(family.xk, family.pk, strict=True)), 0, 0)  # type: ignore[return-value]
    try:
        minimum = m.support()[0]
    except TypeError:
        raise ValueError(
            "the distribution m has no parameters; pass a frozen one, such as poisson(3)"
        ) from None
    check_integer("the minimum of the distribution m", minimum, 0)
    if not np.isclose(m.pmf(minimum + np.arange(2)).sum(), m.cdf(minimum + 1)):
        raise ValueError(_NOT_DISCRETE_MESSAGE)
    return Distribution(m)


def describe_out_degrees(m: OutDegrees, *, include_array: bool = False) -> Any:
    """Return `m` as JSON values.

    An array is included only if `include_array` is true. A user-defined distribution is only named.
    """
    if isinstance(m, int):
        return m
    if isinstance(m, np.ndarray):
        encoded = (
            base64.b64encode(zlib.compress(m.astype("<i4").tobytes())) if include_array else None
        )
        return "array" if encoded is None else {"array": encoded.decode()}
    if isinstance(m.distribution, dict):
        return {"counts": list(m.distribution), "chances": list(m.distribution.values())}
    name = getattr(getattr(m.distribution, "dist", None), "name", "")
    if not (hasattr(stats, name) and type(getattr(stats, name)) is type(m.distribution.dist)):
        return "distribution"
    arguments = np.array(m.distribution.args, np.float64).tolist()
    keywords = {key: float(value) for key, value in m.distribution.kwds.items()}
    return {"distribution": name, "arguments": arguments, "keywords": keywords}


def restore_out_degrees(description: Any, n: int) -> Any:
    """Restore `m` from the result of `describe_out_degrees`, for a run to `n` nodes."""
    match description:
        case {"counts": counts, "chances": probabilities}:
            return dict(zip(counts, probabilities, strict=True))
        case {"distribution": name, "arguments": arguments, "keywords": keywords}:
            if isinstance(family := getattr(stats, name, None), stats.rv_discrete):
                return family(*arguments, **keywords)
        case {"array": encoded}:
            decoded = zlib.decompressobj().decompress(base64.b64decode(encoded), 4 * n)
            if len(decoded) == 4 * n:
                return np.frombuffer(decoded, "<i4")
        case int():
            return description
    raise ValueError(f"the run's metadata does not contain m for all {n:,} nodes; pass m again")
