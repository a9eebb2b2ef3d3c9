"""Aligned data: a table on one grid, and the window of it that one forecast may see."""

from dataclasses import dataclass

import numpy as np

from model.markets import Market
from model.series import Floats


@dataclass(frozen=True)
class Window:
    market: Market
    origin: int  # start of the first step to forecast
    step: int
    prices: Floats  # (history,), up to the origin; NaN is masked
    names: tuple[str, ...]  # sorted
    covariates: Floats  # (names, history + horizon); NaN is masked


@dataclass(frozen=True)
class Table:
    market: Market
    start: int
    step: int
    prices: Floats  # (steps,); NaN is missing, and no gap is filled yet
    names: tuple[str, ...]  # sorted
    covariates: Floats  # (names, steps)

    @property
    def end(self) -> int:
        return self.start + self.step * len(self.prices)

    def window(self, origin: int, history: int, horizon: int) -> Window:
        """`history` steps before `origin` and `horizon` steps from it, masked where the table has none."""
        at = (origin - self.start) // self.step
        prices = _cut(self.prices, at - history, at)
        covariates = _cut(self.covariates, at - history, at + horizon)
        return Window(self.market, origin, self.step, prices, self.names, covariates)

    def outcome(self, origin: int, horizon: int) -> Floats:
        """The prices that a forecast from `origin` is scored on."""
        at = (origin - self.start) // self.step
        return _cut(self.prices, at, at + horizon)


def _cut(values: Floats, first: int, last: int) -> Floats:
    length = values.shape[-1]
    if first >= 0 and last <= length:
        return values[..., first:last]
    padded = np.full((*values.shape[:-1], last - first), np.nan)
    low, high = max(first, 0), min(last, length)
    if low < high:
        padded[..., low - first : high - first] = values[..., low:high]
    return padded
