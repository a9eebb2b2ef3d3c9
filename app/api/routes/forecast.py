"""POST /forecast."""

from fastapi import APIRouter, Request, Response

from spotcast.app.api.answer import answer
from spotcast.app.api.errors import documented
from spotcast.app.api.limits import MAX_BODY
from spotcast.app.api.monitoring.exchange import current
from spotcast.app.api.openapi import json_body, query_parameters
from spotcast.app.api.schemas.consumers import CSV, ConsumerResponse
from spotcast.app.api.schemas.example import example
from spotcast.app.api.schemas.options import Output
from spotcast.app.api.schemas.request import ForecastRequest, parse_request
from spotcast.app.api.schemas.response import ForecastResponse, to_json
from spotcast.app.api.service import service_of

PATH = "/forecast"

router = APIRouter(tags=["forecast"])


@router.post(
    PATH,
    summary="Forecast one market's prices",
    response_model=ForecastResponse | ConsumerResponse,
    responses=CSV | documented(408, 413, 422, 503),
    openapi_extra=json_body(ForecastRequest, example()) | query_parameters(Output),
)
async def forecast(request: Request) -> Response:
    """Recent prices in, the median, mean and seven quantiles of each coming step out."""
    service = service_of(request)
    async with service.body(request, MAX_BODY) as body:
        if request.scope["query_string"]:
            output = Output.read(request.query_params.multi_items())
            return await answer(service, lambda: parse_request(body), output)
        result = await service.forecast(lambda: parse_request(body))
    current.get().results = (result,)
    return Response(to_json(result), media_type="application/json")
