"""Columns other than the endpoints are classified by their values, and reported in `read_notes`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from table_layouts import make_file_reader, read_with_hinted_options

import rankgrowth as rg

DAYS = np.array(["2021-03-14", "2021-11-30", "2022-01-02"], "datetime64[D]")
UNIX_TIMES = [1614585600, 1614589711, 1614593822]


@pytest.fixture
def read_file(tmp_path):
    return make_file_reader(tmp_path)


def format_table(header, values):
    rows = [f"n{i},n{i + 1},{value}\n" for i, value in enumerate(values)]
    return f"source,target,{header}\n" * bool(header) + "".join(rows)


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("sent", DAYS, DAYS),
        ("", UNIX_TIMES, UNIX_TIMES),
        ("x", [1000 * time for time in UNIX_TIMES], [1000 * time for time in UNIX_TIMES]),
        ("x", [f"{time:.18e}" for time in UNIX_TIMES], UNIX_TIMES),
        ("x", [20210314, 20211130], [20210314, 20211130]),
        ("x", ["2021", "2021-03", "14 May 2021"], ["2021-01-01", "2021-03-01", "2021-05-14"]),
        ("x", ['"<[3.0, 5.0]; [7.0, 9.0]>"', '"<[-Infinity, 2]>"', "<[4]>"], [3, np.nan, 4]),
        ("d,h,m", ["3/14/2021,9:30,PM"], ["2021-03-14T21:30"]),
        ("time,date", ["9:30,2021-03-14"], ["2021-03-14T09:30"]),
        ("year,month,day", ["2021,3,14", "2021.0,11.0,30.0", "2.022E+03,1,2"], DAYS),
        ("iday,iyear,imonth", ["14,2021,March", "30,2021,Nov", "2,2022,01"], DAYS),
        ("Tag,Monat,Jahr", ["14,3,2021", "30,11,2021", "2,1,2022"], DAYS),
        ("year,month,day", ["2021,3,", "2022,,", ",,"], ["2021-03-01", "2022-01-01", "NaT"]),
        ("year,month,day,hour", ["2021,3,14,9"], ["2021-03-14T09"]),
        ("year,rating,n", ["2021,3,14", "2022,5,30"], [2021, 2022]),
        ("time,expires", [f"{i},{day}" for i, day in enumerate(DAYS)], [0, 1, 2]),
        ("weight,message_id,x", [f"{t},{t},{t + 7}" for t in UNIX_TIMES], np.add(UNIX_TIMES, 7)),
    ],
)
def test_single_candidate_is_read_as_time(read_file, header, values, expected):
    graph = read_file(format_table(header, values))
    np.testing.assert_array_equal(graph.times(), np.array(expected, graph.times().dtype))
    assert graph.read_notes.time_candidates == ()


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("x", [4, 5, 3]),
        ("x", [1999, 2000, 2005]),
        ("x", [1614585600, 52, 7000]),
        ("x", [1614585600, 1614585601, 1614585602]),
        ("x", [1366303212345678851, 1366309912345671234]),
        ("x", [1914585600, 1014585600, 1514585600]),
        ("x", ["1.2.3", "1.5.12", "2.1.10"]),
        ("x", ["1:30", "2:45"]),
        ("postId", UNIX_TIMES),
        ("total_amount", UNIX_TIMES),
    ],
)
def test_weights_counts_and_ids_are_not_times(read_file, header, values):
    graph = read_file(format_table(header, values))
    assert (graph.times(), graph.read_notes) == (None, ((header,), (), 0))


def test_column_of_node_ids_is_not_a_time(read_file):
    first, second, third = UNIX_TIMES
    assert read_file(f"from,to,via\n{first},{second},{third}\n{third},7,{first}\n").times() is None


def test_several_candidates_are_reported_and_none_is_read(read_file):
    text = format_table("opened,w,", [f"{day},1,{UNIX_TIMES[0]}" for day in DAYS])
    graph = read_file(text.replace("w,\n", "w\n"))
    assert graph.times() is None
    assert graph.read_notes == (("opened", "w", "column 5"), ("opened", "column 5"), 0)
    assert read_file(text, time=False).read_notes.time_candidates == ()


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_in_memory_table_detects_times_and_skips_incomplete_rows(convert):
    columns = {"from": [1, 2, None], "to": [2, 3, 4], "w": [1, 2, 3]}
    table = convert(columns | {"sent": DAYS.astype("datetime64[s]")})
    with pytest.raises(ValueError, match="skip_incomplete=True"):
        rg.read(table)
    graph = rg.read(table, skip_incomplete=True)
    assert (graph.labels.tolist(), graph.read_notes) == ([1, 2, 3], (("w",), (), 1))
    np.testing.assert_array_equal(graph.times(), DAYS[:2])
    table = convert(columns | {"y": [2021, None, 2022], "m": [3, 1, 1], "d": [14.0, 1, 2]})
    times = rg.read(table, columns=("w", "to"), time=("y", "m", "d")).times()
    np.testing.assert_array_equal(times[::2], DAYS[::2])


@pytest.mark.parametrize(
    ("values", "time", "message"),
    [
        (["2021,2,30"], (2, 3, 4), r"'2021\|2\|30' is not a date"),
        (["14,3,2021"], (2, 3, 4), "in the order year, month, day"),
        (["2021,2,3"], (2,) * 7, "time must be"),
    ],
)
def test_invalid_date_parts_raise_value_error(read_file, values, time, message):
    with pytest.raises(ValueError, match=message):
        read_file(format_table("p,q,r", values), time=time)


def test_edge_rows_after_many_node_rows_keep_their_times(tmp_path):
    nodes = "".join(f"{i},:Person,,,,\n" for i in range(300))
    edges = "".join(f",,{i},{(7 * i + 1) % 300},KNOWS,{DAYS[i % 3]}\n" for i in range(300))
    (tmp_path / "a.csv").write_text(f"_id,_labels,_start,_end,_type,since\n{nodes}{edges}")
    graph, _ = read_with_hinted_options(tmp_path / "a.csv")
    assert (graph.tally.rows, graph.read_notes.skipped_rows) == (300, 300)
    np.testing.assert_array_equal(np.unique(graph.times()), DAYS)
