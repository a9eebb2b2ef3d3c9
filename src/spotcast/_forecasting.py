"""`read`, `forecast`, `plot` and `explain`."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
import pandas as pd

from spotcast._frames import Day, Duration, Folder, Markets, as_pandas, as_text, options, read_frame, reading
from spotcast._help import with_options
from spotcast._results import ExplainResult, Frame, fleet_frame, warn, warn_of_fleet
from spotcast.app import tasks
from spotcast.app.dispatch.answer import Answer
from spotcast.app.dispatch.formats import render
from spotcast.app.dispatch.options import Output
from spotcast.app.dispatch.tables import runs_table
from spotcast.app.dispatch.tariff import tariffs
from spotcast.app.files import read_any
from spotcast.app.files.series import notices_of, to_tables
from spotcast.app.options import FileOptions, FleetOptions, ForecastOptions, LimitOptions, RecordOptions
from spotcast.model.errors import InputError
from spotcast.model.query import Forecast

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@with_options(FileOptions, FleetOptions)
def read(
    *files: str | PathLike[str],
    market: str | None = None,
    timezone: str | None = None,
    country: str | None = None,
    covariates: str | Sequence[str] | Mapping[str, str] | None = None,
    price_column: str | None = None,
    id_column: str | None = None,
    all_series: bool = False,
    time_column: str | Sequence[str] | Mapping[str, str] | None = None,
    time_format: str | Mapping[str, str] | None = None,
    clock: str | Mapping[str, str] | None = None,
    date_order: str | Mapping[str, str] | None = None,
    stamps: str | Mapping[str, str] | None = None,
    decimal: str | Mapping[str, str] | None = None,
    encoding: str | Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read files as their publishers deliver them, onto one grid, as `spotcast convert` does.

    `time_column` and the keywords after it may differ by file: `clock={"weather.csv": "Europe/London"}`.

    Parameters
    ----------
    *files : path
        Prices and covariates: CSV, Excel, Parquet, JSON or XML, also zipped.
    covariates : list of str, or dict
        The columns to take; {"wind": "north.csv"} names a file or a column. By default, those that are
        known ahead of time.

    Returns
    -------
    DataFrame
        `time` (UTC, the start of each interval), `price` and the covariates; `id` too if there are many
        series, and `issued_at` if there are forecast runs.
        `attrs["notes"]` says how the files were understood, and `attrs["unit"]` is the prices'.
        `attrs["real_time"]` says whether they are real-time prices, or is None if nothing says.
        A code for "missing", such as -9999, is NaN.

    Examples
    --------
    >>> frame = spotcast.read("prices.csv", "weather.csv", market="DE-LU")
    """
    if not all(isinstance(file, str | PathLike) for file in files):
        raise InputError("files", "expected paths, each as an argument: read(*paths)")
    paths = [Path(file).expanduser() for file in files]
    readings = read_any(paths, all_series=all_series, needs_prices=False, **reading(locals()))
    warn(readings.notices)
    tables = readings.map(to_tables)
    warn_of_fleet(tables, notices_of)
    said: dict[str, set[Any]] = {"unit": {one.unit for one in readings.done.values()}}
    said["real_time"] = {one.market.real_time for one in readings.done.values()}
    agreed = {name: values.pop() if len(values) == 1 else None for name, values in said.items()}
    return fleet_frame(tables, runs_table, notes=list(readings.notes), **agreed)


