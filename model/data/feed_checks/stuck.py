"""Feeds that are stuck: they send zeros, the last true value again, or the day before again.

Real series have runs too: solar at night, prices at a floor, a tariff. So a run is a fault only if it is
much longer than the series' habit at that time of day, and not at a level where the series rests.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spotcast.model.data.feed_checks.feed import BOUNDED, TINY, Feeds, Stretch, changes, runs_of
from spotcast.model.data.kinds import kind_of
from spotcast.model.data.series import Bools, Floats, Ints, present, quantile

# The fewest hours of a run. A covariate's feed may turn to blocks of six.
_ZERO_HOURS, _HELD_HOURS = 3, 6.25
_LONGER = 2.2  # than the series' other runs
_OFTEN = 0.06  # of all hours repeat the one before, in a series whose longest run is a precedent anywhere
_DAY_HOURS = 20  # a run this long needs a better excuse
_NEAR_ZERO = 0.2  # of the usual price: from here prices slide to zero
_ON_ZERO = 0.015  # of all hours, in a market whose floor is zero
# Prices truly drop to zero from this share of the usual price, or for under this many hours, but seldom.
_LOW, _DIP_HOURS, _DIP_TRUST = 0.45, 5.5, 0.3
_EDGE = 0.02  # of the series' range: a value this near its highest or lowest may be a limit
_OFFER_HOURS = 2  # that prices have sat at a value before, which makes it a generator's offer

_COPY_HOURS = 18  # the fewest: a suspended market's set prices repeat for hours
_COPY_VALUES = 6  # the fewest in a copy that differ from the one before
_COPY_CHANCE = 1e-8
_OLD_HOURS = 60  # of a covariate's run or copy before the origin. Shorter ones hardly move the forecast


def held_values(feeds: Feeds) -> Iterator[Stretch]:
    still, per_day, per_hour = feeds.moves == 0, feeds.per_day, feeds.per_hour
    new, for_an_hour = still[:, per_day:] > still[:, :-per_day], np.zeros_like(still)  # unlike solar's nights
    for_an_hour[:, per_day:-per_hour] = new[:, per_hour:] & new[:, :-per_hour]
    if not np.count_nonzero(for_an_hour):
        return
    rows, runs, counts = _runs(still, for_an_hour)
    runs[:, 0] -= 1  # a run's first value is no repeat
    values, hours = feeds.values[rows, runs[:, 0]], (runs[:, 1] - runs[:, 0]) / per_hour
    for at in ((hours >= np.where(values, _HELD_HOURS, _ZERO_HOURS)) & (counts > 0)).nonzero()[0].tolist():
        if not _at_a_bound(feeds, row := rows.item(at), value := values.item(at)):
            (start, stop), own = runs[at].tolist(), runs[rows == row]
            yield from _judge(_Run(feeds, row, start, stop, own, feeds.values[row], value, hours.item(at)))


def _runs(flags: Bools, marks: Bools) -> tuple[Ints, Ints, Ints]:
    """Each run's row, its start and stop, and how many marks it holds. No row begins with a flag."""
    runs, steps = runs_of(flags.ravel()), flags.shape[1]
    rows, before = runs[:, 0] // steps, marks.ravel().nonzero()[0].searchsorted(runs)
    return rows, runs - steps * rows[:, None], before[:, 1] - before[:, 0]


@dataclass(frozen=True)
class _Run:
    feeds: Feeds
    row: int
    start: int
    stop: int
    every: Ints  # the series' runs, this one among them
    series: Floats
    value: float
    hours: float

    @cached_property
    def other_values(self) -> Floats:
        return present(np.concatenate([self.series[: self.start], self.series[self.stop :]]))

    @cached_property
    def other_runs(self) -> Ints:
        return np.asarray(self.every[self.every[:, 0] != self.start])

    @cached_property
    def hours_before(self) -> float:
        """That the series has sat at this value in other runs."""
        alike = self.other_runs[self.series[self.other_runs[:, 0]] == self.value]
        return float(np.diff(alike).sum() / self.feeds.per_hour)

    @property
    def before(self) -> float:
        """The size of the series in the hour before, as a share of its usual size."""
        before = np.abs(present(self.series[: self.start])[-self.feeds.per_hour :])
        return float(before.max(initial=0) / (quantile(abs(self.other_values), 0.75) + TINY))

    @cached_property
    def edge(self) -> float:
        return _EDGE * (quantile(self.other_values, 0.99) - quantile(self.other_values, 0.01))

    @property
    def is_extreme(self) -> bool:
        low, high = quantile(self.other_values, 0.01), quantile(self.other_values, 0.99)
        return not low + self.edge < self.value < high - self.edge


def _judge(run: _Run) -> Iterator[Stretch]:
    feeds, row, name = run.feeds, run.row, run.feeds.names[run.row]
    # A covariate's short run of long ago hardly moves the forecast, and grid operators often send such.
    is_old = not feeds.are_prices and run.hours < min((feeds.origin - run.stop) / feeds.per_hour, _OLD_HOURS)
    if is_old or len(run.other_values) < feeds.per_day:
        return
    if (_prices_rest(run) if feeds.are_prices else _covariate_rests(run)) or _is_habit(run):
        return
    may_leap = not feeds.are_prices and name not in BOUNDED and feeds.may_leap(row)
    if run.value and not (may_leap and run.is_extreme):
        # A feed that sticks repeats its last true value, which may last several steps of a finer grid.
        own_step = round(len(run.other_values) / (int(np.count_nonzero(np.diff(run.other_values))) + 1))
        first = run.start + min(own_step, feeds.per_hour)
        yield Stretch(row, "held", first, run.stop, f"stay at {run.value:.6g}")
    elif feeds.are_prices and (run.hours < _DIP_HOURS or (run.before < _LOW and run.hours < _DAY_HOURS)):
        if run.stop == feeds.origin:
            yield Stretch(row, "zero", run.start, run.stop, "are zero", _DIP_TRUST)
    elif not run.value and (not may_leap or kind_of(name)):
        yield Stretch(row, "zero", run.start, run.stop, "are zero")
    elif not run.value and run.stop > feeds.origin:
        cause = "are zero, as never before for so long, which may be an outage"
        yield Stretch(row, "zero", run.start, run.stop, cause, trust=1)


