"""Covariates that jump as they never do at that time of day: into a code, a zero or another unit."""

from collections.abc import Iterator
from math import log

import numpy as np

from spotcast.model.data.feed_checks.feed import TINY, Fault, Feeds, changes, present, quantile, stretches
from spotcast.model.data.feed_checks.units import Change, daily_levels, other_units, usual_move
from spotcast.model.data.series import INSTANTS, Floats
from spotcast.model.limits import MIN_HISTORY

_SUDDEN, _OLD_SUDDEN = 2.5, 6.0  # times the jumps that have a precedent
_NO_ZERO = ("temperature", "dew_point")  # their shares mean nothing
_RECORD = 1.6  # times the highest value of four weeks or more
_COMPANY = log(2)  # how near to another covariate's factor a level must come, to share its change of unit


def jumps(feeds: Feeds) -> Iterator[Fault]:
    if not feeds.names:
        return
    scores = _scores(feeds)
    changed: dict[int, list[Change]] = {}
    for row in np.flatnonzero((np.abs(scores) > _SUDDEN).any(axis=1)).tolist():
        if feeds.may_leap(row):
            continue
        faults, changed[row] = _read(feeds, row, scores[row])
        yield from faults
    for row, change in _in_the_dark(feeds):
        changed[row] = changed.get(row) or [change]
    lasting = [change for found in changed.values() for change in found]
    for row in range(len(feeds.names) if lasting else 0):
        found = changed.get(row) or [change for change in lasting[:3] if _shares(feeds, row, change)][:1]
        if found:
            yield from other_units(feeds, row, found)


def _in_the_dark(feeds: Feeds) -> Iterator[tuple[int, Change]]:
    """Sunlight that changes its unit at night makes no jump, but then passes all its records."""
    day = feeds.origin // feeds.per_day - 1
    if not 28 <= day < feeds.values.shape[1] // feeds.per_day:
        return
    peaks = np.fmax.reduce(feeds.by_day(feeds.values), axis=-1)
    records = np.fmax.reduce(peaks[:, :day], axis=1)
    for row, late in np.argwhere(peaks[:, day:] > _RECORD * records[:, None]).tolist():
        at, days = (day + late) * feeds.per_day, feeds.by_day(feeds.values[row])
        dark = (days[day + late] == 0) & ((days[:day] == 0).sum(0) >= 28)
        if dark.any() and records[row] > 0 and not feeds.may_leap(row):
            size = log(
                peaks[row, day + late] / quantile(peaks[row, day - 7 : day], 0.5)
                if peaks[row, day - 7 : day].all()
                else _RECORD
            )
            yield row, Change(at + int(dark.argmax()), size)


def _scores(feeds: Feeds) -> Floats:
    """Each step's jump, in units of the series' large jumps at that time of day. It has the jump's sign."""
    values = feeds.values
    sizes = np.abs(values)
    moves = changes(values, 1)
    # A change of unit at a low level is a small jump, but a large share.
    typical = np.fmax.reduce(sizes[:, : feeds.origin], axis=1, keepdims=True) / 25
    sizes[:, 1:] += sizes[:, :-1]
    sizes += typical + TINY
    both = np.abs(np.array([moves, moves / sizes], dtype=np.float32))
    both[np.isnan(both)] = 0
    ordered = np.sort(feeds.by_day(both), axis=-2)
    days = np.count_nonzero(~np.isnan(values[:, :: feeds.per_day]), axis=1)[:, None].clip(1)
    # The largest may be this fault, and the next its end.
    second, third = (ordered[..., -min(rank, ordered.shape[-2]), :] for rank in (2, 3))
    precedent = feeds.around(np.where(days > 14, third, second))
    precedent = np.maximum(precedent, precedent.max(axis=-1, keepdims=True) / 3) * (1 + 5 / days)
    precedent *= days > 2
    precedent[1, [name in _NO_ZERO for name in feeds.names]] = 0
    scores = feeds.by_day(both) / np.where(precedent, precedent, np.inf)[..., None, :]
    return np.asarray(np.copysign(np.maximum(*scores).reshape(values.shape), moves))


