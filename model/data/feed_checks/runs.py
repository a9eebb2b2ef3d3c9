"""Feeds that repeat themselves: zeros, a held value, or the day before again.

Real series repeat too: solar at night, prices at a floor, tariffs. So a run is a fault only if the series
has no habit of it at that time of day.
"""

from collections.abc import Iterator

import numpy as np

from spotcast.model.data.feed_checks.feed import (
    BOUNDED,
    Bools,
    Fault,
    Feeds,
    changes,
    present,
    quantile,
    stretches,
)
from spotcast.model.data.series import Floats, Ints

_SURPRISE = 11.0  # minus the log of a run's chance, were its steps independent
_LONGER = 2.2  # than the series' other runs at that time of day


def held_values(feeds: Feeds) -> Iterator[Fault]:
    same, per_day = feeds.moves == 0, feeds.per_day
    runs, hours = stretches(same.ravel()), 20 if feeds.are_prices else 36
    lengths = runs[:, 1] - runs[:, 0]
    # Most runs are too short for their age to be worth a look.
    young = runs[:, 1] % same.shape[1] >= feeds.origin - 3 * lengths - 3
    young |= runs[:, 1] % same.shape[1] == 0
    for first, last in runs[(lengths > 1) & (young | (lengths + 1 >= hours * feeds.per_hour))].tolist():
        row, start = divmod(first - 1, same.shape[1])
        stop = start + 1 + last - first
        if not feeds.matters(start, stop, hours):
            continue
        if feeds.are_prices and _under_the_floor(feeds, start, stop):
            yield Fault(row, "zero", start, stop, "are zero")
            continue
        if _as_on_the_eve(same[row], start, stop, feeds):
            continue
        # The chance of a repeat at each time of day comes from the other days.
        days, others = feeds.days[row] + 1, feeds.by_day(same[row]).sum(0).clip(1) - 1
        surprises = np.log(days / (others + days / 200 + 0.05)).clip(0)
        surprise = float(surprises.take(np.arange(start + 1, stop), mode="wrap").sum())
        if surprise > _SURPRISE / 3 and (fault := _judge_run(feeds, row, same[row], start, stop, surprise)):
            yield fault


def _under_the_floor(feeds: Feeds, start: int, stop: int) -> bool:
    """Zeros, in a market that has come nowhere near zero. Its habit of other runs is no excuse for them."""
    prices = feeds.values[0]
    if prices[start] or stop - start < 3 * feeds.per_hour:
        return False
    others = present(np.delete(prices, slice(start, stop)))
    return len(others) > max(7 * feeds.per_day, stop - start) and others.min() > quantile(others, 0.5) / 12


def _as_on_the_eve(same: Bools, start: int, stop: int, feeds: Feeds) -> bool:
    eve = same[max(start + 1 - feeds.per_day, 0) : max(stop - feeds.per_day, 0)]
    return stop - start < feeds.per_day and np.count_nonzero(eve) > 0.75 * (stop - start - 1)


def _judge_run(feeds: Feeds, row: int, same: Bools, start: int, stop: int, surprise: float) -> Fault | None:
    values, per_day = feeds.values[row], feeds.per_day
    value, length = float(values[start]), stop - start
    others = np.concatenate([values[:start], values[stop:]])
    if len(present(others)) < per_day:
        return None
    leap = _leap(values, start, stop, feeds.per_hour)
    moves = present(np.abs(changes(others, feeds.per_hour)))
    rarity = (np.count_nonzero(moves >= leap) + 1) / (len(moves) + 1)
    abrupt = bool(rarity < 0.05)
    if surprise - abrupt * np.log(rarity) < _SURPRISE:
        return None
    shortest = 1 if feeds.are_prices else 6  # hours: a feed may turn to a coarser step
    if length <= shortest * feeds.per_hour and not abrupt:
        return None

    runs = stretches(same)
    runs[:, 0] -= 1
    runs = runs[runs[:, 0] != start]
    if length <= _LONGER * _habit(feeds, runs, start, stop):
        return None
    longest = int((runs[:, 1] - runs[:, 0]).max(initial=0))
    sticky = np.count_nonzero(moves == 0) > len(moves) / 5
    if value and not abrupt and (sticky or feeds.origin - stop > 3 * length) and length < 2.5 * longest:
        return None
    visits = int(np.count_nonzero(values[runs[:, 0]] == value))
    at_rest = _prices_rest if feeds.are_prices else _covariate_rests
    if at_rest(feeds, row, start, stop, present(others), visits, abrupt):
        return None

    if (
        not feeds.are_prices
        and feeds.names[row] not in BOUNDED
        and feeds.may_leap(row)
        and (leap or not value)
    ):
        if value:
            return None
        if not feeds.is_measured(row):
            cause = "are zero, as they never were for so long; they are used, since that may be an outage"
            return Fault(row, "zero", start, stop, cause, values[start:stop]) if stop > feeds.origin else None
    if not value:
        return Fault(row, "zero", _with_edge(values, start, abrupt), stop, "are zero")
    # A feed that sticks repeats its last true value, which on a finer grid than its own lasts several steps.
    own_step = min(round(len(moves) / (np.count_nonzero(present(changes(others, 1))) + 1)), feeds.per_hour)
    first = _with_edge(values, start, abrupt) if abrupt else start + max(own_step, 1)
    return Fault(row, "held", first, stop, f"stay at {value:.6g}")


