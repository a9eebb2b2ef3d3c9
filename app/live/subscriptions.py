"""Prices, weather and load: whom to ask and on what terms, when each is due, and what is kept of it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from math import ceil

import numpy as np

from spotcast.app.live import energy_charts, entsoe, open_meteo
from spotcast.app.live.data import SourceData, last_stamp
from spotcast.app.live.refresh import Entries, Subscription
from spotcast.app.live.source import Call, DataSource, SourceError
from spotcast.app.settings import Settings
from spotcast.app.zones import WEATHER_ZONES, Zone
from spotcast.model.data.series import DAY, HOUR, Series
from spotcast.model.data.time import end_of_day
from spotcast.model.errors import InputError

_CREDITS = {
    (energy_charts.NAME, "prices"): "Prices: Energy-Charts.info, {terms}",
    (energy_charts.NAME, "grid"): "Grid forecasts: Energy-Charts.info, CC BY 4.0",
    (entsoe.NAME, "prices"): "Prices: ENTSO-E Transparency Platform, "
    "the exchanges' data, not licensed to be passed on",
    (entsoe.NAME, "grid"): "Load forecasts: ENTSO-E Transparency Platform, CC BY 4.0",
    (open_meteo.NAME, "weather"): "Weather: Open-Meteo.com, CC BY 4.0",
}

MAX_PRICE_AGE = 48 * HOUR
_MAX_COVARIATE_AGE = 24 * HOUR
_HISTORY = 85  # days: the bundled models read 84
RECENT = 7  # days in which a gap in the data is still worth filling
_WEATHER_AHEAD = 12  # UTC days: past tomorrow's prices and the longest horizon from there
_HOURLY = 55 * 60  # a little under an hour, so that an hourly caller always gets news
_AUCTION_CLOCK = "Europe/Brussels"  # its days are the auction's, also where the local clock differs
_RESULTS_DUE = 11.25 * HOUR  # before midnight: 12:45
_LOAD_DUE = 14 * HOUR  # before midnight: 10:00, two hours before the auction closes


@dataclass(frozen=True)
class Supplier:
    source: DataSource
    place: str  # the zone, or the country that stands in for it
    call: Callable[[date, date], Call]  # local days, both included
    is_proxy: bool = False  # the country has other zones too


class Suppliers:
    def __init__(self, settings: Settings) -> None:
        self.energy_charts, self._entsoe = energy_charts.source(settings), entsoe.source(settings)

    def of_prices(self, zone: Zone) -> list[Supplier]:
        """Energy-Charts comes first, since it alone lets some zones' prices be passed on."""
        found = []
        if zone.energy_charts:
            call = partial(energy_charts.prices, self.energy_charts, zone)
            found.append(Supplier(self.energy_charts, zone.name, call))
        if self._entsoe:
            found.append(Supplier(self._entsoe, zone.name, partial(entsoe.prices, self._entsoe, zone.market)))
        if not found:
            cause = f"only {entsoe.NAME} has {zone.name}'s prices, and it needs SPOTCAST_ENTSOE_TOKEN"
            raise InputError("market", cause)
        return found

    def of_load(self, zone: Zone) -> list[Supplier]:
        """ENTSO-E comes first: it has each zone's own, and allows far more requests."""
        found = []
        if self._entsoe:
            found.append(Supplier(self._entsoe, zone.name, partial(entsoe.load, self._entsoe, zone.market)))
        call = partial(energy_charts.forecast, self.energy_charts, zone, "load")
        return [*found, Supplier(self.energy_charts, zone.country, call, not zone.is_whole_country)]


def joined_prices(parts: Sequence[SourceData]) -> dict[SourceData, Series]:
    """The first's prices, and the second's where the first has none. One that adds nothing is left out."""
    joined = {part: series for part in parts for series in part.series()}
    if len(joined) < 2:
        return joined
    (first, own), (second, series) = joined.items()
    following = first.spans.ends.searchsorted(series.times, side="right")
    covered = np.append(first.spans.starts, np.inf)[following] <= series.times
    rest = replace(series, values=np.where(covered, np.nan, series.values))
    return {first: own} if np.isnan(rest.values).all() else {first: own, second: rest}


def is_open(prices: SourceData) -> bool:
    """By the reply itself, since the documented list of open zones has been found wrong."""
    return "CC BY 4.0" in prices.licence


def credit(source: DataSource, subject: str, data: SourceData) -> str:
    """The line that the source's licence asks for."""
    terms = ("" if is_open(data) else "for private use only; ") + (data.licence or "licence not stated")
    return (_CREDITS.get((source.name, subject)) or _CREDITS[source.name, "grid"]).format(terms=terms)


