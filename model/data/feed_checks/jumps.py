"""Covariates that jump as they never do at that time of day: into a code, a zero or another unit."""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from spotcast.model.data.feed_checks.feed import TINY, Feeds, Stretch, runs_of
from spotcast.model.data.feed_checks.units import ChangePoint, other_units
from spotcast.model.data.kinds import INSTANTS
from spotcast.model.data.series import Floats, present, quantile
from spotcast.model.limits import MIN_HISTORY

# A move's score is its size over that of the moves that have a precedent at its time of day.
_UNUSUAL, _SUDDEN, _OLD_SUDDEN = 1.2, 3.0, 4.5  # to be part of a jump; a jump of the last days; an older one
_IMPOSSIBLE = 10.0  # no weather or load moves so
_DOUBT = 3  # below that, trust falls with this power of the score
_BRIEF_HOURS = 6  # from a dropout's first move to the end of its last
_GROUPS = 5  # of days, to find a precedent in
_CALM = 0.02  # of the series' highest value: below it, shares mean nothing
_NO_ZERO = ("temperature", "dew_point")  # nor do they here
_FACTORS = np.log([2, 3.6, 4, 10, 100, 1000])  # such as between MW and MWh a quarter-hour, or km/h and m/s
_EXACT = log(1.15)
_STEADY = 0.1  # the usual move of the daily level in a series like load; no other shows a factor exactly
_IN_STEADY, _IN_UNSTEADY = log(1.35), log(2.6)  # the least change: a new run of a wind forecast may double it
_IN_COMPANY = log(3)


class _Jump(NamedTuple):
    """Steps in a row that move one way, each further than is usual."""

    start: int
    stop: int
    before: float
    after: float
    score: float  # the largest


def jumps(feeds: Feeds) -> Iterator[Stretch]:
    changes: dict[int, list[ChangePoint]] = {}
    for row, scores in _scores(feeds):
        if not feeds.may_leap(row):
            yield from _read(feeds, row, scores, changes.setdefault(row, []))
    every = [change for found in changes.values() for change in found]
    for row in range(len(feeds.names) if every else 0):
        # Columns of one feed change their unit together, and solar does so in the dark, without a jump.
        shared = (change for change in every if _joins(feeds, row, change))
        if found := [change] if (change := next(shared, None)) else changes.get(row):
            yield from other_units(feeds, row, found, min(each.trust for each in found))


