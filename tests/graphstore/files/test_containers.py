"""Reading archives of several tables, workbooks and JSON records."""

import datetime
import gzip
import io
import json
import tarfile
import zipfile

import pytest
import xlsxwriter
from zip_archives import build_zip

import rankgrowth as rg
from rankgrowth.graphstore.attributes import as_list
from rankgrowth.graphstore.files import limits, workbooks

EDGES = "source,target,time\n0,1,5\n1,2,6\n0,1,7\n"
EVENTS = [[0, 1, 5], [1, 2, 6], [0, 1, 7]]
NODES = "name,id,joined\nash,0,1\nelm,1,2\nfir,2,3\noak,3,4\n"


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content)
        return rg.read(tmp_path / name, **options)

    return read_content


def build_workbook(sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(
        buffer, {"default_date_format": "dd/mm/yy", "in_memory": True}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


def build_json_lines(records):
    return "\n".join(map(json.dumps, records)).encode()


def get_events(graph):
    return graph.events().to_numpy().tolist()


def test_netzschleuder_archive_has_times_and_node_attributes(read):
    members = {
        "edges.csv": "# source, target, time\n0,1,5\n1,2,6\n0,1,7\n",
        "gprops.csv": '# prop_name, value\nname,trees\ndescription,"two\nlines"\n',
        "nodes.csv": "# index, name, _pos\n"
        + "".join(f'{i},{name},"array([0.1, {i}.5])"\n' for i, name in enumerate("abcd")),
    }
    graph = read("trees.csv.zip", build_zip(members))
    assert get_events(graph) == EVENTS
    assert graph.attributes["name"].tolist() == list("abcd")


def test_members_are_classified_by_content_and_birth_names_a_node_column(read):
    graph = read("a.zip", build_zip({"edges.csv": NODES, "nodes.csv": EDGES}), birth="joined")
    assert (get_events(graph), graph.births().tolist()) == (EVENTS, [1, 2, 3, 4])


def test_compressed_parts_in_tar_are_joined(read):
    parts = {"d-2.csv.gz": b"source,target,time\n0,1,7\n", "d-1.csv.gz": EDGES[:-7].encode()}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in parts.items():
            member, data = tarfile.TarInfo(name), gzip.compress(b"\xef\xbb\xbf" + text)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    assert get_events(read("a.tar", buffer.getvalue())) == EVENTS


@pytest.mark.parametrize("header", ["", "caller,callee,time\n"])
def test_part_with_unique_sources_is_not_taken_for_a_node_table(read, header):
    members = {"1.csv": f"{header}0,1,5\n0,1,7\n", "2.csv": f"{header}1,2,6\n", "3.csv": ""}
    assert get_events(read("a.zip", build_zip(members), time=2)) == EVENTS


@pytest.mark.parametrize(
    "parts",
    [
        ["Monday\nsource,target,time\n0,1,5", 'Tuesday\n"Source","Target","Time"\n1,2,6\n0,1,7'],
        [
            build_json_lines({"source": u, "target": v, "time": t} for u, v, t in events)
            for events in (EVENTS[:2], EVENTS[2:])
        ],
    ],
    ids=["csv", "jsonl"],
)
def test_later_parts_contribute_only_their_rows(read, parts):
    assert get_events(read("a.zip", build_zip({"1": parts[0], "2": parts[1]}))) == EVENTS


def test_parts_with_different_column_order_raise_value_error(read):
    members = {"1.csv": EDGES, "2.csv": EDGES.replace("source,target", "target,source")}
    with pytest.raises(ValueError, match=r"'2.csv' is not a table with the columns of the other"):
        read("a.zip", build_zip(members))


def test_network_selects_or_joins_members_with_unrelated_names(read):
    members = {"advice.csv": EDGES, "nodes.csv": NODES, "trust.csv": "source,target,time\n2,0,9\n"}
    archive = build_zip(members)
    with pytest.raises(ValueError, match=r"3 'trust.csv'.*network='advice.csv'"):
        read("a.zip", archive)
    assert get_events(read("a.zip", archive, network="advice.csv")) == EVENTS
    assert get_events(read("a.zip", archive, network=3)) == [[2, 0, 9]]
    joined = read("a.zip", archive, network="*")
    assert (get_events(joined), joined.n_nodes) == ([*EVENTS, [2, 0, 9]], 4)


def test_decompression_limit_applies_to_total_size(read, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_CHECK_THRESHOLD_BYTES", 1 << 20)
    part = b"1 2\n" * (1 << 16)
    padded = io.BytesIO(build_workbook({"edges": [[1, 2]]}))
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", part * 20)
    for content in (
        build_zip({f"{i}.txt": part for i in range(5)}),
        build_zip({f"{i}.txt.gz": gzip.compress(part) for i in range(5)}),
        build_workbook({"edges": [["a" * 30_000, "b"]] * 60}),  # one shared string
        padded.getvalue(),
    ):
        with pytest.raises(ValueError, match="exceeds both 1 MiB"):
            read("a.zip", content)


def test_workbook_has_dates_and_a_node_sheet(read):
    days = [datetime.datetime(2021, 2, 1), datetime.datetime(2021, 3, 2, 9, 30)]
    sheets = {
        "Empty": [],
        "Notes": [["Exported from mail"], ["Exported on Monday"]],
        "People": [["id", "name", "score"], [1, "Zoë", 1.5], [2, "a;b\tc", 2], [3, "007", 0.125]],
        "Mail": [["Mail in 2021"], [], ["from", "to", "sent"], [1, 2, days[0]], [2, 3, days[1]]],
    }
    graph = read("a.xlsx", build_workbook(sheets), encoding="cp1252")
    assert graph.labels[graph.edges()].tolist() == [[1, 2], [2, 3]]
    assert graph.times().astype("M8[us]").tolist() == days
    assert graph.attributes["name"].tolist() == ["Zoë", "a;b\tc", "007"]
    assert graph.attributes["score"].tolist() == [1.5, 2, 0.125]


@pytest.mark.parametrize(
    "content",
    [
        build_workbook({"a": [["id", "age"], ["ash", 4], ["elm", 5]], "b": [["notes"], ["none"]]}),
        build_json_lines([{"id": "ash", "age": 4}, {"id": "elm", "age": 5}]),
    ],
    ids=["workbook", "jsonl"],
)
def test_nodes_option_accepts_container(tmp_path, content):
    (tmp_path / "nodes").write_bytes(content)
    assert rg.read([("ash", "elm")], nodes=tmp_path / "nodes").attributes["age"].tolist() == [4, 5]


def test_workbook_without_the_extra_raises_import_error(read, monkeypatch):
    monkeypatch.setattr(workbooks, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"\[excel\]"):
        read("a.xlsx", build_workbook({"edges": [[1, 2]]}))


def test_json_records_are_read_as_a_table(read):
    records = [{"time": t, "from": {"id": u}, "to": {"id": v}} for u, v, t in EVENTS]
    records[1] = dict(reversed(records[1].items())) | {"tags": ["a", 1]}
    for content in build_json_lines(records), json.dumps(records, indent=1).encode():
        assert get_events(read("a.json", content)) == EVENTS


@pytest.mark.parametrize(
    ("last_line", "message"),
    [(b'{"source": 3, "tar', "line 3: truncated or corrupt JSON"), (b"7", "record 3 must be")],
)
def test_invalid_json_line_raises_value_error(read, last_line, message):
    with pytest.raises(ValueError, match=message):
        read("a.jsonl", b'{"source": 1, "target": 2}\n' * 2 + last_line)


def test_apoc_export_has_node_properties_and_events(read):
    nodes = [
        {"type": "node", "id": str(i), "labels": ["Tree"], "properties": {"name": name, "age": i}}
        for i, name in enumerate(["ash", "elm", "fir", "oak"])
    ]
    edges = [
        {"type": "relationship", "properties": {"time": t}, "start": nodes[u], "end": nodes[v]}
        for u, v, t in EVENTS
    ]
    graph = read("a.json", build_json_lines(nodes + edges))
    assert get_events(graph) == [["ash", "elm", 5], ["elm", "fir", 6], ["ash", "elm", 7]]
    attributes = {name: as_list(values) for name, values in graph.attributes.items()}
    assert attributes == {"labels": ["Tree"] * 4, "age": [0, 1, 2, 3]}
    assert read("a.json", build_json_lines(edges)).labels.tolist() == ["ash", "elm", "fir"]
