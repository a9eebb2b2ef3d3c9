"""Which columns of a table tell the time."""

import re
from dataclasses import dataclass, field

import numpy as np

from spotcast.app.files.tables.numbers import sample
from spotcast.app.files.tables.sheet import Column, Sheet
from spotcast.app.files.times.periods import parse_period
from spotcast.app.files.times.stamps import has_date, is_clock, is_count
from spotcast.app.files.times.timezones import named_offset, named_zone, unclear_names
from spotcast.app.files.words import bare, words

TIME_WORDS = re.compile(
    r"time|dat[aeou]|stamp|utc\b|unix|epoch|zeit|fecha|\b(day|tag|mtu|start|end|from|ds|ts)\b|日期|时间|受渡日"
)
_ABOUT_THE_FILE = re.compile(r"updat|creat|publi|issu|modif|export|version|\b(run|as of)\b|更新|发布")
_PERIOD = re.compile(
    r"((delivery|settlement|trading|opr|market|dispatch) ?)?"
    r"(hours?|hr|he|h|period[oe]?|interval|time|sp|stunde|ora|hora|heure|uur|godzina|hodina)"
    r"( ?(ending|end|beginning|start|of day|id|no|number))?|时段|时刻|时间|时点|小时|時刻コード"
)
_PARTS = {
    "year": "year|yyyy|jahr|año|ano|anno|年",
    "month": "month|mm|monat|mes|mese|月",
    "day": "day|dd|tag|día|dia|giorno|日",
    "minute": "minutes?|min|分",
    "flag": "(is )?dst( ?flag)?|repeated ?hour( ?flag)?",
}


@dataclass
class TimeColumns:
    dated: list[Column] = field(default_factory=list)  # dates, with or without a time of day
    clocks: list[Column] = field(default_factory=list)
    periods: list[Column] = field(default_factory=list)
    parts: dict[str, Column] = field(default_factory=dict)  # those of _PARTS, and "zone"

    def __contains__(self, column: Column) -> bool:
        return column in (*self.dated, *self.clocks, *self.periods, *self.parts.values())


def names_year(header: str) -> bool:
    return re.fullmatch(_PARTS["year"], bare(header)) is not None


def find_time_columns(sheet: Sheet) -> TimeColumns:
    found = TimeColumns()
    for column in sheet.columns:
        cells, name = sample(column, 21), words(column.header)
        if not cells or _ABOUT_THE_FILE.search(name):
            continue

        def mostly(flags: list[bool]) -> bool:
            return 2 * sum(flags) > len(flags)

        # A number is a time only under a name that says so, or in a first column without one.
        timely = bool(TIME_WORDS.search(name)) or (column is sheet.columns[0] and name == "column 1")
        part = next((part for part, names in _PARTS.items() if re.fullmatch(names, name)), None)
        if mostly(
            [(has_date(c) and (timely or not c.isdecimal())) or (timely and is_count(c)) for c in cells]
        ):
            found.dated.append(column)
        elif mostly([is_clock(cell) for cell in cells]):
            found.clocks.append(column)
        elif part:
            found.parts[part] = column
        elif _is_period_name(column.header) and mostly([not np.isnan(parse_period(c)[0]) for c in cells]):
            found.periods.append(column)
        elif re.search(r"time ?zone|zeitzone|^tz$|offset", name) and _names_a_clock(cells[0]):
            found.parts["zone"] = column
    return found


def _names_a_clock(cell: str) -> bool:
    return named_offset(cell, "UTC") is not None or named_zone(cell) is not None or bool(unclear_names(cell))


def _is_period_name(header: str) -> bool:
    return _PERIOD.fullmatch(re.sub(r" ?(utc|gmt|cet|est|ept|local)$", "", bare(header))) is not None
