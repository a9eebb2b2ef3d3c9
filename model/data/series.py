"""A series as its source gave it, before alignment. All times are UTC epoch seconds."""

from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.duration import DAY as DAY
from spotcast.model.data.duration import FIVE_MINUTES as FIVE_MINUTES
from spotcast.model.data.duration import HOUR as HOUR
from spotcast.model.data.duration import QUARTER as QUARTER

Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Stamps = Literal["start", "end", "instant"]
Nature = Literal["price", "outturn"]


@dataclass(frozen=True)
class Series:
    name: str  # "price", or a covariate's name
    times: Ints  # in any order; may repeat
    values: Floats  # NaN is missing
    field: str  # where it came from, for error messages
    step: int | None = None  # seconds, where the source states it; otherwise read from `times`
    stamps: Stamps | None = None  # None: the default for this name
    issued_at: int | None = None  # None: observations
    nature: Nature | None = None  # of a covariate that is not known ahead


@overload
def extent(values: Ints) -> tuple[int, int]: ...
@overload
def extent(values: Floats) -> tuple[float, float]: ...
def extent(values: Ints | Floats) -> tuple[float, float]:
    """The least and the greatest, or NaN if there is one. `min` and `max` are slower on short arrays."""
    return values.item(values.argmin()), values.item(values.argmax())


def present(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def quantile(values: Floats, level: float) -> float:
    """Of the values that are present; NaN if none is. `np.nanquantile` is slower."""
    if not len(values := present(values)):
        return np.nan
    values.partition(at := int(level * len(values)))
    return values.item(at)
