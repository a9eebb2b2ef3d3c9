"""The network's inputs: a row for each hour of the last four weeks, and one for each hour ahead."""

import math
from functools import lru_cache

import numpy as np

from spotcast.model.data.series import Floats, Ints, extent
from spotcast.model.features.anchor import Outlook
from spotcast.model.features.calendar import Calendar
from spotcast.model.features.covariates import Covariates
from spotcast.model.features.days import bend, day_mean, flat, mean, recency, shares, slope, squash, std
from spotcast.model.features.price_curve import Curve

SLOTS = ("load", "wind", "solar", "temperature", "wind_speed", "cloud_cover", "radiation")
HISTORY_DAYS = 28
HISTORY_WIDTH = 5
HORIZON_WIDTH = 129
COUNT_COLUMN = 59  # of the horizon: grows with the number of covariates
CLOCK_COLUMN = 73  # the cosine of the local time of day, 1 at midnight; then its sine
OFF_COLUMN = 87  # 1 on weekends and holidays
SHIFT_COLUMN = 94  # hours that the clocks have gone forward since the last day of history


def error_unit(outlook: Outlook, known: Floats) -> float:
    """The size of recent errors. The network works in this unit, so calm and wild markets look alike."""
    weights = known[1:] * recency(len(known) - 1, 10)
    total = float(weights.ravel().dot(abs(outlook.errors[1:]).ravel()))
    return (total + 0.5 * 24) / (mean(weights) * weights.size + 24) + 0.02


def history_inputs(outlook: Outlook, known: Floats, calendar: Calendar, unit: float) -> Floats:
    """(hours, HISTORY_WIDTH); zero where there is no price."""
    past = len(known)
    misses = outlook.misses - mean(outlook.misses[-7:])
    rows = np.array([outlook.prices, misses, outlook.errors / unit, calendar.off[:past], known])
    rows = rows[:, -HISTORY_DAYS:] * known[-HISTORY_DAYS:]
    rows[:3] = squash(rows[:3])
    inputs = np.zeros((HISTORY_DAYS * 24, HISTORY_WIDTH), dtype=np.float32)
    inputs[-past * 24 :] = flat(rows).T
    return inputs


def horizon_inputs(
    outlook: Outlook,
    known: Floats,
    calendar: Calendar,
    covariates: Covariates,
    curve: Curve,
    unit: float,
    zero: float,
) -> Floats:
    """(lead hours, HORIZON_WIDTH). The first two columns are the anchor and the error unit."""
    prices, anchor = outlook.prices, outlook.anchor
    past, ahead = len(prices), len(anchor)
    bent, errors = curve.bent[past:], outlook.errors
    back, week_ago = _days_back(past, ahead)
    means = np.array([shares(past, 2), shares(past, 12)])
    week, month, sizes = prices[-7:], prices[-28:], abs(errors)
    last, last_day, last_week = prices.item(-1), mean(prices[-1]), mean(week)
    strength = abs(curve.effects).astype(np.float32)
    masked = strength.dot(flat(1 - covariates.known[:, past:])).reshape(1, ahead, 24)

    rows = _Rows(ahead)
    rows.hours(anchor[None])
    rows.numbers(unit)
    # Prices that this hour might come to, each as its distance from the anchor.
    rows.hours(outlook.views)
    rows.days(prices.take(back, axis=0))
    rows.hours(bent + outlook.misses.take(back[:3, None], axis=0))
    rows.hours(prices.take(week_ago, axis=0), bent + outlook.misses.take(week_ago[:1], axis=0))
    rows.days(means.dot(prices), week.min(0, keepdims=True), week.max(0, keepdims=True))
    rows.hours(_like_fits(prices[-10:], prices[-10:] - errors[-10:], anchor))
    rows.numbers(last, last_day, *extent(week), extent(month)[0], zero)
    rows.hours(anchor @ _SHAPES)
    guesses = rows.written[2:]
    guesses -= anchor
    # How the regression has fared lately.
    rows.days(errors.take(back[:2], axis=0), means.dot(errors), means.dot(sizes), outlook.risk[None])
    rows.numbers(
        *errors[-1, -3:].tolist(),
        *(mean(errors[-1]), mean(errors[-3:]), mean(sizes[-1]), mean(sizes[-3:])),
        *(last - prices.item(-2), last_day - last_week, last_week - mean(month)),
    )
    rows.written[2:] = squash(rows.written[2:] / (1.5 * unit))

    rows.numbers(
        *(
            math.log(unit) + 1,
            math.log(np.count_nonzero(known) / 2016) / 2,
            mean(known[-1]),
            math.asinh(zero),
        ),
        *(min(sum(strength.tolist()), 3), math.log1p(len(strength)) / 2),
    )
    rows.hours(np.minimum(masked, 3))
    rows.numbers(*_character(outlook, curve, unit))
    rows.hours(
        _strain(curve, past), _LEAD[:, :ahead], calendar.ahead, _slots(covariates, curve, past, means[1])
    )
    return flat(rows.written).T


