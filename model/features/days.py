"""Arrays of hours, cut into days that count back and forth from the origin.

A series is (windows, days, 24), a stack of series (rows, windows, days, 24), and a number for each window
(windows, 1, 1). Where all windows have the same values, their axis may have length 1. On arrays this small a
NumPy call costs more than its arithmetic, so a product with a cached matrix often stands for a reduction.
"""

from functools import lru_cache

import numpy as np

from spotcast.model.data.series import Floats, Ints

WEEK, MONTH = 7, 28  # days
_FILL_HALF_LIFE = 3  # days
_FARTHEST = 30  # of distances. Further on, a likeness would be denormal, which is slow, and then 0


def flat(days: Floats) -> Floats:
    return days.reshape(*days.shape[:-2], days.shape[-2] * days.shape[-1])


def stack(*parts: Floats) -> Floats:
    """Series and stacks as one stack. They are broadcast to the shape of the first."""
    sizes = [len(part) if part.ndim == 4 else 1 for part in parts]
    rows, at = np.empty((sum(sizes), *parts[0].shape[-3:]), np.float32), 0
    for part, size in zip(parts, sizes, strict=True):
        rows[at : (at := at + size)] = part
    return rows


def mean(days: Floats) -> Floats:
    count = days.shape[-2] * 24
    return days.reshape(*days.shape[:-2], 1, count) @ equal_shares(count)


def std(days: Floats) -> Floats:
    return np.sqrt(mean(np.square(days - mean(days))))


def extremes(days: Floats) -> Floats:
    """The lowest and the highest: (2, windows, 1, 1)."""
    return np.array([end.reduce(days, (-2, -1), keepdims=True) for end in (np.minimum, np.maximum)])


def quantiles(days: Floats, levels: tuple[float, ...]) -> Floats:
    """Of each hour, over the days: (levels, windows, 1, 24)."""
    return np.sort(days, axis=1).swapaxes(0, 1)[_ranks(days.shape[1], levels), :, None]


def squash(values: Floats) -> Floats:
    """The inverse hyperbolic sine. `np.arcsinh` is slower without AVX-512."""
    size = np.sqrt(values * values + 1)
    size += abs(values)
    return np.copysign(np.log(size, out=size), values, out=size)


def likeness(minus_distance: Floats) -> Floats:
    """From 1 at no distance towards 0. It overwrites its argument."""
    return np.exp(minus_distance.clip(-_FARTHEST, 0, out=minus_distance), out=minus_distance)


def lag(days: Floats, count: int | tuple[int, ...]) -> Floats:
    """The same hour `count` days before, or on the first day. Several add an axis before the days."""
    return days.take(_lagged(days.shape[-2], count), axis=-2)


def recent(days: Floats, half_life: float) -> Floats:
    """The same hour's weighted mean over all earlier days."""
    return _earlier(days.shape[-2], half_life) @ days


@lru_cache(maxsize=512)
def equal_shares(count: int) -> Floats:
    return np.full((count, 1), 1 / count, dtype=np.float32)


@lru_cache(maxsize=1024)
def recency(days: int, half_life: float) -> Floats:
    """A weight for each hour, 1 on the last day: (days, 24). It is shared, so do not write to it."""
    return np.asarray(np.exp2(np.arange(1 - days, 1, dtype=np.float32) / half_life)[:, None].repeat(24, 1))


@lru_cache(maxsize=1024)
def shares(days: int, *half_lives: float) -> Floats:
    """Weights of days that add up to 1: (half-lives, days)."""
    weights = np.array([recency(days, half_life)[:, 0] for half_life in half_lives])
    return np.asarray(weights / weights.sum(1, keepdims=True))


def fill(days: Floats, known: Floats) -> Floats:
    """Unknown hours take the same hour's mean on nearby days."""
    if known.min():
        return days
    count = np.arange(days.shape[-2], dtype=np.float32)
    near = np.exp2(-abs(count[:, None] - count) / _FILL_HALF_LIFE) + 1e-3
    return np.where(known, days, near @ np.where(known, days, 0) / (near @ known + 1e-5))


@lru_cache(maxsize=512)
def _ranks(days: int, levels: tuple[float, ...]) -> Ints:
    return np.asarray(np.rint(np.array(levels) * (days - 1)), np.int64)


@lru_cache(maxsize=512)
def _lagged(days: int, count: int | tuple[int, ...]) -> Ints:
    return np.asarray(np.maximum(np.arange(days) - np.array(count)[..., None], 0))


@lru_cache(maxsize=512)
def _earlier(days: int, half_life: float) -> Floats:
    age = np.arange(days)[:, None] - np.arange(days)
    weights = np.where(age > 0, np.exp2(-abs(age) / half_life) + 1e-9, 0)
    weights[0, 0] = 1
    return np.asarray(weights / weights.sum(1, keepdims=True), dtype=np.float32)


# A day times one of these gives its own hours, their mean, the next hour less the one before, or how far each
# lies below its neighbours. They stay within the day, so no day depends on a later one.
SAME, MEAN = np.eye(24, dtype=np.float32), np.full((24, 24), 1 / 24, dtype=np.float32)
_BEFORE, _AFTER = (SAME.take(np.arange(24) + shift, axis=1, mode="clip") for shift in (-1, 1))
SLOPE, BEND = _AFTER - _BEFORE, _AFTER + _BEFORE - 2 * SAME
