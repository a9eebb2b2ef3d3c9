"""What files say above their tables, and the few things that publishers leave unsaid."""

import re

import numpy as np

from spotcast.app.files.tables.sheet import Rows, Sheet
from spotcast.app.files.times.timezones import Zone, named_zone
from spotcast.app.files.words import words
from spotcast.model.data.series import HOUR, Stamps

_ABOUT_THE_CLOCK = re.compile(r"time ?zone|zeitzone|\b(times?|hours?|stamps?)\b.*\b(are|in)\b")
_ABOUT_THE_EXPORT = re.compile(r"(?i)(?<![-+\d])\d?\d:\d\d|(export|creat|updat|download|generat|publish)ed")
_OMIE = ["year", "month", "day", "period (CET)", "PT price (EUR/MWh)", "ES price (EUR/MWh)"]


def with_header(rows: Rows) -> Rows:
    """OMIE's files have a code where the header would be."""
    return [_OMIE, *rows[1:]] if rows and rows[0][:1] == ["MARGINALPDBC"] else rows


def zone(sheet: Sheet) -> Zone | None:
    if _is_aemo(sheet):
        return 10 * HOUR
    if (offset := _open_meteo_offset(sheet)) is not None:
        return offset
    return next((zone for zone in map(named_zone, clock_remarks(sheet)) if zone is not None), None)


def clock_remarks(sheet: Sheet) -> list[str]:
    """What may name the table's clock in each row above it."""
    return [_about_the_clock(" ".join(row)) for row in sheet.preamble]


def edge(sheet: Sheet) -> Stamps | None:
    remarks = words(" ".join(cell for row in sheet.preamble for cell in row))
    return "end" if _is_aemo(sheet) or re.search(r"(hour|interval|period)s? ending", remarks) else None


def is_open_meteo(sheet: Sheet) -> bool:
    return _open_meteo_offset(sheet) is not None


def current_rows(sheet: Sheet) -> Sheet:
    """PJM keeps the rows that it has corrected, and AEMO the runs that did not set the price."""
    for column in sheet.columns:
        if superseded := {"row is current": "false", "intervention": "1"}.get(words(column.header)):
            return sheet.take(np.array([cell.strip().lower() != superseded for cell in column.texts()]))
    return sheet


def _about_the_clock(remark: str) -> str:
    if _ABOUT_THE_CLOCK.search(words(remark)):
        return remark
    # A title such as "Prices (UTC)", but not the time of the export.
    if _ABOUT_THE_EXPORT.search(remark):
        return ""
    # In a title, IST is German for "actual", and HST a Canadian sales tax.
    return " ".join(re.findall(r"\b(?!IST|HST)[A-Z]{3,4}\b(?:[-+][\d:]+)?", remark))


def _is_aemo(sheet: Sheet) -> bool:
    names = {words(column.header).replace(" ", "") for column in sheet.columns}
    return "settlementdate" in names and bool(names & {"rrp", "totaldemand"})


def _open_meteo_offset(sheet: Sheet) -> int | None:
    """One offset labels a whole reply, even across a change of the clock."""
    for names, values in zip(sheet.preamble, sheet.preamble[1:], strict=False):
        offset = dict(zip(map(words, names), values, strict=False)).get("utc offset seconds", "")
        if match := re.fullmatch(r"(-?\d{1,5})([.,]0+)?", offset):
            return int(match[1])
    return None
