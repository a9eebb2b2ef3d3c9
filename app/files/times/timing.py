"""A table's times: put together from its columns, with their clock and the edge that they mark."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spotcast.app.files import conventions, limits
from spotcast.app.files.options import ReadOptions
from spotcast.app.files.tables.numbers import is_number, sample
from spotcast.app.files.tables.sheet import Bools, Column, Sheet, unique
from spotcast.app.files.times.periods import period_starts, read_periods
from spotcast.app.files.times.stamps import Stamped, read_clocks, read_stamps
from spotcast.app.files.times.time_columns import TimeColumns, find_time_columns
from spotcast.app.files.times.timezones import (
    Zone,
    is_own_name,
    named_offset,
    named_zone,
    show_zone,
    unclear_names,
)
from spotcast.app.files.times.wallclock import ends_to_utc, starts_to_utc
from spotcast.app.files.words import listing, words
from spotcast.model.data.markets import find_market
from spotcast.model.data.series import DAY, HOUR, Floats, Ints, Stamps
from spotcast.model.errors import InputError, quote

_END = re.compile(r"(\b|hour|interval|period|time|date)end|ende\b|\b(bis|to|he|until)\b|结束")
_START = re.compile(r"start|begin|\b(von|from)\b|开始")
_SUMMARY = re.compile(r"(?i)\b(total|sum|summe|average|avg|mean|min|max|base|peak)|合计|总计|平均")
_HAS_OFFSET = re.compile(r"(Z|[-+]\d\d:\d\d|^\d{10,})$")
_TRUE = ("y", "yes", "true", "1")


@dataclass(frozen=True)
class Timing:
    source: str
    label: str  # the columns that were used
    local: Ints  # wall-clock seconds; with `numbers`, each day's midnight
    offsets: Floats  # NaN where a stamp states none
    zone: Zone  # of the other stamps
    stamps: Stamps | None  # None where nothing says
    numbers: Ints | None = None  # periods of the day, from 1
    flags: Bools | None = None  # see starts_to_utc

    @property
    def clock(self) -> str:
        return show_zone(self.zone) if np.isnan(self.offsets).any() else "the stamps' own offsets"

    @cached_property
    def step(self) -> int:
        """The finest spacing."""
        spacings = np.diff(unique(self.local))
        return int(spacings.min()) if len(spacings) else HOUR

    @cached_property
    def has_only_dates(self) -> bool:
        return self.numbers is None and not (self.local % DAY).any()

    @cached_property
    def settled(self) -> "Timing":
        """For prices whose stamps say nothing: wall-clock days from 00:15 to 00:00 are whole only as ends."""
        step, first, last = self.step, int(self.local.min()), int(self.local.max())
        naive = np.isnan(self.offsets).all()
        if self.stamps or not naive or step > HOUR or (first % DAY, last % DAY) != (step, 0):
            return self
        if step == HOUR:  # whole UTC days on a central European clock look just the same
            cause = "the times run from 01:00 to 00:00, so they may be the ends of hours"
            raise InputError(self.source, f"{cause}. Give `stamps=end` or `stamps=start`")
        return replace(self, stamps="end")

    def utc(self, rows: Ints, present: Bools) -> tuple[Ints, Ints]:
        """The rows of one series that have a time, and those times."""
        if self.numbers is not None:
            rows = rows[present]
            flags = None if self.flags is None else self.flags[rows]
            return rows, period_starts(
                self.zone, self.local[rows] // DAY, self.numbers[rows], flags, self.source
            )
        offsets = self.offsets[rows]
        naive, kept = np.isnan(offsets), np.ones(len(rows), dtype=bool)
        fixed = self.zone if isinstance(self.zone, int) else 0
        times = self.local[rows] - np.where(naive, fixed, offsets).astype(np.int64)
        if isinstance(self.zone, str) and naive.any():
            hints = present[naive], None if self.flags is None else self.flags[rows][naive], self.source
            if self.stamps == "end":
                times[naive], kept[naive] = ends_to_utc(self.zone, times[naive], self.step, *hints)
            else:
                times[naive], kept[naive] = starts_to_utc(self.zone, times[naive], *hints)
        return rows[kept], times[kept]


def read_timing(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, Timing]:
    """The timed rows of the table's other columns, and their times."""
    found = find_time_columns(sheet)
    used, stamped = _dates(sheet, found, options)
    numbers, flags = None, None
    if "flag" in found.parts:
        flags = np.array([cell.strip().lower() in _TRUE for cell in found.parts["flag"].texts()])
    if not np.nansum(stamped.seconds) and (found.clocks or found.periods):
        stamped = replace(
            stamped, days=_filled_down(stamped.days, used[0]), seconds=np.zeros(len(sheet.lines))
        )
        if found.clocks:
            used.append(min(found.clocks, key=lambda column: _says(column.header) == "end"))
            stamped = replace(read_clocks(used[-1], options.market.timezone), days=stamped.days)
        else:
            used += found.periods
            periods = read_periods(found.periods)
            stamped = replace(stamped, offsets=np.full(len(sheet.lines), np.nan))  # they count local days
            numbers, flags = periods.numbers, periods.again if periods.again.any() else flags
            if "minute" in found.parts:
                used.append(found.parts["minute"])
                seconds = numbers * HOUR + read_periods(used[-1:]).numbers * 60
                if (late := seconds > DAY).any():
                    raise sheet.error(late.argmax(), "beside minutes, hours must count from 0 to 23")
                stamped, numbers = replace(stamped, seconds=seconds), None
            elif _edge(sheet, used, options) == "end" and 0 in numbers and np.nanmax(numbers) == 23:
                stamped, numbers = replace(stamped, seconds=numbers * HOUR), None  # hour 0 ends at midnight
    zones = found.parts.get("zone") if numbers is None else None
    stamped, own_zone = _with_row_zones(stamped, used, zones, options.market.timezone)

    local = stamped.days * DAY + stamped.seconds
    timed = _timed_rows(sheet, used, ~np.isnan(local if numbers is None else local + numbers))
    names = [column.header for column in used]
    timing = Timing(
        sheet.source,
        " and ".join(f'"{name}"' for name in names),
        local[timed].astype(np.int64),
        stamped.offsets[timed],
        _zone(sheet, own_zone, names, found.parts.get("zone"), options, np.isnan(stamped.offsets) & timed),
        "start" if stamped.ranged else _edge(sheet, used, options),
        flags=None if flags is None else flags[timed],
    )
    if numbers is not None:
        from_one = numbers[timed].astype(np.int64) + (numbers[timed].min() == 0)
        timing = replace(timing, numbers=from_one, stamps="start")
    elif len(used) > 1 or (stamped.seconds == DAY).any():
        timing = _with_closing_midnights(timing, bool((stamped.seconds == DAY).any()))
    rest = replace(sheet, columns=[column for column in sheet.columns if column not in found])
    return rest.take(timed), timing


