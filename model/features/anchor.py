"""A first forecast for the network to correct: the price curve, plus what its latest residuals foretell.

Each past day is treated as if it were being forecast from the day before, so the regression learns how long
this market's surprises last. What it missed on past hours and days like those to come is then added.
"""

from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from spotcast.model.data.series import Floats
from spotcast.model.features import days
from spotcast.model.features.calendar import DAY_TYPES, WAVES, days_off
from spotcast.model.features.days import BEND, MEAN, MONTH, WEEK, flat, lag, mean, recent, std
from spotcast.model.features.price_curve import Curve
from spotcast.model.features.regression import combine, moments, ridge

# Half-lives in days: of a residual's quick and slow means, of the fit, and of the first day's correction.
_FAST, _SLOW, _FIT_HALF_LIFE, _FADE_HALF_LIFE = 3, 7, 45, 1.5
_PLAIN_HALF_LIFE, _HOURS_HALF_LIFE, _DAYS_HALF_LIFE = 5, 14, 40  # of the plain view, and of the analogues
_COVARIATE_PENALTY, _OTHER_PENALTY = 8.0, 14.0
_PARTS, _PART_PENALTY, _PART_DOUBT = 4, 1.3, 20  # of the day, and the factors on their own fits' penalty
_UNKNOWN_EVE = 0.1  # the weight of a day whose previous day has no price
_SPIKE, _WEIGHT = 1.3, 1.2  # an error of over this many means counts less; the weight of the others
_TRAIT_DOUBT = 10  # how fast doubt removes a covariate from the comparison of hours and days
_BY_HOUR, _BY_DAY = 0.7, 0.35  # the shares of the analogues' errors that the anchor takes
_BEYOND = 1.5  # scaled prices by which the anchor may pass the history's extremes
_SEARCHED = 42  # days, for like hours
_FIT_WEIGHT, _TRAIT_WEIGHT, _OFF_WEIGHT = 1.8, 0.7, 1.2  # in the distance between two hours
_CLOCK_WEIGHTS = np.array([1.2, 1.2, 0.85, 0.85], np.float32).reshape(-1, 1, 1, 1)
_NO_ERROR = 0.5  # like hours with an error of 0 that are assumed
_AGES = tuple(range(1, 15))  # of the days that are searched for a like curve
_ALIKE = 0.5  # standard deviations of the curve, over which likeness falls to 1/e
_AGE_WEIGHTS = np.exp(-np.array(_AGES, np.float32) / 10)
_DECAY = np.exp(-np.arange(24, dtype=np.float32) / 7)  # of a surprise, over the next day's hours
# Of covariates that end with the prices, such as measured wind.
_FADES = [np.exp(-np.arange(24) / hours) for hours in (3, 18)]  # of the last value
_LARGEST = 4  # of a surprise and of an error, in their own mean sizes
_EVIDENCE = 3  # the squared t-statistic that halves a lone clue's effect


class AnchorFit(NamedTuple):
    prices: Floats  # (windows, past days, 24), gaps filled
    residuals: Floats  # (windows, past days, 24), price less curve
    errors: Floats  # (windows, past days, 24), price less the regression's fit
    anchor: Floats  # (windows, lead days, 24), the best guess
    views: Floats  # (rows, windows, lead days, 24), other guesses
    risk: Floats  # (windows, 1, 24), the size of errors on hours like those of the first lead day
    extremes: Floats  # (2, windows, 1, 1), of the prices


def fit_anchor(prices: Floats, known: Floats, covariates: Floats, dates: Floats, curve: Curve) -> AnchorFit:
    past = prices.shape[1]
    bent, linear = curve.bent[:, : past + 1], curve.linear[:, : past + 1]  # to the first lead day
    covariates, calendar = covariates[:, :, : past + 1], dates[:, :, : past + 1]
    both = np.zeros((2, *bent.shape), np.float32)  # prices and residuals; the lead day's are never read
    both[1, :, :-1] = days.fill(prices - bent[:, :-1], known)
    both[0] = bent + both[1]
    prices, residuals = both[:, :, :-1]

    base, levels, rows = _rows(both, bent, linear, covariates, calendar)
    pooled, local = base + _regress(rows, known, curve.doubt)
    errors = (prices - local[:, :-1]) * known
    traits = covariates / np.sqrt(1 + _TRAIT_DOUBT * curve.doubt.T, dtype=np.float32)[..., None, None]
    clipped = errors.clip(-1, 1)
    by_hour, risk = _like_hours(local, clipped, known, traits, calendar)
    by_day = _like_days(both[0], bent, clipped, traits, calendar)
    own = local[:, -1:]
    first = [own + _BY_HOUR * by_hour + _BY_DAY * by_day, own + by_hour, own + by_day, pooled[:, -1:]]

    # Later days keep a fading part of the first day's correction.
    curves = curve.bent[:, past:] + levels
    slow = curves[1]
    faded = slow + _FADE[: slow.shape[1]] * (np.array(first) - slow[:, :1])
    plain = curve.linear[:, past:] + days.shares(past, _PLAIN_HALF_LIFE) @ (prices - linear[:, :-1])
    ends, views = days.extremes(prices), np.concatenate([faded[1:], plain[None], curves])
    anchor = faded[0].clip(ends[0] - _BEYOND, ends[1] + _BEYOND)
    return AnchorFit(prices, residuals, errors, anchor, views, risk, ends)


