"""A table's times: put together from its columns, with their clock and the edge that they mark."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spotcast.app.files import limits
from spotcast.app.files.options import TIME_ADVICE, ReadOptions
from spotcast.app.files.publishers import Publisher
from spotcast.app.files.tables.numbers import is_number, is_numeric, sample
from spotcast.app.files.tables.sheet import SUMMARY, Column, Sheet, factorize, groups, recur, unique
from spotcast.app.files.times import wallclock
from spotcast.app.files.times.clock import TableClock, edge_named, find_clock, find_edge
from spotcast.app.files.times.stamps import Stamped, fits_format, read_clocks, read_stamps
from spotcast.app.files.times.time_columns import ISSUED, TimeColumns, best_dates, find_time_columns
from spotcast.app.files.times.timezones import known_zone, named_offset, named_zone, offset_name
from spotcast.app.files.times.wallclock import Placed, period_lengths, period_starts, read_periods
from spotcast.model.data.blocks import on_the_minute
from spotcast.model.data.kinds import words
from spotcast.model.data.series import DAY, HOUR, Bools, Floats, Ints, Stamps
from spotcast.model.errors import InputError, listing, quote

_TRUE = ("y", "yes", "true", "1")


@dataclass(frozen=True, eq=False)
class Timing:
    source: str
    options: ReadOptions  # as they hold for this file
    publisher: Publisher
    label: str  # the columns that were used
    local: Ints  # wall-clock seconds; with `numbers`, each day's midnight
    offsets: Floats  # NaN where a stamp states none
    clock: TableClock  # of the other stamps
    stamps: Stamps | None  # None where nothing says
    numbers: Ints | None = None  # periods of the day, from 1
    flags: Bools | None = None  # see `place`
    issued: Floats | None = None  # UTC time of each row's forecast run; NaN for an observation
    beside: Ints | None = None  # periods that the table gives as well as its stamps
    may_be_ends: bool = False  # nothing says so, but the table begins one step after midnight

    def take(self, rows: Ints | slice) -> "Timing":
        names = "local", "offsets", "numbers", "flags", "issued", "beside"
        return replace(self, **{name: of[rows] for name in names if (of := getattr(self, name)) is not None})

    @cached_property
    def distinct(self) -> Ints:
        return unique(self.local)

    @cached_property
    def naive(self) -> Bools:
        return np.isnan(self.offsets)

    @property
    def clock_name(self) -> str:
        zone = self.clock.zone
        name = zone if isinstance(zone, str) else offset_name(zone) + " all year" * bool(zone)
        return name if self.naive.any() else "the stamps' own offsets"

    @cached_property
    def step(self) -> int:
        """The finest spacing."""
        if self.numbers is not None:
            return int(period_lengths(self.numbers.max()))
        spacings = np.diff(self.distinct)
        return int(spacings.min()) if len(spacings) else HOUR

    @cached_property
    def moments(self) -> Ints:
        """Each row's place among the distinct times."""
        codes = self.local * 512 + (0 if self.numbers is None else self.numbers)
        return unique(codes).searchsorted(codes)

    @property
    def walls(self) -> Ints:
        """Wall-clock times, also of periods."""
        return self.local + (0 if self.numbers is None else (self.numbers - 1) * self.step)

    @cached_property
    def runs(self) -> dict[int | None, Ints | slice]:
        """The rows of each forecast run, by its time of issue. None has those of no run."""
        if self.issued is None:
            return {None: slice(None)}
        issued = np.nan_to_num(self.issued).astype(np.int64)
        return {int(issued[rows[0]]) or None: rows for rows in groups(issued)}

    def utc(self, present: Bools) -> Placed:
        """The times of one series. Which rows have a value matters only where they are in doubt."""
        return self._without_doubt or self._in_runs(present)

    @cached_property
    def _without_doubt(self) -> Placed | None:
        placed = self._in_runs(np.ones(len(self.local), np.bool_)) if self.numbers is None else None
        return None if placed is None or placed.odd.any() else placed

    def _in_runs(self, present: Bools) -> Placed:
        if len(self.runs) == 1 or (self.numbers is None and not self.naive.any()):
            return self._placed(present)
        placed = Placed.at(self.local.copy())
        for rows in self.runs.values():
            placed.fill(rows, self.take(rows)._placed(present[rows]))
        return placed

    def _placed(self, present: Bools) -> Placed:
        zone, local = self.clock.zone, self.local
        placed = Placed.at(local - np.nan_to_num(self.offsets).astype(np.int64))
        own = self.naive if self.numbers is None else present
        hints = None if self.flags is None else self.flags[own], self.source
        if self.numbers is not None:
            placed.kept[~own] = False
            if own.any():
                placed.fill(own, period_starts(zone, local[own] // DAY, self.numbers[own], *hints))
        elif own.any():
            step = self.step if self.stamps == "end" else 0
            placed.fill(own, wallclock.place(zone, local[own], step, present[own], *hints))
        return placed


def read_timing(sheet: Sheet, publisher: Publisher, options: ReadOptions) -> tuple[Sheet, Timing]:
    """The timed rows of the table's other columns, and their times."""
    found = find_time_columns(sheet, options)
    used = [dates := best_dates(sheet, found)]
    if options.time_format and options.is_own("time_format") and not fits_format(dates, options.time_format):
        cause = f'it does not fit {listing(sample(dates, 1))} in "{dates.header}" of {sheet.source}'
        raise InputError("time_format", cause)
    stamped = read_stamps(sheet, dates, options)
    numbers, flags, edge, beside = None, None, None, None
    if "flag" in found.parts:
        flags = np.array([cell.strip().lower() in _TRUE for cell in found.parts["flag"].texts()])
    if np.nansum(stamped.seconds):
        edge = _edge_beside(stamped, dates, found, options)
        beside = read_periods(found.periods)[0] if found.periods and not options.time_column else None
    elif found.clocks or found.periods:
        days = _filled_down(stamped.days, dates)
        if found.clocks:
            used.append(min(found.clocks, key=lambda column: edge_named(column.header) == "end"))
            stamped = replace(read_clocks(used[-1].texts(), options.market.timezone), days=days)
        else:
            used += found.periods
            are_ends = find_edge(sheet, used[-1].header, publisher, options) == "end"
            periods, again = read_periods(found.periods)
            flags = again if again.any() else flags
            seconds = _as_times(sheet, periods, found.parts.get("minute"), are_ends)
            used += [found.parts["minute"]] if "minute" in found.parts else []
            numbers = periods if seconds is None else None
            # Periods count local days, whatever offset their date has.
            stamped = Stamped(days, np.zeros(len(days)) if seconds is None else seconds, days * np.nan)
    zones = found.parts.get("zone")
    stamped, named = _with_row_zones(stamped, used, zones if numbers is None else None, options)

    local = stamped.days * DAY + stamped.seconds
    used = [*(found.joined or used[:1]), *used[1:]]
    timed = _timed_rows(sheet, used, ~np.isnan(local if numbers is None else local + numbers))
    naive = np.isnan(stamped.offsets) & timed
    labels = [*named, *(column.header for column in reversed(used))]
    labels += dict.fromkeys(zones.texts(np.flatnonzero(naive))) if zones else []
    edge = "start" if stamped.ranged else edge or find_edge(sheet, used[-1].header, publisher, options)
    timing = Timing(
        sheet.source,
        options,
        publisher,
        " and ".join(f'"{column.header}"' for column in used),
        on_the_minute(local[timed].astype(np.int64), edge == "end"),
        stamped.offsets[timed],
        find_clock(sheet, labels, publisher, options, bool(naive.any())),
        edge if numbers is None else "start",
        None if numbers is None else _from_one(numbers[timed]),
        None if flags is None else flags[timed],
        beside=None if beside is None else _from_one(np.nan_to_num(beside[timed])),
    )
    if numbers is None:
        timing = _with_ends(timing, len(used) > 1, has_24=bool((stamped.seconds == DAY).any()))
    if found.runs:
        timing = _with_runs(timing, replace(sheet, columns=found.runs).take(timed))
    rest = [column for column in sheet.columns if column not in found]
    unused = (c.header for c in sheet.columns if c in found and c not in used and is_numeric(c))
    return replace(sheet, columns=rest, unused=(*sheet.unused, *unused)).take(timed), timing


def _from_one(periods: Floats) -> Ints:
    return np.asarray(periods.astype(np.int64) + (periods.min() == 0))


def _as_times(sheet: Sheet, numbers: Floats, minutes: Column | None, are_ends: bool) -> Floats | None:
    """Seconds since midnight, where the periods are really the hours of a time of day."""
    if minutes:
        seconds = numbers * HOUR + read_periods([minutes])[0] * 60
        if (late := seconds > DAY).any():
            raise sheet.error(late.argmax(), "beside minutes, hours must count from 0 to 23")
        return seconds
    return numbers * HOUR if are_ends and 0 in numbers and np.nanmax(numbers) == 23 else None


def _edge_beside(stamped: Stamped, dates: Column, found: TimeColumns, options: ReadOptions) -> Stamps | None:
    """Stamps mark ends if they repeat the hours ending, or the ends of the ranges, in another column."""
    ends = [read_periods([hours])[0] * HOUR for hours in found.periods if edge_named(hours.header) == "end"]
    for column in found.clocks:
        if named_zone(column.header) == named_zone(dates.header):
            ranges = read_clocks(column.texts(), options.market.timezone)
            starts = np.unique(ranges.seconds[~np.isnan(ranges.seconds)])
            ends += [ranges.seconds + np.diff(starts).min()] if ranges.ranged and len(starts) > 1 else []
    repeats = (((end - stamped.seconds) % DAY == 0).mean() > 0.9 for end in ends)
    return "end" if np.isnan(stamped.offsets).all() and any(repeats) else None


def _with_row_zones(
    stamped: Stamped, used: list[Column], zones: Column | None, options: ReadOptions
) -> tuple[Stamped, list[str]]:
    """Adds the offsets from a column of time zones, and gives the clock that all rows name, if they do."""
    if name := _one_clock(used[-1]):
        return replace(stamped, offsets=np.full(len(stamped.offsets), np.nan)), [name]
    if zones is None or any(named_zone(column.header) == 0 for column in used):
        return stamped, []
    if name := _one_clock(zones):
        return stamped, [name]
    names, places = factorize(zones.texts())
    offsets = np.array([named_offset(name, options.market.timezone) for name in names], dtype=float)[places]
    return replace(stamped, offsets=np.where(np.isnan(stamped.offsets), offsets, stamped.offsets)), []


def _one_clock(column: Column) -> str | None:
    """CET in every row, and never CEST, means the clock that changes, as it does in a header."""
    if not column.is_text or not (first := sample(column, 1)):
        return None
    name = first[0].split()[-1]
    changes = isinstance(named_zone(name), str)
    return name if changes and all(name in cell for cell in sample(column, len(column.cells))) else None


def _filled_down(days: Floats, column: Column) -> Floats:
    """A date merged over its day's rows is saved in the first of them only."""
    is_empty = column.cells == "" if column.is_text else np.isnan(column.cells)
    return days[np.maximum.accumulate(np.where(is_empty, 0, np.arange(len(days))))]


def _timed_rows(sheet: Sheet, used: list[Column], timed: Bools) -> Bools:
    """Remarks and totals may lack a time. A row of data may not."""
    last = len(timed) - 1 - timed[::-1].argmax()
    for row in np.flatnonzero(~timed):
        cells = {column: column.texts(slice(row, row + 1))[0] for column in sheet.columns}
        has_data = any(is_number(cell) for column, cell in cells.items() if column not in used)
        stamp = " ".join(cells[column] for column in used if column in cells).strip()
        start = stamp or next(iter(cells.values()))
        footnote = row > last and re.fullmatch(r"\D*[^\W\d]\D*", start[: limits.MAX_TEXT])
        if has_data and not footnote and not any(map(SUMMARY.search, cells.values())):
            raise sheet.error(row, f"{quote(stamp)} is not a date and time like the others. {TIME_ADVICE}")
    if not timed.any():
        raise InputError(sheet.source, f"no row has a date and time such as 2025-01-31 13:00. {TIME_ADVICE}")
    return timed


def _with_ends(timing: Timing, is_split: bool, has_24: bool) -> Timing:
    """Where the times themselves show that they mark the ends of intervals, or may do so."""
    # A day closes with 24:00, or with a 00:00 that follows its last time under the same date.
    midnights = np.flatnonzero(timing.local % DAY == 0)
    jumps = timing.local[midnights - 1] - timing.local[midnights]
    closes = len(midnights) and midnights[0] > 0 and ((jumps >= DAY - HOUR) & (jumps < DAY)).all()
    if is_split and closes and not has_24:
        timing, has_24 = replace(timing, local=timing.local + DAY * (timing.local % DAY == 0)), True
    if timing.stamps or has_24:
        return replace(timing, stamps=timing.stamps or "end")
    if timing.step > HOUR or timing.local.min() % DAY != timing.step:
        return timing
    # Days from 00:15 to 00:00 are whole only as ends. From 01:00, they may be UTC days on a European clock.
    are_whole = timing.local.max() % DAY == 0
    if not timing.naive.all():  # programs write offsets, and as a rule starts
        offset = timing.offsets[timing.local.argmin()]
        return replace(timing, may_be_ends=are_whole and offset not in (0, timing.step))
    is_sure = are_whole and timing.step < HOUR
    return replace(timing, stamps="end") if is_sure else replace(timing, may_be_ends=True)


def _with_runs(timing: Timing, sheet: Sheet) -> Timing:
    """A column such as "published" tells forecast runs apart only if times recur under it."""
    for column in sorted(sheet.columns, key=lambda column: not ISSUED.fullmatch(words(column.header))):
        if ISSUED.fullmatch(words(column.header)) or recur(timing.moments, factorize(column.texts())[1]):
            return replace(timing, issued=_issue_times(sheet, column, timing))
    return timing


def _issue_times(sheet: Sheet, column: Column, timing: Timing) -> Floats:
    stamped = read_stamps(sheet, column, timing.options)
    local = stamped.days * DAY + stamped.seconds
    for row in np.flatnonzero(np.isnan(local)):
        if cells := sample(replace(column, cells=column.cells[row : row + 1])):
            raise sheet.error(row, f'{quote(cells[0])} in "{column.header}" is not a date and time')
    if not np.nansum(stamped.seconds) and not any(":" in c or is_number(c) for c in sample(column, 1)):
        local += DAY - 1  # a date alone
    own = named_zone(column.header)
    zone = timing.clock.zone if own is None else known_zone(own)
    return wallclock.latest(zone, local, stamped.offsets, sheet.source)
