"""Calls the busiest route's function directly: FastAPI's routing and injection would add some 5%."""

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.errors import REFUSED, respond
from app.api.routes.forecast import PATH, forecast


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", PATH):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await forecast(request)
        except REFUSED as error:
            response = await respond(request, error)
        await response(scope, receive, send)
