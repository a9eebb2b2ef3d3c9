"""Changes of unit: a series that goes on as before, at a multiple of it. Sizes are logs of factors.

A market's level can move tenfold within a day. But it slides there, or has been there before, or moves by
no round factor. A change of unit takes one step, by a power of ten, to a level that is new.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise
from math import exp, log
from statistics import median
from typing import NamedTuple

import numpy as np

from spotcast.model.data.feed_checks.feed import BOUNDED, TINY, Feeds, Stretch, changes, runs_of
from spotcast.model.data.series import HOUR, present, quantile
from spotcast.model.limits import MIN_HISTORY

_TEN = log(10)
_LEAST = log(4.5)  # a smaller shift of prices is believed
_ALONE = 3  # times any other move within two hours, for a step to stand alone
_EXACT = log(1.25)  # how far the step may be from a power of ten, since the price moves by itself too
_VERY_EXACT = log(1.17)  # the same, for a tenfold change of only a day or two
_DRIFT = log(2.5)  # the same for the level and the size of moves, from the week before to the week after
_OVERLAP = 0.1  # the share of either side's days that may lie nearer to the other side's level
_ON_A_FLOOR = 0.15  # more of one side's hours repeat the one before, if it rests on a floor
_NEARBY = 84  # days that are compared on either side
_FEWEST_HOURS = {1: 24, 2: 12, 3: 4}  # in which a change by so many powers of ten shows
_LASTING = 3  # days on both sides, which can tell without an exact step
_WEEK = 7  # the same for a level alone: after days of wind, prices come back
_TRUST = 0.3  # in a lasting shift to a new level, in one step, by no power of ten
# No true level shifts this far for good. Smaller changes in covariates are found by their jump.
_IN_PRICES, _IN_COVARIATE, _IN_LEAPING = log(50), log(100), log(500)


class ChangePoint(NamedTuple):
    at: int  # the first step in the new unit
    size: float
    trust: float = 0  # that it is no change of unit


def changes_of_unit(feeds: Feeds) -> Iterator[Stretch]:
    least = _IN_PRICES if feeds.are_prices else _IN_COVARIATE
    spans = np.fmax.reduce(feeds.levels, axis=1) - np.fmin.reduce(feeds.levels, axis=1)
    for row, span in enumerate(spans.tolist()):
        may_shift = span > least and feeds.names[row] not in BOUNDED
        shifts = sorted(_shifts(feeds, row, least)) if may_shift else []
        steps = list(_lone_steps(feeds)) if feeds.are_prices else []
        for found in filter(None, (shifts, steps)):
            # A stretch in another unit has a change at one end, or at both.
            pairs = [pair for pair in combinations(found, 2) if _undoes(*pair)]
            trusts = {ends: _trust(feeds, row, ends, found is steps) for ends in (*zip(found), *pairs)}
            if (trust := min(trusts.values())) < 1:
                changes = sorted({end for ends, each in trusts.items() if each == trust for end in ends})
                if len(changes) == 1 and (last := changes[0]).at > feeds.origin - MIN_HISTORY // feeds.step:
                    # Prices may be back in the old unit, too lately for their daily level to show it.
                    changes += [step for step in steps if step.at > last.at and _undoes(last, step)][-1:]
                yield from other_units(feeds, row, changes, trust)
                break


def _undoes(change: ChangePoint, later: ChangePoint) -> bool:
    return abs(change.size + later.size) < 2 * _DRIFT


def other_units(feeds: Feeds, row: int, found: list[ChangePoint], trust: float) -> Iterator[Stretch]:
    """The stretches that are not in the series' present unit: the latest that has two days of history."""
    edges = [0, *(change.at for change in found), feeds.values.shape[1]]
    sizes = np.cumsum([0, *(change.size for change in found)])
    alike = np.abs(sizes - sizes[:, None]) < min(abs(change.size) for change in found) / 2
    known = ~np.isnan(feeds.values[row, : feeds.origin])
    steps = alike @ np.array([np.count_nonzero(known[start:stop]) for start, stop in pairwise(edges)])
    enough = np.flatnonzero(steps * feeds.step >= MIN_HISTORY - HOUR)  # a day has 23 hours in spring
    unit = enough[-1] if len(enough) else steps.argmax()
    for part in np.flatnonzero(~alike[unit]).tolist():
        size = sizes[part] - sizes[unit]
        factor = f"{float(f'{exp(min(abs(size), 100)):.2g}'):,g} times {'larger' if size > 0 else 'smaller'}"
        cause = f"are about {factor} than the others, as if in another unit"
        yield Stretch(row, "unit", edges[part], edges[part + 1], cause, trust)


