"""A zone's past as one table, with each covariate as it was forecast before delivery."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from spotcast.app.live import energy_charts, open_meteo
from spotcast.app.live.cache import Cache
from spotcast.app.live.readings import Readings
from spotcast.app.live.source import Call, Caller, SourceError, Throttled
from spotcast.app.live.zones import Zone
from spotcast.app.settings import Settings
from spotcast.model.data.align import read_covariates, read_prices, tabulate
from spotcast.model.data.series import Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights

_TIMEOUT = 120  # seconds; a request covers up to a year
_TRIES = 3
_LONGEST_WAIT = 3600  # seconds
_DAY = timedelta(1)


def download(
    settings: Settings,
    zone: Zone,
    first: date,
    last: date,
    say: Callable[[str], None],
    step: int | None = None,
    without: Collection[str] = (),
) -> Table:
    """Local days, both included. `without` may hold "weather" and "grid"; `say` is told the progress."""
    job = _Download(settings, zone, first, last, say)
    prices, covariates = asyncio.run(job.run(without))
    known = read_prices(zone.market, prices)
    step = step or known.step
    start, *_, end = midnights(zone.market.timezone, first, last + _DAY).tolist()
    return tabulate(known, read_covariates(known, covariates, step), step, (start, end))


class _Download:
    def __init__(
        self, settings: Settings, zone: Zone, first: date, last: date, say: Callable[[str], None]
    ) -> None:
        self._zone, self._first, self._last, self._say = zone, first, last, say
        self._energy_charts, self._archive = energy_charts.source(settings), open_meteo.archive(settings)
        self._cache = Cache(settings.cache)
        self._caller = Caller(self._cache, _TIMEOUT)

    async def run(self, without: Collection[str]) -> tuple[list[Series], list[Series]]:
        try:
            prices, covariates = await self._prices(), []
            for name, get in (("weather", self._weather), ("grid", self._grid)):
                try:
                    covariates += [] if name in without else await get()
                except SourceError as error:
                    raise SourceError(error.source, f"{error.cause}. `{name}=false` does without") from None
            return prices, covariates
        finally:
            await self._caller.close()
            await self._cache.close()

    async def _prices(self) -> list[Series]:
        years = _years(self._first, self._last)
        calls = [energy_charts.prices(self._energy_charts, self._zone, *year) for year in years]
        prices = await self._joined("prices", calls)
        if not prices.columns:
            span = f"{self._first} to {self._last}"
            raise SourceError(energy_charts.NAME, f"it has no prices for {self._zone.name} from {span}")
        self._say(energy_charts.price_credit(prices))
        return prices.series()

    async def _weather(self) -> list[Series]:
        if self._first < open_meteo.ARCHIVE_START:
            self._say(f"warning: there are no archived weather forecasts before {open_meteo.ARCHIVE_START}")
        # The local day begins in the UTC day before.
        years = _years(max(self._first - _DAY, open_meteo.ARCHIVE_START), self._last)
        calls = [open_meteo.archived(self._archive, self._zone, *year) for year in years]
        if weather := (await self._joined("weather", calls)).series():
            self._say(open_meteo.CREDIT)
        return weather

    async def _grid(self) -> list[Series]:
        spans = _years(self._first, self._last)
        years = [energy_charts.grid(self._energy_charts, self._zone, *span) for span in spans]
        parts = [await self._joined(kind, [year[kind] for year in years]) for kind in years[0]]
        if grid := energy_charts.grid_covariates(parts):
            self._say(energy_charts.GRID_CREDIT)
            if not self._zone.is_whole_country:
                self._say(f"warning: the whole country's grid forecasts stand in for {self._zone.name}'s own")
        return grid

    async def _joined(self, subject: str, calls: Sequence[Call]) -> Readings:
        parts = []
        for count, call in enumerate(calls, 1):
            self._say(f"Fetching {subject} from {call.source.name} ({count} of {len(calls)})")
            parts.append(await self._get(call))
            if not parts[-1].columns:
                self._say(f"warning: {call.source.name} has no {subject} for that span")
        if not (parts := [part for part in parts if part.columns]):
            return Readings()
        columns = {
            name: np.concatenate([part.columns.get(name, np.full(len(part.times), np.nan)) for part in parts])
            for name in {name for part in parts for name in part.columns}
        }
        return replace(parts[-1], times=np.concatenate([part.times for part in parts]), columns=columns)

    async def _get(self, call: Call) -> Readings:
        failures = 0
        while True:
            try:
                return await self._caller.get(call)
            except SourceError as error:
                failures += not isinstance(error, Throttled)
                if failures == _TRIES or error.retry_after > _LONGEST_WAIT:
                    raise
                # Where the service named a time, the rate limit holds the next request back until then.
                wait = error.retry_after if isinstance(error, Throttled) else failures
                self._say(f"{error}; waiting {wait:.0f} s")
                await asyncio.sleep(wait)


def _years(first: date, last: date) -> Iterator[tuple[date, date]]:
    while first <= last:
        yield first, min(first + 365 * _DAY, last)
        first += 366 * _DAY