class _Rows:
    """The horizon's inputs, written in order into one block."""

    def __init__(self, ahead: int) -> None:
        self._block, self._count = np.empty((HORIZON_WIDTH, ahead, 24), dtype=np.float32), 0

    @property
    def written(self) -> Floats:
        return self._block[: self._count]

    def hours(self, *groups: Floats) -> None:
        """Each group is (rows, lead days, 24)."""
        for group in groups:
            first, self._count = self._count, self._count + len(group)
            self._block[first : self._count] = group

    def days(self, *groups: Floats) -> None:
        """Each group is (rows, 24), the same for every lead day."""
        self.hours(np.concatenate(groups)[:, None])

    def numbers(self, *numbers: float) -> None:
        self.hours(np.array(numbers, dtype=np.float32)[:, None, None])


@lru_cache(maxsize=256)
def _days_back(past: int, ahead: int) -> tuple[Ints, Ints]:
    """The last six days; and each lead day's weekday in the last week and in the one before."""
    week_ago = past - 7 + np.arange(ahead) % 7
    return np.maximum(past - np.arange(1, 7), 0), np.maximum([week_ago, week_ago - 7], 0)


def _like_fits(prices: Floats, fits: Floats, anchor: Floats) -> Floats:
    """The quartiles of recent prices, at any hour, whose fit came nearest the anchor: floors and plateaus."""
    order = fits.ravel().argsort()
    first = fits.take(order).searchsorted(anchor).clip(8, len(order) - 8)
    near = prices.take(order).take(first[..., None] + _AROUND)
    near.sort()
    quartiles: Floats = near @ _QUARTILES
    return quartiles.transpose(2, 0, 1)


def _character(outlook: Outlook, curve: Curve, unit: float) -> list[float]:
    """What kind of market this is: how far prices, the curve and its misses move in a day, against the
    regression's error; and how rough the errors are."""
    past = len(outlook.prices)
    series = outlook.prices[-15:], curve.bent[:past][-15:], outlook.misses[-15:]
    moves = [*(days[1:] - days[:-1] for days in series), bend(outlook.errors[1 - len(series[0]) :])]
    return [math.log(mean(abs(move)) / unit + 0.1) for move in moves]


def _strain(curve: Curve, past: int) -> Floats:
    """Where the linear fit stands among its past values: beyond them, the curve is a guess."""
    month, ahead = curve.linear[:past][-28:], curve.linear[past:]
    lowest, highest = extent(month)
    rows = np.array([ahead - mean(month), ahead - highest, ahead - lowest, ahead - month[-1]])
    return squash(rows / (std(month) + 0.05))


def _slots(covariates: Covariates, curve: Curve, past: int, weights: Floats) -> Floats:
    """For each covariate known by name, and for the strongest of the others: its value, its change on the
    last day and on the usual, and a mask. Last, that other one's effect."""
    values, known = covariates.values, covariates.known[:, past:]
    ahead = values[:, past:]
    rows = [ahead, ahead - values[:, past - 1 : past], ahead - (weights @ values[:, :past])[:, None]]
    masked = np.array([*rows, known]) * known
    slots = np.zeros((4 * len(SLOTS) + 5, *ahead.shape[1:]), dtype=np.float32)
    for index in abs(curve.effects).argsort().tolist():
        name = covariates.names[index]
        at = 4 * (SLOTS.index(name) if name in SLOTS else len(SLOTS))
        slots[at : at + 4] = masked[:, index]
        if name not in SLOTS:
            slots[-1] = math.tanh(2 * curve.effects[index])
    return slots


_AROUND = np.arange(-8, 8)
_SAME = np.eye(24, dtype=np.float32)
_SHAPES = np.array([day_mean(_SAME), _SAME + slope(_SAME), _SAME + bend(_SAME)])
_HOURS = np.arange(64 * 24).reshape(-1, 24)
_LEAD = np.array([np.exp(-_HOURS / 2), np.exp(-_HOURS / 8), _HOURS >= 24, np.log1p(_HOURS // 24)], "f4")
_QUARTILES = np.array([np.exp(-0.5 * ((np.arange(16) - at) / 1.5) ** 2) for at in (2.5, 7.5, 12.5)], "f4").T
_QUARTILES /= _QUARTILES.sum(0)
