"""Finds the table in rows of text: below titles, under unit rows, or laid out with a row for each day."""

from collections import Counter
from itertools import chain, zip_longest

import numpy as np

from spotcast.app.files import conventions, limits
from spotcast.app.files.columns.vocabulary import OUTTURN, is_unit
from spotcast.app.files.tables.numbers import is_missing, is_number
from spotcast.app.files.tables.sheet import Column, Rows, Sheet
from spotcast.app.files.tables.wide import is_wide_header, melt
from spotcast.app.files.times.periods import parse_period
from spotcast.app.files.times.stamps import has_date, is_clock, is_count
from spotcast.app.files.times.time_columns import TIME_WORDS, names_year
from spotcast.app.files.words import tidy, words
from spotcast.model.errors import InputError

_SEARCHED = 100  # rows within which the table must begin


class NoTableError(InputError):
    """Nothing here looks like a time series. In a workbook that is just a sheet of notes."""


def find_table(source: str, rows: Rows, title: str = "") -> Sheet:
    rows = conventions.with_header(rows)
    lines = [line for line, row in enumerate(rows, 1) if "".join(row).strip()]
    rows = [rows[line - 1] for line in lines]
    width = max(map(len, rows), default=0)
    limits.check(source, width, limits.MAX_COLUMNS, "columns")
    limits.check(source, width * len(rows), limits.MAX_CELLS, "cells")
    top = [[tidy(cell) for cell in row] for row in rows[:_SEARCHED]]
    if (at := _days_across(top)) is not None:
        days = [list(day) for day in zip_longest(*rows[at:], fillvalue="")]
        return find_table(source, [*rows[:at], ["date", *days[0][1:]], *days[1:]], title)

    wide = next((at for at, row in enumerate(top) if is_wide_header(row)), None)
    first = _first_data_row(top) if wide is None else wide + 1
    if first is None or first == len(rows):
        found = "no rows with a date, such as 2025-01-31 13:00, and a number" if rows else "nothing"
        raise NoTableError(source, f"found {found} in it")
    above, headers = _headers(top[:first], lines, width) if wide is None else (wide, top[wide])
    header = rows[above] if above < first else []
    body = [at for at in range(first, len(rows)) if rows[at] != header]
    padded = (rows[at] + [""] * (width - len(rows[at])) for at in body)
    cells = np.fromiter(chain.from_iterable(padded), object, len(body) * width).reshape(-1, width)
    columns = list(map(Column, _distinct(headers, width), cells.T))
    preamble = tuple(map(tuple, top[:above]))
    sheet = Sheet(source, columns, np.array(lines)[body], preamble, title)
    if header:
        _check_body(sheet, [rows[at] for at in body], header, max(map(len, rows[above:first])))
    return sheet if wide is None else melt(sheet, headers)


def _days_across(top: Rows) -> int | None:
    """The header of a table with a column for each day and a row for each time of day."""
    for at, row in enumerate(top[:-22]):
        dates = [cell for cell in row[1:] if cell]
        if len(dates) > 1 and all(map(has_date, dates)):
            labels = [below[0] for below in top[at + 1 : at + 23]]
            if all(is_clock(label) or parse_period(label)[0] >= 0 for label in labels):
                return at
    return None


def _first_data_row(top: Rows) -> int | None:
    for at, row in enumerate(top):
        numbers = [place for place, cell in enumerate(row) if is_number(cell)]
        dated = [place for place, cell in enumerate(row) if _is_time(cell, place, top[max(at - 3, 0) : at])]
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
    return len(rows) < 3 or any(map(is_number, rows[1])) or has_date(_cell(rows[1], date))


def _is_time(cell: str, place: int, above: Rows) -> bool:
    if not cell.replace(".", "", 1).replace(",", "", 1).isdecimal():
        return has_date(cell)
    headers = [_cell(row, place) for row in above]
    if len(cell) == 4:
        return any(map(names_year, headers))
    named = any(TIME_WORDS.search(words(header)) for header in headers) or (place == 0 and not any(headers))
    return named and (is_count(cell) or has_date(cell))


def _is_header(row: list[str], date: int, numbers: list[int]) -> bool:
    values = [_cell(row, place) for place in numbers if place != date]
    if has_date(_cell(row, date)) or is_count(_cell(row, date)):
        return False
    return not values or not all(map(is_number, values))


def _cell(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _headers(above: Rows, lines: list[int], width: int) -> tuple[int, list[str]]:
    """Where the names stand, and each joined with its units below and, where that matters, its group."""

    def names(at: int) -> int:
        return sum(bool(cell) and not is_unit(cell) and not is_number(cell) for cell in above[at])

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


def _check_body(sheet: Sheet, body: Rows, header: list[str], width: int) -> None:
    """Two faults that would put values under the wrong name."""
    names = {name for name in header if not is_missing(name) and not is_number(name)}
    for at, row in enumerate(body):
        if len(row) > width and "".join(row[width:]).strip() and any(map(is_number, row[width - 1 :])):
            cause = f"{len(row)} fields under a header of {width}. Is a decimal or thousands comma unquoted?"
            raise sheet.error(at, cause)
        if row[0] in names and len(row) > 1 and not any(map(is_number, row)):
            raise sheet.error(at, "a second table with other columns begins here; give it a file of its own")
