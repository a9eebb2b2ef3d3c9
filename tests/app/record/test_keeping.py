"""Each forecast is kept once, whatever happens to the database or the service."""

import gc
import json
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b

import numpy as np
import pytest
import sqlalchemy as sql
from fastapi.testclient import TestClient

import spotcast
from spotcast.app.api.routes import record
from spotcast.app.record.store import Record
from spotcast.app.web.routes import create_app
from tests.app.record.calls import PRICES, at, body, connected, kept, metric, rows, scores, send
from tests.waiting import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::spotcast.SpotcastWarning")


def test_every_route_of_every_worker_and_replica_keeps_each_forecast_once(start_server, database):
    def ask(number):
        client = (first, second)[number % 2].client
        send = client.post(
            "/forecast", json=body("2025-04-09", f"node {number % 3}"), headers={"Connection": "close"}
        )
        return send, client.get(
            "/forecast/DE-LU", params={"tax": number / 100}, headers={"Connection": "close"}
        )

    with (
        start_server("--workers", 2, SPOTCAST_RECORD=database) as first,
        start_server("--record", database) as second,
    ):
        wait_until(lambda: not second.client.get("/forecast/DE-LU?horizon=1").json()["warnings"])
        with ThreadPoolExecutor(4) as callers:
            answers = [each for both in callers.map(ask, range(24)) for each in both]
        batch = [
            *(body("2025-04-09", f"batch {n}") for n in range(40)),
            body("2025-04-09", None),
            {"id": "bad"},
        ]
        files = {"files": ("prices.csv", PRICES.to_csv())}
        answers += [
            second.client.post("/forecast/batch", json={"requests": batch}),
            second.client.post("/forecast/file", files=files, data={"id": "upload", "market": "DE-LU"}),
            second.client.post("/forecast/file", files=files, data={"market": "DE-LU"}),
            second.client.post("/explain", json=body("2025-04-09", "explained")),
            second.client.get("/forecast/DE-LU?cap=1"),  # not the market's forecast, but this caller's
        ]
        assert {answer.status_code for answer in answers} == {200}
    with connected(database) as connection:  # both have had SIGTERM, at once
        joined = "spotcast_forecasts JOIN spotcast_series USING (series) WHERE steps >= 24"
        counts = dict(connection.exec_driver_sql(f"SELECT id, count(*) FROM {joined} GROUP BY id").all())
    once = ["DE-LU", "upload", "explained", *(f"batch {n}" for n in range(40))]
    assert counts == dict.fromkeys(once, 1) | {f"node {n}": 8 for n in range(3)}


def test_a_live_markets_known_prices_are_outcomes_and_not_forecasts(client):
    answer = client.get("/forecast/DE-LU").json()
    forecast = [step["price"] for step in answer["forecast"] if not step["known"]]
    assert len(forecast) < len(answer["forecast"])
    assert "id" not in answer
    send(client, "2025-04-09", "DE-LU")
    assert list(rows(client, id="DE-LU", live=True).price) == pytest.approx(forecast, rel=1e-6)
    assert len(rows(client, id="DE-LU", live=False)) == 24


def test_a_live_forecast_that_is_served_with_other_horizons_has_each_step_once(client):
    wait_until(lambda: not client.get("/forecast/DE-LU?horizon=1").json()["warnings"])
    answers = [client.get("/forecast/DE-LU", params={"horizon": days}) for days in ("P1D", "P3D", "P2D")]
    longest = [step["price"] for step in answers[1].json()["forecast"] if not step["known"]]
    assert list(rows(client, id="DE-LU").price) == pytest.approx(longest, abs=1e-3)


def test_forecasts_are_written_without_a_further_call_so_that_a_kill_leaves_them(start_server, database):
    with start_server(SPOTCAST_RECORD=database, SPOTCAST_API_KEY="key") as server:
        assert {server.client.get(path).status_code for path in ("/record", "/record/scores")} == {401}
        server.client.headers["Authorization"] = "Bearer key"
        send(server.client, "2025-04-09")
        wait_until(lambda: kept(database))
        server.process.send_signal(signal.SIGKILL)
    assert kept(database) == 1


def test_a_stopped_service_leaves_everything_in_sqlites_one_file(start_server, tmp_path):
    with start_server(SPOTCAST_RECORD=f"sqlite:///{tmp_path}/record.db") as server:
        send(server.client, "2025-04-09")
        rows(server.client)  # a process of the pool has it open too
    assert kept(f"sqlite:///{shutil.copy(tmp_path / 'record.db', tmp_path / 'copy.db')}") == 1


def test_forecasts_go_on_and_wait_while_the_database_is_locked(client, database):
    send(client, "2025-04-09")
    wait_until(lambda: kept(database))
    with connected(database) as other:
        other.exec_driver_sql("UPDATE spotcast_record SET days = days")
        send(client, "2025-04-10")
        wait_until(lambda: metric(client, "record_failures_total"))
        send(client, "2025-04-11")
        assert len(rows(client)) == 24
    wait_until(lambda: kept(database) == 3)
    assert metric(client, "record_lost_total") == 0


def test_it_starts_without_its_server_counts_what_it_loses_and_recovers(
    postgresql, forecaster, monkeypatch, caplog
):
    monkeypatch.setenv("SPOTCAST_RECORD", database := postgresql.new_database())
    monkeypatch.setattr(record, "_ROOM", 2000)  # two of these
    postgresql.stop()
    with TestClient(create_app(forecaster)) as client:
        try:
            for _ in range(5):
                send(client, "2025-04-09")
            assert client.get("/record").status_code == 503
            assert metric(client, "record_lost_total") == 3
        finally:
            postgresql.start()
        wait_until(lambda: kept(database) == 2)
        postgresql.stop()
        postgresql.start()
        send(client, "2025-04-10")
        wait_until(lambda: kept(database) == 3)
    for words in ("Forecasts wait", "lost to the record", "works again"):
        assert words in caplog.text


