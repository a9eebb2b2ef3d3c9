"""The report's plots, as images that a page can embed."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from spotcast.model.data.series import HOUR
from spotcast.model.distribution import MEDIAN, QUANTILES
from spotcast.training.backtest import Backtest
from spotcast.training.evaluation.metrics import BANDS, MEAN, daily_mae, weekly_naive

_MODEL, _TRUTH, _RIVAL = "#0b6fb8", "#1c2530", "#b9c0c8"


@dataclass(frozen=True)
class Plot:
    title: str
    source: str  # a data URL


def plots(backtest: Backtest, spike_days: list[int]) -> list[Plot]:
    figures = {
        "Error, day by day": _daily_error(backtest),
        "The battery's cumulative profit": _profit(backtest),
        "Calibration: how often the outcome fell below each quantile": _calibration(backtest),
    }
    if spike_days:
        figures["The worst spike days"] = _days(backtest, spike_days)
    return [Plot(title, _data_url(figure)) for title, figure in figures.items()]


def _daily_error(backtest: Backtest) -> Figure:
    figure, axes = _over_time("MAE")
    naive = weekly_naive(backtest.table, backtest.origins, backtest.forecast.shape[1])
    for label, point, colour in (
        ("weekly naive", naive, _RIVAL),
        ("forecast", backtest.forecast[..., MEDIAN], _MODEL),
    ):
        error = daily_mae(backtest.outcome, point)
        axes.plot(np.array(backtest.dates), error, ".-", color=colour, label=label, lw=0.8, ms=3)
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return figure


def _profit(backtest: Backtest) -> Figure:
    figure, axes = _over_time("price \N{MULTIPLICATION SIGN} MWh")
    profits, dates = backtest.scores.profits, np.array(backtest.dates)
    axes.plot(dates, profits.perfect.cumsum(), ".-", ms=2, color=_TRUTH, label="perfect foresight")
    axes.plot(dates, profits.forecast.cumsum(), ".-", ms=2, color=_MODEL, label="scheduled on the forecast")
    axes.legend(frameon=False)
    return figure


def _calibration(backtest: Backtest) -> Figure:
    figure, (axes,) = _figure()
    known = np.isfinite(backtest.outcome)
    below = (backtest.outcome[known, None] < backtest.forecast[known, :MEAN]).mean(axis=0)
    labels = [f"{level:.0%}" for level in QUANTILES]
    axes.bar(labels, 100 * np.array(QUANTILES), -0.35, align="edge", color=_RIVAL, label="promised")
    axes.bar_label(
        axes.bar(labels, 100 * below, 0.35, align="edge", color=_MODEL, label="observed"), fmt="%.1f"
    )
    axes.set(xlabel="quantile", ylabel="% of steps", ylim=(0, 108))
    axes.legend(frameon=False, loc="upper left")
    return figure


def _days(backtest: Backtest, days: list[int]) -> Figure:
    figure, panels = _figure(len(days))
    outcome, forecast = backtest.first_day
    edges = np.arange(outcome.shape[1] + 1) * backtest.table.step / HOUR
    for day, axes in zip(days, panels, strict=True):
        low, high = (forecast[day, :, QUANTILES.index(level)] for level in BANDS["80"])
        axes.stairs(high, edges, baseline=low, fill=True, color=_MODEL, alpha=0.2, label="80% band")
        axes.stairs(forecast[day, :, MEDIAN], edges, baseline=None, color=_MODEL, lw=1.5, label="median")
        axes.stairs(outcome[day], edges, baseline=None, color=_TRUTH, lw=1.5, label="outcome")
        axes.use_sticky_edges = False
        axes.set(title=f"{backtest.dates[day]:%a %Y-%m-%d}", xlabel="hours from midnight", ylabel="price")
    panels[0].legend(frameon=False)
    return figure


def _over_time(unit: str) -> tuple[Figure, Axes]:
    figure, (axes,) = _figure()
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set_ylabel(unit)
    return figure, axes


def _figure(count: int = 1) -> tuple[Figure, list[Axes]]:
    rows, columns = (count + 1) // 2, min(count, 2)
    figure = Figure(figsize=(10, 3 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _data_url(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
