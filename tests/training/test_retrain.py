import json
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from spotcast.app.cli.main import cli
from spotcast.app.dispatch.tables import series_table, to_csv
from spotcast.model import bundle as bundles
from spotcast.model.availability import replay
from spotcast.model.bundle import Source, open_bundle
from spotcast.model.data.series import DAY, HOUR, QUARTER
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import MEDIAN
from spotcast.model.durable import write_folder
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from spotcast.training.evaluation.metrics import outcomes
from spotcast.training.fitting import market_correction, promotion
from spotcast.training.fitting.examples import before, midnights
from spotcast.training.fitting.promotion import GATE_DAYS, Drift, Score, challenge, unseen_days
from spotcast.training.options import RetrainOptions
from spotcast.training.prepare import Prepared
from spotcast.training.retrain import extend
from tests.bundles import variant
from tests.sources import Sources, midnight, price

MARKET = simulate(3, 70)
DAYS = midnights(MARKET)[:-1]
TABLE = before(MARKET, int(DAYS[-1]) + DAY)


def fitted_until(time, market="DE-LU"):
    start, until = (datetime.fromtimestamp(int(at), UTC) for at in (TABLE.start, time))
    return Source(market=market, country=market[:2], start=start, until=until)


def stored(folder, **fields):
    """Its weights are off, so that an update improves on it."""
    write_folder(folder, variant(20, **fields).files)
    return open_bundle(folder)


@pytest.fixture
def run(tmp_path):
    def invoke(*arguments, env=None):
        result = CliRunner().invoke(
            cli, ["retrain", "--models", str(tmp_path), *map(str, arguments)], env=env
        )
        if result.exception:
            raise result.exception
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return invoke


@pytest.fixture
def prices(tmp_path):
    def write(table=TABLE):
        (tmp_path / "prices.csv").write_bytes(to_csv(series_table(table)))
        return tmp_path / "prices.csv"

    return write


def test_the_model_keeps_up_week_by_week_and_rolls_back(tmp_path, run, prices, monkeypatch):
    monkeypatch.setattr(market_correction, "_AMPLE", 1)  # so that these few weeks teach enough to win
    first = stored(tmp_path / "DE-LU", scores={"validation_mae": 0.5, "validation_coverage": 0.8})
    last_week = prices(before(TABLE, int(DAYS[-7])))
    run = partial(run, "--known-ahead", "wind,solar")
    assert "(dry run)" in run(last_week, "--market", "DE-LU", "--dry-run")
    assert open_bundle(first.path).files == first.files

    report = run(last_week, "--market", "DE-LU", "--json")
    second = open_bundle(first.path).manifest
    assert (report["promoted"], report["model"]) == (True, second.id)
    assert (report["drift"]["recorded_mae"], report["drift"]["large"]) == (0.5, True)
    assert second.trained_on == [fitted_until(DAYS[-7 - GATE_DAYS])]
    assert "has been fitted on all but" in run(last_week, "--market", "DE-LU")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Score, "beats", lambda *_: True)
        text = run(prices(), "--market", "DE-LU")
    assert f"against {second.scores['gate_mae']:.4g} in its manifest" in text
    assert open_bundle(first.path).manifest.trained_on == [fitted_until(DAYS[-GATE_DAYS])]
    assert second.id in run("--rollback", "--market", "de-lu")
    assert run("--rollback", "--name", "DE-LU", "--json") == {"model": first.manifest.id}


def test_the_candidate_never_sees_the_days_that_it_is_scored_on(tmp_path, monkeypatch):
    monkeypatch.setattr(Score, "beats", lambda *_: True)
    incumbent, gate = stored(tmp_path / "own"), DAYS[-GATE_DAYS:]
    later = TABLE.start + HOUR * np.arange(len(TABLE.prices)) >= gate[0]
    other = replace(TABLE, prices=TABLE.prices + 50 * later, covariates=TABLE.covariates * (1 + later))
    one, two = (challenge(Prepared.of(table), incumbent, "own", RetrainOptions()) for table in (TABLE, other))
    assert one.winner.manifest.digest == two.winner.manifest.digest
    assert one.days == gate.tolist()
    assert {"wind", "solar"} < set(TABLE.names)
    before_auction = TABLE.with_covariates(set(TABLE.names) - {"wind", "solar"})
    for bundle, score in ((incumbent, one.incumbent), (one.winner, one.candidate)):
        medians = replay(Forecaster([bundle]), before_auction, gate, 24)[..., MEDIAN]
        assert score.mae == pytest.approx(abs(medians - outcomes(TABLE, gate, 24)).mean())


