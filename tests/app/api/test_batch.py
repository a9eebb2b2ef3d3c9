import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spotcast.app.api.limits import MAX_BATCH
from spotcast.app.settings import cores


def test_each_item_gets_what_a_single_call_would(server, body):
    nan = {**body, "prices": {**body["prices"], "values": [float("nan")] * 99}}
    named = {**body, "prices": {**body["prices"], "unit": "NaN"}}
    items = [{**body, "horizon": horizon} for horizon in (1, 24, 0, 30, 168)] + [nan, 7, {}, named, body]
    response = server.client.post("/forecast/batch", content=json.dumps({"requests": items}))
    singles = [server.client.post("/forecast", content=json.dumps(item)) for item in items]
    assert [single.status_code for single in singles] == [200, 200, 422, 200, 200, 422, 422, 422, 200, 200]
    assert response.json()["results"] == [s.json() if s.is_success else {"error": s.json()} for s in singles]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        '{"requests": []}',
        '{"request": [{}]}',
        '{"requests": [' + "[" * 100_000,
        '{"requests": [{},]}',
        json.dumps({"requests": [{}] * (MAX_BATCH + 1)}),
    ],
    ids=range(7),
)
def test_a_body_that_is_not_a_batch_is_refused(server, content):
    response = server.client.post("/forecast/batch", content=content)
    assert response.status_code == 422
    assert "1 to 1000 requests" in response.json()["detail"][0]["message"]


def test_other_callers_are_served_while_a_full_batch_runs(server, body):
    kinds = [{**body, "horizon": horizon} for horizon in range(1, 6)]
    content = json.dumps({"requests": kinds * (MAX_BATCH // 5)})
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(server.client.post, "/forecast/batch", content=content)
        served = 0
        while not batch.done() and served < 15:
            assert server.client.get("/health").is_success
            assert server.client.post("/forecast", json=body).is_success
            served += 1
        assert served == 15
    singles = [server.client.post("/forecast", json=kind).json() for kind in kinds]
    assert batch.result().json()["results"] == singles * (MAX_BATCH // 5)


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


@pytest.mark.skipif(sys.platform != "linux" or cores() < 2, reason="needs /proc and a spare core")
@pytest.mark.parametrize("killed", ["spare", "worker", "neither"])
def test_the_spare_process_may_die_and_never_outlives_its_worker(start_server, body, killed):
    with start_server("--device", "cpu") as server:
        expected = {"results": [server.client.post("/forecast", json=body).json()] * 40}
        assert server.client.post("/forecast/batch", json={"requests": [body] * 40}).json() == expected
        children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
        (spare,) = (int(pid) for pid in children if "spotcast.app.api.spare" in command_line(pid))
        if killed == "spare":
            os.kill(spare, signal.SIGKILL)
            assert server.client.post("/forecast/batch", json={"requests": [body] * 40}).json() == expected
        elif killed == "worker":
            server.process.kill()
    deadline = time.monotonic() + 60
    while command_line(spare):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert killed == "worker" or not any(word in server.log.read_text() for word in ("Traceback", "leaked"))
