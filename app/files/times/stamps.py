"""Dates and times of day in their many spellings. Each distinct date and time is parsed once."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

import numpy as np

from spotcast.app.files.options import ORDERS, ReadOptions
from spotcast.app.files.tables.numbers import is_number, read_numbers, sample
from spotcast.app.files.tables.sheet import Column, Sheet, factorize
from spotcast.app.files.times.timezones import named_offset
from spotcast.app.files.vocabulary import tidy
from spotcast.model.data.series import DAY, HOUR, Bools, Floats
from spotcast.model.errors import InputError, quote

# One match a line: the date, the time with its zone, and the rest of a "from - to" range.
_SPLIT = re.compile(
    r"^(?:([^:\n]*[^\d:\n])?(\d?\d:[^ ~\n]*(?: (?![-\u2013~] |to )[^ \n]*)*)(.?).*|(.*))$", re.MULTILINE
)
_COMPACT = re.compile(r"^(20\d{6})[T ]?(\d\d)(\d\d)?(?:00)?(Z?)$", re.MULTILINE)
_CLOCK = re.compile(r"(\d\d?)(?::([0-5]\d)|(?= ?[ap]m))(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)? ?(.*)")
_RANGE = re.compile(r"(\d\d?)(?::(\d\d))?(?::00)? ?(?:[-\u2013~]|to) ?(\d\d?)(?::(\d\d))?(?::00)?")
_DATE_AND_HOUR = re.compile(r"(?i)\s*(.{6,30}?)[ T_,]+((?:he? ?)?\d\d?[*xab]?)\s*")
_SERIAL_1970 = 25569  # spreadsheets count days from 1899-12-30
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
DOTTED_DATE = re.compile(r"\b\d\d?\. ?\d\d?\. ?\d\d")
_NAME = rf"\b(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_IN_TEXT = re.compile(
    r"(?<![\d.])(\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}"
    rf"|\d\d?[-. ]+{_NAME}[-, ]+\d{{4}}|{_NAME} \d\d?,? \d{{4}})(?!\d)"
)
_ROWS_A_DAY = 12  # from which on a table's days are expected to follow one another


@dataclass(frozen=True)
class Stamped:
    """A column's times. NaN marks a part that a cell lacks."""

    days: Floats  # since 1970
    seconds: Floats
    offsets: Floats
    ranged: bool = False  # the cells give "from - to", and these are the starts


def has_date(text: str) -> bool:
    """Whether a cell begins with a date, in any spelling but as a count of days or seconds."""
    if not 5 < len(text) < 100:
        return False
    day, _, _, whole = _SPLIT.findall(_expand(tidy(text)))[0]
    return parse_date(day or whole) is not None or bool(split_hour(text)[1])


def split_hour(text: str) -> tuple[str, str]:
    """A date and an hour without minutes, such as `11/05/2023 02*`. Of any other text, all and nothing."""
    match = _DATE_AND_HOUR.fullmatch(text)
    return (match[1], match[2]) if match and parse_date(match[1]) else (text, "")


def is_count(text: str) -> bool:
    """Whether a cell could be a spreadsheet's serial date or a Unix time."""
    match = re.fullmatch(r"(\d{5,19})([.,]\d*)?", text.strip())
    return match is not None and not np.isnan(_counted(np.array([float(match[1])]))[0][0])


def is_clock(text: str) -> bool:
    text = tidy(text).lower()
    return not (np.isnan(_range_start(text)) and np.isnan(_clock(text, "UTC")[0]))


def parse_formatted(text: str, time_format: str | None) -> tuple[float, float] | None:
    """Wall-clock seconds and any offset, by the user's format."""
    with suppress(ValueError, re.error):  # a directive that stands twice is a faulty pattern
        if time_format:
            time = datetime.strptime(text.strip(), time_format)  # noqa: DTZ007
            # `strptime` passes over a zone that it has matched as %Z or as plain letters.
            offset, named = time.utcoffset(), 0 if re.search(r"(\dZ|UTC|GMT)$", text.strip()) else np.nan
            return time.replace(tzinfo=UTC).timestamp(), named if offset is None else offset.total_seconds()
    return None


