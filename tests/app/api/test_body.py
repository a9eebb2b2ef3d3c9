import asyncio

import orjson
import pytest

from spotcast.app.api import limits
from spotcast.app.api.main import create_app
from spotcast.model.bundle import bundled
from spotcast.model.forecaster import Forecaster


@pytest.fixture(scope="module")
def app():
    return create_app(Forecaster(bundled()))


def status(app, messages):
    """Of POST /forecast, when the server hands over these messages and then nothing."""
    scope = {"type": "http", "method": "POST", "path": "/forecast", "headers": [], "query_string": b""}
    sent = []

    async def receive():
        return messages.pop(0) if messages else await asyncio.Future()

    async def send(message):
        sent.append(message)

    asyncio.run(app(scope, receive, send))
    return sent[0]["status"] if sent else None


def part(content, more):
    return {"type": "http.request", "body": content, "more_body": more}


def test_a_body_may_arrive_in_parts_some_of_them_empty(app, body):
    content = orjson.dumps(body)
    assert status(app, [part(content[:99], True), part(b"", True), part(content[99:], False)]) == 200


@pytest.mark.parametrize(("ending", "expected"), [([], 408), ([{"type": "http.disconnect"}], None)])
def test_a_body_that_never_ends_gets_no_forecast(app, body, ending, expected, monkeypatch):
    monkeypatch.setattr(limits, "BODY_TIMEOUT", 0.01)
    assert status(app, [part(orjson.dumps(body), True), *ending]) == expected
