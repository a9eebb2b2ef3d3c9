"""A forecast as a picture."""

import io
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib import dates
from matplotlib.figure import Figure

from app.output.tables import MEDIAN
from model.features import QUANTILES
from model.query import Forecast


def forecast_picture(forecast: Forecast, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    zone = ZoneInfo(forecast.market.timezone)
    edges = np.array([datetime.fromtimestamp(edge, zone) for edge in forecast.edges.tolist()])
    values = np.vstack([forecast.values, forecast.values[-1]]).T  # the last step needs its far edge
    figure = Figure(figsize=(10, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for low in range(MEDIAN):
        high = len(QUANTILES) - 1 - low
        label = f"{QUANTILES[low]:.0%} to {QUANTILES[high]:.0%}"
        shade = 0.12 * (low + 1)
        axes.fill_between(
            edges, values[low], values[high], step="post", alpha=shade, color="C0", lw=0, label=label
        )
    axes.step(edges, values[MEDIAN], where="post", color="navy", label="median")
    axes.xaxis_date(zone)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator(), tz=zone))  # type: ignore[no-untyped-call]
    axes.set_title(f"{forecast.market.name or zone.key}: {forecast.model}", parse_math=False)
    axes.set_xlabel(f"time in {zone.key}")
    axes.set_ylabel(forecast.unit or "price", parse_math=False)
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=kind)
    return picture.getvalue()
