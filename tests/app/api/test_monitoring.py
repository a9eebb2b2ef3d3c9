"""Metrics, logs and request ids."""

import asyncio
import json
import logging
import os
import re

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from spotcast.app.api.logs import MAX_LINES, BackgroundHandler
from spotcast.app.api.main import create_app
from spotcast.model.bundle import bundled
from spotcast.model.forecaster import Forecaster
from tests.waiting import wait_until

PRIVATE = "confidential"
FRESH = {"Connection": "close"}  # so that any worker may answer


def scrape(server):
    """A function that sums the samples of a name that have the given labels."""
    text = server.client.get("/metrics", headers=FRESH).text
    assert PRIVATE not in text.lower()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return lambda name, **labels: sum(
        s.value for s in samples if s.name == f"spotcast_{name}" and labels.items() <= s.labels.items()
    )


def lines_of(server):
    return [json.loads(line) for line in server.log.read_text().split("\n")[:-1]]


def test_requests_errors_models_and_filled_inputs_are_counted(server, body):
    body["prices"]["values"][-30] = None
    values = body["covariates"][0]["values"]
    values[PRIVATE] = [value**2 for value in next(iter(values.values()))]
    before = scrape(server)
    answer = server.client.post("/forecast", json=body).json()
    server.client.post("/forecast?format=csv", json=body)
    server.client.post("/forecast/batch", json={"requests": [body, {}, body]})
    server.client.post("/forecast", json={})
    server.client.get(f"/{PRIVATE}")
    server.client.get(f"/forecast/{PRIVATE}")
    after = scrape(server)

    def rise(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert rise("requests_total", method="POST", route="/forecast", status="200") == 2
    assert rise("requests_total", route="/forecast/{market}", status="404") == 1
    assert rise("requests_total", route="none", status="404") == 1
    assert rise("request_duration_seconds_count", route="/forecast") == 3
    assert rise("request_duration_seconds_sum", route="/forecast") > 0
    assert (rise("errors_total", cause="refused"), rise("errors_total", cause="batch_result")) == (3, 1)
    assert rise("forecasts_total", model=answer["model"]) == rise("forecasts_total") == 4
    assert rise("input_steps_total", input="price", state="filled") == 4
    assert rise("input_steps_total", input="other", state="used") == 4 * answer["inputs"][PRIVATE]["used"] > 0
    assert after("model_info", model=answer["model"], step="PT1H") == 1


def test_source_age_is_that_of_the_latest_live_answer(server):
    def age():
        sources = server.client.get("/forecast/fr").json()["sources"]
        return next(source["age_seconds"] for source in sources if source["data"] == "prices")

    wait_until(age)
    assert age() == scrape(server)("source_age_seconds", market="FR", data="prices") > 0


def test_counts_cover_every_worker_and_outlive_a_killed_one(start_server, body, tmp_path):
    with start_server("--workers", 2, TMPDIR=str(tmp_path)) as server:

        def workers():
            started = re.findall(r"Started server process \[(\d+)", server.log.read_text())
            return [psutil.Process(int(pid)) for pid in started if psutil.pid_exists(int(pid))]

        def ask_each(total):
            wait_until(lambda: len(workers()) == 2)
            for paused in workers():  # the other one has to answer
                paused.suspend()
                try:
                    wait_until(lambda paused=paused: paused.status() == psutil.STATUS_STOPPED)
                    assert server.client.post("/forecast", json=body, headers=FRESH).is_success
                    total += 1
                    assert scrape(server)("forecasts_total") == total
                finally:
                    paused.resume()

        scrape(server)  # closes the connection that the wait for start-up left open
        ask_each(0)
        (killed := workers()[0]).kill()
        wait_until(lambda: not psutil.pid_exists(killed.pid))
        ask_each(2)
        assert scrape(server)("model_info") == len(bundled())
        assert len(list(tmp_path.glob("spotcast-metrics-*"))) == 1
    assert not list(tmp_path.glob("spotcast-metrics-*"))
    assert [line.get("route") for line in lines_of(server)].count("/forecast") >= 3


def test_the_log_is_json_and_holds_nothing_of_a_request_but_its_id(start_server, body):
    with start_server(SPOTCAST_API_KEY=f"{PRIVATE}-key") as server:
        client = server.client
        client.headers["Authorization"] = f"Bearer {PRIVATE}-key"
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        responses = [
            client.post("/forecast", json=body, headers={"X-Request-ID": "job-7.a_b"}),
            client.post(f"/forecast?unit={PRIVATE}", json={PRIVATE: 1}),
            client.post("/forecast/file", files={"files": (f"{PRIVATE}.csv", PRIVATE)}),
            client.post("/forecast/file", content=PRIVATE, headers=form),
            client.get(f"/forecast/{PRIVATE}"),
            client.get(f"/{PRIVATE}", headers={"Authorization": f"Bearer {PRIVATE}"}),
        ]
    assert PRIVATE not in server.log.read_text()
    lines = [line for line in lines_of(server) if "request_id" in line]  # the last are written at shutdown
    expected = [(response.headers["X-Request-ID"], response.status_code) for response in responses]
    assert [(line["request_id"], line.get("status")) for line in lines] == expected
    assert (lines[0]["request_id"], lines[0]["models"]) == ("job-7.a_b", [responses[0].json()["model"]])


@pytest.mark.parametrize("given", [b"", b"a" * 65, b"a b", b'"}', b"<b>", b"=1+1", b"-1", b"\xe9", b"%0a"])
def test_an_id_that_is_not_plain_is_replaced(server, given):
    ids = {
        server.client.get("/health", headers={"X-Request-ID": given}).headers["X-Request-ID"] for _ in "ab"
    }
    assert [bool(re.fullmatch("[0-9a-f]{32}", one)) for one in ids] == [True, True]


def test_a_crash_is_a_counted_500_whose_trace_leaves_out_the_message(body, monkeypatch, caplog):
    def crash(*_):
        raise KeyError(PRIVATE)

    app = create_app(Forecaster(bundled()))
    monkeypatch.setattr(Forecaster, "prepare", crash)

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
            return await client.post("/forecast", json=body), await client.get("/metrics")

    response, metrics = asyncio.run(ask())
    assert (response.status_code, len(response.headers["X-Request-ID"])) == (500, 32)
    assert 'spotcast_errors_total{cause="internal"} 1.0' in metrics.text
    assert re.search("in crash.*KeyError", caplog.text, re.DOTALL)
    assert PRIVATE not in caplog.text + response.text


def test_a_pipe_that_nobody_reads_costs_lines_and_blocks_nothing():
    reading, writing = os.pipe()
    handler, dropped, total = BackgroundHandler(writing), [], MAX_LINES + 2000
    handler.on_drop = lambda: dropped.append(1)
    for number in range(total):
        handler.handle(logging.makeLogRecord({"msg": f"{number:199}"}))
    assert 0 < len(dropped) <= 2000
    with os.fdopen(reading, "rb") as pipe:
        numbers = [int(json.loads(pipe.readline())["message"]) for _ in range(total - len(dropped))]
    os.close(writing)
    assert numbers == sorted(set(numbers))
