"""From files to readings: their tables, the times and series of each, a choice among those, and notes on
what was understood.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from spotcast.app.files import checks, limits
from spotcast.app.files.columns import choice
from spotcast.app.files.columns.candidates import Candidate, Tables, find_candidates, group_by
from spotcast.app.files.formats import load_sheets
from spotcast.app.files.options import ReadOptions, file_options, is_file
from spotcast.app.files.publishers import current_rows, find_publisher, with_wind_speeds
from spotcast.app.files.series import PriceColumn, Reading, Used, assemble, file_series
from spotcast.app.files.tables.sheet import Sheet, unique
from spotcast.app.files.times.time_columns import with_hours_apart
from spotcast.app.files.times.timing import read_timing
from spotcast.app.files.vocabulary import bare, contains, tidy
from spotcast.app.fleet import Fleet
from spotcast.model.data.blocks import infer_steps
from spotcast.model.data.duration import format_step
from spotcast.model.data.series import Series
from spotcast.model.data.time import show
from spotcast.model.errors import InputError, attempt, listing, quote

File = Path | tuple[str, bytes]  # on disk, or a name and contents

# Of the column that holds the forecast, where there are several. The first that is there counts.
FORECAST_NAMES = (
    "forecast", "price forecast", "forecast price", "prediction", "predictions", "predicted", "yhat",
    "median", "p50", "q0.5", "price",
)  # fmt: skip

NO_MARKET = (
    "No market was given, so days and hours follow UTC and there are no holidays. "
    "`market`, or `timezone` and `country`, gives a better forecast."
)
_LISTED, _SUGGESTED = 50, 6  # of the columns that are not used
_MARKS = {"start": "interval starts", "end": "interval ends", "instant": "instants", None: "interval starts"}


def read_files(files: Sequence[File], **given: Any) -> Reading:
    return read_any(files, one_series=True, **given).first


def read_any(files: Sequence[File], **given: Any) -> Fleet[Reading]:
    """`given` are the options of `check_options`."""
    options = file_options(**given)
    return _read_any(_load_tables(files, options), options)


def read_forecast(path: Path, **given: Any) -> Fleet[Reading]:
    """Somebody's forecast of the prices. `given` are the options that the prices were read with."""
    try:
        options = file_options(**given | {"covariates": [], "price_unit": None, "is_forecast": True})
        tables = _load_tables([path], options)
        return _read_any(tables, replace(options, price_column=_forecast_column([*chain(*tables)], options)))
    except InputError as error:
        raise InputError("against", str(error)) from None


