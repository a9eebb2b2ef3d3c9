"""From the blocks in which one series was given to a single function of time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import isnan
from typing import NamedTuple

import numpy as np

from spotcast.model.data.duration import MAX_STEP
from spotcast.model.data.kinds import INSTANTS, group_of, kind_of, standard_name
from spotcast.model.data.segments import Segments, concatenate, overlay
from spotcast.model.data.series import DAY, HOUR, Floats, Ints, Series, extent
from spotcast.model.data.time import add_days, show, utc_offsets
from spotcast.model.errors import InputError
from spotcast.model.limits import LATEST, LONGEST_HOLD, MAX_MAGNITUDE, SHORT_GAP

_AGREEMENT = 1e-6  # relative: the same number after a trip through float32

# A coarser step is believed once it has repeated this often and for this long. Less is a run of gaps.
_REPEATS = 4
_LASTING = 6 * HOUR


class CheckedBlock(NamedTuple):
    source: Series
    rank: int  # the higher wins: observations, then forecast runs from the newest
    instant: bool
    segments: Segments  # for instants: each reading, lasting until the next is due


class _Clock(NamedTuple):
    given: Ints
    starts: Ints
    ends: Ints
    in_order: bool  # as given, the stamps rise strictly


def read_blocks(timezone: str, many: Sequence[Series], fallback: int) -> Iterator[CheckedBlock]:
    """Sorts and checks the stamps, and finds each value's interval. `fallback` is a step of last resort."""
    clocks: dict[tuple[int, int | None, bool], _Clock] = {}  # the names of one block share their stamps
    for series in many:
        stamps = series.stamps or ("instant" if standard_name(series.name) in INSTANTS else "start")
        values: Floats = np.asarray(series.values, dtype=np.float64)
        lowest, highest = extent(values) if len(values) else (0.0, 0.0)
        if not -MAX_MAGNITUDE <= lowest <= highest <= MAX_MAGNITUDE:
            _check_magnitude(timezone, series, values)
        key = id(series.times), series.step, stamps == "end"
        clock = clocks.get(key)
        times = clock.given if clock else on_the_minute(series.times, stamps == "end")
        given, in_order = times, clock.in_order if clock else _closest(times) > 0
        if not in_order:
            times, values = _sorted(timezone, replace(series, times=times), values)
        if clock is None:
            # End stamps are start stamps with time running backwards.
            far = _far_edges(timezone, series, times, -1 if stamps == "end" else 1, fallback)
            starts, ends = (far, times) if stamps == "end" else (times, far)
            clock = clocks[key] = _Clock(given, starts, ends, in_order)
        segments = Segments(clock.starts, clock.ends, values, np.zeros(len(values)))
        if isnan(lowest):
            segments = segments.take(~np.isnan(values))
        rank = LATEST if series.issued_at is None else series.issued_at
        yield CheckedBlock(series, rank, stamps == "instant", segments)


def combine(timezone: str, blocks: Sequence[CheckedBlock], step: int) -> Segments:
    """One series from its blocks, none of them empty. Among blocks of equal rank the finer wins."""
    if len(blocks) > 1:
        blocks = _by_precedence(blocks)
        for _, equals in groupby(blocks, key=lambda block: (block.rank, block.instant)):
            _check_equals_agree(timezone, list(equals))
    elif not blocks[0].instant:
        return _held(blocks[0].source.name, blocks[0].segments)
    layers = []
    for instant, run in groupby(blocks, key=lambda block: block.instant):
        parts = [block.segments for block in run]
        layers += [_join(_best_readings(parts), step)] if instant else parts
    return _held(blocks[0].source.name, layers[0] if len(layers) == 1 else overlay(concatenate(layers)))


def _held(name: str, segments: Segments) -> Segments:
    """A series that changes once a day at most, as gas does, holds each value until the next.

    Prices of power, load, output and weather do not: a day without a value says nothing about them.
    """
    if name == "price" or kind_of(name) or group_of(name) == "day_ahead" or segments.slopes.any():
        return segments
    starts, ends, values, _ = segments
    changes = starts[1:][values[1:] != values[:-1]]
    if len(changes) < 2 or _closest(changes) < DAY - HOUR:
        return segments
    return segments._replace(ends=np.minimum(ends + LONGEST_HOLD, np.append(starts[1:], LATEST)))


