"""POST /explain."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from spotcast.app.api.answer import warnings_header
from spotcast.app.api.drawing import draw_apart
from spotcast.app.api.errors import documented
from spotcast.app.api.limits import MAX_BODY
from spotcast.app.api.monitoring.exchange import current
from spotcast.app.api.openapi import json_body, query_parameters
from spotcast.app.api.schemas.example import example
from spotcast.app.api.schemas.options import ExplainOptions
from spotcast.app.api.schemas.request import ForecastRequest, parse_request
from spotcast.app.api.service import Service, service_of
from spotcast.app.dispatch.explanation import ExplanationResponse, explanation_json
from spotcast.model.explanation import Explanation
from spotcast.model.query import Query

router = APIRouter(tags=["forecast"])

_PNG = {200: {"content": {"image/png": {"schema": {"type": "string", "format": "binary"}}}}}


@router.post(
    "/explain",
    summary="Forecast, and show what the forecast rests on",
    response_model=ExplanationResponse,
    responses=_PNG | documented(408, 413, 422, 503),
    openapi_extra=json_body(ForecastRequest, example()) | query_parameters(ExplainOptions),
)
async def explain(request: Request) -> Response:
    """The answer of POST /forecast, with each covariate's effect and the network's attention."""
    service = service_of(request)
    options = ExplainOptions.read(request.query_params.multi_items())
    async with service.body(request, MAX_BODY) as body:
        if options.format == "json":
            return await explained(service, lambda: parse_request(body), options.day)
        with service.pictures.slot():
            result = await _recorded(service, lambda: parse_request(body), options.day)
            async with service.painter:
                picture = await draw_apart(result)
    return Response(picture, headers=warnings_header(result.forecast), media_type="image/png")


async def explained(service: Service, read: Callable[[], Query], day: int) -> Response:
    return Response(explanation_json(await _recorded(service, read, day)), media_type="application/json")


async def _recorded(service: Service, read: Callable[[], Query], day: int) -> Explanation:
    result = await service.explain(read, day)
    current.get().results = (result.forecast,)
    return result
