"""Covariates whose values in the horizon cannot be on the scale of their history.

The regressions would take a change of unit, or a code for "missing", for news, and move the price by
several times its usual range. The bounds are wide, since a storm after two calm days is news.
"""

from model.series import DAY, WEATHER, Floats, extent

_LOADS = frozenset({"load", "zonal_load", "generation"})  # never near zero
_POWERS = _LOADS | {"wind", "solar", "renewables"}  # never much below zero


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
