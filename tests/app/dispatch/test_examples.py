"""Runs what docs/integrations.md tells people to paste."""

import json
import re
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import jinja2
import pytest
import yaml

from spotcast.model.data.time import show
from tests.sources import midnight_in, price

PAGE = (Path(__file__).parents[3] / "docs" / "integrations.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
HOME = "http://127.0.0.1:8000"


def blocks(language):
    return [code for its, code in BLOCKS if its == language]


@pytest.fixture
def run(server, tmp_path):
    """Runs an example, with a recorder in the place of EMHASS and EOS. Gives its output and their mail."""
    received = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.command, self.path, list(body)))
            self.send_response(200)
            self.end_headers()

        do_PUT = do_POST

    def execute(program, code):
        ports = {"8000": server.port, "5000": consumer.server_port, "8503": consumer.server_port}
        code, count = re.subn(r"(?<=://127\.0\.0\.1:)\d+", lambda port: str(ports[port[0]]), code)
        assert count == code.count("://")
        done = subprocess.run([program, "-c", code], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines(), received

    rows = [f"{show('UTC', at)},{price(at)}" for at in range(midnight_in(-9), midnight_in(1), 3600)]
    (tmp_path / "prices.csv").write_text("\n".join(["time,price", *rows]))
    with HTTPServer(("127.0.0.1", 0), Recorder) as consumer:
        threading.Thread(target=consumer.serve_forever, args=[0.02], daemon=True).start()
        yield execute
        consumer.shutdown()


def test_the_shell_examples_deliver_prices(run):
    emhass, eos, live, upload = blocks("sh")
    run("sh", emhass)
    assert run("sh", eos)[1] == [
        ("POST", "/action/dayahead-optim", ["load_cost_forecast", "prod_price_forecast"]),
        (
            "PUT",
            "/v1/prediction/import/ElecPriceImport",
            ["start_datetime", "interval", "elecprice_marketprice_wh"],
        ),
    ]
    header, first, *_, last = run("sh", live)[0]
    assert [line.split(",")[-1] for line in (header, first, last)] == ["known", "true", "false"]
    assert len(run("sh", upload)[0]) == 1 + (midnight_in(2) - midnight_in(1)) // 3600


def test_the_python_example_prints_three_hours(run):
    (code,) = blocks("python")
    lines, _ = run(sys.executable, code)
    assert [bool(re.fullmatch(r"\S+ 0\.\d{3} EUR/kWh", line)) for line in lines] == [True] * 3


def test_the_configurations_name_addresses_and_fields_that_exist(server):
    def fetch(address):
        assert address.startswith(HOME)
        return server.client.get(address.removeprefix(HOME)).raise_for_status().json()

    def seconds(stamp):
        return (stamp if isinstance(stamp, datetime) else datetime.fromisoformat(stamp)).timestamp()

    evcc, home_assistant, predbat = map(yaml.safe_load, blocks("yaml"))
    slot = fetch(evcc["tariffs"]["grid"]["forecast"]["uri"])[0]
    assert slot["value"] == pytest.approx(price(int(seconds(slot["start"]))) / 1000)  # evcc adds the charges

    for configuration in (predbat, home_assistant):
        ((sensor,), answer) = configuration["rest"][0]["sensor"], fetch(configuration["rest"][0]["resource"])
        assert seconds(jinja2.Template(sensor["value_template"]).render(value_json=answer)) >= midnight_in(0)
        attributes = {name: answer[name] for name in sensor["json_attributes"]}
    now = int(time.time())
    state = jinja2.Template(home_assistant["template"][0]["sensor"][0]["state"]).render(
        now=lambda: datetime.fromtimestamp(now, UTC),
        as_timestamp=seconds,
        state_attr=lambda _, n: attributes[n],
    )
    assert float(state) == pytest.approx((price(now // 900 * 900) / 1000 + 0.15) * 1.19)
