import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

import spotcast.model  # noqa: F401  # turns off telemetry before a test imports ONNX Runtime
from spotcast.model.bundle import bundled
from spotcast.model.forecaster import Forecaster
from tests.sources import Sources
from tests.waiting import wait_until


@dataclass
class Server:
    process: subprocess.Popen
    client: httpx.Client
    port: int
    log: Path


@pytest.fixture(scope="session", autouse=True)
def loopback_sources(tmp_path_factory):
    """No test reaches the public services: every live source is a loopback server unless it names its own."""
    with Sources(tmp_path_factory.mktemp("cache")) as sources, pytest.MonkeyPatch.context() as patch:
        patch.delenv("SPOTCAST_OPEN_METEO_KEY", raising=False)
        patch.delenv("SPOTCAST_ENTSOE_TOKEN", raising=False)
        for name, value in sources.variables.items():
            patch.setenv(name, value)
        yield sources


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster(bundled())


@pytest.fixture(scope="session")
def start_server(tmp_path_factory, loopback_sources):
    """`with start_server(*options, **variables) as server` runs `spotcast serve` on a free loopback port."""

    @contextmanager
    def start(*options, **variables):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        log = tmp_path_factory.mktemp("server") / "log"
        command = [
            sys.executable,
            "-c",
            "from spotcast.app.cli.main import main; main()",
            "serve",
            *map(str, options),
        ]
        env = {name: value for name, value in os.environ.items() if not name.startswith("SPOTCAST_")}
        env |= {"SPOTCAST_PORT": str(port), **loopback_sources.variables, **variables}
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=env, stdout=output, stderr=output) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
        ):
            try:
                wait_until(lambda: process.poll() is not None or _answers(client), clue=log.read_text)
                assert process.poll() is None, log.read_text()
                yield Server(process, client, port, log)
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def server(start_server):
    """The service with its default settings, shared by all tests."""
    with start_server() as running:
        yield running


def _answers(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False
