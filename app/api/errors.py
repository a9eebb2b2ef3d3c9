"""Refusals. Each has the same short JSON body, which never repeats the request."""

from collections.abc import Sequence
from math import ceil

import orjson
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from spotcast.model.errors import InputError, quote

_SHOWN = 5  # faults
_JSON_KINDS = {bool: "a boolean", str: "a string", list: "a list", dict: "an object", type(None): "null"}


class Fault(BaseModel):
    field: str = Field(description="Where the fault is: `prices.values.3`, or `body` for the whole.")
    message: str = Field(description="Its cause.")


class ErrorResponse(BaseModel):
    detail: list[Fault] = Field(description=f"The faults found, {_SHOWN} at most.")


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        field: str,
        cause: str,
        more: Sequence[tuple[str, str]] = (),
        retry_after: float = 1,
    ) -> None:
        self.status, self.retry_after = status, retry_after
        self.faults = [(field, cause), *more]

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, InputError):
            return cls(422, error.field, error.cause)
        if isinstance(error, ValidationError):
            # A misspelt field comes first: it explains why the right one is missing.
            faults = sorted(error.errors(include_url=False), key=lambda f: f["type"] != "extra_forbidden")
            first, *more = map(_describe, faults[:_SHOWN])
            return cls(422, *first, more)
        if isinstance(error, Refusal):
            return error
        raise error

    def to_json(self) -> bytes:
        return orjson.dumps({"detail": [{"field": field, "message": cause} for field, cause in self.faults]})


# What `Refusal.of` takes.
REFUSED = (Refusal, InputError, ValidationError)


async def respond(_: Request, error: Exception) -> Response:
    refusal = Refusal.of(error)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(ceil(refusal.retry_after))}}
    return Response(refusal.to_json(), refusal.status, headers.get(refusal.status), "application/json")


async def respond_unrouted(request: Request, error: Exception) -> Response:
    """The router's own 404 and 405, in the same form as every other refusal."""
    assert isinstance(error, HTTPException)
    response = await respond(request, Refusal(error.status_code, "path", error.detail))
    response.headers.update(error.headers or {})
    return response


def documented(*statuses: int) -> dict[int | str, dict[str, object]]:
    """A route's `responses`."""
    meanings = {
        404: "There is no live data for this market.",
        408: "The body stopped arriving.",
        413: "The body is too large.",
        422: "The request cannot give a sound forecast.",
        503: "The service is busy, or a live market has no prices. Try again after `Retry-After` seconds.",
    }
    return {status: {"model": ErrorResponse, "description": meanings[status]} for status in statuses}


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
