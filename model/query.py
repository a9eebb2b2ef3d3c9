"""What is asked of the forecaster, and what it answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spotcast.model.daily import Day, summarise
from spotcast.model.data.duration import format_step, parse_duration
from spotcast.model.data.kinds import canonical, group_of
from spotcast.model.data.markets import Market
from spotcast.model.data.plan import Usage
from spotcast.model.data.series import DAY, Floats, Ints, Series
from spotcast.model.data.table import Finding
from spotcast.model.data.time import add_days, end_of_day
from spotcast.model.distribution import FINE_LEVELS, QUANTILES, Levels, chance_below
from spotcast.model.errors import InputError, Notice
from spotcast.model.features.limits import Limit
from spotcast.model.options import MAX_SCENARIOS, Details
from spotcast.model.paths import Dependence


@dataclass(frozen=True, eq=False)  # it holds arrays, so each is equal only to itself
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
    five_minutes: bool = False  # otherwise prices at that step or less give quarter-hours
    findings: Sequence[Finding] | None = None  # where the prices have been checked already
    quantiles: Levels = QUANTILES  # that the answer shows
    id: str | None = None  # the caller's name for the series
    recorded: bool = False  # the answer comes with an entry for the record
    details: Details = field(default_factory=Details)
    notices: Sequence[Notice] = ()  # of how it was read, for the answer to repeat

    @property
    def day_ahead(self) -> str | None:
        """The name of the covariate that is the day-ahead price."""
        return next((canonical(s.name) for s in self.covariates if group_of(s.name) == "day_ahead"), None)

    @property
    def levels(self) -> Levels:
        """Those that are forecast. Pictures and the median need the usual ones too."""
        needed = FINE_LEVELS if self.details.asked or self.day_ahead else QUANTILES
        return tuple(sorted({*needed, *self.quantiles}))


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
    details: Details = field(default_factory=Details)  # the query's
    dependence: Dependence | None = None  # where they need paths
    limits: dict[str, Limit] = field(default_factory=dict)  # the "floor" and "cap" that were applied
    above_day_ahead: Floats | None = None  # each step's chance. A unit or a tariff moves both prices alike

    @property
    def edges(self) -> Ints:
        """The start of each step, and the end of the last."""
        return self.origin + self.step * np.arange(len(self.values) + 1)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.market.name or self.market.timezone, self.unit, self.model]))

    @property
    def median(self) -> Floats:
        return self.quantile(0.5)

    @property
    def mean(self) -> Floats:
        return self.values[:, -1]

    def quantile(self, level: float) -> Floats:
        return self.values[:, self.levels.index(level)]

    # These follow from `values`, so they hold at whatever step and in whatever unit those have been put.
    @cached_property
    def below(self) -> dict[float, Floats]:
        """For each threshold, each step's chance of a price under it, to four decimals."""
        return {
            # A price on the threshold is not under it, even if a conversion has left it a hair lower.
            price: chance_below(self._fine, FINE_LEVELS, price - 1e-12 * abs(price)).round(4)
            for price in self.details.thresholds
        }

    @cached_property
    def scenarios(self) -> Floats:
        """(scenarios, horizon)."""
        if not self.details.scenarios:
            return np.empty((0, len(self.values)))
        return self._paths(self.details.scenarios, self.details.seed)

    @cached_property
    def daily(self) -> list[Day]:
        """From paths of its own, so that it is the same whichever scenarios were asked for."""
        if not self.details.daily:
            return []
        drawn = self._paths(MAX_SCENARIOS, 0)
        return summarise(self.market, self.edges, drawn, self.mean, self.shown, self.details.peak)

    @cached_property
    def _fine(self) -> Floats:
        return self.values[:, np.searchsorted(self.levels, FINE_LEVELS)]

    def _paths(self, count: int, seed: int) -> Floats:
        assert self.dependence is not None
        return self.dependence.paths(self.edges[:-1], self._fine, count, seed)


def horizon_steps(
    horizon: int | str,
    step: int,
    most: int,
    origin: int | None = None,
    timezone: str = "UTC",
    field: str = "horizon",
) -> int:
    """The steps in a count or a duration. From an `origin` days are local; without one, 24 hours."""
    text = str(horizon)
    if re.fullmatch(r"-?\d{1,9}", text):
        steps = int(text)
    else:
        days, seconds = parse_duration(text, field)
        seconds += _local_days(timezone, origin, days) if days and origin is not None else days * DAY
        steps, rest = divmod(seconds, step)
        if rest:
            raise InputError(field, f"{text} is not a whole number of {format_step(step)} steps")
    if not 0 < steps <= most:
        expected = f"1 to {most} steps of {format_step(step)} ({most * step / DAY:.3g} days)"
        raise InputError(field, f"expected {expected}, found {steps}")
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