def _says(header: str) -> Stamps | None:
    return "start" if _START.search(words(header)) else "end" if _END.search(words(header)) else None


def _edge(sheet: Sheet, used: list[Column], options: ReadOptions) -> Stamps | None:
    return _says(used[-1].header) or conventions.edge(sheet) or options.stamps


def _with_row_zones(
    stamped: Stamped, used: list[Column], zones: Column | None, timezone: str
) -> tuple[Stamped, str | None]:
    """Adds the offsets from a column of time zones, and gives the clock that all rows name, if they do."""
    if zone := _one_clock(used[-1]):
        return replace(stamped, offsets=np.full(len(stamped.offsets), np.nan)), zone
    if zones is None or any(named_zone(column.header) == 0 for column in used):
        return stamped, None
    if zone := _one_clock(zones):
        return stamped, zone
    names, places = zones.factorize()
    offsets = np.array([named_offset(name, timezone) for name in names], dtype=float)[places]
    return replace(stamped, offsets=np.where(np.isnan(stamped.offsets), offsets, stamped.offsets)), None


def _one_clock(column: Column) -> str | None:
    """CET in every row, and never CEST, means the clock that changes, as it does in a header."""
    if not column.is_text or not (first := sample(column, 1)):
        return None
    name = first[0].split()[-1]
    zone = named_zone(name)
    everywhere = isinstance(zone, str) and all(name in cell for cell in sample(column, len(column.cells)))
    return str(zone) if everywhere else None


