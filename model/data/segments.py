"""A series as a function of time, in straight pieces, and its mean over each step of a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spotcast.model.data.series import Floats, Ints

_CHUNK = 2**14  # segments that fit the processor's cache; most that are hidden are hidden within their chunk


class Segments(NamedTuple):
    """In time order, never overlapping and never NaN. Time that none covers is missing."""

    starts: Ints
    ends: Ints
    values: Floats  # at the start
    slopes: Floats  # per second; zero for a mean

    def take(self, which: slice | np.ndarray) -> "Segments":
        return Segments(self.starts[which], self.ends[which], self.values[which], self.slopes[which])

    def touching(self, first: int, last: int) -> "Segments":
        if len(self.starts) and first < self.ends[0] and self.starts[-1] < last:
            return self
        return self.take(slice(self.ends.searchsorted(first, side="right"), self.starts.searchsorted(last)))


def concatenate(parts: Sequence[Segments]) -> Segments:
    return Segments(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def overlay(every: Segments) -> Segments:
    """From segments that do overlap, in any order of time: each hides those before it."""
    if len(every.starts) > _CHUNK:
        chunks = (every.take(slice(at, at + _CHUNK)) for at in range(0, len(every.starts), _CHUNK))
        every = concatenate([_visible(chunk) for chunk in chunks])
    return _visible(every)


def _visible(every: Segments) -> Segments:
    edges, at = np.unique(np.concatenate([every.starts, every.ends]), return_inverse=True)
    low, high = at.reshape(2, -1)
    owner = _last_covering(low, high, len(edges))  # the segment that shows from each edge on
    changes = np.diff(owner, prepend=-1) != 0
    edges, owner = edges[changes], owner[changes]
    shown = np.flatnonzero(owner >= 0)
    source = every.take(owner[shown])
    values = source.values + source.slopes * (edges[shown] - source.starts)
    return Segments(edges[shown], edges[shown + 1], values, source.slopes)


def average(segments: Segments, start: int, step: int, out: Floats) -> int:
    """Writes the mean of each step from `start` into `out`. Returns how many rest on incomplete data.

    A step needs data for half its length, and the one in which the series stops needs all of it.
    """
    end = start + step * len(out)
    starts, ends, values, slopes = segments.touching(start, end)
    if not len(starts):
        return 0
    count = len(starts)
    first, into = divmod(int(starts[0]) - start, step)
    if not into and ends[-1] - starts[0] == count * step and not np.count_nonzero(ends - starts - step):
        out[first : first + count] = values + slopes * (step / 2)  # already on the grid, without a gap
        return 0

    low = (starts - start) // step
    index, cell = _ranges(np.maximum(low, 0), np.minimum(-((start - ends) // step), len(out)))
    left = np.maximum(starts[index], start + cell * step)
    right = np.minimum(ends[index], start + (cell + 1) * step)
    means = values[index] + slopes[index] * ((left + right) / 2 - starts[index])
    covered = np.bincount(cell, right - left)
    totals = np.bincount(cell, means * ((right - left) / step))
    enough = covered * 2 >= step
    if segments.ends[-1] < start + len(covered) * step:
        enough[-1] = False
    cells = np.flatnonzero(enough)
    out[cells] = totals[cells] * (step / covered[cells])
    return int(np.count_nonzero(covered[cells] < step))


def _last_covering(low: Ints, high: Ints, size: int) -> Ints:
    """For each integer below `size`, the index of the last range [low, high) that holds it, or -1.

    Filling in each range would take the square of the time where many overlap. Instead a range marks
    the two spans, a power of two long, that together make it, and each span hands its mark to its halves.
    """
    last = np.full(size, -1)  # of the span that starts here
    powers = np.frexp(high - low)[1] - 1
    for power in range(powers.max(), -1, -1):
        span, index = 1 << power, np.flatnonzero(powers == power)
        last[span:] = np.maximum(last[span:], last[:-span])
        np.maximum.at(last, low[index], index)
        np.maximum.at(last, high[index] - span, index)
    return last


def _ranges(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Every integer of every range [low, high), each with the index of its range."""
    counts = high - low
    index = np.repeat(np.arange(len(low)), counts)
    return index, np.arange(len(index)) + (high - counts.cumsum())[index]
