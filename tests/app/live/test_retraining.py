"""A live market's own model: trained and gated on what its answers get."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from fastapi.testclient import TestClient

from spotcast.app.api.main import create_app
from spotcast.app.live.history import History
from spotcast.app.settings import Settings
from spotcast.app.zones import ZONES
from spotcast.model import bundle as bundles
from spotcast.model import forecaster as forecasting
from spotcast.model.availability import availability
from spotcast.model.data.series import DAY, HOUR
from spotcast.model.data.table import Table
from spotcast.model.durable import write_folder
from spotcast.model.options import IssueOptions
from spotcast.training.fitting import market as fitting
from spotcast.training.fitting import promotion
from spotcast.training.retrain import extend
from tests.app.live.calls import get
from tests.program import program
from tests.sources import grid, midnight_in, price, wind
from tests.waiting import wait_until


@pytest.mark.parametrize("zone", ZONES.values(), ids=list(ZONES))
def test_no_live_covariate_comes_too_late_for_a_bid(zone):
    names = tuple(sorted(zone.covariate_names()))
    table = Table(zone.market, 0, HOUR, np.full(24, np.nan), names, np.full((len(names), 24), np.nan))
    assert availability(table, (), IssueOptions()).late == ()


def test_a_promoted_model_learns_from_the_live_covariates_and_changes_the_live_answer(
    sources, forecaster, tmp_path, monkeypatch
):
    hourly = forecaster.bundle_for(HOUR)
    graphs = [graph for graph in hourly.manifest.graphs if (graph.horizon, graph.batch) == (24, 1)]
    manifest = hourly.manifest.model_copy(
        update={"graphs": graphs, "horizon": 24, "explanation": None, "trained_on": []}
    )
    files = {
        name: file for name, file in hourly.files.items() if name == graphs[0].file or ".onnx" not in name
    }
    files[bundles.MANIFEST] = manifest.model_dump_json().encode()
    (models := tmp_path / "models").mkdir()
    write_folder(models / "CH", files)
    monkeypatch.setenv("SPOTCAST_MODELS", str(models))
    monkeypatch.setattr(fitting, "_UPDATE", replace(fitting._UPDATE, steps=2))
    monkeypatch.setattr(promotion.Score, "beats", lambda *_: True)
    sources.priced_until = midnight_in(1)

    windows, encode_all = [], forecasting.encode_all

    def recording(given, *arguments):
        encoded = encode_all(given, *arguments)
        windows.extend(
            (set(w.names), f.inputs["familiar"].min()) for w, f in zip(given, encoded, strict=True)
        )
        return encoded

    monkeypatch.setattr(forecasting, "encode_all", recording)
    with TestClient(create_app(forecaster)) as client:
        before = get(client, "CH", horizon=24)
        windows.clear()
        first = datetime.now(UTC).date() - timedelta(50)
        status, out, err = program("retrain", "--market", "CH", "--from", first, "--json")
        assert status == 0, err
        gated = {frozenset(names) for names, _ in windows}
        model = json.loads(out)["model"]
        after = wait_until(
            lambda: (answer := get(client, "CH", horizon=24))["model"] == model and answer, seconds=300
        )

    served = set(after["inputs"]) - {"price"}
    assert windows[-1] == (served, 1)  # the market's correction is fully on
    assert set(bundles.open_bundle(models / "CH").manifest.covariates) == served
    assert gated >= {frozenset(served), frozenset(name for name in served if "load" not in name)}
    assert all(names <= served for names in gated)
    assert {asked["production_type"] for asked in sources.asked("grid")} == {"load"}
    assert before["model"] != model
    assert [row["price"] for row in before["forecast"][-24:]] != [
        row["price"] for row in after["forecast"][-24:]
    ]


def test_a_table_kept_by_0_2_0_gains_the_region_and_the_newest_days_and_loses_nothing(sources, tmp_path):
    sources.quarters_from = midnight_in(9)
    times = np.arange(midnight_in(-60), midnight_in(-10), HOUR)
    load = [np.mean([grid("load", t + 900 * n) for n in range(4)]) for t in times]
    old = {
        "load": load,
        "solar": times % DAY,
        "wind": times % 7,
        "wind_speed": [wind(t + 1800) for t in times],
    }
    prices = np.array([price(t) for t in times])
    prices[0] = 999  # which only the kept table has
    rows = np.vstack([prices, *old.values()])
    np.savez_compressed(path := tmp_path / "DE-LU.npz", clock=[times[0], HOUR], names=list(old), rows=rows)

    zone = ZONES["DE-LU"]
    table = extend(path, zone.market, History(Settings(), zone, print))
    assert (table.start, table.end) == (times[0], midnight_in(2))
    assert table.prices.tolist() == [999, *map(price, range(table.start + HOUR, table.end, HOUR))]
    assert set(table.names) == set(zone.covariate_names())
    assert np.isfinite(table.covariates[:, :-24]).all()
    assert [asked["start"] > str(zone.day_of(times[-1] - 15 * DAY)) for asked in sources.asked("prices")] == [
        True
    ]
    with np.load(path) as kept:
        assert kept["rows"][1 + kept["names"].tolist().index("solar"), : len(times)].tolist() == [
            *old["solar"]
        ]


def test_a_kept_load_is_downloaded_anew_once_it_is_the_zones_own(sources, tmp_path, request):
    zone, path = ZONES["NO4"], tmp_path / "NO4.npz"
    extend(path, zone.market, History(Settings(), zone, print), zone.day_of(midnight_in(-30)))
    request.getfixturevalue("entsoe").load = lambda at: 2000 + at % 7
    table = extend(path, zone.market, History(Settings(), zone, print))
    assert table.with_covariates(["load"]).covariates.max() < 2007


def test_half_hours_are_kept_at_the_step_of_their_model(entsoe, forecaster, tmp_path):
    zone = ZONES["IE-SEM"]
    table = extend(
        tmp_path / "kept.npz", zone.market, History(Settings(), zone, print), zone.day_of(midnight_in(-3))
    )
    assert forecaster.bundle_for(table.step).manifest.step == HOUR // 4
