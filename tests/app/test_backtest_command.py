import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from app.cli import cli
from model.errors import InputError
from model.simulator import simulate

MARKUP = "<img src=x onerror=alert(1)>[bold]"


@pytest.fixture
def prices(tmp_path):
    table = simulate(2, 50, start=int(datetime(2031, 1, 1, tzinfo=UTC).timestamp()))
    rows = zip(range(table.start, table.end, table.step), table.prices, table.covariates[0], strict=True)
    lines = [
        f"{datetime.fromtimestamp(time, UTC).isoformat()},{price},{other}" for time, price, other in rows
    ]
    path = tmp_path / "prices.csv"
    path.write_text("\n".join([f"time,price,{MARKUP}", *lines]))
    return path


def arguments(prices, *more):
    return [
        "backtest",
        str(prices),
        "--timezone",
        "UTC",
        "--from",
        "2031-01-15",
        "--covariates",
        MARKUP,
        *more,
    ]


def test_json_is_all_of_standard_output_and_needs_no_torch(prices):
    program = "import sys; sys.modules['torch'] = None; from app.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments(prices, "--to", "2031-02-13", "--json")]
    scores = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    assert (scores["from"], scores["to"], scores["days"], scores["steps"]) == (
        "2031-01-15",
        "2031-02-13",
        30,
        720,
    )
    assert scores["mae"] == pytest.approx(sum(scores["daily_mae"].values()) / 30)
    assert scores["battery"]["share"] == scores["battery"]["profit"] / scores["battery"]["perfect_profit"]


def test_the_terminal_shows_users_text_as_it_is(prices):
    result = CliRunner().invoke(cli, arguments(prices, "--horizon", "48"), env={"COLUMNS": "300"})
    assert f"Covariates: {MARKUP}." in result.stdout
    assert "By lead day" in result.stdout


def test_a_report_never_overwrites_a_data_file(prices):
    before = prices.read_bytes()
    result = CliRunner().invoke(cli, arguments(prices, "--report", str(prices)))
    assert isinstance(result.exception, InputError)
    assert prices.read_bytes() == before


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_report_draws_its_plots_offline_and_keeps_users_text_as_text(prices, tmp_path):
    report = tmp_path / "new" / "report.html"
    result = CliRunner().invoke(cli, arguments(prices, "--json", "--report", str(report)))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())

        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert MARKUP in page.inner_text("body")
        shown = page.locator("td:text-is('MAE') + td").inner_text()
        assert float(shown.replace(",", "")) == pytest.approx(json.loads(result.stdout)["mae"], rel=1e-3)
