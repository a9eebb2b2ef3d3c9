"""Values far from all others: codes for "missing", what physics rules out, and prices that only surprise."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from math import inf, isnan

import numpy as np

from spotcast.model.data.feed_checks.feed import Feeds, Stretch, changes, runs_of
from spotcast.model.data.kinds import kind_of
from spotcast.model.data.markets import Limits
from spotcast.model.data.series import Bools, Floats, extent, present, quantile

# A gap is how many times as far from the median a value lies as the farthest value short of it.
_CODE_GAP = 2.5
_CAP_GAP, _HIGHEST_CAP = 7.0, 10_000  # a price such as 999.99 may be a market's cap
LEAST_NEGATIVE_CODE = 900  # -99 is a price like any other
_MEASURED_GAP = 3.0  # that neither weather nor a grid's total leaves
_ANY_GAP = 500.0  # that nothing true leaves
_RECURRING = 4  # separate runs of one far value, which make it a code whatever its digits
_CODE = re.compile(r"(\d)\1\1+|3276[78]|65535|214748\d|429496\d")  # its first seven digits

# In any of their units. Meters read a little under zero.
_POSSIBLE = {"temperature": (-900, 600), "humidity": (0, 110), "cloud_cover": (0, 110)} | dict.fromkeys(
    ("wind", "solar", "wind_speed", "radiation", "precipitation"), (0, inf)
)
IMPOSSIBLE = "are {:.6g}, which is a code for a missing value or cannot be true"
_METER_ERROR = 0.02  # of the series' highest value

# Last prices surprise if they leap further than any before, to beyond all prices before.
_RECENT_HOURS = 24
_BELIEVED = 2.0  # times the largest leap before
_PROVEN_HOURS = 12  # after which a leap twice as large is believed
_OVER = 15.0  # times as large, once the prices are back: a spike that is over hardly moves the forecast
# About as often as such leaps last an hour (`python -m benchmarks.real_feeds leaps`), up to ...
_LEAST_TRUST = 0.3
_LARGEST_TRUE = 100.0  # ... this many times the largest before


def impossible(name: str, values: Floats, limits: Limits) -> Bools | None:
    """Which values are codes, or physically impossible; None if none is. They need not lie on a grid."""
    least, most = extent(values)
    if isnan(least):
        least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    low, high = _POSSIBLE.get(kind_of(name) or name, (-inf, inf))
    low -= _METER_ERROR * min(abs(most), high)
    is_out = least < low or most > high
    signs = [
        sign
        for sign, extreme, limit in zip((-1, 1), (least, most), limits, strict=True)
        if _looks_like_a_code(extreme) and not sign * extreme <= sign * limit < inf
    ]
    if not is_out and not signs:
        return None
    found = np.zeros(len(values), bool)
    # A series that is often out of bounds is something else than its name says, such as an error.
    if is_out and low <= quantile(values, 0.15) <= quantile(values, 0.85) <= high:
        found |= (values < low) | (values > high)
    for sign in signs:
        found |= _codes(np.where(found, np.nan, values), sign, name == "price")
    return found if found.any() else None


@lru_cache(maxsize=4096)
def _looks_like_a_code(value: float) -> bool:
    digits = f"{abs(value):.7g}".split("e")[0].replace(".", "")
    return abs(value) == 99 or (abs(value) > 99 and bool(_CODE.fullmatch(digits)))


def _codes(values: Floats, sign: int, are_prices: bool) -> Bools:
    """The values at one end that look like codes, and lie far from all that do not."""
    codes = list(takewhile(_looks_like_a_code, np.unique(present(values))[::-sign].tolist()))
    true = present(values[~np.isin(values, codes)])
    if not len(true):  # a flat tariff may have such digits too
        return np.asarray(are_prices & ((values < -LEAST_NEGATIVE_CODE) | (values > _HIGHEST_CAP)))
    middle = quantile(true, 0.5)
    if are_prices and sign < 0:  # whatever the currency, prices lie near zero or above it
        return np.asarray(values < -max(_CODE_GAP * -true.min(), LEAST_NEGATIVE_CODE))
    reach = max((sign * (true - middle)).max(), abs(middle) * are_prices)
    may_be_a_cap = are_prices & (values < _HIGHEST_CAP)
    return np.asarray(sign * (values - middle) > np.where(may_be_a_cap, _CAP_GAP, _CODE_GAP) * reach)


def impossible_values(feeds: Feeds) -> Iterator[Stretch]:
    for row, (name, values) in enumerate(zip(feeds.names, feeds.values, strict=True)):
        if (found := impossible(name, values, feeds.limits)) is not None:
            for start, stop in runs_of(found).tolist():
                yield Stretch(row, "code", start, stop, IMPOSSIBLE.format(values[start]))


def far_values(feeds: Feeds) -> Iterator[Stretch]:
    sample = np.sort(feeds.values[:, :: 5 * feeds.per_hour], axis=1)  # five hours meet every time of day
    extremes = np.fmin.reduce(feeds.values, axis=1).tolist(), np.fmax.reduce(feeds.values, axis=1).tolist()
    counts = np.isfinite(sample).sum(axis=1).tolist()
    least_gap = _CAP_GAP if feeds.are_prices else _MEASURED_GAP
    for row, (count, least, most) in enumerate(zip(counts, *extremes, strict=True)):
        low, middle, high = (sample.item(row, int(count * level)) for level in (0.15, 0.5, 0.85))
        spread = max(high - low, abs(middle)) if feeds.are_prices else high - low
        for sign, reach, limit in zip((-1, 1), (middle - least, most - middle), feeds.limits, strict=True):
            if reach > least_gap * spread and not reach <= sign * (limit - middle) < inf:
                yield from _beyond_gap(feeds, row, sign, middle, spread)


def _beyond_gap(feeds: Feeds, row: int, sign: int, middle: float, spread: float) -> Iterator[Stretch]:
    distances = sign * (feeds.values[row] - middle)
    ordered = np.sort(distances[distances > spread])
    # A series that is mostly constant has only its departures to be judged by.
    varies = spread > 1e-3 * abs(middle)
    ordered = np.concatenate([[spread], ordered]) if varies else ordered[len(ordered) // 2 :]
    gaps = ordered[1:] / ordered[:-1]
    for at in (gaps > _MEASURED_GAP).nonzero()[0].tolist():
        runs = runs_of(distances > ordered[at]).tolist()
        recurs = len(runs) >= _RECURRING and ordered[at + 1] == ordered[-1] and gaps[at] > _CAP_GAP
        if gaps[at] > _ANY_GAP or (recurs if feeds.are_prices else not feeds.may_leap(row)):
            for start, stop in runs:
                extreme = middle + sign * distances[start:stop].max()
                yield Stretch(row, "outlier", start, stop, f"reach {extreme:.6g}, far from all others")
            return


def surprising_prices(feeds: Feeds) -> Iterator[Stretch]:
    """They are never masked. Trust in them falls smoothly, so that the forecast has no cliff."""
    prices, per_hour = feeds.values[0], feeds.per_hour
    known = (~np.isnan(prices)).nonzero()[0]
    split = len(known) - _RECENT_HOURS * per_hour
    if split < feeds.per_day:
        return
    earlier, recent = prices[known[:split]], prices[known[split:]]
    for sign, record, peak, limit in zip((-1, 1), extent(earlier), extent(recent), feeds.limits, strict=True):
        if sign * peak <= sign * record or sign * peak <= sign * limit < inf:
            continue
        largest = max(np.abs(changes(earlier, per_hour)[per_hour:]).max(), quantile(abs(earlier), 0.5) / 2)
        # Each price's rise over the highest before it, so that a move that builds up is believed.
        highest = np.maximum.accumulate(sign * np.append(earlier[-per_hour:], recent))[per_hour - 1 : -1]
        at = int((sign * recent - highest).argmax())
        rise = sign * recent.item(at) - highest.item(at)
        if rise <= _BELIEVED * largest or not largest:
            continue
        back = min(max(1 - 2 * sign * (recent.item(-1) - record) / rise, 0), 1)
        hours = (len(recent) - at) / per_hour
        believed = _BELIEVED * largest * (1 + (hours / _PROVEN_HOURS) ** 4 + _OVER * back)
        if (size := float(min(rise, 2 * sign * (peak - record)) / believed)) > 1:
            last = np.flatnonzero(sign * recent > highest[at] + rise / 2)[-1]
            unheard_of = min(max(_LARGEST_TRUE * largest / rise, 1 / size), 1)
            trust = float(max(1 / size, _LEAST_TRUST) * unheard_of**2)
            cause = f"leap to {peak:.6g}, further than the prices have leapt before"
            yield Stretch(0, "leap", known.item(split + at), known.item(split + last) + 1, cause, trust)
