"""Builds the images and runs both compose files on the engine that `docker` reaches: `make test-containers`.

Each test has a project, network, port and volumes of its own, and removes them and its images afterwards.
Your .env and SPOTCAST_* variables are not read, and the live sources are stand-ins in a container.
"""

import json
import os
import secrets
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import pytest

from tests.frames import market_frame
from tests.waiting import wait_until

pytestmark = pytest.mark.skipif(
    not os.environ.get("TEST_CONTAINERS"), reason="it needs Docker, and runs with `make test-containers`"
)

ROOT = Path(__file__).parents[1]
KEY = secrets.token_hex(16)
SETTINGS = f"""
SPOTCAST_API_KEY={KEY}
SPOTCAST_ENERGY_CHARTS_URL=http://sources:8000/energy-charts
SPOTCAST_ENERGY_CHARTS_PER_MINUTE=600
SPOTCAST_OPEN_METEO_URL=http://sources:8000/open-meteo
SPOTCAST_OPEN_METEO_ARCHIVE_URL=http://sources:8000/previous-runs
SPOTCAST_ENTSOE_URL=http://sources:8000/entsoe
"""
OVERRIDE = """
services:
  {door}:
    ports: !override ["127.0.0.1::{port}"]
  sources:
    build: {{ context: {root}, target: cpu }}
    init: true
    volumes: [{{ type: bind, source: {sources}, target: /home/spotcast/sources.py, read_only: true }}]
    entrypoint: [python, -c]
    command:
      - |
        import signal, sources
        with sources.Sources(None, ("0.0.0.0", 8000)):
            signal.pause()
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8000))"]
networks:
  default: {{ name: {project} }}
"""
PRICES = market_frame(days=85).dropna(subset="price")


def docker(*arguments):
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("SPOTCAST_", "COMPOSE_"))
    }
    done = subprocess.run(["docker", *map(str, arguments)], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Deployment:
    """A compose file as it stands, but for its names and port. The service `door` publishes `port`."""

    def __init__(self, folder, file, door, port):
        project = f"spotcast-test-{secrets.token_hex(4)}"
        paths = {"root": json.dumps(str(ROOT)), "sources": json.dumps(str(ROOT / "tests/sources.py"))}
        settings, override = folder / "settings.env", folder / "override.yml"
        settings.write_text(SETTINGS)
        override.write_text(OVERRIDE.format(door=door, port=port, project=project, **paths))
        self.project, self.door, self.port = project, door, port
        self.options = ["-p", project, "--env-file", settings, "-f", ROOT / file, "-f", override]

    def compose(self, *arguments):
        return docker("compose", *self.options, *arguments)

    def up(self):
        self.compose("up", "--detach", "--wait")

    def client(self):
        """Docker chooses another port whenever the container starts."""
        url = f"http://{self.compose('port', self.door, self.port).strip()}"
        return httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=120, trust_env=False
        )

    def remove(self):
        print(self.compose("--profile", "retrain", "logs", "--tail", 50))  # pytest shows it after a failure
        self.compose("--profile", "retrain", "down", "--volumes", "--remove-orphans")
        # `down --rmi` removes images side by side, and trips over the layers that they share.
        for image in docker("images", "--format", "{{.Repository}}", f"{self.project}-*").split():
            docker("rmi", image)


