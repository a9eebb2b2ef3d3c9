"""GET /forecast/{market}, against loopback sources."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import pairwise

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import TypeAdapter

from spotcast.app.api.routes.live import LiveResponse
from spotcast.app.live import markets, open_meteo
from spotcast.app.live.markets import LiveMarkets
from spotcast.app.live.subscriptions import published_until
from spotcast.app.settings import Settings
from spotcast.app.zones import ZONES
from spotcast.model.data.align import align
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, HOUR
from tests.app.live.calls import codes, get, seconds
from tests.sources import LAGS, SEA_WIND, WEATHER_KEPT, grid, midnight_in, points_of, price, radiation, wind
from tests.waiting import wait_until

KEY = "k3y-that-must-stay-secret"


@pytest.mark.parametrize(("market", "step"), [("DE-LU", 900), ("ch", 3600)])
def test_known_prices_from_now_are_followed_by_the_forecast(client, sources, market, step):
    before = time.time()
    response = client.get(f"/forecast/{market}?horizon=24")
    answer = TypeAdapter(LiveResponse).validate_json(response.content, strict=True, extra="forbid")
    starts = [seconds(row["start"]) for row in answer["forecast"]]
    assert before - step < starts[0] <= time.time()
    assert starts == list(range(starts[0], sources.priced_until + 24 * step, step))
    assert [row["known"] for row in answer["forecast"]] == [start < sources.priced_until for start in starts]
    for start, row in zip(starts, answer["forecast"][:-24], strict=False):
        assert {row["price"], row["mean"], *row["quantiles"].values()} == {price(start)}
    assert all(row["quantiles"]["0.1"] < row["quantiles"]["0.9"] for row in answer["forecast"][-24:])
    assert (answer["unit"], answer["warnings"]) == ("EUR/MWh", [])
    assert answer["inputs"]["price"].used == 84 * DAY // step
    assert answer["inputs"]["wind_speed"].used > WEATHER_KEPT * DAY // step
    assert "SMARD.de" in answer["attribution"][0]
    assert "Open-Meteo.com" in response.headers["Spotcast-Attribution"]


@pytest.mark.parametrize("days", [0, 1, 2])
def test_tomorrow_is_one_local_day_with_any_published_prices(client, sources, days):
    sources.priced_until = midnight_in(days)
    answer = get(client, origin="tomorrow", horizon="P1D")
    starts = [seconds(row["start"]) for row in answer["forecast"]]
    assert starts == list(range(midnight_in(1), midnight_in(2), 900))
    assert {row["known"] for row in answer["forecast"]} == {days == 2}
    assert ([row["price"] for row in answer["forecast"]] == list(map(price, starts))) == (days == 2)
    assert [warning["code"] for warning in answer["warnings"]].count("stale_prices") == (days == 0)
    assert client.get("/forecast/DE-LU?origin=2025-01-01").status_code == 422


def test_every_european_preset_is_live_and_no_other(client, sources):
    assert set(ZONES) <= {name for name, market in PRESETS.items() if market.timezone.startswith("Europe")}
    response = client.get("/forecast/AU-TAS1")
    assert response.status_code == 404
    assert "DE-LU" in response.text
    assert client.get("/forecast/NL?url=http://127.0.0.1").status_code == 422
    assert sources.requests == []


def test_nothing_is_contacted_or_written_until_a_live_market_is_asked_for(client, sources):
    for path in ("/health", "/markets", "/models", "/openapi.json"):
        assert client.get(path).is_success
    assert (sources.requests, sources.cache.exists()) == ([], False)


@pytest.mark.parametrize("km_h", [False, True])
def test_weather_lands_on_the_right_hour_in_metres_a_second(sources, km_h):
    async def snapshot():
        live = LiveMarkets(Settings())
        try:
            return await live.snapshot(ZONES["DE-LU"])
        finally:
            await live.close()

    sources.always_km_h = km_h
    query = asyncio.run(snapshot()).query
    window = align(query.market, query.prices, query.covariates, HOUR).window(midnight_in(2), 24, 192)
    rows = dict(zip(window.names, window.covariates, strict=True))
    hours = midnight_in(2) + HOUR * np.arange(-24, 192)
    assert_allclose(rows["radiation"], [radiation(hour) for hour in hours])
    assert_allclose(rows["wind_speed"], [(wind(hour) + wind(hour + HOUR)) / 2 for hour in hours], atol=1e-3)
    assert_allclose(rows["wind_speed_offshore"], rows["wind_speed"] + SEA_WIND, atol=1e-3)
    for zone, at_sea in (("CZ", 0), ("DK1", 2 / 5)):
        theirs = [(wind(hour) + wind(hour + HOUR)) / 2 + at_sea * SEA_WIND for hour in hours - LAGS[zone]]
        assert_allclose(rows[f"wind_speed_{zone}"], theirs, atol=1e-3)


def test_history_may_change_from_hours_to_quarter_hours(client, sources):
    sources.quarters_from = midnight_in(-3)
    answer = get(client)
    assert (answer["step"], answer["inputs"]["price"]) == ("PT15M", {"used": 8064, "filled": 0, "masked": 0})


def test_load_is_shared_by_country_and_a_proxy_is_named(client, sources):
    sources.priced_until = midnight_in(1)
    answer = get(client, "DK1")
    assert all(answer["inputs"][name]["used"] > 8000 for name in ("load", "load_DE-LU", "load_FR", "load_PL"))
    assert set(codes(answer)) == {"grid_proxy"}
    get(client, "DK2")
    asked = [
        (each["country"], each["production_type"], each["forecast_type"]) for each in sources.asked("grid")
    ]
    assert sorted(asked) == [
        (country, "load", "day-ahead") for country in ("at", "cz", "de", "dk", "fr", "pl")
    ]


def test_load_that_ends_with_the_prices_is_left_out_and_taken_up_once_it_is_published(client, sources, wait):
    sources.priced_until = sources.grid_until = midnight_in(1)
    answer = get(client)
    assert ("load" in answer["inputs"], answer["warnings"]) == (False, [])
    sources.grid_until = midnight_in(2)
    wait(HOUR)
    assert "load" in get(client)["inputs"]


def test_a_load_of_zeros_is_not_published_yet(client, sources, wait, monkeypatch):
    sources.priced_until = midnight_in(1)
    with monkeypatch.context() as patch:
        patch.setattr("tests.sources.grid", lambda kind, at: grid(kind, at) * (at < midnight_in(1)))
        answer = get(client)
    assert ("load" in answer["inputs"], answer["warnings"]) == (False, [])
    wait(HOUR)
    assert get(client)["inputs"]["load"]["used"]


@pytest.mark.parametrize("kept", [False, True])
def test_a_weather_variable_that_is_null_is_named(client, sources, wait, kept):
    if kept:
        assert "no_weather" not in codes(get(client, "PT"))
        wait(HOUR)
    sources.null_variables = {"wind_speed_100m"}
    assert "no wind_speed, wind_speed_ES, wind_speed_FR for" in codes(get(client, "PT"))["no_weather"]


def test_a_hole_among_known_prices_is_forecast_and_marked(client, sources):
    hole = midnight_in(1) + 5 * HOUR
    sources.holes = {hole}
    rows = {seconds(row["start"]): row for row in get(client)["forecast"]}
    assert [start for start in rows if not rows[start]["known"] and start < midnight_in(2)] == [hole]
    assert np.isfinite(rows[hole]["price"])
    assert rows[hole + 900]["price"] == price(hole + 900)


def test_an_hour_that_is_partly_known_is_not_marked_known(client, sources):
    sources.priced_until = midnight_in(1) + 2700
    answer = get(client, step=60)
    rows = {seconds(row["start"]): row for row in answer["forecast"]}
    last = midnight_in(1) - HOUR
    assert (rows[last]["known"], rows[last + HOUR]["known"]) == (True, False)
    assert rows[last]["price"] == pytest.approx(np.mean([price(last + 900 * n) for n in range(4)]))
    assert "partly_known" in codes(answer)


def test_a_price_once_seen_is_never_replaced_by_a_forecast(client, sources, wait):
    known = [row for row in get(client)["forecast"] if row["known"]]
    sources.priced_until = midnight_in(0)
    wait(4 * HOUR)
    assert [row for row in get(client)["forecast"] if row["known"]][-90:] == known[-90:]
    assert len(sources.asked("prices")) == 2


def test_new_prices_are_picked_up_within_minutes_once_they_are_due(client, sources, wait):
    sources.priced_until = midnight_in(0)
    answer = get(client, step=60, horizon=5)
    assert [row["known"] for row in answer["forecast"]] == [False] * 5
    assert seconds(answer["forecast"][0]["start"]) > time.time() - HOUR - 60
    sources.priced_until = midnight_in(2)
    wait(601)
    assert get(client)["forecast"][0]["known"]


def test_tomorrow_is_expected_from_a_quarter_to_one():
    assert published_until(seconds("2026-03-29T12:44+02:00")) == seconds("2026-03-30T00:00+02:00")
    assert published_until(seconds("2026-03-29T12:45+02:00")) == seconds("2026-03-31T00:00+02:00")


def test_a_stalled_feed_is_bridged_with_a_warning_and_then_refused(client, sources):
    sources.priced_until = int(time.time()) // HOUR * HOUR - 30 * HOUR
    assert "stale_prices" in codes(get(client))
    refusal = client.get("/forecast/DE-LU?horizon=P7D").text
    assert "the source has stalled" in refusal
    assert "`horizon=P6D` can still be given" in refusal
    assert "stale_prices" in codes(client.get("/forecast/DE-LU?horizon=P6D").json())
    sources.priced_until = midnight_in(-3)
    response = client.get("/forecast/NL")
    assert (response.status_code, "too long ago" in response.text) == (503, True)


FAULTS = [
    404,
    422,
    500,
    (302, {"Location": "/elsewhere"}),
    b"<html>maintenance</html>",
    b"[]",
    b'{"unix_seconds": null, "price": null}',
    b'{"unix_seconds": [1790000100, 1790001000], "price": [1]}',
    b'{"unix_seconds": [1790000100, 1790000100], "price": [1, 2]}',
    b'{"unix_seconds": [4102444800, 4102448400], "price": [1, 2]}',
    b'{"unix_seconds": [99999999999999999999], "price": [1]}',
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: str(fault)[:30])
def test_without_prices_the_503_names_the_source(client, sources, fault):
    sources.faults = dict.fromkeys(("prices", "weather"), fault)
    for _ in range(2):
        response = client.get("/forecast/DE-LU")
        assert (response.status_code, "Energy-Charts" in response.text) == (503, True)
        assert 0 < int(response.headers["Retry-After"]) <= 60
    assert len(sources.asked("prices")) == 1


def test_too_few_prices_are_the_sources_fault_not_the_callers(client, sources):
    sources.faults["prices"] = b'{"unix_seconds": [%d], "price": [1]}' % midnight_in(1)
    response = client.get("/forecast/DE-LU")
    assert (response.status_code, "Energy-Charts" in response.text) == (503, True)


def test_the_last_good_data_is_served_with_its_age_up_to_a_limit(client, sources, wait):
    good = get(client)
    sources.faults = dict.fromkeys(("prices", "weather", "grid"), 500)
    wait(5 * HOUR)
    stale = get(client)
    assert stale["forecast"][-100:] == good["forecast"][-100:]
    assert [(s["data"], s["age_seconds"] // HOUR, s["stale"]) for s in stale["sources"]] == [
        ("prices", 5, True),
        ("weather", 5, True),
    ]
    assert "5.0 hours ago" in codes(stale)["stale_data"]
    headers = client.get("/forecast/DE-LU?format=evcc").headers
    assert headers["Spotcast-Warnings"] == "stale_data"
    assert int(headers["Spotcast-Data-Age"].split(",")[0].removeprefix("prices=")) // HOUR == 5

    wait(20 * HOUR)
    answer = get(client)
    assert (list(answer["inputs"]), "Open-Meteo" in codes(answer)["no_weather"]) == (["price"], True)
    wait(24 * HOUR)
    assert client.get("/forecast/DE-LU").status_code == 503
    sources.faults = {}
    wait(61)
    assert wait_until(lambda: client.get("/forecast/DE-LU").is_success, seconds=300)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_request_to_that_service(client, sources, as_date):
    before = time.time()
    sources.faults["prices"] = 429, {"Retry-After": formatdate(before + 900) if as_date else 900}
    for market in ("DE-LU", "DE-LU", "FR"):
        response = client.get(f"/forecast/{market}")
        assert response.status_code == 503
        assert 898 - (time.time() - before) <= int(response.headers["Retry-After"]) <= 900
    assert len(sources.asked("prices")) == 1


def test_a_restricted_or_deprecated_source_is_reported(client, sources):
    sources.licence, sources.deprecated = "Für private Zwecke\r\nonly", True
    response = client.get("/forecast/SI")
    assert set(codes(response.json())) == {"restricted_licence", "source_deprecated"}
    assert "F%C3%BCr private Zwecke%0D%0Aonly" in response.headers["Spotcast-Attribution"]


def test_weather_that_hangs_is_not_waited_for(client, sources, monkeypatch):
    monkeypatch.setattr(markets, "_COLD_WAIT", 0.1)
    sources.faults["weather"] = "hang"
    answer = wait_until(
        lambda: (response := client.get("/forecast/FR")).is_success and response.json(), seconds=300
    )
    assert "it has not answered yet" in codes(answer)["no_weather"]


def test_a_missing_certificate_file_is_a_503_that_names_the_variable(client, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    response = client.get("/forecast/DE-LU")
    assert (response.status_code, "SSL_CERT_FILE" in response.text) == (503, True)


def test_a_key_selects_the_customer_hosts():
    settings = Settings(open_meteo_url=None, open_meteo_archive_url=None, open_meteo_key=KEY)
    hosts = open_meteo.source(settings), open_meteo.archive(settings)
    assert [source.url for source in hosts] == [
        "https://customer-api.open-meteo.com",
        "https://customer-previous-runs-api.open-meteo.com",
    ]
    assert KEY not in repr((hosts, settings))


def test_workers_share_downloads_and_limits_and_keep_the_key(start_server, sources, wait):
    # A burst of four, and no more while the test runs.
    variables = {"SPOTCAST_ENERGY_CHARTS_PER_MINUTE": "0.05", "SPOTCAST_OPEN_METEO_KEY": KEY}
    replies = []

    def call(market):
        # A new connection each, so that both workers take some.
        url = f"http://127.0.0.1:{server.port}/forecast/{market}?horizon=4"
        replies.append(response := httpx.get(url, timeout=None, trust_env=False, verify=False))
        return response

    def outcome(market):
        """Asks again where the service gave up waiting, as it may on a busy machine."""
        return wait_until(
            lambda: "not answered yet" not in (response := call(market)).text and response, seconds=300
        )

    with (
        start_server("--workers", 2, **sources.variables | variables) as server,
        ThreadPoolExecutor(18) as pool,
    ):
        assert sources.requests == []
        sources.delay = 0.2
        zones = ["AT", "BE", "CZ", "HU", "NL", "SI"] * 3
        answers = list(pool.map(outcome, zones))
        outcomes = {(zone, answer.status_code) for zone, answer in zip(zones, answers, strict=True)}
        served = sorted(zone for zone, status in outcomes if status == 200)
        assert sorted(status for _, status in outcomes) == [200] * 4 + [503] * 2
        assert sorted(asked["bzn"] for asked in sources.asked("prices")) == served
        assert all("rate limit" in answer.text for answer in answers if answer.status_code == 503)
        wait_until(lambda: "no_weather" not in "".join(outcome(zone).text for zone in served), seconds=300)
        points = [point for asked in sources.asked("weather") for point in points_of(asked)]
        twice = {point for point in points if points.count(point) > 1}
        assert twice <= set(ZONES["BE"].sea)  # NL has that point too
        assert sources.asked("grid") == []

        sources.faults["weather"] = 400
        wait(2 * HOUR)
        assert "400" in codes(outcome(served[0]).json())["stale_data"]
    assert {asked["apikey"] for asked in sources.asked("weather")} == {KEY}
    assert "No new weather" in server.log.read_text()
    seen = [server.log.read_text(), *(f"{reply.headers.raw}{reply.text}" for reply in replies)]
    seen += [path.read_bytes().decode("latin-1") for path in sources.cache.iterdir()]
    assert not any(KEY in text for text in seen)


def test_consumers_get_the_whole_of_today_where_they_need_it(client):
    eos = get(client, format="eos")
    assert (seconds(eos["start_datetime"]), eos["interval"]) == (midnight_in(0), "1 hour")
    first_hour = np.mean([price(midnight_in(0) + 900 * n) for n in range(4)])
    assert eos["elecprice_marketprice_wh"][0] == pytest.approx(first_hour / 1e6)

    response = client.get("/forecast/DE-LU?format=home-assistant&horizon=P7D&surcharge=0.1234&tax=0.19")
    sensor = response.json()
    assert len(response.content) < 16_000
    assert (seconds(sensor["start"]), seconds(sensor["known_until"])) == (midnight_in(0), midnight_in(2))
    assert len(sensor["prices"]) * sensor["step_seconds"] == midnight_in(9) - midnight_in(0)

    days = get(client, format="predbat")
    for name, day in (("raw_today", 0), ("raw_tomorrow", 1)):
        edges = [(seconds(slot["start"]), seconds(slot["end"])) for slot in days[name]]
        assert edges == list(pairwise(range(midnight_in(day), midnight_in(day + 1) + 1, 1800)))
    assert client.get("/forecast/DE-LU?format=predbat&step=15&tax=0.19").status_code == 422
