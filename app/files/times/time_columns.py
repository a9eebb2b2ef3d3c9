"""Which columns of a table tell the time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import filterfalse

import numpy as np

from spotcast.app.files.options import TIME_ADVICE, ReadOptions
from spotcast.app.files.tables.numbers import sample
from spotcast.app.files.tables.sheet import Column, Rows, Sheet
from spotcast.app.files.times.clock import ABOUT_THE_EXPORT, edge_named
from spotcast.app.files.times.stamps import find_dates, fits_format, has_date, is_clock, is_count, split_hour
from spotcast.app.files.times.timezones import named_offset, named_zone, unclear_names
from spotcast.app.files.times.wallclock import parse_period
from spotcast.app.files.vocabulary import bare, has_name
from spotcast.model.data.kinds import meanings, words
from spotcast.model.errors import InputError, listing

_TIME_WORDS = re.compile(
    r"time|dat[aeou]|stamp|utc\b|unix|epoch|zeit|fecha|\b(day|tag|mtu|start|end|from|ds|ts)\b|日期|时间|受渡日"
)
ISSUED = re.compile(r"(forecast )?(issued( ?at| on)?|issue ?(date|time|date ?time))( utc)?")
_RUN = re.compile(r"publi|issu|\b(run|as of|vintage|cutoff|origin)\b|发布")
_ABOUT_THE_FILE = re.compile(r"updat|creat|modif|export|version|更新")
_PERIOD = re.compile(
    r"((delivery|settlement|trading|opr|market|dispatch|pricing) ?)?"
    r"(hours?|hr|he|h|period[oe]?|interval|time|sp|stunde|ora|hora|heure|uur|godzina|hodina|saat)"
    r"( ?(ending|end|beginning|start|of day|id|no|number))?|时段|时刻|时间|时点|小时|時刻コード|(거래)?시간"
)
_PARTS = {
    "year": "year|yyyy|jahr|año|ano|anno|年",
    "month": "(year ?|ano ?)?(month|mes)( referencia)?|(yyyy)?mm|mo|monat|mese|年?月",
    "day": "day|dd|dy|tag|día|dia|giorno|日",
    "minute": "minutes?|min|分",
    "flag": "(is )?dst( ?flag)?|repeated ?hour( ?flag)?",
}
_YEAR_AND_MONTH = re.compile(r"^((?:19|20)\d\d)[-/.]?(0[1-9]|1[0-2])(?:\.0)?$")
_NAMES_A_TIME = re.compile(r"(?<!real)(?<!real )time|dat[eu]|stamp|unix|epoch|zeit|fecha|日期|时间")
_DAY_WITHOUT_YEAR = re.compile(r"(?i)([a-z]{2,9}\.?,? )?\d\d?[-/. ](\d\d?|[a-z]{3,9})\.?")
_MONTH = 31  # days, within which a table's first rows lie
_HAS_OFFSET = re.compile(r"(Z|[-+]\d\d:\d\d|^\d{10,})$")


@dataclass
class TimeColumns:
    dated: list[Column] = field(default_factory=list)  # dates, with or without a time of day
    clocks: list[Column] = field(default_factory=list)
    periods: list[Column] = field(default_factory=list)
    parts: dict[str, Column] = field(default_factory=dict)  # those of _PARTS, and "zone"
    runs: list[Column] = field(default_factory=list)  # when a row was issued
    joined: list[Column] = field(default_factory=list)  # those of which the one `dated` is made

    def __contains__(self, column: Column) -> bool:
        kinds = self.dated, self.clocks, self.periods, self.parts.values(), self.runs, self.joined
        return any(column in kind for kind in kinds)


def _is_date(cell: str, is_timely: bool, is_first: bool) -> bool:
    """A number is one only in a column that is named for time; 20250131 also in any first column."""
    if not cell.replace(".", "", 1).replace(",", "", 1).isdecimal():
        return has_date(cell)
    return (is_timely and is_count(cell)) or ((is_timely or is_first) and has_date(cell))


def is_time(cell: str, place: int, above: Rows) -> bool:
    """Whether a cell is a date, or begins one, going by the rows that may be its headers."""
    headers = [row[place] for row in above if place < len(row)]
    named = any(_TIME_WORDS.search(words(header)) for header in headers) or (place == 0 and not any(headers))
    part = "month" if _YEAR_AND_MONTH.match(cell) else "year" if len(cell) == 4 else None
    begins = part is not None and any(re.fullmatch(_PARTS[part], bare(header)) for header in headers)
    return begins or _is_date(cell, named, place == 0)


def names_times(name: str) -> bool:
    return not name[:1].isdigit() and bool(_is_period_name(name) or _TIME_WORDS.search(words(name)))


def _is_period_name(header: str) -> bool:
    """Also in two languages, as in Ora/Hour."""
    names = (
        re.sub(r" ?(utc|gmt|cet|est|ept|local)$", "", bare(name)) for name in (header, *header.split("/"))
    )
    whole, *parts = map(_PERIOD.fullmatch, names)
    return bool(whole) or all(parts)


def find_time_columns(sheet: Sheet, options: ReadOptions) -> TimeColumns:
    found = TimeColumns()
    for column in sheet.columns:
        cells, name = sample(column, 21), words(column.header)
        if not cells or _ABOUT_THE_FILE.search(name):
            continue
        # Its name speaks of time, or it is a first column without one.
        timely = bool(_TIME_WORDS.search(name)) or (column is sheet.columns[0] and name == "column 1")
        timely = timely and not (meanings(column.header) and not _NAMES_A_TIME.search(name))  # "day-ahead"
        is_dated = _mostly(_is_date(cell, timely, column is sheet.columns[0]) for cell in cells)
        part = next((part for part, names in _PARTS.items() if re.fullmatch(names, name)), None)
        if _RUN.search(name):
            found.runs += [column] if is_dated or ISSUED.fullmatch(name) else []
        elif is_dated:
            found.dated.append(column)
        elif _mostly(map(is_clock, cells)):
            found.clocks.append(column)
        elif part:
            found.parts[part] = column
        elif _is_period_name(column.header) and _mostly(not np.isnan(parse_period(c)[0]) for c in cells):
            found.periods.append(column)
        elif re.search(r"time ?zone|zeitzone|^tz$|offset", name) and _names_a_clock(cells[0]):
            found.parts["zone"] = column
    if (steady := list(filterfalse(_is_scattered, found.dated))) or "day" in found.parts:
        found.dated = steady
    parts = [found.parts[part] for part in ("year", "month", "day") if part in found.parts]
    if asked := _asked_for(sheet, options):
        found.joined, date = _date_among(asked, options.time_format) or (asked[:1], asked[0])
        found.dated, rest = [date], asked[len(found.joined) :]
        if len(asked) > 1:
            found.clocks = [column for column in rest if _mostly(map(is_clock, sample(column, 21)))]
            found.periods = [column for column in rest if column not in found.clocks]
    elif not found.dated and (split := _date_among(parts, None)):
        found.joined, found.dated = split[0], [split[1]]
    return found


def _is_scattered(column: Column) -> bool:
    """A load, or a price in forints, has the size of a spreadsheet's dates, but not their steadiness."""
    serials = [int(cell[:5]) for cell in sample(column, 21) if re.fullmatch(r"\d{5}([.,]\d*)?", cell)]
    return bool(serials) and max(serials) - min(serials) > _MONTH


