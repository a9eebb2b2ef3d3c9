"""Time alignment: prices and covariates, each on its own clock, onto one grid. See docs/alignment.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd

import numpy as np

from spotcast.model.data.blocks import CheckedBlock, combine, read_blocks
from spotcast.model.data.duration import format_step
from spotcast.model.data.feed_checks import without_codes
from spotcast.model.data.kinds import canonical
from spotcast.model.data.markets import Market
from spotcast.model.data.segments import Segments, average
from spotcast.model.data.series import DAY, FIVE_MINUTES, HOUR, QUARTER, Series, extent
from spotcast.model.data.table import ADVICE, Finding, Status, Table, describe
from spotcast.model.data.time import check_range, show, utc_offsets
from spotcast.model.errors import InputError, Notice, quote
from spotcast.model.limits import MAX_COVARIATES, MAX_NAME, MAX_YEARS
from spotcast.model.sharing import shared

_PRICE_STEPS = {60 * minutes for minutes in (1, 5, 10, 15, 20, 30, 60)}


@dataclass(frozen=True)
class Prices:
    """A market's checked prices, not yet on a grid."""

    market: Market
    segments: Segments
    step: int  # of the latest price
    end: int  # of the latest price, even if it is faulty
    findings: tuple[Finding, ...] = ()  # of the feed checks. The faulty prices are not among the segments
    shortest: int = QUARTER  # the step at which shorter ones are forecast

    def checked(self, findings: Sequence[Finding]) -> "Prices":
        """With these findings too, and without the prices that they find faulty."""
        if not findings:
            return self
        starts, sound = self.segments.starts, np.ones(len(self.segments.starts), bool)
        for fault in (finding for finding in findings if finding.status is Status.FAULTY):
            sound[starts.searchsorted(fault.start) : starts.searchsorted(fault.end)] = False
        if not sound.any():
            cause = describe(findings, self.market.timezone)
            raise InputError("prices", f"{cause}, and there are no others. {ADVICE}")
        return replace(self, segments=self.segments.take(sound), findings=(*self.findings, *findings))

    def without_codes(self) -> "Prices":
        series = Series("price", self.segments.starts, self.segments.values, "prices")
        return self.checked(without_codes(self.market, [series])[1])

    def at_five_minutes(self) -> "Prices":
        if self.step > FIVE_MINUTES:
            found = f"these are {self.step // 60} minutes apart"
            raise InputError(
                "step", f"a five-minute forecast needs prices at five minutes or less, but {found}"
            )
        return replace(self, shortest=FIVE_MINUTES)

    @property
    def model_step(self) -> int:
        return HOUR if self.step == HOUR else self.shortest

    @property
    def answer_step(self) -> int:
        """Half-hours are forecast as quarter-hours, and averaged."""
        return self.step if self.step == HOUR // 2 else self.model_step

    def floor(self, time: int, step: int) -> int:
        """The last edge, up to `time`, of the grid of `step`: the prices' own, or the local clock's."""
        if step <= self.step:
            return time - (time - self.end) % step
        return time - (time + int(utc_offsets(self.market.timezone, self.segments.ends[-1:])[0])) % step

    def check_origin(self, origin: int, step: int) -> None:
        if (edge := self.floor(origin, step)) != origin:
            given, before, after = (show(self.market.timezone, at) for at in (origin, edge, edge + step))
            cause = f"{given} is not the start of a {format_step(step)} step"
            raise InputError("origin", f"{cause}; the nearest are {before} and {after}")


def align(
    market: Market,
    prices: Sequence[Series],
    covariates: Sequence[Series],
    step: int | None = None,
    feed_checks: bool = False,
) -> Table:
    """Everything on one grid, from the first price to the last value of any series. No gap is filled.

    With `feed_checks`, codes for a missing value are taken out first.
    """
    known = read_prices(market, prices)
    known, step = known.without_codes() if feed_checks else known, step or known.step
    named, codes = read_covariates(known, covariates, step, feed_checks)
    return tabulate(known, named, step, codes=codes)


def read_prices(market: Market, prices: Sequence[Series], origin: int | None = None) -> Prices:
    """Prices from `origin` on are dropped before anything is read from them, their step included."""
    if origin is not None:
        prices = [_before(series, origin) for series in prices]
    _check_times(prices)
    # A block too short to show its step takes that of the longest.
    blocks: list[CheckedBlock] = []
    for series in sorted(prices, key=lambda series: -len(series.times)):
        (block,) = read_blocks(market.timezone, [series], _latest_step(blocks[0]) if blocks else HOUR)
        if len(block.segments.starts):
            blocks.append(_checked_prices(market.timezone, block))
    if not blocks:
        before = "" if origin is None else f" before the origin, {show(market.timezone, origin)}"
        raise InputError("prices", f"too little history: there is no price{before}; two days are needed")
    latest = max(blocks, key=lambda block: (block.segments.ends[-1], -_latest_step(block)))
    segments = combine(market.timezone, blocks, HOUR)
    return Prices(market, segments, _latest_step(latest), int(segments.ends[-1]))


