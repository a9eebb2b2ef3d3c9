"""POST /forecast."""

from fastapi import APIRouter, Request, Response

from spotcast.app.api.answer import CSV, answer
from spotcast.app.api.errors import documented
from spotcast.app.api.limits import MAX_BODY
from spotcast.app.api.openapi import json_body, query_parameters
from spotcast.app.api.schemas.example import example
from spotcast.app.api.schemas.options import Output
from spotcast.app.api.schemas.request import ForecastRequest, parse_request
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.consumers import ConsumerResponse
from spotcast.app.dispatch.formats import ForecastResponse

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
        output = Output.read(request.query_params.multi_items())
        return await answer(service, lambda: parse_request(body), output)
