"""What the server gives the page."""

import time
from dataclasses import replace
from datetime import UTC, date, datetime
from unittest.mock import AsyncMock

import numpy as np
import pytest
from fastapi.testclient import TestClient

from spotcast.app.dispatch.tables import series_table, to_csv
from spotcast.app.web.routes import create_app
from spotcast.app.zones import ZONES
from spotcast.model.bundle import Bundle, Source, bundled
from spotcast.model.data.simulator import simulate
from spotcast.model.forecaster import Forecaster
from tests import sources

AUTUMN = sources.midnight(date(2025, 10, 14)) + 7200  # midnight UTC; 15 days from here pass the clock change


def seconds(stamp):
    return int(datetime.fromisoformat(stamp).timestamp())


def upload(client, contents, path="/page/files", **options):
    options = options if "market" in options else {"timezone": "UTC", **options}
    response = client.post(path, files={"files": ("prices.csv", contents)}, params=options)
    assert response.status_code == 200, response.text
    return response.json()


def prices_csv(start, step, prices):
    rows = (
        f"{datetime.fromtimestamp(start + step * at, UTC).isoformat()},{p}" for at, p in enumerate(prices)
    )
    return "\n".join(["time,price", *rows])


def test_the_page_is_strict_about_its_sources_and_serves_nothing_but_its_own_files(server):
    policy = server.client.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "javascript" in server.client.get("/static/main.js").headers["content-type"]
    assert server.client.get("/static/%2e%2e/routes.py").status_code == 404


def test_each_replayed_day_is_the_forecast_from_what_was_known_at_its_midnight(server):
    table = simulate(1, 16, start=AUTUMN)
    table.prices[-24:] = np.nan
    # Wind stops with the prices, so the forecast cannot use it, and nor may the record.
    table.covariates[table.names.index("wind"), -24:] = np.nan
    record = upload(
        server.client, to_csv(series_table(table)), market="DE-LU", covariates="load,temperature,wind"
    )["record"]
    assert [day["date"] for day in record["days"]] == [f"2025-10-{day}" for day in range(22, 29)]
    assert len(record["prices"]) == 7 * 24 + 1

    starts = np.array([seconds(edge) for edge in record["edges"][:-1]])
    rows = (starts - table.start) // 3600
    np.testing.assert_allclose(record["prices"], table.prices[rows])
    clock = {"start": "2025-10-14T00:00:00Z", "step": "PT1H", "stamps": "start"}
    covariates = {
        name: table.covariates[table.names.index(name)].tolist() for name in ("load", "temperature")
    }
    for day in record["days"]:
        own = [at for at, edge in enumerate(record["edges"]) if edge.startswith(day["date"])]
        # Load is published a day ahead, and weather a week.
        load = covariates["load"][: rows[own[-1]] + 1]
        blocks = [{"load": load}, {"temperature": covariates["temperature"]}]
        body = {
            "market": "DE-LU",
            "prices": {**clock, "values": table.prices[: rows[own[0]]].tolist()},
            "covariates": [{**clock, "values": values} for values in blocks],
            "horizon": "P1D",
        }
        steps = server.client.post("/forecast", json=body).json()["forecast"]
        low, median, high = (np.array([s["quantiles"][q] for s in steps]) for q in ("0.1", "0.5", "0.9"))
        actual = table.prices[rows[own]]
        np.testing.assert_allclose(np.array(record["median"])[own], median, rtol=1e-4)
        assert day["mae"] == pytest.approx(np.abs(median - actual).mean(), rel=1e-3)
        assert day["coverage"] == pytest.approx(((low <= actual) & (actual <= high)).mean())
        repeated = table.prices[rows[own[0]] - 24 + np.arange(len(own)) % 24]
        assert day["repeat_mae"] == pytest.approx(np.abs(repeated - actual).mean())
    assert record["mae"] == pytest.approx(np.abs(np.subtract(record["median"], record["prices"])).mean())


