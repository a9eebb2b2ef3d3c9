"""The documented configuration in a real Home Assistant, which needs a Python of its own:

python3.14 -m venv /tmp/hass && /tmp/hass/bin/pip install homeassistant jsonpath-python xmltodict
HOME_ASSISTANT_PYTHON=/tmp/hass/bin/python pytest tests/app/dispatch/test_home_assistant.py
"""

import json
import os
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.app.dispatch.recipes import IN_A_CONTAINER, KEY, blocks
from tests.sources import price
from tests.waiting import wait_until

PYTHON = os.environ.get("HOME_ASSISTANT_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="HOME_ASSISTANT_PYTHON is not set")
PRICE, PRICES, RATES = "sensor.electricity_price", "sensor.spotcast", "sensor.spotcast_rates"


class Relay(BaseHTTPRequestHandler):
    """Stands between Home Assistant and spotcast, and can fail in spotcast's place."""

    def do_GET(self):
        relay = self.server
        if relay.fault == "no answer":
            return
        key = "wrong" if relay.fault == "wrong key" else self.headers["Authorization"]
        reply = relay.spotcast.get(self.path, headers={"Authorization": key})
        status, body = reply.status_code, json.dumps(reply.json() | relay.changes)
        if relay.fault == "no prices":
            status, body = 503, json.dumps({"detail": [{"field": "prices", "message": "none for DE-LU"}]})
        elif relay.fault == "proxy's page":
            status, body = 502, "<html>Bad Gateway</html>"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(start_server):
    with start_server(SPOTCAST_API_KEY=KEY) as server, ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.spotcast, relay.fault, relay.changes = server.client, None, {}
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def home_assistant(relay, tmp_path):
    """`with home_assistant() as sensors` starts it, on the same folder each time."""
    *_, prices, predbat = (block.removeprefix("rest:\n").split("template:\n") for block in blocks("yaml"))
    merged = f"rest:\n{prices[0]}{predbat[0]}template:\n{prices[1]}{predbat[1]}"
    address = f"http://127.0.0.1:{relay.server_port}"
    merged = merged.replace(IN_A_CONTAINER, address).replace("scan_interval: 900", "scan_interval: 1")
    (tmp_path / "configuration.yaml").write_text(merged)
    (tmp_path / "secrets.yaml").write_text(f"spotcast_key: Bearer {KEY}")

    @contextmanager
    def start():
        command = [PYTHON, "-I", Path(__file__).with_name("run_home_assistant.py"), tmp_path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

            def sensors():
                print(file=process.stdin, flush=True)
                return defaultdict(dict, json.loads(process.stdout.readline()))

            yield sensors

    return start


def retail(at):
    return (price(at // 900 * 900) / 1000 + 0.15) * 1.19


def is_current(sensors):
    now, state = int(time.time()), sensors[PRICE].get("state", "unknown")
    return state[-1].isdigit() and float(state) == pytest.approx(retail(now))


def polled(sensors):
    return {"prices" in sensors[f"{PRICES}_poll"], "raw_today" in sensors[f"{RATES}_poll"]}


def lists(sensors):
    return sensors[PRICES].get("prices"), sensors[RATES].get("raw_today"), sensors[RATES].get("raw_tomorrow")


def test_the_last_good_prices_outlast_failed_polls_and_a_restart(relay, home_assistant):
    with home_assistant() as sensors:
        wait_until(lambda: is_current(sensors()) and all(lists(sensors())), seconds=300)
        assert float(sensors()[RATES]["state"]) > 0  # Predbat takes no other state
        slot = sensors()[RATES]["raw_today"][0]
        start = int(datetime.fromisoformat(slot["start"]).timestamp())
        assert slot["value"] == pytest.approx((retail(start) + retail(start + 900)) / 2)

        for fault in ("no prices", "no answer", "wrong key", "proxy's page"):
            relay.fault = None
            wait_until(lambda: polled(sensors()) == {True}, seconds=300)
            relay.fault = fault
            wait_until(lambda: polled(sensors()) == {False}, seconds=300)
            kept = lists(sensors())
            assert all(kept), fault
            wait_until(lambda: is_current(sensors()), seconds=300)

    relay.fault = "no answer"
    with home_assistant() as sensors:
        wait_until(lambda: lists(sensors()) == kept and is_current(sensors()), seconds=300)
        relay.fault, relay.changes = None, {"prices": [0.5] * 200, "raw_tomorrow": [slot]}
        wait_until(
            lambda: sensors()[PRICE]["state"] == "0.5" and sensors()[RATES]["raw_tomorrow"] == [slot],
            seconds=300,
        )


def test_there_is_no_current_price_before_the_first_list_or_past_its_end(relay, home_assistant):
    relay.fault = "no prices"
    with home_assistant() as sensors:
        assert wait_until(lambda: sensors()[PRICE], seconds=300)["state"] == "unknown"
        relay.fault = None
        wait_until(lambda: is_current(sensors()), seconds=300)
        relay.changes = {"start": "2025-01-01T00:00:00+01:00"}
        wait_until(lambda: sensors()[PRICE]["state"] == "unknown", seconds=300)
