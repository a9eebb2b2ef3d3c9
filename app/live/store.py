"""What all of one user's spotcast processes share: downloads, rate limits and who is fetching what.

It is one SQLite file. Each transaction is a row or two and is never held across an await.
"""

import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spotcast.app.live.readings import Readings
from spotcast.model.errors import SpotcastError

FILE = "live-1.sqlite"  # the number changes with the schema
_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS feeds (key TEXT PRIMARY KEY, fetched REAL, error TEXT, retry REAL, readings BLOB);
CREATE TABLE IF NOT EXISTS buckets (key TEXT PRIMARY KEY, tokens REAL, counted REAL, paused REAL);
CREATE TABLE IF NOT EXISTS leases (key TEXT PRIMARY KEY, until REAL);
"""


class CacheError(SpotcastError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"the cache cannot be used ({cause}); set SPOTCAST_CACHE to another folder")


@dataclass(frozen=True)
class Rate:
    per_second: float
    burst: float


@dataclass(frozen=True)
class Entry:
    readings: Readings | None = None  # the last good ones
    fetched: float = 0
    error: str | None = None  # why there are no newer ones
    retry: float = 0  # no new attempt before this


class Store:
    def __init__(self, folder: Path | None) -> None:
        self._parsed: dict[str, tuple[float, Readings]] = {}
        try:
            folder = folder or _private_folder()
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(folder / FILE, timeout=2, isolation_level=None)
            # Commits then wait for no disk. It fails only while another process is setting it.
            with suppress(sqlite3.OperationalError):
                self._database.execute("PRAGMA journal_mode = WAL")
            self._database.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise CacheError(error) from error

    def close(self) -> None:
        self._database.close()

    def read(self, key: str) -> Entry:
        with self._transaction("DEFERRED") as database:
            row = database.execute("SELECT fetched, error, retry FROM feeds WHERE key = ?", [key]).fetchone()
            if row is None or not row[0]:
                return Entry(None, *row or ())
            if self._parsed.get(key, [0])[0] != row[0]:
                (text,) = database.execute("SELECT readings FROM feeds WHERE key = ?", [key]).fetchone()
                self._parsed[key] = row[0], Readings.from_json(text)
        return Entry(self._parsed[key][1], *row)

    def write(self, key: str, readings: Readings) -> None:
        with self._transaction() as database:
            row = key, time.time(), readings.to_json()
            database.execute("REPLACE INTO feeds VALUES (?, ?, NULL, 0, ?)", row)

    def postpone(self, key: str, error: str, seconds: float) -> None:
        """Keeps the last good readings."""
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO feeds (key, fetched) VALUES (?, 0)", [key])
            row = error, time.time() + seconds, key
            database.execute("UPDATE feeds SET error = ?, retry = ? WHERE key = ?", row)

    def claim(self, key: str, seconds: float) -> bool:
        """A lock that lapses by itself, since its holder may be killed."""
        with self._transaction() as database:
            now = time.time()
            database.execute("DELETE FROM leases WHERE until < ?", [now])
            insert = database.execute("INSERT OR IGNORE INTO leases VALUES (?, ?)", [key, now + seconds])
            return insert.rowcount == 1

    def release(self, key: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM leases WHERE key = ?", [key])

    def take(self, key: str, rate: Rate, cost: float, reserve: float) -> float:
        """Takes `cost` tokens if that leaves `reserve`, and returns 0. Otherwise the seconds to wait."""
        with self._transaction() as database:
            now = time.time()
            row = database.execute("SELECT tokens, counted, paused FROM buckets WHERE key = ?", [key])
            tokens, counted, paused = row.fetchone() or (rate.burst, now, 0)
            tokens = min(tokens + max(now - counted, 0) * rate.per_second, rate.burst)
            wait: float = max((cost + reserve - tokens) / rate.per_second, paused - now, 0)
            if not wait:
                database.execute("REPLACE INTO buckets VALUES (?, ?, ?, 0)", [key, tokens - cost, now])
            return wait

    def pause(self, key: str, seconds: float) -> None:
        with self._transaction() as database:
            row = time.time() + seconds, key
            database.execute("UPDATE buckets SET paused = max(paused, ?) WHERE key = ?", row)

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        try:
            with self._database:
                self._database.execute(f"BEGIN {kind}")
                yield self._database
        except sqlite3.Error as error:
            raise CacheError(error) from error


def _private_folder() -> Path:
    """In the temporary folder, the one place that a read-only container can write to."""
    if sys.platform == "win32":
        return Path(tempfile.gettempdir(), "spotcast")
    folder = Path(tempfile.gettempdir(), f"spotcast-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise CacheError(f"other users can write to {folder}")
    return folder
