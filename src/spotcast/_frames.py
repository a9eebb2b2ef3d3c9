"""What the functions are given: keywords as the groups of options that every door takes, and a frame as a
table whose columns have been chosen. From there on it is read like a file.
"""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from os import PathLike, fspath
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.api import types

from spotcast._results import Frame, Layout, warn
from spotcast.app.dispatch.options import Output
from spotcast.app.files import Reading
from spotcast.app.files.columns.candidates import Candidate
from spotcast.app.files.options import LOCAL, ReadOptions, check_options, covariate_names
from spotcast.app.files.publishers import UNKNOWN
from spotcast.app.files.reader import FORECAST_NAMES, NO_MARKET
from spotcast.app.files.series import assemble, to_series
from spotcast.app.files.tables.sheet import Column, Sheet, cell_text, groups
from spotcast.app.files.times.clock import TableClock
from spotcast.app.files.times.timing import Timing
from spotcast.app.files.times.wallclock import latest
from spotcast.app.fleet import Fleet
from spotcast.app.options import FileOptions
from spotcast.model.data.kinds import canonical
from spotcast.model.data.series import Bools, Floats, Ints
from spotcast.model.data.time import parse_stamps
from spotcast.model.errors import InputError, Notice, attempt, listing, quote
from spotcast.model.options import Keywords

Folder = str | PathLike[str]
Day = str | date
Duration = int | str | timedelta
Markets = str | Mapping[Any, str]  # one for all series, or each one's by its id
Group = TypeVar("Group", bound=Keywords)

Columns = dict[Hashable, pd.Series]
# As pandas' infer_dtype names them, which also looks inside columns of objects.
_NUMBERS = {"integer", "integer-na", "floating", "mixed-integer-float", "decimal", "boolean"}
_TIMES = {"datetime", "datetime64", "period"}
# The usual names of columns: ours, Nixtla's and Chronos's.
_ID, _TIME, _PRICE = ("id", "unique_id", "item_id"), ("time", "ds"), ("price", "y", "target")
_ROW = "the row at position"


def options(group: type[Group], keywords: Mapping[str, Any]) -> Group:
    """From those of a function's `keywords` that belong to the group."""
    names = [name for name in group.model_fields if keywords.get(name) is not None]
    return group.of(**{name: _plain(keywords[name]) for name in names})


