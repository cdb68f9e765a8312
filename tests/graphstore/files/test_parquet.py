"""Parquet graphs: single files, streamed writes and partitioned datasets."""

import gzip
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from paths import TEST_DATA

import rankgrowth as rg
from rankgrowth.graphstore.files import parquet, parquet_layout
from rankgrowth.graphstore.graph import extend_graph

VERSION_1_PATH = TEST_DATA / "graph-v1.parquet"


@pytest.fixture(scope="module")
def grown_graph():
    return rg.grow(500, rank_by="fitness", rng=2**70)


def write_partitioned(graph, path, n_parts=3, **options):
    graph_options = {"n_nodes": graph.n_nodes, "metadata": graph.metadata}
    with parquet.write_parts(path, n_parts, **graph_options, **options) as parts:
        for index, block in reversed(list(enumerate(np.array_split(graph.edges(), 3)))):
            pickle.loads(pickle.dumps(parts)).write(index, [block])


def test_version_1_file_is_readable():
    graph = rg.read(VERSION_1_PATH)
    assert graph.labels.tolist() == ["b", "007", "alone", "a"]
    assert graph.edges().tolist() == [[3, 0], [0, 1], [1, 0]]
    assert graph.scores.tolist() == [0.5, 1.5, -np.inf, 2.0]
    assert graph.metadata == {"seed": 7}


def test_version_1_partitioned_dataset_is_readable():
    graph, expected = rg.read(TEST_DATA / "parts-v1.parquet"), rg.grow(12, rng=7)
    assert np.array_equal(graph.edges(), expected.edges())
    assert np.array_equal(graph.times(), expected.times())
    assert graph.metadata["seed"] == 7


def test_pandas_reads_source_and_target_labels():
    table = pd.read_parquet(VERSION_1_PATH).to_dict("list")
    assert table == {"source": ["a", "b", "007"], "target": ["b", "007", "b"]}


def test_newer_format_version_raises_value_error(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parquet_layout, "FORMAT_VERSION", 3)
        rg.write(rg.read([(0, 1, 5), (0, 1, 6)], time=2), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"format version is 3.*upgrade"):
        rg.read(tmp_path / "a.parquet")


def test_write_file_accepts_reused_buffer(tmp_path, grown_graph):
    def generate_blocks():
        buffer = np.empty((100, 2), np.int32)
        for block in np.array_split(grown_graph.edges(), 20):
            buffer[: len(block)] = block
            yield buffer[: len(block)]

    path = tmp_path / "a.parquet"
    parquet_layout.write_file(path, generate_blocks(), grown_graph)
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress(path.read_bytes()))
    for copy in rg.read(path), rg.read(tmp_path / "a.parquet.gz"):
        assert np.array_equal(copy.edges(), grown_graph.edges())
        assert np.array_equal(copy.scores, grown_graph.scores)
        assert copy.metadata == grown_graph.metadata
    assert (
        json.loads(pq.read_schema(path).metadata[b"rankgrowth"])["metadata"] == grown_graph.metadata
    )


def test_interrupted_stream_creates_no_file(tmp_path):
    class Interrupted(rg.Rule):
        def log_weights(self, graph, source):
            if graph.n_nodes == 50:
                raise KeyboardInterrupt
            return np.zeros(graph.n_nodes)

    with pytest.raises(KeyboardInterrupt):
        rg.grow_to_parquet(tmp_path / "a.parquet", 100, rule=Interrupted())
    assert not list(tmp_path.iterdir())


def test_truncated_or_corrupt_file_raises_value_error(tmp_path, grown_graph):
    path = tmp_path / "a.parquet"
    rg.write(grown_graph, path)
    data = path.read_bytes()
    for corrupt_data in b"", data[:-100], data[:3000] + bytes([data[3000] ^ 1]) + data[3001:]:
        path.write_bytes(corrupt_data)
        with pytest.raises(ValueError, match=r"truncated or corrupt|empty"):
            rg.read(path)


def test_missing_node_table_raises_value_error(tmp_path):
    pq.write_table(pq.read_table(VERSION_1_PATH), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="node table"):
        rg.read(tmp_path / "a.parquet")
    assert rg.read(tmp_path / "a.parquet", columns=("source", "target")).n_nodes == 3


def test_modified_rows_fail_checksum_verification(tmp_path):
    path, graph = tmp_path / "a.parquet", rg.grow(50, rng=1)
    rg.write(graph, path)
    table = pq.read_table(path)
    for modified_table in table[:90], table.sort_by("target"), pa.concat_tables([table, table[:1]]):
        pq.write_table(modified_table, path)
        with pytest.raises(ValueError, match=r"another program modified it.*--columns"):
            rg.read(path)
        assert rg.read(path, columns=("source", "target")).tally.rows == len(modified_table)
    pq.write_table(table, path, row_group_size=7)
    assert rg.read(path).metadata == graph.metadata


