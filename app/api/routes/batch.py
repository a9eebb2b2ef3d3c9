"""POST /forecast/batch: its schema, the way from its bytes to each request's, and the sharing out of work."""

import asyncio
import json
import re
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, NamedTuple, NotRequired

import msgspec
import orjson
from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.requests import ClientDisconnect
from typing_extensions import TypedDict

from spotcast.app.api.limits import MAX_BATCH, MAX_BATCH_ANSWER, MAX_BATCH_BODY, MAX_ID, MEGABYTE
from spotcast.app.api.query_string import query_parameters, read_options
from spotcast.app.api.request import ForecastRequest, Strict, is_large, json_body, parse_request
from spotcast.app.api.responses import CSV, REFUSED, Counts, ErrorResponse, Refusal, Reply, documented
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.answer import Answer, answer_all
from spotcast.app.dispatch.consumers import ConsumerResponse
from spotcast.app.dispatch.formats import ForecastResponse, render
from spotcast.app.dispatch.options import Output
from spotcast.app.dispatch.tables import csv_cell
from spotcast.model.errors import InputError, attempt
from spotcast.model.forecaster import Forecaster
from spotcast.model.options import about
from spotcast.model.query import Query

router = APIRouter(tags=["forecast"])

# Requests, and bytes of them or of their answers, in one piece of work. Their features are made together,
# which is quicker, but single forecasts wait behind a group on the thread.
_GROUP, _GROUP_BYTES = 32, 2 * MEGABYTE
_FULL = f"the batch's answer has reached its limit of {MAX_BATCH_ANSWER // MEGABYTE} MB; send this one again"
_OTHER_COLUMNS = "its columns differ from the first result's, so it needs a batch of its own"

Group = dict[int, bytes]  # requests, by their place in the batch

_CHUNK = 4 * MEGABYTE  # bytes that one call may work through while it holds the GIL
_SEPARATOR = re.compile(rb"[\s,]*")


class BatchRequest(Strict):
    requests: list[ForecastRequest] = Field(
        min_length=1, max_length=MAX_BATCH, description="Each is a body of POST /forecast."
    )


class Failure(TypedDict):
    id: NotRequired[Annotated[str, about("The request's `id`, if it gave one.")]]
    error: Annotated[ErrorResponse, about("What POST /forecast would have answered.")]


class BatchResponse(TypedDict):
    results: Annotated[
        list[ForecastResponse | ConsumerResponse | Failure], about("One for each request, in the same order.")
    ]


class Result(NamedTuple):
    body: bytes  # as it stands in the answer
    counts: Counts
    columns: bytes  # of CSV: its header, without `id` and `error`


@router.post(
    "/forecast/batch",
    summary="Forecast many series",
    response_model=BatchResponse,
    responses=documented(408, 413, 422, 503),
    openapi_extra=json_body(BatchRequest, lambda request: {"requests": [request]}) | query_parameters(Output),
)
async def forecast_batch(request: Request) -> Response:
    """A request that fails gets an `error` in its place, and the others are still answered."""
    service, output = service_of(request), read_options(request, Output)
    with service.batches.slot():
        async with service.body(request, MAX_BATCH_BODY) as body:
            return await _Batch(request, await asyncio.to_thread(_split, body), output).answer()


