"""Peers' quantile forecasts on disk: a row per step, with `time`, `origin` and `q05` to `q95`."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.data import seconds
from spotcast.model.data.series import Floats, Ints
from spotcast.model.features import MEDIAN, QUANTILES

CACHE = Path(__file__).parents[1] / "runs" / "reference"
_COLUMNS = [f"q{round(level * 100):02}" for level in QUANTILES]


def read_forecasts(path: Path) -> tuple[Ints, Floats]:
    """The origins, and (origins, horizon, 8) to be scored. The median stands for the mean."""
    rows = pq.read_table(path).sort_by([("origin", "ascending"), ("time", "ascending")])
    origins = np.unique(seconds(rows["origin"].to_numpy()))
    columns = [rows[name].to_numpy() for name in (*_COLUMNS, _COLUMNS[MEDIAN])]
    return origins, np.stack(columns, axis=-1, dtype=np.float64).reshape(len(origins), -1, len(columns))


def write_forecasts(path: Path, origins: Ints, step: int, quantiles: Floats) -> None:
    """`quantiles` is (origins, horizon, 7)."""
    import pandas as pd

    horizon = quantiles.shape[1]
    times = pd.to_datetime((origins[:, None] + step * np.arange(horizon)).ravel(), unit="s", utc=True)
    rows = pd.DataFrame(quantiles.reshape(len(times), -1), times.rename("time"), _COLUMNS, np.float32)
    rows.insert(0, "origin", pd.to_datetime(origins.repeat(horizon), unit="s", utc=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    rows.to_parquet(partial)
    partial.replace(path)