def to_prices(zone: Zone, supplier: Supplier) -> Subscription:
    call, accept = partial(_days_since, zone, supplier), partial(_merge_prices, supplier.source)
    return Subscription(
        supplier.source, "prices", [supplier.place], call, _prices_are_due, MAX_PRICE_AGE, accept
    )


def to_load(zone: Zone, supplier: Supplier) -> Subscription:
    call = partial(_days_since, zone, supplier)
    return Subscription(
        supplier.source, "load", [supplier.place], call, _load_is_due, _MAX_COVARIATE_AGE, _merge_load
    )


def to_weather(zone: Zone, source: DataSource) -> Subscription:
    places, call = [of.name for of in zone.weather_zones], partial(_weather_since, source)
    return Subscription(
        source, "weather", places, call, lambda _, age: age > _HOURLY, _MAX_COVARIATE_AGE, _merge_weather
    )


def published_until(now: int) -> int:
    """The end of the last day whose auction should have been published."""
    tonight, tomorrow_night = _midnights(now // HOUR)
    return tomorrow_night if now >= tonight - _RESULTS_DUE else tonight


def is_priced(prices: SourceData, days: int) -> bool:
    """From so many `days` ago to the end of what should have been published."""
    now = int(time.time())
    return prices.covers(now - days * DAY, published_until(now))


def reaches_past(load: SourceData | None, end: int) -> bool:
    """By half a day. A zone on another clock has an hour more, which says nothing of the next day."""
    return bool(load and load.end >= end + DAY // 2)


def load_may_reach_past(end: int) -> bool:
    """It is published for tomorrow at most, so it has nothing to add once tomorrow's prices are known."""
    return end + DAY // 2 <= _midnights(int(time.time()) // HOUR)[1]


@lru_cache(maxsize=1)
def _midnights(hour: int) -> tuple[int, int]:
    """The ends of today and of tomorrow."""
    tonight = end_of_day(_AUCTION_CLOCK, hour * HOUR)
    return tonight, end_of_day(_AUCTION_CLOCK, tonight)


def _days_since(zone: Zone, supplier: Supplier, kept: Entries) -> Call:
    """The whole history, unless it is kept and the source is ENTSO-E, which is slow over long spans."""
    now, data = time.time(), kept[supplier.place].data
    known = min(data.end, now) if data and supplier.source.name == entsoe.NAME else 0
    # The last local day that can have a price: east of Brussels, an auction's day ends at 01:00.
    last = zone.day_of(_midnights(int(now) // HOUR)[1] - 1)
    return supplier.call(zone.day_of(max(known - RECENT * DAY, now - _HISTORY * DAY)), last)


def _weather_since(source: DataSource, kept: Entries) -> Call:
    """From the day before the last download, whose hours were still forecasts then."""
    days = ceil((time.time() - min(entry.fetched for entry in kept.values())) / DAY) + 1
    zones = [WEATHER_ZONES[place] for place in kept]
    return open_meteo.latest(source, zones, min(days, _HISTORY), _WEATHER_AHEAD)


def _prices_are_due(prices: SourceData, age: float) -> bool:
    return age > 3 * HOUR or (age > 600 and not is_priced(prices, days=1))


def _load_is_due(load: SourceData, age: float) -> bool:
    tonight, _ = _midnights(int(now := time.time()) // HOUR)
    return age > (900 if now >= tonight - _LOAD_DUE else _HOURLY) and not reaches_past(load, tonight)


def _merge_prices(source: DataSource, zone: str, old: SourceData | None, new: SourceData) -> SourceData:
    """A price that has been seen stays known, even if a later reply lacks it."""
    if not new.columns:
        raise SourceError(source.name, f"it has no prices for {zone}")
    if new.spans.starts[-1] > time.time() + 3 * DAY:
        raise SourceError(source.name, "it has prices for days whose auction has not been held")
    return new.over(old, _oldest()) if old else new


def _merge_load(_: str, old: SourceData | None, new: SourceData) -> SourceData:
    """An empty reply is kept as it is, so that the next source is asked."""
    return new.over(old, _oldest()) if old and new.columns else new


def _merge_weather(zone: str, old: SourceData | None, reply: SourceData) -> SourceData:
    """Only the past is kept: an old forecast must not pass for a new one."""
    new = open_meteo.of_zone(reply, zone)
    if not any(last_stamp(series) > time.time() + 2 * DAY for series in new.series()):
        raise SourceError(open_meteo.NAME, "it has no forecast for the coming days")
    return new.over(old, _oldest(), time.time()) if old else new


def _oldest() -> float:
    return time.time() - (_HISTORY + 1) * DAY
