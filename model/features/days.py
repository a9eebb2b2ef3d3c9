"""Arrays of hours, cut into days that count back and forth from the origin: (..., days, 24).

On arrays this small a NumPy call costs more than its arithmetic, so the features make few calls, and cheap
ones: a product with a cached matrix rather than a reduction, and `dot` rather than `@` for two axes.
"""

import math
from functools import lru_cache

import numpy as np

from spotcast.model.data.series import Floats, Ints


def flat(days: Floats) -> Floats:
    return days.reshape(*days.shape[:-2], days.shape[-2] * 24)


def mean(values: Floats) -> float:
    """Of all values."""
    return float(values.ravel().dot(equal_shares(values.size)))


def std(values: Floats) -> float:
    centred = (values - mean(values)).ravel()
    return math.sqrt(float(centred.dot(centred)) / centred.size)


def squash(values: Floats) -> Floats:
    """The inverse hyperbolic sine. `np.arcsinh` takes three times as long without AVX-512."""
    size = np.sqrt(values * values + 1)
    size += abs(values)
    return np.copysign(np.log(size, out=size), values, out=size)


def day_mean(days: Floats) -> Floats:
    return days @ _MEAN


def slope(days: Floats) -> Floats:
    """The next hour less the one before. It stays within the day, so no day depends on a later one."""
    return days @ _SLOPE


def bend(days: Floats) -> Floats:
    """How far each hour lies below its two neighbours."""
    return days @ _BEND


def lag(days: Floats, count: int) -> Floats:
    """The same hour `count` days before, or on the first day where there is none."""
    return days.take(_lagged(days.shape[-2], count), axis=-2)


def recent(days: Floats, half_life: float) -> Floats:
    """The same hour's weighted mean over all earlier days."""
    return _earlier(days.shape[-2], half_life) @ days


@lru_cache(maxsize=512)
def equal_shares(count: int) -> Floats:
    return np.full(count, 1 / count, dtype=np.float32)


@lru_cache(maxsize=1024)
def recency(days: int, half_life: float) -> Floats:
    """A weight for each day, 1 for the last: (days, 1). It is shared, so do not write to it."""
    return np.asarray(np.exp2(np.arange(1 - days, 1, dtype=np.float32) / half_life)[:, None])


@lru_cache(maxsize=512)
def shares(days: int, half_life: float) -> Floats:
    """`recency` that adds up to 1: (days,)."""
    weights = recency(days, half_life)[:, 0]
    return np.asarray(weights / weights.sum())


def fill(days: Floats, known: Floats) -> Floats:
    """Unknown hours take the same hour's mean on nearby days."""
    if np.count_nonzero(known) == known.size:
        return days
    count = np.arange(len(days), dtype=np.float32)
    near = np.exp2(-abs(count[:, None] - count) / 3) + 1e-3
    return np.where(known, days, near @ np.where(known, days, 0) / (near @ known + 1e-5))


@lru_cache(maxsize=512)
def _lagged(days: int, count: int) -> Ints:
    return np.maximum(np.arange(days) - count, 0)


@lru_cache(maxsize=512)
def _earlier(days: int, half_life: float) -> Floats:
    age = np.arange(days)[:, None] - np.arange(days)
    weights = np.where(age > 0, np.exp2(-abs(age) / half_life) + 1e-9, 0)
    weights[0, 0] = 1
    return np.asarray(weights / weights.sum(1, keepdims=True), dtype=np.float32)


_SAME = np.eye(24, dtype=np.float32)
_BEFORE, _AFTER = (_SAME.take(np.arange(24) + shift, axis=1, mode="clip") for shift in (-1, 1))
_MEAN = np.full((24, 24), 1 / 24, dtype=np.float32)
_SLOPE = _AFTER - _BEFORE
_BEND = _AFTER + _BEFORE - 2 * _SAME
