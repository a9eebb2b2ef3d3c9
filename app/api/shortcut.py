"""Calls the busiest route's function directly: FastAPI's routing and injection would add some 5%."""

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from spotcast.app.api.errors import REFUSED, respond
from spotcast.app.api.routes.forecast import forecast


async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    try:
        response = await forecast(request)
    except REFUSED as error:
        response = await respond(request, error)
    await response(scope, receive, send)
