"""A market's local clock and holidays, and ISO 8601 stamps, for whole arrays of UTC epoch seconds."""

import time as clock
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from datetime import timezone as fixed_zone
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import holidays
import numpy as np

from spotcast.model.data.markets import Holidays, Market
from spotcast.model.data.series import DAY, Bools, Ints, extent
from spotcast.model.errors import InputError, quote
from spotcast.model.limits import EARLIEST, FIRST_YEAR, LAST_YEAR, LATEST

Zone = str | int  # an IANA name, or seconds ahead of UTC all year

_BLOCK = 256  # days that are looked up and cached together
_EPOCH = date(1970, 1, 1).toordinal()

_LONGEST = 40  # characters: nanoseconds and an offset take 35


def utc_offsets(timezone: Zone, times: Ints) -> Ints:
    """Seconds that the local clock is ahead of UTC at each time."""
    first, last = extent(times)
    since, offsets = _offset_changes(timezone, first // DAY // _BLOCK, last // DAY // _BLOCK)
    return offsets[since.searchsorted(times, side="right") - 1]


def is_holiday(market: Market, days: Ints) -> Ints:
    """1 for each local day (counted from 1970-01-01) that is a holiday."""
    if (kept := market.holidays) is None:
        return np.zeros_like(days)
    first, last = (day // _BLOCK for day in extent(days))
    return _holiday_flags(kept, first, last).take(days - first * _BLOCK)


def check_range(first: int, last: int, field: str) -> None:
    if first < EARLIEST or last >= LATEST:
        raise InputError(field, f"times must lie in the years {FIRST_YEAR} to {LAST_YEAR}")


def to_utc(timezone: Zone, local: Ints, field: str) -> Ints:
    """Wall-clock seconds as UTC. The order given, oldest or newest first, settles the repeated hour."""
    if not len(local):
        return local
    check_range(*extent(local), field)
    (before, before_fits), (after, after_fits) = utc_candidates(timezone, local)
    if (before == after).all():
        return before
    if (skipped := ~(before_fits | after_fits)).any():
        stamp = _naive(local[skipped.argmax()])
        raise InputError(field, f"{stamp} does not exist in {timezone}: the clock skips it")

    times = np.where(before_fits, before, after)
    repeated = np.flatnonzero(before_fits & after_fits & (before != after))
    apart = (np.diff(repeated) > 1) | (np.abs(np.diff(local[repeated])) > DAY)
    for run in np.split(repeated, np.flatnonzero(apart) + 1) if len(repeated) else ():
        if not _settle(times, after, run):
            raise InputError(
                field,
                f"{_naive(local[run[0]])} happens twice in {timezone}, and the order of the stamps "
                "does not say which is meant. Add the UTC offset",
            )
    return times


def add_days(timezone: str, times: Ints, days: Ints | int) -> Ints:
    """The same local time, `days` later: the first where it repeats, just after where it is skipped."""
    local = times + utc_offsets(timezone, times) + days * DAY
    return np.where(days == 0, times, first_reading(timezone, local))


def midnights(timezone: str, first: date, last: date) -> Ints:
    """The start of each local day from `first` to `last`, both included."""
    local = (np.arange(first.toordinal(), last.toordinal() + 1) - _EPOCH) * DAY
    return first_reading(timezone, local) if len(local) else local


def start_of_day(timezone: str, day: date) -> int:
    return int(midnights(timezone, day, day)[0])


def end_of_day(timezone: str, time: int) -> int:
    day = datetime.fromtimestamp(time, ZoneInfo(timezone)) + timedelta(days=1)
    return int(day.replace(hour=0, minute=0, second=0, fold=0).timestamp())


def isoformat(timezone: str, times: Ints) -> list[str]:
    """Local time with its offset: 2025-03-29T00:00:00+01:00."""
    if not len(times):
        return []
    offsets = utc_offsets(timezone, times)
    clocks = (times + offsets).astype("datetime64[s]").astype("U19").tolist()
    return [clock + _suffix(offset) for clock, offset in zip(clocks, offsets.tolist(), strict=True)]


def local_date(timezone: str, time: float) -> date:
    return datetime.fromtimestamp(time, ZoneInfo(timezone)).date()


def show(timezone: str, time: int | np.integer) -> str:
    """One time, for a message."""
    return datetime.fromtimestamp(int(time), ZoneInfo(timezone)).isoformat()


def utc_candidates(timezone: Zone, local: Ints) -> list[tuple[Ints, Bools]]:
    """Wall-clock times as UTC, by the offsets of the day before and the day after, and which are right."""
    both = (local - utc_offsets(timezone, local + shift) for shift in (-DAY, DAY))
    return [(times, times + utc_offsets(timezone, times) == local) for times in both]


def first_reading(timezone: Zone, local: Ints) -> Ints:
    (before, before_fits), (after, after_fits) = utc_candidates(timezone, local)
    return np.where(after_fits & ~before_fits, after, before)


def _settle(times: Ints, second_pass: Ints, run: Ints) -> bool:
    """Moves those of `run` that belong to the hour's second pass, if their neighbours show which do."""
    around = slice(max(run[0] - 2, 0), run[-1] + 3)
    direction = np.sign(times[around][-1] - times[around][0])
    turns = np.flatnonzero(np.diff(times[run]) * direction <= 0)
    if len(turns) != 1 or len(times[around]) == len(run):
        return False
    later = run[turns[0] + 1 :] if direction > 0 else run[: turns[0] + 1]
    times[later] = second_pass[later]
    advances = np.diff(times[around]) * direction
    return bool(((advances > 0) & (advances < DAY)).all())


def _naive(local: np.int64) -> str:
    return str(local.astype("datetime64[s]"))


@lru_cache(maxsize=256)
def _suffix(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


@lru_cache(maxsize=1024)
def _offset_changes(timezone: Zone, first: int, last: int) -> tuple[Ints, Ints]:
    zone = ZoneInfo(timezone) if isinstance(timezone, str) else fixed_zone(timedelta(seconds=timezone))

    def offset(time: int) -> int:
        delta = datetime.fromtimestamp(time, zone).utcoffset()
        return int(delta.total_seconds()) if delta else 0

    def change_after(day: int) -> int:
        return day + bisect_left(range(day, day + DAY), True, key=lambda time: offset(time) != offset(day))

    days = range(first * _BLOCK * DAY, (last + 1) * _BLOCK * DAY + 1, DAY)
    since = [days[0]] + [change_after(a) for a, b in pairwise(days) if offset(a) != offset(b)]
    return np.array(since), np.array([offset(time) for time in since])


@lru_cache(maxsize=1024)
def _holiday_flags(kept: Holidays, first: int, last: int) -> Ints:
    calendar = holidays.country_holidays(kept.country, kept.subdivision, categories=kept.categories)
    days = range(first * _BLOCK, (last + 1) * _BLOCK)
    return np.array([date.fromordinal(_EPOCH + day) in calendar for day in days], dtype=np.int64)


def parse_times(texts: Sequence[str], timezone: str, field: str) -> Ints:
    """A stamp without an offset is read on the clock of `timezone`."""
    times, naive = parse_stamps(texts, field)
    if naive.any():
        times[naive] = to_utc(timezone, times[naive], field)
    if len(times):
        check_range(*extent(times), field)
    return times


def parse_stamps(texts: Sequence[str], field: str) -> tuple[Ints, Bools]:
    """Seconds, and which of them have no offset. Those are wall-clock times, and the others UTC."""
    try:
        packed = np.fromiter(map(_parse, texts), np.int64, len(texts))
    except ValueError as error:
        raise InputError(field, str(error)) from None
    return packed >> 1, (packed & 1).astype(bool)


@lru_cache(maxsize=256)
def parse_time(text: str, timezone: str, field: str) -> int:
    return parse_times([text], timezone, field).item()


def parse_origin(text: str | None, timezone: str) -> int | None:
    """A time, or `tomorrow`: the next midnight on the clock of `timezone`."""
    if text is None:
        return None
    if text.strip().lower() == "tomorrow":
        return end_of_day(timezone, int(clock.time()))
    return parse_time(text, timezone, "origin")


# A request's blocks share their stamps, as do a fleet's series and one caller's successive windows.
@lru_cache(maxsize=2**15)
def _parse(text: str) -> int:
    """Twice the seconds, plus one if there is no offset."""
    # ISO 8601 and RFC 3339 allow 24:00 and a lower-case z; `fromisoformat` does not.
    late = text[11:16] == "24:00"
    try:
        stamp = datetime.fromisoformat((f"{text[:11]}00{text[13:]}" if late else text).upper())
    except ValueError:
        stamp = None
    if stamp is None or len(text) > _LONGEST:
        raise ValueError(f"expected an ISO 8601 time like 2025-03-01T00:00:00+01:00, found {quote(text)}")
    naive = stamp.tzinfo is None
    seconds = (stamp.replace(tzinfo=UTC) if naive else stamp).timestamp()
    return 2 * (round(seconds) + late * DAY) + naive
