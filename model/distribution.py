"""A step's price distribution, given by some of its quantiles and its mean: (..., levels + 1)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from spotcast.model.data.series import Floats
from spotcast.model.errors import InputError

Levels = tuple[float, ...]  # rising

QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)  # of an answer, unless it asks for others
MEDIAN = QUANTILES.index(0.5)
NETWORK_QUANTILES = (0.01, 0.025, *QUANTILES, 0.975, 0.99)
NETWORK_MEDIAN = NETWORK_QUANTILES.index(0.5)
MAX_LEVELS = 99


def checked_levels(levels: Sequence[float], field: str = "quantiles") -> Levels:
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise InputError(field, f"expected 1 to {MAX_LEVELS} levels, found {len(levels)}")
    rounded = sorted({round(float(level), 6) for level in levels})  # 0.07, not 0.06999999999999999
    lowest, highest = NETWORK_QUANTILES[0], NETWORK_QUANTILES[-1]
    if outside := [level for level in rounded if not lowest <= level <= highest]:
        raise InputError(field, f"expected a level from {lowest} to {highest}, found {outside[0]:g}")
    return tuple(rounded)


@lru_cache(maxsize=64)
def interpolation(given: Levels, wanted: Levels) -> Floats:
    """(given, wanted): takes quantiles to other levels, in straight lines over the levels' log-odds.

    Beyond the given levels the last line goes on, which makes the tails exponential.
    """
    have, want = (np.log(levels) - np.log1p(np.negative(levels)) for levels in (given, wanted))
    above = have.searchsorted(want).clip(1, len(given) - 1)
    share = (want - have[above - 1]) / (have[above] - have[above - 1])
    same = np.eye(len(given))
    return np.asarray(same[:, above - 1] * (1 - share) + same[:, above] * share)


@lru_cache(maxsize=64)
def chances(levels: Levels) -> Floats:
    """The share of all outcomes that each quantile stands for."""
    return np.diff([0, *(np.add(levels[1:], levels[:-1]) / 2), 1])


def limited_mean(values: Floats, levels: Levels, floor: float, cap: float) -> Floats:
    """The mean once all that lies beyond the floor or the cap lies on it."""
    quantiles = values[..., :-1]
    moved = (quantiles.clip(floor, cap) - quantiles) @ chances(levels)
    return np.asarray((values[..., -1] + moved).clip(floor, cap))
