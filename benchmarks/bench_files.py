"""Edge list reading against NetworKit, and the read and write times of other formats."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import networkit as nk
import numpy as np
import pyarrow as pa
from harness import (
    compare_workloads,
    measure_min_seconds,
    measure_peak_megabytes,
    parse_quick_flag,
    print_heading,
    print_row,
)
from pyarrow import compute, csv

import rankgrowth as rg

ROWS_PER_NODE = 10


def save_edge_list(path: Path, edges: np.ndarray, prefix: str = "", times: object = None) -> None:
    columns = [pa.array(column).cast(pa.string()) for column in edges.T]
    if prefix:
        columns = [compute.binary_join_element_wise(prefix, end, "") for end in columns]
    columns += [] if times is None else [pa.array(times).cast(pa.string())]
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    csv.write_csv(
        pa.table(columns, names=["source", "target", "time"][: len(columns)]), path, options
    )


def read_with_adjacency(path: Path, **options: object) -> rg.Graph:
    """Read the file, and build the degrees and adjacency lists, as NetworKit's reader does."""
    graph = rg.read(path, **options)
    graph.get_neighbour_numbers([0])
    return graph


def benchmark_against_networkit(
    name: str, path: Path, consecutive: bool, target: float | None
) -> None:
    def read_with_networkit() -> nk.Graph:
        return nk.graphio.EdgeListReader("\t", 0, continuous=consecutive).read(str(path))

    compare_workloads(
        name,
        partial(read_with_adjacency, path),
        read_with_networkit,
        target,
        repeats=3 if consecutive else 1,
    )


def main() -> None:
    n_rows = 10**6 if parse_quick_flag(__doc__) else 10**7
    n_nodes = n_rows // ROWS_PER_NODE
    rng = np.random.default_rng(1)
    graph = rg.grow(n_nodes, m=ROWS_PER_NODE, alpha=0.5, rank_by="age", rng=rng)
    shuffled = rng.permutation(n_nodes)[rng.permutation(graph.edges())]

    with tempfile.TemporaryDirectory() as directory:
        print_heading(f"Reading an edge list of {n_rows:,} rows, beside NetworKit")
        path = Path(directory, "edges.txt")
        save_edge_list(path, shuffled[np.argsort(shuffled[:, 0])])
        benchmark_against_networkit("Integer ids, sorted by source", path, True, target=3)
        save_edge_list(path, shuffled)
        benchmark_against_networkit("Integer ids, shuffled", path, True, target=3)
        labelled_path = Path(directory, "named.txt")
        # NetworKit is slow on string labels.
        save_edge_list(labelled_path, shuffled[: n_rows // 10], prefix="user_")
        read_with_adjacency(labelled_path)  # timed once, so compile first
        benchmark_against_networkit(
            "String labels, a tenth of the rows", labelled_path, False, target=None
        )

        print_heading(
            "The same shuffled rows with a column of times; the peer is ours, with no column"
        )
        seconds = 1_200_000_000 + rng.integers(0, 4 * 10**8, len(shuffled))
        timestamped_path = Path(directory, "timed.txt")
        for label, times in ("Unix times", seconds), ("ISO dates", seconds.astype("datetime64[s]")):
            save_edge_list(timestamped_path, shuffled, times=times)
            compare_workloads(
                label,
                partial(read_with_adjacency, timestamped_path, time=2),
                partial(read_with_adjacency, path),
                target=0.5,
            )

        print_heading(f"Writing and reading {n_rows:,} edges")
        warnings.filterwarnings("ignore", "Matrix Market numbers the nodes")
        for suffix in "parquet", "txt", "csv", "mtx":
            path = Path(directory, f"graph.{suffix}")
            write = partial(rg.write, graph, path, force=True)
            for verb, workload in ("Write", write), ("Read", partial(rg.read, path)):
                print_row(
                    f"{verb} .{suffix}",
                    measure_min_seconds(workload),
                    peak=measure_peak_megabytes(workload),
                )


if __name__ == "__main__":
    main()
