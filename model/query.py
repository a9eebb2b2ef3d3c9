"""What is asked of the forecaster, and what it answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spotcast.model.data.duration import format_step, parse_duration
from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY, Floats, Ints, Series
from spotcast.model.data.time import add_days, end_of_day
from spotcast.model.distribution import QUANTILES, Levels
from spotcast.model.errors import InputError, Notice


@dataclass(frozen=True)
class Query:
    market: Market
    prices: Sequence[Series]
    covariates: Sequence[Series]
    horizon: int | str = 24  # steps of the answer, or an ISO 8601 duration
    origin: int | None = None  # None: right after the last price
    as_of: int | None = None  # forecast runs issued later are ignored
    unit: str | None = None
    model: str | None = None  # a bundle's folder, name or id
    # Refuse any covariate that misses the window. A file's columns were not chosen one by one, so
    # otherwise it is an error only when they all miss.
    strict: bool = False
    feed_checks: bool = True  # False takes the values as sent
    quantiles: Levels = QUANTILES  # that the answer shows
    id: str | None = None  # the caller's name for the series

    @property
    def levels(self) -> Levels:
        """Those that are forecast. Pictures and the median need the usual ones too."""
        return tuple(sorted({*QUANTILES, *self.quantiles}))


@dataclass(frozen=True)
class Usage:
    """Steps of one series that the model read, in the answer's step."""

    used: int = field(metadata={"description": "Steps with a value from the request."})
    filled: int = field(metadata={"description": "Steps in short gaps, filled by interpolation."})
    masked: int = field(metadata={"description": "Steps without a sound value, from the first price on."})


@dataclass(frozen=True)
class Forecast:
    model: str
    market: Market
    origin: int
    step: int
    unit: str | None
    levels: Levels  # of the quantiles, rising; 0.5 is one of them
    values: Floats  # (horizon, levels + 1): the quantiles, then the mean
    inputs: dict[str, Usage]
    warnings: list[Notice]
    id: str | None = None  # the query's
    shown: Levels = QUANTILES  # those of `levels` that were asked for

    @property
    def edges(self) -> Ints:
        """The start of each step, and the end of the last."""
        return self.origin + self.step * np.arange(len(self.values) + 1)

    @property
    def median(self) -> Floats:
        return self.quantile(0.5)

    @property
    def mean(self) -> Floats:
        return self.values[:, -1]

    def quantile(self, level: float) -> Floats:
        return self.values[:, self.levels.index(level)]


def horizon_steps(
    horizon: int | str, step: int, most: int, origin: int | None = None, timezone: str = "UTC"
) -> int:
    """The steps in a count or a duration. From an `origin` days are local; without one, 24 hours."""
    text = str(horizon)
    if re.fullmatch(r"-?\d{1,9}", text):
        steps = int(text)
    else:
        days, seconds = parse_duration(text, "horizon")
        seconds += _local_days(timezone, origin, days) if days and origin is not None else days * DAY
        steps, rest = divmod(seconds, step)
        if rest:
            raise InputError("horizon", f"{text} is not a whole number of {format_step(step)} steps")
    if not 0 < steps <= most:
        expected = f"1 to {most} steps of {format_step(step)} ({most * step / DAY:.3g} days)"
        raise InputError("horizon", f"expected {expected}, found {steps}")
    return steps


def average_steps(values: Floats, parts: int, axis: int = 0) -> Floats:
    """The mean of each run of `parts` steps along `axis`."""
    if parts == 1:
        return values
    shape = values.shape
    runs = values.reshape(*shape[:axis], shape[axis] // parts, parts, *shape[axis + 1 :])
    return np.asarray(runs.mean(axis=axis + 1))


def _local_days(timezone: str, origin: int, days: int) -> int:
    """In seconds. A day's start leads to a day's start, which is 01:00 where the clock skips midnight."""
    if end_of_day(timezone, origin - 1) == origin:
        return end_of_day(timezone, origin + days * DAY - DAY // 2) - origin
    return int(add_days(timezone, np.array([origin]), days)[0]) - origin