def reading(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that say how to read a frame or files. They stay as they are: a column's name may be anything."""
    given = {name: keywords[name] for name in FileOptions.model_fields if name in keywords}
    if isinstance(markets := given.get("market"), Mapping | pd.Series):  # ids are matched as text
        given["market"] = {str(series): market for series, market in markets.items()}
    return given


def as_text(keywords: Mapping[str, Any]) -> str:
    """Those that relate a forecast to its frame. As JSON, since pandas copies attrs often, and saves them."""
    chosen = {name: keywords.get(name) for name in Output.model_fields} | reading(keywords)
    plain = {name: _plain(given) for name, given in chosen.items() if given is not None}
    return json.dumps(plain, default=lambda odd: list(odd) if types.is_list_like(odd) else str(odd))


def _plain(given: object) -> object:
    if isinstance(given, timedelta | np.timedelta64):  # exact: a day of it always has 24 hours
        return f"PT{pd.Timedelta(given).total_seconds():.0f}S"
    if isinstance(given, date | np.datetime64):  # these all print as ISO 8601
        return str(given)
    if isinstance(given, np.generic):
        return given.item()
    return fspath(given) if isinstance(given, PathLike) else given


def read_frame(
    frame: Frame,
    *,
    market: Markets | None = None,
    covariates: str | Sequence[Hashable] | None = None,
    time_column: Hashable | None = None,
    price_column: Any = None,
    id_column: Hashable | None = None,
    **given: Any,
) -> Fleet[Reading]:
    """`price_column` may be a list, for a series in each. `given` are the options of `check_options`."""
    frame, native = as_pandas(frame)
    columns, levels = _columns_of(frame)
    everything = levels | columns
    runs = _find(everything, None, "issued_at", ("issued_at",))
    time = _find_times(columns, levels, time_column, runs)
    ids = _find(everything, id_column, "id_column", _ID)
    is_levels = isinstance(price_column, tuple | list) and len(price_column) > 1
    is_wide = types.is_list_like(price_column) and not (is_levels and _label(price_column) in columns)
    asked = price_column if is_wide else [price_column]
    prices = ["price"] if isinstance(frame, pd.Series) else [_find_price(columns, name) for name in asked]
    if is_wide and (ids is not None or not prices):
        raise InputError("price_column", "a list needs one or more columns, and a frame without ids")
    others = _find_covariates(columns, covariates, {time, ids, runs, *prices})

    if not (timed := everything[time].notna().to_numpy()).any():
        raise InputError("frame", "it has no row with a time")
    if market is None and given["timezone"] is None:
        given["timezone"] = _zone_of(everything[time])
    given["covariates"] = None if covariates is None else list(map(str, others))

    @cache
    def timing_in(market: str | None) -> Timing:
        options = check_options(**given, market=market)
        if prices == ["price"] and frame.attrs.get("real_time") is not None:  # as `spotcast.read` found it
            options = replace(options, market=replace(options.market, real_time=frame.attrs["real_time"]))
        if not options.has_clock:
            warn([Notice("no_market", NO_MARKET)])
        return _timing(everything, time, runs, options)

    lines, has_untimed = np.arange(len(frame)), not timed.all()
    sheets = {n: Sheet(str(n), [_column(n, columns[n])], lines, line_name=_ROW) for n in (*prices, *others)}

    def read(price: Hashable, rows: Ints, own: Timing) -> Reading:
        if has_untimed and len(untimed := rows[~timed[rows]]):  # an empty row needs no time
            for row in untimed[np.any([columns[n].iloc[untimed].notna() for n in (price, *others)], axis=0)]:
                raise InputError(str(time), f"{_ROW} {row} has a value, but no time")
            rows, own = rows[timed[rows]], own.take(np.flatnonzero(timed[rows]))
        main, *rest = (Candidate(sheets[n], own, sheets[n].columns[0], rows) for n in (price, *others))
        is_repeated = not own.options.is_forecast and 2 * len(own.distinct) <= len(rows)
        if is_repeated and pd.Series(main.numbers).groupby(own.local).nunique().mean() > 1.5:
            cause = "most times have several prices. If the frame holds many series, give `id_column`"
            raise InputError(own.source, cause)
        used = {c: to_series(c, canonical(c.label), c.numbers, own.stamps) for c in rest}
        return assemble({main: to_series(main, "price", main.numbers, own.stamps)}, used, own.options)

    by_id = None if ids is None else _rows_by_id(str(ids), everything[ids], timed)
    outcomes, clocks, timings = {}, dict[Hashable, str | int](), dict[Hashable, Timing]()
    for name, rows in (by_id or dict.fromkeys(prices if is_wide else [None], lines)).items():
        if isinstance(market, Mapping) and market.get(str(name)) is None:
            cause = "the frame has no ids" if name is None else f"has no entry for the id {quote(str(name))}"
            raise InputError("market", f"it maps ids to markets, but {cause}")
        own_market = market and str(market[str(name)] if isinstance(market, Mapping) else market)
        own = timing_in(own_market).take(rows) if by_id else timing_in(own_market)
        # As a rule a fleet's series have the same stamps, and then these are read once.
        stamps = (of.tobytes() for of in (own.local, own.naive, own.issued) if of is not None)
        own = timings.setdefault((own_market, *stamps), own)
        outcomes[name] = attempt(read, name if is_wide else prices[0], rows, own)
        clocks |= {name: own.clock.zone} if own.naive.any() else {}
    zones = {one.market.timezone for one in Fleet(outcomes).done.values()}
    dtype = everything[time].dtype
    layout = Layout(
        timezone=zones.pop() if len(zones) == 1 else "UTC",
        id="id" if ids is None else ids,
        id_dtype=None if ids is None else everything[ids].dtype,
        time="time" if time in levels and time not in frame.index.names else time,
        time_dtype=dtype if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype) else None,
        edge=own.stamps or "start",
        clocks=clocks,
        native=native,
    )
    fleet: Fleet[Reading] = Fleet(outcomes, layout=layout)
    warn(dict.fromkeys(notice for reading in fleet.done.values() for notice in reading.notices))
    return fleet


