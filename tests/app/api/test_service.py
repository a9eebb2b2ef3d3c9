"""The process: its settings, models, overload and shutdown."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from spotcast.app.api.limits import MAX_BATCHES, MAX_WAITING
from spotcast.app.api.main import create_app
from spotcast.model.bundle import bundled
from spotcast.model.data.series import HOUR
from spotcast.model.durable import write_folder
from spotcast.model.forecaster import Forecaster
from tests.bundles import variant
from tests.waiting import wait_until

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def scaled(body, factor):
    return {**body, "prices": {**body["prices"], "values": [v * factor for v in body["prices"]["values"]]}}


def medians(answer):
    return np.array([step["price"] for step in answer["forecast"]])


def serve(*options):
    command = [
        sys.executable,
        "-c",
        "from spotcast.app.cli.main import main; main()",
        "serve",
        "--port",
        "0",
        *options,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=90)


def test_the_service_describes_itself(server):
    health, models = server.client.get("/health").json(), server.client.get("/models").json()
    assert health["models"] == [model["id"] for model in models] == [b.manifest.id for b in bundled()]
    assert {model["step"] for model in models} == {"PT1H", "PT15M", "PT5M"}
    germany = next(market for market in server.client.get("/markets").json() if market["name"] == "DE-LU")
    assert {"timezone": "Europe/Berlin", "country": "DE", "gate_closure": "12:00"}.items() < germany.items()
    fallbacks = server.log.read_text().count("using the CPU")
    assert (health["provider"], fallbacks) in [("CPUExecutionProvider", 1), ("CUDAExecutionProvider", 0)]


@linux
def test_serving_loads_neither_torch_nor_pandas(server, body):
    assert server.client.post("/forecast", json=body).is_success
    libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "/onnxruntime/" in libraries
    assert "/torch/" not in libraries
    assert "/pandas/" not in libraries


@pytest.mark.parametrize("workers", ["1", "2"])
def test_cuda_is_refused_where_it_does_not_work(server, workers):
    if "CUDA" in server.client.get("/health").json()["provider"]:
        pytest.skip("CUDA works here")
    result = serve("--device", "cuda", "--workers", workers)
    assert result.returncode == 1
    assert result.stderr.startswith("error: CUDA was asked for")


def test_a_bad_setting_is_named_as_it_was_given(monkeypatch):
    assert serve("--workers", "0").stderr.startswith("error: --workers: ")
    monkeypatch.setenv("SPOTCAST_DEVICE", "tpu")
    assert re.match("error: SPOTCAST_DEVICE: .*; found tpu", serve().stderr)


def test_a_market_gets_the_model_in_its_folder_from_every_worker(start_server, body, tmp_path):
    hourly = next(bundle for bundle in bundled() if bundle.manifest.step == HOUR)
    own, mine = (variant(number, name="tuned") for number in (1, 2))
    write_folder(tmp_path / "DE-LU", own.files)
    write_folder(tmp_path / "mine", mine.files)
    quarters = {**body["prices"], "step": "PT15M", "values": body["prices"]["values"] * 4}

    with start_server("--models", tmp_path, SPOTCAST_WORKERS="2", SPOTCAST_MODELS="overruled") as server:

        def answer(**fields):
            return server.client.post("/forecast", json=body | fields, headers={"Connection": "close"}).json()

        assert {answer()["model"] for _ in range(8)} == {own.manifest.id}
        assert (
            answer(market="FR")["model"] == answer(model=hourly.manifest.name)["model"] == hourly.manifest.id
        )
        assert answer(model="mine")["model"] == answer(model=mine.manifest.id)["model"] == mine.manifest.id
        assert "several models" in answer(model="tuned")["detail"][0]["message"]
        assert answer(prices=quarters)["step"] == "PT15M"
        assert "step PT15M" in answer(prices=quarters, model="mine")["detail"][0]["message"]


def at_once(server, path, bodies):
    """Each body on a connection of its own. The server is paused meanwhile, so it finds them all waiting."""
    with ExitStack() as stack:
        connections = [HTTPConnection("127.0.0.1", server.port, timeout=60) for _ in bodies]
        for connection in connections:
            stack.callback(connection.close)
            connection.request("GET", "/health")
            connection.getresponse().read()
        server.process.send_signal(signal.SIGSTOP)
        try:
            for connection, body in zip(connections, bodies, strict=True):
                connection.request("POST", path, json.dumps(body).encode())
        finally:
            server.process.send_signal(signal.SIGCONT)
        responses = [connection.getresponse() for connection in connections]
        return [(r.status, r.getheader("Retry-After"), json.load(r)) for r in responses]


def test_under_overload_each_caller_gets_its_own_answer_or_a_503(server, body):
    usual = medians(server.client.post("/forecast", json=body).json())
    factors = range(1, 257)
    answers = at_once(server, "/forecast", [scaled(body, factor) for factor in factors])
    for factor, (status, retry, answer) in zip(factors, answers, strict=True):
        assert (status, retry) in [(200, None), (503, "1")]
        if status == 200:
            assert_allclose(medians(answer) / factor, usual, atol=5e-4 * np.abs(usual).max())
    assert MAX_WAITING <= sum(status == 200 for status, *_ in answers) < 256
    assert server.client.post("/forecast", json=body).is_success


def test_batches_beyond_the_limit_get_a_503(server, body):
    answers = at_once(server, "/forecast/batch", [{"requests": [body] * 2}] * (MAX_BATCHES + 2))
    assert sorted(status for status, *_ in answers) == [200] * MAX_BATCHES + [503] * 2


def test_requests_gathered_on_the_inference_thread_reach_their_own_callers(server, body):
    usual = medians(server.client.post("/forecast", json=body).json())
    forecaster = Forecaster(bundled(), gather=True)

    async def ask():
        transport = httpx.ASGITransport(create_app(forecaster))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            batch = client.post(
                "/forecast/batch", json={"requests": [scaled(body, f) for f in range(21, 31)]}
            )
            singles = (client.post("/forecast", json=scaled(body, factor)) for factor in range(1, 21))
            *answers, last = (response.json() for response in await asyncio.gather(*singles, batch))
            return answers + last["results"]

    for factor, answer in enumerate(asyncio.run(ask()), 1):
        assert_allclose(medians(answer) / factor, usual, atol=1e-3 * np.abs(usual).max())
    forecaster.runtime.close()


def test_sigterm_finishes_a_request_in_flight(start_server, body):
    content = json.dumps(body).encode()
    with start_server() as server:
        connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
        connection.request("POST", "/forecast", content[:99], {"Content-Length": str(len(content))})
        assert server.client.get("/health").is_success  # by now it has read the headers
        server.process.terminate()

        def refuses_connections():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port))

        wait_until(refuses_connections, seconds=30)
        connection.send(content[99:])
        assert len(json.load(connection.getresponse())["forecast"]) == 24
        connection.close()
        assert server.process.wait(60) in (0, -signal.SIGTERM)
        assert "Traceback" not in server.log.read_text()