def _lone_steps(feeds: Feeds) -> Iterator[ChangePoint]:
    """Prices that move by a large factor, and then stay there for an hour or two."""
    known, reach = (np.abs(feeds.values[0]) > TINY).nonzero()[0], 2 * feeds.per_hour
    logs, levels = np.log(np.abs(feeds.values[0].take(known))), feeds.levels[0]
    steps = logs[1:] - logs[:-1]
    large = (np.abs(steps) > _LEAST).nonzero()[0]
    days = known.take(large + 1) // feeds.per_day
    old, new = levels.take(days - 1, mode="clip"), levels.take(days + 1, mode="clip")
    near_zero = np.maximum(logs.take(large), logs.take(large + 1)) < np.fmin(old, new) - _DRIFT
    sizes = steps.take(large)
    # Only a large factor can show within a day.
    passes = (np.abs(sizes) < _IN_PRICES) & ((new - old) * np.sign(sizes) < _DRIFT)
    for at in large[~(near_zero | passes)].tolist():
        step = steps.item(at)
        around = steps[max(at - reach, 0) : at].tolist() + steps[at + 1 : at + 1 + reach].tolist()
        if max(map(abs, around), default=0) * _ALONE < abs(step):
            yield ChangePoint(known.item(at + 1), step)


def _shifts(feeds: Feeds, row: int, least: float) -> Iterator[ChangePoint]:
    """Where the daily level moves by more than `least`. Values near zero may hide the step itself."""
    days = (~np.isnan(feeds.levels[row])).nonzero()[0]
    levels, per_day = feeds.levels[row, days], feeds.per_day
    # A change within a day may be spread over two moves, so each day's neighbours are compared.
    shifts = np.append(levels[2:], levels[-1]) - levels[:-1]
    for sign in (1, -1):
        for day, _ in runs_of(sign * shifts > least).tolist():
            near = np.arange(days[day] * per_day, (days[min(day + 2, len(days) - 1)] + 1) * per_day)
            sizes, low = np.abs(feeds.values[row, near]), exp(levels[day] + min(shifts[day], 0))
            # A value far above the lower level is in the larger unit; a small one only hints at the other.
            evidence = sign * np.where(sizes > 5 * low, per_day, -1.0 * (sizes > TINY))
            yield ChangePoint(near.item(evidence.cumsum().argmin()) + 1, shifts.item(day))


def _level_shift(feeds: Feeds, row: int, start: int, stop: int) -> tuple[float, int, int]:
    """How far the level shifts at `start`, or 0 if that is little or the days up to `stop` do not stand apart
    from those around them; and how many days there are before it and inside."""
    levels, per_day = feeds.levels[row], feeds.per_day
    # The days that hold a change belong to neither side.
    first, last = start // per_day, -(-stop // per_day)
    spans = (max(first - _NEARBY, 0), first), (-(-start // per_day), stop // per_day), (last, first + _NEARBY)
    before, inside, after = (present(levels[since:until]).tolist() for since, until in spans)
    if not before:
        return 0, 0, 0
    own = inside or [log(quantile(np.abs(feeds.values[row, start:stop]), 0.85) + TINY)]
    if abs(shift := median(own[:7]) - median(before[-7:])) < _LEAST:
        return 0, 0, 0
    middle = (median(own) + median(before)) / 2
    for days, side in ((own, shift), (before, -shift), (after, -shift)):
        if sum((level - middle) * side < 0 for level in days) > _OVERLAP * len(days):
            return 0, 0, 0
    return shift, len(before), len(inside)


def _trust(feeds: Feeds, row: int, ends: tuple[ChangePoint, ...], are_steps: bool) -> float:
    """That the values after one change point, or between two, are in the same unit as those around them."""
    values, week = feeds.values[row], 7 * feeds.per_day
    start, size = ends[0].at, ends[0].size
    stop = min(ends[1].at if ends[1:] else len(values), start + _NEARBY * feeds.per_day)
    shift, before, inside = _level_shift(feeds, row, start, stop)
    if shift * size <= 0:
        return 1
    if not feeds.are_prices:
        return float(abs(shift) < (_IN_LEAPING if feeds.may_leap(row) else _IN_COVARIATE))
    old, new = (
        present(np.abs(changes(side, feeds.per_hour)))
        for side in (values[max(start - week, 0) : start], values[start : min(start + week, stop)])
    )
    if not len(old) or not len(new) or abs(np.mean(old == 0) - np.mean(new == 0)) > _ON_A_FLOOR:
        return 1
    lasting = min(before, inside) >= _LASTING
    tens = round(abs(size) / _TEN)
    if not tens or abs(shift - size) > _DRIFT * min(tens, 2):
        return 1
    # Prices truly fall a hundredfold for a day or two, but hardly ever move a thousandfold for a whole day.
    if (min(before, inside) >= _WEEK and abs(shift) > _IN_PRICES) or (inside and abs(shift) > _IN_LEAPING):
        return 0 if abs(abs(shift) - tens * _TEN) < _DRIFT or abs(shift) > _IN_LEAPING else _TRUST
    if not are_steps:
        return 1
    off = 0 if size > _IN_LEAPING else max(abs(abs(change.size) - tens * _TEN) for change in ends)
    is_scaled = abs(log(new.mean() + TINY) - log(old.mean() + TINY) - size) < _DRIFT * min(tens, 2)
    if off < _EXACT and is_scaled and stop - start >= _FEWEST_HOURS[min(tens, 3)] * feeds.per_hour:
        if tens > 1 or (not ends[1:] and (lasting or (before >= _LASTING and off < _VERY_EXACT))):
            return 0
        return _TRUST
    return _TRUST if lasting and not ends[1:] else 1