@with_options(LimitOptions, ForecastOptions, Output, FleetOptions, RecordOptions)
def forecast(
    frame: Frame,
    *,
    market: Markets | None = None,
    timezone: str | None = None,
    country: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    horizon: Duration = 24,
    origin: Day | None = None,
    model: Folder | None = None,
    covariates: str | Sequence[Hashable] | None = None,
    time_column: Hashable | None = None,
    price_column: Hashable | Sequence[Hashable] | None = None,
    id_column: Hashable | None = None,
    clock: str | None = None,
    stamps: str | None = None,
    feed_checks: bool = True,
    step: Duration | None = None,
    price_unit: str | None = None,
    unit: str | None = None,
    currency: str | None = None,
    exchange_rate: float | None = None,
    factor: float = 1,
    surcharge: float | str | None = None,
    tax: float = 0,
    export_factor: float | None = None,
    export_surcharge: float | str | None = None,
    quantiles: Sequence[float] | None = None,
    quantile: float | str | None = None,
    thresholds: float | Sequence[float] | None = None,
    scenarios: int | None = None,
    seed: int | None = None,
    daily: bool = False,
    peak: str | None = None,
    format: str | None = None,
    record: str | None = None,
    id: str | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Frame:
    """Forecast the prices that follow those in `frame`, or those before an `origin`.

    Each result is (price * factor + surcharge) * (1 + tax). A `record`, such as "sqlite:///record.db",
    keeps the forecasts for `score`.

    Parameters
    ----------
    frame : DataFrame or Series
        A `time` column or a DatetimeIndex, and `price`: at least two days of it, and at best twelve
        weeks. Every other numeric column is a covariate, whose rows run on past the last price. With an
        `id` column there are many series. The names of Nixtla and Chronos are understood, and so is Polars.
    market : str or dict
        A preset for clock and holidays, such as "DE-LU", or one for each id. Naive times are on that clock.
    timezone, country : str
        For any other market: an IANA zone, by default the frame's own, and an ISO 3166 code.
    model : path
        A folder that `train` or `retrain` wrote, instead of the bundled model.
    covariates : list
        Use only these columns; `[]` uses none.
    time_column, price_column, id_column : column name
        For columns with other names. A list as `price_column` makes each of them a series.
    clock : str
        Of naive times: "UTC", "UTC-5", an IANA zone, or "local" where a day of clock change has 24 hours.
    stamps : {"start", "end"}
        Which edge of its interval a time marks; by default the start.
    price_unit : str
        The prices' own unit, such as "EUR/MWh".
    format : {"json", "csv", "evcc", "emhass", "eos", "homeassistant", "predbat"}
        Instead of a frame, give what the service would: text for "csv", or else parsed JSON. With many
        series, a dict of those by id.
    jobs : int
        Processes for many series. By default up to one a core, or as `joblib.parallel_config` says.

    Returns
    -------
    DataFrame
        A row a step: your own id and time columns, `start` and `end` on the market's clock, `price` (the
        median), `mean`, and the quantiles `q0.05` to `q0.95`. With many series it has `id` too; one that
        fails is left out, with a warning, and its error is in `attrs["failed"]`. Options add columns, such as
        `value` for `quantile`, `export` for `export_factor`, `below_0` for `thresholds`, `scenario_1` for
        `scenarios`, and `spread_mean` and `spread_q0.9` for `daily`.

    Raises
    ------
    InputError
        If the frame or a keyword cannot give a sound forecast. Lesser matters are a `SpotcastWarning`.

    Examples
    --------
    >>> spotcast.forecast(frame, market="DE-LU", horizon="P1D")
    >>> spotcast.forecast(nodes, timezone="America/Chicago", country="US", id_column="node")
    """
    asked, output = options(ForecastOptions, given := locals()), options(Output, given)
    many, keep = options(FleetOptions, given), options(RecordOptions, given)
    answers = tasks.forecast(read_frame(frame, **reading(given)), asked, output, many, keep)
    warn_of_fleet(answers, lambda answer: answer.forecast.warnings)
    if format:
        parse = bytes.decode if output.format == "csv" else orjson.loads
        documents = {name: parse(render(answer)) for name, answer in answers.done.items()}
        return documents if answers.has_ids else documents[None]
    models = ", ".join(dict.fromkeys(answer.forecast.model for answer in answers.done.values()))
    unit = answers.first.forecast.unit
    return fleet_frame(answers, Answer.table, model=models, unit=unit, keywords=as_text(given))


def plot(frame: Frame, forecast: Frame, *, ids: Sequence[Any] | None = None, **keywords: Any) -> "Figure":
    """Draw a `forecast`'s median and bands, after the recent prices in `frame` and beside any outcome in it.

    Parameters
    ----------
    ids : list
        The series to draw. By default the first four.
    **keywords
        Those that `forecast` was given, if the result has lost its `attrs`, as a filtered one of Polars has.
    """
    from spotcast.app.output.picture import forecast_figure

    rows = as_pandas(forecast)[0]
    if not {"start", "end", "price"} <= set(rows.keys()) or rows.empty:
        raise InputError("forecast", "expected the frame that `spotcast.forecast` gave")
    if "keywords" not in rows.attrs and not keywords:  # the prices might be drawn in another unit or clock
        cause = "it has lost its attrs, as after a merge; repeat its keywords, such as `market` and `unit`"
        raise InputError("forecast", cause)
    given = orjson.loads(rows.attrs.get("keywords", "{}")) | keywords
    zone = given.get("timezone") if given.get("market") else str(rows["start"].dt.tz)
    readings = read_frame(frame, **reading(given | {"timezone": zone, "covariates": []}))
    by_id = dict(list(rows.groupby("id", sort=False, observed=True))) if "id" in rows else {None: rows}
    panels = []
    for name in list(by_id)[:4] if ids is None else ids:
        if name not in by_id or name not in readings.done:
            series = "one series without an id" if name is None else f"the series {name}"
            raise InputError("frame", f"it and the forecast do not both hold {series}")
        own, one = by_id[name], readings.done[name]
        starts, ends = (own[edge].to_numpy("M8[s]").astype(int) for edge in ("start", "end"))
        if (starts[1:] != ends[:-1]).any():
            raise InputError("forecast", "expected the steps of one forecast for each series, in order")
        columns = {float(q[1:]): q for q in own.filter(regex=r"^q0\.\d+$")} | {0.5: "price"}
        levels, (tariff, _, unit) = tuple(sorted(columns)), tariffs(options(Output, given), one.query())
        values = own.reindex(columns=[*map(columns.get, levels), "mean"]).to_numpy(float)
        span = rows.attrs.get("model", ""), one.market, int(starts[0]), int(ends[0] - starts[0])
        drawn = Forecast(*span, unit, levels, values, {}, [], None if name is None else str(name))
        panels.append((drawn, tariff, one.prices))
    return forecast_figure(*panels)


def explain(
    frame: Frame,
    *,
    market: Markets | None = None,
    timezone: str | None = None,
    country: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    horizon: Duration = 24,
    origin: Day | None = None,
    model: Folder | None = None,
    day: int = 1,
    covariates: str | Sequence[Hashable] | None = None,
    time_column: Hashable | None = None,
    price_column: Hashable | None = None,
    id_column: Hashable | None = None,
    clock: str | None = None,
    stamps: str | None = None,
    feed_checks: bool = True,
    price_unit: str | None = None,
) -> ExplainResult:
    """Forecast one series, and show each covariate's effect and what the network looked at.

    Parameters
    ----------
    day : int
        The lead day whose attention is given.

    The other parameters are those of `forecast`.

    Returns
    -------
    ExplainResult
        With the frames `.forecast` and `.effects`, `.attention`, and `.plot(path)`.

    Examples
    --------
    >>> spotcast.explain(frame, market="DE-LU").effects.abs().mean()
    """
    asked = options(ForecastOptions, given := locals())
    readings = read_frame(frame, **reading(given))
    explanation = tasks.explain(readings.only("explain", "frame"), asked, day)
    warn(explanation.forecast.warnings)
    return ExplainResult(readings.with_results([explanation]))
