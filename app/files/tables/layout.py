"""Finds the table in rows of text: below titles, under unit rows, or laid out with a row for each day."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, compress, islice, zip_longest

import numpy as np

from spotcast.app.files import limits
from spotcast.app.files.options import TIME_ADVICE, ReadOptions
from spotcast.app.files.publishers import HEADERS
from spotcast.app.files.tables.numbers import is_missing, is_number, is_numeric, sample
from spotcast.app.files.tables.sheet import SUMMARY, Cells, Column, Rows, Sheet, cell_text, typed_column
from spotcast.app.files.times.stamps import has_date, is_clock, is_count, parse_formatted
from spotcast.app.files.times.time_columns import date_in_title, find_time_columns, is_time, names_times
from spotcast.app.files.times.wallclock import parse_period
from spotcast.app.files.vocabulary import PLACE, UNIT, bare, has_name, tidy
from spotcast.model.data.kinds import OUTTURN, words
from spotcast.model.data.series import Bools, Ints
from spotcast.model.errors import InputError, listing, quote

_SEARCHED = 100  # rows within which the table must begin
_HOURS = 22  # rows that show a column to hold the times of a day
_FEWEST = 23  # columns of a table with a row for each day: the hours of the shortest


class NoTableError(InputError):
    """Nothing here looks like a time series. In a workbook that is just a sheet of notes."""


def tables_among(source: str, parts: Iterable[tuple[str, Callable[[], list[Sheet]]]]) -> list[Sheet]:
    """Those of a workbook's sheets or an archive's files, each given as its name and its loader."""
    sheets, skipped = [], {}
    for name, load in parts:
        try:
            sheets += load()
        except NoTableError as error:
            skipped[name] = error
    if not sheets:
        raise next(iter(skipped.values()), NoTableError(source, "found nothing in it"))
    remarks = (f"without dated rows, so not read: {listing(list(skipped))}",) if skipped else ()
    return [replace(sheets[0], remarks=sheets[0].remarks + remarks), *sheets[1:]]


def find_table(source: str, rows: Cells, options: ReadOptions, title: str = "") -> Sheet:
    if rows and rows[0] and rows[0][0] in HEADERS:
        rows = [HEADERS[rows[0][0]], *rows[1:]]
    filled = [row.count("") < len(row) for row in rows]
    lines, rows = np.flatnonzero(filled) + 1, list(compress(rows, filled))
    width = max(map(len, rows), default=0)
    limits.check(source, width, limits.MAX_COLUMNS, "columns")
    limits.check(source, width * len(rows), limits.MAX_CELLS, "cells")
    top = list(map(_texts, rows[:_SEARCHED]))
    if (at := _days_across(top)) is not None:
        days = [list(day) for day in zip_longest(*rows[at:], fillvalue="")]
        return find_table(source, [*rows[:at], ["date", *days[0][1:]], *days[1:]], options, title)

    wide = next((at for at, row in enumerate(top) if _is_wide_header(row)), None)
    first = _first_asked_row(top, options) if wide is None else wide + 1
    first = first or _first_timed_row(top, title) or _first_data_row(top)
    if first is None or first == len(rows):
        cause = f"found no rows with a date, such as 2025-01-31 13:00, and a number in it. {TIME_ADVICE}"
        raise NoTableError(source, cause if rows else "found nothing in it")
    above, headers = _headers(top[:first], lines, width) if wide is None else (wide, top[wide])
    body, remarks = _body(source, rows, lines, above, first)
    padded = (
        row if len(row) == width else [*row, *[""] * (width - len(row))] for row in compress(rows, body)
    )
    cells = np.fromiter(chain.from_iterable(padded), object, body.sum() * width).reshape(-1, width)
    columns = list(map(typed_column, _distinct(headers, width), cells.T))
    sheet = Sheet(source, columns, lines[body], tuple(map(tuple, top[:above])), title, remarks)
    return sheet if wide is None else _melt(sheet, headers, options)


def _texts(row: Iterable[object]) -> list[str]:
    return [tidy(cell_text(cell)) for cell in row]


def _days_across(top: Rows) -> int | None:
    """The header of a table with a column for each day and a row for each time of day."""
    for at, row in enumerate(top[:-_HOURS]):
        dates = [cell for cell in row[1:] if cell]
        if len(dates) > 1 and all(map(has_date, dates)):
            labels = [below[0] for below in top[at + 1 : at + 1 + _HOURS]]
            if all(is_clock(label) or parse_period(label)[0] >= 0 for label in labels):
                return at
    return None


def _first_asked_row(top: Rows, options: ReadOptions) -> int | None:
    """The first with a digit under the user's `time_column`, or else with a time in their `time_format`."""
    names = options.time_column
    for at, row in enumerate(top):
        if names and all(any(has_name(cell, name) for cell in row) for name in names):
            place = next(place for place, cell in enumerate(row) if has_name(cell, names[0]))
            return next((n for n in range(at + 1, len(top)) if re.search(r"\d", _cell(top[n], place))), None)
        if not names and any(parse_formatted(cell, options.time_format) for cell in row):
            return at
    return None


