"""The track record: each of the last days forecast again from its own midnight, and scored."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from spotcast.app.dispatch.formats import rounded
from spotcast.app.web.aligned import Aligned
from spotcast.model.bundle import Manifest
from spotcast.model.data.series import DAY, Floats
from spotcast.model.data.time import isoformat, midnights
from spotcast.model.forecaster import Forecaster
from spotcast.model.leakage import seen_in_training

DAYS = 7
_SHOWN = (0.1, 0.5, 0.9)


def track_record(
    forecaster: Forecaster, data: Aligned, manifest: Manifest, feed_checks: bool
) -> dict[str, Any] | None:
    """None where no day has both enough history before it and prices to be scored on."""
    table, timezone = data.table, data.table.market.timezone
    today = datetime.fromtimestamp(data.source.end, ZoneInfo(timezone)).date()
    starts = midnights(timezone, today - timedelta(DAYS), today).tolist()
    edges = [data.floor(start) for start in starts]
    days, columns = [], []
    for midnight, (start, end) in zip(isoformat(timezone, np.array(starts)), pairwise(edges), strict=False):
        steps = (end - start) // table.step
        (replayed,) = forecaster.replay(
            table, np.array([start]), steps, feed_checks=feed_checks, levels=_SHOWN
        )
        # For a 25th hour, 24 hours earlier is the same day, which was not known yet.
        before = np.resize(data.prices(start - DAY, start), (end - start) // data.step)
        columns.append(np.vstack([data.prices(start, end), *data.coarsen(replayed).T[:-1], before]))
        days.append({"date": midnight[:10], **_scores(*columns[-1])})

    whole = np.hstack(columns)
    total = _scores(*whole)
    if total["mae"] is None:
        return None
    seen = seen_in_training(manifest.trained_on, table.market, np.array(edges[:1]), np.array(edges[-1:]))
    return {
        "edges": isoformat(timezone, np.arange(edges[0], edges[-1] + 1, data.step)),
        **dict(zip(("prices", "low", "median", "high"), rounded(whole).tolist(), strict=False)),
        "days": days,
        "trained_on": bool(seen.any()),
        **total,
    }


def _scores(prices: Floats, low: Floats, median: Floats, high: Floats, before: Floats) -> dict[str, Any]:
    scored = ~np.isnan(prices + median)
    comparable = not np.isnan(before[scored]).any()  # both errors must be over the same steps
    return {
        "mae": _mean(np.abs(median - prices)[scored]),
        "coverage": _mean(((low <= prices) & (prices <= high))[scored].astype(float)),
        "repeat_mae": _mean(np.abs(before - prices)[scored]) if comparable else None,
    }


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
