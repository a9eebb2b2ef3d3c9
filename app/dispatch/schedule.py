"""Known prices and forecasts as one run of whole steps.

Everything is laid on quarter-hours, which divide every longer step, and then averaged to the step asked for.
Five-minute steps are laid on themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spotcast.model.bundle import Manifest, Registry
from spotcast.model.data.align import Prices, tabulate
from spotcast.model.data.feed_checks import check_prices
from spotcast.model.data.series import DAY, HOUR, Floats, Ints
from spotcast.model.data.time import show
from spotcast.model.errors import InputError, Notice
from spotcast.model.forecaster import Forecaster, prices_after_origin, read_query_prices, stale_prices
from spotcast.model.query import Forecast, Query, average_steps, horizon_steps

_USUAL_LAG = 2 * HOUR  # of real-time prices behind the clock


@dataclass(frozen=True)
class Layout:
    """Where a schedule lies, and what is known of it before any forecast."""

    start: int
    step: int
    prices: Floats  # for each `Prices.shortest` step; NaN is to be forecast
    query: Query  # for what follows the last whole step of prices
    source: Prices
    notices: Sequence[Notice]

    def fill(self, forecaster: Forecaster, main: Forecast) -> tuple[Forecast, NDArray[np.bool_]]:
        """The schedule, and which of its steps are known prices. Missing and faulty ones are forecast."""
        shortest = self.source.shortest
        times = self.start + shortest * np.arange(len(self.prices))
        known = ~np.isnan(self.prices)

        values = np.full((len(times), main.values.shape[1]), np.nan)
        holes = self._holes(times[~known])
        for forecast in [forecaster.forecast(holes), main] if holes else [main]:
            short = forecast.values.repeat(forecast.step // shortest, axis=0)
            places = (forecast.origin - self.start) // shortest + np.arange(len(short))
            inside = (places >= 0) & (places < len(values))
            values[places[inside]] = short[inside]
        values[known] = self.prices[known, None]

        parts = self.step // shortest
        share = average_steps(known.astype(float), parts)
        # Whether the prices are stale was judged for the schedule, which may not start where they end.
        warnings = [*(notice for notice in main.warnings if notice.code != "stale_prices"), *self.notices]
        if (mixed := (share > 0) & (share < 1)).any():
            first = show(main.market.timezone, self.start + mixed.argmax() * self.step)
            message = f"prices cover only part of the step from {first}; the rest of it is forecast"
            warnings.append(Notice("partly_known", message))
        values = average_steps(values, parts)
        return replace(main, origin=self.start, step=self.step, values=values, warnings=warnings), share == 1

    def _holes(self, unknown: Ints) -> Query | None:
        """What forecasts the unknown steps that lie among the prices."""
        grid = max(self.step, self.source.answer_step)
        last = self.source.floor(self.source.end, grid)
        if not len(unknown) or unknown[0] >= last:
            return None
        first = self.source.floor(int(unknown[0]), grid)
        # From this earlier origin only the start of a fault would show, so the prices are not checked again.
        earlier = [finding for finding in self.source.findings if finding.end <= first]
        return replace(self.query, origin=first, horizon=_duration(last - first, grid), findings=earlier)


def lay_out(registry: Registry, query: Query, step: int | None, since: int | None, now: int) -> Layout:
    """`since` begins with the step that holds that time, rather than where the forecast does.

    The horizon is counted from the end of the prices; with `since`, from `now` if they have ended by then.
    With both `since` and an origin, the schedule starts at the origin, and still gives every known price.
    """
    first = None
    if since is not None:
        first, query = query.origin, replace(query, origin=None)
    prices = read_query_prices(query)
    own = prices.answer_step
    step = step or own
    grid = max(step, own)
    last = prices.floor(prices.end, grid)
    origin = last if query.origin is None else query.origin
    prices.check_origin(origin, grid)
    ahead = origin if since is None else max(origin, prices.floor(now, step))
    start = ahead if since is None else min(prices.floor(since, step), ahead)
    if first is not None:
        start = ahead = first

    manifest = _manifest(registry, query, prices, step)
    reach = manifest.horizon * manifest.step
    end = ahead + step * horizon_steps(query.horizon, step, reach // step, ahead, query.market.timezone)
    if end - last > reach:
        cause = f"it ends {(end - last) / HOUR:g} hours after the last price; the limit is {reach / HOUR:g}"
        if since is not None and now - prices.end > _USUAL_LAG:
            cause = f"the source has stalled: its prices end at {show(query.market.timezone, prices.end)}"
            cause += f", and a forecast reaches only {reach / DAY:g} days beyond them"
            days = (last + reach - ahead - HOUR) // DAY  # a local day may have 25 hours
            cause += f". `horizon=P{days}D` can still be given" if days > 0 else ""
        raise InputError("horizon", cause)
    notices = stale_prices(query, prices.end, end)
    if since is not None and prices.end <= now:
        cause = f"the prices end at {show(query.market.timezone, prices.end)}"
        notices = [Notice("stale_prices", f"{cause}; even the current price is a forecast", "price")]
    if query.feed_checks:  # at the prices' own step: in a longer step's mean, a fault might pass for a price
        history = manifest.history * manifest.step
        table = tabulate(prices, {}, prices.model_step, (prices.end - history, prices.end))
        prices = prices.checked(check_prices(table))
        query = replace(query, findings=prices.findings)
    if step > own or prices.findings:
        # Means of quantiles are not quantiles of the mean, so it is the coarser prices that are forecast.
        table = tabulate(prices, {}, manifest.step if grid == HOUR else grid, (0, last))
        notices += [*prices_after_origin(query), *table.notices]
        query = replace(query, prices=[table.series()], origin=origin if prices.findings else query.origin)

    short = tabulate(prices, {}, prices.shortest, (start, end))
    known = np.array(short.outcome(start, (end - start) // short.step))
    horizon = _duration(max(end - origin, grid), grid)
    return Layout(start, step, known, replace(query, horizon=horizon), prices, notices)


def _manifest(registry: Registry, query: Query, prices: Prices, step: int) -> Manifest:
    """Hours are forecast as hours where a model can: means of quantiles are not quantiles of the mean."""
    try:
        model_step = HOUR if step == HOUR else prices.model_step
        return registry.bundle_for(model_step, query.market, query.model).manifest
    except InputError:
        return registry.bundle_for(prices.model_step, query.market, query.model).manifest


def _duration(seconds: int, step: int) -> str:
    """Rounded up to whole steps."""
    return f"PT{-(-seconds // step) * step}S"