def _read(feeds: Feeds, row: int, scores: Floats) -> tuple[list[Fault], list[Change]]:
    """The stretches that the series jumps into and out of, and the jumps from which it does not return."""
    values, per_day = feeds.values[row], feeds.per_day
    span = quantile(values[: feeds.origin], 0.95) - quantile(values[: feeds.origin], 0.05)
    # Readings at instants are joined by lines, which spread a jump over two hours.
    margin = feeds.per_hour * (feeds.names[row] in INSTANTS)
    events = sorted([*stretches(scores > 1.2).tolist(), *stretches(scores < -1.2).tolist()])
    sizes = [float(values[stop - 1] - values[start - 1]) for start, stop in events]
    strengths = [float(np.abs(scores[start:stop]).max()) for start, stop in events]
    recent = feeds.origin - MIN_HISTORY // feeds.step
    faults, lasting, done = [], [], 0
    for at, (start, stop) in enumerate(events):
        peak = start + int(np.abs(scores[start:stop]).argmax())
        if start < done or strengths[at] < _SUDDEN or _slides(values, peak, feeds.per_hour):
            continue
        back = [
            later
            for later in range(at + 1, min(at + 4, len(events)))
            if 0.4 < -sizes[later] / sizes[at] < 2.5
            and abs(values[events[later][1] - 1] - values[start - 1]) < 0.7 * abs(sizes[later])
            and events[later][0] - start < 7 * per_day
        ]
        first, last = max(start - margin, 1), min(stop + margin, len(values))
        if np.isnan(values[[first - 1, last - 1]]).any():
            first, last = start, stop
        before, after = float(values[first - 1]), float(values[last - 1])
        if back and (start >= recent or strengths[at] > _OLD_SUDDEN):
            done = events[back[0]][1]
            if abs(sizes[at]) > span / 1.5 and (start >= recent or feeds.matters(start, done, 4)):
                cause = f"jump from {before:.6g} to {values[stop - 1]:.6g} and back"
                faults.append(Fault(row, "jump", first, done - 1 + margin, cause))
        elif start >= recent:
            if _is_large(feeds, row, first, before, after, span):
                if before * after > 0 and feeds.names[row] not in _NO_ZERO:
                    lasting.append(Change(first, log(after / before)))
                else:
                    faults.append(
                        Fault(row, "jump", first, len(values), f"jump from {before:.6g} to {after:.6g}")
                    )
                break
        elif (
            strengths[at] > _OLD_SUDDEN / 1.5
            and before * after > 0
            and _lasts(feeds, row, start, log(after / before))
        ):
            lasting.append(Change(last - 1, log(after / before)))
    return faults, lasting


def _slides(values: Floats, at: int, per_hour: int) -> bool:
    """Whether a move is part of a longer one, as when a front passes."""
    edges = np.array([-3 * per_hour - 1, -per_hour - 1, per_hour, 3 * per_hour]) + at
    before, move, after = np.diff(values.take(edges, mode="clip")) * np.sign(values[at] - values[at - 1])
    return bool(move > 0 and (before > 0.6 * move or after > 1.5 * move or min(before, after) > 0.3 * move))


def _is_large(feeds: Feeds, row: int, at: int, before: float, after: float, span: float) -> bool:
    """A new run of a wind forecast may start at twice the last one's value. One of load may not."""
    if before * after <= 0 or feeds.names[row] in _NO_ZERO:
        return abs(after - before) > span / 1.5
    values = np.abs(feeds.values[row])
    size, highest = abs(log(after / before)), np.fmax.reduce(values[:at])
    if max(abs(before), abs(after)) < highest / 6:
        return False
    if min(abs(before), abs(after)) < highest / 8:
        # Any breeze is many times as strong as a calm, so the whole day must show the change.
        old, new = (
            quantile(values[max(first, 0) : first + feeds.per_day], 0.5) + TINY
            for first in (at - feeds.per_day, at)
        )
        size = min(size, 1.2 * log(new / old) * (1 if abs(after) > abs(before) else -1))
    if quantile(values[at : at + feeds.per_day], 0.85) > 1.15 * highest:
        return size > log(1.3)
    return size > max(log(1.45), 1.7 * usual_move(daily_levels(feeds)[row]))


def _shift(feeds: Feeds, row: int, at: int, days: int) -> tuple[float, float]:
    """How far the level shifts at a step, and the share of the days around it that are on the right side."""
    levels, day = daily_levels(feeds)[row], round(at / feeds.per_day)
    old, new = present(levels[:day])[-days:], present(levels[day:])[:days]
    if not (len(old) and len(new)):
        return 0.0, 0.0
    shift = float(np.median(new) - np.median(old))
    return shift, float(np.mean((new - old[:, None]) * shift > 0))


def _lasts(feeds: Feeds, row: int, at: int, size: float) -> bool:
    shift, share = _shift(feeds, row, at, 14)
    usual = usual_move(daily_levels(feeds)[row])
    return abs(size) > max(log(1.5), 2.2 * usual) and 0.6 < shift / size < 1.7 and share > 0.9


def _shares(feeds: Feeds, row: int, change: Change) -> bool:
    """Columns of one feed change their unit together, and solar does so in the dark, without a jump."""
    if abs(change.size) < log(3) or feeds.may_leap(row):
        return False
    shift, share = _shift(feeds, row, change.at, 7)
    return shift / change.size > 0.5 and abs(shift - change.size) < 2 * _COMPANY and share > 0.8
