"""A market's floor and cap, where its history shows them."""

from math import inf

import numpy as np

from spotcast.model.data.series import DAY, HOUR, extent
from spotcast.model.data.table import Window

Limits = tuple[float, float]  # a floor and a cap, in prices; infinite where there is none

_HOURS, _DAYS = 8, 3  # that prices must have sat at one level
_SLACK = 0.02  # of the prices' spread: by as little as this, a few prices may lie beyond that level


def learn_limits(window: Window, spread: float) -> tuple[Limits, Limits]:
    """The limits that hold, and those of them that the history sits at. The market's own come first.

    The network is told only the second pair, since it has never met a limit that prices stay away from.
    """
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
    learnt = lowest if is_limit(lowest) else -inf, highest if is_limit(highest) else inf
    floor, cap = window.market.floor, window.market.cap
    if floor is None:
        floor = learnt[0] if cap is None or learnt[0] <= cap else -inf
    if cap is None:
        cap = learnt[1] if learnt[1] >= floor else inf
    met = (
        floor if abs(floor - learnt[0]) <= _SLACK * spread else -inf,
        cap if abs(cap - learnt[1]) <= _SLACK * spread else inf,
    )
    return (floor, cap), met
