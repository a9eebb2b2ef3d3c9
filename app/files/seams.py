"""Files that continue one another in different units, and do not say so.

A market's level can move tenfold within a day, but seldom from one hour to the next and for weeks on end.
"""

from collections.abc import Mapping

import numpy as np

from spotcast.app.files.columns.candidates import Candidate
from spotcast.app.files.columns.vocabulary import units
from spotcast.model.data.series import DAY, HOUR, Floats, Ints, Series
from spotcast.model.errors import InputError

_NAMES = ("price", "load", "zonal_load", "generation", "wind", "renewables")  # solar may fade to nothing
_SPANS = (HOUR, DAY, 28 * DAY)  # on either side of a seam
_THOUSANDFOLD = 200  # the lowest ratio that is taken for it
_PEAKS = 300  # the same, between the highest values
_LASTING = 14 * DAY

Side = tuple[Ints, Floats]  # each value's distance from the one nearest to the seam, and the values


def check_seams(used: Mapping[Candidate, Series]) -> None:
    for name in _NAMES:
        parts = [(c, *_present(series)) for c, series in used.items() if series.name == name]
        parts = sorted((part for part in parts if len(part[1])), key=lambda part: part[1].min())
        for at, (later, times, values) in enumerate(parts[1:], 1):
            earlier, old_times, old_values = parts[at - 1]
            if old_times.max() > times.max():  # it also meets the next
                parts[at] = parts[at - 1]
            if all(c.unit if name == "price" else units(c.column.header) for c in (earlier, later)):
                continue
            first = times.min()
            last = old_times.max()
            # Where the files overlap by a day, the same times are compared.
            distances = old_times - first if last - first >= DAY else last - old_times
            sides = _side(distances, old_values), _side(times - first, values)
            renamed = earlier.label != later.label
            if ratio := _change_of_unit(*sides, name == "price", first - last <= DAY, renamed):
                example = "EUR/MWh or ct/kWh" if name == "price" else "MW or GW"
                raise InputError(
                    earlier.sheet.source,
                    f'"{earlier.label}" and "{later.label}" of {later.sheet.source} differ {ratio:,.0f}-fold '
                    f"where they meet, as if in different units. State the unit in both headers: {example}",
                )


def _present(series: Series) -> tuple[Ints, Floats]:
    present = ~np.isnan(series.values)
    return series.times[present], series.values[present]


def _side(distances: Ints, values: Floats) -> Side:
    distances = distances - distances[distances >= 0].min()
    near = (distances >= 0) & (distances < _SPANS[-1])
    return distances[near], values[near]


def _levels(side: Side) -> Floats:
    return np.array([np.abs(side[1][side[0] < span]).mean() for span in _SPANS])


def _in_cents(side: Side) -> float:
    """The share of values that have at most two decimals."""
    return float(np.isclose(side[1], side[1].round(2), rtol=2e-7, atol=0).mean())


def _change_of_unit(one: Side, other: Side, is_price: bool, adjacent: bool, renamed: bool) -> float | None:
    """The ratio of the levels, if it looks like one."""
    low, high = sorted((one, other), key=lambda side: _levels(side)[-1])
    lows, highs = _levels(low), _levels(high)
    if not lows[-1]:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        hour, day, month = (highs / lows).tolist()
    shorter = min(low[0].max(), high[0].max())
    if day > _THOUSANDFOLD and month > _THOUSANDFOLD and (hour > _THOUSANDFOLD or shorter >= DAY // 2):
        return float(month)
    peaks = float(np.abs(high[1]).max() / np.abs(low[1]).max())
    if is_price and peaks > _PEAKS and (renamed or shorter >= 5 * DAY):
        return peaks
    if not (is_price and shorter >= DAY // 2 and hour > 4 and day > 3 and month > 4):
        return None
    # A windy day looks like this too, so it takes one more sign.
    more_decimals = _in_cents(low) < 0.5 and _in_cents(high) == 1
    tenfold = 7 < hour < 14 and day > 5 and highs[0] > highs[1] / 2
    return float(month) if more_decimals or (adjacent and (tenfold or shorter >= _LASTING)) else None