def test_a_full_database_loses_nothing_once_there_is_room(client, database):
    send(client, "2025-04-09")
    wait_until(lambda: kept(database))
    engine = client.app.state.recorder.record.engine
    if engine.name == "sqlite":

        def limit(connection):
            connection.exec_driver_sql(f"PRAGMA max_page_count = {most}")

        most = 1  # SQLite raises it to the present size
        sql.event.listen(engine, "begin", limit)
    else:
        with connected(database) as connection:
            fail = "$$BEGIN RAISE disk_full; END$$"
            connection.exec_driver_sql(f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS {fail}")
            connection.exec_driver_sql(
                "CREATE TRIGGER fail AFTER INSERT ON spotcast_forecasts EXECUTE FUNCTION fail()"
            )
    send(client, "2025-04-09", "south")
    wait_until(lambda: metric(client, "record_failures_total"))
    assert kept(database) == 1
    most = 10**6
    if engine.name != "sqlite":
        with connected(database) as connection:
            connection.exec_driver_sql("DROP FUNCTION fail CASCADE")
    wait_until(lambda: kept(database) == 2)


def test_a_price_that_is_written_late_does_not_undo_its_revision(client):
    send(client, "2025-04-09", issued="2025-04-08 10:00")
    send(client, "2025-04-10", issued="2025-04-09 11:00", prices=PRICES + 1)
    rows(client)
    send(client, "2025-04-11", issued="2025-04-09 10:00")
    expected = PRICES[at("2025-04-09") :][:48] + np.repeat([1, 0], 24)
    assert list(rows(client).drop_duplicates("start").sort_values("start").outcome[:48]) == list(expected)


def test_old_rows_go_after_the_days_that_were_last_set(database, monkeypatch):
    def counts(age=0, days=""):
        with connected(database) as connection:
            for table in tables:
                connection.exec_driver_sql(f"UPDATE {table} SET issued_at = issued_at - {age * 86400}")
        monkeypatch.setenv("SPOTCAST_RECORD_DAYS", str(days))
        Record(database).write([])
        with connected(database) as connection:
            return [connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables]

    tables = ["spotcast_forecasts", "spotcast_series", "spotcast_prices"]
    spotcast.forecast(PRICES, record=database, id="north")
    assert all(counts(399))
    assert counts(2) == [0, 0, 0]
    spotcast.forecast(PRICES, record=database, id="north")
    counts(days=1000)
    assert all(counts(999))
    assert counts(days=30) == [0, 0, 0]


def test_a_record_of_format_1_opens_and_one_of_a_later_format_is_left_alone(client, database):
    """The rows are as docs/record.md states them. A later release must pass this test unchanged."""
    wait_until(lambda: client.get("/record").is_success)
    key = int.from_bytes(
        blake2b(b"north\x000\x003600\x000\x00EUR\x00MWh", digest_size=8).digest(), signed=True
    )
    origin, now = 1744149600, time.time()
    prices = np.full(1000, np.nan, "<f8")
    prices[origin // 3600 % 1000 :][:2] = 40, 50
    market = json.dumps(
        {
            "timezone": "Europe/Berlin",
            "country": "DE",
            "name": "DE-LU",
            "floor": None,
            "cap": None,
            "real_time": None,
        }
    )
    stored = {
        "series": {
            "issued_at": now,
            "origin": origin,
            "id": "north",
            "live": False,
            "step": 3600,
            "unit": "EUR/MWh",
            "market": market,
        },
        "prices": {"start": origin // 3600000 * 3600000, "issued_at": now, "prices": prices.tobytes()},
        "forecasts": {
            **{"origin": origin, "key": 1, "issued_at": origin - 86400, "steps": 2, "prices_until": origin},
            **{"price_size": 0, "model": "old", "warnings": '[{"code": "a", "message": "b"}]'},
            "quantiles": np.arange(40, 56, dtype="<f4").tobytes(),
        },
    }
    with connected(database) as connection:
        for name, row in stored.items():
            row = {"series": key, **row}
            connection.execute(sql.table(f"spotcast_{name}", *map(sql.column, row)).insert(), row)
    assert rows(client)[["price", "mean", "outcome", "warnings"]].to_numpy().tolist() == [
        [43, 47, 40, "a"],
        [51, 55, 50, "a"],
    ]
    assert scores(client)["mae"] == 2
    send(client, "2025-04-10", prices=PRICES.where(PRICES.index != at("2025-04-09"), 42))  # joins that series
    assert list(rows(client, to="2025-04-09").outcome[:1]) == [42]

    with connected(database) as connection:
        connection.exec_driver_sql("UPDATE spotcast_record SET version = 2")
    with pytest.warns(spotcast.SpotcastWarning, match="it has format 2"):
        spotcast.forecast(PRICES, record=database, id="north")
    assert (client.get("/record").status_code, kept(database)) == (503, 2)


def test_without_a_record_nothing_of_it_is_loaded(start_server):
    with start_server(PYTHONPROFILEIMPORTTIME="1") as server:
        send(server.client, "2025-04-09")
        for refusal in map(server.client.get, ("/record", "/record/scores?id=north")):
            assert (refusal.status_code, "SPOTCAST_RECORD" in refusal.text) == (404, True)
    imported = server.log.read_text()
    assert [name in imported for name in ("fastapi", "sqlalchemy", "app.record")] == [True, False, False]


def test_a_record_that_is_no_longer_used_closes_its_connections(database):
    record = Record(database)
    record.write([])
    pool = record.engine.pool
    assert pool.checkedin() == 1
    del record
    gc.collect()
    assert pool.checkedin() == 0
