"""POST /forecast on the real server: bad input, and input that is odd but ordinary."""

import json
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import TypeAdapter

from spotcast.app.api.limits import MAX_BODY, MAX_FIELDS, MAX_POINTS
from spotcast.app.dispatch.formats import ForecastResponse

MISSING = object()


def changed(body, changes):
    for path, value in changes.items():
        *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
        parent = body
        for part in parents:
            parent = parent[part]
        if value is MISSING:
            del parent[last]
        else:
            parent[last] = value
    return body


def post(server, body):
    return server.client.post("/forecast", content=json.dumps(body))


def numbers(response):
    assert response.status_code == 200, response.text
    return np.array([[*step["quantiles"].values(), step["mean"]] for step in response.json()["forecast"]])


def refused(response, status, field, cause):
    assert response.status_code == status, response.text[:300]
    fault = response.json()["detail"][0]
    assert fault["field"] == field
    assert cause in fault["message"]
    assert len(response.content) < 1000


def test_the_answer_has_the_documented_shape(server, body):
    response = post(server, body)
    answer = TypeAdapter(ForecastResponse).validate_json(response.content, strict=True, extra="forbid")
    assert answer["model"] == server.client.get("/health").json()["model"]
    assert list(answer) == ["model", "step", "unit", "forecast", "limits", "inputs", "warnings"]
    assert (answer["step"], answer["unit"], answer["warnings"]) == ("PT1H", "EUR/MWh", [])
    steps = answer["forecast"]
    assert [step["start"] for step in steps] == [body["origin"], *(step["end"] for step in steps[:23])]
    assert list(steps[0]) == ["start", "end", "price", "mean", "quantiles"]
    assert list(steps[0]["quantiles"]) == ["0.05", "0.1", "0.25", "0.5", "0.75", "0.9", "0.95"]
    assert all(step["price"] == step["quantiles"]["0.5"] for step in steps)
    assert (answer["inputs"]["price"].used, answer["inputs"]["load"].used) == (168, 192)


