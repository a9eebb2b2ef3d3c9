"""256 connections at once, then SIGTERM. Each answer is compared with the one its request got alone."""

import asyncio
from collections.abc import Iterator
from statistics import median

import uvloop

from benchmarks.speed import servers
from benchmarks.speed.client import Answer, connect, exchange
from benchmarks.speed.inputs import bodies
from benchmarks.speed.report import Effort, Figure, ms

_CONNECTIONS = 256
_IN_FLIGHT = 64  # few enough that none is refused
_QUICK = 100  # ms


def measure(effort: Effort) -> Iterator[Figure]:
    requests = bodies(_CONNECTIONS * effort.size(8, 2))
    with servers.spotcast() as server:
        expected = [answer.checked().body for answer in exchange(server.port, requests)[0]]
        if len(set(expected)) < len(expected):
            raise RuntimeError("two requests have the same answer, so a mix-up would go unseen")
        answers, _ = exchange(server.port, requests, _CONNECTIONS)
        resident = server.resident()
        last = uvloop.run(_terminated(server, requests[:_IN_FLIGHT]))

    right = [answer.seconds for answer, body in zip(answers, expected, strict=True) if answer.body == body]
    refused = [a.seconds for a in answers if a.status == 503 and b"retry-after:" in a.head.lower()]
    detail = f"{len(right):,} right, {len(refused):,} refused"
    wrong = len(answers) - len(right) - len(refused)
    yield Figure("answers neither right nor a 503 with `Retry-After`", wrong, "", detail, at_most=0)
    yield Figure("slowest forecast", 1000 * max(right), "ms", f"median {ms(median(right))}")
    if refused:
        yield Figure(
            "slowest 503", 1000 * max(refused), "ms", f"median {ms(median(refused))}", at_most=_QUICK
        )
    yield Figure("resident afterwards", resident, "MB", at_most=250)
    lost = sum(not isinstance(a, Answer) or a.body != body for a, body in zip(last, expected, strict=False))
    yield Figure("requests in flight that SIGTERM lost", lost, "", f"of {len(last)}", at_most=0)


async def _terminated(server: servers.Server, requests: list[bytes]) -> list[Answer | BaseException]:
    """The signal goes out with the first answer, while the other requests wait in the server."""
    async with connect(server.port, len(requests)) as connections:
        pairs = zip(connections, requests, strict=True)
        tasks = [asyncio.create_task(connection.ask("/forecast", body)) for connection, body in pairs]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        server.process.terminate()
        return await asyncio.gather(*tasks, return_exceptions=True)
