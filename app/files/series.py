"""From chosen columns, of files or of a frame, to the series that alignment takes, and those on one grid."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from spotcast.app.files import limits, vocabulary
from spotcast.app.files.checks import check_clocks
from spotcast.app.files.columns.candidates import Candidate
from spotcast.app.files.options import TIME_ADVICE, ReadOptions
from spotcast.app.files.tables.sheet import unique
from spotcast.app.files.vocabulary import bare
from spotcast.model.data.align import align
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.kinds import INSTANTS, meanings, standard_name, words
from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY, HOUR, QUARTER, Floats, Ints, Series, Stamps
from spotcast.model.data.table import Table, describe
from spotcast.model.data.time import parse_origin
from spotcast.model.errors import InputError, Notice
from spotcast.model.query import Query

Used = dict[Candidate, list[Series]]  # each column's series: one, or one for each forecast run
_DAILY = 6 * HOUR  # weather at longer steps is totals and means
_OPEN_METEO = ("temperature 2m", "shortwave radiation")  # its own names, in a file without its preamble
_STEPS = (HOUR, HOUR // 2, QUARTER, 300)  # of a sensor's states
_LAG = 60  # seconds by which a sensor may miss the start of a step
_STRAYS = 2  # changes off a grid that do not count against it, such as those after a restart


@dataclass(frozen=True)
class PriceColumn:
    """Where the prices were taken from."""

    label: str
    clock: str  # that its times were read in
    zone: str | None  # the preset that it names
    is_price: bool  # False: only the user's `price_column` says so
    files: tuple[str, ...]  # that hold them


@dataclass(frozen=True)
class Reading:
    """One series of prices with its covariates, as files or a frame gave them."""

    market: Market
    prices: list[Series]
    covariates: list[Series]  # where a table has `issued_at`, one for each forecast run
    unit: str | None  # of the prices, where it is stated
    notices: list[Notice]  # what was lost
    notes: list[str] = field(default_factory=list)  # how files were understood, a line each
    column: PriceColumn | None = None  # of the first file that has prices

    def query(self, origin: str | None = None, **asked: Any) -> Query:
        """A forecast from an earlier `origin` does not see the runs that were issued after it."""
        start = parse_origin(origin or None, self.market.timezone)
        return Query(
            self.market, self.prices, self.covariates, origin=start, as_of=start, unit=self.unit, **asked
        )


def assemble(prices: Used, covariates: Used, options: ReadOptions) -> Reading:
    # Beside a price that is named for its node, so is any column whose name says nothing else.
    by_node = options.covariates is None and not any(c.says_price or c.is_generic for c in prices)
    others = []
    for candidate, runs in covariates.items():
        name = runs[0].name
        nature = candidate.nature or ("price" if by_node and not meanings(name) else None)
        others += [replace(run, nature=nature) for run in runs] if nature and name != "day_ahead" else runs
    return Reading(
        replace(options.market, real_time=_is_real_time(list(prices), options.market)),
        [run for runs in prices.values() for run in runs],
        others,
        options.price_unit,
        check_clocks(list(prices), list(covariates)),
    )


def _is_real_time(prices: list[Candidate], market: Market) -> bool | None:
    """As the column's name says, or else the publisher or the preset, or else a title or the file's name."""
    own = words(" ".join(text for price in prices for text in (price.label, *price.names)))
    if vocabulary.REAL_TIME.search(own) or vocabulary.DAY_AHEAD.search(own):
        return bool(vocabulary.REAL_TIME.search(own))
    if market.real_time or any(price.timing.publisher.real_time for price in prices):
        return True
    around = words(" ".join(text for c in prices for text in (*c.tags, PurePath(c.sheet.file).name)))
    later, ahead = (bool(pattern.search(around)) for pattern in (vocabulary.REAL_TIME, vocabulary.DAY_AHEAD))
    return later if later != ahead else market.real_time


def file_series(candidate: Candidate, name: str, beside_prices: bool) -> list[Series]:
    """Unlike a frame's, a file's column has a unit to convert, and its publisher's habits."""
    timing, header, source = candidate.timing, candidate.column.header, candidate.sheet.source
    stamps, values = timing.stamps, candidate.numbers
    is_open_meteo = not beside_prices and any(bare(c.header) in _OPEN_METEO for c in candidate.sheet.columns)
    if name != "price" and (timing.publisher.instants or is_open_meteo):
        is_trailing = vocabulary.TRAILING.search(f"{bare(header)} {candidate.known_name}")
        stamps = stamps if timing.step > _DAILY else "end" if is_trailing else "instant"
    elif timing.may_be_ends:
        cause = "its times begin one step after midnight, so they may be the ends of their intervals"
        ends, starts = (timing.options.suggest_option("stamps", edge) for edge in ("end", "start"))
        raise InputError(source, f"{cause}. Give {ends} or {starts}")
    if name != "price":
        factor, shift = vocabulary.conversion(header, name)
        values = values * factor + shift
    elif timing.numbers is None and not (timing.local % DAY).any():
        cause = f"{timing.label} holds only dates, and no column was found that gives the time of day"
        raise InputError(source, f"{cause}. {TIME_ADVICE}")
    return to_series(candidate, name, values, stamps)


