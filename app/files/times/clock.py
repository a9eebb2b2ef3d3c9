"""Which clock a table's times follow where they have no offset, and which edge of the interval they mark."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spotcast.app.files import limits
from spotcast.app.files.options import LOCAL, ReadOptions
from spotcast.app.files.publishers import Publisher
from spotcast.app.files.tables.sheet import Sheet
from spotcast.app.files.times.timezones import is_own_name, known_zone, named_zone, offset_name, unclear_names
from spotcast.model.data.kinds import words
from spotcast.model.data.series import Stamps
from spotcast.model.data.time import Zone
from spotcast.model.errors import InputError

_END = re.compile(r"(\b|hour|interval|period|time|date)end|ende\b|\b(bis|to|he|until)\b|结束")
_START = re.compile(r"start|begin|\b(von|from)\b|开始")
_ABOUT_THE_CLOCK = re.compile(r"time ?zone|zeitzone|\b(times?|hours?|stamps?)\b.*\b(are|in)\b")
ABOUT_THE_EXPORT = re.compile(r"(?i)(?<![-+\d])\d?\d:\d\d|(export|creat|updat|download|generat|publish)ed")
# Plain CET is also written for UTC+1 all year.
_CHANGES = re.compile(r"(?i)[a-z]/[a-z]|local|\b(cest|mesz|eest|[ecmp][pd]t|bst|aedt)\b")


class TableClock(NamedTuple):
    zone: Zone
    is_stated: bool  # by the file or its publisher
    is_local: bool  # it surely changes with summer time, whatever the rows of those days look like


def find_clock(
    sheet: Sheet, labels: list[str], publisher: Publisher, options: ReadOptions, is_needed: bool
) -> TableClock:
    """`labels` may name it: the time columns' cells and headers, the most telling first."""
    given, is_local = None if options.clock == LOCAL else options.clock, options.clock == LOCAL
    if given is not None and options.is_own("clock"):
        return TableClock(given, False, True)
    remarks = [_about_the_clock(" ".join(row)) for row in sheet.preamble]
    for text in (*labels, *_offsets_above(sheet), *remarks):
        if (zone := named_zone(text)) is not None:
            changes = bool(_CHANGES.search(text.replace("_", " ")))
            return TableClock(known_zone(zone), True, is_local or changes)
    if publisher.clock is not None:
        return TableClock(publisher.clock, True, True)
    if given is not None:
        return TableClock(given, False, True)
    if is_needed:
        _check_markets_clock(sheet, [*labels, *remarks], options)
    is_local = is_local or any("local" in words(label) for label in labels)
    return TableClock(options.market.timezone, False, is_local)


def edge_named(header: str) -> Stamps | None:
    return "start" if _START.search(words(header)) else "end" if _END.search(words(header)) else None


def find_edge(sheet: Sheet, header: str, publisher: Publisher, options: ReadOptions) -> Stamps | None:
    remarks = words(" ".join(cell for row in sheet.preamble for cell in row))
    above: Stamps | None = "end" if re.search(r"(hour|interval|period)s? ending", remarks) else None
    return edge_named(header) or above or publisher.stamps or options.stamps


def _offsets_above(sheet: Sheet) -> Iterator[str]:
    """Open-Meteo's. One offset labels a whole reply, even across a change of the clock."""
    for names, values in zip(sheet.preamble, sheet.preamble[1:], strict=False):
        offset = dict(zip(map(words, names), values, strict=False)).get("utc offset seconds", "")
        if match := re.fullmatch(r"(-?\d{1,5})([.,]0+)?", offset):
            yield offset_name(int(match[1]))


def _about_the_clock(remark: str) -> str:
    if _ABOUT_THE_CLOCK.search(words(remark)):
        return remark
    # A title such as "Prices (UTC)", but not the time of the export.
    if ABOUT_THE_EXPORT.search(remark):
        return ""
    # In a title, IST is German for "actual", and HST a Canadian sales tax.
    return " ".join(re.findall(r"\b(?!IST|HST)[A-Z]{3,4}\b(?:[-+][\d:]+)?", remark))


def _check_markets_clock(sheet: Sheet, texts: list[str], options: ReadOptions) -> None:
    timezone = options.market.timezone
    for text in texts:
        names = unclear_names(text[: limits.MAX_TEXT])
        if names and not any(is_own_name(name, timezone) for name in names):
            other = f" and is not that of {timezone}" if options.has_clock else ""
            cause = f"its times are in {names[0].upper()}, which can mean several clocks{other}"
            raise InputError(sheet.source, f"{cause}. Give its `clock`, such as America/Chicago or UTC-6")
    if not options.has_clock:
        cause = "its times have no UTC offset and it names no time zone"
        raise InputError(sheet.source, f"{cause}. Give `market`, or `timezone` such as Europe/Berlin or UTC")
