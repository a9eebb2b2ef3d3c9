"""What the record keeps of a forecast: its rows, made in whichever process computes the answer."""

import time
from dataclasses import replace
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from spotcast.model.data.align import tabulate
from spotcast.model.data.series import DAY, quantile
from spotcast.model.data.table import Table
from spotcast.model.distribution import QUANTILES
from spotcast.model.errors import InputError, attempt
from spotcast.model.forecaster import read_query_prices
from spotcast.model.query import Forecast, Query
from spotcast.model.units import PriceUnit

_REACH = 400 * DAY  # of the prices that are kept, on either side of the origin
_MARKET = ("timezone", "country", "name", "floor", "cap", "real_time")


class Entry(NamedTuple):
    series: dict[str, Any]
    forecast: dict[str, Any]
    prices: Table  # the outcomes of earlier forecasts

    @classmethod
    def of(cls, query: Query, made: Forecast, live: bool = False, read: Table | None = None) -> "Entry":
        """`made` is in the prices' own unit. What it `read` lacks any prices from a given origin on."""
        if not read or query.origin or read.step != made.step:
            sent = attempt(read_query_prices, replace(query, origin=None))
            sent = read_query_prices(query) if isinstance(sent, InputError) else sent
            read = tabulate(sent, {}, made.step, (made.origin - _REACH, made.origin + _REACH))
        prices = Table(read.market, read.start, read.step, read.prices.copy(), (), np.empty((0, 0)))
        market = replace(query.market, real_time=True) if "day_ahead" in made.inputs else query.market
        name, unit = as_text(market.name if live else query.id), as_text(query.unit)
        money = PriceUnit.of_prices(unit, market.currency)
        key = key_of(name, int(live), made.step, made.origin % made.step, money.code, money.energy)
        now, until = time.time(), min(prices.end, made.origin)
        both: dict[str, Any] = {"series": key, "origin": made.origin, "issued_at": now}
        series = both | {"id": name, "live": live, "step": made.step, "unit": unit}
        series["market"] = {field: getattr(market, field) for field in _MARKET}
        values = made.values[:, [*map(made.levels.index, QUANTILES), -1]].astype("<f4").tobytes()
        forecast = both | {"steps": len(made.values), "model": made.model, "quantiles": values}
        # Every worker makes the same live forecast of the same data, each at another time.
        forecast["key"] = key_of(blake2b(values).hexdigest() if live else now)
        forecast |= {"prices_until": until, "price_size": price_size(prices, until)}
        return cls(series, forecast, prices)

    @property
    def size(self) -> int:
        return len(self.prices.prices) + 8 * int(self.forecast["steps"])

    def warned(self, answer: Forecast) -> "Entry":
        warnings = [notice.to_fields() for notice in answer.warnings]
        return self._replace(forecast=self.forecast | {"warnings": warnings})


def price_size(prices: Table, until: int) -> float:
    """The upper quartile of two days' sizes. It gives away a later change of unit that is not stated."""
    size = quantile(np.abs(prices.outcome(until - 2 * DAY, 2 * DAY // prices.step)), 0.75)
    return float(np.nan_to_num(size))


def key_of(*parts: object) -> int:
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)


def as_text(text: str | None) -> str | None:
    """PostgreSQL's text cannot hold a NUL."""
    return text and text.replace("\0", "\N{REPLACEMENT CHARACTER}")
