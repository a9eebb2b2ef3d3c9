"""The service's side of the record: writing it in the background, GET /record and GET /record/scores."""

import asyncio
import time
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Literal

from fastapi import APIRouter, Request, Response

from spotcast.app.api.metrics import Metrics
from spotcast.app.api.query_string import query_parameters, read_options
from spotcast.app.api.responses import CSV, JSON, Refusal, documented, trace
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.entry import Entry
from spotcast.app.dispatch.formats import fleet_json
from spotcast.app.dispatch.tables import rows_json, to_csv
from spotcast.app.record.scores import drift, find, recent, rows, score
from spotcast.app.record.store import Record, RecordError
from spotcast.model.errors import log
from spotcast.model.options import option
from spotcast.training.evaluation.report import html_of
from spotcast.training.evaluation.scores import Forecasts
from spotcast.training.options import JudgeOptions, RowOptions

router = APIRouter(tags=["record"], responses=documented(422, 503))

_AT_ONCE = 500  # entries in a transaction
_ROOM = 2**25  # numbers that may wait, of 8 bytes each: 15,000 hourly requests with twelve weeks of history
_PATIENCE = 10  # seconds for the last write
_in_pool = cache(Record)


class Recorder:
    """No forecast waits for the database. While that is away, entries wait, as far as there is room."""

    def __init__(self, url: str, metrics: Metrics) -> None:
        self.record, self._metrics, self._turn = Record(url), metrics, asyncio.Lock()
        self._waiting: dict[tuple[int, int], Entry] = {}  # a live forecast that is reused waits once
        self._size, self._drift_due, self._fault = 0, 0.0, ""

    def keep(self, entries: list[Entry]) -> None:
        keyed = {(of.series["series"], of.forecast["key"]): of for of in entries}
        for key, entry in keyed.items():
            if key not in self._waiting and self._size < _ROOM:
                self._waiting[key], self._size = entry, self._size + entry.size
        self._lose(sum(key not in self._waiting for key in keyed))

    async def run(self) -> None:
        """Writes once a second. When it is cancelled, it writes what is left."""
        try:
            while True:
                await asyncio.shield(self._write())
                await asyncio.sleep(1)
        finally:
            await asyncio.wait([asyncio.create_task(self._write())], timeout=_PATIENCE)
            self._lose(len(self._waiting))
            self.record.close()

    async def catch_up(self) -> None:
        """Lets a reader see what this worker has just forecast."""
        if self._waiting and not self._fault:
            await asyncio.wait([asyncio.create_task(self._write())], timeout=1)

    async def measure_drift(self) -> None:
        """It takes a hundredth of the time at most. A result that is slow to come serves the next scrape."""

        def measure() -> None:
            began = time.thread_time()
            try:
                self._metrics.drift = drift(self.record)
            except RecordError:  # the writer reports it
                self._metrics.drift = {}
            finally:
                self._drift_due = time.monotonic() + 100 * (time.thread_time() - began)

        if time.monotonic() > self._drift_due:
            self._drift_due = float("inf")
            await self.catch_up()
            await asyncio.wait([asyncio.create_task(asyncio.to_thread(measure))], timeout=2)

    async def as_issued(self, market: str) -> Forecasts | None:
        """A live market's last weeks, for the page, which does without them if the database is slow."""

        def read() -> Forecasts | None:
            found = find(self.record, RowOptions(id=market, live=True))
            return recent(self.record, found[0]) if found else None

        with suppress(RecordError, TimeoutError):
            return await asyncio.wait_for(asyncio.to_thread(read), 2)
        return None

    async def _write(self) -> None:
        async with self._turn:
            before, self._fault = self._fault, ""
            try:
                for _ in range(len(self._waiting) // _AT_ONCE + 1):
                    some = dict(islice(self._waiting.items(), _AT_ONCE))
                    await asyncio.to_thread(self.record.write, [*some.values()])
                    self._size -= sum(self._waiting.pop(key).size for key in some)
            except Exception as error:
                self._fault = str(error) if isinstance(error, RecordError) else trace(error)
                self._metrics.record_failures.inc()
            if self._fault != before:
                log.warning(f"Forecasts wait: {self._fault}" if self._fault else "The record works again")

    def _lose(self, count: int) -> None:
        if count:
            self._metrics.record_lost.inc(count)
            log.error("Forecasts are lost to the record: %s", count)


class Rows(RowOptions):
    format: Literal["json", "csv"] = option("json", "Both have the same columns.")


class Scores(JudgeOptions):
    format: Literal["json", "html"] = option("json", "The scores, or a page with plots.")


@router.get("/record", openapi_extra=query_parameters(Rows))
async def forecasts_as_issued(request: Request) -> Response:
    """A row for each step of each forecast, beside its outcome."""
    return await _read(request, read_options(request, Rows))


@router.get("/record/scores", responses=documented(also="text/html"), openapi_extra=query_parameters(Scores))
async def scores_as_issued(request: Request) -> Response:
    """A backtest's scores. Each step is judged by the newest forecast that came in time."""
    return await _read(request, read_options(request, Scores))


async def _read(request: Request, options: Rows | Scores) -> Response:
    with (service := service_of(request)).record_readers.slot():
        await request.app.state.recorder.catch_up()
        return await service.run(request, _answer, request.app.state.settings.record, options, in_pool=True)


def _answer(_: object, url: str, options: Rows | Scores) -> Response:
    try:
        if isinstance(options, Rows):
            write, kind = (to_csv, CSV) if options.format == "csv" else (rows_json, JSON)
            return Response(write(rows(_in_pool(url), options)), media_type=kind)
        scored = score(_in_pool(url), options)
    except RecordError as error:
        raise Refusal(503, "record", str(error), retry_after=5) from None
    if options.format == "json":
        return Response(fleet_json(scored, lambda result: result.to_json()), media_type=JSON)
    from spotcast.app.tasks import backtest_page

    return Response(html_of(backtest_page(scored)), media_type="text/html")
