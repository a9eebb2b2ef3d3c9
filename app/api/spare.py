"""A second process, on a core that no worker uses, that takes a share of each large batch.

Features hold the GIL, so a thread would not help. The process starts with the first large batch.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from app.api.group import Group
from model.bundle import Bundle, open_bundle
from model.errors import BundleError
from model.forecaster import Forecaster

Argument = TypeVar("Argument")
Result = TypeVar("Result")

log = logging.getLogger("spotcast")


class SpareCore:
    def __init__(self, bundles: Sequence[Bundle]) -> None:
        self._bundles = bundles
        self._pool: ProcessPoolExecutor | None = None
        self._loaded: asyncio.Future[None] | None = None
        self._failed = False

    def start(self) -> asyncio.Future[None]:
        """Done once the process is ready, or has failed."""
        if self._loaded is None:
            self._loaded = asyncio.ensure_future(self._run(_load, self._bundles))
        return self._loaded

    async def answer(self, bodies: list[bytes]) -> list[bytes] | None:
        """None if the process has failed; the worker then does the work itself."""
        return await self._run(_answer, bodies)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    async def _run(self, function: Callable[[Argument], Result], argument: Argument) -> Result | None:
        if self._failed:
            return None
        try:
            self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            return await asyncio.wrap_future(self._pool.submit(function, argument))
        except (BrokenExecutor, BundleError, OSError) as error:
            if not self._failed:
                log.warning("Batches will use one core from now on: %s", error)
            self._failed = True
            return None


# The rest runs in the second process.
_forecaster: Forecaster


def _load(bundles: Sequence[Bundle]) -> None:
    global _forecaster
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the worker too, which ends this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _forecaster = Forecaster(bundles)
    _forecaster.runtime.warm_up()
    for bundle in bundles:
        if open_bundle(bundle.path) != bundle:
            raise BundleError(f"{bundle.path} has changed since the service started")


def _answer(bodies: list[bytes]) -> list[bytes]:
    return Group(_forecaster, bodies).results()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
