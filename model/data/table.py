"""Aligned data: a table on one grid, what the feed checks found in it, and a forecast's window of it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.markets import Market
from spotcast.model.data.series import Floats, Ints, Series
from spotcast.model.data.time import show
from spotcast.model.errors import Notice
from spotcast.model.limits import SHORT_GAP

Kind = Literal["code", "outlier", "zero", "held", "repeated", "unit", "jump", "leap"]

ADVICE = "Send null for a missing value; if these are true, set `feed_checks=false`"
_LISTED = 4  # findings in one series that a warning spells out


class Status(IntEnum):
    """Of one value."""

    SOUND = 0  # or missing
    SURPRISING = 1  # it stays, and the forecast allows for its being wrong
    FAULTY = 2  # no market does this, so it is masked


@dataclass(frozen=True)
class Finding:
    """A stretch of one series."""

    name: str
    kind: Kind
    start: int
    end: int
    cause: str  # follows "the values from ... to ..."
    trust: float = 0  # the weight of the forecast that uses these values: 0 for a fault, 1 for a mere remark

    @property
    def status(self) -> Status:
        return Status.FAULTY if not self.trust else Status.SURPRISING if self.trust < 1 else Status.SOUND

    def describe(self, timezone: str) -> str:
        return f"the values from {show(timezone, self.start)} to {show(timezone, self.end)} {self.cause}"


def describe(findings: Sequence[Finding], timezone: str) -> str:
    """Those of one series, the latest first."""
    latest = sorted(findings, key=lambda finding: -finding.end)
    parts = [f"{finding.describe(timezone)} ({_fate(finding)})" for finding in latest[:_LISTED]]
    if rest := latest[_LISTED:]:
        parts.append(f"{len(rest):,} earlier faults since {show(timezone, min(f.start for f in rest))}")
    return "; ".join(parts)


def notice(findings: Sequence[Finding], timezone: str) -> Notice:
    """The one warning about a series."""
    name, kinds = findings[0].name, {finding.kind for finding in findings}
    if all(finding.status is Status.SURPRISING for finding in findings):
        code = "surprising_values"
    elif name == "price":
        code = "prices_stuck" if kinds & {"zero", "held", "repeated"} else "feed_fault"
    else:
        code = "covariate_zero" if "zero" in kinds else "feed_fault"
    return Notice(code, f"{name}: {describe(findings, timezone)}", name, ADVICE)


def _fate(finding: Finding) -> str:
    if finding.status is Status.SURPRISING:
        return f"kept, and taken for true with a chance of {finding.trust:.0%}"
    return "masked" if finding.status is Status.FAULTY else "used"


@dataclass(frozen=True)
class Table:
    """Series on one grid. In a window, the prices stop at the origin and the covariates go on."""

    market: Market
    start: int
    step: int
    prices: Floats  # (steps,); NaN is missing, and no gap is filled yet
    names: tuple[str, ...]  # sorted
    covariates: Floats  # (names, steps)
    notices: tuple[Notice, ...] = ()  # what alignment did to the data
    findings: tuple[Finding, ...] = ()  # of the feed checks. The faulty values are NaN
    unseen: tuple[int, ...] = ()  # steps of the day, from the origin's, whose prices were all filled in

    @property
    def end(self) -> int:
        return self.start + self.step * len(self.prices)

    @property
    def origin(self) -> int:
        """Of a window: the start of the first step to forecast."""
        return self.end

    @property
    def times(self) -> Ints:
        """The start of each step that has a place for a price."""
        return np.arange(self.start, self.end, self.step)

    @property
    def priced_times(self) -> Ints:
        """The start of each step that has a price."""
        return self.times[np.isfinite(self.prices)]

    @property
    def rows(self) -> dict[str, Floats]:
        """Every series by its name."""
        return {"price": self.prices, **dict(zip(self.names, self.covariates, strict=True))}

    def series(self, name: str = "price") -> Series:
        """One row as alignment takes it."""
        return Series(name, self.times, self.rows[name], "prices", self.step, "start")

    def with_covariates(self, names: Container[str]) -> "Table":
        """The same table, with only those of its covariates that are named."""
        rows = [row for row, name in enumerate(self.names) if name in names]
        if len(rows) == len(self.names):
            return self
        return replace(self, names=tuple(self.names[row] for row in rows), covariates=self.covariates[rows])

    def checked(self, findings: Sequence[Finding]) -> "Table":
        """With these findings too, and without the values that they find faulty."""
        if not findings:
            return self
        faults = [finding for finding in findings if finding.status is Status.FAULTY]
        return replace(self.without(faults), findings=(*self.findings, *findings))

    def without(self, findings: Sequence[Finding]) -> "Table":
        """With NaN for the values that these findings are about."""
        table = replace(self, prices=self.prices.copy(), covariates=self.covariates.copy())
        rows = table.rows
        for finding in findings:
            if finding.name in rows:
                rows[finding.name][self._steps_of(finding)] = np.nan
        return table

    def findings_in(self, name: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.name == name]

    def status(self, name: str = "price") -> NDArray[np.int8]:
        """The `Status` of each of a series' values."""
        status = np.zeros(len(self.rows[name]), np.int8)
        for finding in sorted(self.findings_in(name), key=lambda finding: finding.status):
            status[self._steps_of(finding)] = finding.status
        return status

    def window(self, origin: int, history: int, horizon: int) -> "Table":
        """`history` steps before `origin` and `horizon` steps from it, with short gaps filled.

        The arrays may be views of the table, so do not write to them.
        """
        longest, at = SHORT_GAP // self.step, max((origin - self.start) // self.step, 0)
        first = max(at - history - longest - 1, 0)  # a gap at the edge is filled from just outside it
        prices = fill_gaps(self.prices[first:at], longest)
        covariates = fill_gaps(self.covariates[:, first : at + horizon + longest + 1], longest)
        filled = replace(self, start=self.start + first * self.step, prices=prices, covariates=covariates)
        return filled.unfilled(origin, history, horizon)

    def unfilled(self, origin: int, history: int, horizon: int) -> "Table":
        """The same steps as `window`, with every gap left open."""
        at = (origin - self.start) // self.step
        prices = _cut(self.prices, at - history, at)
        covariates = _cut(self.covariates, at - history, at + horizon)
        return replace(self, start=origin - history * self.step, prices=prices, covariates=covariates)

    def outcome(self, origin: int, horizon: int) -> Floats:
        """The prices that a forecast from `origin` is scored on."""
        at = (origin - self.start) // self.step
        return _cut(self.prices, at, at + horizon)

    def _steps_of(self, finding: Finding) -> slice:
        """Every step that it touches."""
        return slice(
            max(finding.start - self.start, 0) // self.step,
            max(-((self.start - finding.end) // self.step), 0),
        )


def fill_gaps(values: Floats, longest: int) -> Floats:
    """Draws a straight line over each gap of at most `longest` steps that has a value on both sides."""
    missing = np.isnan(values)
    if not np.count_nonzero(missing[..., :-1] > missing[..., 1:]):  # no value follows a missing one
        return values
    filled = values.copy()
    for row, absent in zip(np.atleast_2d(filled), np.atleast_2d(missing), strict=True):
        known = np.flatnonzero(~absent)
        if len(known) == 0 or known[-1] - known[0] < len(known):
            continue
        holes = known[0] + np.flatnonzero(absent[known[0] : known[-1]])
        following = known.searchsorted(holes)
        holes = holes[known[following] - known[following - 1] <= longest + 1]
        row[holes] = np.interp(holes, known, row[known])
    return filled


def _cut(values: Floats, first: int, last: int) -> Floats:
    length = values.shape[-1]
    if first >= 0 and last <= length:
        return values[..., first:last]
    padded = np.full((*values.shape[:-1], last - first), np.nan)
    low, high = max(first, 0), min(last, length)
    if low < high:
        padded[..., low - first : high - first] = values[..., low:high]
    return padded
