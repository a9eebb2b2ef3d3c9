"""GET /forecast/{market}."""

import time
import weakref
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Request, Response

from spotcast.app.api.query_string import LiveOptions, query_parameters, read_options
from spotcast.app.api.responses import Refusal, Reply, documented
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.answer import Answer, answer
from spotcast.app.dispatch.consumers import ConsumerResponse
from spotcast.app.dispatch.formats import ForecastResponse
from spotcast.app.settings import recording
from spotcast.app.zones import ZONES, LiveSource, find_zone
from spotcast.model.data.kinds import kind_of
from spotcast.model.data.series import QUARTER
from spotcast.model.data.time import parse_origin
from spotcast.model.errors import InputError, SpotcastError
from spotcast.model.forecaster import Forecaster
from spotcast.model.options import about
from spotcast.model.query import Query

if TYPE_CHECKING:
    from spotcast.app.live.markets import Snapshot

router = APIRouter(tags=["forecast"])


class LiveResponse(ForecastResponse):
    sources: Annotated[list[LiveSource], about("The data behind this answer.")]
    attribution: Annotated[list[str], about("The credits that the sources' licences ask for.")]


@router.get(
    "/forecast/{market}",
    summary="Forecast a European zone from public data",
    response_model=LiveResponse | ConsumerResponse,
    responses=documented(404, 422, 503),
    openapi_extra=query_parameters(LiveOptions),
)
async def forecast_live(
    request: Request,
    market: Annotated[str, Path(json_schema_extra={"enum": [*ZONES]})],
) -> Response:
    """The published prices from now on, then the forecast. Calls the outside services."""
    options = read_options(request, LiveOptions)
    service, snapshot = service_of(request), await take_snapshot(request, market)
    with service.forecasts.slot():
        return await service.run(request, _forecast, snapshot, options)


async def take_snapshot(request: Request, market: str) -> "Snapshot":
    service = service_of(request)
    try:
        request.state.market = (zone := find_zone(market)).name
        with service.live_callers.slot():
            snapshot = await service.live.snapshot(zone)
    except InputError as error:
        raise Refusal(404, error.field, error.cause) from None
    except SpotcastError as error:
        retry_after = getattr(error, "retry_after", 60)
        raise Refusal(503, "prices", f"none for {zone.name}: {error}", retry_after=retry_after) from None
    for data, age in _ages(snapshot).items():
        request.app.state.metrics.source_age.labels(zone.name, data).set(age)
    return snapshot


def _ages(snapshot: "Snapshot") -> dict[str, int]:
    """Of the older, where two services gave the same kind of data."""
    sources = snapshot.sources
    return {one.data: max(of.age_seconds for of in sources if of.data == one.data) for one in sources}


def answer_snapshot(forecaster: Forecaster, snapshot: "Snapshot", options: LiveOptions) -> Answer:
    """A fault in the data is the source's, not the caller's."""
    work = _answer if options.scenarios else _kept_answer  # scenarios may be megabytes
    try:
        answered = work(weakref.ref(forecaster), snapshot.query, options, int(time.time()) // QUARTER)
    except InputError as error:
        if error.field in LiveOptions.model_fields:
            raise
        cause = f"the data from {snapshot.sources[0].name} gives no forecast: {error.cause}"
        raise Refusal(503, "prices", cause, retry_after=600) from None
    # Load is published for one day ahead, so its stopping there is no news.
    warnings = [
        warning
        for warning in (*answered.forecast.warnings, *snapshot.warnings)
        if not (warning.code == "covariate_stops_early" and kind_of(warning.about or "") == "load")
    ]
    # Equal options may still ask for other columns: `export_factor=1` is the default, but adds `export`.
    return replace(answered, output=options, forecast=replace(answered.forecast, warnings=warnings))


def _answer(held: weakref.ref[Forecaster], query: Query, options: LiveOptions, quarter_hour: int) -> Answer:
    """Takes all that it depends on, so that it can be kept, but without keeping a replaced model in memory.

    A reload makes a new forecaster, a download a new query, and every step begins with a quarter-hour.
    """
    forecaster, market = held(), query.market.with_limits(options.floor, options.cap)
    assert forecaster  # the caller holds it
    origin = parse_origin(options.origin, market.timezone)
    chosen = options.model_dump(include={"horizon", "model", "feed_checks"})
    # Within a caller's own limits, it is no longer the market's forecast.
    recorded = recording() and market == query.market
    query = replace(query, market=market, origin=origin, recorded=recorded, **chosen)
    return answer(forecaster, query, options, live=True)


_kept_answer = lru_cache(maxsize=128)(_answer)


def _forecast(forecaster: Forecaster, snapshot: "Snapshot", options: LiveOptions) -> Reply:
    answered = answer_snapshot(forecaster, snapshot, options)
    reply = Reply.of(answered, sources=snapshot.sources, attribution=snapshot.attribution)
    reply.headers["Spotcast-Attribution"] = quote("; ".join(snapshot.attribution), safe=" ;:,/|()")
    reply.headers["Spotcast-Data-Age"] = ", ".join(f"{data}={age}" for data, age in _ages(snapshot).items())
    return reply
