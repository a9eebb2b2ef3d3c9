"""A market's floor and cap, where its history shows them."""

from math import inf

import numpy as np

from spotcast.model.data.series import DAY, HOUR, extent
from spotcast.model.data.table import Window

_HOURS, _DAYS = 8, 3  # that prices must have sat at one level
_SLACK = 0.02  # of the prices' spread: by as little as this, a few prices may lie beyond that level


def learn_limits(window: Window, spread: float) -> tuple[float, float]:
    """The market's own; or else the lowest and highest price, if the history sits there; or infinite."""
    times, step = np.flatnonzero(~np.isnan(window.prices)), window.step
    prices = window.prices[times]

    def is_limit(level: float) -> bool:
        near = np.flatnonzero(abs(prices - level) <= _SLACK * spread)
        if len(near) * step < _HOURS * HOUR:
            return False
        levels, counts = np.unique(prices[near], return_counts=True)
        sitting = times[prices == levels[counts.argmax()]]
        days = int(np.count_nonzero(np.diff(sitting * step // DAY))) + 1
        return len(sitting) * step >= _HOURS * HOUR and days >= _DAYS

    lowest, highest = extent(prices)
    floor, cap = window.market.floor, window.market.cap
    if floor is None:
        floor = lowest if is_limit(lowest) and (cap is None or lowest <= cap) else -inf
    if cap is None:
        cap = highest if is_limit(highest) and floor <= highest else inf
    return floor, cap
