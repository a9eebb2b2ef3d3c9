"""One worker's forecaster, the bounded queues in front of it, and the place where each request's work runs.

The event loop only moves bytes, so it always answers. Ordinary forecasts are computed on one thread, first
come, first served. Whatever may take long goes to a warm pool of processes: on a thread, uploads,
explanations and large requests would hold the GIL against other callers, and could not be stopped.
"""

import asyncio
import os
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import anyio
from anyio.to_process import run_sync
from fastapi import Request
from joblib import cpu_count
from starlette.requests import ClientDisconnect

from spotcast.app.api import limits
from spotcast.app.api.limits import MEGABYTE, PROCESSES, WORK_TIMEOUT
from spotcast.app.api.reload import ModelFolder
from spotcast.app.api.responses import FAILED, REFUSED, Crash, Refusal, trace
from spotcast.app.settings import Settings
from spotcast.model.bundle import Registry
from spotcast.model.errors import Result, log
from spotcast.model.forecaster import Forecaster
from spotcast.model.runtime import CPU

if TYPE_CHECKING:
    from spotcast.app.live.markets import LiveMarkets


_GATHERED = 64  # forecasts that may wait for the inference thread together, to fill its largest batch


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
    def __init__(self, forecaster: Forecaster, settings: Settings) -> None:
        self._forecaster, self._settings = forecaster, settings
        self.models = ModelFolder(settings.models, forecaster) if settings.models else None
        self.pool = Pool()
        self.has_spare_core = forecaster.runtime.provider == CPU and 2 * settings.workers <= cpu_count()
        self.forecasts = Budget(limits.MAX_WAITING, "forecasts")
        self.batches = Budget(limits.MAX_BATCHES, "batches")
        self.uploads = Budget(limits.MAX_UPLOADS, "uploads")
        self.explanations = Budget(limits.MAX_EXPLANATIONS, "explanations")
        self.pictures = Budget(limits.MAX_PICTURES, "pictures")
        self.record_readers = Budget(limits.MAX_RECORD_READERS, "readers of the record")
        self.live_callers = Budget(limits.MAX_LIVE_CALLERS, "live forecasts")
        self._buffered = Budget(limits.MAX_BUFFERED, "large requests")
        threads = _GATHERED if forecaster.runtime.gathers else 1
        self._threads = ThreadPoolExecutor(threads, "forecast")
        # Work waits here, not in the executor, whose thread would go on taking the GIL from a busy loop.
        self._turn = asyncio.Semaphore(threads)

    @property
    def forecaster(self) -> Forecaster:
        return self.models.forecaster if self.models else self._forecaster

    async def close(self) -> None:
        if "live" in vars(self):
            await self.live.close()
        self._threads.shutdown()
        self.forecaster.runtime.close()

    @cached_property
    def live(self) -> "LiveMarkets":
        """Imported and opened by the first request for a live market."""
        from spotcast.app.live.markets import LiveMarkets

        return LiveMarkets(self._settings)

    async def run(
        self,
        request: Request,
        task: Callable[..., Result],
        *arguments: object,
        in_pool: bool = False,
        forecaster: Forecaster | None = None,
    ) -> Result:
        """Calls `task(forecaster, *arguments)`. Work in the pool stops if the caller leaves."""
        forecaster = forecaster or self.forecaster
        if not in_pool:
            async with self._turn:
                return await asyncio.wrap_future(self._threads.submit(task, forecaster, *arguments))
        with anyio.CancelScope() as scope:
            watcher = asyncio.create_task(_cancel_on_disconnect(request, scope))
            try:
                return await self.pool.run(forecaster.registry, task, *arguments)
            finally:
                watcher.cancel()
        raise ClientDisconnect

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
                self._buffered.check(len(chunk) + (0 if len(body) < MEGABYTE else limits.MAX_BUFFERED // 8))
                self._buffered.used += len(chunk)
                body += chunk
            yield body
        finally:
            self._buffered.used -= len(body)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _cancel_on_disconnect(request: Request, scope: anyio.CancelScope) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


async def _next_chunk(request: Request) -> tuple[bytes, bool]:
    """The next part of the body, and whether more follows."""
    try:
        async with asyncio.timeout(limits.BODY_TIMEOUT):
            message = await request.receive()
    except TimeoutError:
        raise Refusal(408, "body", "it stopped arriving before its end") from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


class Pool:
    """A process starts when it is first needed, and stays."""

    def __init__(self) -> None:
        self._free = anyio.Semaphore(PROCESSES)

    @property
    def busy(self) -> bool:
        return not self._free.value

    async def run(self, registry: Registry, task: Callable[..., Result], *arguments: object) -> Result:
        """Calls `task` with a forecaster of these bundles, on the CPU. Cancelling it ends the process."""
        contents = [(bundle.path, bundle.manifest.model_dump_json()) for bundle in registry.bundles]
        key = hash((registry.refused, *contents))
        async with self._free:
            # A process whose start is cancelled would be left behind.
            with anyio.move_on_after(WORK_TIMEOUT, shield=True):
                for _ in range(PROCESSES + 1):  # each may have died while idle, and then a new one starts
                    with suppress(anyio.BrokenWorkerProcess):
                        await run_sync(_start, os.getpid(), cancellable=True)
                        break
            try:
                with anyio.fail_after(WORK_TIMEOUT):
                    with suppress(_OtherBundles):  # they are megabytes, so they go only where they must
                        return await run_sync(_call, key, None, task, arguments, cancellable=True)
                    return await run_sync(_call, key, registry, task, arguments, cancellable=True)
            except TimeoutError:
                cause = f"it takes more than {WORK_TIMEOUT} seconds of work, which is the limit"
                raise Refusal(422, "body", cause) from None
            except anyio.BrokenWorkerProcess:
                log.error("A process of the pool ended in the middle of its work; memory may have run out")
                raise Refusal(500, "service", FAILED) from None


def end_with(parent: int) -> None:
    """Sends this process SIGTERM once `parent` has gone. After `kill -9` nothing else would."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=watch, name="parent", daemon=True).start()


# The rest runs in the pool's processes.
class _OtherBundles(Exception):
    pass


_forecasters: dict[int, Forecaster] = {}  # the latest only


@cache
def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and work in flight goes on
    end_with(parent)


def _call(key: int, registry: Registry | None, task: Callable[..., Result], arguments: Any) -> Result:
    if key not in _forecasters:
        if registry is None:
            raise _OtherBundles
        _forecasters.clear()
        _forecasters[key] = Forecaster(()).serving(registry)
    try:
        return task(_forecasters[key], *arguments)
    except REFUSED as error:
        raise Refusal.of(error) from None
    except Exception as error:  # its traceback would not survive the way back
        raise Crash(trace(error)) from None
