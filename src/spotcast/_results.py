"""What the functions give: frames and results, and warnings through Python's `warnings`."""

import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from spotcast.app.dispatch.answer import forecast_table
from spotcast.app.dispatch.formats import explanation_json
from spotcast.app.dispatch.tables import Columns, as_times, backtest_table, fleet_table, rounded
from spotcast.app.fleet import Fleet, summary
from spotcast.app.tasks import backtest_page
from spotcast.model.data.time import utc_offsets
from spotcast.model.durable import write_file
from spotcast.model.errors import Notice, Result, check_suffix
from spotcast.model.explain import Explanation
from spotcast.training.evaluation.report import html_of
from spotcast.training.evaluation.scores import Evaluation

Frame: TypeAlias = pd.DataFrame | Any  # or a frame of Polars

_SUMMARY = ("days", "mae", "rmse", "bias", "relative_mae", "pinball")
_PLOTTED = 2  # series whose plots a notebook shows; each is slow to draw
_FIGURE = '<div style="display: inline-block; margin: 0.5em"><b>{0}</b><br><img alt="{0}" src="{1}"></div>'


@dataclass(frozen=True)
class Layout:
    """How the caller's frame holds its ids and times. Results repeat them, so that they merge with it."""

    timezone: str = "UTC"  # of our own columns: the market's, unless the series have different ones
    id: Hashable = "id"
    id_dtype: Any = None
    time: Hashable = None
    time_dtype: Any = None  # None for text and objects
    edge: str = "start"  # of a step, that its time marks
    clocks: Mapping[Hashable, str | int] = field(default_factory=dict)  # by id, where times are naive
    native: Any = None  # the frame in narwhals, unless it is pandas'

    def times(self, moments: NDArray[Any], ids: Any) -> Any:
        """`moments` in UTC, as the caller would have written them."""
        seconds, zones = moments.astype(np.int64), set(self.clocks.values())
        for zone in zones:
            series = [name for name, own in self.clocks.items() if own == zone]
            rows = ids.isin(series) if len(zones) > 1 else slice(None)
            seconds[rows] += utc_offsets(zone, seconds[rows])
        times = pd.DatetimeIndex(seconds.astype("M8[s]"), tz=None if zones else "UTC").array
        return times if self.time_dtype is None else times.astype(self.time_dtype, copy=False)

    def as_given(self, frame: pd.DataFrame) -> Frame:
        """In the caller's library. Only pandas has an index."""
        if self.native is None:
            return frame
        import narwhals as nw

        flat = frame.reset_index(drop=frame.index.name is None)
        result = nw.from_arrow(flat, backend=self.native.implementation)
        ids = [nw.col(name).cast(kind) for name, kind in self.native.schema.items() if name == self.id]
        result = result.with_columns(ids if self.id in frame else []).to_native()
        getattr(result, "__dict__", {})["attrs"] = frame.attrs  # they last until a new frame is made of it
        return result


def to_frame(columns: Columns, timezone: str, first: Mapping[Any, Any] | None = None) -> pd.DataFrame:
    """The `first` columns come before the others, and give way to any of the same name."""
    zoned = pd.DatetimeTZDtype("us", timezone)
    times = {name: of.astype("M8[us]") for name, of in columns.items() if of.dtype.kind == "M"}
    local = {name: pd.array(of.view(np.int64), zoned) for name, of in times.items()}
    return pd.DataFrame({**(first or {}), **columns, **local})


def fleet_frame(fleet: Fleet[Result], table_of: Callable[[Result], Columns], **attrs: object) -> Frame:
    layout: Layout = fleet.layout or Layout()
    columns, own = fleet_table(fleet, table_of), {}
    if fleet.has_ids:
        columns["id"] = own[layout.id] = pd.Series(columns["id"].tolist(), dtype=layout.id_dtype).array
        # As text, since pandas copies a frame's attrs often, and saves them with it.
        attrs["failed"] = {name: str(error) for name, error in fleet.failed.items()}
    if layout.time is not None:
        own[layout.time] = layout.times(columns[layout.edge], columns.get("id"))
    frame = to_frame(columns, layout.timezone, own)
    frame.attrs.update(attrs)
    return layout.as_given(frame)


class ExplainResult:
    """Why a forecast is as it is. In a notebook it shows as a picture.

    Attributes
    ----------
    forecast : DataFrame
        As `spotcast.forecast` gives it, with `trend` and `season` if the network tells them apart.
    effects : DataFrame
        Indexed by `start`, with a column for each covariate, the strongest first: the median with it
        minus the median without it. Effects do not add up.
    attention : list of dict
        What each layer looked at on the lead day asked for, as `POST /explain` gives it.
    """

    def __init__(self, explained: Fleet[Explanation]) -> None:
        self._explained, self._explanation = explained, explained.first

    @cached_property
    def forecast(self) -> Frame:
        parts = {name: rounded(part) for name, part in self._explanation.parts.items()}
        return fleet_frame(self._explained, lambda one: forecast_table(one.forecast, parts))

    @cached_property
    def effects(self) -> Frame:
        effects = {name: rounded(self._explanation.effects[name]) for name in self._explanation.ranked}
        columns, layout = {"start": as_times(self._explanation.forecast.edges[:-1])}, self._explained.layout
        return layout.as_given(to_frame(columns | effects, layout.timezone).set_index("start"))

    @cached_property
    def attention(self) -> list[dict[str, Any]]:
        return list(orjson.loads(explanation_json(self._explanation))["attention"])

    def plot(self, path: str | PathLike[str]) -> None:
        """Saves the effects and the heat maps of attention as .png, .svg or .pdf."""
        check_suffix("path", file := Path(path).expanduser(), [".png", ".svg", ".pdf"])
        write_file(file, self._picture(file.suffix.lower()[1:]))

    def _picture(self, kind: str = "png") -> bytes:
        from spotcast.app.output.picture import explanation_picture

        return explanation_picture(self._explanation, kind)

    _repr_png_ = _picture

    def __repr__(self) -> str:
        return f"Effects on the median of {self._explanation.forecast.model}\n{self.effects}"


