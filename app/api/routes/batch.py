"""POST /forecast/batch."""

import time
from collections import deque
from typing import Annotated

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from app.api.errors import REFUSED, ErrorResponse, Refusal, documented
from app.api.example import example
from app.api.limits import MAX_BATCH, MAX_BATCH_BODY
from app.api.openapi import json_body
from app.api.request import ForecastRequest, Strict, parse_request
from app.api.response import ForecastResponse, to_json
from app.api.service import Service, computed, service_of
from model.errors import InputError
from model.forecaster import Job

router = APIRouter(tags=["forecast"])

# One turn takes this many requests, or fewer if reading them is slow. Single forecasts go in between.
_TURN_REQUESTS = 4
_TURN_SECONDS = 0.003
# Python's json module writes these for non-finite numbers. They are not JSON, so they are disguised as
# numbers while the body is split, and then fail only the request that holds them.
_DISGUISES = {b"NaN": b"9E+90901", b"Infinity": b"9E+90902"}


class BatchRequest(Strict):
    requests: list[ForecastRequest] = Field(
        min_length=1, max_length=MAX_BATCH, description="Each is a body of POST /forecast."
    )


class Failure(BaseModel):
    error: ErrorResponse = Field(description="What POST /forecast would have answered.")


class BatchResponse(BaseModel):
    results: list[ForecastResponse | Failure] = Field(description="One for each request, in the same order.")


class _Unparsed(msgspec.Struct, forbid_unknown_fields=True):
    requests: Annotated[list[msgspec.Raw], msgspec.Meta(min_length=1, max_length=MAX_BATCH)]


@router.post(
    "/forecast/batch",
    summary="Forecast many series",
    response_model=BatchResponse,
    responses=documented(413, 422, 503),
    openapi_extra=json_body(BatchRequest, {"requests": [example()]}),
)
async def forecast_batch(request: Request) -> Response:
    """A request that fails gets an `error` in its place, and the others are still answered."""
    service = service_of(request)
    with service.batches.slot():
        async with service.body(request, MAX_BATCH_BODY) as body:
            async with service.turn():
                waiting = _split(body)
            results: list[bytes] = []
            while waiting and not await request.is_disconnected():
                results += await _take_turn(service, waiting)
    return Response(b'{"results":[%b]}' % b",".join(results), media_type="application/json")


async def _take_turn(service: Service, waiting: deque[msgspec.Raw]) -> list[bytes]:
    forecaster = service.forecaster
    results: list[bytes] = []
    jobs: dict[int, Job] = {}
    async with service.turn():
        deadline = time.perf_counter() + _TURN_SECONDS
        while waiting and len(results) < _TURN_REQUESTS and time.perf_counter() < deadline:
            try:
                jobs[len(results)] = forecaster.prepare(parse_request(bytes(waiting.popleft())))
                results.append(b"")
            except REFUSED as error:
                results.append(_failure(error))
        pending = forecaster.submit([(job.bundle, job.plan) for job in jobs.values()])
    await computed(pending)
    for (place, job), one in zip(jobs.items(), pending, strict=True):
        try:
            results[place] = to_json(forecaster.finish(job, one))
        except REFUSED as error:
            results[place] = _failure(error)
    return results


def _failure(error: Exception) -> bytes:
    return b'{"error":%b}' % Refusal.of(error).to_json()


def _split(body: bytearray) -> deque[msgspec.Raw]:
    """Finds each request's bytes. Parsing them all at once would hold up every other caller."""
    try:
        try:
            return deque(msgspec.json.decode(body, type=_Unparsed).requests)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            for word, number in _DISGUISES.items():
                body = body.replace(word, number)
            requests = msgspec.json.decode(body, type=_Unparsed).requests
            return deque(msgspec.Raw(_undisguised(bytes(raw))) for raw in requests)
    except (ValueError, RecursionError) as error:
        cause = f'expected {{"requests": [...]}} with 1 to {MAX_BATCH} requests: {str(error)[:100]}'
        raise InputError("requests", cause) from None


def _undisguised(request: bytes) -> bytes:
    for word, number in _DISGUISES.items():
        request = request.replace(number, word)
    return request