def _asked_for(sheet: Sheet, options: ReadOptions) -> list[Column]:
    """The user's `time_column`, if this table has it; or else the first in their `time_format`."""
    if not options.time_column:
        return [column for column in sheet.columns if fits_format(column, options.time_format)][:1]
    named = [[c for c in sheet.columns if has_name(c.header, name)] for name in options.time_column]
    return [columns[0] for columns in named] if all(named) else []


def _date_among(columns: list[Column], time_format: str | None) -> tuple[list[Column], Column] | None:
    """The most columns, from the first on, that make a date together, and those dates as one column."""
    for used in (columns[:count] for count in range(len(columns), 0, -1)):
        rows = zip(*(column.texts() for column in used), strict=True)
        if time_format:
            cells = [" ".join(map(str.strip, row)) for row in rows]
        else:
            cells = ["-".join(_YEAR_AND_MONTH.sub(r"\1-\2", cell.strip()) for cell in row) for row in rows]
        date = Column(", ".join(column.header for column in used), np.array(cells, dtype=object))
        if fits_format(date, time_format) if time_format else any(map(has_date, cells[:5])):
            return used, date if len(used) > 1 else used[0]
    return None


def with_hours_apart(sheet: Sheet) -> Sheet:
    """A column such as "11/05/2023 02*" becomes a date and an hour."""
    for at, column in enumerate(sheet.columns):
        if column.is_text and _mostly(split_hour(cell)[1] for cell in sample(column, 3)):
            if _RUN.search(words(column.header)):
                continue
            dates, hours = np.array([split_hour(cell) for cell in column.texts()], dtype=object).T
            name = "hour ending" if edge_named(column.header) == "end" else "hour"
            both = Column(column.header, dates), Column(name, hours)
            return replace(sheet, columns=[*sheet.columns[:at], *both, *sheet.columns[at + 1 :]])
    return sheet


def best_dates(sheet: Sheet, found: TimeColumns) -> Column:
    """The column with times of day, then the one in UTC, then the one of starts. Or else the title's date."""
    samples = {column: column.texts(slice(0, None, len(sheet.lines) // 997 + 1)) for column in found.dated}
    most = max((len(set(cells)) for cells in samples.values()), default=0)

    def rank(column: Column) -> tuple[bool, bool, int]:
        cells, edge = samples[column], edge_named(column.header)
        absolute = column.utc or named_zone(column.header) == 0 or _HAS_OFFSET.search(cells[0])
        return 2 * len(set(cells)) < most, not absolute, ["start", None, "end"].index(edge)

    if found.dated:
        return min(found.dated, key=rank)
    headers = [column.header for column in sheet.columns]
    if days := list(filter(_DAY_WITHOUT_YEAR.fullmatch, headers)):
        raise InputError(
            sheet.source, f"the columns {listing(days, 3)} are days without a year; add it to each"
        )
    if date := date_in_title(sheet.title, sheet.preamble):
        return Column("the title", np.full(len(sheet.lines), date, dtype=object))
    cause = f"none of the columns {listing(headers)} holds dates such as 2025-01-31 13:00"
    raise InputError(sheet.source, f"{cause}. {TIME_ADVICE}")


def date_in_title(title: str, above: Iterable[Iterable[str]]) -> str | None:
    """A file for one day names it above its table, perhaps beside the day when it was exported."""
    cells = [title]
    for row in map(list, above):
        pairs = zip(["", *row], row, strict=False)  # a date's label may stand in the cell before it
        cells += [
            c for label, c in pairs if not ABOUT_THE_EXPORT.search(f"{label} {c}".replace(" 00:00:00", ""))
        ]
    dates = {date for cell in cells for date in find_dates(cell)}
    return dates.pop() if len(dates) == 1 else None


def _mostly(found: Iterable[object]) -> bool:
    flags = list(map(bool, found))
    return 2 * sum(flags) > len(flags)


def _names_a_clock(cell: str) -> bool:
    return named_offset(cell, "UTC") is not None or named_zone(cell) is not None or bool(unclear_names(cell))