def read_against(frame: Frame, given: Mapping[str, Any]) -> Fleet[Reading]:
    """Somebody's forecast: a frame like that of the prices, like a result, or with one numeric column.

    `given` are the keywords that the prices were read with.
    """
    price_column, id_column = given["price_column"], given["id_column"]
    try:
        columns, levels = _columns_of(frame := as_pandas(frame)[0])
        ids = _find(levels | columns, None, "id_column", (str(id_column), *_ID))
        numeric = [name for name, of in columns.items() if types.is_numeric_dtype(of) and name != ids]
        asked: Any = numeric[0] if len(numeric) == 1 else _find(columns, None, "price_column", FORECAST_NAMES)
        if types.is_list_like(price_column) and ids is None:
            asked = [name for name in price_column if _label(name) in columns] or asked
        if asked is None:
            cause = f'expected the forecast alone, or in a column "forecast"; found {listing(columns)}'
            raise InputError("frame", cause)
        return read_frame(
            frame,
            **{name: given[name] for name in ("market", "timezone", "country", "clock")},
            covariates=[],
            time_column=_find(levels | columns, None, "time_column", ("start", *_TIME)),
            price_column=asked,
            id_column=ids,
            stamps=None if "start" in columns else given["stamps"],
            price_unit=frame.attrs.get("unit"),
            is_forecast=True,
        )
    except InputError as error:
        raise InputError("against", error.cause) from None


def as_pandas(frame: Frame) -> tuple[pd.DataFrame | pd.Series, Any]:
    """And the frame in narwhals, if it is another library's."""
    if isinstance(frame, pd.DataFrame | pd.Series):
        return frame, None
    import narwhals as nw

    native = nw.from_native(frame, pass_through=True)
    native = native.collect() if isinstance(native, nw.LazyFrame) else native
    if not isinstance(native, nw.DataFrame):
        cause = f"expected a pandas DataFrame or Series, or a Polars frame; found {type(frame).__name__}"
        raise InputError("frame", f"{cause}. `spotcast.read` gives one from files")
    converted = native.to_pandas()
    converted.attrs = getattr(frame, "attrs", {})  # see `Layout.as_given`
    return converted, native.head(0)


def _columns_of(frame: pd.DataFrame | pd.Series) -> tuple[Columns, Columns]:
    """The columns, and the levels of the index."""
    columns: Columns = {}
    for name, column in [("price", frame)] if isinstance(frame, pd.Series) else frame.items():
        if columns.setdefault(_label(name), column) is not column:
            raise InputError("frame", f"two columns are called {quote(str(_label(name)))}")
    names = [f"index {at}" if name is None else name for at, name in enumerate(frame.index.names)]
    levels = [] if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None else enumerate(names)
    return columns, {name: pd.Series(frame.index.get_level_values(at)) for at, name in levels}


def _label(name: Hashable | list[Hashable]) -> Hashable:
    """Of a column with several levels, such as ("Solar", "Actual Aggregated") or ("price", "")."""
    if not isinstance(name, tuple | list):
        return name
    return " ".join(dict.fromkeys(str(level) for level in name if level not in ("", 0, None)))


def _find(columns: Columns, asked: Hashable | None, keyword: str, usual: Sequence[str]) -> Hashable | None:
    """The column asked for, or else the first with a usual name, in any case."""
    if asked is None:
        folded = {str(name).strip().lower(): name for name in columns}
        return next((name if name in columns else folded[name] for name in usual if name in folded), None)
    if not types.is_hashable(asked := _label(asked)) or asked not in columns:
        raise InputError(keyword, f"no column is called {quote(str(asked))} among {listing(columns)}")
    return asked


def _find_times(columns: Columns, levels: Columns, asked: Hashable | None, runs: Hashable) -> Hashable:
    if (named := _find(levels | columns, asked, "time_column", _TIME)) is not None:
        return named
    for among in (levels, columns):
        dated = [name for name, of in among.items() if name != runs and types.infer_dtype(of) in _TIMES]
        if len(dated) > 1:
            raise InputError("time_column", f"say which is the time: {listing(dated)}")
        if dated:
            return dated[0]
    if "timestamp" in columns:  # as text
        return "timestamp"
    cause = f'there is no DatetimeIndex, and no column "time" among {listing(columns)}'
    raise InputError("time_column", cause)