def _closest(times: Ints) -> int:
    return extent(times[1:] - times[:-1])[0] if len(times) > 1 else LATEST


def _sorted(timezone: str, series: Series, values: Floats) -> tuple[Ints, Floats]:
    """In time order, with each stamp once."""
    order = np.lexsort((values, series.times))  # among equal stamps, nulls come last
    times, values = series.times[order], values[order]
    repeated = times[1:] == times[:-1]
    if (clashes := np.flatnonzero(repeated & _differ(values))).size:
        raise _conflict(timezone, series, times[clashes[0]], values[clashes[0] : clashes[0] + 2])
    kept = np.concatenate(([True], ~repeated))
    return times[kept], values[kept]


def _far_edges(timezone: str, series: Series, times: Ints, direction: int, fallback: int) -> Ints:
    """The other edge of each stamp's interval."""
    closest = _closest(times)

    def steps(clock: Ints) -> Ints | int:
        return series.step or infer_steps(direction * clock[::direction], fallback)[::direction]

    if closest >= DAY - HOUR and len(times):
        local = times + utc_offsets(timezone, times)
        if not (np.diff(local) % DAY).any():
            days, rest = np.divmod(steps(local), DAY)
            if not np.any(rest) and np.min(days) * DAY <= _closest(local):
                return add_days(timezone, times, direction * days)
        if series.step and series.step % DAY == 0 and closest >= series.step - HOUR:
            # Days on some other clock: each lasts until the next begins.
            return direction * _until_next(direction * times[::direction], series.step)[::direction]
    if series.step and closest < series.step:
        stamp = show(timezone, times[np.diff(times).argmin() + 1])
        raise InputError(series.field, f"{stamp} is less than the stated step after the stamp before it")
    return times + direction * steps(times)


def _until_next(times: Ints, step: int) -> Ints:
    following = np.append(times[1:], times[-1] + step)
    return np.where(following - times <= step + HOUR, following, times + step)


def _by_precedence(blocks: Sequence[CheckedBlock]) -> list[CheckedBlock]:
    """The weakest first: by rank, then instants before means, the coarser first, the earlier first."""
    sizes = np.array([len(block.segments.starts) for block in blocks])
    firsts = sizes.cumsum() - sizes
    starts = np.concatenate([block.segments.starts for block in blocks])
    ends = np.concatenate([block.segments.ends for block in blocks])
    steps = np.add.reduceat(ends - starts, firsts) / sizes
    means, ranks = [not block.instant for block in blocks], [block.rank for block in blocks]
    return [blocks[at] for at in np.lexsort((starts[firsts], -steps, means, ranks)).tolist()]


def _best_readings(layers: Sequence[Segments]) -> Segments:
    """Drops each reading that a later layer repeats, or spans with two successive readings."""
    if len(layers) == 1:
        return layers[0]
    readings = concatenate(layers)
    starts, ends, _, slopes = readings
    layer = np.repeat(np.arange(len(layers), dtype=np.float64), [len(part.starts) for part in layers])
    joined = np.append((ends[:-1] >= starts[1:]) & (layer[:-1] == layer[1:]), False)
    winner = overlay(Segments(starts, np.where(joined, ends, starts + 1), layer, slopes))
    readings = readings.take(winner.values[winner.ends.searchsorted(starts, side="right")] == layer)
    return readings.take(readings.starts.argsort())


def _join(readings: Segments, step: int) -> Segments:
    """Lines between successive readings. One that has no successor lasts a grid step at most."""
    times, due, values, _ = readings
    lasts = due - times
    spacings = times[1:] - times[:-1]
    reach = np.maximum(lasts[:-1], lasts[1:])
    ends = times + np.minimum(lasts, step)
    ends[:-1] = np.where(spacings <= reach, times[1:], ends[:-1])
    slopes = np.zeros(len(times))
    slopes[:-1] = np.where(spacings <= reach + SHORT_GAP, (values[1:] - values[:-1]) / spacings, 0)
    return Segments(times, ends, values, slopes)


