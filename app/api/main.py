"""Puts the API together."""

import asyncio
import gc
import multiprocessing
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, NoReturn

import orjson
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema

from spotcast.app.api import logs, responses
from spotcast.app.api.metrics import Metrics
from spotcast.app.api.middleware import Middleware, document_key
from spotcast.app.api.request import REFERENCE, example, parse_request
from spotcast.app.api.routes import batch, forecast, live, status
from spotcast.app.api.routes.batch import BatchRequest
from spotcast.app.api.service import Service, end_with
from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.formats import render
from spotcast.app.settings import Settings
from spotcast.model.bundle import bundled
from spotcast.model.errors import log
from spotcast.model.forecaster import Forecaster


def create_app(forecaster: Forecaster | None = None) -> FastAPI:
    """The API, warmed up; app/web adds the page. By default its settings come from the environment."""
    settings = Settings()
    forecaster = forecaster or load_forecaster(settings)
    service, metrics = Service(forecaster, settings), Metrics()
    logs.handler().on_drop = metrics.dropped.inc
    key = settings.api_key.get_secret_value() if settings.api_key else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if supervisor := multiprocessing.parent_process():  # with several workers
            end_with(supervisor.pid or 0)
        if service.models:
            await service.models.start()
        models = ", ".join(bundle.manifest.id for bundle in service.forecaster.bundles)
        log.info("Serving %s on %s", models, forecaster.runtime.provider)
        gc.freeze()  # a full collection over everything imported would stall a request
        zones = settings.warm_markets
        chores = [asyncio.create_task(service.live.keep_warm(zones))] if zones else []
        chores += [asyncio.create_task(service.models.follow())] if service.models else []
        chores += [asyncio.create_task(app.state.recorder.run())] if settings.record else []
        yield
        for task in chores:
            task.cancel()
        await asyncio.gather(*chores, return_exceptions=True)
        await service.close()
        logs.handler().flush()  # uvicorn ends by raising SIGTERM again, so nothing is run at exit

    app = FastAPIOffline(
        title="spotcast",
        version=version("spotcast"),
        summary="Electricity-price forecasts with quantiles, from the next five minutes to the next week.",
        redoc_url=None,
        lifespan=lifespan,
        # Highlighting a week of forecasts freezes the page.
        swagger_ui_parameters={"syntaxHighlight": False},
    )
    app.state.service, app.state.metrics, app.state.settings = service, metrics, settings
    for routes in (forecast, live, batch, status):
        app.include_router(routes.router)
    if settings.record:
        from spotcast.app.api.routes import record

        app.state.recorder = record.Recorder(settings.record, metrics)
        app.include_router(record.router)
    else:
        app.add_route("/record{rest:path}", _no_record, include_in_schema=False)
    app.add_middleware(Middleware, metrics, key)
    for kind in responses.REFUSED:
        app.add_exception_handler(kind, responses.respond)

    routes_only = app.openapi

    def openapi() -> dict[str, Any]:
        schema = routes_only()
        # The routes read their own bodies, so FastAPI has not met these. A batch holds a single request.
        _, bodies = models_json_schema([(BatchRequest, "validation")], ref_template=REFERENCE)
        schema["components"]["schemas"] |= bodies["$defs"]
        if key:
            document_key(schema)
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
    return app


def _no_record(_: object) -> NoReturn:
    raise responses.Refusal(404, "record", "none is kept; set SPOTCAST_RECORD, such as sqlite:///record.db")


def load_forecaster(settings: Settings) -> Forecaster:
    forecaster = Forecaster(bundled(), settings.device)
    forecaster.runtime.warm_up(forecaster.bundles)
    render(answer(forecaster, parse_request(orjson.dumps(example()))))
    return forecaster
