"""Tables with a row for each day and a column for each time of day."""

from dataclasses import replace

import numpy as np

from spotcast.app.files import limits
from spotcast.app.files.columns.vocabulary import PLACE
from spotcast.app.files.tables.numbers import is_numeric, sample
from spotcast.app.files.tables.sheet import Column, Sheet
from spotcast.app.files.times.periods import parse_period
from spotcast.app.files.times.stamps import has_date, is_clock
from spotcast.app.files.times.time_columns import find_time_columns
from spotcast.app.files.words import bare, words

_FEWEST = 23  # hours in the shortest day


def is_wide_header(row: list[str]) -> bool:
    if len(row) < _FEWEST:
        return False
    numbers = {parse_period(cell)[0] for cell in row}
    return sum(map(is_clock, row)) >= _FEWEST or numbers >= set(range(4, _FEWEST + 1))


def melt(sheet: Sheet, headers: list[str]) -> Sheet:
    """The same data with a row for each time, in the order of the columns within each day."""
    clocks = sum(map(is_clock, headers)) >= _FEWEST
    slots = {
        column: header
        for column, header in zip(sheet.columns, headers, strict=False)
        if (is_clock(header) if clocks else parse_period(header)[0] >= 0)
    }
    rest = replace(sheet, columns=[column for column in sheet.columns if column not in slots])
    times = find_time_columns(rest)
    # The day's averages and row numbers are of no use.
    kept = [c for c in rest.columns if c in times or not is_numeric(c) or PLACE.search(words(c.header))]
    dates = {cell for row in sheet.preamble for cell in row if has_date(cell)}
    if not times.dated and len(dates) == 1:  # a file for one day names it in its title
        kept.append(Column("date", np.full(len(sheet.lines), dates.pop(), dtype=object)))
    slots = {column: header for column, header in slots.items() if sample(column, 1)} or slots
    limits.check(
        sheet.source, len(sheet.lines) * len(slots) * (len(kept) + 2) // 4, limits.MAX_CELLS, "cells"
    )

    days = replace(sheet, columns=kept).take(np.repeat(np.arange(len(sheet.lines)), len(slots)))
    labels = np.tile(np.array(list(slots.values()), dtype=object), len(sheet.lines))
    values = np.column_stack([column.cells for column in slots]).ravel()
    name = "values" if any(bare(column.header) == "value" for column in kept) else "value"
    return replace(
        days, columns=[*days.columns, Column("time" if clocks else "period", labels), Column(name, values)]
    )
