"""A zone's latest prices and covariates, with an account of where they come from and how old they are."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from spotcast.app.live import energy_charts, open_meteo, subscriptions
from spotcast.app.live.cache import Cache, Entry
from spotcast.app.live.data import SourceData, last_stamp
from spotcast.app.live.refresh import Refresher, Subscription
from spotcast.app.live.source import SourceError
from spotcast.app.live.subscriptions import Supplier, Suppliers, credit, is_open, joined_prices
from spotcast.app.settings import Settings
from spotcast.app.zones import LiveSource, Zone
from spotcast.model.data.series import HOUR
from spotcast.model.data.time import show
from spotcast.model.errors import Notice, log
from spotcast.model.query import Query

_COLD_WAIT, _WARM_WAIT = 6, 2  # seconds; evcc gives up at 10
_WARMING = 60  # seconds between looks at the markets that are kept warm


@dataclass(frozen=True)
class Snapshot:
    query: Query  # the same object for as long as no download behind it changes
    sources: list[LiveSource]
    attribution: list[str]
    warnings: list[Notice]


@dataclass(frozen=True)
class _Download:
    zone: str
    of: Subscription
    entry: Entry
    is_proxy: bool = False

    @property
    def cause(self) -> str:
        return self.entry.error or "it has not answered yet"

    @property
    def is_stale(self) -> bool:
        """Tomorrow's load is asked for long before it must be there, so being due is ordinary for it."""
        overdue = self.of.subject != "load" or time.time() - self.entry.fetched > 3 * HOUR
        return overdue and self.of.needs_refresh(self.entry)

    def age_warning(self) -> Notice:
        age = f"{(time.time() - self.entry.fetched) / HOUR:.1f} hours ago"
        message = f"{self.of.source.name}: {self.cause}; using the {self.of.subject} fetched {age}"
        return Notice("stale_data", message)

    def provenance(self, zone: Zone) -> LiveSource:
        at, age = show(zone.market.timezone, int(self.entry.fetched)), int(time.time() - self.entry.fetched)
        return LiveSource(self.of.source.name, self.of.subject, at, age, self.is_stale)

    def credit(self) -> str:
        return credit(self.of.source, self.of.subject, self.entry.data or SourceData())


class LiveMarkets:
    """Contacts nothing until `snapshot` is called."""

    def __init__(self, settings: Settings) -> None:
        self._cache = Cache(settings.cache)
        self._refresher = Refresher(self._cache)
        self._suppliers, self._open_meteo = Suppliers(settings), open_meteo.source(settings)

    async def close(self) -> None:
        await self._refresher.close()

    async def keep_warm(self, zones: Sequence[Zone]) -> None:
        """Runs until it is cancelled. The first zone is first in the queue for a rate limit."""
        while True:
            for zone in zones:
                try:
                    await self.snapshot(zone)
                except SourceError:
                    pass  # the refresher has logged the cause
                except Exception as error:
                    log.error("%s could not be kept warm: %s", zone.name, type(error).__name__)
            await asyncio.sleep(_WARMING)

    async def snapshot(self, zone: Zone) -> Snapshot:
        """Raises SourceError if there are no recent prices, and InputError if no source can have any."""
        suppliers, began = self._suppliers.of_prices(zone), time.time()
        (prices, loads), weather = await asyncio.gather(
            self._prices_and_loads(zone, suppliers, began), self._weather(zone, began)
        )
        _check_recent(zone, prices)
        query, read = _query(zone, _by_zone(prices), _by_zone(weather + loads))
        used = [each for each in (*prices, *weather, *loads) if each.entry.data in read]
        # The oldest stands for all that one service gave on one subject.
        oldest: dict[tuple[str, str], _Download] = {}
        for each in used:
            key = each.of.source.name, each.of.subject
            oldest[key] = min(oldest.get(key, each), each, key=lambda download: download.entry.fetched)
        warnings = [*_price_warnings(used), *_covariate_warnings(zone, query, weather, used)]
        warnings += [each.age_warning() for each in oldest.values() if each.is_stale]
        if fault := await self._cache.fault():
            warnings.append(Notice("no_cache", fault))
        sources = [each.provenance(zone) for each in oldest.values()]
        return Snapshot(query, sources, [each.credit() for each in oldest.values()], warnings)

    async def _weather(self, zone: Zone, began: float) -> list[_Download]:
        subscription = subscriptions.to_weather(zone, self._open_meteo)
        entries = await self._refresher.read(subscription, began + _WARM_WAIT, began + _COLD_WAIT)
        return [_Download(place, subscription, entry) for place, entry in entries.items()]

    async def _prices_and_loads(
        self, zone: Zone, suppliers: Sequence[Supplier], began: float
    ) -> tuple[list[_Download], list[_Download]]:
        """In this order, since both may draw on one rate limit."""
        prices = []
        for number, supplier in enumerate(suppliers, 1):
            subscription = subscriptions.to_prices(zone, supplier)
            latest = began + _COLD_WAIT * number / len(suppliers)  # one that hangs leaves time for the next
            soon = min(time.time() + _WARM_WAIT, latest)
            entry = (await self._refresher.read(subscription, soon, latest))[zone.name]
            prices.append(_Download(zone.name, subscription, entry))
            if entry.data and subscriptions.is_priced(entry.data, subscriptions.RECENT):
                break  # an older gap is not worth the second source's stricter licence
        if not (end := _end(prices)) or not subscriptions.load_may_reach_past(end):
            return prices, []
        soon = min(time.time() + _WARM_WAIT, began + _COLD_WAIT)
        loads = await asyncio.gather(*(self._load(of, end, soon) for of in zone.load_zones))
        return prices, [load for load in loads if load]

    async def _load(self, zone: Zone, end: int, deadline: float) -> _Download | None:
        """Only if it reaches past the prices' `end`."""
        for supplier in self._suppliers.of_load(zone):
            subscription = subscriptions.to_load(zone, supplier)
            entry = (await self._refresher.read(subscription, deadline, deadline))[supplier.place]
            if subscriptions.reaches_past(entry.data, end):
                return _Download(zone.name, subscription, entry, supplier.is_proxy)
            if not entry.error and (entry.data is None or entry.data.columns):
                break  # it is on its way, or not published yet
        return None


