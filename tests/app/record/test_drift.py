"""Drift in /metrics, and the alert on it."""

import os
from datetime import date
from pathlib import Path
from queue import Queue

import pandas as pd
import pytest

from benchmarks import drift
from spotcast.app.api.routes import record as route
from tests.app.record.calls import PRICES, metric, scores, send
from tests.waiting import wait_until


def test_metrics_give_the_last_weeks_scores_by_market_and_no_callers_text(client):
    for day in pd.date_range("2025-04-03", "2025-04-17"):
        send(client, str(day.date()))
        send(client, str(day.date()), "secret", market=None, timezone="Europe/Berlin")
    week = scores(client, hindsight=True, **{"from": "2025-04-10"})
    name = 'drift{{market="{}",measure="{}"}}'.format
    wait_until(lambda: metric(client, name("other", "shape_change")) is not None)
    assert metric(client, name("DE-LU", "relative_mae")) == pytest.approx(week["relative_mae"])
    assert metric(client, name("DE-LU", "coverage")) == pytest.approx(week["coverage"]["80"])
    assert "secret" not in client.get("/metrics").text


def test_the_last_drift_stands_while_the_next_is_slow_to_come(client, monkeypatch):
    name, results, calls = 'drift{market="NL",measure="coverage"}', Queue(), []

    def slow(record):
        calls.append(record)
        return {("NL", "coverage"): results.get(timeout=90)}

    monkeypatch.setattr(route, "drift", slow)
    results.put(0.3)
    wait_until(lambda: metric(client, name) == 0.3)
    wait_until(lambda: client.get("/metrics") and len(calls) == 2)
    meanwhile = metric(client, name)
    results.put(0.4)
    assert meanwhile == 0.3


@pytest.mark.parametrize("wrong", [-PRICES, PRICES.shift(2, "h")], ids=["sign", "clock"])
def test_the_alert_fires_when_a_feed_sends_its_history_wrongly(client, wrong):
    def firing():
        return drift.firing([{measure: value for (_, measure), value in drift.drift(record).items()}] * 2)

    record = client.app.state.recorder.record
    for day in pd.date_range("2025-04-01", "2025-04-14"):
        send(client, str(day.date()))
    wait_until(lambda: client.get("/record").text.count("2025-04-14T12") > 0)
    assert "shape_change" not in firing()
    send(client, "2025-04-15", prices=wrong)
    wait_until(lambda: client.get("/record").text.count("2025-04-15T12") > 0)
    assert "shape_change" in firing()


@pytest.mark.skipif("SPOTCAST_DATA" not in os.environ, reason="needs SPOTCAST_DATA")
def test_on_real_months_it_fires_within_a_week_of_each_fault_and_not_otherwise(forecaster):
    prices = pd.read_parquet(Path(os.environ["SPOTCAST_DATA"], "hourly/DE-LU.parquet")).price
    found = drift.measure(
        forecaster, drift.MARKETS["hourly/DE-LU"], prices, date(2025, 3, 10), date(2025, 5, 20)
    )
    assert len(drift.RULES) == 3
    assert found.pop("false alerts") == []
    assert [[days is not None for days in trials] for trials in found.values()] == [[True, True]] * 4