def add_past_only(fit: AnchorFit, at: int, covariates: Floats, known: Floats) -> None:
    """Corrects window `at`, in place, by covariates that end with the prices: (names, past days, 24).

    They stay out of the other regressions. Those would fit what no forecast can know, and be too sure of it.
    """
    hours = covariates.reshape(len(covariates), -1)
    # One that ends some hours before the prices is taken to have been that late on every day.
    values = np.array([np.roll(row, np.isnan(row[::-1]).argmin()) for row in hours]).reshape(covariates.shape)
    given = ~np.isnan(values)
    usual = recent(np.where(given, values, 0), _SLOW) / (recent(1.0 * given, _SLOW) + 1e-9)
    surprises = np.nan_to_num(values - usual) * (given.cumsum(1) > 1)
    surprises = (surprises / (abs(surprises).mean((1, 2), keepdims=True) + 1e-300)).clip(-_LARGEST, _LARGEST)
    # Each day's clues are for the day after it.
    clues = np.concatenate([surprises, *(surprises[..., -1:] * fade for fade in _FADES)])

    errors = fit.errors[at, 1:]
    errors = errors.clip(*np.array([-_LARGEST, _LARGEST]) * abs(errors).mean())
    by_day = np.vecdot(clues[:, :-1], errors)
    evidence = by_day.sum(1) ** 2 / (np.vecdot(by_day, by_day) + 1e-12)
    # Among more clues, one will look good by chance, so each needs more evidence.
    doubt = ((_EVIDENCE + 2 * log(len(clues))) / (evidence + 1e-3)) ** 2
    foretold = np.tensordot(ridge(moments(known[1:], clues[:, :-1], errors[None]), 1.0, doubt), clues, 1)
    fit.errors[at, 1:] -= foretold[:-1] * known[1:]
    fit.anchor[at, 0] += foretold[-1]
    fit.views[:, at, 0] += foretold[-1]


def _rows(
    both: Floats, bent: Floats, linear: Floats, covariates: Floats, calendar: Floats
) -> tuple[Floats, Floats, Floats]:
    """A base forecast, three estimates of the lead day's residual, and the rows with their target last."""
    prices, residuals = both
    (usual, fast), slow, alike = recent(both, _FAST), recent(residuals, _SLOW), _alike(bent, residuals)
    (price1, _, price7), (residual1, residual2, residual7) = lag(both, (1, 2, WEEK)).swapaxes(1, 2)
    base, surprise, daily = bent + (fast + slow) / 2, residual1 - slow, bent @ MEAN
    rows = days.stack(
        residual1 - fast,
        residual2 - fast,
        residual7 - slow,
        fast - slow,
        alike - slow,
        surprise @ MEAN,
        surprise @ BEND,
        lag(residuals - slow, 1) @ _CARRY,
        (price1[..., -1:] - base) * _QUICK_DECAY,
        price1 - base,
        price7 - base,
        usual - base,
        bent - linear,
        bent - daily,
        daily - lag(daily, 1),
        base,
        base @ BEND,
        calendar[:DAY_TYPES],
        calendar[-1],
        covariates - lag(covariates, 1),
        covariates - recent(covariates, _SLOW),
        prices - base,
    )
    return base, np.array([fast[:, -1:], slow[:, -1:], alike[:, -1:]]), rows


