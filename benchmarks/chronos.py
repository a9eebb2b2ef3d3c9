"""amazon/chronos-2, zero-shot."""

from functools import cache
from typing import Any

import numpy as np

from benchmarks.reference import CACHE, read_forecasts, write_forecasts
from spotcast.model.data.series import DAY, Floats, Ints
from spotcast.model.data.table import Table, Window
from spotcast.model.features import QUANTILES

MODEL = "amazon/chronos-2"
CONTEXT = 2048  # steps


@cache
def pipeline() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained(MODEL, device_map="cpu")


def predict(table: Table, origins: Ints, horizon: int, context: int = CONTEXT) -> Floats:
    """(origins, horizon, 7), with gaps left open and every covariate known over the whole horizon."""
    tasks = [_task(table.unfilled(origin, context, horizon)) for origin in origins.tolist()]
    quantiles, _ = pipeline().predict_quantiles(tasks, horizon, list(QUANTILES), batch_size=16)
    return np.stack([rows[0].numpy() for rows in quantiles])


def cached(name: str, table: Table, origins: Ints, horizon: int) -> Floats:
    """(origins, horizon, 8), ready to score. `name` must change with the table and its covariates."""
    path = CACHE / f"chronos2-{name}.parquet"
    if path.exists():
        found, forecast = read_forecasts(path)
        if np.array_equal(found, origins) and forecast.shape[1] == horizon:
            return forecast
    write_forecasts(path, origins, table.step, predict(table, origins, horizon))
    return read_forecasts(path)[1]


def quarter_hours(market: str, table: Table, origins: Ints) -> Floats:
    """The forecasts for one entry of `quarter_hour_sample`."""
    return cached(f"{market}-quarter-hourly", table, origins, DAY // table.step)


def _task(window: Window) -> dict[str, Any]:
    history = len(window.prices)
    rows = dict(zip(window.names, window.covariates.astype(np.float32), strict=True))
    return {
        "target": window.prices.astype(np.float32),
        "past_covariates": {name: row[:history] for name, row in rows.items()},
        "future_covariates": {name: row[history:] for name, row in rows.items()},
    }
