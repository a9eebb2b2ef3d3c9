"""Responses. A reply holds forecasts, and is made wherever they were computed. A refusal has a short JSON
body, always of the same shape, which never repeats the request.
"""

import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Annotated, Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from spotcast.app.dispatch.answer import Answer
from spotcast.app.dispatch.entry import Entry
from spotcast.app.dispatch.formats import render
from spotcast.model.data.kinds import WEATHER, canonical
from spotcast.model.errors import InputError, quote
from spotcast.model.options import about
from spotcast.model.query import Forecast

_SHOWN = 5  # faults
_JSON_KINDS = {bool: "a boolean", str: "a string", list: "a list", dict: "an object", type(None): "null"}

CALLER_LEFT = 499  # in the log and the metrics, as in nginx's
FAILED = "it has failed; its log has the cause, under this answer's X-Request-ID"
_INPUTS = WEATHER | {"price", "load", "wind", "solar"}

JSON, CSV = "application/json", "text/csv"


class ErrorDetail(TypedDict):
    field: Annotated[str, about("Where the fault is: `prices.values.3`, or `body` for the whole.")]
    message: Annotated[str, about("Its cause.")]


class ErrorResponse(TypedDict):
    detail: Annotated[list[ErrorDetail], about(f"The faults found, {_SHOWN} at most.")]


class Crash(Exception):
    """An unexpected error in another process. Its message is that error's `trace`."""


class Refusal(Exception):
    def __init__(self, status: int, field: str, cause: str, retry_after: float = 1) -> None:
        self.status, self.retry_after = status, retry_after
        self.faults = [(field, cause)]

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, InputError):
            return cls(422, error.field, error.cause)
        if isinstance(error, ValidationError):
            return cls._invalid(error.errors(include_url=False))
        if isinstance(error, RequestValidationError):  # its places begin with "query" or "path"
            return cls._invalid([fault | {"loc": fault["loc"][1:]} for fault in error.errors()])
        if isinstance(error, HTTPException):  # the router's own 404 and 405
            return cls(error.status_code, "path", error.detail)
        if isinstance(error, Refusal):
            return error
        raise error

    @classmethod
    def _invalid(cls, faults: list[ErrorDetails]) -> "Refusal":
        # A misspelt field comes first: it explains why the right one is missing.
        faults = sorted(faults, key=lambda fault: fault["type"] != "extra_forbidden")
        first, *more = map(_describe, faults[:_SHOWN])
        refusal = cls(422, *first)
        refusal.faults += more
        return refusal

    def document(self) -> ErrorResponse:
        return ErrorResponse(detail=[ErrorDetail(field=field, message=cause) for field, cause in self.faults])

    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(ceil(self.retry_after))}}
        body = orjson.dumps(self.document())
        return Response(body, self.status, headers.get(self.status), "application/json")


# What `Refusal.of` takes.
REFUSED = (Refusal, InputError, ValidationError, RequestValidationError, HTTPException)


async def respond(_: Request, error: Exception) -> Response:
    response = Refusal.of(error).response()
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def trace(error: BaseException) -> str:
    """A traceback without the errors' messages, which may quote the request."""
    if isinstance(error, Crash):
        return str(error)
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    own = "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__
    return f"{own}\nfrom\n{trace(inner)}" if inner else own


def documented(*statuses: int, also: str = "text/csv") -> dict[Any, Any]:
    """A route's `responses`. It answers in JSON and `also` in this type."""
    meanings = {
        404: "There is no live data for this market.",
        408: "The body stopped arriving.",
        413: "The body is too large.",
        422: "The request cannot give a sound forecast.",
        503: "The service is busy, or a live market has no prices. Try again after `Retry-After` seconds.",
    }
    schema = {"type": "string"} | ({} if also.startswith("text") else {"format": "binary"})
    refusals = {status: {"model": ErrorResponse, "description": meanings[status]} for status in statuses}
    return {200: {"content": {also: {"schema": schema}}}} | refusals


def _describe(fault: ErrorDetails) -> tuple[str, str]:
    field = ".".join(str(part)[:40] for part in fault["loc"]) or "body"
    found, cause = fault["input"], fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        cause = f"unknown field {quote(str(fault['loc'][-1]))}; check its spelling and its place"
    elif fault["type"] == "finite_number":
        cause += "; write null for a missing value"
    elif fault["type"].endswith("_type"):
        cause += f", found {_JSON_KINDS.get(type(found), 'a number')}"
    return field, cause[:300]


@dataclass
class Counts:
    """What the log, the metrics and the record say of a request's forecasts."""

    metrics: Counter[tuple[str, ...]] = field(default_factory=Counter)  # by each one's name and labels
    entries: list[Entry] = field(default_factory=list)  # for the record

    @classmethod
    def of(cls, forecast: Forecast, entry: Entry | None = None) -> "Counts":
        metrics = Counter[tuple[str, ...]](("warnings", warning.code) for warning in forecast.warnings)
        metrics["forecasts", forecast.model] = 1
        for name, usage in forecast.inputs.items():
            label = known if (known := canonical(name)) in _INPUTS else "other"
            metrics.update({("input_steps", label, state): steps for state, steps in vars(usage).items()})
        return cls(metrics, [entry.warned(forecast)] if entry else [])

    def labels(self, metric: str) -> list[str]:
        return [label for name, label, *_ in self.metrics if name == metric]

    def add(self, other: "Counts") -> None:
        self.metrics.update(other.metrics)
        self.entries += other.entries


class Reply(Response):
    def __init__(self, parts: Sequence[bytes], counts: Counts, media_type: str = JSON) -> None:
        """The body's `parts` are sent in turn, so that a large one is never copied whole."""
        headers = {"Content-Length": str(sum(map(len, parts)))}
        if warnings := counts.labels("warnings"):  # for the formats that have no place for them
            headers["Spotcast-Warnings"] = ", ".join(warnings)
        super().__init__(headers=headers, media_type=media_type)
        self.parts, self.counts = parts, counts

    @classmethod
    def of(cls, answer: Answer, **fields: object) -> "Reply":
        """In the format that was asked for. `fields` are added where that is `json`."""
        media_type = CSV if answer.output.format == "csv" else JSON
        return cls([render(answer, **fields)], Counts.of(answer.forecast, answer.entry), media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"]["counts"] = self.counts  # for the middleware
        if self.counts.entries:
            scope["app"].state.recorder.keep(self.counts.entries)
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        for number, part in enumerate(self.parts, 1):
            await send({"type": "http.response.body", "body": part, "more_body": number < len(self.parts)})
