"""Calendar dates in their many spellings, and the order of day and month."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from spotcast.app.files.words import tidy
from spotcast.model.errors import InputError, quote

ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = "jan,feb,mar mär mrz,apr,may mai,jun,jul,aug,sep,oct okt,nov,dec dez"
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES.split(","), 1) for name in names.split()}
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CERTAIN = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[日.]?",
        r"(?P<y>(19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        rf"(?P<d>\d\d?)[-./ ]*{_MONTH}[-/, ]*(?P<y>\d{{4}}|\d\d)",
        rf"{_MONTH} (?P<d>\d\d?),? (?P<y>\d{{4}})",
    )
]
_NUMERIC = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")


class Date(NamedTuple):
    """Days since 1970 under each order of day and month; None where that gives no date."""

    dmy: int | None
    mdy: int | None
    ymd: int | None
    dotted: bool = False


def parse_date(text: str) -> Date | None:
    text = _WEEKDAY.sub("", tidy(text).lower().rstrip(" ,_-").removesuffix("t"))
    found = Date(None, None, None)
    if match := next(filter(None, (form.fullmatch(text) for form in _CERTAIN)), None):
        parts = match.groupdict()
        day = _day(parts["y"], parts.get("m") or _MONTHS[parts["name"]], parts["d"])
        found = Date(day, day, day)
    elif match := _NUMERIC.fullmatch(text):
        a, mark, b, c = match.groups()
        found = Date(_day(c, b, a), _day(c, a, b), _day(a, b, c), mark == ".")
    return found if any(found[:3]) else None


def read_days(source: str, texts: list[str], order: str | None) -> list[int | None]:
    """Days since 1970, by the one order that fits all the texts. None for a text that is no date."""
    parsed = [parse_date(text) for text in texts]
    dates = {text: found for text, found in zip(texts, parsed, strict=True) if found}
    readings = {name: [getattr(found, name) for found in dates.values()] for name in ORDERS}
    if order is None and any(found.dotted for found in dates.values()) and None not in readings["dmy"]:
        order = "dmy"  # nobody puts the month first between dots
    fitting = {name: days for name, days in readings.items() if None not in days and order in (None, name)}
    if not fitting:
        name = order or min(readings, key=lambda name: readings[name].count(None))
        odd = quote(list(dates)[readings[name].index(None)].strip())
        raise InputError(source, f"{odd} is no date in the order {name}; check the dates and `date_order`")
    if len(fitting) > 1 and "ymd" in fitting and dates:
        # Two-digit years fit year-first too, but then as a rule the dates scatter over decades.
        spans = {name: max(days) - min(days) for name, days in fitting.items()}
        if spans["ymd"] > min(spans.values()):
            del fitting["ymd"]
    for text, *days in zip(dates, *fitting.values(), strict=True):
        if len(set(days)) > 1:
            options = " or ".join(f"`date_order={name}`" for name in fitting)
            cause = f"cannot tell whether the day or the month comes first in {quote(text.strip())}"
            raise InputError(source, f"{cause}. Give {options}")
    return [getattr(found, next(iter(fitting))) if found else None for found in parsed]


def _day(year: str, month: str | int, day: str) -> int | None:
    with suppress(ValueError):
        full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 80 else 1900)
        return date(full, int(month), int(day)).toordinal() - _EPOCH
    return None
