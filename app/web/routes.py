"""The page, its files, and /page/*, which serves the page alone and is no part of the API."""

from collections.abc import Set
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING
from zoneinfo import available_timezones

import numpy as np
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from spotcast.app.api import main
from spotcast.app.api.query_string import LiveOptions, Options, read_options
from spotcast.app.api.routes.forecast import Upload, receive_upload
from spotcast.app.api.routes.live import answer_snapshot, take_snapshot
from spotcast.app.api.service import service_of
from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.tables import series_table, to_csv
from spotcast.app.options import FileOptions
from spotcast.app.web.view import Kept, explanation, view
from spotcast.app.zones import ZONES
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import simulate
from spotcast.model.data.table import Table
from spotcast.model.data.time import start_of_day
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query

if TYPE_CHECKING:
    from spotcast.app.files import Reading
    from spotcast.app.live.markets import Snapshot


router = APIRouter(include_in_schema=False)

# Live data is refreshed in the background, often just after a forecast, so its query is kept for the
# explanation, which the page asks for afterwards.
_RECENT: dict[str, Query] = {}  # by ticket
_KEPT = 16  # of about a megabyte each
_OPTIONS = {"horizon", "unit", "currency", "exchange_rate", "factor", "surcharge", "tax"}
_WITH_FILES = {*FileOptions.model_fields, "origin", "feed_checks", "id"}
_STATIC = StaticFiles(directory=Path(__file__).parent / "static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # after an upgrade, no old module may meet a new one
}

# Of time zones. Other names are aliases, or like Etc/GMT+5 have their offset's sign the wrong way round.
_AREAS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/", "US/")

# The example: a simulated market with enough history for a track record.
_MARKET = PRESETS["DE-LU"]
_ORIGIN = start_of_day(_MARKET.timezone, date(2025, 4, 15))
_HISTORY, _AHEAD = 92, 9  # days
_NAMES = ("load", "solar", "temperature", "wind")
_SEED = 170  # a market where wind and sun visibly move the price


def create_app(forecaster: Forecaster | None = None) -> FastAPI:
    """What `spotcast serve` runs: the API with the page."""
    app = main.create_app(forecaster)
    app.include_router(router)
    return app


@router.api_route("/", methods=["GET", "HEAD"])
def page() -> Response:
    return HTMLResponse(_html(), headers=_HEADERS)


@router.get("/static/{path:path}")
async def static(request: Request, path: str) -> Response:
    response = await _STATIC.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/page/live/{market}")
async def live(request: Request, market: str) -> Response:
    service, options = service_of(request), _shown(read_options(request, LiveOptions))
    snapshot = await take_snapshot(request, market)
    _RECENT[ticket := token_hex(8)] = snapshot.query
    if len(_RECENT) > _KEPT:
        del _RECENT[next(iter(_RECENT))]
    with service.forecasts.slot():
        state = request.app.state
        kept = await state.recorder.as_issued(request.state.market) if state.settings.record else None
        return await service.run(request, _view_live, snapshot, options, ticket, kept)


@router.post("/page/files")
async def files(request: Request) -> Response:
    async with receive_upload(request) as upload:
        return await service_of(request).run(request, _view_files, upload, in_pool=True)


@router.get("/page/example")
async def example(request: Request) -> Response:
    service = service_of(request)
    with service.forecasts.slot():
        return await service.run(request, _view_example, _shown(read_options(request, LiveOptions)))


@router.get("/page/example.csv")
def example_file() -> Response:
    return Response(to_csv(series_table(_example_table())), media_type="text/csv")


@router.get("/page/explain/{day}/example")
@router.get("/page/explain/{day}/live/{ticket}/{market}")
async def explain(request: Request, day: int, ticket: str = "", market: str = "") -> Response:
    service, options = service_of(request), _shown(read_options(request, LiveOptions))
    # Another worker may have given the ticket. The page notices if the data has changed since.
    query = _RECENT.get(ticket) if market else _example_query(options.horizon)
    query = replace(query or (await take_snapshot(request, market)).query, horizon=options.horizon)
    with service.explanations.slot():
        return await service.run(request, explanation, query, options, day, bool(market), in_pool=True)