def test_the_gate_has_late_covariates_only_if_the_user_has_them_in_time(tmp_path, run, prices):
    stored(tmp_path / "DE-LU", trained_on=[fitted_until(DAYS[-GATE_DAYS])])  # so that nothing is fitted
    early = TABLE.with_covariates(set(TABLE.names) - {"wind", "solar"})
    without, usual, ahead = (
        run(prices(table), "--market", "DE-LU", "--json", *more)["incumbent"]
        for table, more in ((early, []), (TABLE, []), (TABLE, ["--known-ahead", "wind,solar"]))
    )
    assert without == usual != ahead


def test_a_worse_candidate_is_not_promoted(tmp_path, run, prices, monkeypatch):
    def spoil(network, *_):
        with torch.no_grad():
            network.skip.weight += 0.5

    monkeypatch.setattr(promotion, "update", spoil)
    incumbent = stored(tmp_path / "DE-LU")
    report = run(prices(), "--market", "DE-LU", "--json")
    assert not report["promoted"]
    assert report["candidate"]["mae"] > report["incumbent"]["mae"]
    assert open_bundle(incumbent.path).files == incumbent.files


@pytest.mark.parametrize(
    ("off", "until", "is_base"),
    [(0, DAYS[1], True), (60, DAYS[1], False), (0, DAYS[-3], False)],
    ids=["better", "worse", "has seen the gate's days"],
)
def test_an_older_releases_model_gives_way_to_a_better_bundled_one(
    tmp_path, monkeypatch, off, until, is_base
):
    incumbent = stored(tmp_path / "own", trained_on=[fitted_until(DAYS[-GATE_DAYS])])
    release = variant(off, trained_on=[fitted_until(until, "FR")])
    monkeypatch.setattr(promotion, "bundled", lambda: [release])
    winner = challenge(Prepared.of(TABLE), incumbent, "own", RetrainOptions()).winner
    assert (winner and [s.market for s in winner.manifest.trained_on]) == (
        ["FR", "DE-LU"] if is_base else None
    )


def test_a_model_that_an_older_release_retrained_today_is_still_upgraded(tmp_path, monkeypatch):
    """Its market's correction may keep it ahead of the bundled model, until that has one too."""
    incumbent = stored(tmp_path / "own", trained_on=[fitted_until(DAYS[-GATE_DAYS])])
    monkeypatch.setattr(promotion, "bundled", lambda: [variant(21, trained_on=[fitted_until(DAYS[1], "FR")])])
    monkeypatch.setattr(market_correction, "_AMPLE", 1)
    winner = challenge(Prepared.of(TABLE), incumbent, "own", RetrainOptions()).winner
    assert winner.manifest.format > incumbent.manifest.format
    assert "1d-x16.onnx" in winner.files.keys() - incumbent.files.keys()
    assert [source.market for source in winner.manifest.trained_on] == ["FR", "DE-LU"]


def test_a_tie_or_a_better_median_with_worse_bands_does_not_win():
    standing = Score(10, 3, 0.8)
    assert [Score(mae, pinball, 0.8).beats(standing) for mae, pinball in ((9, 3), (10, 3), (9, 4))] == [
        1,
        0,
        0,
    ]


def test_drift_is_large_when_the_error_grows_or_the_bands_fail():
    cases = [(12, 10, 0.75, 0.8), (16, 10, 0.8, 0.8), (10, 10, 0.6, 0.8), (99, None, 0.1, None)]
    assert [Drift(*case).is_large for case in cases] == [False, True, True, False]


