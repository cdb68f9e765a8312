"""User-defined scores, validated and aligned with nodes by position or by label."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.graph import as_read_only
from rankgrowth.graphstore.labels import NO_NODE, LabelIndex, validate_labels
from rankgrowth.utils.array_types import Floats


class UserScores:
    """A read-only copy of one score for each node. A pandas Series or a mapping keeps its labels.

    `error_prefix` starts each error message.
    """

    def __init__(self, scores: Any, error_prefix: str = "rank_by must contain") -> None:
        self._error_prefix = error_prefix
        self.labels: NDArray[Any] | None = None
        if isinstance(scores, Mapping):
            self.labels, scores = validate_labels(scores), list(scores.values())
        elif hasattr(scores, "iloc"):
            self.labels = validate_labels(np.asarray(scores.index))
        values = np.asarray(scores)
        if values.ndim != 1 or values.dtype.kind not in "biuf":
            description = f"{type(scores).__name__} of shape {values.shape} and type {values.dtype}"
            raise ValueError(f"{error_prefix} one number for each node, got {description}")
        # Adding also makes -0.0 tie with 0.0.
        self.values: Floats = as_read_only(np.add(values, 0.0, dtype=np.float64))
        if np.isnan(self.values).any():
            node = np.isnan(self.values).argmax()
            node = node if self.labels is None else self.labels[node]
            raise ValueError(f"{error_prefix} no NaN, got one for node {node}")
        max_magnitude = np.abs(self.values).max(initial=0) if values.dtype.kind in "iu" else 0
        if max_magnitude >= 2**53 and len(np.unique(self.values)) < len(np.unique(values)):
            raise ValueError(
                f"{error_prefix} numbers that are distinct as float64, got integers of magnitude "
                f"{max_magnitude:.3g}, which exceeds 2**53; subtract the minimum"
            )

    def get_aligned(self, labels: NDArray[Any], *, allow_extra: bool = False) -> Floats:
        """Return the scores in the order of `labels`. `allow_extra` permits a longer array."""
        if self.labels is None:
            if len(self.values) < len(labels) or (
                len(self.values) > len(labels) and not allow_extra
            ):
                raise ValueError(
                    f"{self._error_prefix} one number for each of the {len(labels):,} nodes, "
                    f"got {len(self.values):,}"
                )
            return self.values[: len(labels)]
        indices = LabelIndex(self.labels).find(labels)
        if (indices == NO_NODE).any():
            raise ValueError(
                f"{self._error_prefix} one number for each of the {len(labels):,} nodes, by label; "
                f"got none for node {labels.item(indices.argmin())!r}"
            )
        return self.values[indices]

    @cached_property
    def _identity(self) -> tuple[bytes, tuple[Any, ...] | None]:
        return self.values.tobytes(), None if self.labels is None else tuple(self.labels.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserScores) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity[0])

    def __repr__(self) -> str:
        return f"<{len(self.values):,} scores>"
