"""The commands that read files."""

import csv
import json
import sys

import numpy as np
import pytest

from spotcast.app.dispatch.tables import series_table, to_csv
from spotcast.model.data.simulator import simulate
from spotcast.model.durable import write_folder
from tests.bundles import TINY
from tests.explanations import EVEN, staged
from tests.program import program


@pytest.fixture
def prices(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_bytes(
        to_csv(series_table(simulate(1, 20, start=int(np.datetime64("2025-03-20", "s").astype(int)))))
    )
    return path


def test_converts_output_reads_back_as_the_same_table(prices, tmp_path):
    assert program("convert", prices, "--out", tmp_path / "once.csv")[0] == 0
    status, again, _ = program("convert", tmp_path / "once.csv")
    assert (status, again) == (0, (tmp_path / "once.csv").read_text())
    before, after = (list(csv.DictReader(text.splitlines())) for text in (prices.read_text(), again))
    for name in ("time", "price", "load", "temperature"):
        assert [row[name] for row in after] == [row[name] for row in before]


def test_convert_says_what_it_understood(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "Ende;Preis;Netzlast\n" + "".join(f"20.01.2025 0{h}:00;1,5;9\n" for h in (2, 3, 6))
    )
    _, out, notes = program("convert", path, "--market", "AT")
    assert out.splitlines()[:2] == ["time,price,load", "2025-01-20T00:00:00Z,1.5,9"]
    for fact in (
        '"Ende"',
        "Europe/Vienna",
        "interval ends",
        "PT1H",
        "longest of 2 steps",
        '"Preis"',
        'load ("Netzlast")',
    ):
        assert fact in notes


def test_column_names_stay_text(tmp_path):
    name = "=SUM(A1)\x1b[31m"
    (path := tmp_path / "a.csv").write_text(
        f"time,price,{name}\n2025-01-20T00:00Z,1,2\n2025-01-20T01:00Z,1,2\n"
    )
    _, out, notes = program("convert", path, "--covariates", name)
    assert out.splitlines()[0] == "time,price,sum_31m"
    assert "\x1b" not in notes


@pytest.mark.parametrize("command", ["convert", "forecast", "explain"])
def test_out_never_overwrites_an_input(prices, tmp_path, command):
    before = prices.read_bytes()
    (tmp_path / "link.csv").symlink_to(prices)
    assert "being read" in program(command, prices, "--out", tmp_path / "link.csv")[0]
    assert prices.read_bytes() == before


def test_a_failed_write_leaves_nothing_behind(prices, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    assert "cannot write" in program("convert", prices, "--out", tmp_path / "folder.csv")[0]
    assert {path.name for path in tmp_path.iterdir()} == {"prices.csv", "folder.csv"}


def test_forecast_prints_a_table_a_chart_and_the_clock_that_it_assumes(prices, tmp_path):
    status, out, notes = program("forecast", prices, "--horizon", "6", "--out", tmp_path / "f.csv")
    saved = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    assert (status, len(saved), saved[0]["start"]) == (0, 6, "2025-04-09T00:00:00+00:00")
    assert all(f"{float(row['price']):.2f}" in out for row in saved)
    assert "┌" in out
    assert "follow UTC and there are no holidays" in notes


@pytest.mark.parametrize(("name", "start"), [("f.png", b"\x89PNG"), ("f.JSON", b'{"model"')])
def test_out_writes_the_kind_of_file_that_it_names(prices, tmp_path, name, start):
    assert program("forecast", prices, "--out", tmp_path / name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_explain_prints_and_draws_the_effects_the_trend_and_the_heads(prices, tmp_path):
    write_folder(tmp_path / "own", staged([EVEN, [[0, 0, 1, 0]] * 2], decomposes=True).files)
    command = "explain", prices, "--model", tmp_path / "own", "--origin", "2025-04-01", "--horizon", "30"
    answer = json.loads(program(*command, "--json")[1])
    status, out, notes = program(*command, "--day", "2", "--out", tmp_path / "why.svg")
    strongest = max(answer["effects"].values(), key=lambda effect: np.abs(effect).mean())
    assert status == 0
    assert all(f"{value:.2f}" in out for value in (*strongest, *answer["trend"], *answer["season"]))
    assert all(text in out for text in ("lead day 2 of 2", "a delay of 95 h", "collapsed"))
    assert "head 2 of mine" in notes
    picture = (tmp_path / "why.svg").read_text()
    for text in (
        "load",
        "season",
        "head 2: collapsed",
        "95 h (50%), 48 h (30%), 18 h (20%)",
        "lead day 2",
        "02 Apr",
        "global",
    ):
        assert text in picture
    assert "from 1 to 2, found 3" in program(*command, "--day", "3")[0]


def test_explain_needs_neither_covariates_nor_an_explanation_graph(prices, tmp_path):
    options = "--covariates", "none", "--model", TINY, "--out", tmp_path / "why.png"
    status, out, notes = program("explain", prices, *options)
    assert (status, (tmp_path / "why.png").read_bytes()[:4]) == (0, b"\x89PNG")
    assert "no covariates" in out
    assert "training it again" in notes


@pytest.mark.parametrize("command", [("train", "--out"), ("retrain", "--models")])
def test_training_without_torch_says_what_to_install(prices, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "torch", None)
    message, *_ = program(*command, prices.with_name("models"), prices, "--market", "FR")
    assert "pip install" in message
    assert not prices.with_name("models").exists()