def test_prices_alone_are_enough_and_fresh_ones_are_not_stale(server, body):
    start = datetime.fromtimestamp(time.time() // 3600 * 3600, UTC) - timedelta(hours=48)
    prices = {"start": start.isoformat(), "step": "PT60M", "values": body["prices"]["values"][:48]}
    answer = post(server, {"prices": prices}).json()
    assert answer["forecast"][0]["start"] == (start + timedelta(hours=48)).isoformat()
    assert (len(answer["forecast"]), answer["unit"], answer["warnings"]) == (24, None, [])


@pytest.mark.parametrize("factor", [1e-3, 1e-6, 1e6])
def test_another_unit_gives_the_same_forecast_scaled(server, body, factor):
    usual = numbers(post(server, body))
    body["prices"]["values"] = [value * factor for value in body["prices"]["values"]]
    assert_allclose(numbers(post(server, body)) / factor, usual, atol=1e-4 * np.abs(usual).max())


@pytest.mark.parametrize("level", [0, 42.123456, -7, 0.000123456])
def test_constant_prices_are_forecast_as_they_are(server, body, level):
    body["prices"]["values"] = [level] * 168
    assert_allclose(numbers(post(server, body))[:, 3], level, rtol=0.02, atol=1e-6)


@pytest.mark.parametrize(
    "change", [lambda v: -np.abs(v), lambda v: np.where(np.arange(168) % 41 == 3, 100 * v.mean(), v)]
)
def test_negative_prices_and_spikes_are_ordinary(server, body, change):
    prices = change(np.array(body["prices"]["values"]))
    body["prices"]["values"] = prices.tolist()
    forecast = numbers(post(server, body))
    assert (np.diff(forecast[:, :7]) >= 0).all()
    assert abs(np.median(forecast[:, 3]) - np.median(prices)) < 2 * np.abs(prices).mean()


def test_ten_years_of_quarter_hours_are_accepted_and_the_latest_are_read(server, body):
    values = np.resize(np.repeat(body["prices"]["values"], 4), 3650 * 96).tolist()

    def last(days):
        start = datetime(2025, 1, 1, tzinfo=UTC) - timedelta(days=days)
        return {"prices": {"start": start.isoformat(), "step": "PT15M", "values": values[-96 * days :]}}

    assert_allclose(numbers(post(server, last(3650))), numbers(post(server, last(365))))


def test_a_daily_covariate_follows_the_local_clock(server, body):
    prices = {"start": "2025-10-19T00:00", "step": "PT1H", "values": body["prices"]["values"]}
    gas = {"start": "2025-10-19", "step": "P1D", "values": {"gas": [30, 31, 29, 33, 35, 32, 31, 30]}}
    answer = post(server, {"market": "DE-LU", "prices": prices, "covariates": [gas], "horizon": "P1D"}).json()
    assert answer["inputs"]["gas"] == {"used": 168 + 25, "filled": 0, "masked": 0}
    assert [step["start"][11:] for step in answer["forecast"][2:4]] == ["02:00:00+02:00", "02:00:00+01:00"]


def test_as_of_hides_later_runs(server, body):
    alone = numbers(post(server, body))
    run = body["covariates"][0]
    later = {**run, "issued_at": "2030-01-02T00:00Z", "values": {"load": run["values"]["load"][::-1]}}
    body["covariates"] = [later, {**run, "issued_at": "2030-01-01T00:00Z"}]
    assert not np.allclose(numbers(post(server, body)), alone)
    assert_allclose(numbers(post(server, {**body, "as_of": "2030-01-01T00:00Z"})), alone)


def timed(*times):
    return {"times": list(times), "values": list(range(len(times)))}


MANY = {"start": "2025-01-01", "step": "PT1H"}


@pytest.mark.parametrize(
    ("changes", "field", "cause"),
    [
        ({"prices": MISSING}, "prices", "required"),
        ({"horizn": 5}, "horizn", "unknown field"),
        ({"prices.values": MISSING, "prices.value": [1] * 999}, "prices.value", "unknown field"),
        ({"x" * 9999: 1}, "x" * 40, "unknown field"),
        ({"market": "Atlantis"}, "market", "unknown market"),
        ({"market": MISSING, "timezone": "Mars/Olympus"}, "timezone", "unknown time zone"),
        ({"prices.values": [1] * 47}, "prices", "too little history"),
        ({"prices.values": []}, "prices", "too little history"),
        ({"prices.values.3": float("nan")}, "prices.values.3", "finite"),
        ({"prices.values.3": float("-inf")}, "prices.values.3", "finite"),
        ({"prices.values.3": 10**400}, "prices.values.3", "number"),
        ({"prices.values.3": 1e308}, "prices", "1e+308"),
        ({"prices.values.3": True}, "prices.values.3", "found a boolean"),
        ({"prices.values": ["1.5"] * 999}, "prices.values.0", "found a string"),
        ({"prices.step": MISSING}, "prices.step", "needed"),
        ({"prices.step": "1h"}, "prices.step", "ISO 8601 duration"),
        ({"prices.step": "P1D"}, "prices", "an hour or less"),
        ({"prices.start": 1740783600}, "prices.start", "found a number"),
        ({"prices.start": "01/03/2025"}, "prices.start", "ISO 8601 time"),
        ({"prices.start": "0001-01-01T00:00+01:00"}, "prices.start", "years 1971"),
        ({"prices.start": "2025-03-30T02:00"}, "prices.start", "does not exist"),
        ({"prices.start": "2025-10-26T02:00"}, "prices.start", "happens twice"),
        ({"prices.times": ["2025-01-01"]}, "prices", "either"),
        ({"prices": {"times": ["2025-01-01"], "values": [1, 2]}}, "prices.values", "lengths differ"),
        (
            {"prices": timed("2020-01-01T01:00", "2020-01-01T00:00Z"), "origin": None},
            "prices",
            "2020-01-01T01:00",
        ),
        ({"prices": timed("1980-01-01", "2020-01-01"), "origin": None}, "prices", "30 years"),
        ({"covariates.0.values.wind": [1, 2]}, "covariates.0.values.wind", "lengths differ"),
        ({"covariates.0.values.wind.0": float("inf")}, "covariates.0.values.wind.0", "finite"),
        ({"covariates.0.values.price": [1] * 192}, "covariates.0.values.price", "another name"),
        ({"covariates.0.start": "2009-01-01"}, "covariates.0.values.load", "no value in the window"),
        ({"covariates.0.step": "P366D"}, "covariates.0", "years"),
        ({"covariates": [{**MANY, "values": {f"c{i}": [1]}} for i in range(65)]}, "covariates", "64"),
        ({"covariates": [{**MANY, "values": {"a": [1]}}] * 1001}, "covariates", "1000"),
        ({"horizon": "a day"}, "horizon", "whole number"),
        ({"horizon": "P" * 200}, "horizon", "whole number"),
        ({"horizon": True}, "horizon", "whole number"),
        ({"horizon": -1}, "horizon", "expected 1 to"),
        ({"horizon": 10**8}, "horizon", "expected 1 to"),
        ({"origin": "2199-01-01T00:00Z"}, "origin", "after the last price"),
        ({"as_of": "yesterday"}, "as_of", "ISO 8601 time"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_field_and_cause(server, body, changes, field, cause):
    refused(post(server, changed(body, changes)), 422, field, cause)


def test_one_covariate_that_misses_the_window_is_refused_among_sound_ones(server, body):
    body["covariates"].append({"start": "2009-01-01", "step": "PT1H", "values": {"temperature": [1, 2]}})
    refused(post(server, body), 422, "covariates.1.values.temperature", "no value in the window")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "Invalid JSON"),
        (b'{"prices": ', "Invalid JSON"),
        (b'{"market": "\xff"}', "Invalid JSON"),
        (b"[1]", "found a list"),
        (b"[" * 100_000, "recursion limit"),
        (b'{"prices":{"values":[' + b"0," * (MAX_POINTS + 1) + b"0]}}", "points"),
        (b'{"covariates":[' + b"[]," * 8 * MAX_FIELDS + b"[]]}", "fields"),
        (b"{" + b'"":0,' * MAX_FIELDS + b'"":0}', "fields"),
        (b"{" + b'"" :0,' * MAX_FIELDS + b'"":0}', "fields"),
    ],
    ids=range(9),
)
def test_a_body_that_is_not_a_request_is_refused(server, content, cause):
    refused(server.client.post("/forecast", content=content), 422, "body", cause)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_the_limit_is_refused(server, chunked):
    chunks = [b" " * (MAX_BODY // 32)] * 33
    response = server.client.post("/forecast", content=iter(chunks) if chunked else b"".join(chunks))
    refused(response, 413, "body", "32 MB")
