"""What the page shows: the API's own answer, the data around it, and the track record."""

from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from spotcast.app.api.monitoring.counts import Counts
from spotcast.app.api.reply import Reply
from spotcast.app.dispatch.answer import Answer
from spotcast.app.dispatch.formats import rounded, to_json
from spotcast.app.web.aligned import Aligned
from spotcast.app.web.record import DAYS, track_record
from spotcast.model.data.align import read_prices
from spotcast.model.data.series import DAY
from spotcast.model.data.time import isoformat
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query

_RECENT = 3 * DAY  # of prices before the forecast
# The units that the readers and the live sources convert to.
_UNITS = {
    **dict.fromkeys(("load", "wind", "solar", "generation", "renewables", "zonal_load"), "MW"),
    **dict.fromkeys(("wind_speed", "wind_speed_offshore"), "m/s"),
    **dict.fromkeys(("cloud_cover", "humidity"), "%"),
    "temperature": "°C",
    "radiation": "W/m²",
}


def view(
    forecaster: Forecaster, query: Query, answer: Answer, fields: dict[str, Any], ticket: str | None = None
) -> Reply:
    """`fields` are added to the answer, as the API adds them."""
    forecast = answer.forecast
    start, end = forecast.origin, int(forecast.edges[-1])
    prices = read_prices(query.market, query.prices, query.origin)
    manifest = forecaster.bundle_for(prices.model_step, query.market).manifest
    # The record ends up to a day before the prices do; one more covers clock changes and gap filling.
    first = prices.end - manifest.history * manifest.step - (DAYS + 2) * DAY
    data = Aligned.of(query, prices, forecast.step, (first, end + DAY))
    # A covariate that the forecast has to do without must not improve its record.
    used = data.table.with_covariates({name for name, usage in forecast.inputs.items() if usage.used})
    document = {
        "answer": orjson.Fragment(to_json(answer, **fields)),
        "market": query.market,
        "ticket": ticket,
        "timeline": _timeline(data, data.floor(max(min(start, prices.end) - _RECENT, data.table.start)), end),
        "record": track_record(forecaster, replace(data, table=used), manifest, query.feed_checks),
    }
    return Reply(orjson.dumps(document), Counts.of(forecast))


def _timeline(data: Aligned, start: int, end: int) -> dict[str, Any]:
    """Its last steps are the answer's rows. Gaps are left open, and become null."""
    return {
        "edges": isoformat(data.table.market.timezone, np.arange(start, end + 1, data.step)),
        "prices": rounded(data.prices(start, end)).tolist(),
        "covariates": [
            {"name": name, "unit": _UNITS.get(name), "values": rounded(values).tolist()}
            for name, values in data.covariates(start, end).items()
        ],
    }