def _first_timed_row(top: Rows, title: str) -> int | None:
    """Of a table for one day, which only its title names: a column of rising hours, and no date beside it."""
    for at, row in enumerate(top[:-_HOURS]):
        for place in (place for place, name in enumerate(row) if names_times(name)):
            first = at + 1 + (not any(map(is_number, top[at + 1])))  # below a row of units
            labels = (_cell(below, place) for below in top[first : first + _HOURS])
            if all(is_clock(label) or parse_period(label)[0] >= 0 for label in labels):
                if any(is_time(cell, place, [row]) for place, cell in enumerate(top[first])):
                    return None
                if date_in_title(title, top[:at]):
                    return first
    return None


def _first_data_row(top: Rows) -> int | None:
    for at, row in enumerate(top):
        numbers = [place for place, cell in enumerate(row) if is_number(cell)]
        dated = [place for place, cell in enumerate(row) if is_time(cell, place, top[max(at - 3, 0) : at])]
        if not dated or not _begins_data(top[at:], dated[0], numbers):
            continue
        # The rows just above belong to the data if they merely lack values, or have a faulty date.
        while at and not _is_header(top[at - 1], dated[0], numbers):
            at -= 1
        return at
    return None


def _begins_data(rows: Rows, date: int, numbers: list[int]) -> bool:
    """A remark may hold a date too, but it does not go on like a table."""
    if not set(numbers) - {date}:
        return len(rows) > 10 and all(has_date(_cell(row, date)) for row in rows[:10])
    if len(rows) < 3 or has_date(_cell(rows[1], date)):
        return True
    here, below = (sum(bool(cell) and not is_number(cell) for cell in row) for row in rows[:2])
    return any(map(is_number, rows[1])) and below <= here + 2  # or it is a header with a number in it


def _is_header(row: list[str], date: int, numbers: list[int]) -> bool:
    values = [_cell(row, place) for place in numbers if place != date]
    if has_date(_cell(row, date)) or is_count(_cell(row, date)):
        return False
    return not values or not all(map(is_number, values))