def _scores(feeds: Feeds) -> Iterator[tuple[int, Floats]]:
    """For each series with a sudden jump: the signed score of each move."""
    sizes = np.empty((2, *feeds.values.shape), dtype=np.float32)  # of each move, and as a share of its level
    np.abs(feeds.moves, out=sizes[0])
    levels = np.abs(feeds.filled)
    levels += _CALM * np.fmax.reduce(levels[:, : feeds.origin], axis=1, keepdims=True) + TINY
    np.divide(sizes[0, :, 1:], levels[:, 1:] + levels[:, :-1], out=sizes[1, :, 1:])
    sizes[1, :, 0] = sizes[1, [row for row, name in enumerate(feeds.names) if name in _NO_ZERO]] = 0

    # Days are dealt into groups, and the third largest of their maxima is the precedent, so that neither a
    # fault nor its end is its own.
    days = sizes.shape[-1] // feeds.per_day
    groups = days if days < 2 * _GROUPS else _GROUPS
    dealt = feeds.by_day(sizes)[..., days % groups :, :].reshape(*sizes.shape[:2], -1, groups, feeds.per_day)
    largest = np.sort(np.fmax.reduce(dealt, axis=2, initial=0), axis=2)
    units = feeds.around(largest[..., -3 if groups >= _GROUPS else -min(groups, 2), :])
    np.maximum(units, units.max(axis=-1, keepdims=True) / 3, out=units)  # no time of day is wholly calm
    units *= np.array([[1 + 5 / own if own >= 3 else 0] for own in feeds.days.tolist()])  # few days show less
    units[units == 0] = np.inf

    recent = np.fmax.reduce(
        feeds.by_day(sizes)[..., max(feeds.origin // feeds.per_day - 2, 0) :, :], 2, initial=0
    )
    sudden = (largest[..., -1, :] > _OLD_SUDDEN * units) | (recent > _SUDDEN * units)
    for row in sudden.any(axis=(0, 2)).nonzero()[0].tolist():
        scores = np.maximum(*(feeds.by_day(sizes[:, row]) / units[:, row, None])).ravel()
        yield row, np.copysign(scores, feeds.moves[row])


def _read(feeds: Feeds, row: int, scores: Floats, changes: list[ChangePoint]) -> Iterator[Stretch]:
    """The stretches that the series jumps into and out of. A lasting change goes to `changes`."""
    values, recent = feeds.filled[row], feeds.origin - MIN_HISTORY // feeds.step
    span = quantile(values[: feeds.origin], 0.95) - quantile(values[: feeds.origin], 0.05)
    # Readings at instants are joined by lines, which spread a jump over two hours.
    margin = feeds.per_hour * (feeds.names[row] in INSTANTS)
    found = []
    for start, stop in sorted(runs_of(scores > _UNUSUAL).tolist() + runs_of(scores < -_UNUSUAL).tolist()):
        before, after = _ends(values, start - margin, stop + margin)
        found.append(_Jump(start, stop, before, after, float(abs(scores[start:stop]).max())))
    done = 0
    for at, (start, stop, before, after, score) in enumerate(found):
        if start <= done or score < (_SUDDEN if start >= recent else _OLD_SUDDEN):
            continue
        first, has_zero = max(start - margin, 1), feeds.names[row] not in _NO_ZERO
        size = log(after / before) if has_zero and before * after > 0 else 0
        is_steady = quantile(np.abs(np.diff(present(feeds.levels[row]))), 0.4) < _STEADY
        is_exact = not after or (is_steady and np.abs(_FACTORS - abs(size)).min() < _EXACT)
        trust = 0 if is_exact or score > _IMPOSSIBLE else (_SUDDEN / score) ** _DOUBT
        back = next((later for later in found[at + 1 : at + 4] if _undoes(feeds, found[at], later)), None)
        if back or (start >= recent and not size):
            # Readings at instants are of one place, whose weather may well turn and turn back.
            is_dropout = back and start >= recent and not margin and _is_brief(feeds, found[at], back)
            if is_dropout or abs(after - before) > span:
                done = back.stop - 1 + margin if back else len(values)
                cause = f"jump from {before:.6g} to {after:.6g}" + " and back" * bool(back)
                yield Stretch(row, "jump", first, done, cause, trust)
        elif abs(size) > (_IN_STEADY if is_steady else _IN_UNSTEADY):
            change = ChangePoint(first if start >= recent else stop + margin - 1, size, trust)
            if _shifts(feeds, row, change):
                changes.append(change)


def _ends(values: Floats, start: int, stop: int) -> list[float]:
    """The last value before `start`, and the last before `stop`."""
    return [present(values[: max(end, 1)])[-1:].sum().item() for end in (start, stop)]


def _undoes(feeds: Feeds, jump: _Jump, later: _Jump) -> bool:
    is_back = abs(later.after - jump.before) < abs(jump.after - jump.before) / 2
    return is_back and later.start - jump.start < 7 * feeds.per_day


def _is_brief(feeds: Feeds, jump: _Jump, back: _Jump) -> bool:
    """Whether it leaves within an hour, and soon comes back as suddenly. That is odd at any size."""
    is_sharp = back.score >= _SUDDEN and max(jump.stop - jump.start, back.stop - back.start) <= feeds.per_hour
    return is_sharp and back.stop - jump.start <= _BRIEF_HOURS * feeds.per_hour


def _joins(feeds: Feeds, row: int, change: ChangePoint) -> bool:
    """Whether a series takes part in another's sure change of unit."""
    if change.trust or abs(change.size) < _IN_COMPANY or feeds.may_leap(row):
        return False
    before, after = np.log(np.abs(_ends(feeds.values[row], change.at, change.at + 1)) + TINY)
    return bool(abs(after - before - change.size) < 2 * _EXACT) or _shifts(feeds, row, change)


def _shifts(feeds: Feeds, row: int, change: ChangePoint) -> bool:
    """Whether the series' level, at the same times of day, shifts by about as much for up to a week."""
    values = np.abs(feeds.values[row])
    after = np.arange(change.at, min(change.at + 7 * feeds.per_day, len(values)))
    before = after - feeds.per_day * -(-len(after) // feeds.per_day)
    old, new = (quantile(values[steps[steps >= 0]], 0.85) + TINY for steps in (before, after))
    return 0.5 < log(new / old) / change.size < 2.5
