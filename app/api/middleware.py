"""The one middleware. It gives each request an id, checks its key, passes it on and has it recorded."""

import logging
import re
import time
import traceback
from collections.abc import Awaitable
from http import HTTPMethod
from random import getrandbits

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spotcast.app.api.access import has_key, is_open
from spotcast.app.api.errors import Refusal, respond
from spotcast.app.api.monitoring.exchange import Exchange, batch_results, current
from spotcast.app.api.monitoring.recorder import Recorder
from spotcast.app.api.routes.forecast import PATH
from spotcast.app.api.shortcut import shortcut

_ID_HEADER = b"x-request-id"
_HARMLESS = re.compile(rb"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_METHODS = frozenset(HTTPMethod.__members__)
_NO_KEY = Refusal(401, "Authorization", "expected the header `Authorization: Bearer` with the service's key")
_FAILED = Refusal(500, "service", "it has failed; its log has the cause, under this answer's X-Request-ID")

log = logging.getLogger("spotcast")


class Gate:
    def __init__(self, app: ASGIApp, recorder: Recorder, key: str | None) -> None:
        self._app, self._recorder = app, recorder
        self._key = None if key is None else key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, started = time.perf_counter(), False
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        exchange = Exchange(self._id(headers.get(_ID_HEADER)), method if method in _METHODS else "other")

        def reply(message: Message) -> Awaitable[None]:
            nonlocal started
            if not started:
                started, exchange.status = True, message["status"]
                message["headers"] = [*message["headers"], (_ID_HEADER, exchange.id)]
            elif path == "/forecast/batch" and exchange.status == 200:
                exchange.results = batch_results(message["body"])
            return send(message)

        token = current.set(exchange)
        try:
            if self._key and not has_key(headers.get(b"authorization", b""), self._key) and not is_open(path):
                await _refuse(_NO_KEY, scope, receive, reply)
            elif path == PATH and method == "POST":
                exchange.route = PATH
                await shortcut(scope, receive, reply)
            else:
                await self._app(scope, receive, reply)
        except Exception as error:
            log.error("Unexpected error\n%s", _trace(error))
            if not started:
                await _refuse(_FAILED, scope, receive, reply)
            exchange.status = 500
        finally:
            current.reset(token)
            if route := scope.get("route"):
                exchange.route = route.path
            exchange.seconds, exchange.ended = time.perf_counter() - began, time.time()
            self._recorder.add(exchange)

    def _id(self, given: bytes | None) -> bytes:
        if (
            given
            and _HARMLESS.fullmatch(given)
            and not (self._key and has_key(b"Bearer " + given, self._key))
        ):
            return given
        return b"%032x" % getrandbits(128)


async def _refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    response = await respond(Request(scope), refusal)
    await response(scope, receive, send)


def _trace(error: BaseException) -> str:
    """A traceback without the errors' messages, which may quote the request."""
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    own = "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__
    return f"{own}\nfrom\n{_trace(inner)}" if inner else own
