"""Workbooks, Parquet, JSON, XML, archives and web pages."""

import gzip
import json
from datetime import date, time, timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from spotcast.model.errors import InputError
from tests.app.files.samples import GRID, HOURS, ROWS, parquet, workbook, zipped


def a44(*series, about=""):
    parts = []
    for curve, step, points in series:
        listed = "".join(
            f"<Point><position>{at}</position><price.amount>{p}</price.amount></Point>" for at, p in points
        )
        parts.append(
            f"<TimeSeries>{about}<curveType>{curve}</curveType><currency_Unit.name>EUR</currency_Unit.name><Period>"
            "<timeInterval><start>2025-01-20T00:00Z</start><end>2025-01-20T04:00Z</end></timeInterval>"
            f"<resolution>{step}</resolution>{listed}</Period></TimeSeries>"
        )
    return f'<Document xmlns="urn:x"><type>A44</type>{"".join(parts)}</Document>'


def test_a_workbooks_sheets_are_joined_and_its_notes_skipped(convert):
    drifted = [hour.replace(tzinfo=None) - timedelta(milliseconds=3) for hour in HOURS]
    prices = [
        ["Prices"],
        [],
        [None, "time", "price"],
        *([None, *row] for row in zip(drifted, GRID[2], strict=True)),
    ]
    load = [["date", "time", "load"], *([date(2025, 1, 20), time(hour), 5] for hour in range(3))]
    read = convert(workbook(About=[["Made up"]], Prices=prices, Load=load), timezone="UTC")
    assert (read.grid, read.covariates) == (GRID, {"load": [5, 5, 5]})
    assert any('not read: "About"' in note for note in read.reading.notes)


def test_a_workbooks_2400_is_the_end_of_the_day(convert):
    rows = [[date(2025, 1, 20), clock, n] for n, clock in enumerate([time(22), time(23), timedelta(days=1)])]
    read = convert(workbook(Prices=[["date", "time", "price"], *rows]), timezone="UTC")
    assert read.grid == ("2025-01-20T21:00", 3600, [0, 1, 2])


def test_an_old_workbook_is_read(convert):
    assert convert(Path(__file__).with_name("prices.xls").read_bytes(), timezone="UTC").grid == GRID


def test_a_sheet_can_be_chosen_by_market_or_name(convert):
    book = workbook(
        **{z: [["time", "price"], *([f"{h:%FT%R}Z", n] for h in HOURS)] for n, z in enumerate(["BE", "FR"])}
    )
    assert convert(book, market="FR").prices == [1, 1, 1]
    assert convert(book, price_column="BE").prices == [0, 0, 0]


def test_parquet_comes_through_unchanged(convert):
    times = pa.array(HOURS, pa.timestamp("ns", "Asia/Tokyo"))
    read = convert(
        parquet({"price": pa.array(GRID[2], pa.float32()), "temperature": [1, 2, 4], "time": times})
    )
    assert (read.grid, read.covariates) == (GRID, {"temperature": [1, 2, 4]})


def test_parquet_may_hold_wall_clock_times_and_several_zones(convert):
    times = [hour.replace(tzinfo=None) + timedelta(hours=1) for hour in HOURS]
    contents = parquet({"time": times * 2, "zone": ["FR"] * 3 + ["BE"] * 3, "price": [*GRID[2], 0, None, 0]})
    assert convert(contents, market="FR", stamps="start").grid == GRID


def test_json_arrays_and_records_give_the_same(convert):
    arrays = {
        "unix_seconds": [int(hour.timestamp()) for hour in HOURS],
        "price": GRID[2],
        "unit": "EUR / MWh",
    }
    records = [{"startTime": hour.isoformat(), "price": p} for hour, p in zip(HOURS, GRID[2], strict=True)]
    for document in (arrays, records, {"data": records}):
        assert convert(json.dumps(document)).grid == GRID
    assert convert(json.dumps(arrays)).reading.unit == "EUR/MWh"


