"""What is asked of the forecaster, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spotcast.model.data.markets import Market
from spotcast.model.data.series import Floats, Ints, Series
from spotcast.model.errors import Notice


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


@dataclass(frozen=True)
class Usage:
    """Steps of one series that the model read, in the answer's step."""

    used: int
    filled: int
    masked: int


@dataclass(frozen=True)
class Forecast:
    model: str
    market: Market
    origin: int
    step: int
    unit: str | None
    values: Floats  # (horizon, 8): the quantiles in order, then the mean
    inputs: dict[str, Usage]
    warnings: list[Notice]

    @property
    def edges(self) -> Ints:
        """The start of each step, and the end of the last."""
        return self.origin + self.step * np.arange(len(self.values) + 1)
