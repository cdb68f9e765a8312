"""Streams a growing graph to Parquet, so that it can be larger than memory."""

import itertools
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
lazy from distributed import as_completed

from rankgrowth.graphstore.files.parquet import PartitionedDataset, write_parts
from rankgrowth.graphstore.files.parquet_layout import write_file
from rankgrowth.graphstore.read_write import check_target
from rankgrowth.growth.engines.bulk import BulkGrowth
from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters, RankKeywords, add_rank_keywords
from rankgrowth.growth.engines.selection import Engine, select_engine
from rankgrowth.growth.engines.threaded import BLOCK_EDGES
from rankgrowth.growth.rules.criteria import SINGLE_NODE, Age
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.atomic import atomic_write
from rankgrowth.utils.dask_client import Scheduler, map_on_workers, open_client
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng

PART_EDGES = 1 << 24
_BLOCKS_IN_ROW_GROUP = 16
_MIN_BYTES_PER_EDGE = 4


@explain_keywords
@add_rank_keywords
def grow_to_parquet(
    path: str | os.PathLike[str],
    n: int,
    m: Any = 3,
    alpha: float | None = None,
    *,
    rule: Rule | None = None,
    initial: Any = None,
    attributes: Any = None,
    rng: Rng = None,
    force: bool = False,
    scheduler: Scheduler | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **ranking: Unpack[RankKeywords],
) -> dict[str, Any]:
    """Write the graph that `grow` generates to Parquet, as it grows.

    Only the state of each node is kept in memory, unless the rule needs the edges, as `Closure`,
    PageRank and functions do.

    Parameters
    ----------
    path : path
        The file to write.
    n, m, alpha, rule, initial, attributes, rng, threads, progress, and the keywords of `ByRank`
        As for `grow`.
    force : bool, default False
        Replace a file that exists.
    scheduler : str or distributed.Client, optional
        A Dask cluster whose workers share the disk, and write `path` as a partitioned dataset.
        Only for ``rank_by="age"``, with a constant `m` and no `initial` or `attributes`.

    Returns
    -------
    dict
        The graph's metadata, with the seed.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     grow_to_parquet(f"{directory}/web.parquet", 1000, m=10, rng=7)["seed"]
    7
    """
    parameters = Parameters.from_arguments(
        n, m, alpha, rule=rule, initial=initial, attributes=attributes, rng=rng, **ranking
    )
    stream_to_parquet(Path(path).expanduser(), parameters, force, scheduler, threads, progress)
    return parameters.build_metadata()


def stream_to_parquet(
    path: Path,
    parameters: Parameters,
    force: bool,
    scheduler: Scheduler | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> None:
    """Run `grow_to_parquet` with validated parameters."""
    if scheduler is not None:
        _write_on_cluster(path, parameters, force, scheduler, progress)
        return
    check_target(path, format="parquet", force=force)
    _check_disk_space(path, parameters)
    growth = BulkGrowth(parameters, threads, keep_edges=False)
    initial_edges = (parameters.initial or SINGLE_NODE).edges()
    template = parameters.build_graph(initial_edges, parameters.n, growth.scores)
    with atomic_write(path, force=force) as temporary_path:
        write_file(temporary_path, _iter_row_groups(growth.iter_blocks(progress)), template)


def _write_on_cluster(
    path: Path, params: Parameters, force: bool, scheduler: Scheduler, progress: bool | None
) -> None:
    engine, criterion = select_engine(params)
    if not (engine is Engine.STORE_RANKS and isinstance(criterion, Age) and params.initial is None):
        raise ValueError(
            "scheduler requires ranking by age, a constant m and no initial graph, because "
            f"workers cannot read the graph; got {params.rule}"
        )
    if params.planned_attributes:
        raise ValueError("give scheduler or attributes, not both: parts have no node attributes")
    source_ranges = GlobalRanks(params).split_into_blocks(1, params.n, PART_EDGES) or [range(1, 1)]
    with (
        write_parts(
            path,
            len(source_ranges),
            n_nodes=params.n,
            metadata=params.build_metadata(),
            force=force,
        ) as parts,
        open_client(scheduler) as client,
        progress_bar(params.count_edges_before(params.n), "edges", progress) as advance,
    ):
        _check_disk_space(path, params)
        futures = map_on_workers(
            client, partial(_write_part, parts, params), enumerate(source_ranges)
        )
        try:
            for future in as_completed(futures, loop=client.loop):
                advance(future.result())
        finally:
            client.cancel(futures)


def _write_part(parts: PartitionedDataset, parameters: Parameters, part: tuple[int, range]) -> int:
    index, sources = part
    ranks = GlobalRanks(parameters)
    blocks = ranks.split_into_blocks(sources.start, sources.stop, BLOCK_EDGES)
    parts.write(index, _iter_row_groups(map(ranks.draw_ranks, blocks)))
    rows = ranks.get_row_slice(sources)
    return int(rows.stop - rows.start)


def _iter_row_groups(blocks: Iterator[Ints]) -> Iterator[Ints]:
    """Concatenate the cache-sized `blocks` into larger Parquet row groups."""
    while group := list(itertools.islice(blocks, _BLOCKS_IN_ROW_GROUP)):
        yield np.concatenate(group)


def _check_disk_space(path: Path, parameters: Parameters) -> None:
    required_bytes = _MIN_BYTES_PER_EDGE * parameters.count_edges_before(parameters.n)
    free_bytes = shutil.disk_usage(path.resolve().parent).free
    if required_bytes > free_bytes:
        raise OSError(
            f"{path} requires {required_bytes / 1e9:,.1f} GB of disk space, "
            f"but only {free_bytes / 1e9:,.1f} GB is free"
        )
