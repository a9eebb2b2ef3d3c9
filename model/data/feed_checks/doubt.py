"""Last prices that leap as none did before at that time of day. They may be true, so they are discounted.

The forecast leans on the last prices most. Trust in them falls smoothly, so that no small change in a price
makes a large one in the forecast.
"""

from collections.abc import Iterator

import numpy as np

from spotcast.model.data.feed_checks.feed import TINY, Fault, Feeds, changes, quantile
from spotcast.model.data.series import Floats

_DOUBTFUL = (3.2, 5.0)  # times the leaps that have a precedent: trust falls from 1 to 0
_HOURS = 24  # how far back a leap is looked for
_PROVEN = np.array([[11], [26]])  # hours after which a leap, and a fall to nothing, count half
_FADE = 12  # hours in which a price's departure from the usual falls to a third


def doubtful_prices(feeds: Feeds) -> Iterator[Fault]:
    prices, end = feeds.values[0], feeds.values.shape[1]
    first, level = end - _HOURS * feeds.per_hour, quantile(np.abs(prices[:: 5 * feeds.per_hour]), 0.6)
    if not level > TINY or end < 2 * feeds.per_day:
        return

    def scales(values: Floats) -> Floats:
        """A fall to nothing is a small leap, so it has a scale of its own, like a logarithm."""
        return np.array([values, -np.log(np.maximum(values, 0) + level / 10)])

    moves = changes(scales(prices), 1)
    units = _units(feeds, moves).take(np.arange(first, end), axis=1, mode="wrap")
    # A market that is already far from its level moves further, and a leap that lasts is more likely true.
    np.fmax(units[0], np.abs(prices[first - 1 : -1]) - 3 * level, out=units[0])
    units *= 1 + (np.arange(end - first - 1, -1, -1) / feeds.per_hour / _PROVEN) ** 2
    leaps = moves[:, first:] / units
    for at in (np.maximum(np.abs(leaps[0]), leaps[1]) > _DOUBTFUL[0]).nonzero()[0].tolist():
        start, sign = first + at, np.sign(leaps[0, at])
        expected = estimate(feeds, start, end)
        # The end of a spike is a leap too, but to prices that the week has seen.
        week = _week_before(feeds, start, end)
        seen = np.fmax(np.fmax.reduce(sign * np.array([*week, expected])), sign * level) * sign
        away = (scales(prices[start:]) - scales(seen)) * [[sign], [1]] / units[:, at, None]
        score = max(
            min(leap, float(steps[-1]), quantile(steps, 0.25))
            for leap, steps in zip((abs(leaps[0, at]), leaps[1, at]), away, strict=True)
        )
        if score > _DOUBTFUL[0]:
            yield discounted(prices, start, expected, float(np.interp(score, _DOUBTFUL, (1, 0))))


def _units(feeds: Feeds, moves: Floats) -> Floats:
    """The leaps that have a precedent, on each scale and at each time of day."""
    precedent = feeds.precedent(np.array([np.abs(moves[0]), 0.6 * moves[1]]))[0]
    least = [[precedent[0].sum() / feeds.per_day / 2 or np.inf], [0.2]]
    return np.asarray(np.maximum(precedent, least) * (1.1 + 3 / max(feeds.days[0], 1)))


def discounted(prices: Floats, start: int, expected: Floats, trust: float) -> Fault:
    stop = start + len(expected)
    sent = prices[start:stop]
    extreme = sent[np.nanargmax(np.abs(sent - expected))]
    cause = f"leap to {extreme:.6g}, further than the prices have leapt before"
    if not trust:
        return Fault(0, "jump", start, stop, cause)
    return Fault(0, "doubtful", start, stop, cause, expected + trust**2 * (sent - expected))


def _week_before(feeds: Feeds, start: int, stop: int) -> Floats:
    """The prices at the same times of day: (7, steps)."""
    steps = np.arange(start, stop) - feeds.per_day * np.arange(1, 8)[:, None]
    return np.where(steps >= 0, feeds.values[0, steps.clip(0)], np.nan)


def estimate(feeds: Feeds, start: int, stop: int) -> Floats:
    """The prices to expect from `start` on: the usual ones, and a fading part of the last departure."""
    before, week = feeds.values[0, start - 1], np.sort(_week_before(feeds, start - 1, stop), axis=0)
    usual = week[np.isfinite(week).sum(axis=0) // 2, np.arange(week.shape[1])]
    fading = np.exp(-np.arange(1, stop - start + 1) / (_FADE * feeds.per_hour))
    expected = usual[1:] + (before - usual[0]) * fading
    return np.asarray(np.where(np.isnan(expected), before, expected))
