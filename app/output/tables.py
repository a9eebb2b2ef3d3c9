"""Aligned data and forecasts as CSV."""

from collections.abc import Sequence

import numpy as np

from spotcast.model.data.series import Floats
from spotcast.model.data.table import Table
from spotcast.model.data.time import isoformat
from spotcast.model.features import MEDIAN, QUANTILES
from spotcast.model.query import Forecast


def table_csv(table: Table) -> bytes:
    """The file readers make covariates' names of letters and digits, so none can be a formula."""
    times = np.arange(table.start, table.end, table.step).astype("datetime64[s]")
    columns = [_texts(values, 15) for values in (table.prices, *table.covariates)]
    return _csv(
        ["time", "price", *table.names], [np.datetime_as_string(times, timezone="UTC").tolist(), *columns]
    )


def forecast_csv(forecast: Forecast) -> bytes:
    edges = isoformat(forecast.market.timezone, forecast.edges)
    *quantiles, mean = (_texts(values, 8) for values in forecast.values.T)
    header = ["start", "end", "price", "mean", *(f"q{level}" for level in QUANTILES)]
    return _csv(header, [edges[:-1], edges[1:], quantiles[MEDIAN], mean, *quantiles])


def _texts(values: Floats, digits: int) -> list[str]:
    return [f"{value:.{digits}g}" if value == value else "" for value in values.tolist()]


def _csv(header: list[str], columns: Sequence[Sequence[str]]) -> bytes:
    return "".join(",".join(row) + "\n" for row in (header, *zip(*columns, strict=True))).encode()
