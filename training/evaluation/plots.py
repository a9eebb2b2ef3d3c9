"""The report's plots, as images that a page can embed. Each is about as wide as a phone."""

import warnings
from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from zoneinfo import ZoneInfo

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DayLocator
from matplotlib.figure import Figure

from spotcast.model.data.series import HOUR, Floats
from spotcast.model.distribution import QUANTILES
from spotcast.training.evaluation.metrics import BANDS, MEAN, daily_mae
from spotcast.training.evaluation.scores import Evaluation, label

_COLOURS = {"spotcast": "#0b6fb8", "perfect": "#1c2530", "yesterday": "#a3abb5", "last_price": "#6b7280"}
_OTHER_COLOURS = ("#c2410c", "#15803d", "#7e22ce", "#a16207")
_FEW_DAYS = 7  # each gets a tick; over these, automatic ticks would show hours


def plots(result: Evaluation) -> list[tuple[str, str]]:
    """Each one's title and data URL."""
    # A unit is the user's text, and the browser draws it in its own fonts.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return [(title, _data_url(axes)) for title, axes in _drawn(result)]


def _drawn(result: Evaluation) -> Iterator[tuple[str, Axes]]:
    dates = result.forecasts.dates
    if "by_lead" in result.scores:
        yield "Error against the lead", _by_lead(result)
    if len(dates) == 1:
        yield "The forecast and the outcome", _day(result, 0)
    else:
        yield "Error, day by day", _daily_error(result)
        title = "The battery's cumulative profit"
        traded = [name for name in result.rivals if name in result.profits]
        lacking = [name for name in traded if result.forecasts.lacks_steps(result.rivals[name])]
        yield title, _profits(result, "own", [name for name in traded if name not in lacking])
        for name in lacking:
            yield f"{title} where {label(name)} has a forecast", _profits(result, name, [name])
        for day in result.scores["spikes"]["worst_days"]:
            yield f"One of the worst spike days: {day:%a %Y-%m-%d}", _day(result, dates.index(day))
    yield "How often the outcome fell below each quantile", _calibration(result)


def _colour(result: Evaluation, name: str) -> str:
    others = [other for other in result.rivals if other not in _COLOURS]
    return _COLOURS.get(name) or _OTHER_COLOURS[others.index(name) % len(_OTHER_COLOURS)]


def _by_lead(result: Evaluation) -> Axes:
    axes, leads = _axes(f"MAE, {result.unit.price_label}"), result.scores["by_lead"]
    hours = [lead["minutes"] / 60 for lead in leads]
    for name, key in (("last_price", "last_price_mae"), ("spotcast", "mae")):
        errors = np.array([lead[key] for lead in leads], float)
        axes.plot(hours, errors, ".-", ms=3, color=_COLOURS[name], label=label(name))
    axes.set(xlabel="hours ahead", xlim=(0, None), ylim=(0, None))
    return axes


def _daily_error(result: Evaluation) -> Axes:
    forecasts, points = result.forecasts, result.rivals | {"spotcast": result.forecasts.median}
    errors = {name: daily_mae(forecasts.outcome, point, forecasts.days) for name, point in points.items()}
    axes = _over_days(result, errors, f"MAE, {result.unit.price_label}")
    axes.set_ylim(bottom=0)
    return axes


def _profits(result: Evaluation, steps_of: str, rivals: list[str]) -> Axes:
    ours, theirs = result.profits[steps_of], {name: result.profits[name]["theirs"] for name in rivals}
    daily = {"perfect": ours["perfect"], **theirs, "spotcast": ours["own"]}
    return _over_days(result, {name: of.cumsum() for name, of in daily.items()}, result.unit.money_label)


def _calibration(result: Evaluation) -> Axes:
    axes, outcome = _axes("% of steps"), result.forecasts.outcome
    below = (outcome[..., None] < result.forecasts.values[..., :MEAN])[np.isfinite(outcome)].mean(axis=0)
    labels, promised = [f"{level:.0%}" for level in QUANTILES], 100 * np.array(QUANTILES)
    axes.bar(labels, promised, -0.35, align="edge", color=_COLOURS["yesterday"], label="promised")
    bars = axes.bar(labels, 100 * below, 0.35, align="edge", color=_COLOURS["spotcast"], label="observed")
    axes.bar_label(bars, fmt="%.0f")
    axes.set(xlabel="quantile", ylim=(0, 108))
    return axes


def _day(result: Evaluation, day: int) -> Axes:
    """Each step from the forecast that stood for it."""
    axes, forecasts, step = _axes(result.unit.price_label), result.forecasts, result.forecasts.prices.step
    starts = forecasts.by_day(forecasts.starts)[day]
    starts = starts[np.isfinite(starts)]
    edges = np.arange(len(starts) + 1)

    def of_day(values: Floats) -> Floats:
        return np.asarray(forecasts.by_day(values)[day, : len(starts)])

    low, high = (of_day(forecasts.values[..., QUANTILES.index(level)]) for level in BANDS["80"])
    axes.stairs(high, edges, baseline=low, fill=True, color=_COLOURS["spotcast"], alpha=0.2, label="80% band")
    lines = {"median": (forecasts.median, "spotcast"), "outcome": (forecasts.outcome, "perfect")}
    lines |= {label(name): (other, name) for name, other in forecasts.rivals.items()}
    for text, (values, name) in lines.items():
        axes.stairs(of_day(values), edges, baseline=None, lw=1.5, color=_colour(result, name), label=text)
    axes.use_sticky_edges = False
    ticks = edges[:: (6 if len(starts) * step > 6 * HOUR else 1) * HOUR // step]
    times, zone = np.append(starts, starts[-1] + step)[ticks], ZoneInfo(forecasts.prices.market.timezone)
    axes.set_xticks(ticks, [f"{datetime.fromtimestamp(time, zone):%H:%M}" for time in times])
    axes.set_xlabel("local time")
    return axes


def _over_days(result: Evaluation, lines: dict[str, Floats], unit: str) -> Axes:
    axes, days = _axes(unit), np.array(result.forecasts.dates)
    few = (days[-1] - days[0]).days < _FEW_DAYS
    for name, of in lines.items():
        axes.plot(days, of, ".-", lw=1, ms=6 if few else 1.5, color=_colour(result, name), label=label(name))
    locator = DayLocator() if few else AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return axes


def _axes(unit: str) -> Axes:
    axes = Figure(figsize=(4.6, 3), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_ylabel(unit)
    axes.yaxis.set_major_formatter("{x:,.10g}")
    return axes


def _data_url(axes: Axes) -> str:
    figure = axes.figure
    assert isinstance(figure, Figure)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=4, frameon=False, handlelength=1, columnspacing=1)
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
