"""The page, its files, and /page/*, which serves the page alone and is no part of the API."""

from dataclasses import replace
from pathlib import Path
from string import Template

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from spotcast.app.api.answer import answer
from spotcast.app.api.routes.live import answer_snapshot, take_snapshot
from spotcast.app.api.routes.upload import read_upload
from spotcast.app.api.schemas.options import LiveOptions, Output
from spotcast.app.api.service import service_of
from spotcast.app.live.zones import ZONES
from spotcast.app.output.tables import table_csv
from spotcast.app.web.example import example_query, example_table
from spotcast.app.web.explanation import RecentQueries, explanation
from spotcast.app.web.view import view
from spotcast.model.data.markets import PRESETS
from spotcast.model.errors import InputError

router = APIRouter(include_in_schema=False)

_RECENT = RecentQueries()
_HERE = Path(__file__).parent
_STATIC = StaticFiles(directory=_HERE / "static")
_PAGE = Template((_HERE / "index.html").read_text("utf-8")).substitute(
    zones="".join(f"<option>{name}</option>" for name in ZONES),
    presets="".join(f"<option>{name}</option>" for name in PRESETS),
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # after an upgrade, no old module may meet a new one
}


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> Response:
    return HTMLResponse(_PAGE, headers=_HEADERS)


@router.get("/static/{path:path}")
async def static(request: Request, path: str) -> Response:
    response = await _STATIC.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/page/live/{market}")
async def live(request: Request, market: str) -> Response:
    service, options = service_of(request), _options(request)
    snapshot = await take_snapshot(service, market)
    answered = await answer_snapshot(service, snapshot, options)
    return await view(service, snapshot.query, answered, _RECENT.keep(snapshot.query))


@router.post("/page/files")
async def files(request: Request) -> Response:
    service, (query, options, notes) = service_of(request), await read_upload(request)
    _check_plain(options)
    return await view(service, query, await answer(service, lambda: query, options, fields={"notes": notes}))


@router.get("/page/example")
async def example(request: Request) -> Response:
    service, options = service_of(request), _options(request)
    query = example_query(options.horizon)
    return await view(service, query, await answer(service, lambda: query, options))


@router.get("/page/example.csv")
async def example_file(request: Request) -> Response:
    async with service_of(request).queued():
        return Response(table_csv(example_table()), media_type="text/csv")


@router.get("/page/explain/{day}/live/{ticket}/{market}")
async def explain_live(request: Request, day: int, ticket: str, market: str) -> Response:
    service, options = service_of(request), _options(request)
    # Another worker may have given the ticket. The page notices if the data has changed since.
    query = _RECENT.find(ticket) or (await take_snapshot(service, market)).query
    return await explanation(service, replace(query, horizon=options.horizon), day, live=True)


@router.post("/page/explain/{day}/files")
async def explain_files(request: Request, day: int) -> Response:
    query, options, _ = await read_upload(request)
    _check_plain(options)
    return await explanation(service_of(request), query, day)


@router.get("/page/explain/{day}/example")
async def explain_example(request: Request, day: int) -> Response:
    return await explanation(service_of(request), example_query(_options(request).horizon), day)


def _options(request: Request) -> LiveOptions:
    options = LiveOptions.read(request.query_params.multi_items())
    _check_plain(options)
    return options


def _check_plain(options: Output) -> None:
    """These would change the forecast, but not the prices and the record drawn beside it."""
    if given := options.model_fields_set & {*Output.model_fields, "model"}:
        raise InputError(min(given), "is an option of the API, which the page does not take")