def _at_a_bound(feeds: Feeds, row: int, value: float) -> bool:
    """A known floor or cap; a clear or a full sky, in per cent, eighths or as a share; no rain.

    A floor of zero is no excuse, since zero is also what a broken feed sends.
    """
    if (name := feeds.names[row]) in BOUNDED:
        return 90 <= value <= 100 or value in (1, 8) or (value == 0 and name != "humidity")
    return value != 0 and value in np.array(feeds.limits, np.float32)


def _is_habit(run: _Run) -> bool:
    feeds, runs = run.feeds, run.other_runs
    # Plateaus at other levels are no excuse for zeros.
    starts, stops = (runs if run.value else runs[np.abs(run.series[runs[:, 0]]) <= run.edge]).T
    marks = np.zeros(len(run.series) + 1)
    marks[starts] = stops - starts
    marks[stops] -= stops - starts
    lengths = np.sort(feeds.by_day(marks[:-1].cumsum()), axis=0)  # of the run that each step is in
    usual = feeds.around(lengths[-2 if len(lengths) > 7 else -1])  # one earlier run may have been a fault too
    habit = usual.take(np.arange(run.start, run.stop), mode="wrap").min()
    # Where plateaus are common, or this one is long over, one at any time of day is a precedent.
    is_over = feeds.origin - run.stop > feeds.per_day
    if run.value and (is_over or np.mean(changes(run.other_values, feeds.per_hour) == 0) > _OFTEN):
        habit = lengths.max()
    return bool(run.stop - run.start <= _LONGER * habit)


def _prices_rest(run: _Run) -> bool:
    """Whether the market sits at a floor, a cap or an offer of its own."""
    if run.value:
        is_known, others = run.hours_before >= _OFFER_HOURS, run.other_values
        if run.hours < _DAY_HOURS and (is_known or (run.is_extreme and len(others) > 7 * run.feeds.per_day)):
            return True
        return (is_known and run.is_extreme) or not others.min() <= run.value <= others.max()
    is_floor = run.is_extreme and np.mean(run.other_values == 0) > _ON_ZERO
    return bool(is_floor or (run.before < _NEAR_ZERO and (run.hours < _DAY_HOURS or run.is_extreme)))


def _covariate_rests(run: _Run) -> bool:
    """Whether it sits at a bound of its own, as a full cable does."""
    feeds, value = run.feeds, run.value
    if feeds.names[run.row] in BOUNDED:
        return False  # its bounds are known, and this is none of them
    if feeds.by_day(run.series == value).sum(0).max() > 0.9 * len(run.other_values) / feeds.per_day:
        # It comes here every day, as sunlight does, and that stays away only when it has faded.
        eve = quantile(run.series[max(run.start - feeds.per_day, 0) : run.start], 0.99)
        return run.hours < _HELD_HOURS or not abs(eve - value) > 2.5 * run.edge
    calm = run.hours < _HELD_HOURS and run.before < _NEAR_ZERO
    return calm or (run.is_extreme and run.hours_before >= _OFFER_HOURS)


def copied_days(feeds: Feeds) -> Iterator[Stretch]:
    same = changes(feeds.values, feeds.per_day) == 0
    telling = same & (feeds.moves != 0)  # a value that is held says nothing here
    if np.count_nonzero(telling) < _COPY_VALUES:
        return
    rows, runs, counts = _runs(same, telling)
    for row in sorted(set(rows[counts >= _COPY_VALUES].tolist())):
        yield from _copies(feeds, row, runs[rows == row], counts[rows == row])


def _copies(feeds: Feeds, row: int, runs: Ints, counts: Ints) -> Iterator[Stretch]:
    """`counts` are of each run's values that differ from the one before. A tariff has a habit of copies."""
    per_day = feeds.per_day
    long = (counts >= _COPY_VALUES) & (runs[:, 1] - runs[:, 0] >= _COPY_HOURS * feeds.per_hour)
    # Prices in whole cents a kWh match the day before by chance.
    chance = (counts[~long].sum() + 1) / (np.count_nonzero(np.abs(feeds.moves[row]) > 0) + 1)
    runs = runs[long & (chance**counts < _COPY_CHANCE)]
    lengths = np.minimum(runs[:, 1] - runs[:, 0], per_day)
    for start, stop in runs.tolist():
        earlier = len(present(feeds.values[row, :start]))
        alike = np.count_nonzero(lengths > min(stop - start, per_day) / 2) - 1
        habit = alike > (feeds.are_prices and earlier > 14 * per_day)  # one may have been a fault too
        if habit or earlier < max(2 * per_day, (stop - start) / 2):
            continue
        if feeds.are_prices or stop > feeds.origin or stop - start >= _OLD_HOURS * feeds.per_hour:
            yield Stretch(row, "repeated", start, stop, "repeat the day before")