def _leap(values: Floats, start: int, stop: int, per_hour: int) -> float:
    """How far the run lies from the last value before it."""
    before = present(values[:start])[-per_hour:]
    beside = before if len(before) else present(values[stop:])[:1]
    return float(np.abs(beside - values[start]).max())


def _habit(feeds: Feeds, runs: Ints, start: int, stop: int) -> float:
    """How long the other runs last, at that time of day within this one at which they are shortest."""
    lengths = runs[:, 1] - runs[:, 0]
    marks = np.zeros(feeds.values.shape[1] + 1)
    marks[runs[:, 0]] = lengths
    marks[runs[:, 1]] -= lengths
    ordered = np.sort(feeds.by_day(marks[:-1].cumsum()), axis=0)
    # One earlier run may have been a fault too.
    usual = feeds.around(ordered[-2 if len(ordered) > 7 else -1])
    return float(usual[np.arange(start, min(stop, start + feeds.per_day)) % feeds.per_day].min())


def _prices_rest(
    feeds: Feeds, row: int, start: int, stop: int, others: Floats, visits: int, abrupt: bool
) -> bool:
    """Whether the market sits at a floor, a cap or an offer of its own. `visits` are its other runs there."""
    prices = feeds.values[row]
    value, low, high = prices[start], quantile(others, 0.01), quantile(others, 0.99)
    near = (high - low) / 50
    extreme = not low + near < value < high - near
    share = np.mean(np.abs(others - value) <= (near / 4 if extreme else 0))
    within = low - 3 * (high - low) < value < high + 3 * (high - low)
    if (
        visits > 1
        and within
        and (
            extreme or (share > 0.02 and stop - start < feeds.per_day) if value else extreme and share > 0.08
        )
    ):
        return True
    # Where whole days are flat, a new level may last for months.
    days = feeds.by_day(prices[: start - start % feeds.per_day])
    flat = np.ptp(days, axis=1) <= near
    if extreme and np.count_nonzero(flat) > (0 if stop - start > len(others) else max(2, len(days) / 10)):
        return True
    # It slides onto a floor or a cap for the first time.
    record = len(others) > 7 * feeds.per_day and not others.min() < value < others.max()
    if record and not abrupt if value else extreme and _leap(prices, start, stop, feeds.per_hour) < 2 * near:
        return True
    # Prices near zero are common at noon or at night, and unheard of in the evening.
    close = np.abs(prices - value) <= 4 * near
    close[start:stop] = False
    days = feeds.around(feeds.by_day(close).sum(0))[np.arange(start, stop) % feeds.per_day]
    return bool(not value and visits > 2 and days.min() > 3 + len(others) / feeds.per_day / 12)


def _covariate_rests(
    feeds: Feeds, row: int, start: int, stop: int, others: Floats, visits: int, abrupt: bool
) -> bool:
    """Whether it sits at a bound of its own, as a clear sky or a full cable does."""
    values, per_day = feeds.values[row], feeds.per_day
    value, low, high = values[start], quantile(others, 0.01), quantile(others, 0.99)
    if feeds.names[row] in BOUNDED:
        return bool(90 <= value <= 100 or (value == 0 and feeds.names[row] != "humidity"))
    if feeds.by_day(values == value).sum(0).max() > 0.9 * len(others) / per_day:
        # It comes here every day, so it is sunlight, which stays away only when it has faded.
        return not abs(quantile(values[max(start - per_day, 0) : start], 0.99) - value) > (high - low) / 20
    return visits > 1 and not low + (high - low) / 50 < value < high - (high - low) / 50


def _with_edge(values: Floats, start: int, abrupt: bool) -> int:
    """The start of a run, or the step before if that is a mean of true and faulty values."""
    if not abrupt or start < 2:
        return start
    share = (values[start - 1] - values[start - 2]) / (values[start] - values[start - 2] or np.nan)
    return start - 1 if 0.3 < share < 0.7 else start


def repeated_days(feeds: Feeds) -> Iterator[Fault]:
    per_day, shortest = feeds.per_day, 6 * feeds.per_hour
    same = changes(feeds.values, per_day) == 0
    telling = same & (feeds.moves != 0)  # a value that is held says nothing here
    in_a_row = telling[:, feeds.per_hour :] & telling[:, : -feeds.per_hour]
    if np.count_nonzero(in_a_row) < 3:
        return
    for row in np.flatnonzero(in_a_row.sum(axis=1) >= 3).tolist():
        runs = stretches(same[row])
        count = np.concatenate([[0], telling[row].cumsum()])
        counts = count[runs[:, 1]] - count[runs[:, 0]]
        long = (counts >= 4) & (runs[:, 1] - runs[:, 0] >= shortest)
        runs, counts = runs[long], counts[long]
        lengths = np.minimum(runs[:, 1] - runs[:, 0], per_day)
        for (start, stop), count, length in zip(
            runs.tolist(), counts.tolist(), lengths.tolist(), strict=True
        ):
            earlier = len(present(feeds.values[row, :start]))
            alike = np.count_nonzero(lengths > length / 2) - 1
            if count < 6 or earlier < max(2 * per_day, (stop - start) / 2):
                continue
            if not feeds.are_prices and stop <= feeds.origin and stop - start < 60 * feeds.per_hour:
                continue  # grid operators often publish a day's forecast twice
            if alike <= (feeds.are_prices and earlier > 14 * per_day) and feeds.matters(start, stop, 20):
                yield Fault(row, "repeated", start, stop, "repeat the day before")
