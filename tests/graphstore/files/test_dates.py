"""Parsing of numeric times and dates."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rankgrowth.graphstore.files.dates import parse_times

SECONDS = np.random.default_rng(1).integers(0, 50 * 365 * 86400, 300).astype("datetime64[s]")


def parse_fields(*fields, order=None):
    """Parse `fields` as two chunks, like the blocks of a file."""
    return parse_times([pa.array(fields[:1]), pa.array(fields[1:], pa.string())], order)


@pytest.mark.parametrize(
    ("spelling", "unit"),
    [
        ("%Y-%m-%d", "D"),
        ("%Y-%m", "M"),
        ("%Y/%m/%d", "D"),
        ("%d/%m/%Y", "D"),
        ("%m/%d/%Y", "D"),
        ("%m/%d/%y", "D"),
        ("%d.%m.%Y", "D"),
        ("%d-%b-%y", "D"),
        ("%A, %B %d, %Y", "D"),
        ("%b %Y", "M"),
        ("%Y年%m月%d日", "D"),
        ("%Y-%m-%dT%H:%M:%SZ", "s"),
        ("%Y-%m-%d %H:%M:%S UTC", "s"),
        ("%d.%m.%Y %H:%M", "m"),
        ("%m/%d/%Y %I:%M:%S %p", "s"),
        ("%B %d, %Y at %I:%M\u202f%p", "m"),
        ("%a %b %d %H:%M:%S +0000 %Y", "s"),
        ("%H:%M %d/%m/%Y", "m"),
    ],
)
def test_formatted_dates_round_trip(spelling, unit):
    fields = [time.strftime(spelling) for time in SECONDS.tolist()]
    assert np.array_equal(parse_fields(*fields), SECONDS.astype(f"datetime64[{unit}]"))


@pytest.mark.parametrize(
    ("field", "time"),
    [
        ("2020-03-01T12:00:00+02:00", "2020-03-01T10:00"),
        ("Mon, 14 May 2001 16:39:00 -0700 (PDT)", "2001-05-14T23:39"),
        ("1st March 2020 0:30:01,25 GMT+5:30", "2020-02-29T19:00:01.25"),
        ("3/13/2020 12:59:60.123456 am", "2020-03-13T01:00:00.123456"),
        ("3/13/2020 24:00", "2020-03-14"),
        ("2021-03-01T10:00+01:00[Europe/Paris]", "2021-03-01T09:00"),
        ("3/3/2020", "2020-03-03"),
        ("1666-09-02", "1666-09-02"),
    ],
)
def test_date_with_offset_or_time_of_day_parses_to_utc(field, time):
    assert parse_fields(field)[0] == np.datetime64(time)


@pytest.mark.parametrize(
    ("fields", "times"),
    [
        (["9007199254740993", "-1"], [2**53 + 1, -1]),
        (["1", "2.5", "1e3"], [1, 2.5, 1000]),
        (["1,5", "2", "1,234"], [1.5, 2, 1.234]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234.567,5"], [1234, 1234567.5]),
        (["", "7", "NA", "\\N"], [np.nan, 7, np.nan, np.nan]),
    ],
)
def test_numeric_times_parse_with_any_separator(fields, times):
    np.testing.assert_array_equal(parse_fields(*fields), times)


def test_missing_dates_parse_as_nat():
    assert parse_fields("null", "13/1/2020", "").astype(str)[::2].tolist() == ["NaT", "NaT"]


def test_temporal_columns_convert_to_utc():
    zoned = pd.Series(pd.to_datetime(["2020-01-01 01:00", None])).dt.tz_localize("Europe/Oslo")
    times = parse_times([pa.array(zoned)]).astype("datetime64[m]").astype(str)
    assert times.tolist() == ["2020-01-01T00:00", "NaT"]
    assert parse_times([pa.array([1], pa.date32())])[0] == np.datetime64("1970-01-02")


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_ambiguous_date_requires_date_order(order, day):
    with pytest.raises(
        ValueError, match=rf"--date-order {order} \(date_order='{order}'\) for {day}"
    ):
        parse_fields("01/02/03")
    assert parse_fields("01/02/03", order=order)[0] == np.datetime64(day)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (["13/1/2020", "1/13/2020"], "'1/13/2020' is not a date in the order dmy"),
        (["2020-02-28", "2020-02-30"], "'2020-02-30' is not a date"),
        (["2020-01-01 25:00"], "is not a date"),
        (["2020-01-01 10:61"], "is not a date"),
        (["2020-01-01 13:00 pm"], "is not a date"),
        (["2020-01-01 10:00 EST"], "is not a date"),
        (["12:30"], "is not a date"),
        (["2020-01-01", "5"], "'5' is not a date"),
        (["5", "soon"], "'soon' is not a number"),
        (["1,234", "5"], "decimals or thousands"),
        (["inf"], "finite"),
    ],
)
def test_invalid_time_raises_value_error(fields, message):
    with pytest.raises(ValueError, match=message):
        parse_fields(*fields)
