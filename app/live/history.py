"""A zone's past as one table, with its live answers' covariates as they were forecast before delivery."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property, partial

from spotcast.app.live import energy_charts, open_meteo, subscriptions
from spotcast.app.live.cache import Cache
from spotcast.app.live.data import SourceData
from spotcast.app.live.source import Call, Caller, DataSource, Refused, SourceError, Throttled
from spotcast.app.live.subscriptions import Supplier, Suppliers, credit, joined_prices
from spotcast.app.settings import Settings
from spotcast.app.zones import NEIGHBOURS_WEATHER, OWN_WEATHER, Zone
from spotcast.model.data.align import Prices, read_covariates, read_prices, tabulate
from spotcast.model.data.series import Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights

_PATIENCE = 6  # times a live answer's time-outs, since a request covers up to a year
_TRIES = 3
_LONGEST_WAIT = 3600  # seconds
_DAY, _YEAR = timedelta(1), timedelta(366)

Days = tuple[date, date]  # local, both included


@dataclass(frozen=True)
class History:
    settings: Settings
    zone: Zone
    say: Callable[[str], None]  # is told the progress and the credits
    without: Collection[str] = ()  # "weather", "grid"
    wind_solar: bool = False  # also the grid operators' forecasts of these, which no live answer has
    _credits: set[str] = field(default_factory=set, init=False)
    _refusals: dict[str, Refused] = field(default_factory=dict, init=False)  # by source

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self.settings.cache)

    def table(
        self, first: date, step: int | None = None, last: date | None = None, for_model: bool = True
    ) -> Table:
        """Local days, both included. By default to tomorrow, at the latest prices' or their model's step."""
        days = first, min(last or date.max, self.zone.day_of(time.time()) + _DAY)
        start, *_, end = midnights(self.zone.market.timezone, first, days[1] + _DAY).tolist()
        prices = read_prices(self.zone.market, self._prices(days, start, end))
        step = step or (prices.model_step if for_model else prices.step)
        return self._with_covariates(prices, self.zone.covariate_names(), step, start, end)

    def covariates(self, table: Table, names: Collection[str]) -> Table:
        """The table's prices, with these covariates over its whole span."""
        prices = read_prices(table.market, [table.series()])
        return self._with_covariates(prices, names, table.step, table.start, table.end)

    def _prices(self, days: Days, start: int, end: int) -> list[Series]:
        due = min(end, subscriptions.published_until(int(time.time())))
        suppliers = Suppliers(self.settings).of_prices(self.zone)
        parts = self._in_turn("prices", suppliers, days, lambda part: part.covers(start, due))
        if not (joined := joined_prices(list(parts))):
            cause = f"it has no prices for {self.zone.name} from {days[0]} to {days[1]}"
            raise SourceError(suppliers[-1].source.name, cause)
        for part in joined:
            self._credit(parts[part].source, "prices", part)
        return list(joined.values())

    def _with_covariates(
        self, prices: Prices, names: Collection[str], step: int, start: int, end: int
    ) -> Table:
        days = self.zone.day_of(start), self.zone.day_of(end - 1)
        homes = [home for name, home in self.zone.covariate_names().items() if name in names]
        given, late = list[tuple[str, Series]](), []
        try:
            if (option := "weather") not in self.without:
                given += self._weather({of for of, kind in homes if kind != "load"}, days)
            if (option := "grid") not in self.without:
                zones = [of for of in self.zone.load_zones if (of.name, "load") in homes]
                given += [(of.name, series) for of in zones for series in self._load(of, days)]
                late = self._wind_and_solar(days) if self.wind_solar else []
        except SourceError as error:
            raise SourceError(error.source, f"{error.cause}. `{option}=false` does without") from None
        found = [series for series in self.zone.covariates(given) if series.name in names] + late
        return tabulate(prices, read_covariates(prices, found, step)[0], step, (start, end))

    def _weather(self, zones: Collection[str], days: Days) -> Iterator[tuple[str, Series]]:
        archive = open_meteo.archive(self.settings)
        for kind, since in open_meteo.ARCHIVED_SINCE.items():
            if days[0] < since:
                self.say(f"warning: there are no archived {kind} forecasts before {since}")
        # The local day begins in the UTC day before.
        days = max(days[0] - _DAY, open_meteo.ARCHIVED_SINCE["weather"]), days[1]
        for of in (of for of in self.zone.weather_zones if of.name in zones):
            kinds = OWN_WEATHER if of is self.zone else NEIGHBOURS_WEATHER
            call = partial(open_meteo.archived, archive, of, kinds)
            data = open_meteo.of_zone(self._years(f"weather of {of.name}", call, days), of.name)
            self._credit(archive, "weather", data)
            yield from ((of.name, series) for series in data.series())

    def _load(self, zone: Zone, days: Days) -> list[Series]:
        """All from one service, whose level may not be the other's."""
        suppliers = Suppliers(self.settings).of_load(zone)
        for load, supplier in self._in_turn(f"load of {zone.name}", suppliers, days, lambda _: True).items():
            self._credit(supplier.source, "load", load)
            if supplier.is_proxy:
                self.say(f"warning: the whole country's load stands in for {zone.name}'s own")
            return load.series()
        return []

    def _wind_and_solar(self, days: Days) -> list[Series]:
        source, zone = energy_charts.source(self.settings), self.zone

        def get(kind: str) -> SourceData:
            data = self._years(kind, partial(energy_charts.forecast, source, zone, kind), days)
            self._credit(source, kind, data)
            return data

        onshore, offshore = get("wind_onshore"), get("wind_offshore") if zone.sea else SourceData()
        wind = energy_charts.total_wind(onshore, offshore)
        if (found := wind + get("solar").series()) and not zone.is_whole_country:
            self.say(f"warning: the whole country's wind and solar stand in for {zone.name}'s own")
        return found

    def _credit(self, source: DataSource, subject: str, data: SourceData) -> None:
        if data.columns and (line := credit(source, subject, data)) not in self._credits:
            self._credits.add(line)
            self.say(line)

    def _in_turn(
        self, subject: str, suppliers: Sequence[Supplier], days: Days, is_enough: Callable[[SourceData], bool]
    ) -> dict[SourceData, Supplier]:
        """What each supplier has, until one has enough. It fails only if the last does, and none had any."""
        parts: dict[SourceData, Supplier] = {}
        for supplier in suppliers:
            try:
                if (part := self._years(subject, supplier.call, days)).columns:
                    parts[part] = supplier
                    if is_enough(part):
                        break
            except SourceError as error:
                if supplier is suppliers[-1] and not parts:
                    raise
                self.say(f"warning: {error}")
        return parts

    def _years(self, subject: str, call_for: Callable[[date, date], Call], days: Days) -> SourceData:
        """Asked for a year at a time."""
        (first, last), whole = days, SourceData()
        starts = [first + year * _YEAR for year in range((last - first) // _YEAR + 1)]
        for count, start in enumerate(starts, 1):
            call = call_for(start, min(start + _YEAR - _DAY, last))
            self.say(f"Fetching {subject} from {call.source.name} ({count} of {len(starts)})")
            if (part := asyncio.run(self._get(call))).columns:
                whole = part.over(whole)
            else:
                self.say(f"warning: {call.source.name} has no {subject} for that span")
        return whole

    async def _get(self, call: Call) -> SourceData:
        failures = 0
        async with aclosing(Caller(self._cache, _PATIENCE)) as caller:
            while call.source.key not in self._refusals:
                try:
                    return await caller.get(call)
                except Refused as error:
                    self._refusals[call.source.key] = error
                except SourceError as error:
                    failures += not isinstance(error, Throttled)
                    if failures == _TRIES or error.retry_after > _LONGEST_WAIT:
                        raise
                    # Where the service named a time, the rate limit holds the next request back until then.
                    wait = error.retry_after if isinstance(error, Throttled) else failures
                    self.say(f"{error}; waiting {wait:.0f} s")
                    await asyncio.sleep(wait)
        raise self._refusals[call.source.key]
