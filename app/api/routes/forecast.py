"""POST /forecast, /explain and /forecast/file."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Request, Response
from starlette.formparsers import MultiPartException, MultiPartParser

from spotcast.app.api.limits import MAX_BODY, MAX_UPLOAD_FILES
from spotcast.app.api.query_string import ExplainOptions, UploadOptions, query_parameters, read_options
from spotcast.app.api.request import ForecastRequest, is_large, json_body, parse_request
from spotcast.app.api.responses import Counts, Reply, documented
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.consumers import ConsumerResponse
from spotcast.app.dispatch.entry import Entry
from spotcast.app.dispatch.formats import ExplanationResponse, ForecastResponse, explanation_json
from spotcast.app.dispatch.options import Output
from spotcast.app.options import FileOptions, ForecastOptions
from spotcast.app.settings import recording
from spotcast.model.errors import InputError
from spotcast.model.explain import explain
from spotcast.model.forecaster import Forecaster
from spotcast.model.options import about
from spotcast.model.query import Query

if TYPE_CHECKING:
    from spotcast.app.files import Reading


router = APIRouter(tags=["forecast"])

_FORM = "multipart/form-data"
_NO_FILE = "no file is attached. Attach at least one that holds prices"
_CHUNK = 2**16  # bytes of the form that are parsed before other callers are served
_FILES = {
    "type": "array",
    "items": {"type": "string", "format": "binary"},
    "description": "Prices and covariates: CSV, Excel, Parquet, JSON or XML, also zipped.",
}
_BODY = {_FORM: {"schema": {"type": "object", "required": ["files"], "properties": {"files": _FILES}}}}


@router.post(
    "/forecast",
    summary="Forecast one market's prices",
    response_model=ForecastResponse | ConsumerResponse,
    responses=documented(408, 413, 422, 503),
    openapi_extra=json_body(ForecastRequest) | query_parameters(Output),
)
async def forecast(request: Request) -> Response:
    """Recent prices in, the median, mean and quantiles of each coming step out."""
    service, output = service_of(request), read_options(request, Output)
    async with service.body(request, MAX_BODY) as body:
        with service.forecasts.slot():
            return await service.run(request, _forecast, body, output, in_pool=is_large(body))


def _forecast(forecaster: Forecaster, body: bytes, output: Output) -> Reply:
    return Reply.of(answer(forecaster, parse_request(body), output))


@router.post(
    "/explain",
    summary="Forecast, and show what the forecast rests on",
    response_model=ExplanationResponse,
    responses=documented(408, 413, 422, 503, also="image/png"),
    openapi_extra=json_body(ForecastRequest) | query_parameters(ExplainOptions),
)
async def explain_forecast(request: Request) -> Response:
    """The answer of POST /forecast, with each covariate's effect and the network's attention."""
    service, options = service_of(request), read_options(request, ExplainOptions)
    async with service.body(request, MAX_BODY) as body:
        with (service.pictures if options.format == "png" else service.explanations).slot():
            return await service.run(request, _explain, body, options, in_pool=True)


def _explain(forecaster: Forecaster, body: bytes, options: ExplainOptions) -> Reply:
    each = options.effects == "each" and options.format == "json"  # the picture draws the groups
    explanation = explain(forecaster, query := parse_request(body), options.day, each)
    counts = Counts.of(
        explanation.forecast, Entry.of(query, explanation.forecast) if query.recorded else None
    )
    if options.format == "json":
        return Reply([explanation_json(explanation)], counts)
    from spotcast.app.output.picture import explanation_picture

    return Reply([explanation_picture(explanation, "png")], counts, "image/png")


class FileResponse(ForecastResponse):
    notes: Annotated[list[str], about("How the files were understood. Read these for a new source.")]


@dataclass(frozen=True)
class Upload:
    files: list[tuple[str, bytes]]  # names and contents
    options: UploadOptions

    def read(self) -> tuple[Query, "Reading"]:
        """What the form asks for, and what the files hold. Only the pool's processes load the readers."""
        from spotcast.app.files import read_files

        options = self.options
        reading = read_files(self.files, **options.given(FileOptions))
        recorded = options.id is not None and recording()
        asked = options.given(ForecastOptions)
        return reading.query(**asked, id=options.id, recorded=recorded, notices=reading.notices), reading


@router.post(
    "/forecast/file",
    summary="Forecast from files as their publishers deliver them",
    response_model=FileResponse | ConsumerResponse,
    responses=documented(408, 413, 422, 503),
    openapi_extra={"requestBody": {"required": True, "content": _BODY}} | query_parameters(UploadOptions),
)
async def forecast_file(request: Request) -> Response:
    """What `spotcast forecast` does, for an upload. The options may also be fields of the form."""
    async with receive_upload(request) as upload:
        return await service_of(request).run(request, _forecast_upload, upload, in_pool=True)


@asynccontextmanager
async def receive_upload(request: Request) -> AsyncIterator[Upload]:
    service = service_of(request)
    with service.uploads.slot():
        async with service.body(request, MAX_BODY) as body:
            files, fields = await _parts(request, body)
            yield Upload(files, read_options(request, UploadOptions, fields))


def _forecast_upload(forecaster: Forecaster, upload: Upload) -> Reply:
    query, reading = upload.read()
    return Reply.of(answer(forecaster, query, upload.options), notes=reading.notes)


async def _parts(request: Request, body: bytearray) -> tuple[list[tuple[str, bytes]], list[tuple[str, str]]]:
    """The files, under whatever field names, and the other fields."""

    async def chunks() -> AsyncGenerator[bytes, None]:
        for start in range(0, len(body), _CHUNK):
            await asyncio.sleep(0)
            yield bytes(body[start : start + _CHUNK])

    if not body:
        raise InputError("files", _NO_FILE)
    if not request.headers.get("content-type", "").lower().startswith(_FORM):
        raise InputError("body", f"expected files as {_FORM}, like curl -F files=@prices.csv")
    parser = MultiPartParser(request.headers, chunks(), max_files=MAX_UPLOAD_FILES, max_fields=100)
    parser.spool_max_size = MAX_BODY  # nothing goes to disk
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InputError("body", error.message) from None
    parts = form.multi_items()
    fields = [(name, part) for name, part in parts if isinstance(part, str)]
    files = [(part.filename or name, await part.read()) for name, part in parts if not isinstance(part, str)]
    await form.close()
    # A parser that has not met the closing boundary leaves out the last file without a word.
    if not body[-100:].rstrip().endswith(b"--"):
        raise InputError("body", "the form is cut short, so its last file is incomplete")
    # A browser sends a file field that was left alone as a file without name or contents.
    if not any(contents or name != "files" for name, contents in files):
        raise InputError("files", _NO_FILE)
    return files, fields
