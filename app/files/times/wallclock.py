"""Wall-clock times and numbered periods of a day to UTC, also on the days when the clock changes."""

import re
from typing import NamedTuple

import numpy as np

from spotcast.app.files.tables.sheet import Column, factorize, groups, unique
from spotcast.app.files.vocabulary import tidy
from spotcast.model.data.series import DAY, HOUR, Bools, Floats, Ints, extent
from spotcast.model.data.time import Zone, check_range, first_reading, to_utc, utc_candidates
from spotcast.model.errors import InputError

_NEIGHBOURS = 2
_STEPS = np.array([HOUR, 1800, 900, 300])
_LABEL = re.compile(
    r"(?:he|h|hr|hour|hour ending|period|sp|stunde|ora|hora|第|时段)?[ _]?(\d{1,3})(?:\.0+)?"
    r" ?(?:h|时|点|時|시)?([abx*]?)(?:[ _]?q([1-4]))?"
)


class Placed(NamedTuple):
    times: Ints
    kept: Bools
    skipped: Bools  # has a value in the hour that the clock skips, and is not kept
    unsure: Bools  # has a value in the hour that happens twice, and nothing says in which pass

    @classmethod
    def at(cls, times: Ints) -> "Placed":
        return cls(times, np.ones(len(times), np.bool_), *np.zeros((2, len(times)), np.bool_))

    @property
    def odd(self) -> Bools:
        return self.skipped | self.unsure

    def fill(self, rows: Ints | Bools | slice, part: "Placed") -> None:
        self.times[rows], self.kept[rows], self.skipped[rows], self.unsure[rows] = part


def place(timezone: Zone, local: Ints, step: int, present: Bools, flags: Bools | None, source: str) -> Placed:
    """`step` is 0 for starts. `flags` mark either the second pass of the repeated hour or all of summer time.

    Some publishers write an interval's end on the clock of its start. The wrong convention loses rows.
    """
    check_range(*extent(local), source)
    tried = [_place(timezone, local, shift, present, flags) for shift in dict.fromkeys((step, 0))]
    return (
        max(tried, key=lambda placed: len(unique(placed.times[placed.kept & present]))) if step else tried[0]
    )


def latest(timezone: Zone, local: Floats, offsets: Floats, source: str) -> Floats:
    """Times of issue in UTC. Where in doubt the later, so that no run counts as known before it was."""
    times = local - offsets
    if (naive := np.isnan(offsets) & ~np.isnan(local)).any():
        check_range(*extent(walls := local[naive].astype(np.int64)), source)
        (first, _), (second, fits) = utc_candidates(timezone, walls)
        times[naive] = np.where(fits, second, first)
    return times


