"""A first forecast for the network to correct: the price curve, plus what its latest misses foretell.

Each past day is treated as if it were being forecast from the day before, so the regression learns
how long this market's surprises last.
"""

from dataclasses import dataclass

import numpy as np

from model.features.analogues import like_days, like_hours
from model.features.calendar import DAY_TYPES
from model.features.curve import Curve, combine, ridge
from model.features.days import bend, day_mean, fill, flat, lag, mean, recency, recent, std
from model.series import Floats


@dataclass(frozen=True)
class Outlook:
    prices: Floats  # (past days, 24), gaps filled
    misses: Floats  # (past days, 24), price less curve
    errors: Floats  # (past days, 24), price less the regression's fit
    anchor: Floats  # (lead days, 24), the best guess
    views: Floats  # (rows, lead days, 24), other guesses
    risk: Floats  # (24,), the size of errors on hours like those of the first lead day


def fit_outlook(prices: Floats, known: Floats, covariates: Floats, calendar: Floats, curve: Curve) -> Outlook:
    past = len(prices)
    misses = fill(prices - curve.bent[:past], known)
    prices = curve.bent[:past] + misses
    base, levels, rows = _rows(prices, misses, covariates[:, : past + 1], calendar[:, : past + 1], curve)
    penalty = np.array([8.0] * 2 * len(covariates) + [14.0] * (len(rows) - 1 - 2 * len(covariates)))

    weights = known * recency(past, 45) * (0.1 + 0.9 * day_mean(lag(known, 1)))
    weights[0], weights[1] = 0, weights[1] / 2
    size = abs(rows[-1, :past])
    weights *= 1.2 / np.maximum(1, size / (1.3 * mean(size) + 1e-6))  # spikes count less

    # One fit for all hours, then one for each part of the day that is shrunk towards it.
    by_part = (rows[:, :past] * np.sqrt(weights)).reshape(len(rows), past, _PARTS, -1).transpose(2, 0, 3, 1)
    parts = by_part.reshape(_PARTS, len(rows), -1)
    grams = (parts @ parts.transpose(0, 2, 1)).astype(np.float64)
    pooled = ridge(grams.sum(0), penalty, curve.doubt, 2)
    left = grams[:, :-1, -1] - grams[:, :-1, :-1] @ pooled
    penalty[: 2 * len(covariates)] *= np.concatenate([1 + 20 * curve.doubt] * 2)
    own = np.linalg.solve(grams[:, :-1, :-1] + np.diag(1.3 * penalty), left[..., None])[..., 0]
    fit = base + combine(pooled, rows[:-1])
    local = fit + ((own.astype(np.float32) @ flat(rows[:-1])).reshape(_PARTS, -1, 24) * _BLEND).sum(0)

    errors = (prices - local[:-1]) * known
    traits = covariates[:, : past + 1] / np.sqrt(1 + 10 * curve.doubt, dtype=np.float32)[:, None, None]
    tamed = errors.clip(-1, 1)
    by_hour, risk = like_hours(local, tamed, known, traits, calendar[:, : past + 1])
    by_day = like_days(prices, tamed, traits, calendar[:, : past + 1], curve)
    first = np.array(
        [local[-1] + 0.7 * by_hour + 0.35 * by_day, local[-1] + by_hour, local[-1] + by_day, fit[-1]]
    )

    # Later days keep a fading part of the first day's correction.
    bent, linear = curve.bent[past:], curve.linear[past:]
    slow = bent + levels[1]
    anchor, *views = slow + _FADE[: len(bent)] * (first[:, None] - slow[0])
    lately = recency(past, 5)[:, 0]
    views += [linear + lately @ (prices - curve.linear[:past]) / lately.sum(), *(bent + levels[:, None])]
    anchor = anchor.clip(prices.min() - 1.5, prices.max() + 1.5)
    return Outlook(prices, misses, errors, anchor, np.array(views), risk)


def _rows(
    prices: Floats, misses: Floats, covariates: Floats, calendar: Floats, curve: Curve
) -> tuple[Floats, Floats, Floats]:
    """For the past days and the first lead day: a base forecast, the lead day's three estimates of the
    curve's miss, and the regression's rows with its target last."""
    days = len(prices) + 1
    bent = curve.bent[:days]
    both = np.zeros((2, days, 24), dtype=np.float32)
    both[0, :-1], both[1, :-1] = prices, misses
    (usual, fast), slow = recent(both, 3), recent(both[1], 7)
    (price1, miss1), (price7, miss7) = lag(both, 1), lag(both, 7)
    alike = _alike(bent, both[1])
    base = bent + (fast + slow) / 2
    surprise = miss1 - slow
    latest = lag(both[1] - slow, 1)
    daily = day_mean(bent)
    rows = np.array(
        [
            miss1 - fast,
            lag(both[1], 2) - fast,
            miss7 - slow,
            fast - slow,
            alike - slow,
            day_mean(surprise),
            bend(surprise),
            *(latest @ _CARRY),
            (price1[:, -1:] - base) * _QUICK_DECAY,
            price1 - base,
            price7 - base,
            usual - base,
            bent - curve.linear[:days],
            bent - daily,
            daily - lag(daily, 1),
            base,
            bend(base),
            *calendar[:DAY_TYPES],
            calendar[-1],
            both[0] - base,
        ]
    )
    changes = [covariates - lag(covariates, 1), covariates - recent(covariates, 7)]
    return base, np.array([fast[-1], slow[-1], alike[-1]]), np.concatenate([*changes, rows])


def _alike(bent: Floats, misses: Floats) -> Floats:
    """The miss at the same hour on those of the 14 days before on which the curve stood alike."""
    earlier = np.arange(len(bent)) - _AGES
    distance = abs(bent.take(earlier, axis=0, mode="clip") - bent) / (
        0.5 * std(flat(bent[:-1])[-672:]) + 1e-3
    )
    weights = np.exp(-np.minimum(distance, 30) - (_AGES[..., None] / 10).astype(np.float32))
    alike: Floats = (weights * misses.take(earlier, axis=0, mode="clip")).sum(0) / weights.sum(0)
    return alike


def _carry() -> Floats:
    """Ways in which a day's last hours carry into the next day: (ways, 24, 24)."""
    ways = np.zeros((5, 24, 24), dtype=np.float32)
    ways[0, -1], ways[1, -7:-1] = 1, 1 / 6
    ways[2, -1], ways[3, -2], ways[4, -4] = _DECAY, _DECAY, _DECAY
    return ways


_PARTS = 4
_AGES = np.arange(1, 15)[:, None]
_DECAY = np.exp(-np.arange(24, dtype=np.float32) / 7)
_QUICK_DECAY = _DECAY**3
_CARRY = _carry()
_FADE = np.exp2(-np.arange(64, dtype=np.float32) / 1.5)[:, None]
_MIDDLES = (np.arange(_PARTS) + 0.5) * 24 / _PARTS - 0.5
_BLEND = np.array([[np.interp(np.arange(24), _MIDDLES, part)] for part in np.eye(_PARTS)], dtype=np.float32)
