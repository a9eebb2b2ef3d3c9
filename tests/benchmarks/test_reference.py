import os

import numpy as np
import pytest

from benchmarks import chronos
from benchmarks.data import data_folder, quarter_hour_sample
from benchmarks.reference import read_forecasts
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import simulate
from spotcast.training.evaluation.metrics import score
from spotcast.training.pretrain.dataset import read_table

needs_data = pytest.mark.skipif(not os.environ.get("SPOTCAST_DATA"), reason="SPOTCAST_DATA is not set")


def test_a_peer_runs_again_only_for_other_origins(tmp_path, monkeypatch):
    calls = []

    def predict(table, origins, horizon):
        calls.append(len(origins))
        return np.arange(len(origins) * horizon * 7.0).reshape(-1, horizon, 7)

    monkeypatch.setattr(chronos, "CACHE", tmp_path)
    monkeypatch.setattr(chronos, "predict", predict)
    table = simulate(0, 10)
    origins = table.start + DAY * np.arange(5, 8)
    chronos.cached("x", table, origins[:2], 48)
    chronos.cached("x", table, origins, 48)
    forecast = chronos.cached("x", table, origins, 48)

    assert calls == [2, 3]
    np.testing.assert_array_equal(forecast[..., :7], predict(table, origins, 48))
    np.testing.assert_array_equal(forecast[..., 7], forecast[..., 3])


@needs_data
def test_the_peers_known_scores_are_reproduced():
    table = read_table([data_folder() / "hourly" / "DE-LU.parquet"], PRESETS["DE-LU"], ())
    overall = score(table, *read_forecasts(data_folder() / "reference/chronos2-DE-LU-2025.parquet")).overall
    assert overall.mae == pytest.approx(11.35, abs=0.005)
    assert overall.naive_mae == pytest.approx(32.8, abs=0.05)


@needs_data
def test_the_quarter_hour_sample_has_prices_to_score_at_every_origin():
    for table, origins in quarter_hour_sample().values():
        assert table.step == 900
        assert all(np.isfinite(table.outcome(origin, 96)).all() for origin in origins)
