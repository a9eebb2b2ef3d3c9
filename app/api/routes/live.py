"""GET /forecast/{market}."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field

from spotcast.app.api.answer import CSV, answer
from spotcast.app.api.errors import Refusal, documented
from spotcast.app.api.monitoring.exchange import current
from spotcast.app.api.openapi import query_parameters
from spotcast.app.api.schemas.options import LiveOptions
from spotcast.app.api.service import Service, service_of
from spotcast.app.dispatch.consumers import ConsumerResponse
from spotcast.app.dispatch.formats import ForecastResponse
from spotcast.app.live.zones import ZONES, find_zone
from spotcast.model.errors import InputError, SpotcastError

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
    openapi_extra=query_parameters(LiveOptions),
)
async def forecast_live(
    request: Request, market: Annotated[str, Path(json_schema_extra={"enum": [*ZONES]})]
) -> Response:
    """The published prices from now on, then the forecast. Calls Energy-Charts and Open-Meteo."""
    service, options = service_of(request), LiveOptions.read(request.query_params.multi_items())
    return await answer_snapshot(service, await take_snapshot(service, market), options)


async def take_snapshot(service: Service, market: str) -> "Snapshot":
    try:
        zone = find_zone(market)
    except InputError as error:
        raise Refusal(404, error.field, error.cause) from None
    exchange = current.get()
    exchange.market = zone.name
    with service.live_callers.slot():
        try:
            snapshot = await service.live.snapshot(zone)
        except SpotcastError as error:
            retry_after = getattr(error, "retry_after", 60)
            raise Refusal(503, "prices", f"none for {zone.name}: {error}", retry_after=retry_after) from None
    exchange.sources = snapshot.sources
    return snapshot


async def answer_snapshot(service: Service, snapshot: "Snapshot", options: LiveOptions) -> Response:
    query = replace(
        snapshot.query, horizon=options.horizon, model=options.model, feed_checks=options.feed_checks
    )
    fields = {"sources": snapshot.sources, "attribution": snapshot.attribution}
    try:
        response = await answer(
            service, lambda: query, options, live=True, warnings=snapshot.warnings, fields=fields
        )
    except InputError as error:
        if error.field in LiveOptions.model_fields:
            raise
        cause = f"the data from {snapshot.sources[0].name} gives no forecast: {error.cause}"
        raise Refusal(503, "prices", cause, retry_after=600) from None
    response.headers["Spotcast-Attribution"] = quote("; ".join(snapshot.attribution), safe=" ;:,/|()")
    ages = (f"{source.data}={source.age_seconds}" for source in snapshot.sources)
    response.headers["Spotcast-Data-Age"] = ", ".join(ages)
    return response