def _find_price(columns: Columns, asked: Hashable | None) -> Hashable:
    if (found := _find(columns, asked, "price_column", _PRICE)) is None:
        cause = f'there is no column "price" among {listing(columns)}'
        raise InputError("price_column", f"{cause}. Name the one to forecast, or give a list of several")
    return found


def _find_covariates(
    columns: Columns, asked: str | Sequence[Hashable] | None, taken: set[Hashable]
) -> list[Hashable]:
    free = {name: column for name, column in columns.items() if name not in taken}
    if asked is not None:
        names: Sequence[Hashable] = covariate_names(asked) if isinstance(asked, str) else list(asked)
        return [_find(free, name, "covariates", ()) for name in dict.fromkeys(names)]
    found = [name for name, column in free.items() if types.infer_dtype(column) in _NUMBERS]
    for name, column in free.items():
        if name not in found and column.dtype.kind not in "Mm" and column.notna().any():
            cause = "it holds text or categories. Convert it to numbers, or list those to use in `covariates`"
            warn([Notice("covariate_unused", f"{name} is not used: {cause}")])
    return found


def _column(name: Hashable, cells: pd.Series) -> Column:
    if types.infer_dtype(cells) in _NUMBERS:
        return Column(str(name), cells.to_numpy(np.float64, na_value=np.nan))
    return Column(str(name), np.array(list(map(cell_text, cells.to_numpy(object, na_value=""))), object))


def _zone_of(times: pd.Series) -> str | None:
    """The IANA name of the times' own zone, from zoneinfo or pytz."""
    zone = getattr(times.dropna().iloc[0], "tzinfo", None)
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return None if name == "UTC" else name


def _timing(columns: Columns, time: Hashable, runs: Hashable | None, options: ReadOptions) -> Timing:
    """Without an offset or a `clock`, times are on the market's clock."""
    local, offsets = _stamps(name := str(time), columns[time])
    issued = None
    if runs is not None:
        stamps = _stamps(str(runs), columns[runs].replace("", None))
        issued = latest(options.market.timezone, *stamps, str(runs))
    zone = options.market.timezone if options.clock in (None, LOCAL) else options.clock
    clock = TableClock(zone, is_stated=True, is_local=options.clock is not None)
    seconds = np.nan_to_num(local).astype(np.int64)
    return Timing(name, options, UNKNOWN, name, seconds, offsets, clock, options.stamps, issued=issued)


def _stamps(name: str, times: pd.Series) -> tuple[Floats, Floats]:
    """Seconds, NaN where a row has none; and offsets, which are 0 for UTC and NaN for the wall clock."""
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.start_time
    if times.dtype.kind == "M":
        moments = times.to_numpy("M8[ms]", na_value=np.datetime64("NaT"))  # in UTC
        seconds = np.where(np.isnat(moments), np.nan, (moments.astype(np.int64) + 500) // 1000)
        is_naive = getattr(getattr(times.dtype, "pyarrow_dtype", times.dtype), "tz", None) is None
        return seconds, np.where(is_naive & ~np.isnat(moments), np.nan, 0)
    places, distinct = pd.factorize(times)  # text, categories, or objects whose offsets differ
    if types.is_numeric_dtype(distinct) and len(distinct):
        raise InputError(name, "expected times, found numbers. `pandas.to_datetime` converts them")
    seconds, naive = parse_stamps([str(time).strip() for time in distinct], name)
    return np.append(seconds, np.nan)[places], np.append(np.where(naive, np.nan, 0), 0)[places]


def _rows_by_id(name: str, ids: pd.Series, timed: Bools) -> dict[Hashable, Ints]:
    places, names = pd.factorize(ids)
    for row in np.flatnonzero((places < 0) & timed):
        raise InputError(name, f"{_ROW} {row} has no id")
    if len(names) == len(ids) > 1:
        raise InputError(name, "every row has an id of its own. If it only numbers the rows, drop it")
    return dict(zip(names.tolist(), groups(places)[int(places.min() < 0) :], strict=True))
