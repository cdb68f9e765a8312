"""The options of commands that read a SOURCE."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_bytes("1/2/2020,Zo\xe9,bob\n3/2/2020,bob,cy\n".encode("cp1252"))
    Path("nodes.csv").write_bytes("name,age,since\nZo\xe9,31,1/1/2019\n".encode("cp1252"))


def run_cli(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_read_errors_name_missing_option():
    line = "convert a.csv a.parquet --nodes nodes.csv --birth 3"
    for option in "--encoding cp1252", "--columns 2,3 --time 1", "--date-order dmy":
        assert option.split()[0] in run_cli(line).stderr
        line += f" {option}"
    assert run_cli(line).exit_code == 0
    graph = rg.read("a.parquet")
    assert graph.times().astype("M8[D]").astype(str).tolist() == ["2020-02-01", "2020-02-03"]
    assert (graph.attributes["age"][0], str(graph.births()[0])[:10]) == (31, "2019-01-01")


def test_row_preview_in_error_keeps_line_breaks():
    assert "\n  3/2/2020 | bob | cy\n" in run_cli("info a.csv --encoding cp1252").stderr


def test_two_mode_no_time_and_nonzero_flags_apply():
    Path("b.csv").write_text("user,item,date,liked\n1,1,1/2/2020,1\n1,2,1/2/2020,0\n")
    assert run_cli("convert b.csv b.parquet --two-mode --no-time --nonzero liked").exit_code == 0
    graph = rg.read("b.parquet")
    assert (graph.n_nodes, graph.n_edges, graph.times()) == (3, 1, None)
    assert "not both" in run_cli("info b.csv --time 3 --no-time").stderr


def test_neo4j_name_round_trips_graph(neo4j_env, neo4j_store):
    name = f"neo4j:{neo4j_store.name}"
    rg.write(rg.read([("a", "b", 2020)], time=2), name)
    graph = rg.read(name)
    assert (graph.labels.tolist(), graph.times().tolist()) == (["a", "b"], [2020])


def test_undirected_flag_merges_reciprocal_edges_at_earliest_time():
    Path("b.csv").write_text("from,to,year\nb,a,2005\nb,c,2003\na,b,2001\n")
    assert run_cli("convert b.csv b.parquet --undirected").exit_code == 0
    graph = rg.read("b.parquet")
    assert graph.labels[graph.edges()].tolist() == [["b", "a"], ["b", "c"]]
    assert (graph.times().tolist(), graph.metadata["directed"]) == ([2001, 2003], False)
    assert rg.read("b.csv", directed=False).tally == (3, 0, 1)
    assert "directed" not in rg.read("b.parquet", directed=True).metadata


def test_convert_raises_if_several_columns_could_be_the_time():
    rows = "".join(f"{i},{i + 1},{1614585600 + 97 * i},{1614589600 + 89 * i}\n" for i in range(9))
    Path("mail.csv").write_text(f"source,target,sent,seen\n{rows}3,,1614585600,1614585600\n")
    line = "convert mail.csv mail.parquet --skip-incomplete"
    assert "could be the time: sent, seen" in run_cli(line).stderr
    assert not Path("mail.parquet").exists()
    notes = run_cli(f"{line} --time sent --time-unit s").stderr
    assert "Skipped 1 rows" in notes
    assert "not copied: seen" in notes
    assert str(rg.read("mail.parquet").times()[0]).startswith("2021-03-01T08:00:00")


def test_time_option_accepts_date_parts():
    Path("parts.csv").write_text("source,target,a,b,c\n1,2,31,1,2020\n2,3,1,2,2020\n")
    assert run_cli("convert parts.csv parts.parquet --time c,b,a").exit_code == 0
    times = rg.read("parts.parquet").times()
    assert times.astype("M8[D]").astype(str).tolist() == ["2020-01-31", "2020-02-01"]
