"""Files of covariates: used by default, named by the user, or refused; and forecast runs."""

import re

import pytest

from spotcast.app.files import read_files
from spotcast.app.files.series import to_table, to_tables
from spotcast.model.errors import InputError

QUARTERS = [f"{minutes // 60:02}:{minutes % 60:02}" for minutes in range(0, 1441, 15)]


def table(*headers, base=0):
    """Column n holds base + n."""
    cells = ",".join(str(base + n) for n in range(1, len(headers) + 1))
    return [",".join(["time", *headers]), *(f"2025-01-20T0{hour}:00Z,{cells}" for hour in range(3))]


def disclosure(kind, menu, value):
    header = ["ID", "数据类型", "数据地区", "数据所属菜单", "日期", "更新时间", *QUARTERS]
    rows = [[f"{d}7", kind, "汇总", f"某省数据-{menu}", f"2026-03-{d}", f"Mon Mar {d}", ""] for d in (20, 21)]
    return [",".join(header), *(",".join(row + [str(value)] * 96) for row in rows)]


def firsts(read):
    return {name: values[0] for name, values in read.covariates.items()}


def cure(error):
    return re.search("`covariates=([^`]+)`", str(error.value))[1]


def test_chinese_disclosure_files_are_covariates_and_their_outturns_are_not(convert):
    price = disclosure("统一结算点电价", "日前出清发布", 300)
    menus = {
        "load": "短期系统负荷预测",
        "wind": "统调风电功率预测",
        "solar": "统调光电功率预测",
        "tie_line": "受电计划",
    }
    files = [disclosure("出清发布电力(MW)", menu, at) for at, menu in enumerate(menus.values())]
    assert firsts(convert(price, *files, market="CN")) == {name: at for at, name in enumerate(menus)}
    with pytest.raises(InputError, match="file2: nothing in it is used"):
        convert(price, disclosure("实际发布电力(MW)", "实际系统负荷", 1), market="CN")


def test_ercots_forecasts_at_bid_close_are_covariates(convert):
    whole = [
        "ERCOT (WIND_STWPF_BIDCLOSE)",
        "ERCOT (SOLAR_COPHSL_BIDCLOSE)",
        "ERCOT (RTLOAD)",
        "ERCOT (WIND_RTI)",
    ]
    assert firsts(convert(table("HB_WEST (DALMP)", *whole), market="US-ERCOT")) == {"wind": 2, "solar": 3}
    parts = table("HB_WEST (DALMP)", "GR_WEST (WIND_STWPF_BIDCLOSE)", "GR_SOUTH (WIND_STWPF_BIDCLOSE)")
    assert list(convert(parts).covariates) == ["gr_south_wind_stwpf_bidclose", "gr_west_wind_stwpf_bidclose"]


@pytest.mark.parametrize(
    ("other", "added"),
    [
        (table("value", base=10), {"file2": 11}),
        (table("Outage (MW)", "Nuclear", base=10), {"outage": 11, "nuclear": 12}),
        (table("gas price", base=10), {"gas_price": 11}),
        (table("France [€/MWh]", base=10), {"france": 11}),
    ],
)
def test_a_file_that_contributes_nothing_is_an_error_whose_cure_works(convert, other, added):
    files = table("price", "load"), other
    with pytest.raises(InputError, match="file2: nothing in it is used") as error:
        convert(*files, market="BE")
    assert firsts(convert(*files, market="BE", covariates=cure(error))) == {"load": 2, **added}
    assert convert(*files, market="BE", covariates="none").covariates == {}


def test_two_series_with_one_name_are_told_apart(convert):
    files = table("price", "load"), table("wind", base=10), table("solar", "wind", base=20)
    with pytest.raises(InputError, match="both called 'wind'") as error:
        convert(*files)
    expected = {"load": 2, "solar": 21, "wind_file2": 11, "wind_file3": 22}
    assert firsts(convert(*files, covariates=cure(error))) == expected
    assert firsts(convert(*files[:2], files[1])) == {"load": 2, "wind": 11}


@pytest.mark.parametrize(
    "asked",
    [
        'wind=file2,load="System demand, total"',
        "wind=file2:value, load=system demand total",
        {"wind": "file2", "load": "System demand, total"},
    ],
)
def test_a_file_or_a_column_can_be_given_a_name(convert, asked):
    read = convert(table("price", '"System demand, total"'), table("value", base=10), covariates=asked)
    assert firsts(read) == {"load": 2, "wind": 11}


