"""Many blocks of one covariate."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spotcast.model.data import blocks
from spotcast.model.data.blocks import combine, read_blocks
from spotcast.model.data.segments import Segments, overlay
from spotcast.model.data.series import DAY, HOUR, Series

T0 = 20_000 * DAY


def test_the_last_segment_that_covers_a_second_gives_its_value(monkeypatch):
    monkeypatch.setattr("spotcast.model.data.segments._CHUNK", 30)
    random = np.random.default_rng(0)
    for _ in range(200):
        count = random.integers(1, 80)
        starts = random.integers(0, 300, count)
        ends = starts + random.integers(1, 2 ** random.integers(1, 9, count))
        given = Segments(starts, ends, *random.integers(-9, 9, (2, count)).astype(float))
        shown = overlay(given)
        assert (shown.ends[:-1] <= shown.starts[1:]).all()
        assert_array_equal(each_second(shown), each_second(given))


def each_second(segments):
    values = np.full(600, np.nan)
    for start, end, value, slope in zip(*segments, strict=True):
        values[start:end] = value + slope * np.arange(end - start)
    return values


@pytest.mark.parametrize("stamps", ["start", "instant"])
@pytest.mark.parametrize("issued", [False, True])
def test_ten_times_the_runs_take_ten_times_the_work(monkeypatch, stamps, issued):
    """Work is counted as the elements of the arrays that NumPy's functions are given and return."""

    def counted(function):
        def call(*arguments, **options):
            result = function(*arguments, **options)
            sizes.extend(array.size for array in (*arguments, result) if isinstance(array, np.ndarray))
            return result

        return call

    for name in ("arange", "concatenate", "flatnonzero", "full", "repeat", "unique", "where", "zeros"):
        monkeypatch.setattr(np, name, counted(getattr(np, name)))
    costs = []
    for count in (100, 1000):
        sizes = []
        runs = [
            Series(
                "x",
                T0 + 2 * n + HOUR * np.arange(24),
                np.full(24, n),
                "",
                HOUR,
                stamps,
                n if issued else None,
            )
            for n in range(count)
        ]
        tracemalloc.start()
        combined = combine("UTC", list(read_blocks("UTC", runs, HOUR)), HOUR)
        costs.append((sum(sizes), tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
        assert (combined.values[0], combined.values[-1]) == (0, count - 1)
    assert (np.divide(costs[1], costs[0]) < 13).all()


@pytest.mark.parametrize("days", [[0, 1, 2, 3], [3, 0, 1, 1]])
def test_stamps_that_names_share_are_read_once_to_the_same_effect(monkeypatch, days):
    times, values = T0 + DAY * np.array(days), np.array(days, float)
    named = [
        Series("gas", times, values, ""),
        Series("coal", times, np.where(values == 1, np.nan, -values), ""),
        Series("temperature", times, values, ""),
        Series("rain", times, values, "", stamps="end"),
        Series("load", times, values, "", HOUR),
    ]
    alone = [next(read_blocks("UTC", [series], HOUR)) for series in named]
    calls, far_edges = [], blocks._far_edges
    monkeypatch.setattr(blocks, "_far_edges", lambda *given: calls.append(given) or far_edges(*given))
    for block, expected in zip(read_blocks("UTC", named, HOUR), alone, strict=True):
        assert block.instant == expected.instant
        assert_array_equal(block.segments, expected.segments)
    assert len(calls) == 3
