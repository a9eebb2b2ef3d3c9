"""Whether the chosen columns were read on the right clock, and belong together."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from spotcast.app.files import vocabulary
from spotcast.app.files.columns.candidates import Candidate, group_by
from spotcast.app.files.columns.choice import naming_files
from spotcast.app.files.options import ReadOptions
from spotcast.app.files.tables.sheet import unique
from spotcast.app.files.times.timezones import offset_name
from spotcast.app.files.times.timing import Timing
from spotcast.model.data.align import align
from spotcast.model.data.kinds import is_weather
from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY, HOUR, Bools, Floats, Ints, Series
from spotcast.model.data.time import local_date, utc_offsets
from spotcast.model.errors import InputError, Notice, quote
from spotcast.model.units import PriceUnit

_ROUNDING = 0.011  # prices are published to the cent
_COARSER = 0.2  # of its level: how far a series may typically lie from its own means over longer steps
_CHANCE = 0.001  # that a true price passes for one kind of filler. One in thirty is like some kind
_SPARSE = 6 * HOUR  # values further apart than this belong to days, not to hours


def check_clocks(prices: list[Candidate], covariates: list[Candidate]) -> list[Notice]:
    """A warning for each table that has lost an hour, or an error where its clock is in doubt.

    Many files give a day of clock change 24 hours. Either an hour is wrong, or their clock never changes and
    a whole summer would be read an hour off. Tables of prices under the same headers share one clock.
    """
    alike = {price.timing.source: (price.timing.label, price.label) for price in prices}
    zoned = (c for c in prices + covariates if isinstance(c.timing.clock.zone, str) and c.timing.naive.any())
    clocks = group_by(zoned, lambda c: alike.get(c.timing.source, c.timing.source))
    notices: dict[str, Notice] = {}
    for key, columns in clocks.items():
        if columns[0].timing.beside is not None:
            _check_periods(columns[0])
        doubts = {column: doubt for column in columns if (doubt := _doubt(column))}
        timing = columns[0].timing
        is_open = not timing.clock.is_stated and timing.clock.zone != "UTC" and timing.step <= _SPARSE
        if is_open and key == timing.source and all(is_weather(c.known_name or c.label) for c in columns):
            doubts.setdefault(columns[0], "it names no clock, and weather is often in UTC")
        if doubts and not any(_shows_local_clock(column, column in prices) for column in columns):
            column, doubt = next(iter(doubts.items()))
            raise InputError(column.timing.source, f"{doubt}. {_suggest_clocks(column.timing)}")
        for column in filter(lambda column: _odd_rows(column).any(), doubts):
            cause = f"{column.timing.source}: {doubts[column]}. The times are read on that clock"
            notices[column.timing.source] = Notice("clock_change", f"{cause}, and that hour is lost.")
    return list(notices.values())


def _odd_rows(column: Candidate) -> Bools:
    return column.placed.odd & ~np.isnan(column.numbers)  # an empty cell shows nothing of the clock


def _steps_at_changes(column: Candidate) -> tuple[Ints, Ints, Ints, int]:
    """At each change of the clock: the time before, the time to the next, and the shift. Then the step."""
    times = unique(column.placed.times[column.placed.kept & ~np.isnan(column.numbers) & column.timing.naive])
    if len(times) < 2:
        return times[:0], times[:0], times[:0], HOUR
    spacings, shifts = np.diff(times), np.diff(utc_offsets(column.timing.clock.zone, times))
    at = np.flatnonzero(shifts)
    return times[at], spacings[at], shifts[at], int(np.median(spacings))


def _doubt(column: Candidate) -> str | None:
    """The first sign that its clock may be another."""
    timing, zone = column.timing, str(column.timing.clock.zone)
    if (odd := _odd_rows(column)).any():
        stamp = str(np.datetime64(int(timing.walls[odd.argmax()]), "s"))[:16].replace("T", " ")
        if column.placed.skipped[odd.argmax()]:
            return f"{stamp} has a value, but does not exist in {zone}: the clock skips it"
        return f"{stamp} happens twice in {zone}, but the rows do not show two such hours in turn"
    if HOUR < timing.step <= _SPARSE:
        times, spacings, shifts, step = _steps_at_changes(column)
        for time in (times + spacings)[spacings + shifts == step].tolist():
            return f"its times run evenly through {local_date(zone, time)}, when the clock changes in {zone}"
    return None


def _shows_local_clock(column: Candidate, is_price: bool) -> bool:
    """By another change of the clock that is right, or by a filler in the hour that is skipped."""
    times, spacings, _, step = _steps_at_changes(column)
    is_far = np.abs(times[:, None] - column.placed.times[_odd_rows(column)]).min(axis=1, initial=DAY) >= DAY
    if column.timing.clock.is_local or (is_far & ((spacings <= HOUR) | (spacings == step))).any():
        return True
    order = column.timing.walls.argsort()
    return is_price and _are_fillers(column.numbers[order], column.placed.skipped[order], step)


def _are_fillers(values: Floats, skipped: Bools, step: int) -> bool:
    """Whether the skipped hour is zero, or a copy or the mean of its neighbours, and not by chance."""
    at, others = np.flatnonzero(skipped), values[~skipped & ~np.isnan(values)]
    if not len(at) or not len(others):
        return False
    beside = values[(np.roll(skipped, 1) | np.roll(skipped, -1)) & ~skipped]
    if not values[at].any() and others.all() and (beside > np.median(np.abs(others)) / 4).all():
        return True  # a true price sinks to zero, it does not jump there and back

    hour = max(HOUR // step, 1)
    likenesses = [values == 0]
    for lag in {1, hour}:
        before, after = np.roll(values, lag), np.roll(values, -lag)
        likenesses += [values == before, values == after, np.abs(2 * values - before - after) <= _ROUNDING]
    # A short series cannot show that a likeness is rare, so one more hour is taken to have it.
    shares = [(like[~skipped].sum() + hour) / len(others) for like in likenesses if like[at].all()]
    springs = 1 + np.count_nonzero(np.diff(at) > 1)
    return bool(min(shares, default=1) ** springs <= _CHANCE)


def _suggest_clocks(timing: Timing) -> str:
    options = timing.options
    year = timing.local[0] + np.arange(0, 365, 30) * DAY
    winter = int(utc_offsets(timing.clock.zone, year).min())
    fixed = [options.suggest_option("clock", offset_name(offset)) for offset in dict.fromkeys((0, winter))]
    if options.is_only_file and not timing.clock.is_stated:
        fixed.append("`timezone=UTC`")
    return (
        f"If its times follow the local clock, give {options.suggest_option('clock', 'local')}. "
        f"If they keep one offset all year, give that: {' or '.join(fixed)}"
    )


def _check_periods(column: Candidate) -> None:
    """Numbered periods that begin in line with the stamps beside them must stay so."""
    timing, placed, other = column.timing, column.placed, None
    shift = timing.step * (timing.stamps == "end")
    by_period = replace(timing, local=(timing.local - shift) // DAY * DAY, numbers=timing.beside)
    if timing.naive.all() and by_period.step == timing.step:
        with suppress(InputError):  # then they count something else
            other = by_period.utc(~np.isnan(column.numbers))
    if other and len(rows := np.flatnonzero(placed.kept & other.kept)):
        differs = placed.times[rows] - shift != other.times[rows]
        if differs.any() and not differs[0]:
            cause = f"the number of its period contradicts the time in {timing.label}"
            advice = "Name the columns to follow in `time_column`: the time, or the date and the period"
            raise column.sheet.error(column.rows[rows[differs.argmax()]], f"{cause}. {advice}")


def check_one_price(prices: dict[Candidate, list[Series]], market: Market) -> None:
    """Prices under other names or at other steps must agree as hourly means: alignment lets the finer win."""
    alike = group_by(prices, lambda price: (price.label, price.tags, price.timing.step))
    parts = list(alike.values())[:20] if len(alike) > 1 else []
    hourly = {part[0]: align(market, [run for c in part for run in prices[c]], [], HOUR) for part in parts}
    for (one, a), (other, b) in combinations(hourly.items(), 2):
        apart = np.abs(a.prices - b.outcome(a.start, len(a.prices)))
        allowed = min(_ROUNDING, np.nanmean(np.abs(a.prices)) / 20)  # a price per kWh has more decimals
        wrong = np.flatnonzero(apart > allowed)
        # In most of the hours that they share, or of one day's. At an edge, one may cover half an hour.
        conflict = len(wrong) > max(int(np.sum(apart <= allowed)), 1) or (np.bincount(wrong // 24) > 12).any()
        if conflict and one.label == other.label:
            day = local_date(market.timezone, a.start + int(wrong[0]) * HOUR)
            cause = f"conflicting values of price from {day} on, as hourly means, in {other.sheet.source}"
            raise InputError(one.sheet.source, f"{cause}. Leave one of the two out")
        if conflict or one.says(vocabulary.REAL_TIME) != other.says(vocabulary.REAL_TIME):
            both = f'"{one.label}" and "{other.label}" of {other.sheet.source}'
            raise InputError(one.sheet.source, f"{both} are different prices. Choose with `price_column`")


def check_names(covariates: dict[Candidate, list[Series]], options: ReadOptions) -> None:
    """Files that give one name are parts of one series, unless they differ where they overlap."""
    plain = {c: runs[0] for c, runs in covariates.items() if c.timing.issued is None and len(runs[0].times)}
    ordered = sorted(plain, key=lambda candidate: (plain[candidate].name, plain[candidate].times.min()))
    for one, other in pairwise(ordered):
        a, b = plain[one], plain[other]
        if a.name != b.name or one.sheet.file == other.sheet.file:
            continue
        _, in_a, in_b = np.intersect1d(a.times, b.times, return_indices=True)
        apart = np.abs(a.values[in_a] - b.values[in_b])
        is_alike = (one.timing.step, a.stamps) == (other.timing.step, b.stamps)
        allowed = np.abs(a.values[in_a]) * (1e-6 if is_alike else _COARSER)
        if 3 * np.count_nonzero(apart > allowed) > np.count_nonzero(apart <= allowed) and len(apart) > 1:
            names = {c: runs[0].name for c, runs in covariates.items() if runs[0].name != a.name}
            option = naming_files([c for c in ordered if plain[c].name == a.name], names, options)
            cause = f"it and {b.field} hold different series that are both called {quote(a.name)}"
            raise InputError(a.field, f"{cause}. Name them apart: {option}")


def price_unit(prices: list[Candidate], given: str | None) -> str | None:
    units = {candidate.unit: candidate for candidate in prices if candidate.unit}
    if len(units) > 1:
        sources = ", ".join(f"{unit} in {candidate.sheet.source}" for unit, candidate in units.items())
        raise InputError("files", f"the prices are in different units: {sources}")
    stated = next(iter(units), None)
    if stated and given and PriceUnit.of_prices(stated).factor_to(PriceUnit.of_prices(given)) != 1:
        raise InputError("price_unit", f"{quote(given)} contradicts the files, which say {stated}")
    return stated or given
