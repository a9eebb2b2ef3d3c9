"""A forecast as a picture."""

import io
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spotcast.model.distribution import MEDIAN, QUANTILES
from spotcast.model.query import Forecast


def forecast_picture(forecast: Forecast, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    values = np.array([forecast.quantile(level) for level in QUANTILES]).T
    values = np.vstack([values, values[-1]]).T  # the last step needs its far edge
    figure = Figure(figsize=(10, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    edges = time_axis(axes, forecast)
    levels, median = QUANTILES, MEDIAN
    for low, high in zip(range(median), range(len(levels) - 1, median, -1), strict=False):
        label = f"{levels[low]:.0%} to {levels[high]:.0%}"
        shade = 0.12 * (low + 1)
        axes.fill_between(
            edges, values[low], values[high], step="post", alpha=shade, color="C0", lw=0, label=label
        )
    axes.step(edges, values[median], where="post", color="navy", label="median")
    axes.set_title(f"{forecast.market.name or forecast.market.timezone}: {forecast.model}", parse_math=False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return rendered(figure, kind)


def time_axis(axes: Axes, forecast: Forecast) -> NDArray[np.object_]:
    """Sets `axes` up for prices over the forecast's time, and gives the edges of its steps."""
    zone = ZoneInfo(forecast.market.timezone)
    axes.xaxis_date(zone)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator(), tz=zone))  # type: ignore[no-untyped-call]
    axes.set_xlabel(f"time in {zone.key}")
    axes.set_ylabel(forecast.unit or "price", parse_math=False)
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    return np.array([datetime.fromtimestamp(edge, zone) for edge in forecast.edges.tolist()])


def rendered(figure: Figure, kind: str) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=kind)
    return picture.getvalue()