def _place(timezone: Zone, stamps: Ints, shift: int, present: Bools, flags: Bools | None) -> Placed:
    local = stamps - shift
    (first, first_fits), (second, second_fits) = utc_candidates(timezone, local)
    times, exists = np.where(first_fits, first, second), first_fits | second_fits
    twice = first_fits & second_fits & (first != second)
    kept, unsure = exists.copy(), np.zeros(len(local), np.bool_)
    if flags is not None and flags.any():
        marks_summer = flags[~twice].any()
        times = np.where(twice & (flags != marks_summer), second, times)
        return Placed(times + shift, kept, present & ~exists, unsure)
    repeated = np.flatnonzero(twice)
    for hour in (repeated[of_day] for of_day in groups(local[repeated] // DAY) if len(of_day)):
        try:
            # The rows on either side show in which direction the file runs.
            near = np.arange(max(hour[0] - _NEIGHBOURS, 0), min(hour[-1] + _NEIGHBOURS + 1, len(local)))
            near = near[(exists[near] & ~twice[near]) | np.isin(near, hour)]
            times[hour] = to_utc(timezone, local[near], "")[np.isin(near, hour)]
        except InputError:
            unsure[hour] = present[hour]
            # An hour that is there once goes to the first pass.
            kept[hour] = present[hour] & (len(unique(local[hour][present[hour]])) == present[hour].sum())
    return Placed(times + shift, kept, present & ~exists, unsure)


def parse_period(text: str) -> tuple[float, bool]:
    if re.fullmatch(r"\d\.?\d*[eE]\+?0?\d", text):
        text = f"{float(text):g}"
    if len(text) > 30 or not (match := _LABEL.fullmatch(tidy(text).lower())):
        return np.nan, False
    number = (int(match[1]) - 1) * 4 + int(match[3]) if match[3] else int(match[1])
    return number, match[2] not in ("", "a")


def read_periods(columns: list[Column]) -> tuple[Floats, Bools]:
    """From one column, or from the hour and the interval within it.

    The numbers as written, or NaN; and which are marked as the repeated hour's second pass.
    """
    found = []
    for column in columns:
        texts, places = factorize(column.texts())
        numbers, again = np.array([parse_period(text) for text in texts], dtype=np.float64)[places].T
        found.append((numbers, again == 1))
    found.sort(key=lambda periods: -np.nanmax(periods[0]))
    (main, again), (within, _) = found[0], found[-1]
    if len(found) > 1 and np.nanmax(main) <= 25 and np.nanmax(within) in (2, 4, 12):
        main = (main - (np.nanmin(main) > 0)) * np.nanmax(within) + within
    return main, again


def period_lengths(highest: Ints) -> Ints:
    """The longest of which a day has room for so many."""
    return _STEPS[np.minimum(np.searchsorted((DAY + HOUR) // _STEPS, highest), len(_STEPS) - 1)]


def period_starts(zone: Zone, days: Ints, numbers: Ints, flags: Bools | None, source: str) -> Placed:
    """UTC starts of periods counted from 1. The highest number of a day shows how long they are."""
    dates, places = np.unique(days, return_inverse=True)
    check_range(*extent(dates * DAY), source)
    begin, end = first_reading(zone, dates * DAY), first_reading(zone, (dates + 1) * DAY)
    highest = np.zeros(len(dates), dtype=np.int64)
    np.maximum.at(highest, places, numbers)
    steps = _steps(highest, end - begin, source)
    starts: Ints = begin[places] + (numbers - 1) * steps[places]
    placed = Placed.at(starts)
    for day in np.flatnonzero(end - begin != DAY):
        rows, step = np.flatnonzero(places == day), int(steps[day])
        labels = _by_the_clock(numbers[rows], step, int(end[day] - begin[day]))
        if labels is not None:
            marked = None if flags is None else flags[rows]
            ends = dates[day] * DAY + labels * step
            part = place(zone, ends, step, labels > 0, marked, source)
            placed.fill(rows, part._replace(times=part.times - step))
    if (late := placed.kept & (starts >= end[places])).any():
        date = days[late.argmax()].astype("datetime64[D]")
        raise InputError(source, f"{date} has no period {numbers[late.argmax()]}; is the time zone right?")
    return placed


def _steps(highest: Ints, lengths: Ints, source: str) -> Ints:
    """Each day's step. It may become finer from one day on, as Europe's did, but never coarser."""
    fitting = period_lengths(highest)
    whole = (highest * fitting == DAY) | (highest * fitting == lengths)
    if not whole.any():
        cause = f"no day has all its periods (they reach {highest.max()}), so their length is unknown"
        raise InputError(source, f"{cause}. Include a whole day")
    return np.minimum.accumulate(np.minimum(fitting, fitting[whole.argmax()]))


def _by_the_clock(numbers: Ints, step: int, length: int) -> Ints | None:
    """On a day of 23 or 25 hours: the numbers if they follow the clock, None if they count from midnight."""
    if length < DAY:
        skipped = not np.isin([2 * HOUR // step, 3 * HOUR // step], numbers).all()
        return (
            numbers if numbers.max() * step > length or (skipped and numbers.max() * step < length) else None
        )
    extra = np.flatnonzero(numbers * step > DAY)
    if not len(extra):
        return numbers
    # An hour 25 that stands between two successive early hours repeats the first of them.
    at = extra[0]
    if step == HOUR and 0 < at < len(numbers) - 1 and numbers[at - 1] + 1 == numbers[at + 1] <= 4:
        return np.where(numbers * step > DAY, numbers[at - 1], numbers)
    return None
