"""Every verb judges its feed, unless it is told not to."""

import json

import numpy as np
import pytest

import spotcast
from spotcast.training.fitting import market as fitting
from spotcast.training.fitting import promotion
from tests.frames import market_frame
from tests.program import program

pytestmark = pytest.mark.filterwarnings("ignore::spotcast.SpotcastWarning")

CLEAN = market_frame(days=40, start="2031-01-01")
FAULTY = [30 * 24, 30 * 24 + 1, 39 * 24 - 2, 39 * 24 - 1]  # the last are the last prices
CODED = CLEAN.assign(price=CLEAN.price.mask(CLEAN.index.isin(FAULTY), -9999))


@pytest.fixture
def file(tmp_path):
    CODED.to_csv(tmp_path / "prices.csv", index=False)
    return tmp_path / "prices.csv"


def test_reading_leaves_a_code_empty_and_says_so(file):
    with pytest.warns(spotcast.SpotcastWarning, match="are -9999, which is a code"):
        np.testing.assert_array_equal(spotcast.read(file).price, CODED.price.replace(-9999, np.nan))
    _, out, notes = program("convert", file)
    assert ("-9999" in out, "are -9999, which is a code" in notes) == (False, True)


def test_a_code_is_left_out_before_its_steps_are_averaged(tmp_path):
    quarters = market_frame(days=40, start="2031-01-01", step=900)[["time", "load"]]
    CLEAN[["time", "price"]].to_csv(tmp_path / "prices.csv", index=False)
    for name, value in (("coded", -99999), ("empty", np.nan)):
        quarters.loc[2001:2010, "load"] = value
        quarters.to_csv(tmp_path / f"{name}.csv", index=False)
    coded, empty = (spotcast.read(tmp_path / "prices.csv", tmp_path / f"{n}.csv") for n in ("coded", "empty"))
    np.testing.assert_array_equal(coded.load, empty.load)


def test_reading_keeps_nines_that_are_prices_and_faults_that_are_no_code(tmp_path):
    frame = CLEAN.assign(price=(10 * CLEAN.price).round(1))
    frame.loc[100, "price"], frame.loc[700:730, "price"] = 999, 0
    frame.to_csv(tmp_path / "prices.csv", index=False)
    with pytest.warns(spotcast.SpotcastWarning, match="kept here"):
        np.testing.assert_array_equal(spotcast.read(tmp_path / "prices.csv").price, frame.price)


@pytest.mark.parametrize("command", ["forecast", "explain"])
@pytest.mark.parametrize("checks", [True, False])
def test_a_forecast_masks_a_code_unless_told_not_to(file, command, checks):
    flag = "--feed-checks" if checks else "--no-feed-checks"
    _, out, notes = program(command, file, "--market", "DE-LU", flag, "--json")
    prices = [step["price"] for step in json.loads(out)["forecast"]]
    result = getattr(spotcast, command)(CODED, market="DE-LU", feed_checks=checks)
    assert getattr(result, "forecast", result).price.tolist() == prices
    error = np.abs(prices - spotcast.forecast(CLEAN, market="DE-LU").price).mean()
    assert (error < 10, "--no-feed-checks" in notes) == (checks, checks)


@pytest.mark.parametrize(("checks", "unscored"), [(True, 2), (False, 0)])
def test_a_backtest_does_not_score_a_faulty_outcome(file, checks, unscored):
    scores = spotcast.backtest(
        CODED, timezone="UTC", start="2031-01-30", end="2031-02-02", feed_checks=checks
    ).scores
    days = "--from", "2031-01-30", "--to", "2031-02-02", "--feed-checks" if checks else "--no-feed-checks"
    assert json.loads(program("backtest", file, *days, "--json")[1]) == scores
    assert (scores["steps"], scores["mae"] < 50) == (96 - unscored, checks)


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize(("verb", "folder"), [("train", "out"), ("retrain", "models")])
def test_training_does_not_learn_from_a_faulty_value(file, tmp_path, monkeypatch, verb, folder, checks):
    class Reached(Exception):
        pass

    def stop(series, *_):
        raise Reached((series.table.prices == -9999).sum())

    monkeypatch.setattr(fitting, "train", lambda series, *_: stop(series[0]))
    monkeypatch.setattr(promotion, "challenge", stop)
    with pytest.raises(Reached, match=f"^{0 if checks else 4}$"):
        getattr(spotcast, verb)(CODED, market="DE-LU", feed_checks=checks, **{folder: tmp_path / "new"})
    flags = [f"--{folder}", tmp_path / "new", *([] if checks else ["--no-feed-checks"])]
    with pytest.raises(Reached, match=f"^{0 if checks else 4}$"):
        program(verb, file, "--market", "DE-LU", *flags)