def to_series(candidate: Candidate, name: str, values: Floats, stamps: Stamps | None) -> list[Series]:
    timing, source, kept = candidate.timing, candidate.sheet.source, candidate.placed.kept
    runs = timing.runs
    if name == "price" and not timing.options.is_forecast:  # a join repeats the one price in every run
        runs = {None: slice(None)}
        kept = kept if candidate.predicted is None else kept & ~candidate.predicted
    found = []
    for issued, rows in runs.items():
        times, own, step = candidate.placed.times, values, timing.step
        if len(runs) > 1 or not kept.all():  # otherwise a table's columns share one array of times
            times, own = times[rows][kept[rows]], own[rows][kept[rows]]
        if timing.publisher.holds and len(times):
            times, own, step = _on_a_grid(times, own, source)
        present = ~np.isnan(own)
        if not present.all() and _is_coarser(times[present], step):
            times, own = times[present], own[present]
        # Tables hold means over intervals, except for weather every few hours.
        usual: Stamps = "instant" if HOUR < step <= _DAILY and standard_name(name) in INSTANTS else "start"
        found.append((present.any(), Series(name, times, own, source, None, stamps or usual, issued)))
    return [run for has_values, run in found if has_values] or [found[0][1]]


def _is_coarser(times: Ints, step: int) -> bool:
    """Than its table, with empty cells between its values."""
    if len(times) < 3 or abs(times[1] - times[0]) == step:
        return False
    spacings = np.diff(unique(times))
    return len(spacings) > 1 and spacings.min() > step


def _on_a_grid(times: Ints, values: Floats, source: str) -> tuple[Ints, Floats, int]:
    """States that hold until they change, at the middle of the longest step that the changes keep to."""
    order = times.argsort(kind="stable")
    times, values = times[order], values[order]
    changes = times[1:][np.abs(np.diff(values)) > 0]
    strays = {step: np.count_nonzero((changes + _LAG) % step > 2 * _LAG) for step in _STEPS}
    step = next(step for step in _STEPS if strays[step] <= 2 * strays[_STEPS[-1]] + _STRAYS)

    is_blip = np.isnan(values) & (np.diff(times, append=times[-1]) < step // 2)
    if not is_blip.all():
        times, values = times[~is_blip], values[~is_blip]
    first, last = ((times[[0, -1]] + _LAG) // step).tolist()
    limits.check(source, last - first, limits.MAX_CELLS, "steps")
    starts = np.arange(first, last + 1) * step
    held = values[np.maximum(times.searchsorted(starts + step // 2, side="right") - 1, 0)]
    held[-1] = values[-1]
    return starts, held, step


def to_tables(reading: Reading) -> dict[int | None, Table]:
    """Each forecast run by its time of issue, and all else under None. Merged, runs flatter a backtest."""
    runs: dict[int | None, list[Series]] = {None: []}
    for series in sorted(reading.covariates, key=lambda series: series.issued_at or 0):
        runs.setdefault(series.issued_at, []).append(series)
    rest = replace(reading, covariates=runs.pop(None))
    tables = {issued: to_table(replace(reading, prices=[], covariates=own)) for issued, own in runs.items()}
    return {None: _checked_table(rest), **tables} if rest.prices or rest.covariates else tables


def notices_of(tables: dict[int | None, Table]) -> Iterable[Notice]:
    return tables[None].notices if None in tables else ()


def _checked_table(reading: Reading) -> Table:
    """Leaves out the faulty values that are codes for "missing", such as -9999, and warns of the others.

    Those stay: some are only seen to be faults in hindsight, and masking them would flatter a backtest.
    """
    table = to_table(reading, feed_checks=True)
    notices = [
        Notice("feed_fault", f"{name}: {describe(codes, table.market.timezone)}; they are left empty", name)
        for name in table.rows
        if (codes := table.findings_in(name))
    ]
    for fault in mask_faults(replace(table, notices=(), findings=())).notices:
        notices.append(Notice(fault.code, f"kept here, but not when forecasting: {fault.cause}", fault.about))
    return replace(table, notices=(*table.notices, *notices))


def to_table(reading: Reading, feed_checks: bool = False) -> Table:
    if reading.prices:
        return align(reading.market, reading.prices, reading.covariates, feed_checks=feed_checks)
    # The grid comes from prices, so weather on its own is given stand-ins.
    times = unique(np.concatenate([series.times for series in reading.covariates]))
    step = max(int(np.gcd.reduce(np.diff(times), initial=HOUR)), 60)
    first = times[:1] - step * all(series.stamps == "end" for series in reading.covariates)
    stand_in = Series("price", first, np.zeros(1), reading.covariates[0].field, step)
    table = align(reading.market, [stand_in], reading.covariates, feed_checks=feed_checks)
    return replace(table, prices=np.full_like(table.prices, np.nan))
