"""What is downloaded again, and when an answer is computed again."""

import gc
import shutil
import time
import weakref

import pytest
from fastapi.testclient import TestClient

from spotcast.app.api.main import create_app
from spotcast.app.api.routes import live as route
from spotcast.app.settings import read_settings
from spotcast.app.zones import ZONES
from spotcast.model.data.series import DAY, HOUR, QUARTER
from spotcast.model.errors import InputError
from tests import sources as stand_in
from tests.app.live.calls import codes, get, seconds
from tests.sources import midnight_in, open_meteo_refusal, points_of
from tests.waiting import wait_until


@pytest.fixture
def clock(monkeypatch):
    """`clock(time)` stops the clock there."""
    return lambda at: monkeypatch.setattr(time, "time", lambda: at)


def test_only_the_recent_weather_is_downloaded_again_and_its_history_is_kept(
    client, sources, wait, monkeypatch
):
    first = get(client)["inputs"]["wind_speed_NL"]
    assert first["masked"] > 19 * DAY // QUARTER  # the oldest weeks are null
    monkeypatch.setattr(stand_in, "WEATHER_KEPT", 0)
    for away in (HOUR, 3 * DAY):
        wait(away)
        assert get(client)["inputs"]["wind_speed_NL"] == first
    assert [asked["past_days"] for asked in sources.asked("weather")] == ["85", "2", "5"]


def test_a_zone_downloads_only_the_weather_that_no_other_has(client, sources):
    get(client, "ES")
    get(client, "PT")
    get(client, "FR")
    iberia, rest = map(points_of, sources.asked("weather"))
    assert {*ZONES["PT"].land, *ZONES["FR"].sea} < set(iberia)
    assert set(iberia).isdisjoint(rest)


@pytest.mark.parametrize(
    ("reason", "cause", "pause"),
    [
        ("Minutely API request limit exceeded. Please try again in one minute.", "for the minute", 60),
        ("Hourly API request limit exceeded. Please try again in the next hour.", "for the hour", 41 * 60),
        ("Daily API request limit exceeded. Please try again tomorrow.", "for the day", DAY - 19 * 60),
        ("The supplied API key is invalid.", "refused the key", 60),
    ],
)
def test_open_meteo_is_left_alone_for_as_long_as_its_refusal_says(
    client, sources, clock, caplog, reason, cause, pause
):
    clock(began := time.time() // DAY * DAY + 20 * 60)
    sources.faults["weather"] = open_meteo_refusal(reason)
    assert cause in codes(get(client, "PT"))["no_weather"]
    assert cause in caplog.text
    sources.faults = {}
    clock(began + pause - 45)  # beyond the longest that a caller waits here
    assert cause in codes(get(client, "FI"))["no_weather"]
    assert len(sources.asked("weather")) == 1
    clock(began + pause + 1)
    assert "no_weather" not in codes(get(client, "PT"))


def test_an_answer_is_computed_again_only_for_new_inputs_options_or_a_new_step(
    client, sources, clock, monkeypatch
):
    computed, answer = [], route.answer
    monkeypatch.setattr(route, "answer", lambda *given, **more: computed.append(1) or answer(*given, **more))
    clock(began := midnight_in(0) + 15 * HOUR)
    first = get(client)
    clock(began + QUARTER - 1)
    again = get(client)
    assert (again["forecast"], again["sources"][0]["age_seconds"], len(computed)) == (
        first["forecast"],
        899,
        1,
    )
    assert get(client, tax=0.2)["forecast"][0]["price"] == pytest.approx(1.2 * first["forecast"][0]["price"])

    clock(began + QUARTER)
    assert seconds(get(client)["forecast"][0]["start"]) == began + QUARTER
    clock(began + 54 * 60)
    before = get(client)
    monkeypatch.setattr(stand_in, "wind", lambda at: 1 + at % 5)
    clock(began + 56 * 60)
    after = get(client)
    assert after["forecast"][0] == before["forecast"][0]
    assert after["forecast"][-1]["price"] != before["forecast"][-1]["price"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_kept_answer_has_the_columns_that_each_caller_asks_for(client, clock, order):
    clock(midnight_in(0) + 15 * HOUR)
    for options in [{}, {"export_factor": 1}][::order]:
        assert ("export" in get(client, **options)["forecast"][0]) == bool(options)


def test_a_kept_answer_does_not_keep_a_replaced_model(sources, forecaster, tmp_path, monkeypatch):
    own = shutil.copytree(forecaster.bundle_for(QUARTER).path, tmp_path / "models" / "PT")
    monkeypatch.setenv("SPOTCAST_MODELS", str(own.parent))
    with TestClient(app := create_app(forecaster)) as client:
        get(client, "PT")
        replaced = weakref.ref(app.state.service.forecaster)
        shutil.rmtree(own)
        wait_until(lambda: app.state.service.forecaster is not replaced())
        get(client, "PT")
        gc.collect()
        assert replaced() is None


def test_warm_markets_are_downloaded_before_anyone_asks_and_outlast_a_restart(
    sources, forecaster, monkeypatch
):
    monkeypatch.setenv("SPOTCAST_WARM_MARKETS", "pt, fi")
    with TestClient(create_app(forecaster)) as client:
        wait_until(lambda: len(sources.asked("weather")) == len(sources.asked("prices")) == 2, seconds=300)
        get(client, "FI")
    with TestClient(create_app(forecaster)) as client:
        assert "wind_speed_ES" in get(client, "PT")["inputs"]
    assert ([asked["bzn"] for asked in sources.asked("prices")], len(sources.requests)) == (["PT", "FI"], 4)


@pytest.mark.parametrize(("names", "cause"), [("DE-LU,CN", "no live data"), ("IE", "SPOTCAST_ENTSOE_TOKEN")])
def test_a_market_that_cannot_be_kept_warm_is_refused_at_the_start(monkeypatch, names, cause):
    monkeypatch.setenv("SPOTCAST_WARM_MARKETS", names)
    with pytest.raises(InputError, match=f"SPOTCAST_WARM_MARKETS.*{cause}"):
        read_settings()
