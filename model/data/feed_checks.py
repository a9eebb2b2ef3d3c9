"""Values that look like a fault of their feed, judged against their own history.

The regressions would take a change of unit, or a code for "missing", for news, and move the price by
several times its usual range. The bounds are wide, since a storm after two calm days is news.
"""

from math import isclose

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.series import DAY, HOUR, WEATHER, Floats, extent

_LOADS = frozenset({"load", "zonal_load", "generation"})  # never near zero
_POWERS = _LOADS | {"wind", "solar", "renewables"}  # never much below zero
_OFTEN_ZERO = frozenset({"cloud_cover", "precipitation"})
_SUNLIGHT = frozenset({"solar", "radiation"})
NEVER_ZERO = (_POWERS | WEATHER) - _OFTEN_ZERO  # for a whole day, out of the blue
_WHOLE_DAY = 23 * HOUR  # the shortest
_ROUNDING = 1e-7  # relative


def off_scale(name: str, past: tuple[float, float], ahead: Floats, step: int) -> str | None:
    """The cause, if there is one. `past` is the history's range, and `ahead` holds no NaN."""
    (low, high), (least, most) = past, extent(ahead)
    size, reach = max(-low, high), max(-least, most)
    if (
        reach > 50 * size
        or (name not in WEATHER and 0 < reach < low / 50)
        or (name in _LOADS and low > high / 5 and least < low / 5)
        or (name in _POWERS and least < -high / 20 and low > -high / 100)
        or (name in _POWERS and 0 < reach < high / 700 and len(ahead) * step >= DAY)
    ):
        return (
            f"it runs from {least:.6g} to {most:.6g} in the horizon, but from {low:.6g} to {high:.6g} "
            "in the history; check its unit, and send null for a missing value"
        )
    return None


def zeroed(name: str, values: Floats, step: int) -> int:
    """How many zeros a covariate ends in, if they make its first whole day of them. It holds no NaN."""
    day = _WHOLE_DAY // step
    if name in _OFTEN_ZERO or np.count_nonzero(values[-day:]):
        return 0
    runs = _runs(values == 0)
    before = values[: -runs[-1]]
    if runs[-1] < day or len(before) < day or runs[:-1].max(initial=0) >= day:
        return 0
    if name in _SUNLIGHT and before[-day:].max() < before.max() / 20:  # it fades into a polar night
        return 0
    return int(runs[-1])


def stuck(prices: Floats, step: int) -> str | None:
    """The cause, if the last day or more of prices repeats itself as the earlier ones seldom do."""
    day = _WHOLE_DAY // step
    for lag, first, what in ((1, 1, "are all the same"), (DAY // step, 0, "repeat the day before")):
        if not isclose(prices[-1], prices[-1 - lag], rel_tol=_ROUNDING):
            continue
        # NaN, where either is masked, counts neither way.
        excess = np.abs(prices[lag:] - prices[:-lag]) - _ROUNDING * np.abs(prices[lag:])
        same = excess[~np.isnan(excess)] <= 0
        if not same[first - day :].all():
            continue
        runs = _runs(same)
        earlier, habit = len(same) - runs[-1], runs[:-1][runs[:-1] + first >= day].sum()
        if earlier >= day and habit < earlier / 10:
            return f"the last {(runs[-1] + first) * step / HOUR:g} hours of prices {what}"
    return None


def _runs(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The lengths of the stretches of True between those that are False, empty ones included."""
    return np.diff(np.flatnonzero(~flags), prepend=-1, append=len(flags)) - 1