def test_open_meteo_has_instants_trailing_radiation_and_one_offset(convert):
    hourly = {
        "time": [f"2025-01-20T0{hour}:00" for hour in (2, 3, 4)],
        "temperature_2m": [32, 50, 68],
        "wind_speed_100m": [36, 36, 72],
        "shortwave_radiation": [0, 100, 200],
    }
    units = {"temperature_2m": "°F", "wind_speed_100m": "km/h", "shortwave_radiation": "W/m²"}
    reply = json.dumps({"utc_offset_seconds": 7200, "hourly_units": units, "hourly": hourly})
    lines = ["latitude,utc_offset_seconds,timezone", "50.0,7200,Europe/Berlin", ""]
    lines.append("time," + ",".join(f"{name} ({unit})" for name, unit in units.items()))
    lines += [",".join(map(str, row)) for row in zip(*hourly.values(), strict=True)]
    for contents in (reply, lines):
        read = convert(contents, market="DE-LU")
        assert read.start == "2025-01-20T00:00"
        assert {name: values[:2] for name, values in read.covariates.items()} == {
            "temperature": pytest.approx([5, 15]),
            "wind_speed": pytest.approx([10, 15]),
            "radiation": [100, 200],
        }


def test_only_curve_type_a03_carries_a_price_forward(convert):
    assert convert(a44(("A03", "PT60M", [(1, 5), (3, 7)]))).prices == [5, 5, 7, 7]
    assert convert(a44(("A01", "PT60M", [(1, 5), (3, 7), (4, 8)]))).prices == [5, None, 7, 8]


def test_the_coupled_auction_beats_a_second_one_for_the_same_day(convert):
    assert convert(a44(("A03", "PT15M", [(1, 9)]), ("A03", "PT60M", [(1, 5)]))).prices == [5] * 4


def test_a_second_auction_is_left_out_even_where_it_is_all_that_a_file_has(convert):
    tag = "classificationSequence_AttributeInstanceComponent.position"
    first, second = (a44(("A03", "PT60M", [(1, n)]), about=f"<{tag}>{n}</{tag}>") for n in (1, 2))
    read = convert(first, second.replace("01-20", "01-21"))
    assert (read.prices, "sequence 2" in read.reading.notices[0].message) == ([1] * 4, True)
    with pytest.raises(InputError, match="`price_column=sequence 2`"):
        convert(second)
    assert convert(second, price_column="sequence 2").prices == [2] * 4


@pytest.mark.parametrize(
    ("code", "zone"), [("10YFI-1--------U", "FI"), ("10YAL-KESH-----5", "10YAL-KESH-----5")]
)
def test_another_zones_document_does_not_pass_for_the_markets(convert, code, zone):
    document = a44(("A03", "PT60M", [(1, 5)]), about=f"<in_Domain.mRID>{code}</in_Domain.mRID>")
    assert convert(document).prices == [5] * 4
    with pytest.raises(InputError, match=f"for {zone}, not DE-LU"):
        convert(document, market="DE-LU")


RECORDS = [{"start": start, "price": price} for start, price in ROWS]
CSV = "time,price\n" + "".join(f"{start},{price}\n" for start, price in ROWS)
PRICES = "".join(f"<Row><Start>{start}</Start><Price>{price}</Price></Row>" for start, price in ROWS)


@pytest.mark.parametrize(
    "document",
    [
        {"a": {"id": 1, "kinds": [{"name": "x", "id": 2}], "values": RECORDS}},
        {"homes": [{"prices": {"today": RECORDS[:2], "tomorrow": RECORDS[2:], "later": []}}]},
        {"zones": {"BE": RECORDS, "FR": [record | {"price": 0} for record in RECORDS]}},
        {"included": [{"title": "BE", "rows": RECORDS}, {"title": "FR", "rows": RECORDS[:1] * 2}]},
        {
            "day": "2025-01-20",
            "entries": [{"start": start, "perArea": {"FR": 0, "BE": price}} for start, price in ROWS],
            "averages": [{"area": "BE", "price": 30}, {"area": "FR", "price": 0}],
        },
        {"series": [[int(hour.timestamp()) * 1000, p] for hour, p in zip(HOURS, GRID[2], strict=True)]},
        [{"value": price, "time": start, "geo_id": 3, "geo_name": "Belgium"} for start, price in ROWS],
        {"price": dict(ROWS), "load": dict.fromkeys(dict(ROWS), 5)},
        [RECORDS],
        f"<Set xmlns='urn:x'><Head><Made>2025-01-19</Made></Head><Body>{PRICES}</Body></Set>",
        "<Set>" + "".join(f"<Price time='{start}'>{price}</Price>" for start, price in ROWS) + "</Set>",
    ],
)
def test_records_are_found_at_any_depth(convert, document):
    assert convert(document if isinstance(document, str) else json.dumps(document), market="BE").grid == GRID