class BacktestResult:
    """How a model did on past days. A notebook shows its plots. With many series, `result[id]` has one.

    Attributes
    ----------
    scores : dict
        As `spotcast backtest --json` prints them; with many series, by id.
    summary : DataFrame
        The main scores, a row for each series.
    forecasts : DataFrame
        Every forecast step, beside its `outcome`, as `spotcast backtest --out` saves them.
    failed : dict
        The error of each series that could not be backtested, by id.
    """

    def __init__(self, backtests: Fleet[Evaluation]) -> None:
        layout = backtests.layout or Layout(backtests.first.forecasts.prices.market.timezone)
        self._backtests = replace(backtests, layout=layout)
        self.failed = backtests.failed

    @cached_property
    def scores(self) -> dict[Any, Any]:
        by_id = {name: orjson.loads(backtest.to_json()) for name, backtest in self._backtests.done.items()}
        return by_id if self._backtests.has_ids else dict(by_id[None])

    @cached_property
    def summary(self) -> Frame:
        by_id = self.scores if self._backtests.has_ids else {"price": self.scores}
        rows = []
        for of, result in zip(by_id.values(), self._backtests.done.values(), strict=True):
            row = {name: of[name] for name in _SUMMARY} | {"coverage_80": of["coverage"]["80"]}
            row |= {"battery_share": of["battery"]["share"], "profit": of["battery"]["profit"]}
            others = [name for name in (*result.rivals, "with_late_covariates") if of[name]]
            rows.append(row | {f"{name}_mae": of[name]["mae"] for name in others})
        ids = pd.Series(list(by_id), dtype=self._backtests.layout.id_dtype, name="id")
        return self._backtests.layout.as_given(pd.DataFrame(rows, pd.Index(ids)))

    @cached_property
    def forecasts(self) -> Frame:
        return fleet_frame(self._backtests, backtest_table)

    def report(self, path: str | PathLike[str]) -> None:
        """Writes one self-contained .html page: scores and plots, or a row for each of many series."""
        check_suffix("report", file := Path(path).expanduser(), [".html", ".htm"])
        write_file(file, html_of(backtest_page(self._backtests)))

    def __getitem__(self, series: Hashable) -> "BacktestResult":
        if not self._backtests.has_ids:
            raise KeyError(f"{series!r}: this is the backtest of one series; see .scores and .forecasts")
        if series in self.failed:
            raise self.failed[series]
        one, layout = self._backtests.done[series], self._backtests.layout
        clocks = {name: zone for name, zone in layout.clocks.items() if name == series}
        layout = replace(layout, timezone=one.forecasts.prices.market.timezone, id_dtype=None, clocks=clocks)
        return BacktestResult(Fleet({None: one}, layout=layout))

    def _repr_html_(self) -> str:
        from spotcast.training.evaluation.plots import plots

        page = backtest_page(self._backtests)
        parts = [f"<h4>{escape(page.title)}</h4>", self.summary._repr_html_() or ""]
        parts += [f"<p>{escape(note.message)}</p>" for note in page.notes]
        for name, result in list(self._backtests.done.items())[:_PLOTTED]:
            for title, url in plots(result):
                parts.append(_FIGURE.format(escape(title if name is None else f"{name}: {title}"), url))
        return "".join(parts)

    def __repr__(self) -> str:
        notes = backtest_page(self._backtests).notes
        return "\n".join([repr(self.summary), *(f"Note: {note.message}" for note in notes)])


@dataclass(frozen=True)
class TrainedModel:
    """A bundle that `spotcast.train` wrote. It serves as `model=` wherever its folder does."""

    path: Path
    id: str
    scores: dict[str, float]

    def __fspath__(self) -> str:
        return str(self.path)


class SpotcastWarning(UserWarning):
    """There is a result, but you should know this before you act on it.

    Attributes
    ----------
    code : str
        A stable name such as `stale_prices`, with which the message begins.
    series : dict
        With many series: the message of each that has this warning, by id.
    """

    def __init__(self, message: str, code: str = "", series: Mapping[Hashable, str] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.series = dict(series or {})


def warn(notices: Iterable[Notice], series: Mapping[Hashable, str] | None = None) -> None:
    # The warning points at the caller's own line, however deep in this package it arose.
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("spotcast."):
        frame = frame.f_back
    for notice in notices:
        # Without a registry, Python does not hide a warning that the same line gave before: in a
        # loop or a scheduler, each is about another forecast.
        warning = SpotcastWarning(f"{notice.code}: {notice.message}", notice.code, series)
        module = frame.f_globals.get("__name__")
        warnings.warn_explicit(warning, SpotcastWarning, frame.f_code.co_filename, frame.f_lineno, module)


def warn_of_fleet(fleet: Fleet[Result], of: Callable[[Result], Iterable[Notice]]) -> None:
    for notice, said in fleet.warnings(of):
        warn([notice], said)
    if failed := {name: str(error) for name, error in fleet.failed.items()}:
        count = f"left out {len(failed):,} of {len(fleet.outcomes):,}"
        warn([Notice("series_failed", f"{count}; {summary(failed)}")], failed)
