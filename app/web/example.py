"""The page's example: a simulated market with enough history for a track record."""

from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np

from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, Series
from spotcast.model.data.simulator import simulate
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights
from spotcast.model.query import Query

MARKET, UNIT = PRESETS["DE-LU"], "EUR/MWh"
_TODAY = date(2025, 4, 15)
ORIGIN = int(midnights(MARKET.timezone, _TODAY, _TODAY)[0])
_HISTORY, _AHEAD = 92, 9  # days
_NAMES = ("load", "solar", "temperature", "wind")
_SEED = 170  # a market where wind and sun visibly move the price


@cache
def example_table() -> Table:
    """Prices up to the origin, and covariates beyond the longest horizon."""
    table = simulate(_SEED, _HISTORY + _AHEAD, market=MARKET, start=(ORIGIN // DAY - _HISTORY) * DAY)
    prices = np.where(np.arange(table.start, table.end, table.step) < ORIGIN, table.prices, np.nan)
    table = table.with_covariates(_NAMES)
    return replace(table, prices=prices, covariates=table.covariates.round(1))


def example_query(horizon: int | str) -> Query:
    table = example_table()
    times = np.arange(table.start, table.end, table.step)
    price, *covariates = (
        Series(name, times, values, "example", table.step, "start")
        for name, values in zip(("price", *table.names), (table.prices, *table.covariates), strict=True)
    )
    return Query(MARKET, [price], covariates, horizon, ORIGIN, unit=UNIT)
