"""What the page shows: the API's own answer, the data around it, and the track record."""

from datetime import datetime
from typing import Any

import numpy as np
import orjson
from fastapi import Response

from spotcast.app.api.service import Service
from spotcast.app.dispatch.formats import rounded
from spotcast.app.web.aligned import Aligned
from spotcast.app.web.record import DAYS, track_record
from spotcast.model.data.align import read_prices
from spotcast.model.data.series import DAY
from spotcast.model.data.time import isoformat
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


async def view(service: Service, query: Query, answered: Response, ticket: str | None = None) -> Response:
    answer = orjson.loads(answered.body)
    rows = answer["forecast"]
    start, end = _seconds(rows[0]["start"]), _seconds(rows[-1]["end"])
    async with service.queued():
        prices = read_prices(query.market, query.prices, query.origin)
        manifest = service.forecaster.bundle_for(prices.model_step, query.market).manifest
        # The record ends up to a day before the prices do; one more covers clock changes and gap filling.
        first = prices.end - manifest.history * manifest.step - (DAYS + 2) * DAY
        data = Aligned.of(query, prices, (end - start) // len(rows), (first, end + DAY))
        timeline = _timeline(data, data.floor(max(min(start, prices.end) - _RECENT, data.table.start)), end)
    # A covariate that the forecast has to do without must not improve its record.
    used = {name for name, usage in answer["inputs"].items() if usage["used"]}
    document = {
        "answer": answer,
        "market": query.market,
        "ticket": ticket,
        "timeline": timeline,
        "record": await track_record(service, data.with_only(used), manifest),
    }
    return Response(orjson.dumps(document), media_type="application/json")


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


def _seconds(stamp: str) -> int:
    return int(datetime.fromisoformat(stamp).timestamp())
