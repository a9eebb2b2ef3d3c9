"""From a pandas frame to the series that it holds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from spotcast._columns import (
    Numbers,
    Rows,
    TimeColumn,
    columns_of,
    find_column,
    find_covariates,
    find_times,
    known_ahead,
)
from spotcast._warnings import warn
from spotcast.app.files import Reading
from spotcast.app.files.notes import NO_MARKET
from spotcast.app.files.options import ReadOptions, check_options
from spotcast.app.files.reader import column_series
from spotcast.app.files.tables.sheet import unique
from spotcast.app.files.words import listing
from spotcast.model.data.series import HOUR, Ints, canonical
from spotcast.model.errors import InputError, Notice


@dataclass(frozen=True)
class Fleet:
    series: dict[Hashable, Reading | InputError]  # by id, in the frame's order
    id_dtype: Any = None


def read_frame(
    frame: pd.DataFrame | pd.Series,
    *,
    market: str | None,
    timezone: str | None,
    country: str | None,
    covariates: str | Sequence[Hashable] | None,
    time_column: Hashable | None,
    price_column: Hashable | Sequence[Hashable] | None,
    id_column: Hashable | None,
    stamps: str | None,
    price_unit: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    for_past_days: bool = False,
) -> Reading | Fleet:
    columns, levels = columns_of(frame)
    everything = levels | columns
    time = find_times(columns, levels, time_column)
    ids = find_column(everything, id_column, "id_column", ("id", "unique_id"))
    is_wide = types.is_list_like(price_column)
    asked: Any = price_column if is_wide else [price_column]
    prices = ["price"] if isinstance(frame, pd.Series) else [_price(columns, name) for name in asked]
    if is_wide and (ids is not None or not prices):
        raise InputError("price_column", "a list needs one or more columns, and a frame without ids")
    others = find_covariates(columns, covariates, {time, ids, *prices})
    if for_past_days and covariates is None:
        others = known_ahead(others, prices)

    timed, untimed = _timed_rows(everything[time], [columns[name] for name in (*prices, *others)])
    if ids is None and len(untimed):
        raise _no_time(str(time), untimed[0])
    clock = TimeColumn.of(str(time), everything[time].iloc[timed])
    if market is None and timezone is None:
        timezone = clock.zone
    options = check_options(
        market=market,
        timezone=timezone,
        country=country,
        stamps=stamps,
        price_unit=price_unit,
        floor=floor,
        cap=cap,
    )
    if not options.has_clock:
        warn([Notice("no_market", NO_MARKET)])
    numbers = {name: Numbers.of(str(name), columns[name].iloc[timed]) for name in (*prices, *others)}
    shared = [numbers[name] for name in others]

    def attempt(price: Hashable, rows: Rows) -> Reading | InputError:
        try:
            return _reading(clock, numbers[price], shared, rows, options)
        except InputError as error:
            return error

    if is_wide:
        return Fleet({name: attempt(name, slice(None)) for name in prices})
    if ids is None:
        return _reading(clock, numbers[prices[0]], shared, slice(None), options)
    groups = _groups(str(ids), everything[ids].iloc[timed])
    series = {name: attempt(prices[0], rows) for name, rows in groups.items()}
    for name, row in dict(zip(everything[ids].iloc[untimed].tolist(), untimed, strict=True)).items():
        series[name] = _no_time(str(time), row)
    return Fleet(series, everything[ids].dtype)


def only_series(found: Reading | Fleet, verb: str) -> Reading:
    """For the verbs that take one series. A frame may still say its id."""
    if isinstance(found, Reading):
        return found
    reading, *others = found.series.values()
    if others:
        names = listing(list(map(str, found.series)), 5)
        raise InputError("frame", f"{verb} takes one series, but it holds {names}; give the rows of one")
    if isinstance(reading, InputError):
        raise reading
    return reading


def _price(columns: dict[Hashable, pd.Series], asked: Hashable | None) -> Hashable:
    if (found := find_column(columns, asked, "price_column", ("price", "y"))) is None:
        cause = f'there is no column "price" among {listing(list(map(str, columns)))}'
        raise InputError("price_column", f"{cause}. Name the one to forecast, or give a list of several")
    return found


def _timed_rows(times: pd.Series, values: list[pd.Series]) -> tuple[Rows, Ints]:
    """The rows with a time, and those with a value but none. An empty row is neither."""
    timed = times.notna().to_numpy()
    if not timed.any():
        raise InputError("frame", "it has no row with a time")
    untimed = np.flatnonzero(~timed)
    has_value = np.any([column.iloc[untimed].notna() for column in values], axis=0)
    return np.flatnonzero(timed) if len(untimed) else slice(None), untimed[has_value]


def _no_time(name: str, row: int) -> InputError:
    return InputError(name, f"the row at position {row} has a value, but no time")


def _groups(name: str, ids: pd.Series) -> dict[Hashable, Rows]:
    places, names = pd.factorize(ids)
    if (places < 0).any():
        raise InputError(name, f"the row at position {places.argmin()} has no id")
    if len(names) == len(ids) > 1:
        raise InputError(
            name, "every row has an id of its own. If this column only numbers the rows, drop it"
        )
    rows = np.split(places.argsort(kind="stable"), np.bincount(places).cumsum()[:-1])
    return dict(zip(names.tolist(), rows, strict=True))


def _reading(
    clock: TimeColumn, price: Numbers, covariates: list[Numbers], rows: Rows, options: ReadOptions
) -> Reading:
    columns = [column.take(rows) for column in (price, *covariates)]
    present = np.asarray(~np.isnan(columns).all(axis=0))
    times, kept = clock.utc(rows, present, options)
    times, columns = times[kept], [values[kept] for values in columns]
    distinct = unique(times)
    if 2 * len(distinct) <= len(times) and pd.Series(columns[0]).groupby(times).nunique().mean() > 1.5:
        cause = "most times have several prices. If the frame holds many series, give `id_column`"
        raise InputError(clock.name, cause)
    step = int(np.diff(distinct).min()) if len(distinct) > 1 else HOUR
    names = ["price", *(canonical(column.name) for column in covariates)]
    prices, *others = (
        column_series(name, times, values, column.name, step, options.stamps)
        for name, values, column in zip(names, columns, (price, *covariates), strict=True)
    )
    return Reading(options.market, [prices], others, [], options.price_unit)