def test_days_seen_in_any_market_or_mostly_unpriced_are_not_scored():
    cut_short = before(TABLE, TABLE.end - 12 * HOUR)
    assert unseen_days(cut_short, [fitted_until(DAYS[-10] + HOUR, "FR")]).tolist() == DAYS[-9:-1].tolist()


def test_without_unseen_days_nothing_is_promoted_and_the_report_says_why(tmp_path, run, prices):
    stored(tmp_path / "DE-LU", trained_on=[fitted_until(TABLE.end)])
    assert "7 recent days that it was not fitted on, and found 0" in run(prices(), "--market", "DE-LU")


def test_quarter_hours_are_not_learnt_from_hourly_prices():
    table = simulate(1, 20, QUARTER)
    days = midnights(table)
    flat = (int(days[5]) - table.start) // QUARTER
    table.prices[:flat] = table.prices[:flat:4].repeat(4)
    assert promotion._with_own_step(table, days).tolist() == days[5:].tolist()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (before(TABLE, int(DAYS[30])), ["--market", "DE-LU"], "28 days to learn from"),
        (simulate(1, 5, QUARTER), ["--market", "DE-LU"], "forecasts at PT1H, but these prices need PT15M"),
        (TABLE, ["--timezone", "UTC"], "--name"),
        (TABLE, ["--market", "DE-LU", "--rollback"], "neither files"),
        (None, ["--market", "DE-LU", "--known-ahead", "wind"], "is for your own data"),
        (None, [], "give files, or a live market"),
    ],
)
def test_a_run_that_cannot_work_says_why(tmp_path, run, prices, table, options, message):
    stored(tmp_path / "DE-LU")
    with pytest.raises(InputError, match=message):
        run(*([prices(table)] if table else []), *options)


def test_a_live_market_starts_from_the_bundled_model_and_then_fetches_only_its_newest_days(
    tmp_path, run, monkeypatch
):
    base = stored(tmp_path / ".bundled" / "hourly")
    monkeypatch.setattr(bundles, "BUNDLED", base.path.parent)
    today = datetime.now(UTC).date()
    with Sources(tmp_path / ".cache") as sources:
        arguments = ["--market", "DE-LU", "--hourly", "--json"]
        assert run(*arguments, "--from", today - timedelta(50), env=sources.variables)["promoted"]
        assert run(*arguments, env=sources.variables)["incumbent"]
    first, second = (date.fromisoformat(asked["start"]) for asked in sources.asked("prices"))
    assert second > today - timedelta(15)
    with np.load(tmp_path / ".retrain" / "DE-LU" / "DE-LU-hourly.npz") as kept:
        assert kept["rows"][0, 0] == pytest.approx(
            np.mean([price(midnight(first) + 900 * n) for n in range(4)])
        )
    assert run("--market", "DE-LU", "--rollback", "--json")["model"] == base.manifest.id


def giving(table):
    """Sources that have this table, and nothing before it."""
    return SimpleNamespace(table=lambda *_: table, covariates=lambda kept, _: kept)


def test_a_kept_table_takes_new_values_and_keeps_what_the_source_has_lost(tmp_path):
    path, old = tmp_path / "kept.npz", before(TABLE, TABLE.start + 40 * DAY)
    extend(path, TABLE.market, giving(old))
    at = 30 * 24
    new = replace(TABLE, start=TABLE.start + at * HOUR, prices=TABLE.prices[at:] + 1, names=("zinc",))
    new = replace(new, covariates=np.ones((1, len(new.prices))))
    new.prices[:24] = np.nan
    table = extend(path, TABLE.market, giving(new))
    assert (table.prices == TABLE.prices + (np.arange(len(TABLE.prices)) >= at + 24)).all()
    assert table.names == ("zinc",)
    with np.load(path) as kept:
        assert kept["names"].tolist() == [*TABLE.names, "zinc"]
        np.testing.assert_array_equal(kept["rows"][1:-1, : 40 * 24], old.covariates)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="delete it"):
        extend(path, TABLE.market, giving(new))
