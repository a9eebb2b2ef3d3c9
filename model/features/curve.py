"""The price curve: ridge fits of price on covariates and calendar, on the window's own history.

They let any covariate help without retraining. Both sides are first stripped of what the days and the
hour before explain, or a drifting price level would be credited to whichever covariate drifted with it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from model.features.days import day_mean, flat, mean, recency, recent, slope, std
from model.series import Floats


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
    penalty = np.array([5.0] * count + [16.0] * 3 * count + [3.0] * 9 + [0.05] * (len(calendar) - 9))
    news = _news(np.concatenate([rows[:, :past], prices[None]]))

    slow = weights * recency(past, 40)
    gram = moments(news, slow)
    effects = ridge(gram, penalty)
    error = max(gram[-1, -1] - effects @ gram[-1, :-1], 1e-6) / max(slow.sum(), 1)
    evidence = (effects**2 * gram.diagonal()[:-1])[: 4 * count].reshape(4, count).sum(0) / error
    doubt = np.minimum((20 / (evidence + 1e-6)) ** 2, 100)
    effects = ridge(gram, penalty, doubt, 4)
    linear = combine(effects, rows)

    bends = _bends(linear, past)
    news = np.concatenate([news[:-1], _news(bends[:, :past]), news[-1:]])
    gram = moments(news, weights * recency(past, 14))
    both = ridge(gram, np.concatenate([penalty, np.full(len(bends), 1.7)]), doubt, 4)
    bent = combine(both[: len(rows)], rows) + combine(both[len(rows) :], bends)
    return Curve(linear, bent, effects[:count], doubt)


def moments(rows: Floats, weights: Floats) -> Floats:
    """Weighted sums of products of the rows. The last row is the target."""
    weighted = flat(rows * np.sqrt(weights))
    return (weighted @ weighted.T).astype(np.float64)


def ridge(gram: Floats, penalty: Floats, doubt: Floats | None = None, repeats: int = 0) -> Floats:
    """The first `repeats` groups of rows are covariates: each shrinks to about 1 / (1 + doubt)."""
    system = gram[:-1, :-1].copy()
    diagonal = system.reshape(-1)[:: len(system) + 1]
    if doubt is not None:
        diagonal[: repeats * len(doubt)] *= np.concatenate([1 + doubt] * repeats)
    diagonal += penalty
    return np.linalg.solve(system, gram[-1, :-1])


def combine(effects: Floats, rows: Floats) -> Floats:
    return (effects.astype(np.float32) @ flat(rows)).reshape(rows.shape[1:])


def _news(rows: Floats) -> Floats:
    news = _unforeseen(rows.shape[1]) @ rows
    hours = flat(news)
    hours[:, 1:] -= 0.5 * hours[:, :-1]
    return news


@lru_cache(maxsize=128)
def _unforeseen(days: int) -> Floats:
    """Takes off most of the same hour's recent mean. The 1.4 restores the size that the penalties assume."""
    same = np.eye(days, dtype=np.float32)
    return 1.4 * (same - 0.65 * recent(same, 1.7))


def _bends(linear: Floats, past: int) -> Floats:
    month = linear[max(past - 28, 0) : past]
    level = (linear - mean(month)) / (std(month) + 1e-3)
    daily = day_mean(level)
    within = 0.7 * (level - daily)
    peak = within - within.max(1, keepdims=True) + 0.3
    bends = np.array([level - 1.3, level - 0.5, -level - 0.3, -level - 1.2, within, peak, within * daily])
    np.maximum(bends[:-1], 0, out=bends[:-1])
    return bends.clip(-6, 6)
