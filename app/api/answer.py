"""From a query and the output options to a response. Every route with such options ends here."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import orjson
from fastapi import Response

from spotcast.app.api.monitoring.exchange import current
from spotcast.app.api.schemas.options import Output
from spotcast.app.api.schemas.response import rounded, to_fields, warnings_header
from spotcast.app.api.service import Service
from spotcast.app.dispatch import units
from spotcast.app.dispatch.schedule import lay_out
from spotcast.app.dispatch.tariff import Tariff, to_tariff
from spotcast.app.output.tables import forecast_csv
from spotcast.model.data.series import DAY
from spotcast.model.data.time import midnights
from spotcast.model.errors import Notice
from spotcast.model.query import Forecast, Query


async def answer(
    service: Service,
    read: Callable[[], Query],
    output: Output,
    *,
    live: bool = False,
    warnings: Sequence[Notice] = (),
    fields: Mapping[str, object] = {},
) -> Response:
    """`read` runs in the request's turn. `fields` are added to a JSON answer."""
    async with service.queued():
        query, now = read(), int(time.time())
        factor, unit = 1.0, query.unit
        if target := output.unit or (output.consumer and output.consumer.energy):
            factor, unit = units.conversion(query.unit, target, output.consumer is not None)
        since = _since(query, output, now) if live or _reach_the_present(query, output, now) else None
        layout = lay_out(service.forecaster, query, output.step_seconds, since, now)
    forecasts = [await _forecast(service, part) for part in layout.queries]
    schedule = replace(layout, notices=[*layout.notices, *warnings]).fill(forecasts)
    tariff = to_tariff(schedule, factor, unit, output.surcharge, output.tax, output.quantile or "0.5")
    current.get().results = (tariff.forecast,)

    added: dict[str, list[object]] = {}
    if output.quantile:
        added["value"] = rounded(tariff.buy).tolist()
    if live:
        added["known"] = tariff.known.tolist()
    headers = warnings_header(tariff.forecast)
    if output.format == "csv":
        return Response(_csv(tariff, added), headers=headers, media_type="text/csv")
    body = output.consumer.write(tariff) if output.consumer else _json(tariff, added, fields)
    return Response(body, headers=headers, media_type="application/json")


async def _forecast(service: Service, query: Query) -> Forecast:
    return await service.forecast(lambda: query)


def _reach_the_present(query: Query, output: Output, now: int) -> bool:
    """A consumer plans from now, so it needs the caller's own prices for the hours before the forecast."""
    if output.consumer is None or query.origin is not None:
        return False
    times = np.concatenate([series.times[~np.isnan(series.values)] for series in query.prices])
    return bool(len(times) and times.min() < now - DAY < times.max() < now + 7 * DAY)


def _since(query: Query, output: Output, now: int) -> int:
    if output.consumer and output.consumer.from_midnight:
        today = datetime.fromtimestamp(now, ZoneInfo(query.market.timezone)).date()
        return int(midnights(query.market.timezone, today, today)[0])
    return now


def _json(tariff: Tariff, added: dict[str, list[object]], fields: Mapping[str, object]) -> bytes:
    document = to_fields(tariff.forecast)
    for name, column in added.items():
        for step, value in zip(document["forecast"], column, strict=True):
            step[name] = value
    return orjson.dumps({**document, **fields})


def _csv(tariff: Tariff, added: dict[str, list[object]]) -> bytes:
    columns = [[name.encode(), *map(orjson.dumps, column)] for name, column in added.items()]
    rows = zip(forecast_csv(tariff.forecast).splitlines(), *columns, strict=True)
    return b"".join(b",".join(row) + b"\n" for row in rows)
