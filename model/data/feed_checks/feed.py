"""The series that are being checked, and what is found in them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.kinds import KNOWN, kind_of
from spotcast.model.data.markets import Limits
from spotcast.model.data.series import DAY, HOUR, Bools, Floats, Ints
from spotcast.model.data.table import Kind, fill_gaps
from spotcast.model.limits import SHORT_GAP

_T = TypeVar("_T", bound=np.generic)

BOUNDED = ("cloud_cover", "humidity", "precipitation")  # weather that leaps to its bounds, and rests there
TINY = 1e-30  # stands in for zero in a ratio
_REGULAR = 0.8  # the correlation of one day's shape with the next, in a series that follows the clock


class Stretch(NamedTuple):
    """Steps `start` to `stop` of one series, which are faulty or surprising."""

    row: int
    kind: Kind
    start: int
    stop: int
    cause: str  # follows "the values from ... to ..."
    trust: float = 0  # see `Finding`


@dataclass(frozen=True)
class Feeds:
    """The prices alone, or covariates, over whole days. Each check sees what the earlier ones have left."""

    names: tuple[str, ...]  # bounded weather by its kind, wherever it was read
    values: Floats  # (names, steps); NaN is missing. Single precision hides the rounding of averages
    step: int
    origin: int  # the step at which the forecast starts; far past the end for a check in hindsight
    limits: Limits  # of prices, where they are known

    @property
    def per_day(self) -> int:
        return DAY // self.step

    @property
    def per_hour(self) -> int:
        return HOUR // self.step

    @property
    def are_prices(self) -> bool:
        return self.names == ("price",)

    @cached_property
    def filled(self) -> Floats:
        """With short gaps filled, so that they hide neither a run nor a jump."""
        return fill_gaps(self.values, SHORT_GAP // self.step)

    @cached_property
    def moves(self) -> Floats:
        """From each step to the next."""
        return changes(self.filled, 1)

    @cached_property
    def days(self) -> Ints:
        """How many days each series has."""
        return np.asarray(np.isfinite(self.values[:, self.per_day // 2 :: self.per_day]).sum(axis=1))

    @cached_property
    def levels(self) -> Floats:
        """The log of each day's fourth highest hour, which no spike or night moves: (names, days)."""
        falling = np.copysign(self.by_day(self.values)[..., :: self.per_hour], -1)
        falling.sort()
        sizes = -falling[..., 3]
        sizes[(sizes <= TINY) | np.isnan(falling[..., 11])] = np.nan  # half a day is needed
        return np.asarray(np.log(sizes))

    def by_day(self, steps: NDArray[_T]) -> NDArray[_T]:
        return steps.reshape(*steps.shape[:-1], steps.shape[-1] // self.per_day, self.per_day)

    def around(self, by_time_of_day: Floats) -> Floats:
        """The largest value within an hour of each time of day, which also covers a change of the clocks."""
        largest: Floats = np.maximum.reduce(by_time_of_day.take(_neighbours(self.per_hour), axis=-1), axis=-2)
        return largest

    def may_leap(self, row: int) -> bool:
        """Whether a covariate may truly leap and stay there, as an outage or a fuel price does.

        Weather and the grid's totals cannot, nor can anything else that follows the clock as closely as load.
        """
        if (name := self.names[row]) in KNOWN:
            return name in BOUNDED
        days = self.by_day(self.values[row])[: self.origin // self.per_day]
        days = days[~np.isnan(days).any(axis=1)]
        if len(days) < 2 or (not kind_of(name) and days.min() < np.median(days) / 4):
            return True  # what lies near zero may be an outage, whatever its rhythm
        shapes = days - days.mean(axis=1, keepdims=True)
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + TINY
        return float(np.median(np.vecdot(shapes[1:], shapes[:-1]))) < _REGULAR


def changes(values: Floats, lag: int) -> Floats:
    """Each value less the one `lag` steps before; NaN where there is none."""
    differences = np.empty_like(values)
    differences[..., :lag] = np.nan
    np.subtract(values[..., lag:], values[..., :-lag], out=differences[..., lag:])
    return differences


def runs_of(flags: Bools) -> NDArray[np.intp]:
    """The start and stop of each run of True: (runs, 2)."""
    padded = np.zeros(len(flags) + 2, dtype=bool)
    padded[1:-1] = flags
    edges: NDArray[np.intp] = (padded[1:] != padded[:-1]).nonzero()[0]
    return edges.reshape(-1, 2)


@lru_cache
def _neighbours(per_hour: int) -> NDArray[np.intp]:
    return (np.arange(24 * per_hour) + np.arange(-per_hour, per_hour + 1)[:, None]) % (24 * per_hour)
