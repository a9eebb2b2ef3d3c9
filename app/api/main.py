"""Puts the service together."""

import gc
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import orjson
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from spotcast.app.api import errors
from spotcast.app.api.access import document_key
from spotcast.app.api.middleware import Gate
from spotcast.app.api.monitoring.recorder import Recorder
from spotcast.app.api.openapi import body_schemas
from spotcast.app.api.routes import batch, explain, forecast, live, status, upload
from spotcast.app.api.schemas.example import example
from spotcast.app.api.schemas.request import parse_request
from spotcast.app.api.service import Service
from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.formats import render
from spotcast.app.settings import Settings, cores
from spotcast.app.web import routes as web
from spotcast.model.bundle import bundled
from spotcast.model.forecaster import Forecaster
from spotcast.model.runtime import CPU

_ROUTERS = (
    forecast.router,
    live.router,
    upload.router,
    batch.router,
    explain.router,
    status.router,
    web.router,
)

log = logging.getLogger("spotcast")


def create_app(forecaster: Forecaster | None = None) -> FastAPI:
    """The service, warmed up. By default its settings come from the environment."""
    settings = Settings()
    forecaster = forecaster or load_forecaster(settings)
    spare_core = forecaster.runtime.provider == CPU and 2 * settings.workers <= cores()
    service = Service(forecaster, spare_core, settings)
    recorder = Recorder()
    key = settings.api_key.get_secret_value() if settings.api_key else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await service.start()
        models = ", ".join(bundle.manifest.id for bundle in forecaster.bundles)
        log.info("Serving %s on %s", models, forecaster.runtime.provider)
        gc.freeze()  # a full collection over everything imported would stall a request for tens of ms
        yield
        await service.close()
        recorder.close()

    app = FastAPIOffline(
        title="spotcast",
        version=version("spotcast"),
        summary="Electricity-price forecasts with quantiles, hourly or quarter-hourly, up to a week ahead.",
        redoc_url=None,
        lifespan=lifespan,
        # Highlighting a week of forecasts freezes the page.
        swagger_ui_parameters={"syntaxHighlight": False},
    )
    app.state.service, app.state.recorder = service, recorder
    for router in _ROUTERS:
        app.include_router(router)
    app.add_middleware(Gate, recorder, key)
    app.add_exception_handler(HTTPException, errors.respond_unrouted)
    for kind in errors.REFUSED:
        app.add_exception_handler(kind, errors.respond)

    routes_only = app.openapi

    def openapi() -> dict[str, Any]:
        schema = routes_only()
        schema["components"]["schemas"] |= body_schemas()
        if key:
            document_key(schema)
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
    return app


def load_forecaster(settings: Settings) -> Forecaster:
    forecaster = Forecaster(bundled(), settings.device, threads=1)
    forecaster.runtime.warm_up()
    render(answer(forecaster, parse_request(orjson.dumps(example()))))
    return forecaster
