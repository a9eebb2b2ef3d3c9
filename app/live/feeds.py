"""Downloads that are kept fresh on demand, each by one process at a time, for all of them."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from spotcast.app.live.cache import Cache, Entry
from spotcast.app.live.readings import Readings
from spotcast.app.live.source import POLL, Call, Caller, SourceError, Throttled

_TIMEOUT = 20  # seconds for one request; a slow reply still serves the next caller
_LEASE = 2 * _TIMEOUT + 5

log = logging.getLogger("spotcast")


@dataclass(frozen=True)
class Feed:
    subject: str  # "prices", "weather", "load" and so on
    place: str
    call: Call
    is_due: Callable[[Readings, float], bool]  # given their age in seconds
    max_age: float  # older readings are not used, even if there are no others
    # From the last good readings and the new ones, those to keep. May raise SourceError.
    accept: Callable[[Readings | None, Readings], Readings] = lambda _, new: new

    @property
    def key(self) -> str:
        return f"{self.call.source.key} {self.subject} {self.place}"


class FreshFeeds:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._caller = Caller(cache, _TIMEOUT)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._latest: dict[str, Entry] = {}  # callers that wait look here, so only one task polls the cache

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self._caller.close()

    async def read(self, feed: Feed, patience: float = 0, patience_without: float = 0) -> Entry:
        """The latest there is. A download that is due is awaited for `patience` seconds and then goes on.

        `patience_without` applies where there are no older readings to fall back on.
        """
        entry = await self._entry(feed)
        deadline = time.time() + (patience if entry.readings else patience_without)
        if not is_due(feed, entry) or entry.retry > deadline:
            return entry
        if feed.key not in self._tasks or self._tasks[feed.key].done():
            self._tasks[feed.key] = asyncio.create_task(self._refresh(feed))
        while is_due(feed, entry) and max(time.time(), entry.retry) < deadline:
            await asyncio.sleep(POLL)
            entry = self._latest[feed.key]
        return entry

    async def _entry(self, feed: Feed) -> Entry:
        entry = await self._cache.read(feed.key)
        if time.time() - entry.fetched > feed.max_age:
            entry = replace(entry, readings=None)
        self._latest[feed.key] = entry
        return entry

    async def _refresh(self, feed: Feed) -> None:
        """Ends with one request, whoever makes it and however it goes."""
        while True:
            wait = await self._attempt(feed)
            if not is_due(feed, await self._entry(feed)) or not wait:
                return
            await asyncio.sleep(wait)

    async def _attempt(self, feed: Feed) -> float:
        """Seconds until it is worth another, or 0."""
        if not await self._cache.claim(feed.key, _LEASE):
            return 2 * POLL
        try:
            entry = await self._entry(feed)
            if not is_due(feed, entry):
                return 0
            if (wait := entry.retry - time.time()) > 0:
                return wait
            await self._cache.write(feed.key, feed.accept(entry.readings, await self._caller.get(feed.call)))
        except SourceError as error:
            await self._cache.postpone(feed.key, error.cause, error.retry_after)
            if isinstance(error, Throttled):
                return error.retry_after
            log.warning("No new %s for %s from %s", feed.subject, feed.place, error)
        finally:
            await self._cache.release(feed.key)
        return 0


def is_due(feed: Feed, entry: Entry) -> bool:
    return entry.readings is None or feed.is_due(entry.readings, time.time() - entry.fetched)
