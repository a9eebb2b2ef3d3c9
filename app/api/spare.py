"""A second process, on a core that no worker uses, that takes a share of each large batch.

Features hold the GIL, so a thread would not help, and a process pool would bring a third process. It starts
with the first large batch, answers messages in their order, and ends when its standard input does.
"""

import asyncio
import logging
import pickle
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from spotcast.app.api.group import answer_group
from spotcast.model.bundle import Bundle
from spotcast.model.forecaster import Forecaster

_HEADER = 8  # bytes before each message, which give its length

log = logging.getLogger("spotcast")


class SpareCore:
    def __init__(self, bundles: Sequence[Bundle]) -> None:
        self._bundles = bundles
        self._task: asyncio.Task[None] | None = None
        self._input: asyncio.StreamWriter | None = None  # while the process runs
        self._replies: deque[asyncio.Future[Any]] = deque()

    def start(self) -> asyncio.Future[Any]:
        """Done once the process is ready, or has failed."""
        if self._task is None:
            self._loaded = self._next_reply()
            self._task = asyncio.create_task(self._run())
        return self._loaded

    def use(self, bundles: Sequence[Bundle]) -> None:
        """Groups that were sent before are still answered by the earlier bundles."""
        self._bundles = bundles
        if self._input and not self._input.is_closing():
            self._input.write(_framed(tuple(bundles)))
            self._next_reply()

    async def answer(
        self, bodies: list[bytes], bundles: Sequence[Bundle], refused: frozenset[str] = frozenset()
    ) -> list[bytes] | None:
        """None if the process has failed, or has moved on from `bundles`; the worker then does the work."""
        if self._input is None or self._input.is_closing() or bundles != self._bundles:
            return None
        self._input.write(_framed({"bodies": bodies, "refused": refused}))
        results: list[bytes] | None = await self._next_reply()
        return results

    async def close(self) -> None:
        if self._task:
            await self._loaded
            if self._input:
                self._input.close()
                self._input = None
            await self._task

    def _next_reply(self) -> asyncio.Future[Any]:
        self._replies.append(asyncio.get_running_loop().create_future())
        return self._replies[-1]

    def _reply(self, message: object) -> None:
        if not (waiting := self._replies.popleft()).cancelled():
            waiting.set_result(message)

    async def _run(self) -> None:
        pipe, process = asyncio.subprocess.PIPE, None
        try:
            # In a session of its own, so that Ctrl-C reaches the worker alone.
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, start_new_session=True
            )
            assert process.stdin
            assert process.stdout
            self._input = process.stdin
            self._input.write(_framed(tuple(self._bundles)))
            while True:
                size = int.from_bytes(await process.stdout.readexactly(_HEADER))
                self._reply(pickle.loads(await process.stdout.readexactly(size)))
        except (EOFError, OSError, NotImplementedError) as error:
            if self._input or not process:  # otherwise `close` ended it
                cause = "the second process has ended" if process else repr(error)
                log.warning("Batches will use one core from now on: %s", cause)
        finally:
            self._input = None
            while self._replies:
                self._reply(None)
        if process:
            await process.wait()


def _framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_HEADER) + data


# The rest runs in the second process.
def _serve() -> None:
    forecaster = Forecaster([])
    for message in _messages():
        if isinstance(message, tuple):
            _use(forecaster, message)
            forecaster.runtime.free_unused()
            _send(None)
        else:
            _send(answer_group(forecaster, **message))


def _use(forecaster: Forecaster, bundles: Sequence[Bundle]) -> None:
    """A bundle that has not changed keeps its sessions."""
    loaded = {(bundle.path, bundle.manifest.model_dump_json()): bundle for bundle in forecaster.bundles}
    forecaster.use([loaded.get((b.path, b.manifest.model_dump_json()), b) for b in bundles])
    forecaster.runtime.warm_up()


def _messages() -> Iterator[Any]:
    while header := sys.stdin.buffer.read(_HEADER):
        yield pickle.loads(sys.stdin.buffer.read(int.from_bytes(header)))


def _send(message: object) -> None:
    sys.stdout.buffer.write(_framed(message))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