def _check_magnitude(timezone: str, series: Series, values: Floats) -> None:
    if np.count_nonzero(absurd := np.abs(values) > MAX_MAGNITUDE):
        at = absurd.argmax()
        raise InputError(
            series.field,
            f"{series.name} at {show(timezone, series.times[at])} is {values[at]:g}; "
            f"expected a finite number within ±{MAX_MAGNITUDE:g}, or null for a missing value",
        )


def _check_equals_agree(timezone: str, blocks: Sequence[CheckedBlock]) -> None:
    if len(blocks) == 1:
        return
    starts, ends, values, _ = concatenate([block.segments for block in blocks])
    if blocks[0].instant:
        ends = starts
    # One number for each interval, since sorting by several keys is slower.
    intervals = starts * 2 * MAX_STEP + (ends - starts)
    if np.diff(np.sort(intervals)).all():
        return
    order = intervals.argsort(kind="stable")
    if (clashes := np.flatnonzero((np.diff(intervals[order]) == 0) & _differ(values[order]))).size:
        pair = sorted(order[clashes[0] : clashes[0] + 2], key=values.item)
        sizes = np.cumsum([len(block.segments.starts) for block in blocks])
        one, other = (blocks[at].source for at in sizes.searchsorted(pair, side="right"))
        stamp = (ends if one.stamps == "end" else starts)[pair[0]]
        raise _conflict(timezone, one, stamp, values[pair], f" (in {other.field})")


def _differ(values: Floats) -> np.ndarray:
    return np.abs(values[1:] - values[:-1]) > _AGREEMENT * np.abs(values[1:])


def _conflict(timezone: str, series: Series, time: np.int64, pair: Floats, where: str = "") -> InputError:
    stamp = show(timezone, time)
    if timezone != "UTC":
        stamp += f" ({show('UTC', time)[:19]}Z)"
    cause = f"conflicting values of {series.name} at {stamp}: {pair[0]:.9g} and {pair[1]:.9g}{where}"
    return InputError(series.field, cause)


def infer_steps(times: Ints, fallback: int) -> Ints:
    """The step that begins at each of `times`, which rise strictly.

    The step may change along the series. A missing stamp leaves a gap: it does not lengthen the step
    before it. `fallback` serves where the stamps are too few to show a step.
    """
    if len(times) < 2:
        return np.full(len(times), fallback)
    spacings = times[1:] - times[:-1]
    finest, coarsest = extent(spacings)
    if len(spacings) < _REPEATS and not _is_usual(finest):
        return np.full(len(times), min(finest, fallback))
    if finest == coarsest:
        return np.full(len(times), finest)

    if (spacings % finest).any():
        # No common grid: months, a sensor's jitter, or six-hourly local stamps over a clock change.
        typical = int(np.sort(spacings)[(len(spacings) - 1) // 2])
        steps = np.append(np.where(2 * spacings <= 3 * typical, spacings, typical), typical)
    else:
        steps = np.full(len(times), finest)
    room = np.append(spacings, np.iinfo(np.int64).max)
    for step, count in zip(
        *(found.tolist() for found in np.unique(spacings, return_counts=True)), strict=True
    ):
        needed = max(_REPEATS, _LASTING // step)
        if count >= needed and _is_usual(step):
            # A stretch is a run of stamps that all lie on one grid of this step.
            stretch = np.append(0, np.cumsum(spacings % step != 0))
            repeats = np.bincount(stretch, weights=room == step)
            steps[(repeats[stretch] >= needed) & (room >= step)] = step
    return steps


def on_the_minute(times: Ints, are_ends: bool) -> Ints:
    """Rounds stamps that all lie within a second of a whole minute, as in 14:00:01 to 14:30:00.

    Stamps that are all like 14:59:59 may well be ends, so they are rounded only if they are said to be.
    """
    if not np.count_nonzero(seconds := times % 60):
        return times
    is_near = ((seconds == 59) | (seconds <= 1)).all() and (are_ends or (seconds != 59).any())
    return (times + 1) // 60 * 60 if is_near else times


def _is_usual(step: int) -> bool:
    return DAY % step == 0 or step == 7 * DAY
