"""One outside service: its rate limit, its time-out and its ways of failing."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

import httpx
import msgspec

from spotcast.app.live.cache import Cache, Rate
from spotcast.app.live.readings import Readings
from spotcast.model.data.series import DAY
from spotcast.model.errors import InputError, SpotcastError

POLL = 0.05  # seconds between looks at what another process is doing
BACK_OFF = 60  # seconds after a failure, unless the service names a time
_MAX_REPLY = 32 * 2**20  # bytes; a year of weather at nine points is 3 MB

# httpx logs each URL, and Open-Meteo takes its key in the URL.
for _name in ("httpx", "httpcore"):
    logging.getLogger(_name).setLevel(logging.WARNING)


class SourceError(SpotcastError):
    """Its message never quotes a URL, a reply or a library's error, any of which could hold the key."""

    def __init__(self, source: str, cause: str, retry_after: float = BACK_OFF) -> None:
        super().__init__(f"{source}: {cause}")
        self.source, self.cause, self.retry_after = source, cause, retry_after


class Throttled(SourceError):
    """Nothing was sent, because it would have passed the rate limit."""


@dataclass(frozen=True)
class DataSource:
    name: str
    url: str = field(repr=False)
    rate: Rate
    one_at_a_time: bool = False
    credentials: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def key(self) -> str:
        """Tells apart, in the cache, what came from different addresses."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Call:
    source: DataSource
    path: str
    parameters: dict[str, str]
    parse: Callable[[bytes], Readings]
    cost: float = 1  # of the rate limit
    reserve: float = 0  # of the rate limit, to leave for more urgent calls


class Caller:
    def __init__(self, cache: Cache, timeout: float) -> None:
        self._cache, self._timeout = cache, timeout
        try:
            self._client = httpx.AsyncClient(timeout=None, headers={"User-Agent": "spotcast"})
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            cause = "the proxy or certificate variables (HTTPS_PROXY, SSL_CERT_FILE) cannot be used"
            raise SpotcastError(f"{cause}: {type(error).__name__}") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def get(self, call: Call) -> Readings:
        """Empty where the service has no data. Takes at most twice the time-out."""
        source = call.source
        async with self._turn(source):
            if wait := await self._cache.take(source.key, source.rate, call.cost, call.reserve):
                raise Throttled(source.name, "its rate limit allows no more requests just now", wait)
            try:
                async with asyncio.timeout(self._timeout):
                    body = await self._download(call)
            except TimeoutError:
                raise SourceError(source.name, f"it did not answer in {self._timeout:g} seconds") from None
            except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
                raise SourceError(source.name, f"it cannot be reached ({type(error).__name__})") from None
        try:
            return Readings() if body is None else await asyncio.to_thread(call.parse, body)
        except (msgspec.DecodeError, InputError, ValueError, KeyError, OverflowError):
            raise SourceError(source.name, "its reply is not in the documented form") from None

    @asynccontextmanager
    async def _turn(self, source: DataSource) -> AsyncIterator[None]:
        if not source.one_at_a_time:
            yield
            return
        deadline = time.monotonic() + self._timeout
        while not await self._cache.claim(source.key, self._timeout + 1):
            if time.monotonic() > deadline:
                raise Throttled(source.name, "it is busy with another request", 1)
            await asyncio.sleep(POLL)
        try:
            yield
        finally:
            await self._cache.release(source.key)

    async def _download(self, call: Call) -> bytes | None:
        source = call.source
        url, parameters = source.url.rstrip("/") + call.path, call.parameters | source.credentials
        async with self._client.stream("GET", url, params=parameters) as response:
            status = response.status_code
            if status == HTTPStatus.NOT_FOUND:
                return None
            if status != HTTPStatus.OK:
                asked = _retry_after(response.headers.get("Retry-After", ""))
                if asked or status == HTTPStatus.TOO_MANY_REQUESTS:
                    await self._cache.pause(source.key, asked or BACK_OFF)
                cause = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
                raise SourceError(source.name, cause, asked or BACK_OFF)
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_REPLY:
                    raise SourceError(source.name, f"its reply is larger than {_MAX_REPLY // 2**20} MB")
            return bytes(body)


def _retry_after(header: str) -> float | None:
    """Seconds, or an HTTP date."""
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else int(header)
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 1), DAY)
