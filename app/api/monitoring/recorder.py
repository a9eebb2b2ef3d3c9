"""Logs and counts finished requests many at a time, which costs far less than one by one."""

import asyncio

from spotcast.app.api.monitoring import logs
from spotcast.app.api.monitoring.exchange import Exchange
from spotcast.app.api.monitoring.metrics import Metrics

_DELAY = 0.5  # seconds


class Recorder:
    def __init__(self) -> None:
        self.metrics = Metrics()
        self._finished: list[Exchange] = []

    def add(self, exchange: Exchange) -> None:
        if not self._finished:
            asyncio.get_running_loop().call_later(_DELAY, self.flush)
        self._finished.append(exchange)

    def flush(self) -> None:
        finished, self._finished = self._finished, []
        self.metrics.count(finished)
        logs.log_requests(finished)
        if dropped := logs.writer.take_dropped():
            self.metrics.dropped.inc(dropped)

    def close(self) -> None:
        """uvicorn ends by raising SIGTERM again, so nothing is run at exit."""
        self.flush()
        logs.writer.drain()
