"""One table, saved in the ways that people and spreadsheets save it."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotcast.app.files import read_files
from spotcast.model.errors import InputError

TIMES = [datetime(2025, 3, 12, 22, tzinfo=UTC) + timedelta(hours=hour) for hour in range(4)]
PRICES = [12.5, -3.25, 1234.5, 0.0]
GRID = ("2025-03-12T21:00", 3600, PRICES)
ROWS = [f"{time:%Y-%m-%d %H:%M},{price}" for time, price in zip(TIMES, PRICES, strict=True)]


def with_prices(cells, separator=";"):
    return [f"time{separator}price"] + [f"{t:%F %R}{separator}{c}" for t, c in zip(TIMES, cells, strict=True)]


@pytest.mark.parametrize(
    "lines",
    [
        ["TIME , Price ", *ROWS],
        ["Prices for March", "", "time,price", *ROWS, "", "Total,1243.75", "Source: an exchange, 2025"],
        ["Exported,2025-04-01", "Rows,4", "time,price", ",EUR/MWh", *ROWS[::-1], ",", ","],
        ["sep=,", "time,price", *ROWS[:2], "time,price", "  ", *ROWS[1:]],
        ["```csv", "time,price,", *(row + "," for row in ROWS), "```"],
        [",price", *ROWS],
        [",time,price", *(f"{at},{row}" for at, row in enumerate(ROWS))],
        ["time,value", *ROWS],
        ROWS,
        *([line.replace(",", mark) for line in ["time,price", *ROWS]] for mark in ";\t|"),
        with_prices(["12,5", "-3,25", "1.234,5", "0"]),
        with_prices(["12,5", "\u22123,25", "1\u00a0234,5", "0"]),
        with_prices(['"12,5"', '"-3,25"', '"1234,5"', "0"], ","),
        with_prices(["$12.50", "($3.25)", '"$1,234.50"', "$0"], ","),
        with_prices(["1.25E+01", "3.25-", "1'234.5", "\uff10"]),
    ],
)
def test_layout_and_number_spelling_do_not_change_the_result(convert, lines):
    assert convert(lines, market="DE-LU").grid == GRID


@pytest.mark.parametrize(
    "spelling",
    [
        "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y/%m/%d %H:%M", "%d %b %Y %H:%M",
        '"%b %d, %Y %I:%M:%S %p"', "%d-%b-%y %H:%M", "%d.%m.%y %H:%M", "%Y-%m-%dT%H:%M:%S.000+01:00",
        "%Y%m%d%H%M",
        "%Y年%m月%d日 %H:%M", "%a %d/%m/%Y %H:%M", "%Y-%m-%d %H:%M CET", "%Y-%m-%d %H:%M:%S +0100",
    ],
)  # fmt: skip
def test_date_spelling_does_not_change_the_result(convert, spelling):
    rows = [f"{time.strftime(spelling)},{price}" for time, price in zip(TIMES, PRICES, strict=True)]
    assert convert(["time,price", *rows], market="DE-LU").grid == GRID


@pytest.mark.parametrize(
    "count", [lambda t: f"{t / 86400 + 25569:.6f}", lambda t: int(t - 3600), lambda t: int(t - 3600) * 1000]
)
def test_serial_dates_are_local_and_unix_times_are_utc(convert, count):
    rows = [f"{count(time.timestamp())},{price}" for time, price in zip(TIMES, PRICES, strict=True)]
    assert convert(["time,price", *rows], market="DE-LU").grid == GRID


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-be", "utf-8-sig"])
def test_a_named_encoding_is_used(convert, encoding):
    contents = "\n".join(["time,cena (zł/MWh)", *ROWS]).encode(encoding)
    read = convert(contents, market="PL", encoding=encoding.removesuffix("-sig"))
    assert read.reading.unit == "zł/MWh"


@pytest.mark.parametrize(("encoding", "cause"), [("klingon", "expected a name"), ("utf-8", "not text in")])
def test_a_wrong_encoding_is_refused(convert, encoding, cause):
    with pytest.raises(InputError, match=cause):
        convert("\n".join(["time,cena (zł/MWh)", *ROWS]).encode("cp1250"), market="PL", encoding=encoding)


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("时间,电价(元/MWh),负荷,温度", "gbk"),
        ("时间,电价,负荷,温度", "utf-8-sig"),
        ("time,price,load,temperature", "utf-16"),
        ("Datum,Preis [€/MWh],Last [MW],Temperatur (°C)", "cp1252"),
    ],
)
def test_headers_are_understood_in_each_encoding(convert, header, encoding):
    read = convert("\r\n".join([header, *(row + ",900,4" for row in ROWS)]).encode(encoding), market="DE-LU")
    assert read.grid == GRID
    assert read.covariates == {"load": [900] * 4, "temperature": [4] * 4}


def test_missing_values_stay_missing(convert):
    assert convert(with_prices(["1", "#N/A", "-", "2"]), timezone="UTC").prices == [1, None, None, 2]


def test_other_columns_settle_a_mark_before_three_digits(convert):
    lines = ["time;price;load", "2025-03-12 00:00;1,5;41.250", "2025-03-12 01:00;2;41.500"]
    assert convert(lines, timezone="UTC").covariates == {"load": [41250, 41500]}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (with_prices(["1", "about 2", "3", "4"]), "line 3: 'about 2'"),
        (with_prices(["1", "2", "inf", "4"]), "line 4.*infinite"),
        (with_prices(["1.5", "2.5", "3,5", "4.5"]), "line 4: '3,5'"),
        (with_prices(["987", "1.023", "990", "1.100"]), "decimal mark or a thousands mark"),
        (with_prices(["1 EUR", "2 EUR", "300 ct", "4 EUR"]), "line 4: '300 ct'"),
        (with_prices(["12,5", "3,25", "4", "5"], ","), "3 fields under a header of 2"),
        (with_prices(["1", '"2', "3", "4"], ","), "quote is left open"),
        (["time,price", "2025-03-32 00:00,1", *ROWS], "line 2: '2025-03-32 00:00'"),
        (["time,price", *ROWS[:2], ",7", *ROWS[2:]], "line 4"),
        (
            ["time,price,load", *(row + ",5" for row in ROWS), "time,load,price", "2025-03-14 00:00,5,1"],
            "second table",
        ),
        (["time,price", *ROWS, ROWS[0] + "1"], "conflicting values"),
        (["date,slot,price", "2025-03-12,1,5", "2025-03-12,2,6"], "only dates"),
        (["time,price"], "no rows"),
        ([], "nothing"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(convert, lines, cause):
    with pytest.raises(InputError, match=cause):
        convert(lines, market="DE-LU")


def test_day_or_month_first_is_never_guessed(convert):
    lines = ["time,price", "01/02/2025 00:00,1", "01/02/2025 01:00,2"]
    with pytest.raises(InputError, match="`date_order=dmy` or `date_order=mdy`"):
        convert(lines, timezone="UTC")
    assert convert(lines, timezone="UTC", date_order="dmy").start == "2025-02-01T00:00"
    assert convert(lines, timezone="UTC", date_order="mdy").start == "2025-01-02T00:00"


def test_a_time_zone_is_never_guessed(convert):
    with pytest.raises(InputError, match="`market`, or `timezone`"):
        convert(["time,price", *ROWS])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 140), st.integers(0, 12), st.text('0129:-+.,;" \nZTé', max_size=4)),
        max_size=4,
    )
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(edits):
    text = "\n".join(["time,price,hour", *(row + ",1" for row in ROWS)])
    for at, length, inserted in edits:
        text = text[:at] + inserted + text[at + length :]
    try:
        outcome = read_files([("damaged.csv", text.encode())], market="DE-LU").prices[0].field
    except InputError as error:
        outcome = error.field
    assert outcome == "damaged.csv"


def test_a_table_may_begin_with_many_rows_without_values(convert):
    rows = [f"2025-03-{day:02} {hour:02}:00," for day in range(1, 9) for hour in range(24)]
    assert convert(["time,price", *rows, *ROWS], market="DE-LU").grid == GRID
