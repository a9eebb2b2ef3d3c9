"""One worker's forecaster, and the bounded queue in front of it.

Forecasts run on the event loop's own thread, since they hold the GIL nearly throughout and a hop to another
would only add latency. They take turns, and between turns the loop serves its sockets.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from copy import copy
from typing import TYPE_CHECKING

from fastapi import Request

from spotcast.app.api.errors import Refusal
from spotcast.app.api.limits import (
    BODY_TIMEOUT,
    MAX_BATCHES,
    MAX_BUFFERED,
    MAX_EXPLANATIONS,
    MAX_LIVE_CALLERS,
    MAX_PICTURES,
    MAX_UPLOADS,
    MAX_WAITING,
    MEGABYTE,
)
from spotcast.app.api.reload import ModelFolder
from spotcast.app.api.spare import SpareCore
from spotcast.app.settings import Settings
from spotcast.model.bundle import Bundle
from spotcast.model.explain import explain
from spotcast.model.explanation import Explanation
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query

if TYPE_CHECKING:
    from spotcast.app.live.markets import LiveMarkets

_LOOP_PASSES = 8  # a new caller needs several to be accepted, read and queued


class Budget:
    """A count that may not pass its limit."""

    def __init__(self, limit: int, of: str) -> None:
        self._limit, self._of = limit, of
        self.used = 0

    def check(self, amount: int) -> None:
        if self.used + amount > self._limit:
            raise Refusal(503, "body", f"the service is busy with other {self._of}; try again shortly")

    @contextmanager
    def slot(self) -> Iterator[None]:
        self.check(1)
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class Service:
    def __init__(self, forecaster: Forecaster, spare_core: bool, settings: Settings) -> None:
        self.forecaster = forecaster
        self.refused: frozenset[str] = frozenset()  # folders of models that could not be loaded
        self.spare = SpareCore(forecaster.bundles) if spare_core else None
        self._singles = Budget(MAX_WAITING, "forecasts")
        self.batches = Budget(MAX_BATCHES, "batches")
        self._buffered = Budget(MAX_BUFFERED, "large requests")
        self._turn = asyncio.Lock()
        self.uploads = Budget(MAX_UPLOADS, "uploads")
        self.reader = asyncio.Lock()
        self._explanations = Budget(MAX_EXPLANATIONS, "explanations")
        self._explainer = asyncio.Lock()
        self.pictures = Budget(MAX_PICTURES, "pictures")
        self.painter = asyncio.Lock()
        self.live_callers = Budget(MAX_LIVE_CALLERS, "live forecasts")
        self._settings = settings
        self._live: list[LiveMarkets] = []  # at most one, shared with the pinned copies
        self._models = ModelFolder(settings.models, forecaster, self._use) if settings.models else None

    async def start(self) -> None:
        """Loads the folder of models, and follows it from then on."""
        if self._models:
            await self._models.start()

    def pinned(self) -> "Service":
        """The same service, but its bundles stay the present ones whatever is promoted later."""
        pinned = copy(self)
        pinned.forecaster = copy(self.forecaster)
        return pinned

    def _use(self, bundles: Sequence[Bundle], refused: frozenset[str]) -> None:
        self.forecaster.use(bundles, refused)
        self.refused = refused
        if self.spare:
            self.spare.use(self.forecaster.bundles)

    @property
    def live(self) -> "LiveMarkets":
        """Imported and opened by the first request for a live market."""
        if not self._live:
            from spotcast.app.live.markets import LiveMarkets

            self._live.append(LiveMarkets(self._settings))
        return self._live[0]

    @property
    def opened_live(self) -> "LiveMarkets | None":
        return self._live[0] if self._live else None

    async def close(self) -> None:
        if self._models:
            await self._models.close()
        if self.opened_live:
            await self.opened_live.close()
        self.forecaster.runtime.close()
        if self.spare:
            await self.spare.close()

    async def explain(self, read: Callable[[], Query], day: int) -> Explanation:
        with self._explanations.slot():
            async with self._explainer:
                return await asyncio.to_thread(lambda: explain(self.forecaster, read(), day))

    @asynccontextmanager
    async def queued(self) -> AsyncIterator[None]:
        """A turn that counts as a waiting forecast."""
        with self._singles.slot():
            async with self.turn():
                yield

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wrap work that computes without awaiting. First come, first served."""
        async with self._turn:
            # Requests that have arrived join the queue, or are refused, before this one takes the thread.
            await asyncio.sleep(0)
            yield

    @asynccontextmanager
    async def body(self, request: Request, limit: int) -> AsyncIterator[bytearray]:
        """The request's body, counted against the worker's memory until the block ends."""
        too_large = Refusal(413, "body", f"larger than the limit of {limit // MEGABYTE} MB")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        body, more = bytearray(), True
        try:
            while more:
                chunk, more = await _next_chunk(request)
                if len(body) + len(chunk) > limit:
                    raise too_large
                # Large bodies leave room for ordinary ones.
                self._buffered.check(len(chunk) + (0 if len(body) < MEGABYTE else MAX_BUFFERED // 8))
                self._buffered.used += len(chunk)
                body += chunk
            yield body
        finally:
            self._buffered.used -= len(body)


def service_of(request: Request) -> Service:
    """A request ends on the bundles that it began with, however many forecasts it takes."""
    if "service" not in request.scope:
        request.scope["service"] = request.app.state.service.pinned()
    service: Service = request.scope["service"]
    return service


async def let_others_in() -> None:
    """Call between the turns of one long request."""
    for _ in range(_LOOP_PASSES):
        await asyncio.sleep(0)


async def _next_chunk(request: Request) -> tuple[bytes, bool]:
    """The next part of the body, and whether more follows."""
    with suppress(TimeoutError):
        async with asyncio.timeout(BODY_TIMEOUT):
            message = await request.receive()
        if message["type"] == "http.request":
            return message.get("body", b""), message.get("more_body", False)
    raise Refusal(408, "body", "it stopped arriving before its end")
