"""Changes of unit: a series that goes on as before, at a multiple of its level.

A market's level can move tenfold within a day. But it slides there, or only its peaks move, or it comes to
rest on a floor. Sizes here are logs of factors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import exp, log
from statistics import median

import numpy as np

from spotcast.model.data.feed_checks.feed import TINY, Fault, Feeds, changes, present, quantile
from spotcast.model.data.series import DAY, HOUR, Floats
from spotcast.model.limits import MIN_HISTORY

SHORTEST = 12 * HOUR  # of prices in another unit; fewer are judged as outliers
_LEAST = log(3)
_SHARP = log(6.7)  # for a change that has lasted only a day or two
_UNHEARD_OF = log(400)  # Texas in February 2021 came to 300 times its level


@dataclass(frozen=True)
class Change:
    at: int  # the first step in the new unit
    size: float


def changes_of_unit(feeds: Feeds) -> Iterator[Fault]:
    levels = daily_levels(feeds)
    least = _LEAST if feeds.are_prices else log(100)
    spans = np.fmax.reduce(levels, axis=1) - np.fmin.reduce(levels, axis=1)
    for row in (spans > least).nonzero()[0].tolist():
        suspects = list(_suspects(feeds.values[row], levels[row], feeds.per_day, least))
        if not suspects:
            continue
        if feeds.are_prices:
            found = _in_prices(feeds, suspects, levels[row])
        else:
            usual = usual_move(levels[row])
            found = [change for change in suspects if _in_covariate(feeds, row, levels[row], change, usual)]
        if found:
            yield from other_units(feeds, row, found)


def daily_levels(feeds: Feeds) -> Floats:
    """The log of each day's fourth highest hour, which neither a spike nor a night moves: (rows, days)."""
    sizes = np.sort(-np.abs(feeds.by_day(feeds.values)[..., :: feeds.per_hour]), axis=-1)[..., 3]
    return np.log(np.where(sizes < -TINY, -sizes, np.nan))


def other_units(feeds: Feeds, row: int, found: list[Change]) -> Iterator[Fault]:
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
        yield Fault(row, "unit", edges[part], edges[part + 1], cause)


def usual_move(levels: Floats, share: float = 0.7) -> float:
    """The move of the level that this share of the days stay within."""
    moves = np.abs(np.diff(present(levels)))
    return quantile(moves, share) if len(moves) > 5 else float(moves.min(initial=0.3))


def _suspects(values: Floats, all_levels: Floats, per_day: int, least: float) -> Iterator[Change]:
    """Where the daily level moves by more than `least`."""
    days = np.flatnonzero(~np.isnan(all_levels))
    levels = all_levels[days]
    moves = np.zeros(len(levels) + 1)
    moves[1:-1] = np.diff(levels)
    # A change within a day is spread over two moves.
    signs, sizes = np.sign(moves[1:-1]), np.abs(moves[1:-1])
    helped = np.maximum(np.maximum(moves[2:] * signs, moves[:-2] * signs), 0)
    for day in np.flatnonzero((sizes + helped > least) & (sizes >= helped)).tolist():
        old, new = levels[max(day - 6, 0) : day + 1].tolist(), levels[day + 1 : day + 8].tolist()
        if (median(new) - median(old)) * signs[day] < least and sizes[day] + helped[day] < _SHARP:
            continue
        before, after = median(old[-3:]), median(new[:3])
        if (after - before) * signs[day] < sizes[day] / 2:  # it does not last
            before, after = (min(old[-2:]), max(new[:2])) if signs[day] > 0 else (max(old[-2:]), min(new[:2]))
        first, last = days[day] * per_day, (days[day + 1] + 1) * per_day
        first -= per_day * (moves[day] * signs[day] > least / 2)
        last += per_day * (moves[day + 2] * signs[day] > least / 3)
        # The likeliest first step of the new level, if sizes are exponential about either.
        odds = np.abs(values[first:last]) * (exp(-before) - exp(-after)) + before - after
        at = first + np.append(0, np.nan_to_num(odds).clip(-20, 20).cumsum()).argmin()
        yield Change(int(at), after - before)


def _in_covariate(feeds: Feeds, row: int, levels: Floats, change: Change, usual: float) -> bool:
    """Smaller changes are found by their jump."""
    day = change.at // feeds.per_day
    lately = levels[max(day - 14, 0) : day]
    if not feeds.may_leap(row):
        return abs(change.size) > max(log(100), 5 * usual)
    return abs(change.size) > max(_UNHEARD_OF, 8 * usual) and len(present(lately)) > 0.8 * len(lately)


