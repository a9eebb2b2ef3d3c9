"""The processes behind uploads, explanations and large requests: when they work, and when they end."""

import asyncio
import json
import os
import socket
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from http.client import HTTPConnection

import anyio
import numpy as np
import psutil
import pytest

from spotcast.app.api import service
from spotcast.app.api.limits import MAX_UPLOADS, PROCESSES
from spotcast.app.api.responses import Crash, Refusal
from spotcast.model.bundle import Registry
from tests.app.api.test_monitoring import lines_of, scrape
from tests.bundles import variant
from tests.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="pauses processes")

FORM = {"Content-Type": "multipart/form-data; boundary=x"}


@cache
def form(steps):
    times = np.datetime_as_string(np.datetime64("2005-01-01T00:00") + 15 * np.arange(steps), timezone="UTC")
    rows = "".join(f"{time},{step * 37 % 101}\n" for step, time in enumerate(times.tolist()))
    head = 'Content-Disposition: form-data; name="files"; filename="a.csv"'
    return f"--x\r\n{head}\r\n\r\ntime,price\n{rows}\r\n--x--"


@pytest.fixture(scope="module")
def own(start_server):
    with start_server("--device", "cpu") as running:
        yield running


def upload(server):
    return server.client.post("/forecast/file", content=form(400), headers=FORM)


def family(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def send(server, path, content, headers=FORM):
    """A request whose answer is not awaited."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", path, content, headers)
    return closing(connection)


def settle(server):
    """Lets the event loop come round a few times."""
    for _ in range(10):
        assert server.client.get("/health").is_success


@contextmanager
def stalled_upload(server):
    """The connection of a long upload, and the process that was paused in the middle of it."""
    assert upload(server).is_success
    idle = {process: process.cpu_times().user for process in family(server)}

    def working():
        return [process for process, used in idle.items() if process.cpu_times().user > used + 0.05]

    with send(server, "/forecast/file", form(600_000)) as connection:
        wait_until(working)
        (process,) = working()
        process.suspend()
        yield connection, process


def test_uploads_share_a_warm_process(own):
    assert upload(own).is_success
    before = family(own)
    assert upload(own).is_success
    assert family(own) == before != []


def test_a_process_that_is_killed_at_work_gives_a_500_and_is_replaced(own):
    with stalled_upload(own) as (connection, process):
        process.kill()
        response = connection.getresponse()
        assert (response.status, json.load(response)["detail"][0]["field"]) == (500, "service")
    assert upload(own).is_success


def test_a_process_that_is_killed_in_a_batch_costs_no_result(own, body):
    assert upload(own).is_success
    idle = {process: process.cpu_times().user for process in family(own)}
    large = json.dumps(body | {"scenarios": 100})[:-1] + " " * 2**20 + "}"  # so that the pool has each
    with send(own, "/forecast/batch", '{"requests":[' + ",".join([large] * 40) + "]}", {}) as connection:
        wait_until(lambda: any(process.cpu_times().user > used + 0.02 for process, used in idle.items()))
        for process in idle:
            process.kill()
        results = json.load(connection.getresponse())["results"]
    assert ["forecast" in result for result in results] == [True] * 40


def test_a_process_that_dies_while_idle_fails_nothing(own):
    assert upload(own).is_success
    for process in family(own):
        process.kill()
    assert upload(own).is_success


def test_every_process_may_have_died_unnoticed(monkeypatch):
    calls = []

    async def run_sync(function, *arguments, cancellable):
        calls.append(function.__name__)
        if len(calls) <= PROCESSES:
            raise anyio.BrokenWorkerProcess
        return "answer"

    monkeypatch.setattr(service, "run_sync", run_sync)
    assert anyio.run(lambda: service.Pool().run(Registry(()), len)) == "answer"
    assert calls[PROCESSES:] == ["_start", "_call"]


def test_abandoned_uploads_stop_their_work_and_free_their_places(own):
    before = scrape(own)("requests_total", status="499")
    with stalled_upload(own) as (_, process), ExitStack() as others:
        for _ in range(MAX_UPLOADS - 1):
            others.enter_context(send(own, "/forecast/file", form(100_000)))
    wait_until(lambda: scrape(own)("requests_total", status="499") > before + 1 and not alive(process))
    assert upload(own).is_success
    assert len(family(own)) <= PROCESSES


def test_a_caller_who_leaves_a_batch_ends_it_and_is_no_error(own, body):
    before = scrape(own)
    with send(own, "/forecast/batch", json.dumps({"requests": [body] * 1000}), {"X-Request-ID": "left"}):
        settle(own)
    wait_until(lambda: any(line.get("request_id") == "left" for line in lines_of(own)))
    (line,) = [line for line in lines_of(own) if line.get("request_id") == "left"]
    assert (line["status"], line["level"]) == (499, "info")
    assert scrape(own)("errors_total") == before("errors_total")


def test_forecasts_large_requests_and_other_uploads_go_on_beside_a_long_upload(own, body):
    with stalled_upload(own):
        usual = own.client.post("/forecast", json=body).json()
        assert own.client.post("/forecast", content=json.dumps(body) + " " * 2**20).json() == usual
        assert (
            own.client.post("/forecast/batch", json={"requests": [body] * 40}).json()["results"]
            == [usual] * 40
        )
        assert upload(own).is_success


def test_killing_the_parent_ends_its_workers_and_their_pools_and_frees_the_port(start_server):
    with start_server("--workers", 2) as server:
        assert upload(server).is_success
        processes = family(server)
        server.process.kill()
        wait_until(lambda: not any(map(alive, processes)))
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", server.port))


def model_of(forecaster):
    return forecaster.bundles[0].manifest.id, forecaster.registry.refused


def crash(_, message):
    raise KeyError(message)


def sleep(_):
    time.sleep(600)


def pid(_):
    return os.getpid()


def test_work_gets_its_own_bundles_and_is_stopped_at_the_limit(monkeypatch):
    old, new = Registry((variant(1),)), Registry((variant(2),), frozenset({"FR"}))

    async def steps():
        processes = service.Pool()
        for registry in (old, new, old):
            assert await processes.run(registry, model_of) == (
                registry.bundles[0].manifest.id,
                registry.refused,
            )
        with pytest.raises(Crash, match=r"(?s)in crash.*KeyError$"):
            await processes.run(old, crash, "confidential")
        first = await processes.run(old, pid)
        monkeypatch.setattr(service, "WORK_TIMEOUT", 0.2)
        with pytest.raises(Refusal, match="takes more than"):
            await processes.run(old, sleep)
        assert not psutil.pid_exists(first)

    asyncio.run(steps())
