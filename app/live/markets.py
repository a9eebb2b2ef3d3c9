"""A zone's latest prices and covariates, with an account of where they come from and how old they are."""

import asyncio
import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np

from spotcast.app.live import energy_charts, open_meteo
from spotcast.app.live.cache import Cache, Entry
from spotcast.app.live.feeds import Feed, FreshFeeds, is_due
from spotcast.app.live.readings import Readings, last_stamp
from spotcast.app.live.source import SourceError
from spotcast.app.live.zones import Zone
from spotcast.app.settings import Settings
from spotcast.model.data.series import DAY, HOUR, Series
from spotcast.model.data.time import end_of_day, show
from spotcast.model.errors import Notice
from spotcast.model.query import Query

_HISTORY = 85  # days: the bundled models read 84
_WEATHER_AHEAD = 12  # UTC days: past tomorrow's prices and the longest horizon from there
_COLD_WAIT, _WARM_WAIT = 6, 2  # seconds; evcc gives up at 10
_MAX_PRICE_AGE = 48 * HOUR
_MAX_COVARIATE_AGE = 24 * HOUR
_AUCTION_CLOCK = "Europe/Brussels"
_RESULTS_DUE = 11.25 * HOUR  # before midnight: 12:45


@dataclass(frozen=True)
class Provenance:
    name: str
    data: str
    fetched_at: str
    age_seconds: int
    stale: bool


@dataclass(frozen=True)
class Snapshot:
    query: Query
    sources: list[Provenance]
    attribution: list[str]
    warnings: list[Notice]


class LiveMarkets:
    """Contacts nothing until `snapshot` is called."""

    def __init__(self, settings: Settings) -> None:
        self._cache = Cache(settings.cache)
        self._feeds = FreshFeeds(self._cache)
        self._energy_charts, self._open_meteo = energy_charts.source(settings), open_meteo.source(settings)

    async def close(self) -> None:
        await self._feeds.close()
        await self._cache.close()

    async def snapshot(self, zone: Zone) -> Snapshot:
        """Raises SourceError if there are no recent prices."""
        price_feed, weather_feed, *grid_feeds = self._feeds_of(zone)
        prices, weather = await asyncio.gather(
            *(self._feeds.read(feed, _WARM_WAIT, _COLD_WAIT) for feed in (price_feed, weather_feed))
        )
        cache_fault = await self._cache.fault()
        priced = _recent_prices(zone, prices)
        grid = [await self._feeds.read(feed) for feed in grid_feeds]

        (price,) = priced.series()
        weather_series = _ahead_of(price, weather.readings.series() if weather.readings else [])
        grid_series = _ahead_of(
            price, energy_charts.grid_covariates([e.readings for e in grid if e.readings])
        )
        used, attribution = [(price_feed, prices)], [energy_charts.price_credit(priced)]
        warnings = _price_warnings(priced)
        if cache_fault:
            warnings.append(Notice("no_cache", cache_fault))
        if weather_series:
            used.append((weather_feed, weather))
            attribution.append(open_meteo.CREDIT)
        else:
            message = f"{open_meteo.NAME}: {_cause(weather)}; a forecast without weather is less accurate"
            warnings.append(Notice("no_weather", message))
        if grid_series:
            names = tuple(series.name for series in grid_series)
            used += [
                (feed, entry)
                for feed, entry in zip(grid_feeds, grid, strict=True)
                if feed.subject.startswith(names) and entry.readings and entry.readings.columns
            ]
            attribution.append(energy_charts.GRID_CREDIT)
            if not zone.is_whole_country:
                message = f"{', '.join(names)}: the whole country's forecast stands in for {zone.name}'s own"
                warnings.append(Notice("grid_proxy", message))

        sources = [_provenance(zone, feed, entry) for feed, entry in used]
        for source, (_, entry) in zip(sources, used, strict=True):
            if source.stale:
                age = f"{source.age_seconds / HOUR:.1f} hours ago"
                message = f"{source.name}: {_cause(entry)}; using the {source.data} fetched {age}"
                warnings.append(Notice("stale_data", message))
        query = Query(zone.market, [price], weather_series + grid_series, unit=energy_charts.UNIT)
        return Snapshot(query, sources, attribution, warnings)

    def _feeds_of(self, zone: Zone) -> list[Feed]:
        today = datetime.now(ZoneInfo(zone.market.timezone)).date()
        days = today - timedelta(_HISTORY), today + timedelta(1)
        prices = energy_charts.prices(self._energy_charts, zone, *days)
        weather = open_meteo.latest(self._open_meteo, zone, _HISTORY, _WEATHER_AHEAD)
        return [
            Feed("prices", zone.name, prices, _prices_are_due, _MAX_PRICE_AGE, partial(_merge_prices, zone)),
            Feed("weather", zone.name, weather, _hourly, _MAX_COVARIATE_AGE, _accept_weather),
            *(
                Feed(kind, zone.country, call, _hourly, _MAX_COVARIATE_AGE)
                for kind, call in energy_charts.grid(self._energy_charts, zone, *days).items()
            ),
        ]