_ByZone = tuple[tuple[str, SourceData], ...]


def _by_zone(downloads: Sequence[_Download]) -> _ByZone:
    return tuple((each.zone, each.entry.data) for each in downloads if each.entry.data)


def _end(prices: Sequence[_Download]) -> int:
    return max((data.end for _, data in _by_zone(prices)), default=0)


@lru_cache(maxsize=64)  # more than there are zones
def _query(zone: Zone, prices: _ByZone, others: _ByZone) -> tuple[Query, set[SourceData]]:
    """Also gives the data that it holds anything of."""
    joined = joined_prices([data for _, data in prices])
    end = max(data.end for data in joined)
    # One that ends with the prices has nothing to say about what follows them.
    ahead = [(of, data, one) for of, data in others for one in data.series() if last_stamp(one) > end]
    covariates = zone.covariates((of, series) for of, _, series in ahead)
    query = Query(zone.market, list(joined.values()), covariates, unit=energy_charts.UNIT)
    return query, {*joined, *(data for _, data, _ in ahead)}


def _check_recent(zone: Zone, prices: Sequence[_Download]) -> None:
    if _end(prices) > time.time() - subscriptions.MAX_PRICE_AGE:
        return
    causes, waits = [], []
    for each in prices:
        if data := each.entry.data:
            last = show(zone.market.timezone, int(data.spans.starts[-1]))
            cause, wait = f"its last price is for {last}, which is too long ago", 60.0
        else:
            cause, wait = each.cause, max(each.entry.retry - time.time(), 5)
        causes.append(f"{each.of.source.name}: {cause}")
        waits.append(wait)
    first = prices[0].of.source.name
    raise SourceError(first, "; ".join(causes).removeprefix(f"{first}: "), min(waits))


def _price_warnings(used: Sequence[_Download]) -> Iterator[Notice]:
    prices = [data for _, data in _by_zone([each for each in used if each.of.subject == "prices"])]
    if not all(map(is_open, prices)):
        message = (
            "these prices are licensed for private use only, so do not publish or sell them or this forecast"
        )
        yield Notice("restricted_licence", message)
    if any(data.deprecated for data in prices):
        yield Notice("source_deprecated", f"{energy_charts.NAME} is going to retire this API")


def _covariate_warnings(
    zone: Zone, query: Query, weather: Sequence[_Download], used: Sequence[_Download]
) -> Iterator[Notice]:
    found = {each.zone for each in used if each.of.subject == "weather"}
    if missing := [each for each in weather if each.zone not in found]:
        lack = f"the weather of {', '.join(each.zone for each in missing)}" if found else "weather"
        message = f"{open_meteo.NAME}: {missing[0].cause}; a forecast without {lack} is less accurate"
        yield Notice("no_weather", message)
    given = {series.name for series in query.covariates}
    sent = [name for name, (of, kind) in zone.covariate_names().items() if of in found and kind != "load"]
    if nulls := [name for name in sent if name not in given]:
        cause = f"it has no {', '.join(nulls)} for the days ahead"
        yield Notice("no_weather", f"{open_meteo.NAME}: {cause}, so the forecast is less accurate")
    if any(each.is_proxy for each in used):
        yield Notice("grid_proxy", f"load: the whole country's forecast stands in for {zone.name}'s own")
