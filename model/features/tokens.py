"""The network's inputs: a row for each hour of the last four weeks, and one for each hour ahead."""

import numpy as np

from model.features.calendar import Calendar
from model.features.covariates import Covariates
from model.features.curve import Curve
from model.features.days import bend, day_mean, flat, mean, recency, slope, std
from model.features.outlook import Outlook
from model.series import Floats

SLOTS = ("load", "wind", "solar", "temperature", "wind_speed", "cloud_cover", "radiation")
HISTORY_DAYS = 28
HISTORY_WIDTH = 5
HORIZON_WIDTH = 129


def error_unit(outlook: Outlook, known: Floats) -> float:
    """The size of recent errors. The network works in this unit, so calm and wild markets look alike."""
    weights = known[1:] * recency(len(known) - 1, 10)
    return float(((weights * abs(outlook.errors[1:])).sum() + 0.5 * 24) / (weights.sum() + 24) + 0.02)


def history_inputs(outlook: Outlook, known: Floats, calendar: Calendar, unit: float) -> Floats:
    """(hours, HISTORY_WIDTH); zero where there is no price."""
    past = len(known)
    misses = outlook.misses - mean(outlook.misses[-7:])
    rows = np.array([outlook.prices, misses, outlook.errors / unit, calendar.off[:past], known])
    rows = rows[:, -HISTORY_DAYS:] * known[-HISTORY_DAYS:]
    rows[:3] = np.arcsinh(rows[:3])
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
    back = np.maximum(past - _BACK, 0)
    week_ago = np.maximum(past - 7 + np.arange(ahead) % 7, 0)
    means = np.concatenate([recency(past, 2), recency(past, 12)], axis=1).T
    means /= means.sum(1, keepdims=True)
    week = prices[-7:]

    # Prices that this hour might come to, each as its distance from the anchor.
    guesses = _stack(
        ahead,
        outlook.views,
        prices[back],
        bent + outlook.misses[back[:3], None],
        [prices[week_ago], prices[np.maximum(week_ago - 7, 0)], bent + outlook.misses[week_ago]],
        means @ prices,
        [week.min(0), week.max(0)],
        _like_fits(prices[-10:], (prices - errors)[-10:], anchor),
        [prices[-1, -1], mean(prices[-1]), week.min(), week.max(), prices[-28:].min(), zero],
        [day_mean(anchor), anchor + slope(anchor), anchor + bend(anchor)],
    )
    guesses -= anchor
    # How the regression has fared lately.
    record = _stack(
        ahead,
        errors[back[:2]],
        means @ errors,
        [*means @ abs(errors), outlook.risk],
        errors[-1, -3:],
        [mean(errors[-1]), mean(errors[-3:]), mean(abs(errors[-1])), mean(abs(errors[-3:]))],
        [prices[-1, -1] - prices[-1, -2], mean(prices[-1]) - mean(week), mean(week) - mean(prices[-28:])],
    )
    strength = abs(curve.effects).astype(np.float32)
    masked = (strength @ flat(1 - covariates.known[:, past:])).reshape(ahead, 24)
    inputs = _stack(
        ahead,
        [anchor],
        [unit],
        np.arcsinh(np.concatenate([guesses, record]) / (1.5 * unit)),
        [np.log(unit) + 1, np.log(known.sum() / 2016) / 2, mean(known[-1]), np.arcsinh(zero)],
        [min(strength.sum(), 3), np.log1p(len(strength)) / 2],
        [np.minimum(masked, 3)],
        _character(outlook, curve, unit),
        _strain(curve, past),
        _LEAD[:, :ahead],
        calendar.ahead,
        _slots(covariates, curve, past, means[1]),
    )
    return flat(inputs).T


def _stack(ahead: int, *groups: object) -> Floats:
    """Each group holds rows that are a number, a day's 24 hours, or (lead days, 24)."""
    arrays = [np.asarray(group, dtype=np.float32) for group in groups]
    rows = np.empty((sum(map(len, arrays)), ahead, 24), dtype=np.float32)
    at = 0
    for array in arrays:
        rows[at : at + len(array)] = array[_TO_ROWS[array.ndim]]
        at += len(array)
    return rows


def _like_fits(prices: Floats, fits: Floats, anchor: Floats) -> Floats:
    """The quartiles of recent prices, at any hour, whose fit came nearest the anchor: floors and plateaus."""
    order = fits.ravel().argsort()
    first = (fits.ravel()[order].searchsorted(anchor) - 8).clip(0, len(order) - 16)
    near = np.sort(prices.ravel()[order][first[..., None] + np.arange(16)])
    quartiles: Floats = near @ _QUARTILES
    return quartiles.transpose(2, 0, 1)


def _character(outlook: Outlook, curve: Curve, unit: float) -> Floats:
    """What kind of market this is: how far prices, the curve and its misses move in a day, against the
    regression's error; and how rough the errors are."""
    past = len(outlook.prices)
    rows = np.array([outlook.prices[-15:], curve.bent[:past][-15:], outlook.misses[-15:]])
    errors = outlook.errors[-14:]
    moves = abs(np.concatenate([rows[:, 1:] - rows[:, :-1], [bend(errors[1 - len(rows[0]) :])]]))
    return np.asarray(np.log(flat(moves).sum(1) / (moves[0].size * unit) + 0.1))


def _strain(curve: Curve, past: int) -> Floats:
    """Where the linear fit stands among its past values: beyond them, the curve is a guess."""
    month, ahead = curve.linear[:past][-28:], curve.linear[past:]
    rows = np.array([ahead - mean(month), ahead - month.max(), ahead - month.min(), ahead - month[-1]])
    return np.asarray(np.arcsinh(rows / (std(month) + 0.05)))


def _slots(covariates: Covariates, curve: Curve, past: int, weights: Floats) -> Floats:
    """For each covariate known by name, and for the strongest of the others: its value, its change on the
    last day and on the usual, and a mask. Last, that other one's effect."""
    values, known = covariates.values, covariates.known[:, past:]
    ahead = values[:, past:]
    rows = [ahead, ahead - values[:, past - 1 : past], ahead - (weights @ values[:, :past])[:, None]]
    masked = np.array([*rows, known]) * known
    slots = np.zeros((4 * len(SLOTS) + 5, *ahead.shape[1:]), dtype=np.float32)
    for index in abs(curve.effects).argsort():
        name = covariates.names[index]
        at = 4 * (SLOTS.index(name) if name in SLOTS else len(SLOTS))
        slots[at : at + 4] = masked[:, index]
        if name not in SLOTS:
            slots[-1] = np.tanh(2 * curve.effects[index])
    return slots


_TO_ROWS = {1: np.s_[:, None, None], 2: np.s_[:, None], 3: np.s_[:, :]}
_BACK = np.arange(1, 7)
_HOURS = np.arange(64 * 24).reshape(-1, 24)
_LEAD = np.array([np.exp(-_HOURS / 2), np.exp(-_HOURS / 8), _HOURS >= 24, np.log1p(_HOURS // 24)], "f4")
_QUARTILES = np.array([np.exp(-0.5 * ((np.arange(16) - at) / 1.5) ** 2) for at in (2.5, 7.5, 12.5)], "f4").T
_QUARTILES /= _QUARTILES.sum(0)
