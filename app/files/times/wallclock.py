"""Wall-clock times to UTC, with the hints that files give about the hours when the clock changes."""

import numpy as np

from spotcast.app.files.tables.sheet import Bools, unique
from spotcast.model.data.series import DAY, Ints
from spotcast.model.data.time import check_range, to_utc, utc_offsets
from spotcast.model.errors import InputError


def starts_to_utc(
    timezone: str, local: Ints, present: Bools, flags: Bools | None, source: str
) -> tuple[Ints, Bools]:
    """The times, and which rows to keep: publishers leave an empty row for the hour that is skipped.

    `flags` marks either the second pass of the repeated hour or all of summer time.
    """
    check_range(int(local.min()), int(local.max()), source)
    first, second = (local - utc_offsets(timezone, local + shift) for shift in (-DAY, DAY))
    fits = [times + utc_offsets(timezone, times) == local for times in (first, second)]
    twice = fits[0] & fits[1] & (first != second)
    kept = present | fits[0] | fits[1]
    if flags is None or not flags.any():
        kept &= ~twice | (present[twice].any())
        first[kept] = to_utc(timezone, local[kept], source)
        return first, kept
    marks_summer = flags[~twice].any()
    times = np.where(flags != marks_summer, second, first)
    times[kept & ~twice] = to_utc(timezone, local[kept & ~twice], source)
    return times, kept


def ends_to_utc(
    timezone: str, local: Ints, step: int, present: Bools, flags: Bools | None, source: str
) -> tuple[Ints, Bools]:
    """The same for interval ends, which some publishers write on the clock of the interval's start."""
    readings, errors = [], []
    for shift in (step, 0):
        try:
            times, kept = starts_to_utc(timezone, local - shift, present, flags, source)
            readings.append((times + shift, kept))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[-1]
    # The wrong convention makes two intervals collide.
    return max(readings, key=lambda reading: len(unique(reading[0][reading[1] & present])))