def _in_prices(feeds: Feeds, suspects: list[Change], levels: Floats) -> list[Change]:
    seams = [seam for change in suspects if (seam := _Seam.near(feeds, change))]
    found = {}
    for seam in seams:
        day = seam.at // feeds.per_day
        usual = max(usual_move(levels), 0.7 * usual_move(levels[max(day - 14, 0) : day + 14]))
        apart = quantile(levels[max(day - 7, 0) : day], 0.2) - quantile(levels[day : day + 7], 0.8)
        if seam.lasts(usual):
            found[seam.at] = seam.sign * seam.size
        elif seam.is_hidden(usual, apart):  # its place is unsure, so a little more is masked
            found[min(seam.at + feeds.per_day // 2, feeds.values.shape[1])] = -float(seam.weeks[0, 1])
    # A stretch in another unit has a seam on either side.
    for one, other in pairwise(seam for seam in seams if seam.is_sharp()):
        long = (other.at - one.at) * feeds.step >= SHORTEST
        if (
            long
            and one.sign != other.sign
            and (abs(one.size - other.size) < 0.5 or min(one.size, other.size) > log(50))
        ):
            found |= {one.at: one.sign * one.size, other.at: other.sign * one.size}
    return [Change(at, size) for at, size in sorted(found.items())]


@dataclass(frozen=True)
class _Seam:
    """How far the prices shift at one step, by several measures. A change of unit shifts them all alike."""

    at: int
    sign: int
    step: float  # from the price before to the price after
    beside: float  # the largest other move within two hours
    day: Floats  # of the median and of the high prices, from the day before to the day after
    weeks: Floats  # the same over one week and over four: (2, 2)
    days_before: float
    days_after: float

    @classmethod
    def near(cls, feeds: Feeds, change: Change) -> "_Seam | None":
        per_hour, per_day, sign = feeds.per_hour, feeds.per_day, 1 if change.size > 0 else -1
        known = np.flatnonzero(~np.isnan(feeds.values[0]))
        sizes = np.abs(feeds.values[0].take(known)) + TINY
        at = int(known.searchsorted(change.at))
        if not 0 < at < len(sizes):
            return None
        # The step nearby that best fits the change, and that stands alone.
        first = max(at - per_day - per_hour, 1)
        moves = sign * np.diff(np.log(sizes[first - 1 : at + per_day + per_hour]))
        others = np.pad(np.abs(moves), 1)
        distance = np.abs(np.arange(first - at, first - at + len(moves))) / per_day
        misfit = np.abs(moves - abs(change.size)) + (others[2:] + others[:-2]).clip(0, 2) / 2 + 0.7 * distance
        best = int(misfit.argmin() if misfit.min() < 1.5 else distance.argmin())
        at, step = first + best, float(moves[best])
        moves[best] = 0
        beside = float(np.abs(moves[max(best - 2 * per_hour, 0) : best + 2 * per_hour + 1]).max())
        if (step < 1 or beside > step / 2) and abs(change.size) < log(5):
            return None
        if (known[at] - known[at - 1]) > per_day and abs(change.size) < log(100):
            return None  # anything can happen in a long gap
        sides = [
            (sizes[max(at - days * per_day, 0) : at], sizes[at : at + days * per_day]) for days in (1, 7, 28)
        ]
        shifts = sign * np.array([_heights(after) - _heights(before) for before, after in sides])
        held = float(np.mean(changes(sides[1][sign < 0], per_hour) == 0))
        if shifts[0, 1] > log(1e12) or held > 0.9 or (held > 0.3 and np.ptp(shifts[:2]) > 1):
            return None  # the lower side is a floor
        signed = feeds.values[0].take(known[max(at - per_day, 0) : at + per_day])
        if len(sizes) - at < 2 * per_day and step < _UNHEARD_OF and sign < 0 and np.mean(signed <= 0) > 0.1:
            return None  # a windy day
        if abs(change.size) < log(7) and min(_hourly_move(side, per_hour) for side in sides[1]) < 0.015:
            return None  # such prices move in steps anyway
        before, after = at / per_day, (len(sizes) - at) / per_day
        return cls(int(known[at]), sign, step, beside, shifts[0], shifts[1:], before, after)

    @property
    def size(self) -> float:
        """The step tells the factor best, unless a price near zero spoils it."""
        return self.step if abs(self.step - self.day[1]) < 1 else float(self.day[1])

    def is_sharp(self) -> bool:
        if self.day.min() > log(150) and (self.step > log(25) or self.day[1] > _UNHEARD_OF):
            return bool(np.ptp(self.day) < 5)
        return self.step > _SHARP and self.beside < self.step / 3 and max(abs(self.day - self.step)) < 1

    def lasts(self, usual: float) -> bool:
        """`usual` is the daily level's usual move."""
        middle, high = float(self.weeks[:, 0].min()), float(self.weeks[:, 1].min())
        shorter = min(self.days_before, self.days_after)
        # Prices truly rise so, and smaller ones in the past mislead little.
        least = _SHARP if self.sign > 0 else _LEAST
        if min(high, self.size) < _LEAST or middle < high / 3 or self.days_after * DAY < SHORTEST:
            return False
        matches = self.weeks.max() < self.step + 1.3
        if matches and self.is_sharp() and self.beside < self.step / 5 and high > 0.65 * self.step:
            return True
        if min(middle, high) > log(50) and (self.is_sharp() or (shorter >= 2 and high > _UNHEARD_OF)):
            return True
        if not matches or high < 3 * usual or middle < _LEAST or self.size < least:
            return False
        if shorter < 1.9:
            return self.is_sharp() and high > 1.6
        return abs(self.step - self.weeks[0, 1]) < 0.7 and self.beside < self.step / 2 and self.day[1] > 0.6

    def is_hidden(self, usual: float, apart: float) -> bool:
        """Among prices near zero a seam leaves no clear step, so the days must tell."""
        lasting = self.days_after >= 3 and self.days_before >= 6 and np.ptp(self.weeks) < 1
        rough = self.beside > 0.6 or self.step > 1.5
        return bool(
            self.sign < 0 and lasting and rough and apart > 1.3 and self.weeks.min() > max(1.5, 3.5 * usual)
        )


def _hourly_move(sizes: Floats, per_hour: int) -> float:
    return quantile(np.abs(changes(np.log(sizes), per_hour)), 0.5)


def _heights(sizes: Floats) -> Floats:
    ordered = np.sort(sizes)
    return np.log(ordered.take((len(ordered) // 2, int(0.85 * len(ordered)))))