def _cell(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _headers(above: Rows, lines: Ints, width: int) -> tuple[int, list[str]]:
    """Where the names stand, and each joined with its units below and, where that matters, its group."""

    def names(at: int) -> int:
        return sum(bool(cell) and not UNIT.fullmatch(cell) and not is_number(cell) for cell in above[at])

    block = [at for at in range(len(above))[-3:] if lines[len(above) - 1] - lines[at] == len(above) - 1 - at]
    at = max(reversed(block), key=names, default=len(above))
    if at == len(above) or (len(above[at]) < 2 and width > 1):
        return len(above), []
    headers = []
    groups, group = above[at - 1] if at - 1 in block and any(above[at - 1][1:]) else [], ""
    counts = Counter(above[at])
    for place, (name, *units) in enumerate(zip_longest(*above[at:], fillvalue="")):
        group = _cell(groups, place) or group
        prefix = group if counts[name] > 1 or OUTTURN.search(words(group)) else ""
        headers.append(" ".join(filter(None, [prefix, name, *(f"[{unit}]" for unit in units if unit)])))
    return at, headers


def _distinct(headers: list[str], width: int) -> list[str]:
    counts = Counter(header.casefold() for header in headers)
    return [
        f"column {place}" if not name else f"{name} (column {place})" if counts[name.casefold()] > 1 else name
        for place, name in enumerate(headers + [""] * (width - len(headers)), 1)
    ]


def _body(source: str, rows: Cells, lines: Ints, header: int, first: int) -> tuple[Bools, tuple[str, ...]]:
    """The rows of data, without repeated headers or a summary below. No value may get a wrong name."""
    body = np.arange(len(rows)) >= first
    if header == first:
        return body, ()
    names = {name for name in _texts(rows[header]) if not is_missing(name) and not is_number(name)}
    width = max(map(len, rows[header:first]))
    for at, row in enumerate(islice(rows, first, None), first):
        if len(row) <= width and row[0] not in names:
            continue
        texts, above = _texts(row), _texts(rows[at - 1])
        # A title over its values, rather than over its dates, makes a table another quantity's.
        title = "".join(above) if not above[0] and sum(map(bool, above)) == 1 else ""
        if row == rows[header] and (not title or is_number(title)):
            body[at] = False
        elif any(texts[width:]) and any(map(is_number, texts[width - 1 :])):
            cause = f"{len(row)} fields under a header of {width}. Is a decimal or thousands comma unquoted?"
            raise InputError(source, f"line {lines[at]}: {cause}")
        elif row == rows[header] or (row[0] in names and len(row) > 1 and not any(map(is_number, texts))):
            if body[:at].any() and all(map(_is_summary, map(_texts, rows[at + 1 :]))):
                return body & (lines < lines[at]), (f"the summary from line {lines[at]} on is not read",)
            cause = f"a second table begins here, with {quote(title or ', '.join(texts))}"
            raise InputError(source, f"line {lines[at]}: {cause}; give it a file of its own")
    if not body.any():
        raise NoTableError(source, "found no rows below its header")
    return body, ()


def _is_summary(row: list[str]) -> bool:
    return any(map(SUMMARY.search, row)) or not any(map(has_date, row))


def _is_wide_header(row: list[str]) -> bool:
    if len(row) < _FEWEST:
        return False
    numbers = {parse_period(cell)[0] for cell in row}
    return sum(map(is_clock, row)) >= _FEWEST or numbers >= set(range(4, _FEWEST + 1))


def _melt(sheet: Sheet, headers: list[str], options: ReadOptions) -> Sheet:
    """The same data with a row for each time, in the order of the columns within each day."""
    clocks = sum(map(is_clock, headers)) >= _FEWEST
    slots = {
        column: header
        for column, header in zip(sheet.columns, headers, strict=False)
        if (is_clock(header) if clocks else parse_period(header)[0] >= 0)
    }
    rest = replace(sheet, columns=[column for column in sheet.columns if column not in slots])
    times = find_time_columns(rest, options)
    if not times.dated and not date_in_title(sheet.title, sheet.preamble):
        cause = f"the rows under {listing(headers, 3)} have no date; write each row's day in its first column"
        raise InputError(sheet.source, cause)
    # The day's averages and row numbers are of no use.
    kept = [c for c in rest.columns if c in times or not is_numeric(c) or PLACE.search(words(c.header))]
    slots = {column: header for column, header in slots.items() if sample(column, 1)} or slots
    limits.check(
        sheet.source, len(sheet.lines) * len(slots) * (len(kept) + 2) // 4, limits.MAX_CELLS, "cells"
    )

    unused = tuple(column.header for column in rest.columns if column not in kept)
    days = replace(sheet, columns=kept, unused=unused).take(
        np.repeat(np.arange(len(sheet.lines)), len(slots))
    )
    labels = np.tile(np.array(list(slots.values()), dtype=object), len(sheet.lines))
    values = np.column_stack([column.cells.astype(object) for column in slots]).ravel()
    name = "values" if any(bare(column.header) == "value" for column in kept) else "value"
    added = Column("time" if clocks else "period", labels), typed_column(name, values)
    return replace(days, columns=[*days.columns, *added])