def read_covariates(
    prices: Prices, given: Sequence[Series], step: int, feed_checks: bool = False
) -> tuple[dict[str, Segments], list[Finding]]:
    """Each covariate that has a value, by name in sorted order, for a grid of `step`; and the codes for a
    missing value that `feed_checks` took out of them."""
    span = int(prices.segments.starts[0]), prices.end
    return _read_covariates(list(given), prices.market, span, prices.step, step, feed_checks)


@shared
def _read_covariates(
    given: list[Series], market: Market, span: tuple[int, int], fallback: int, step: int, feed_checks: bool
) -> tuple[dict[str, Segments], list[Finding]]:
    given = [replace(series, values=np.array(series.values)) for series in given]  # they may be a frame's
    given, codes = without_codes(market, given) if feed_checks else (given, [])
    _check_times(given, *span)
    named: dict[str, list[CheckedBlock]] = {}
    for block in read_blocks(market.timezone, given, fallback):
        name = _covariate_name(block.source)
        if len(block.segments.starts):
            named.setdefault(name, []).append(block)
        if len(named) > MAX_COVARIATES:
            raise InputError("covariates", f"more than {MAX_COVARIATES} names, which is the limit")
    return {name: combine(market.timezone, named[name], step) for name in sorted(named)}, codes


def tabulate(
    prices: Prices,
    covariates: dict[str, Segments],
    step: int,
    within: tuple[int, int] | None = None,
    codes: Sequence[Finding] = (),
) -> Table:
    """Averages every series over each step of the grid. `within` bounds the table's times.

    `codes` are those that were taken out of the covariates.
    """
    start = int(prices.segments.starts[0])
    end = max([prices.end, *(int(segments.ends[-1]) for segments in covariates.values())])
    if within:
        start, end = max(start, within[0]), min(end, within[1])
    start, end = prices.floor(start, step), prices.floor(end, step)
    rows = np.full((1 + len(covariates), max(end - start, 0) // step), np.nan)
    notices = []
    for row, (name, segments) in zip(rows, {"price": prices.segments, **covariates}.items(), strict=True):
        if partial := average(segments, start, step, row):
            message = (
                f"{name}: in {partial} of the steps, the mean is of data that covers only part of the step"
            )
            notices.append(Notice("partial_steps", message))
    return Table(
        prices.market,
        start,
        step,
        rows[0],
        tuple(covariates),
        rows[1:],
        tuple(notices),
        (*prices.findings, *codes),
    )


def _before(series: Series, origin: int) -> Series:
    # A stamp may be a second off its minute.
    kept = series.times <= origin + 1 if series.stamps == "end" else series.times < origin - 1
    return replace(series, times=series.times[kept], values=series.values[kept])


def _latest_step(block: CheckedBlock) -> int:
    return int(block.segments.ends[-1] - block.segments.starts[-1])


def _checked_prices(timezone: str, block: CheckedBlock) -> CheckedBlock:
    series, (starts, ends, values, slopes) = block.source, block.segments
    if block.instant:
        raise InputError(series.field, "a price holds for an interval: stamps must be start or end")
    steps = ends - starts
    shortest, longest = extent(steps)
    if longest > HOUR:
        coarse = steps > HOUR
        if 2 * np.count_nonzero(coarse) >= len(steps):
            raise InputError(
                series.field,
                f"prices are {steps[coarse].min() / HOUR:g} hours apart; expected a step of an hour or less",
            )
        # Among finer prices, a stretch of sparse ones has gaps rather than a longer step.
        steps = np.minimum(steps, HOUR)
        starts, ends = (ends - steps, ends) if series.stamps == "end" else (starts, starts + steps)
    for step in [shortest] if shortest == longest else np.unique(steps).tolist():
        odd = steps == step
        if step in _PRICE_STEPS:
            odd &= starts % gcd(step, QUARTER) != 0
        if odd[at := odd.argmax()]:
            raise InputError(
                series.field,
                f"the price from {show(timezone, starts[at])} to {show(timezone, ends[at])} is off the grid; "
                "expected steps such as 5, 15, 30 or 60 minutes, in line with the clock"
                + ". If each time is a step's last second, give `stamps=end`"
                * int(starts[at] % 60 == 59),
            )
    return CheckedBlock(series, block.rank, block.instant, Segments(starts, ends, values, slopes))


def _covariate_name(series: Series) -> str:
    name = canonical(series.name)
    if name == "price":
        raise InputError(
            series.field,
            f"{quote(series.name)} names the series to forecast. "
            "If this is another market's price, give it another name, such as price_fr",
        )
    if not name.strip() or len(name) > MAX_NAME:
        raise InputError(series.field, f"a covariate's name must have 1 to {MAX_NAME} characters")
    return name


def _check_times(blocks: Sequence[Series], *known: int) -> None:
    checked = None  # the names of one block share their stamps
    for series in blocks:
        if len(series.times) != len(series.values):
            raise InputError(series.field, f"{len(series.values)} values for {len(series.times)} times")
        if len(series.times) and series.times is not checked:
            first, last = extent(checked := series.times)
            check_range(first, last, series.field)
            known = min((first, *known)), max((last, *known))
            if known[1] - known[0] > MAX_YEARS * 365.25 * DAY:
                span = f"{show('UTC', known[0])[:10]} to {show('UTC', known[1])[:10]}"
                raise InputError(series.field, f"the data spans {span}; the limit is {MAX_YEARS} years")