class _Batch:
    """Hands its requests, a group at a time, to the worker's thread and to a process on a spare core."""

    def __init__(self, request: Request, bodies: list[msgspec.Raw], output: Output) -> None:
        self._request, self._bodies, self._output = request, bodies, output
        self._service = service_of(request)
        self._forecaster = self._service.forecaster
        self._spare = self._service.has_spare_core and len(bodies) >= _GROUP
        self._waiting = deque(range(len(bodies)))
        self._results: dict[int, Result | Refusal] = {}
        self._room = MAX_BATCH_ANSWER - MAX_BATCH_ANSWER // 32  # the rest is kept for errors and their ids

    async def answer(self) -> Reply:
        try:
            await asyncio.gather(self._work(False), *([self._work(True)] if self._spare else []))
        finally:
            self._waiting.clear()  # if one has failed, the other stops too
        return await asyncio.to_thread(self._reply)

    async def _work(self, spare: bool) -> None:
        while self._waiting and self._room >= 0 and not (spare and self._service.pool.busy):
            group = self._take()
            await self._run(group, in_pool=spare or any(map(is_large, group.values())))

    def _take(self) -> Group:
        """One request at least, whatever its size."""
        group, size = Group(), 0
        most = min(_GROUP, len(self._waiting) // 3 + 1) if self._spare else _GROUP  # both finish together
        while self._waiting and len(group) < most:
            size += len(raw := self._bodies[self._waiting[0]])
            if group and size > _GROUP_BYTES:
                break
            group[self._waiting.popleft()] = bytes(raw)
        return group

    async def _run(self, group: Group, in_pool: bool, is_retry: bool = False) -> None:
        if await self._request.is_disconnected():
            raise ClientDisconnect
        try:
            results = await self._service.run(
                self._request, _answer, group, self._output, in_pool=in_pool, forecaster=self._forecaster
            )
        except Refusal as refusal:  # the pool's: a time-out, or a process that was ended
            if not is_retry and (len(group) > 1 or refusal.status >= 500):
                for place, body in group.items():  # one by one, so that only the cause fails
                    await self._run({place: body}, in_pool, is_retry=True)
                return
            results = dict.fromkeys(group, refusal)
        for place, result in results.items():
            self._room -= len(result.body) if isinstance(result, Result) else 0
            if self._room >= 0:
                self._results[place] = result
        self._waiting.extendleft(place for place in reversed(group) if place not in results)

    def _reply(self) -> Reply:
        is_csv, counts, parts = self._output.format == "csv", Counts(), []
        results = [self._results.get(at, Refusal(422, "requests", _FULL)) for at in range(len(self._bodies))]
        columns = next((result.columns for result in results if isinstance(result, Result)), b"start,end")
        for place, result in enumerate(results):
            if isinstance(result, Result) and result.columns == columns:
                counts.add(result.counts)
                parts.append(result.body)
                continue
            counts.metrics["errors", "batch_result"] += 1
            refusal = result if isinstance(result, Refusal) else Refusal(422, "format", _OTHER_COLUMNS)
            name = _id_of(bytes(self._bodies[place]))
            if is_csv:
                cause = csv_cell("; ".join(f"{field}: {cause}" for field, cause in refusal.faults)).encode()
                parts.append(_first_cell(name, place) + b"," * (columns.count(b",") + 1) + cause + b"\n")
            else:
                failure = ({} if name is None else {"id": name}) | {"error": refusal.document()}
                parts.append(b"," * bool(place) + orjson.dumps(failure))
        if is_csv:
            return Reply([b"id,%b,error\n" % columns, *parts], counts, CSV)
        return Reply([b'{"results":[', *parts, b"]}"], counts)


def _answer(forecaster: Forecaster, group: Group, output: Output) -> dict[int, Result | Refusal]:
    """Where the answers are large, only the first few requests are answered."""
    results: dict[int, Result | Refusal] = {}
    queries, earlier, size = {}, dict[bytes, Query](), 0
    for place, body in group.items():
        try:
            queries[place] = _parse_sharing(body, earlier)
        except REFUSED as error:
            results[place] = Refusal.of(error).with_traceback(None)
    for place, answered in zip(queries, answer_all(forecaster, list(queries.values()), output), strict=True):
        result = answered if isinstance(answered, InputError) else attempt(_result, place, answered)
        results[place] = Refusal.of(result) if isinstance(result, InputError) else result
        if isinstance(result, Result) and (size := size + len(result.body)) > _GROUP_BYTES:
            break
    return results


def _result(place: int, answered: Answer) -> Result:
    body, counts = render(answered), Counts.of(answered.forecast, answered.entry)
    if answered.output.format != "csv":
        return Result(b"," * bool(place) + body, counts, b"")
    (columns, *rows), name = body.splitlines(), _first_cell(answered.forecast.id, place)
    return Result(b"".join(b"%b%b,\n" % (name, row) for row in rows), counts, columns)


def _first_cell(name: str | None, place: int) -> bytes:
    return csv_cell(str(place) if name is None else name).encode() + b","


class _Named(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(max_length=MAX_ID)] | None = None


# A place for each request, rather than a list, whose length msgspec would check only once it was built.
_PLACES = [(f"request{place}", msgspec.Raw, msgspec.Raw()) for place in range(MAX_BATCH)]
_Requests = msgspec.defstruct("Requests", _PLACES, array_like=True, forbid_unknown_fields=True)
_Unparsed = msgspec.defstruct("Unparsed", [("requests", _Requests)], forbid_unknown_fields=True)


def _split(body: bytearray) -> list[msgspec.Raw]:
    """Each request's bytes. They are parsed one by one, so that one's fault is no other's."""
    try:
        try:
            return _requests(body)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            return _requests_with_non_finite_numbers(body)
    except (ValueError, RecursionError) as error:
        cause = f'expected {{"requests": [...]}} with 1 to {MAX_BATCH} requests: {str(error)[:100]}'
        raise InputError("requests", cause) from None


def _parse_sharing(body: bytes, earlier: dict[bytes, Query]) -> Query:
    """A market's nodes repeat its covariates, which are most of each request. They are parsed once."""
    try:
        fields = {} if is_large(body) else msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        fields = {}
    if (covariates := fields.pop("covariates", None)) is None:
        return parse_request(body)
    # Their stamps may be on the market's clock.
    key = msgspec.json.encode([covariates, fields.get("market"), fields.get("timezone")])
    if key in earlier:
        return replace(parse_request(msgspec.json.encode(fields)), covariates=earlier[key].covariates)
    return earlier.setdefault(key, parse_request(body))


def _id_of(request: bytes) -> str | None:
    """Of a request that has failed, and may be unreadable."""
    with suppress(ValueError, RecursionError):
        if len(request) < _CHUNK:  # the json module reads NaN, but builds every value
            name = msgspec.convert(json.loads(request.decode()), _Named).id
            return name and name.encode().decode()  # a lone surrogate could not be written
        return msgspec.json.decode(request, type=_Named).id
    return None


def _requests(body: bytes | bytearray) -> list[msgspec.Raw]:
    (places,) = msgspec.structs.astuple(msgspec.json.decode(body, type=_Unparsed))
    if requests := [raw for raw in msgspec.structs.astuple(places) if len(raw)]:
        return requests
    raise msgspec.ValidationError("the list is empty")


def _requests_with_non_finite_numbers(body: bytearray) -> list[msgspec.Raw]:
    """Python's json module writes NaN and Infinity, which are not JSON. They fail only their own request.

    A copy is split, which has numbers of the same length in their places.
    """
    copy = bytearray()
    for start in range(0, len(body), _CHUNK):
        copy += body[start : start + _CHUNK]
        tail = slice(max(start - len(b"Infinity"), 0), None)
        copy[tail] = copy[tail].replace(b"NaN", b"999").replace(b"Infinity", b"99999999")
    requests, end = [], body.find(b"[") + 1
    for stand_in in _requests(copy):
        start = _SEPARATOR.match(body, end).end()  # type: ignore[union-attr]
        end = start + len(stand_in)
        requests.append(msgspec.Raw(memoryview(body)[start:end]))
    return requests
