"""`spotcast fetch`, against loopback sources."""

import asyncio
import csv
import time
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from spotcast.app.cli.main import cli
from spotcast.app.cli.messages import as_flags
from spotcast.app.files import read_files
from spotcast.app.files.series import to_table
from spotcast.app.live import history
from spotcast.app.zones import ZONES
from spotcast.model.data.kinds import letters_of
from tests.app.live.calls import get
from tests.sources import SEA_WIND, grid, midnight, midnight_in, price, radiation, wind


def fetch(*arguments):
    return CliRunner().invoke(cli, ["fetch", *map(str, arguments)])


@pytest.mark.parametrize("name", ["de.csv", "de.parquet"])
def test_the_table_spans_the_change_of_step_and_reads_back_for_training(sources, tmp_path, name):
    span = "--from", "2025-09-28", "--to", "2025-10-27"
    result = fetch("de-lu", *span, "--wind-solar", "--out", tmp_path / name)
    assert result.exit_code == 0, result.exception
    assert "SMARD.de" in result.stderr
    assert "Open-Meteo.com" in result.stderr
    table = to_table(read_files([tmp_path / name], market="DE-LU"))
    assert (table.start, table.end) == (midnight(date(2025, 9, 28)), midnight(date(2025, 10, 28)))
    times = np.arange(table.start, table.end, 900)
    hours, columns = times - times % 3600, dict(zip(table.names, table.covariates, strict=True))
    assert_allclose(table.prices, [price(t) for t in np.where(times < sources.quarters_from, hours, times)])
    assert_allclose(columns["wind"], [grid("wind_onshore", t) + grid("wind_offshore", t) for t in times])
    assert_allclose(columns["radiation"][:-24], [radiation(hour) for hour in hours[:-24]])
    assert_allclose(
        columns["wind_speed_offshore"][:-24], [wind(t + 450) + SEA_WIND for t in times[:-24]], atol=0.01
    )
    assert set(map(letters_of, columns)) == {
        *map(letters_of, ZONES["DE-LU"].covariate_names()),
        "wind",
        "solar",
    }
    variables = {variable for asked in sources.asked("weather") for variable in asked["hourly"].split(",")}
    assert all(variable.endswith("_previous_day2") for variable in variables)


def test_years_are_joined_without_a_seam_and_weather_starts_with_its_archive(sources, tmp_path):
    out = tmp_path / "ch.csv"
    result = fetch("CH", "--from", "2022-12-01", "--to", "2024-01-10", "--no-grid", "--out", out)
    assert "no archived weather forecasts before 2024-01-01" in result.stderr
    rows = list(csv.DictReader(out.read_text().splitlines()))
    times = [int(datetime.fromisoformat(row["time"]).timestamp()) for row in rows]
    assert times == list(range(midnight(date(2022, 12, 1)), midnight(date(2024, 1, 11)), 3600))
    assert [float(row["price"]) for row in rows] == [price(t) for t in times]
    assert next(row["time"] for row in rows if row["temperature"]) == "2024-01-01T00:00:00Z"
    assert (len(sources.asked("prices")), sources.asked("grid")) == (2, [])


def test_the_archives_wind_begins_six_weeks_after_its_other_weather(sources, tmp_path):
    out = tmp_path / "pt.csv"
    result = fetch("PT", "--from", "2024-02-01", "--to", "2024-02-20", "--no-grid", "--out", out)
    assert "no archived wind speed forecasts before 2024-02-15" in result.stderr
    assert "no archived weather" not in result.stderr
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert rows[0]["temperature"]
    for name in ("wind_speed", "wind_speed_FR"):
        assert next(row["time"] for row in rows if row[name]) == "2024-02-15T00:00:00Z"


def test_a_429_is_waited_out_and_a_404_leaves_the_column_out(sources, tmp_path, monkeypatch, wait):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)
        wait(seconds)
        sources.faults = {"grid": 404}

    monkeypatch.setattr(history, "asyncio", SimpleNamespace(run=asyncio.run, sleep=sleep))
    sources.faults["prices"] = 429, {"Retry-After": 300}
    out, before = tmp_path / "dk.csv", time.time()
    result = fetch(
        "DK1", "--from", "2025-11-01", "--to", "2025-11-02", "--hourly", "--no-weather", "--out", out
    )
    assert 300 - (time.time() - before) <= sum(waits) <= 300
    assert "has no load" in result.stderr
    lines = out.read_text().splitlines()
    assert (lines[0], len(lines), len(sources.asked("prices"))) == ("time,price", 49, 2)


def test_a_failure_names_the_source_keeps_the_key_and_leaves_the_old_file(sources, tmp_path, monkeypatch):
    monkeypatch.setenv("SPOTCAST_OPEN_METEO_KEY", "s3cret")
    sources.faults["weather"] = 401
    (out := tmp_path / "old.csv").write_text("old")
    result = fetch("FR", "--from", "2025-11-01", "--to", "2025-11-02", "--out", out)
    assert (
        as_flags(str(result.exception))
        == "Open-Meteo: it answered 401 Unauthorized. --no-weather does without"
    )
    assert (out.read_text(), "s3cret" in result.output) == ("old", False)


@pytest.mark.parametrize(
    ("market", "first", "name", "cause"),
    [
        ("CN", "2025-01-01", "a.csv", "no live data"),
        ("FR", "2014-12-31", "a.csv", "--from: expected a day from 2015-01-01"),
        ("FR", "2199-01-01", "a.csv", "--from: expected a day from"),
        ("FR", "2025-01-01", "a.xlsx", "--out"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(sources, tmp_path, market, first, name, cause):
    assert cause in str(fetch(market, "--from", first, "--out", tmp_path / name).exception)
    assert sources.requests == []


@pytest.mark.parametrize("market", ["NL", "FR", "PT", "IT-Centre-North", "SE4"])
def test_a_table_is_read_back_with_the_covariates_of_a_live_answer(client, sources, tmp_path, market):
    sources.priced_until, out = midnight_in(1), tmp_path / "table.csv"
    assert fetch(market, "--from", datetime.now(UTC).date() - timedelta(3), "--out", out).exit_code == 0
    served = set(map(letters_of, get(client, market)["inputs"]))
    assert served == {"price", *map(letters_of, ZONES[market].covariate_names())}
    for clock in ({"market": market}, {"timezone": ZONES[market].market.timezone}):
        assert {"price", *map(letters_of, to_table(read_files([out], **clock)).names)} == served
