"""POST /forecast/batch."""

import asyncio
from collections import deque

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from spotcast.app.api.errors import ErrorResponse, documented
from spotcast.app.api.group import answer_group
from spotcast.app.api.limits import MAX_BATCH, MAX_BATCH_BODY
from spotcast.app.api.memory import release_memory
from spotcast.app.api.openapi import json_body
from spotcast.app.api.schemas.example import example
from spotcast.app.api.schemas.request import ForecastRequest, Strict
from spotcast.app.api.service import Service, let_others_in, service_of
from spotcast.app.api.spare import SpareCore
from spotcast.app.dispatch.formats import ForecastResponse
from spotcast.model.errors import InputError

router = APIRouter(tags=["forecast"])

# A group is one turn, and single forecasts go in between, so it should take some ten milliseconds.
_GROUP = 4
_GROUP_BYTES = 100_000
_LARGE = 32  # requests, for a batch to use the spare core
_SPARE_GROUPS = 6  # sent ahead to it, so that it never waits for this process's turn to end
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


# A place for each request, rather than a list, whose length msgspec would check only once it was built.
_PLACES = [(f"request{place}", msgspec.Raw, msgspec.Raw()) for place in range(MAX_BATCH)]
_Requests = msgspec.defstruct("Requests", _PLACES, array_like=True, forbid_unknown_fields=True)
_Unparsed = msgspec.defstruct("Unparsed", [("requests", _Requests)], forbid_unknown_fields=True)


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
                batch = _Batch(service, request, _split(body))
            results = await batch.answer()
    if len(results) >= _LARGE:
        asyncio.get_running_loop().call_soon(release_memory)  # once this function's buffers are freed
    results[0] = b'{"results":[' + results[0]
    results[-1] += b"]}"
    return Response(b",".join(results), media_type="application/json")


class _Batch:
    """Hands its requests, a group at a time, to this process and to the spare core."""

    def __init__(self, service: Service, request: Request, bodies: list[msgspec.Raw]) -> None:
        self._service, self._request = service, request
        self._waiting = deque(bodies)
        self._results = [b""] * len(bodies)

    async def answer(self) -> list[bytes]:
        spare = self._service.spare if len(self._results) >= _LARGE else None
        async with asyncio.TaskGroup() as tasks:
            own = tasks.create_task(self._work(None))
            if spare:
                await asyncio.wait([own, spare.start()], return_when=asyncio.FIRST_COMPLETED)
                for _ in range(_SPARE_GROUPS):
                    tasks.create_task(self._work(spare))
        return self._results

    async def _work(self, spare: SpareCore | None) -> None:
        forecaster, refused = self._service.forecaster, self._service.refused
        while not await self._request.is_disconnected() and self._waiting:
            first = len(self._results) - len(self._waiting)
            bodies: list[bytes] = []
            while self._waiting and len(bodies) < _GROUP and sum(map(len, bodies)) < _GROUP_BYTES:
                bodies.append(bytes(self._waiting.popleft()))
            results = await spare.answer(bodies, forecaster.bundles, refused) if spare else None
            if results is None:
                async with self._service.turn():
                    results = answer_group(forecaster, bodies, refused)
                await let_others_in()
            self._results[first : first + len(results)] = results


def _split(body: bytearray) -> list[msgspec.Raw]:
    """Finds each request's bytes. Parsing them all at once would hold up every other caller."""
    try:
        try:
            return _requests(body)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            for word, number in _DISGUISES.items():
                body = body.replace(word, number)
            requests = _requests(body)
            return [msgspec.Raw(_undisguised(bytes(raw))) for raw in requests]
    except (ValueError, RecursionError) as error:
        cause = f'expected {{"requests": [...]}} with 1 to {MAX_BATCH} requests: {str(error)[:100]}'
        raise InputError("requests", cause) from None


def _requests(body: bytearray) -> list[msgspec.Raw]:
    (places,) = msgspec.structs.astuple(msgspec.json.decode(body, type=_Unparsed))
    if requests := [raw for raw in msgspec.structs.astuple(places) if len(raw)]:
        return requests
    raise msgspec.ValidationError("the list is empty")


def _undisguised(request: bytes) -> bytes:
    for word, number in _DISGUISES.items():
        request = request.replace(number, word)
    return request