def fits_format(column: Column, time_format: str | None) -> bool:
    return bool(time_format) and any(parse_formatted(cell, time_format) for cell in sample(column, 3))


def read_stamps(sheet: Sheet, column: Column, options: ReadOptions) -> Stamped:
    if column.cells.dtype.kind == "M":
        times = np.where(np.isnat(column.cells), np.nan, column.cells.astype(np.int64))
        return Stamped(times // DAY, times % DAY, np.full(len(times), 0.0 if column.utc else np.nan))
    texts = column.texts()
    if fits_format(column, options.time_format):
        texts, places = factorize(texts)
        found = [parse_formatted(text, options.time_format) or (np.nan, np.nan) for text in texts]
        times, offsets = np.array(found)[places].T
        return Stamped(times // DAY, times % DAY, offsets)
    if any(is_count(text) and not has_date(text) for text in texts[:5]):
        cells = np.array([text if is_number(text) else "" for text in texts], dtype=object)
        times, unix = _counted(read_numbers(sheet, Column(column.header, cells)))
        return Stamped(times // DAY, times % DAY, np.where(unix, 0.0, np.nan))

    texts, places = factorize(texts)  # a table of many nodes repeats each stamp
    text = "\n".join(texts)
    if text.count("\n") >= len(texts) or not text.isascii():
        text = "\n".join(map(tidy, texts))
    parts = _SPLIT.findall(_expand(text) if ":" not in text or "A:" in text or "B:" in text else text)
    dates, date_places = factorize([part[0] or part[3] for part in parts])
    days = np.array(read_days(sheet.source, dates, len(places), options), dtype=np.float64)[date_places]
    clocks = read_clocks([part[1] for part in parts], options.market.timezone)
    seconds = np.where([not part[1] for part in parts], 0, clocks.seconds)  # a date alone is its midnight
    ranged = clocks.ranged or any(part[2] for part in parts[:50])
    return Stamped(days[places], seconds[places], clocks.offsets[places], ranged)


def read_clocks(cells: list[str], timezone: str) -> Stamped:
    """Times of day."""
    texts, places = factorize(cells)
    texts = [tidy(text).lower() for text in texts]
    starts = np.array([_range_start(text) for text in texts])
    # 04:00-05:00 is also a time with an offset, so it is a range only among other ranges.
    ranged = 2 * np.count_nonzero(~np.isnan(starts)) > len(texts)
    parsed = [(start, np.nan) for start in starts] if ranged else [_clock(text, timezone) for text in texts]
    seconds, offsets = np.array(parsed)[places].T
    return Stamped(np.zeros(len(places)), seconds, offsets, bool(ranged))


def _expand(text: str) -> str:
    """2025013113 as 20250131 13:00, and 2A:00 as 2:00. The order of the rows tells 2A from 2B."""
    text = re.sub(r"(?<=\d)[AB](?=:\d)", "", text)
    return _COMPACT.sub(lambda at: f"{at[1]} {at[2]}:{at[3] or '00'}{at[4]}", text)


def _counted(numbers: Floats) -> tuple[Floats, Bools]:
    """Seconds since 1970 from serial dates or Unix times, and which of the two each was."""
    serial = (numbers > 30_000) & (numbers < 70_000)
    times = np.where(serial, np.rint((numbers - _SERIAL_1970) * 1440) * 60, np.nan)
    for scale in (1, 1e3, 1e6, 1e9):
        times = np.where((numbers > 4e8 * scale) & (numbers < 4e9 * scale), np.rint(numbers / scale), times)
    return times, ~serial


def _range_start(text: str) -> float:
    if not (match := _RANGE.fullmatch(text)):
        return np.nan
    hour, minute, last_hour, last_minute = (int(part or 0) for part in match.groups())
    start, end = hour * HOUR + minute * 60, last_hour * HOUR + last_minute * 60
    put_back = -HOUR < end - start <= 0  # as the clock is in autumn: 02:45-02:00
    return start if start < DAY and (put_back or 0 < (end - start) % DAY <= 2 * HOUR) else np.nan


def _clock(text: str, timezone: str) -> tuple[float, float]:
    """Seconds since midnight, and from UTC where the text states that."""
    if not (match := _CLOCK.fullmatch(text)):
        return np.nan, np.nan
    hour, half, zone = int(match[1]), match[4], match[5]
    offset = named_offset(zone, timezone) if zone else np.nan
    if offset is None or (half and hour > 12):
        return np.nan, np.nan
    if half:
        hour = hour % 12 + 12 * (half == "p")
    seconds = hour * HOUR + int(match[2] or 0) * 60 + round(float((match[3] or "0").replace(",", ".")))
    return seconds if seconds <= DAY else np.nan, offset


def parse_date(text: str) -> dict[str, int | None] | None:
    """Days since 1970 in each of the `ORDERS`; None where that gives no date."""
    text = _WEEKDAY.sub("", tidy(text).lower().rstrip(" ,_-").removesuffix("t"))
    found: dict[str, int | None] = {}
    if match := next(filter(None, (form.fullmatch(text) for form in _CERTAIN)), None):
        parts = match.groupdict()
        found = dict.fromkeys(ORDERS, _day(parts["y"], parts.get("m") or _MONTHS[parts["name"]], parts["d"]))
    elif match := _NUMERIC.fullmatch(text):
        a, _, b, c = match.groups()
        found = {"dmy": _day(c, b, a), "mdy": _day(c, a, b), "ymd": _day(a, b, c)}
    return found if any(found.values()) else None


def find_dates(text: str) -> list[str]:
    """Those within a title."""
    return [found for found in _IN_TEXT.findall(text.lower()) if parse_date(found)]


def read_days(source: str, texts: list[str], rows: int, options: ReadOptions) -> list[int | None]:
    """Days since 1970, by the one order that fits the distinct `texts` of a table. None is no date."""
    order, suggest = options.date_order, partial(options.suggest_option, "date_order")
    dates = {text: found for text in texts if (found := parse_date(text))}
    readings: dict[str, list[Any]] = {name: [found[name] for found in dates.values()] for name in ORDERS}
    spans = {name: max(days) - min(days) for name, days in readings.items() if days and None not in days}
    closest = min(spans, key=spans.__getitem__, default=None)
    if order is None and any(map(DOTTED_DATE.search, dates)) and "dmy" in spans:
        order = "dmy"  # nobody puts the month first between dots
    elif closest and order and _is_scattered(spans.get(order, 0), spans[closest], len(dates), rows):
        cause = f"in the order {order} its {len(dates)} days lie scattered over {spans[order]:,}, but as"
        raise InputError(source, f"{cause} {closest} they follow one another. Give {suggest(closest)}")
    fitting = {name: days for name, days in readings.items() if None not in days and order in (None, name)}
    if not fitting:
        name = order or min(readings, key=lambda name: readings[name].count(None))
        odd = quote(list(dates)[readings[name].index(None)].strip())
        advice = f"Give {suggest(closest)}" if closest else "Check the dates"
        raise InputError(source, f"{odd} is no date in the order {name}. {advice}")
    # Two-digit years fit year-first too, but then as a rule the dates scatter over decades.
    if len(fitting) > 1 and closest and spans.get("ymd", 0) > spans[closest]:
        del fitting["ymd"]
    for text, *days in zip(dates, *fitting.values(), strict=True):
        if len(set(days)) > 1:
            cause = f"cannot tell whether the day or the month comes first in {quote(text.strip())}"
            raise InputError(source, f"{cause}. Give {' or '.join(map(suggest, fitting))}")
    return [dates[text][next(iter(fitting))] if text in dates else None for text in texts]


def _is_scattered(span: int, shortest: int, days: int, rows: int) -> bool:
    return rows >= _ROWS_A_DAY * days and shortest < 2 * days and span > 5 * days


def _day(year: str, month: str | int, day: str) -> int | None:
    with suppress(ValueError):
        full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 80 else 1900)
        return date(full, int(month), int(day)).toordinal() - _EPOCH
    return None
