"""Detection of asymmetric edges, which only one endpoint lists.

A live network has a few, since it changes during a crawl. A source that returns only out-edges has
many. If a source truncates long lists, they are concentrated at the lists of maximum length.
"""

from collections.abc import Callable, Collection, Hashable, Mapping

import numpy as np
from numpy.typing import NDArray

from rankgrowth.utils.array_types import Ints

_TOLERATED_COUNT = 4
_TOLERATED_FRACTION = 0.25
# The longest lists are truncated if they reach either minimum count, and omit edges at
# `_OMISSION_RATIO` times the other lists' rate. A list that lost an edge at random is seldom among
# the longest.
_MIN_OMITTED_EDGES = 8
_MIN_OMITTING_LISTS = 3
_OMISSION_RATIO = 5


def find_asymmetric_edges(
    adjacency: Mapping[int, Ints],
    incomplete: Collection[int],
    known_complete: Collection[int],
    get_label: Callable[[int], Hashable],
) -> Ints:
    """Return the (source, target) pairs where the target's list omits the source.

    Raise `ValueError` if the omissions are systematic. `adjacency` has the lists as they
    were returned. The lists of `incomplete` nodes are known to lack edges, and those of
    `known_complete` nodes match their reported degrees.
    """
    lengths = np.array([len(neighbours) for neighbours in adjacency.values()])
    sources = np.repeat(np.array(list(adjacency), np.int64), lengths)
    targets = np.concatenate(list(adjacency.values())).astype(np.int64)
    n_nodes = 1 + max(max(adjacency), int(targets.max(initial=0)))
    list_lengths = np.full(n_nodes, -1)
    list_lengths[list(adjacency)] = lengths
    queried = list_lengths[targets] >= 0
    sources, targets = sources[queried], targets[queried]
    omitted = ~np.isin(targets * n_nodes + sources, sources * n_nodes + targets)
    list_lengths[list(incomplete)] = -1
    testable = list_lengths[targets] >= 0
    sources, targets, omitted = sources[testable], targets[testable], omitted[testable]

    def format_example(mask: NDArray[np.bool_]) -> str:
        source, target = (get_label(int(nodes[mask][0])) for nodes in (sources, targets))
        return f"{source!r} lists {target!r}, whose list omits it"

    n_omitted = np.count_nonzero(omitted)
    list_lengths[list(known_complete)] = 0
    max_length = list_lengths.max()
    at_max_length = list_lengths[targets] == max_length
    n_omitted_at_max = np.count_nonzero(omitted & at_max_length)
    n_omitting_lists = len(np.unique(targets[omitted & at_max_length]))
    baseline_rate = (n_omitted - n_omitted_at_max) / max(int((~at_max_length).sum()), 1)
    if (
        max_length > 0
        and n_omitted < len(omitted)
        and (n_omitted_at_max >= _MIN_OMITTED_EDGES or n_omitting_lists >= _MIN_OMITTING_LISTS)
        and n_omitted_at_max > _OMISSION_RATIO * baseline_rate * np.count_nonzero(at_max_length)
    ):
        raise ValueError(
            f"neighbour lists appear to be truncated at {max_length:,}: "
            f"{format_example(omitted & at_max_length)}, and lists of that length omit "
            f"{n_omitted_at_max - 1:,} more edges; fetch every page, or return "
            "rg.Answer(neighbours, degree=...) with the true degree"
        )
    # A symmetric edge appears twice.
    n_mutual = (len(omitted) - n_omitted) // 2
    if n_omitted > min(
        _TOLERATED_COUNT + _TOLERATED_FRACTION * (n_omitted + n_mutual), 2 * n_mutual
    ):
        raise ValueError(
            f"{n_omitted:,} of {n_omitted + n_mutual:,} edges are asymmetric (for example, "
            f"{format_example(omitted)}); return each node's neighbours in both directions, and "
            "its degree if its list is truncated"
        )
    return np.column_stack([sources[omitted], targets[omitted]])