def test_a_named_file_is_not_taken_for_the_price(convert):
    read = convert(table("price", base=10), table("price"), covariates="neighbour=file1")
    assert (read.prices[0], firsts(read)) == (1, {"neighbour": 11})
    assert [series.nature for series in read.reading.covariates] == ["price"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [("x=file2", "Write x=file2:a"), ("price=file2", "expected a name"), ("x=file9", "no column or file")],
)
def test_an_unclear_name_is_refused(convert, asked, cause):
    with pytest.raises(InputError, match=cause):
        convert(table("price"), table("a", "b"), covariates=asked)


def runs(header, *issued):
    rows = [f"2025-01-20T0{h}:00Z,{at},{h},{10 * n + h}" for n, at in enumerate(issued) for h in range(3)]
    return [("runs.csv", "\n".join([f"time,{header},price,wind", *rows]).encode())]


@pytest.mark.parametrize(
    ("header", "early", "late", "times"),
    [
        ("issued_at", "2025-01-19T06:00Z", "2025-01-19T18:00Z", (6, 18)),
        ("issued_at", "19.01.2025 07:00", "19.01.2025 19:00", (6, 18)),
        ("Issue time (UTC)", "2025-01-19 06:00", "2025-01-19 18:00", (6, 18)),
        ("publishTime", "2025-01-19T06:00Z", "2025-01-19T18:00Z", (6, 18)),
        ("issued", "2025-01-18", "2025-01-19", (-1 - 1 / 3600, 23 - 1 / 3600)),
    ],
)
def test_each_forecast_run_is_a_series_of_its_own(header, early, late, times):
    reading = read_files(runs(header, late, early), market="DE-LU")
    issued = [round(1737244800 + 3600 * hours) for hours in times]
    assert [(run.name, run.issued_at, run.values[0]) for run in reading.covariates] == [
        ("wind", issued[0], 10),
        ("wind", issued[1], 0),
    ]
    assert [series.issued_at for series in reading.prices] == [None]
    assert to_table(reading).covariates.tolist() == [[0, 1, 2]]
    assert {at: table.names for at, table in to_tables(reading).items()} == {None: ()} | dict.fromkeys(
        issued, ("wind",)
    )


def test_a_row_without_a_time_of_issue_is_an_observation_and_a_faulty_one_an_error():
    reading = read_files(runs("issued_at", "", "2025-01-19T06:00Z"))
    assert [run.issued_at for run in reading.covariates] == [None, 1737266400]
    with pytest.raises(InputError, match="line 5: 'morning'"):
        read_files(runs("issued_at", "2025-01-19T06:00Z", "morning"))


def test_a_forecast_from_an_earlier_origin_ignores_later_runs():
    query = read_files(runs("issued_at", "2025-01-19T06:00Z")).query("2025-01-19T00:00Z")
    assert query.as_of == query.origin == 1737244800


def test_somebodys_forecast_of_the_price_keeps_its_runs():
    reading = read_files(runs("issued_at", "2025-01-19T06:00Z", "2025-01-19T18:00Z"), is_forecast=True)
    assert [run.issued_at for run in reading.prices] == [1737266400, 1737309600]


@pytest.mark.parametrize("header", ["hydro", "Hydro forecast (MW)", "水电预测"])
def test_a_forecast_of_hydro_power_is_used_and_its_outturn_is_not(convert, header):
    rows = (f"2024-07-13T0{hour}:00Z,50,{hour},9" for hour in range(3))
    assert convert([f"time,price,{header},actual hydro", *rows]).covariates == {"hydro": [0, 1, 2]}


@pytest.mark.parametrize(
    ("header", "issued", "cause"),
    [
        ("issued_at", "9999-12-31 00:00", "times must lie in the years"),
        ("issued_at", "0001-01-01 00:00", "times must lie in the years"),
        ("published Europe/Nowhere", "2025-01-19 06:00", "unknown time zone 'Europe/Nowhere'"),
    ],
)
def test_a_time_of_issue_that_no_clock_can_read_is_refused_with_the_cause(header, issued, cause):
    with pytest.raises(InputError, match=cause):
        read_files(runs(header, issued, "2025-01-19 07:00"), market="DE-LU")
