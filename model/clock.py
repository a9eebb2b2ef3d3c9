"""A market's local clock and holidays, for whole arrays of epoch seconds."""

from bisect import bisect_left
from datetime import date, datetime
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import holidays
import numpy as np

from model.series import DAY, Ints

_BLOCK = 256  # days that are looked up and cached together
_EPOCH = date(1970, 1, 1).toordinal()


def utc_offsets(timezone: str, times: Ints) -> Ints:
    """Seconds that the local clock is ahead of UTC at each time."""
    span = _BLOCK * DAY
    since, offsets = _offset_changes(timezone, int(times.min()) // span, int(times.max()) // span)
    return offsets[since.searchsorted(times, side="right") - 1]


def is_holiday(country: str | None, days: Ints) -> Ints:
    """1 for each local day (counted from 1970-01-01) that is a public holiday."""
    if country is None:
        return np.zeros_like(days)
    first = int(days.min()) // _BLOCK
    return _holiday_flags(country, first, int(days.max()) // _BLOCK)[days - first * _BLOCK]


@lru_cache(maxsize=1024)
def _offset_changes(timezone: str, first: int, last: int) -> tuple[Ints, Ints]:
    zone = ZoneInfo(timezone)

    def offset(time: int) -> int:
        delta = datetime.fromtimestamp(time, zone).utcoffset()
        return int(delta.total_seconds()) if delta else 0

    def change_after(day: int) -> int:
        return day + bisect_left(range(day, day + DAY), True, key=lambda time: offset(time) != offset(day))

    days = range(first * _BLOCK * DAY, (last + 1) * _BLOCK * DAY + 1, DAY)
    since = [days[0]] + [change_after(a) for a, b in pairwise(days) if offset(a) != offset(b)]
    return np.array(since), np.array([offset(time) for time in since])


@lru_cache(maxsize=1024)
def _holiday_flags(country: str, first: int, last: int) -> Ints:
    calendar = holidays.country_holidays(country)
    days = range(first * _BLOCK, (last + 1) * _BLOCK)
    return np.array([date.fromordinal(_EPOCH + day) in calendar for day in days], dtype=np.int64)