@pytest.fixture
def deploy(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            deployment = Deployment(tmp_path, *arguments)
            stack.callback(deployment.remove)
            deployment.up()
            return deployment

        yield start


wait_long = partial(wait_until, seconds=600, pause=0.5)  # a look may start a program


def answer(response):
    assert response.status_code == 200, response.text
    return response.json()


def request(id):
    prices = {"start": PRICES.time.iloc[0].isoformat(), "step": "PT1H", "values": PRICES.price.tolist()}
    return {"id": id, "market": "DE-LU", "horizon": "PT1H", "prices": prices}


def forecast(client, id):
    return answer(client.post("/forecast", json=request(id)))


def recorded(client, **parameters):
    """A row for each step. `request` asks for one step, so each of its forecasts is one row."""
    return answer(client.get("/record", params=parameters))["rows"]


@contextmanager
def load(client, name, callers, pause=0):
    """Yields the answers by id, as they come. At the end, it raises the error of any request that failed."""
    answers, numbers, ending = {}, count(), threading.Event()

    def call():
        while not ending.wait(pause):
            id = f"{name}-{next(numbers)}"
            answers[id] = forecast(client, id)

    with ThreadPoolExecutor(callers) as pool:
        calls = [pool.submit(call) for _ in range(callers)]

        def wait_for(more):
            wanted = len(answers) + more
            wait_long(lambda: len(answers) >= wanted or any(each.done() for each in calls))

        try:
            wait_for(5 * callers)
            yield answers
            wait_for(5 * callers)
        finally:
            ending.set()
    for each in calls:
        each.result()


def test_the_service_answers_with_its_key_and_its_record_outlasts_the_container(deploy):
    deployment = deploy("docker-compose.yml", "spotcast", 8000)
    with deployment.client() as client:
        assert answer(client.get("/health"))["status"] == "ready"
        assert client.get("/record", headers={"Authorization": ""}).status_code == 401
        answer(client.get("/forecast/DE-LU"))
        files = {"prices": ("prices.csv", PRICES.to_csv(index=False))}
        answer(client.post("/forecast/file", params={"market": "DE-LU", "id": "upload"}, files=files))
        picture = client.post("/explain", params={"format": "png"}, json=request(None))
        assert picture.content.startswith(b"\x89PNG")  # matplotlib works though its home is read-only
        before = recorded(client)
        assert {row["id"] for row in before} == {"DE-LU", "upload"}
        forecast(client, "before a restart")  # it is still waiting to be written
    deployment.compose("restart", "spotcast")
    deployment.up()
    with deployment.client() as client:
        forecast(client, "before an upgrade")
    deployment.compose("down")
    deployment.up()
    with deployment.client() as client:
        after = recorded(client)
    assert [row for row in after if row["id"] in ("DE-LU", "upload")] == before
    assert sorted(row["id"] for row in after if row not in before) == [
        "before a restart",
        "before an upgrade",
    ]


def test_a_retrained_model_comes_into_service_and_is_rolled_back_without_a_restart(deploy):
    deployment = deploy("docker-compose.yml", "spotcast", 8000)

    def retrain(*options):
        command = ["run", "--rm", "-T", "--entrypoint", "spotcast", "retrain", "retrain", "--market", "DE-LU"]
        return json.loads(deployment.compose(*command, "--json", *options))

    def model():
        return answer(client.get("/forecast/DE-LU"))["model"]

    deployment.compose("build", "retrain")
    with deployment.client() as client:
        bundled = model()
        with load(client, "swap", callers=1, pause=0.5):
            run = retrain("--from", datetime.now(UTC).date() - timedelta(50))  # rather than three years
            assert (run["promoted"], run["previous"]) == (True, bundled), run
            wait_long(lambda: model() == run["model"])
        assert {row["model"] for row in recorded(client, id="DE-LU")} == {bundled, run["model"]}

        # The weekly loop finds the kept table, and nothing new to learn from.
        deployment.compose("--profile", "retrain", "up", "--detach")
        wait_long(lambda: f"Kept {run['model']}" in deployment.compose("logs", "retrain"))
        deployment.compose("stop", "retrain")

        assert retrain("--rollback")["model"] == bundled
        wait_long(lambda: model() == bundled)


def test_no_request_fails_when_a_replica_is_stopped_or_killed_and_none_is_recorded_twice(deploy):
    deployment = deploy("deploy/compose.yml", "proxy", 8080)
    first, second = deployment.compose("ps", "--quiet", "spotcast").split()

    def logged(replica):
        logs = subprocess.check_output(["docker", "logs", replica], stderr=subprocess.STDOUT, text=True)
        return logs.count('"/forecast"')

    def times_recorded(name):
        return Counter(row["id"] for row in recorded(client) if row["id"].startswith(name))

    with deployment.client() as client:
        assert client.get("/metrics").status_code == 404
        assert client.get("/record", headers={"Authorization": ""}).status_code == 401
        # Over a megabyte, which nginx passes on as it comes.
        batch = client.post("/forecast/batch", json={"requests": [request(f"node-{n}") for n in range(120)]})
        assert len(batch.request.content) > 2**20
        assert len(answer(batch)["results"]) == 120

        with load(client, "stop", callers=4, pause=0.02) as answers:
            wait_long(lambda: logged(first) and logged(second))
            docker("stop", first)
        wait_long(lambda: times_recorded("stop").keys() == answers.keys())
        assert set(times_recorded("stop").values()) == {1}

        deployment.up()
        served = logged(first)
        with load(client, "kill", callers=4, pause=0.02) as answers:
            wait_long(lambda: logged(first) > served)
            written = set(answers)
            wait_long(lambda: times_recorded("kill").keys() >= written)
            docker("kill", second)
            before = set(answers)
        # Only what the killed replica had answered but not yet written may be missing.
        wait_long(lambda: times_recorded("kill").keys() >= answers.keys() - (before - written))
        kept = times_recorded("kill")
        assert set(kept.values()) == {1}
        print(f"{len(answers.keys() - kept.keys())} of {len(answers)} forecasts were lost to the record")