def _contents(path: Path) -> tuple[str, bytes]:
    try:
        limits.check(tidy(str(path)), path.stat().st_size, limits.MAX_BYTES, "bytes")
        with path.open("rb") as file:
            return str(path), file.read(limits.MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise InputError(tidy(str(path)), error.strerror or "cannot be read") from error


def _load_tables(files: Sequence[File], options: ReadOptions) -> Tables:
    """The series that each table of each file offers."""
    if not files:
        raise InputError("files", "none was given")
    tables, budget = [], limits.Budget()
    for name, contents in (file if isinstance(file, tuple) else _contents(Path(file)) for file in files):
        own = options.of_file(tidy(name[-limits.MAX_TEXT :]), is_only_file=len(files) == 1)
        for sheet in load_sheets(own.file, contents, own, budget):
            tables.append(_candidates(replace(sheet, file=own.file, given_decimal=own.decimal), own))

    names = list(dict.fromkeys(table[0].sheet.file for table in tables))
    for keyword, settings in options.by_file.items():
        for name in settings:
            if name and not options.is_forecast and not any(is_file(name, file) for file in names):
                raise InputError(keyword, f"no file is called {quote(name)}; they are {listing(names)}")
    if options.id_column and not any(table[0].id for table in tables):
        raise InputError("id_column", f"no column is called {quote(options.id_column)}")
    for name in options.time_column:
        if not options.is_forecast and not any(contains(table[0].timing.label, name) for table in tables):
            raise InputError("time_column", f"no column of times is called {quote(name)}")
    return tables


def _candidates(sheet: Sheet, options: ReadOptions) -> list[Candidate]:
    publisher = find_publisher(sheet)
    rest, timing = read_timing(with_hours_apart(current_rows(sheet, publisher)), publisher, options)
    if not (found := find_candidates(with_wind_speeds(rest), timing, options.id_column)):
        raise InputError(sheet.source, "it has times, but no column of numbers")
    return found


def _read_any(tables: Tables, options: ReadOptions) -> Fleet[Reading]:
    """Many series where that is asked for, or where the prices have ids and no option picks one."""
    if not options.one_series and (options.all_series or any(each.id for each in chain(*tables))):
        offers = choice.fleet_offers(tables, options)
        ids = {offer.id for offer in offers} - {None}
        of_market = {offer.id for offer in offers if offer.zone and offer.zone == options.market.name}
        if options.all_series or (ids and options.id_column) or (len(ids) > 1 and len(of_market) != 1):
            return _read_many(tables, offers, options)
    reading = _read_one(tables, options)
    return Fleet({None: reading}, reading.notes, reading.notices)


def _read_one(tables: Tables, options: ReadOptions) -> Reading:
    prices = choice.choose_prices(tables, options)
    covariates = choice.choose_covariates(tables, prices, options.market.name, options.covariates)
    if not prices and (options.needs_prices or not covariates):
        raise choice.no_price(tables)
    reading = _reading(tables, prices, covariates, options, file_series)
    unused = choice.check_all_used(tables, prices, covariates, options)
    return replace(reading, notices=reading.notices + unused)


def _read_many(tables: Tables, offers: list[Candidate], options: ReadOptions) -> Fleet[Reading]:
    if not (offered := group_by(offers, _name)):
        raise InputError(tables[0][0].sheet.source, "found no prices in it. Give `price_column`")
    parts = [_split(table, offered) for table in tables]
    convert = cache(file_series)  # a shared covariate is converted once
    used: choice.Names = {}

    def read(name: str) -> Reading:
        own = [table for owned, shared in parts if (table := owned.get(name, []) + shared)]
        # Covariates are chosen for the series' own zone, where it names one.
        zone = offered[name][0].zone or options.market.name
        prices = choice.one_from_each(own, offered[name], zone)
        used.update(covariates := choice.choose_covariates(own, prices, zone, options.covariates))
        return _reading(own, prices, covariates, options, convert)

    fleet: Fleet[Reading] = Fleet({name: attempt(read, name) for name in offered})
    notes = [f"{len(offered):,} series: {listing(list(offered), 6)}"]
    notices = [notice for reading in fleet.done.values() for notice in reading.notices]
    if fleet.done:  # otherwise every series has an error of its own
        notes += [f'How "{next(iter(fleet.done))}" was read:', *fleet.first.notes]
        notices += choice.check_all_used(tables, offers, used, options)
    return replace(fleet, notes=notes, notices=list(dict.fromkeys(notices)))


def _name(candidate: Candidate) -> str:
    return candidate.id or ", ".join(candidate.keys) or candidate.column.header


def _split(table: list[Candidate], ids: Container[str]) -> tuple[dict[str, list[Candidate]], list[Candidate]]:
    """What belongs to each series, and what they all share. Rows of ids without prices are neither."""
    owned = {name: own for name, own in group_by(table, _name).items() if name in ids}
    return owned, [c for c in table if _name(c) not in owned and not (owned and (c.id or c.keys))]


def _reading(
    tables: Tables,
    prices: list[Candidate],
    names: choice.Names,
    options: ReadOptions,
    convert: Callable[[Candidate, str, bool], list[Series]],
) -> Reading:
    """The chosen series, checked against each other and described."""
    priced = {candidate.sheet for candidate in prices}
    own = {price: convert(price, "price", True) for price in prices}
    covariates = {c: convert(c, name, c.sheet in priced) for c, name in names.items()}
    reading = assemble(own, covariates, options)
    if not options.is_forecast:
        checks.check_one_price(own, options.market)
    checks.check_names(covariates, options)

    notes = [line for table in tables for line in _describe(table, own | covariates, options.market.timezone)]
    if options.covariates is None:
        notes += _suggest_covariates(tables, prices, names)
    if not options.has_clock and options.needs_prices:
        notes.append(NO_MARKET)
    column = _price_column(prices) if prices else None
    return replace(reading, unit=checks.price_unit(prices, options.price_unit), notes=notes, column=column)


def _price_column(prices: list[Candidate]) -> PriceColumn:
    price, files = prices[0], tuple(each.sheet.file for each in prices)
    is_other = bool(price.known_name or price.is_outturn) and not price.is_price
    return PriceColumn(price.label, price.timing.clock_name, price.zone, not is_other, files)


def _forecast_column(offered: list[Candidate], options: ReadOptions) -> str | None:
    """None where columns are zones or nodes, which are chosen as the prices' are."""
    headers = list(dict.fromkeys(candidate.column.header for candidate in offered))
    if len(headers) == 1 and not any(candidate.keys and not candidate.id for candidate in offered):
        return headers[0]
    for name in filter(None, (*FORECAST_NAMES, options.price_column)):
        if any(candidate.is_called(name) for candidate in offered):
            return name
    if options.all_series or any(candidate.zone for candidate in offered):
        return None
    cause = f'expected the forecast alone, or in a column "forecast"; found {listing(headers)}'
    raise InputError(offered[0].sheet.source, cause)


def _describe(table: list[Candidate], used: Used, timezone: str) -> list[str]:
    own = {candidate: used[candidate][0] for candidate in table if candidate in used}
    sheet, timing = table[0].sheet, table[0].timing
    lines = [f"{sheet.source}:"]
    if own:
        first, main = min(own.items(), key=lambda item: item[1].name != "price")
        marks = "states that hold until they change" if timing.publisher.holds else _MARKS[main.stamps]
        whose = f", as {timing.publisher.name} writes them" if timing.publisher.clock is not None else ""
        lines.append(f"  time: {timing.label}, read in {timing.clock_name}, as {marks}{whose}")
        lines.append(f"  step: {_coverage(used[first], timezone)}")
        prices = [_price(c) for c, series in own.items() if series.name == "price"]
        covariates = [_covariate(c, series, main) for c, series in own.items() if series.name != "price"]
        lines.append(f"  price: {', '.join(prices) or 'none'}")
        lines.append(f"  covariates: {', '.join(covariates) or 'none'}")
        if prices and first.predicted is not None and not timing.options.is_forecast:
            lines.append(f"  not used: {first.predicted.sum():,} prices that are marked as forecasts")
        if issued := {run.issued_at for c in own for run in used[c] if run.issued_at is not None}:
            lines.append(f"  forecast runs: {len(issued):,}, the last issued {show(timezone, max(issued))}")
    if unused := [*(_label(candidate) for candidate in table if candidate not in used), *sheet.unused]:
        lines.append(f"  not used: {listing(unused, _LISTED)}")
    return lines + [f"  {remark}" for remark in sheet.remarks]


def _suggest_covariates(tables: Tables, prices: list[Candidate], used: choice.Names) -> list[str]:
    """The option to paste. It replaces the default choice, so it repeats that."""
    unused = [c for table in tables for c in table if c not in used and c not in prices]
    unknown = [
        c for c in unused if c.is_worth_suggesting and not (c.is_price or c.nature or c.known_name or c.keys)
    ]
    if not (added := [name.replace(" ", "_") for c in unknown if (name := bare(c.label))]):
        return ["`covariates` chooses other columns."] if unused else []
    names = [*used.values(), *added[:_SUGGESTED]]
    return [
        f"To use other columns that are known ahead of time: `covariates={','.join(dict.fromkeys(names))}`"
    ]


def _label(candidate: Candidate) -> str:
    """With its auction, also where the table has only one."""
    auctions = [tag for tag in candidate.tags if tag.lower().startswith("sequence")]
    return ", ".join([*auctions, candidate.label])


def _price(candidate: Candidate) -> str:
    return f'"{_label(candidate)}"' + (f", in {candidate.unit}" if candidate.unit else "")


def _covariate(candidate: Candidate, series: Series, main: Series) -> str:
    remarks = [f'"{candidate.label}"'] if candidate.label != series.name else []
    remarks += [_MARKS[series.stamps]] if series.stamps != main.stamps else []
    return series.name + (f" ({', '.join(remarks)})" if remarks else "")


def _coverage(runs: list[Series], timezone: str) -> str:
    stamps = unique(np.concatenate([run.times for run in runs]))
    times = unique(np.concatenate([run.times[~np.isnan(run.values)] for run in runs]))
    if len(times) < 2:
        return f"{len(times)} values"
    steps = infer_steps(stamps, 0)[stamps.searchsorted(times)]
    missing = np.diff(times) // np.maximum(steps[:-1], 1) - 1
    gaps = "no gaps"
    if count := np.count_nonzero(missing > 0):
        longest = missing.argmax()
        gaps = (
            f"gaps: {count}, the longest of {missing[longest]} steps after {show(timezone, times[longest])}"
        )
    lengths = " then ".join(map(format_step, list(dict.fromkeys(steps.tolist()))[:3]))
    span = f"from {show(timezone, times[0])} to {show(timezone, times[-1])}"
    return f"{lengths}, {len(times):,} values {span}; {gaps}"
