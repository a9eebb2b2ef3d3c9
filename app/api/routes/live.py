"""GET /forecast/{market}."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from spotcast.app.api.errors import Refusal, documented
from spotcast.app.api.reply import CSV, Reply
from spotcast.app.api.schemas.options import LiveOptions
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.answer import Answer, answer
from spotcast.app.dispatch.consumers import ConsumerResponse
from spotcast.app.dispatch.formats import ForecastResponse
from spotcast.app.dispatch.options import Output
from spotcast.app.live.zones import ZONES, find_zone
from spotcast.model.errors import InputError, SpotcastError
from spotcast.model.forecaster import Forecaster

if TYPE_CHECKING:
    from spotcast.app.live.markets import Snapshot

router = APIRouter(tags=["forecast"])


class LiveSource(BaseModel):
    name: str = Field(description="The service.")
    data: str = Field(description="What it gave: `prices`, `weather`, `load` and so on.")
    fetched_at: str = Field(description="When it was downloaded.")
    age_seconds: int = Field(description="How long ago that is.")
    stale: bool = Field(description="True if newer data is due and could not be had.")


class LiveResponse(ForecastResponse):
    sources: Annotated[list[LiveSource], Field(description="The data behind this answer.")]
    attribution: Annotated[list[str], Field(description="The credits that the sources' licences ask for.")]


@router.get(
    "/forecast/{market}",
    summary="Forecast a European zone from public data",
    response_model=LiveResponse | ConsumerResponse,
    responses=CSV | documented(404, 422, 503),
)
async def forecast_live(
    request: Request,
    market: Annotated[str, Path(json_schema_extra={"enum": [*ZONES]})],
    options: Annotated[LiveOptions, Query()],
) -> Response:
    """The published prices from now on, then the forecast. Calls Energy-Charts and Open-Meteo."""
    service, snapshot = service_of(request), await take_snapshot(request, market)
    asked = options.model_dump(include={"horizon", "model", "feed_checks"})
    limited = snapshot.query.market.with_limits(options.floor, options.cap)
    snapshot = replace(snapshot, query=replace(snapshot.query, market=limited, **asked))
    with service.forecasts.slot():
        return await service.run(request, _forecast, snapshot, options)


async def take_snapshot(request: Request, market: str) -> "Snapshot":
    try:
        zone = find_zone(market)
    except InputError as error:
        raise Refusal(404, error.field, error.cause) from None
    service, request.state.market = service_of(request), zone.name
    with service.live_callers.slot():
        try:
            snapshot = await service.live.snapshot(zone)
        except SpotcastError as error:
            retry_after = getattr(error, "retry_after", 60)
            raise Refusal(503, "prices", f"none for {zone.name}: {error}", retry_after=retry_after) from None
    for source in snapshot.sources:
        request.app.state.metrics.source_age.labels(zone.name, source.data).set(source.age_seconds)
    return snapshot


def answer_snapshot(forecaster: Forecaster, snapshot: "Snapshot", output: Output) -> Answer:
    """A fault in the data is the source's, not the caller's."""
    try:
        return answer(forecaster, snapshot.query, output, live=True, warnings=snapshot.warnings)
    except InputError as error:
        if error.field in LiveOptions.model_fields:
            raise
        cause = f"the data from {snapshot.sources[0].name} gives no forecast: {error.cause}"
        raise Refusal(503, "prices", cause, retry_after=600) from None


def _forecast(forecaster: Forecaster, snapshot: "Snapshot", output: Output) -> Reply:
    answered = answer_snapshot(forecaster, snapshot, output)
    reply = Reply.of(answered, sources=snapshot.sources, attribution=snapshot.attribution)
    reply.headers["Spotcast-Attribution"] = quote("; ".join(snapshot.attribution), safe=" ;:,/|()")
    ages = (f"{source.data}={source.age_seconds}" for source in snapshot.sources)
    reply.headers["Spotcast-Data-Age"] = ", ".join(ages)
    return reply