def test_prices_from_the_origin_on_are_kept_apart_as_the_outcome_and_not_scored(server):
    contents = prices_csv(AUTUMN, 3600, prices := simulate(1, 15).prices)
    view = upload(server.client, contents, timezone="UTC", origin="2025-10-18T06:00")
    assert view["timeline"]["prices"][-24:] == [None] * 24
    assert set(view["timeline"]["outcome"][:-24]) == {None}
    np.testing.assert_allclose(view["timeline"]["outcome"][-24:], prices[4 * 24 + 6 :][:24])
    assert view["timeline"]["edges"][-25] == "2025-10-18T06:00:00+00:00"
    # The first two days are history alone, and the origin's day is not over.
    scored = [day["date"] for day in view["record"]["days"] if day["mae"] is not None]
    assert scored == ["2025-10-16", "2025-10-17"]


@pytest.mark.parametrize(("step", "timezone"), [(1800, "Europe/London"), (3600, "Asia/Kolkata")])
def test_half_hours_and_clocks_off_the_hour_keep_their_steps(server, step, timezone):
    prices = simulate(2, 10, 900).prices[:: step // 900]
    view = upload(server.client, prices_csv(AUTUMN, step, prices), timezone=timezone)
    for part, count in ((view["timeline"], 3), (view["record"], 7)):
        rows = [(seconds(edge) - AUTUMN) // step for edge in part["edges"][: count * 86400 // step]]
        np.testing.assert_allclose(part["prices"][: len(rows)], prices[rows])
    assert None not in view["record"]["median"]


def test_a_live_view_holds_the_apis_answer_on_one_axis_with_prices_and_weather(server):
    view = server.client.get("/page/live/FR", params={"horizon": "P1D"}).json()
    timeline, rows = view["timeline"], view["answer"]["forecast"]
    assert timeline["edges"][-len(rows) - 1 : -1] == [row["start"] for row in rows]
    starts = [seconds(edge) for edge in timeline["edges"][:-1]]
    assert timeline["prices"] == [sources.price(t) if t < sources.midnight_in(2) else None for t in starts]
    (wind,) = (c for c in timeline["covariates"] if c["name"] == "wind_speed")
    np.testing.assert_allclose(wind["values"], [sources.wind(t + 450) for t in starts], atol=0.01)
    assert seconds(view["record"]["edges"][-1]) == sources.midnight_in(2)
    assert view["answer"]["attribution"]


def test_options_that_would_set_the_forecast_apart_from_its_prices_are_refused(server):
    response = server.client.get("/page/example", params={"step": 15})
    assert (response.status_code, response.json()["detail"][0]["field"]) == (422, "step")


def test_my_price_holds_for_the_past_prices_the_record_and_the_explanation(server):
    def mine(prices, edges):
        fees = [0.3 if "17" <= edge[11:13] < "21" else 0.1 for edge in edges[: len(prices)]]
        return (np.array(prices, float) * 2 / 1000 + fees) * 1.25

    options = {"unit": "kWh", "factor": 2, "surcharge": "0.1,17-21:0.3", "tax": 0.25}
    spot, own = (server.client.get("/page/example", params=of).json() for of in ({}, options))
    for part, names in (("timeline", ["prices"]), ("record", ["prices", "low", "median", "high"])):
        for name in names:
            expected = mine(spot[part][name], spot[part]["edges"])
            np.testing.assert_allclose(np.array(own[part][name], float), expected, atol=1e-6)
    for error in ("mae", "repeat_mae"):  # the fees are known, so they add no error
        assert own["record"][error] == pytest.approx(spot["record"][error] * 2.5 / 1000)
    assert own["record"]["coverage"] == spot["record"]["coverage"]

    path = "/page/explain/1/example"
    plain, explained = (server.client.get(path, params=of).json() for of in ({}, options))
    assert medians(explained) == pytest.approx(medians(own["answer"]), abs=1e-5)
    for group, before in zip(explained["groups"], plain["groups"], strict=True):
        assert group["effect"] == pytest.approx(np.array(before["effect"]) * 2.5 / 1000)


@pytest.mark.parametrize(("until", "seen"), [("2025-04-07T22:00Z", False), ("2025-04-09T00:00Z", True)])
def test_the_record_says_when_the_model_was_trained_on_its_days(until, seen):
    (hourly,) = (bundle for bundle in bundled() if bundle.manifest.step == 3600)
    trained_on = [Source(market="DE-LU", start="2024-01-01T00:00Z", until=until)]
    bundle = Bundle(hourly.path, hourly.manifest.model_copy(update={"trained_on": trained_on}), hourly.files)
    with TestClient(create_app(Forecaster([bundle]))) as client:
        assert client.get("/page/example").json()["record"]["trained_on"] is seen


def test_the_record_has_the_same_levels_as_the_answer_whichever_the_model_has():
    (hourly,) = (bundle for bundle in bundled() if bundle.manifest.step == 3600)
    levels = np.linspace(0.2, 0.8, len(hourly.manifest.quantiles)).tolist()
    bundle = Bundle(hourly.path, hourly.manifest.model_copy(update={"quantiles": levels}), hourly.files)
    contents = prices_csv(AUTUMN, 3600, simulate(1, 10).prices)
    with TestClient(create_app(Forecaster([bundle]))) as client:
        record = upload(client, contents)["record"]
        steps = upload(client, contents, "/forecast/file", origin=record["edges"][-25])["forecast"]
    for name, level in (("low", "0.1"), ("median", "0.5"), ("high", "0.9")):
        assert record[name][-24:] == pytest.approx([step["quantiles"][level] for step in steps], rel=1e-4)


def medians(answer):
    return {row["start"]: row["price"] for row in answer["forecast"] if not row.get("known")}


def test_an_effect_is_the_shown_forecast_less_the_one_without_that_covariate(server):
    table = simulate(1, 16, start=AUTUMN)
    table.prices[-72:] = np.nan
    # The origin is five hours past the last price.
    options = {"market": "DE-LU", "origin": "2025-10-27T05:00Z", "horizon": "P2D"}
    full, without = (
        medians(upload(server.client, to_csv(series_table(table)), covariates=names, **options)["answer"])
        for names in ("load,wind", "load")
    )
    path = "/page/explain/3/files"
    explanation = upload(server.client, to_csv(series_table(table)), path, covariates="load,wind", **options)
    assert medians(explanation) == full
    assert explanation["effects"]["wind"] == pytest.approx([full[at] - without[at] for at in full], abs=1e-4)


@pytest.mark.parametrize("step", [1800, 300])
def test_half_hours_and_five_minutes_are_explained_at_the_step_on_show(server, step):
    contents = prices_csv(AUTUMN, step, np.resize(simulate(2, 10, 900).prices, 4 * 86400 // step - 1))
    shown = medians(upload(server.client, contents)["answer"])
    assert medians(upload(server.client, contents, "/page/explain/1/files")) == shown


@pytest.mark.parametrize("priced_for", [86400, -7200])
def test_a_live_forecast_is_explained_from_its_own_data_whatever_has_arrived_since(
    monkeypatch, loopback_sources, tmp_path, priced_for
):
    monkeypatch.setattr(loopback_sources, "priced_until", time.time() // 3600 * 3600 + priced_for)
    monkeypatch.setenv("SPOTCAST_CACHE", str(tmp_path))
    with TestClient(create_app(Forecaster(bundled()))) as client:
        view = client.get("/page/live/HU").json()
        live = client.app.state.service.live
        snapshot = client.portal.call(live.snapshot, ZONES["HU"])
        changed = replace(snapshot, query=replace(snapshot.query, covariates=[]))
        monkeypatch.setattr(live, "snapshot", AsyncMock(return_value=changed))
        kept, lost = (
            client.get(f"/page/explain/1/live/{ticket}/HU").json() for ticket in (view["ticket"], "lost")
        )
    shown, explained = medians(view["answer"]), medians(kept)
    # A quarter-hour may have ended in between.
    assert list(explained.items())[:-1] in (list(shown.items())[:-1], list(shown.items())[1:])
    assert [group["name"] for group in kept["groups"]] == [group["name"] for group in view["groups"]]
    assert len(kept["groups"][0]["effect"]) == len(shown)
    assert lost["groups"] == []