def test_records_take_their_date_from_the_object_around_them(convert):
    days = [{"date": f"2025-01-2{d}", "hours": [{"hour": h, "price": d} for h in range(24)]} for d in (0, 1)]
    assert convert(json.dumps(days), timezone="UTC").grid == ("2025-01-20T00:00", 3600, [0] * 24 + [1] * 24)


def test_archives_are_unpacked(convert):
    header, *rows = CSV.splitlines(keepends=True)
    days = zipped(
        readme="Made up",
        one=header + "".join(rows[:2]),
        **{"__MACOSX/._one": "\0"},
        two=header + "".join(rows[1:]),
    )
    book = workbook(Prices=[["time", "price"], *ROWS])
    for contents in (gzip.compress(CSV.encode()), days, zipped(inner=days), zipped(book=book)):
        assert convert(contents).grid == GRID
    with pytest.raises(InputError, match="within archives"):
        convert(zipped(a=zipped(b=days)))


def test_a_workbook_may_have_merged_dates_or_a_row_for_each_day(convert):
    day, hours = date(2025, 1, 20), [*range(1, 25)]
    merged = [["date", "hour", "price"], *([day if hour == 1 else None, hour, hour] for hour in hours)]
    wide = [["date", *(time(hour) for hour in range(24))], [day, *hours]]
    across = [["hour", day, day + timedelta(1)], *([hour, hour, None] for hour in hours)]
    for rows in (merged, wide, across):
        assert convert(workbook(Prices=rows), timezone="UTC").grid == ("2025-01-20T00:00", 3600, hours)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
        ('<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "save it as xlsx"),
        ("<A><Reason><text>No matching data</text></Reason></A>", "No matching data"),
        (a44(("A03", "PT60M", [(5, 1)])), "position 5"),
        (a44(("A03", "PT1S", [(1, 1)])).replace("2025-01-20T04", "2125-01-20T04"), "too large"),
        (a44()[:-5], "well-formed"),
        ('{"error": true, "reason": "bad latitude"}', "bad latitude"),
        ('{"unix_seconds": [1737331200], "price": [1, 2]}', "differ in length"),
        ("[" * 100_000, "not valid JSON"),
        (b"PAR1 cut short", "not a readable Parquet"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0 cut short", "not a readable xlsx or xls"),
        (gzip.compress(b"time,price", mtime=0)[:-5], "not a readable"),
        ('{"a": [{"b": 1}, {"b": 2}]}', "found no table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not CSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_file_is_refused_with_the_cause(convert, contents, cause):
    with pytest.raises(InputError, match=cause):
        convert(contents)


def web_page(*rows):
    return "<tr>".join(["<!DOCTYPE html><meta charset=utf-8><table><tr><td>Menu</table><table>", *rows])


def test_a_table_in_a_web_page_is_read_as_nord_pool_saves_it(convert):
    rows = (
        f"<td>13-07-2024</td><td>{h:02}&nbsp;-&nbsp;{h + 1:02}</td><td>9,5</td><td>{h},25</td>"
        for h in range(23)
    )
    page = web_page("<td colspan=4>Elspot Prices in EUR/MWh", "<td><td>Hours<td>SYS<td><b>FI</b>", *rows)
    read = convert(page, market="FI")
    assert read.grid == ("2024-07-12T22:00", 3600, [hour + 0.25 for hour in range(23)])
    assert read.reading.unit == "EUR/MWh"


def test_merged_cells_of_a_web_page_move_no_value_to_another_column(convert):
    rows = [f"<td>{hour}:00<td>{hour}<td>900" for hour in range(3)]
    page = web_page("<th>date<th>time<th>price<th>load", f"<td rowspan=3>2024-07-13{rows[0]}", *rows[1:])
    read = convert(page, timezone="UTC")
    assert (read.prices, read.covariates) == ([0, 1, 2], {"load": [900] * 3})


@pytest.mark.parametrize(
    ("row", "cause"),
    [("<td>Please sign in", "web page without a table"), ("<td colspan=9999 rowspan=9999>", "too large")],
)
def test_a_web_page_without_prices_is_named_as_one(convert, row, cause):
    with pytest.raises(InputError, match=cause):
        convert(web_page(row), timezone="UTC")