def published_until(now: int) -> int:
    """The end of the last day whose auction should have been published."""
    tonight = end_of_day(_AUCTION_CLOCK, now)
    return end_of_day(_AUCTION_CLOCK, tonight) if now >= tonight - _RESULTS_DUE else tonight


def _prices_are_due(readings: Readings, age: float) -> bool:
    (price,) = readings.series()
    now = int(time.time())
    ahead = price.values[(price.times >= now - DAY) & (price.times <= last_stamp(price))]
    complete = last_stamp(price) >= published_until(now) - HOUR and not np.isnan(ahead).any()
    return age > (3 * HOUR if complete else 600)


def _hourly(_: Readings, age: float) -> bool:
    return age > 55 * 60  # a little under an hour, so that an hourly caller always gets news


def _merge_prices(zone: Zone, old: Readings | None, new: Readings) -> Readings:
    """A price that has been seen stays known, even if a later reply lacks it."""
    if not new.columns:
        raise SourceError(energy_charts.NAME, f"it has no prices for {zone.name}")
    if last_stamp(new.series()[0]) > time.time() + 3 * DAY:
        raise SourceError(energy_charts.NAME, "it has prices for days whose auction has not been held")
    if old is None:
        return new
    times = np.union1d(old.times, new.times)
    values = np.full(len(times), np.nan)
    for readings in (old, new):
        present = ~np.isnan(readings.columns["price"])
        values[times.searchsorted(readings.times[present])] = readings.columns["price"][present]
    kept = times >= min(time.time() - (_HISTORY + 1) * DAY, new.times.min())
    return replace(new, times=times[kept], columns={"price": values[kept]})


def _accept_weather(_: Readings | None, new: Readings) -> Readings:
    if not any(last_stamp(series) > time.time() + 2 * DAY for series in new.series()):
        raise SourceError(open_meteo.NAME, "it has no forecast for the coming days")
    return new


def _recent_prices(zone: Zone, entry: Entry) -> Readings:
    if entry.readings is None:
        raise SourceError(energy_charts.NAME, _cause(entry), max(entry.retry - time.time(), 5))
    if (last := last_stamp(entry.readings.series()[0])) < time.time() - _MAX_PRICE_AGE:
        cause = f"its last price is for {show(zone.market.timezone, last)}, which is too long ago"
        raise SourceError(energy_charts.NAME, cause)
    return entry.readings


def _ahead_of(price: Series, covariates: list[Series]) -> list[Series]:
    """One that ends with the prices has nothing to say about what follows them."""
    return [series for series in covariates if last_stamp(series) >= last_stamp(price) + HOUR]


def _price_warnings(readings: Readings) -> list[Notice]:
    warnings = []
    if not energy_charts.is_open(readings):
        message = "these prices are not marked CC BY 4.0; see `attribution` before passing on the forecast"
        warnings.append(Notice("restricted_licence", message))
    if readings.deprecated:
        warnings.append(Notice("source_deprecated", f"{energy_charts.NAME} is going to retire this API"))
    return warnings


def _cause(entry: Entry) -> str:
    return entry.error or "it has not answered yet"


def _provenance(zone: Zone, feed: Feed, entry: Entry) -> Provenance:
    fetched, age = show(zone.market.timezone, int(entry.fetched)), int(time.time() - entry.fetched)
    # Nobody waits for grid forecasts, so being due is ordinary for them.
    stale = is_due(feed, entry) and (feed.subject in ("prices", "weather") or age > 3 * HOUR)
    return Provenance(feed.call.source.name, feed.subject, fetched, age, stale)
