from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spotcast
from spotcast.app.cli.main import cli
from spotcast.model.availability import replay
from spotcast.model.bundle import bundled, open_bundle
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import simulate
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from spotcast.training.fitting import market as training
from spotcast.training.fitting.examples import before, midnights
from spotcast.training.options import TrainOptions
from spotcast.training.prepare import Prepared
from tests.frames import market_frame

MARKET = simulate(4, 62)
BASE = bundled()[0]


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(training, "graph_sizes", lambda _: [(1, 1)])
    for plan in ("FINE_TUNE", "FROM_SCRATCH"):
        monkeypatch.setattr(training, plan, replace(getattr(training, plan), steps=10, batch=8, checks=2))


def train(table, out, **options):
    return training.train([Prepared.of(table)], out, TrainOptions(**options))


def doubled_from(time):
    later = np.arange(MARKET.start, MARKET.end, MARKET.step) >= time
    return replace(MARKET, prices=np.where(later, 2 * MARKET.prices, MARKET.prices))


def test_a_model_for_serving_is_fitted_on_the_newest_days_too(tmp_path):
    one = train(MARKET, tmp_path / "one").manifest
    two = train(doubled_from(MARKET.end - 2 * DAY), tmp_path / "two").manifest
    assert one.digest != two.digest
    assert one.trained_on[:-1] == BASE.manifest.trained_on
    assert one.trained_on[-1].until.timestamp() == MARKET.end
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "two"]


def test_an_experiment_never_sees_its_last_fifteen_percent(tmp_path):
    test_start = int(midnights(MARKET)[-9])
    one = train(MARKET, tmp_path / "one", from_scratch=True, experiment=True).manifest
    two = train(doubled_from(test_start), tmp_path / "two", from_scratch=True, experiment=True).manifest
    assert one.digest == two.digest
    assert [source.until.timestamp() for source in one.trained_on] == [test_start]
    assert one.scores["test_mae"] < two.scores["test_mae"]


def test_too_few_days_are_refused(tmp_path):
    with pytest.raises(InputError, match="at least 30 days"):
        train(before(MARKET, MARKET.start + 20 * DAY), tmp_path / "own")


def test_the_command_trains_on_a_csv_and_ignores_what_follows_until(tmp_path):
    def run(name, table):
        times = (datetime.fromtimestamp(time, UTC) for time in range(table.start, table.end, table.step))
        rows = zip(times, table.prices, table.covariates[table.names.index("load")], strict=True)
        file = tmp_path / f"{name}.csv"
        file.write_text("time,price,load\n" + "".join(f"{t.isoformat()},{p},{x:.1f}\n" for t, p, x in rows))
        options = [
            "--market",
            "DE-LU",
            "--until",
            "2025-02-20",
            "--loss",
            "huber",
            "--out",
            str(tmp_path / name),
        ]
        result = CliRunner().invoke(cli, ["train", str(file), *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return open_bundle(tmp_path / name)

    until = datetime(2025, 2, 19, 23, tzinfo=UTC)
    bundle = run("one", MARKET)
    assert bundle.manifest.trained_on[-1].until == until
    assert bundle.manifest.digest == run("two", doubled_from(until.timestamp())).manifest.digest
    assert np.isfinite(replay(Forecaster([bundle]), MARKET, midnights(MARKET)[-3:], 24)).all()


def test_the_scores_are_a_bidders_and_no_other_price_is_learnt_from(tmp_path):
    frame = market_frame(days=45, covariates=("load", "wind"))

    def scores(frame, **keywords):
        return spotcast.train(frame, market="DE-LU", out=tmp_path / "model", **keywords).scores

    with pytest.warns(spotcast.SpotcastWarning, match="Not used: other"):
        bidder = scores(frame.assign(other=frame.price + 1), covariates=["load", "wind", "other"])
    with_wind = scores(frame, known_ahead="wind")
    assert bidder["validation_mae"] > with_wind["validation_mae"]
    assert bidder["validation_mae_with_late_covariates"] == with_wind["validation_mae"]
    assert scores(frame, known_ahead="wind", real_time=True)["validation_mae"] != with_wind["validation_mae"]


@pytest.mark.filterwarnings("ignore::spotcast.SpotcastWarning")
def test_many_series_fit_one_model_and_one_date_keeps_the_test_days_of_all_unseen(tmp_path):
    def trained(name, frame):
        return spotcast.train(frame, market=markets, out=tmp_path / name, experiment=True, from_scratch=True)

    markets = {"long": "DE-LU", "short": "FI", "empty": "FR"}
    long, short = (market_frame(n, days, "2031-01-01", covariates=[]) for n, days in enumerate((50, 46)))
    frame = pd.concat([long.assign(id="long"), short.assign(id="short"), long.assign(id="empty", price=None)])
    with pytest.warns(spotcast.SpotcastWarning, match="series_failed: left out 1 of 3"):
        model = trained("both", frame)
    german, finnish = open_bundle(model.path).manifest.trained_on
    assert (german.market, finnish.market, german.until) == ("DE-LU", "FI", finnish.until)

    def doubled(rows):
        return frame.assign(
            price=frame.price.astype(float).mask(rows & (frame.id == "short"), lambda p: 2 * p)
        )

    later = trained("later", doubled(frame.time >= finnish.until))
    earlier = trained("earlier", doubled(frame.time.dt.day == 15))
    digests = [open_bundle(one.path).manifest.digest for one in (model, later, earlier)]
    assert digests[0] == digests[1] != digests[2]
    assert later.scores["test_mae"] > model.scores["test_mae"]


def test_hours_and_quarter_hours_need_a_model_each(tmp_path):
    frame = pd.concat(market_frame(days=40, step=step).assign(id=step) for step in (900, 3600))
    with pytest.raises(InputError, match="some series are hourly and some finer"):
        spotcast.train(frame, market="DE-LU", out=tmp_path / "own")