def test_footer_bit_flip_raises_or_preserves_graph(tmp_path):
    def serialize_graph(graph):
        return graph.nodes().to_csv(), graph.to_pandas().to_csv(), graph.metadata

    times = ["2020-01-01", None]
    graph = rg.Graph([[1, 0], [2, 0]], 4, times=times, attributes={"a": "wxyz"}, metadata={"n": 4})
    rg.write(graph, path := tmp_path / "a.parquet")
    data, rejected_count = path.read_bytes(), 0
    footer = range(len(data) - 8 - int.from_bytes(data[-8:-4], "little"), len(data) - 8)
    for offset in footer:
        path.write_bytes(
            data[:offset] + bytes([data[offset] ^ 1 << offset % 3]) + data[offset + 1 :]
        )
        try:
            copy = rg.read(path)
        except ValueError:
            rejected_count += 1
        else:
            assert serialize_graph(copy) == serialize_graph(graph), offset
    assert rejected_count > len(footer) / 2


@pytest.mark.parametrize("times", [None, [5, 7], ["2020-01-01", None]], ids=str)
def test_write_file_preserves_initial_graph(tmp_path, times):
    initial = rg.Graph([[0, 1], [1, 2]], 3, labels="abc", times=times, attributes={"x": [1, 2, 3]})
    edges, path = np.array([[0, 1], [1, 2], [3, 0], [4, 3]]), tmp_path / "a.parquet"
    blocks, metadata = np.split(edges, [1, 3]), {"model": "rank"}
    template = extend_graph(initial, initial.edges(), 5, metadata=metadata)
    parquet_layout.write_file(path, blocks, template)
    copy, expected = rg.read(path), extend_graph(initial, edges, 5, metadata=metadata)
    assert copy.nodes().equals(expected.nodes())
    assert copy.to_pandas().equals(expected.to_pandas())


def test_out_of_range_endpoint_raises_value_error(tmp_path):
    parquet_layout.write_file(tmp_path / "a.parquet", [np.array([[0, 5]])], rg.Graph([[0, 1]], 5))
    with pytest.raises(ValueError, match=r"outside 0\.\.4"):
        rg.read(tmp_path / "a.parquet")


def test_pandas_parquet_output_is_read_as_edge_table(tmp_path):
    frame = pd.DataFrame({"w": [0.5, 1], "DST": ["b", "NA"], "SRC": pd.Categorical(["a", "b"])})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_parquet(tmp_path / "directory.parquet", partition_cols=["w"])
    for name in "a.parquet", "directory.parquet":
        graph = rg.read(tmp_path / name)
        assert graph.labels[graph.edges()].tolist() == [["a", "b"], ["b", "NA"]]


def test_partitioned_dataset_round_trip_preserves_graph(tmp_path, grown_graph):
    directory = tmp_path / "a.parquet"
    write_partitioned(grown_graph, directory)
    with pytest.raises(FileExistsError):
        write_partitioned(grown_graph, directory)
    write_partitioned(grown_graph, directory, force=True)
    copy = rg.read(directory)
    assert (copy.n_nodes, copy.metadata) == (500, grown_graph.metadata)
    assert np.array_equal(copy.edges(), grown_graph.edges())
    assert np.array_equal(pd.read_parquet(directory), grown_graph.edges())


def test_missing_or_mismatched_part_raises_value_error(tmp_path, grown_graph):
    directory, other_directory, part = (
        tmp_path / "a.parquet",
        tmp_path / "b.parquet",
        "part-00001.parquet",
    )
    with pytest.raises(ValueError, match=r"part-00003\.parquet is missing"):
        write_partitioned(grown_graph, directory, n_parts=4)
    assert not list(tmp_path.iterdir())
    write_partitioned(grown_graph, directory)
    write_partitioned(grown_graph, other_directory)
    with pytest.raises(ValueError, match="one part of a partitioned graph"):
        rg.read(directory / part)
    shutil.move(other_directory / part, directory / part)
    with pytest.raises(ValueError, match="not from the same run"):
        rg.read(directory)
    with pytest.raises(ValueError, match="is missing"):
        rg.read(other_directory)


def test_write_and_read_do_not_import_pandas_scipy_or_networkx(tmp_path):
    script = (
        "import sys, numpy as np, rankgrowth as rg\n"
        "graph = rg.Graph(np.array([[1, 0]]), 2, scores=np.ones(2))\n"
        "for name in 'a.parquet', 'a.csv':\n"
        "    rg.write(graph, name)\n"
        "    rg.read(name)\n"
        "assert not {'pandas', 'scipy.sparse', 'networkx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
