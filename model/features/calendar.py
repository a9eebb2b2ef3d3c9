"""Hour, weekday and holiday inputs, on the market's local clock."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from model.clock import is_holiday, utc_offsets
from model.markets import Market
from model.series import DAY, HOUR, Floats

DAY_TYPES = 5  # the first rows of `regressors`


@dataclass(frozen=True)
class Calendar:
    off: Floats  # (days, 24), 1 on weekends and holidays
    regressors: Floats  # (rows, days, 24)
    ahead: Floats  # (rows, lead days, 24), for the network


@lru_cache(maxsize=32)  # a market's callers, and the nodes of one batch, mostly share their origin
def calendar(market: Market, origin: int, past: int, ahead: int) -> Calendar:
    """For `past` days before the origin and `ahead` days from it."""
    times = origin + HOUR * np.arange(-24 * max(past, 7), 24 * (ahead + 1)).reshape(-1, 24)
    offsets = utc_offsets(market.timezone, times)
    day, second = np.divmod(times + offsets, DAY)
    weekday = (day + 3) % 7
    holiday = is_holiday(market.country, day) == 1
    sunday = (weekday == 6) | holiday
    off = sunday | (weekday == 5)
    waves = _WAVES.take(second // 900, axis=1)
    types = np.array([off & ~sunday, sunday, weekday == 0, weekday == 4, holiday], dtype=np.float32)
    regressors = np.concatenate([types, off * waves[:4], waves])

    last = len(times) - ahead - 2
    lead = slice(last + 1, -1)
    date = day[lead].astype("datetime64[D]")
    year_end = (date + 8 - (date + 8).astype("datetime64[Y]")).astype(int) < 10  # 24 December to 2 January
    rows = np.empty((23, ahead, 24), dtype=np.float32)
    rows[:6] = waves[:6, lead]
    rows[6:13] = weekday[lead] == np.arange(7)[:, None, None]
    rows[13:18] = holiday[lead], off[lead], off[last:-2], off[last + 2 :], holiday[last - 6 :][:ahead]
    rows[18], rows[19] = off[last], off[last - 1]
    rows[20] = year_end
    rows[21] = (offsets[lead] - offsets[last]) / HOUR
    rows[22] = (offsets[lead] - offsets[last - 6]) / HOUR
    used = slice(last + 1 - past, -1)
    return Calendar(off[used].astype(np.float32), regressors[:, used], rows)


_ANGLE = 2 * np.pi * np.arange(96) / 96
_WAVES = np.array(
    [wave(k * _ANGLE) for k in range(1, 5) for wave in (np.cos, np.sin)] + [_ANGLE * 0 + 1], "f4"
)