def _dates(sheet: Sheet, found: TimeColumns, options: ReadOptions) -> tuple[list[Column], Stamped]:
    """The best dated column: one with times of day, then one in UTC, then one of starts."""
    columns, used = found.dated, None
    if not columns and {"year", "month", "day"} <= found.parts.keys():
        used = [found.parts[part] for part in ("year", "month", "day")]
        dates = ["-".join(map(str.strip, row)) for row in zip(*(part.texts() for part in used), strict=True)]
        columns = [Column("date", np.array(dates, dtype=object))]
    if not columns:
        headers = listing([column.header for column in sheet.columns])
        raise InputError(sheet.source, f"none of the columns {headers} holds dates such as 2025-01-31 13:00")

    samples = {column: column.texts(slice(0, None, len(sheet.lines) // 997 + 1)) for column in columns}
    most = max(len(set(cells)) for cells in samples.values())

    def rank(column: Column) -> tuple[bool, bool, bool]:
        cells = samples[column]
        absolute = column.utc or named_zone(column.header) == 0 or _HAS_OFFSET.search(cells[0])
        return 2 * len(set(cells)) < most, not absolute, _says(column.header) == "end"

    best = min(columns, key=rank)
    return used or [best], read_stamps(sheet, best, options.date_order, options.market.timezone)


def _filled_down(days: Floats, column: Column) -> Floats:
    """A date merged over its day's rows is saved in the first of them only."""
    if not column.is_text:
        return days
    return days[np.maximum.accumulate(np.where(column.cells == "", 0, np.arange(len(days))))]


def _timed_rows(sheet: Sheet, used: list[Column], timed: Bools) -> Bools:
    """Remarks and totals may lack a time. A row of data may not."""
    last = len(timed) - 1 - timed[::-1].argmax()
    for row in np.flatnonzero(~timed):
        cells = {column: column.texts(slice(row, row + 1))[0] for column in sheet.columns}
        has_data = any(is_number(cell) for column, cell in cells.items() if column not in used)
        stamp = " ".join(cells[column] for column in used)
        footnote = row > last and re.fullmatch(r"\D*[^\W\d]\D*", stamp[: limits.MAX_TEXT])
        if has_data and not footnote and not any(map(_SUMMARY.search, cells.values())):
            raise sheet.error(row, f"{quote(stamp)} is not a date and time such as 2025-01-31 13:00")
    if not timed.any():
        raise InputError(sheet.source, "no row has a date and time such as 2025-01-31 13:00")
    return timed


def _zone(
    sheet: Sheet,
    own: str | None,
    headers: list[str],
    zones: Column | None,
    options: ReadOptions,
    naive: Bools,
) -> Zone:
    """The clock of the `naive` rows, whose stamps have no offset."""
    for zone in (own, *map(named_zone, reversed(headers)), conventions.zone(sheet)):
        if zone is not None:
            return find_market(None, zone, None).timezone if isinstance(zone, str) else zone
    timezone = options.market.timezone
    if not naive.any():
        return timezone
    cells = dict.fromkeys(zones.texts(np.flatnonzero(naive))) if zones else {}
    for text in (*headers, *cells, *conventions.clock_remarks(sheet)):
        names = unclear_names(text[: limits.MAX_TEXT])
        if names and not any(is_own_name(name, timezone) for name in names):
            other = f" and is not that of {timezone}" if options.has_clock else ""
            raise InputError(
                sheet.source,
                f"its times are in {names[0].upper()}, which can mean several clocks{other}. Give the "
                "`timezone` that it means, or write that in the time column's header, as in "
                '"time (America/Chicago)" or "time (UTC-6)"',
            )
    if not options.has_clock:
        cause = "its times have no UTC offset and it names no time zone"
        raise InputError(sheet.source, f"{cause}. Give `market`, or `timezone` such as Europe/Berlin or UTC")
    return timezone


def _with_closing_midnights(timing: Timing, has_24: bool) -> Timing:
    """A day closes with 24:00, or with a 00:00 that follows its last time under the same date."""
    midnights = np.flatnonzero(timing.local % DAY == 0)
    jumps = timing.local[midnights - 1] - timing.local[midnights]
    if not has_24 and len(midnights) and midnights[0] > 0 and ((jumps >= DAY - HOUR) & (jumps < DAY)).all():
        timing, has_24 = replace(timing, local=timing.local + DAY * (timing.local % DAY == 0)), True
    return replace(timing, stamps=timing.stamps or "end") if has_24 else timing
