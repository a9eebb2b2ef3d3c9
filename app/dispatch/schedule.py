"""Known prices and forecasts as one run of whole steps.

Everything is laid on quarter-hours, which divide every step, and then averaged to the step asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spotcast.model.bundle import Manifest
from spotcast.model.data.align import Prices, read_prices, tabulate
from spotcast.model.data.duration import format_step, parse_duration
from spotcast.model.data.series import HOUR, QUARTER, Floats, Series
from spotcast.model.data.time import add_days, show
from spotcast.model.errors import InputError, Notice
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Forecast, Query

HALF_HOUR = HOUR // 2


@dataclass(frozen=True)
class Schedule:
    forecast: Forecast  # in a known step, every quantile is the price
    known: NDArray[np.bool_]  # for each step


@dataclass(frozen=True)
class Layout:
    """A schedule that waits for the forecasts of its `queries`."""

    start: int
    step: int
    prices: Floats  # for each quarter-hour; NaN is to be forecast
    queries: list[Query]  # the last is the main one
    notices: Sequence[Notice]

    def fill(self, forecasts: Sequence[Forecast]) -> Schedule:
        main = forecasts[-1]
        values = np.full((len(self.prices), main.values.shape[1]), np.nan)
        for forecast in forecasts:
            quarters = forecast.values.repeat(forecast.step // QUARTER, axis=0)
            places = (forecast.origin - self.start) // QUARTER + np.arange(len(quarters))
            inside = (places >= 0) & (places < len(values))
            values[places[inside]] = quarters[inside]
        known = ~np.isnan(self.prices)
        values[known] = self.prices[known, None]

        known = known.reshape(-1, self.step // QUARTER)
        whole = np.asarray(known.all(axis=1))
        warnings = [*main.warnings, *self.notices]
        if (mixed := known.any(axis=1) & ~whole).any():
            first = show(main.market.timezone, self.start + mixed.argmax() * self.step)
            message = f"prices cover only part of the step from {first}; the rest of it is forecast"
            warnings.append(Notice("partly_known", message))
        values = values.reshape(*known.shape, -1).mean(axis=1)
        return Schedule(
            replace(main, origin=self.start, step=self.step, values=values, warnings=warnings), whole
        )


def lay_out(forecaster: Forecaster, query: Query, step: int | None, since: int | None, now: int) -> Layout:
    """`since` begins with the step that holds that time, rather than where the forecast does.

    The horizon is counted from the end of the prices; with `since`, from `now` if they have ended by then.
    """
    prices = read_prices(query.market, query.prices, query.origin)
    own = prices.answer_step
    step = step or own
    grid = max(step, own)
    last = prices.floor(prices.end, grid)
    origin = last if query.origin is None else query.origin
    if prices.floor(origin, grid) != origin:
        given = show(query.market.timezone, origin)
        raise InputError("origin", f"{given} is not the start of a {format_step(grid)} step")
    ahead = origin if since is None else max(origin, prices.floor(now, step))
    start = ahead if since is None else min(prices.floor(since, step), ahead)
    end = _end(query, ahead, step)

    manifest = _manifest(forecaster, query, prices, step)
    if end - last > (reach := manifest.horizon * manifest.step):
        cause = f"it ends {(end - last) / HOUR:g} hours after the last price; the limit is {reach / HOUR:g}"
        raise InputError("horizon", cause)
    notices: Sequence[Notice] = ()
    if step > own:
        table = tabulate(prices, {}, manifest.step, (0, last))
        times = np.arange(table.start, table.end, table.step)
        query = replace(query, prices=[Series("price", times, table.prices, "prices", table.step)])
        notices = table.notices
    if since is not None and prices.end <= now:
        message = f"the prices end at {show(query.market.timezone, prices.end)}"
        notices = [*notices, Notice("stale_prices", f"{message}; even the current price is a forecast")]

    quarters = tabulate(prices, {}, QUARTER, (start, end))
    known = np.array(quarters.outcome(start, (end - start) // QUARTER))
    queries = [replace(query, horizon=_duration(end - origin, grid))]
    if (holes := np.isnan(known[: max(last - start, 0) // QUARTER])).any():
        hole = prices.floor(start + int(holes.argmax()) * QUARTER, grid)
        queries.insert(0, replace(query, origin=hole, horizon=_duration(last - hole, grid)))
    return Layout(start, step, known, queries, notices)


def _manifest(forecaster: Forecaster, query: Query, prices: Prices, step: int) -> Manifest:
    """Hours are forecast as hours where a model can: means of quantiles are not quantiles of the mean."""
    try:
        model_step = HOUR if step == HOUR else prices.model_step
        return forecaster.bundle_for(model_step, query.market, query.model).manifest
    except InputError:
        return forecaster.bundle_for(prices.model_step, query.market, query.model).manifest


def _end(query: Query, origin: int, step: int) -> int:
    if isinstance(query.horizon, int):
        length = query.horizon * step
    else:
        days, seconds = parse_duration(query.horizon, "horizon")
        length = int(add_days(query.market.timezone, np.array([origin]), days)[0]) + seconds - origin
    if length <= 0 or length % step:
        cause = f"expected one or more whole steps of {format_step(step)}, found {query.horizon}"
        raise InputError("horizon", cause)
    return origin + length


def _duration(seconds: int, step: int) -> str:
    """Rounded up to whole steps."""
    return f"PT{-(-seconds // step) * step}S"
