"""The price curve: ridge fits of price on covariates and calendar, on the window's own history.

They let any covariate help without retraining. Both sides are first stripped of what the days and the
hour before explain, or a drifting price level would be credited to whichever covariate drifted with it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spotcast.model.data.series import Floats
from spotcast.model.features.days import day_mean, flat, mean, recency, recent, slope, std

_BENDS = 7
SLOW_HALF_LIFE = 40  # days


@dataclass(frozen=True)
class Curve:
    linear: Floats  # (days, 24), up to a level; from months of history
    bent: Floats  # (days, 24), up to a level; with a merit order's bends, from the last weeks
    effects: Floats  # (covariates,), scaled price per standard deviation
    doubt: Floats  # (covariates,), near 0 for a clear effect and large for noise


def fit_curve(prices: Floats, weights: Floats, covariates: Floats, calendar: Floats) -> Curve:
    """`prices` and `weights` are (past days, 24); the others are (rows, past and lead days, 24)."""
    past, count = len(prices), len(covariates)
    rows = np.concatenate([covariates, day_mean(covariates), abs(covariates), slope(covariates), calendar])
    # The bends come first, so that the linear fit reads the same block without them.
    residuals = np.empty((_BENDS + len(rows) + 1, past, 24), dtype=np.float32)
    unforeseen(rows[:, :past], residuals[_BENDS:-1])
    unforeseen(prices, residuals[-1])
    penalty, doubted = _penalty(count, len(calendar)), slice(_BENDS, _BENDS + 4 * count)

    slow = weights * recency(past, SLOW_HALF_LIFE)
    gram = moments(residuals[_BENDS:], slow)
    effects = ridge(gram, penalty[_BENDS:])
    error = max(float(gram[-1, -1] - effects.dot(gram[-1, :-1])), 1e-6) / max(mean(slow) * slow.size, 1)
    explained = (effects * effects * gram.diagonal()[:-1]).tolist()
    evidence = [sum(explained[row : 4 * count : count]) / error for row in range(count)]
    doubt = np.array([min((20 / (each + 1e-6)) ** 2, 100.0) for each in evidence])
    shrink = np.zeros(len(penalty))
    shrink[doubted].reshape(4, count)[:] = doubt
    effects = ridge(gram, penalty[_BENDS:], shrink[_BENDS:])
    linear = combine(effects, rows)

    bends = _bends(linear, past)
    unforeseen(bends[:, :past], residuals[:_BENDS])
    both = ridge(moments(residuals, weights * recency(past, 14)), penalty, shrink)
    bent = combine(both[:_BENDS], bends) + combine(both[_BENDS:], rows)
    return Curve(linear, bent, effects[:count], doubt)


def moments(rows: Floats, weights: Floats) -> Floats:
    """Weighted sums of products of the rows. The last row is the target."""
    weighted = flat(rows * np.sqrt(weights))
    return np.asarray(weighted.dot(weighted.T), dtype=np.float64)


def ridge(gram: Floats, penalty: Floats | float, shrink: Floats | None = None) -> Floats:
    """`shrink` takes each row's effect down to about 1 / (1 + shrink)."""
    system = gram.copy()
    diagonal = system.ravel()[: -1 : len(system) + 1]
    diagonal += penalty if shrink is None else penalty + shrink * diagonal
    return np.linalg.solve(system[:-1, :-1], gram[-1, :-1])


def combine(effects: Floats, rows: Floats) -> Floats:
    """`effects` is (..., rows)."""
    sums: Floats = effects.astype(np.float32).dot(flat(rows))
    return sums.reshape(effects.shape[:-1] + rows.shape[1:])


@lru_cache(maxsize=64)
def _penalty(covariates: int, calendar: int) -> Floats:
    return np.repeat([1.7, 5, 16, 3, 0.05], [_BENDS, covariates, 3 * covariates, 9, calendar - 9])


def unforeseen(rows: Floats, out: Floats | None = None) -> Floats:
    """What the days and the hour before do not explain."""
    residuals: Floats = np.matmul(_less_recent(rows.shape[-2]), rows, out=out)
    hours = flat(residuals)
    hours[..., 1:] -= 0.5 * hours[..., :-1]
    return residuals


@lru_cache(maxsize=128)
def _less_recent(days: int) -> Floats:
    """Takes off most of the same hour's recent mean. The 1.4 restores the size that the penalties assume."""
    same = np.eye(days, dtype=np.float32)
    return 1.4 * (same - 0.65 * recent(same, 1.7))


def _bends(linear: Floats, past: int) -> Floats:
    month = linear[max(past - 28, 0) : past]
    level = (linear - mean(month)) / (std(month) + 1e-3)
    daily = day_mean(level)
    within = 0.7 * (level - daily)
    peak = within - within.max(1, keepdims=True) + 0.3
    bends = np.array([level - 1.3, level - 0.5, -0.3 - level, -1.2 - level, within, peak, within * daily])
    bends[:-1].clip(0, 6, out=bends[:-1])
    bends[-1].clip(-6, 6, out=bends[-1])
    return bends
