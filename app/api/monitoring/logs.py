"""One JSON object a line on standard error, written by a thread so that a slow reader holds up no request."""

import logging
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Any

import orjson

from spotcast.app.api.monitoring.exchange import Exchange, current

MAX_LINES = 10_000  # waiting to be written; any more are dropped and counted
_ATOMIC = 4096  # bytes that a Linux pipe keeps in one piece when several workers write to it
_PATIENCE = 2  # seconds that the last lines get at shutdown
_PROBES = ("/health", "/metrics")

log = logging.getLogger("spotcast")


class Writer:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._unwritten = self._dropped = 0

    def write(self, lines: Iterable[bytes]) -> None:
        with self._lock:
            for line in lines:
                if self._unwritten < MAX_LINES:
                    self._unwritten += 1
                    self._lines.put(line)
                else:
                    self._dropped += 1
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="log", daemon=True)
                self._thread.start()

    def take_dropped(self) -> int:
        """The lines lost since the last call."""
        with self._lock:
            dropped, self._dropped = self._dropped, 0
        return dropped

    def drain(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self._unwritten and time.monotonic() < deadline:
            time.sleep(0.005)

    def _run(self) -> None:
        while True:
            piece = self._lines.get()
            with suppress(Empty):
                while True:
                    line = self._lines.get_nowait()
                    if len(piece) + len(line) > _ATOMIC:
                        self._send(piece)
                        piece = b""
                    piece += line
            self._send(piece)

    def _send(self, piece: bytes) -> None:
        # Not through sys.stderr, whose lock a stuck write would still hold when the interpreter exits.
        rest = piece
        with suppress(OSError):
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        with self._lock:
            self._unwritten -= piece.count(b"\n")
            self._dropped += rest.count(b"\n")


writer = Writer(2)


class JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # A path that is not UTF-8 holds surrogates, which JSON cannot.
            message = self.format(record).encode(errors="backslashreplace").decode()
            fields = {"request_id": exchange.id.decode()} if (exchange := current.get(None)) else {}
            writer.write([_line(record.created, record.levelname.lower(), message, fields)])
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        writer.drain()


def config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "handlers": {"json": {"class": f"{__name__}.JsonHandler"}},
        "root": {"handlers": ["json"], "level": "WARNING"},
        "loggers": {
            "spotcast": {"level": level.upper()},
            "uvicorn": {"level": level.upper()},
            "python_multipart": {"level": "CRITICAL"},  # it quotes bytes of a malformed upload
        },
    }


def log_requests(exchanges: Iterable[Exchange]) -> None:
    """Bypasses `logging`, whose records cost several times as much."""
    everything = log.isEnabledFor(logging.INFO)
    if lines := [
        _request_line(one)
        for one in exchanges
        if one.status >= 500 or (everything and (one.status != 200 or one.route not in _PROBES))
    ]:
        writer.write(lines)


def _request_line(exchange: Exchange) -> bytes:
    fields: dict[str, object] = {
        "request_id": exchange.id.decode(),
        "method": exchange.method,
        "route": exchange.route,
        "status": exchange.status,
        "ms": round(exchange.seconds * 1000, 2),
    }
    if exchange.market:
        fields["market"] = exchange.market
    if results := exchange.results:
        fields["models"] = sorted({result.model for result in results if result.model})
        fields["warnings"] = sorted({warning.code for result in results for warning in result.warnings})
    return _line(exchange.ended, "error" if exchange.status >= 500 else "info", "request", fields)


def _line(at: float, level: str, message: str, fields: dict[str, Any]) -> bytes:
    line = {"time": datetime.fromtimestamp(at, UTC), "level": level, "message": message, **fields}
    return orjson.dumps(line, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)