@router.post("/page/explain/{day}/files")
async def explain_files(request: Request, day: int) -> Response:
    async with receive_upload(request) as upload:
        return await service_of(request).run(request, _explain_files, upload, day, in_pool=True)


def _shown(options: Options, also: Set[str] = frozenset()) -> Options:
    """The page's own options. Any others would set the forecast apart from what is drawn beside it."""
    if given := options.model_fields_set - _OPTIONS - also:
        raise InputError(min(given), f"`{min(given)}` is an option of the API, which the page does not take")
    return options.model_copy(update={"thresholds": (0.0,), "daily": True})


def _view_live(
    forecaster: Forecaster, snapshot: "Snapshot", options: LiveOptions, ticket: str, kept: Kept
) -> Response:
    answered = answer_snapshot(forecaster, snapshot, options)
    fields = {"sources": snapshot.sources, "attribution": snapshot.attribution}
    return view(forecaster, snapshot.query, answered, fields, kept, ticket=ticket)


def _view_files(forecaster: Forecaster, upload: Upload) -> Response:
    query, reading = _read(upload)
    answered = answer(forecaster, query, _shown(upload.options, _WITH_FILES))
    return view(forecaster, query, answered, {"notes": reading.notes}, column=reading.column)


def _view_example(forecaster: Forecaster, options: LiveOptions) -> Response:
    query = _example_query(options.horizon)
    return view(forecaster, query, answer(forecaster, query, options), {})


def _explain_files(forecaster: Forecaster, upload: Upload, day: int) -> Response:
    return explanation(forecaster, _read(upload)[0], upload.options, day)


def _read(upload: Upload) -> tuple[Query, "Reading"]:
    """Where the API would go on and leave a note, the page asks: someone is there."""
    query, reading = upload.read()
    # The forecast needs a clock, and must not carry one market's name over another's prices.
    column = reading.column
    own = PRESETS.get(column.zone or "") if column else None
    if not (upload.options.market or upload.options.timezone):
        likely = f". The file points to `market={own.name}`" if own else ""
        cause = "where are these prices from? Days and holidays follow the local clock"
        raise InputError("body", f"{cause}, so choose a `market` or a `timezone`{likely}")
    if column and own and reading.market.name not in (None, own.name):
        cause = f'the column "{column.label}" holds the prices of {own.title}, not {reading.market.title}'
        raise InputError(
            "body", f"{cause}. Let the market choose the `price_column=`, or set `market={own.name}`"
        )
    return query, reading


@cache
def _html() -> str:
    """With the lists that a person chooses from."""
    from jinja2 import Environment

    names = [name for name in available_timezones() if name.startswith(_AREAS)] + ["UTC"]
    places = sorted((name.split("/")[-1].replace("_", " "), name) for name in names)
    source = Path(__file__).with_name("index.html").read_text("utf-8")
    template = Environment(autoescape=True).from_string(source)
    return template.render(zones=ZONES.values(), presets=PRESETS.values(), places=places)


@cache
def _example_table() -> Table:
    """Prices up to the origin, and covariates beyond the longest horizon."""
    table = simulate(_SEED, _HISTORY + _AHEAD, market=_MARKET, start=(_ORIGIN // DAY - _HISTORY) * DAY)
    prices = np.where(table.times < _ORIGIN, table.prices, np.nan)
    table = table.with_covariates(_NAMES)
    return replace(table, prices=prices, covariates=table.covariates.round(1))


def _example_query(horizon: int | str) -> Query:
    table = _example_table()
    prices, *covariates = map(table.series, table.rows)
    return Query(_MARKET, [prices], covariates, horizon, _ORIGIN, unit="EUR/MWh")
