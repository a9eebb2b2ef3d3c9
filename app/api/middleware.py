"""The one middleware. It gives each request an id, checks its key, passes it on, and logs and counts it."""

import logging
import re
import time
from collections.abc import Awaitable
from hmac import compare_digest
from http import HTTPMethod
from random import getrandbits
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spotcast.app.api.logs import request_id
from spotcast.app.api.metrics import Metrics
from spotcast.app.api.responses import CALLER_LEFT, FAILED, Counts, Refusal, trace
from spotcast.model.errors import log

_ID_HEADER = b"x-request-id"
_HARMLESS = re.compile(rb"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_METHODS = frozenset(HTTPMethod.__members__)
_PROBES = ("/health", "/metrics")
# Any other path needs the key, so a new route is guarded from the start.
_OPEN = re.compile(r"/(health|docs|openapi\.json|(static|static-offline-docs)/.*)?", re.DOTALL)
_NO_KEY = "expected the header `Authorization: Bearer` with the service's key"


class Middleware:
    def __init__(self, app: ASGIApp, metrics: Metrics, key: str | None) -> None:
        self._app, self._metrics = app, metrics
        self._key = None if key is None else key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        identity = headers.get(_ID_HEADER, b"")
        if not _HARMLESS.fullmatch(identity) or self._is_key(identity):
            identity = b"%032x" % getrandbits(128)
        scope.setdefault("state", {})

        def reply(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (_ID_HEADER, identity)]
            return send(message)

        token = request_id.set(identity.decode())
        try:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            is_allowed = not self._key or (self._is_key(given.strip()) and scheme.lower() == b"bearer")
            if not is_allowed and not _OPEN.fullmatch(scope["path"]):
                raise Refusal(401, "Authorization", _NO_KEY)
            await self._app(scope, receive, reply)
        except Refusal as refusal:  # those of the routes are answered further in
            await refusal.response()(scope, receive, reply)
        except ClientDisconnect:
            status = CALLER_LEFT
        except Exception as error:
            log.error("Unexpected error\n%s", trace(error))
            if not status:
                await Refusal(500, "service", FAILED).response()(scope, receive, reply)
            status = 500
        finally:
            self._record(scope, status or 500, time.perf_counter() - began)
            request_id.reset(token)

    def _is_key(self, text: bytes) -> bool:
        return self._key is not None and compare_digest(text, self._key)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = scope["route"].path if "route" in scope else "none"  # a template, never the caller's own path
        counts: Counts | None = scope["state"].get("counts")
        self._metrics.count(method, route, status, seconds, counts)
        if status == 200 and route in _PROBES:
            return
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 2)}
        if market := scope["state"].get("market"):
            fields["market"] = market
        if counts:
            fields["models"] = sorted(counts.labels("forecasts"))
            fields["warnings"] = sorted(counts.labels("warnings"))
        log.log(logging.ERROR if status >= 500 else logging.INFO, "request", extra={"fields": fields})


def document_key(schema: dict[str, Any]) -> None:
    """Gives Swagger UI its Authorize button."""
    bearer = {"type": "http", "scheme": "bearer", "description": "The service's `SPOTCAST_API_KEY`."}
    schema["components"]["securitySchemes"] = {"key": bearer}
    refusal = {
        "description": "The API key is missing or wrong.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}},
    }
    for path, operations in schema["paths"].items():
        if not _OPEN.fullmatch(path):
            for operation in operations.values():
                operation["security"] = [{"key": []}]
                operation["responses"]["401"] = refusal