def _regress(rows: Floats, known: Floats, doubt: Floats) -> Floats:
    """One fit for all hours, and a blend of fits for each part of the day that are shrunk towards it."""
    windows, past, _ = known.shape
    penalty, owners, day_weights = _priors(len(rows) - 1, doubt.shape[1], past)
    weights = known * day_weights * (_UNKNOWN_EVE + (1 - _UNKNOWN_EVE) * lag(known, 1) @ MEAN)
    size, shrink = abs(rows[-1, :, :past]), doubt @ owners
    weights /= (size / (_SPIKE * mean(size) + 1e-6)).clip(1, np.inf)

    def by_part(series: Floats) -> Floats:  # (rows, parts, windows, hours, days)
        return series.reshape(-1, windows, past, _PARTS, 24 // _PARTS).transpose(0, 3, 1, 4, 2)

    grams = moments(by_part(weights)[0], by_part(rows[:, :, :past]))  # (parts, windows, rows, rows)
    pooled = ridge(grams.sum(0), penalty, shrink)
    grams[..., :-1, -1:] -= grams[..., :-1, :-1] @ pooled[..., None]
    own = ridge(grams, _PART_PENALTY * penalty * (1 + _PART_DOUBT * shrink))
    fits = combine(np.concatenate([pooled[None], own]), rows[:-1])
    return np.array([fits[0], fits[0] + (fits[1:] * _BLEND[:, :, : past + 1]).sum(0)])


@lru_cache(maxsize=256)
def _priors(rows: int, covariates: int, past: int) -> tuple[Floats, Floats, Floats]:
    """Each row's penalty, (rows,); each covariate's rows, (covariates, rows); and the hours' weights."""
    owners = np.hstack([np.zeros((covariates, rows - 2 * covariates)), *[np.eye(covariates)] * 2])
    # The first day has no previous day to be forecast from, and the second has only that one.
    start = np.minimum(np.arange(past, dtype=np.float32) / 2, 1)[:, None]
    weights = _WEIGHT * days.recency(past, _FIT_HALF_LIFE) * start
    return np.where(owners.any(0), _COVARIATE_PENALTY, _OTHER_PENALTY), owners, weights


def _alike(bent: Floats, residuals: Floats) -> Floats:
    """The residual at the same hour on those of the days before on which the curve stood alike."""
    level = bent / (_ALIKE * std(bent[:, -MONTH - 1 : -1]) + 1e-3)
    weights = flat(lag(level, _AGES))  # (windows, ages, hours)
    weights -= flat(level)[:, None]
    days.likeness(np.negative(np.abs(weights, out=weights), out=weights))
    total = _AGE_WEIGHTS @ weights
    weights *= flat(lag(residuals, _AGES))
    return np.asarray(_AGE_WEIGHTS @ weights / total).reshape(bent.shape)


def _like_hours(fit: Floats, errors: Floats, known: Floats, traits: Floats, calendar: Floats) -> Floats:
    """The mean error, and mean size of error, of hours with a like fit, covariates and time of day."""
    fit, traits, calendar = (each[..., -_SEARCHED - 1 :, :] for each in (fit, traits, calendar))
    errors, known = errors[:, -_SEARCHED:], known[:, -_SEARCHED:]
    level, off = fit * (_FIT_WEIGHT / (std(fit) + 1e-3)), _OFF_WEIGHT * days_off(calendar)
    clock = _CLOCK_WEIGHTS * calendar[WAVES : WAVES + len(_CLOCK_WEIGHTS)]
    # With two more rows, one product gives minus the squared distance: 2ab - a² - b².
    rows = flat(days.stack(level, off, clock, _TRAIT_WEIGHT * traits, fit, fit))  # (rows, windows, hours)
    rows[-2], rows[-1] = -1, np.square(rows[:-2]).sum(0)
    lead = 2 * rows[..., -24:]
    lead[-2], lead[-1] = rows[-1, :, -24:], -1
    likeness = days.likeness(rows[..., :-24].transpose(1, 2, 0) @ lead.swapaxes(0, 1))  # (windows, hours, 24)
    weighted = np.array([errors, abs(errors), known]) * days.recency(errors.shape[1], _HOURS_HALF_LIFE)
    sums = (flat(weighted).swapaxes(0, 1) @ likeness).swapaxes(0, 1)[:, :, None]
    return np.asarray(sums[:2] / (sums[2] + _NO_ERROR))  # (2, windows, 1, 24)


def _like_days(prices: Floats, bent: Floats, errors: Floats, traits: Floats, calendar: Floats) -> Floats:
    """The first lead day's expected error, by kernel ridge over whole days and their previous days."""
    (windows, count, _), eve, bent_eve = bent.shape, lag(prices, 1), lag(bent, 1)
    shapes = bent - bent @ MEAN, eve - eve @ MEAN
    rows = days.stack(*shapes, eve - bent_eve, bent - bent_eve, calendar[:3])
    rows -= days.equal_shares(count).T @ rows
    rows /= np.sqrt(mean(rows * rows)) + 0.1
    each_day = np.concatenate([rows, traits]).transpose(1, 2, 0, 3).reshape(windows, count, -1)
    inner = each_day @ each_day.mT  # (windows, days, days)
    inner /= inner.diagonal(0, 1, 2)[:, None] @ days.equal_shares(count) + 1e-6
    half = inner / 2
    size = half.diagonal(0, 1, 2)
    kernel = (half + days.likeness(inner - size[:, None] - size[..., None])) * _NEAR[:count, :count]
    return ridge(kernel, 1)[:, None] @ errors  # (windows, 1, 24)


_QUICK_DECAY = _DECAY**3
_CARRY = np.zeros((5, 1, 24, 24), dtype=np.float32)  # ways in which a day's last hours carry into the next
_CARRY[0, :, -1], _CARRY[1, :, -7:-1] = 1, 1 / 6
_CARRY[2, :, -1] = _CARRY[3, :, -2] = _CARRY[4, :, -4] = _DECAY
_DAYS = np.arange(3 * MONTH + 1, dtype=np.float32)[:, None]
_FADE, _NEAR = np.exp2(-_DAYS / _FADE_HALF_LIFE), np.exp2(-abs(_DAYS - _DAYS.T) / _DAYS_HALF_LIFE)
_MIDDLES = (np.arange(_PARTS) + 0.5) * 24 / _PARTS - 0.5
_BLEND = np.array([[[np.interp(range(24), _MIDDLES, part)] * len(_DAYS)] for part in np.eye(_PARTS)], "f4")
