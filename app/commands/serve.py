"""`spotcast serve`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from app.commands.threads import use_one_blas_thread

_GRACE = 30  # seconds that requests in flight get after SIGTERM


def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="Port to listen on.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes, one core each.", show_default="1")] = None,
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of bundles to serve beside the bundled ones.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="auto|cuda|cpu", help="auto takes CUDA if it works.", show_default="auto"),
    ] = None,
) -> None:
    """Serve forecasts over HTTP. Each option is also a variable: SPOTCAST_PORT and so on."""
    use_one_blas_thread()

    import uvicorn
    from uvicorn.config import LOGGING_CONFIG

    from app.settings import PREFIX, cores, read_settings

    options = {"host": host, "port": port, "workers": workers, "models": models, "device": device}
    settings = read_settings(**options)
    # Workers are new processes, which read their settings from the environment.
    given = settings.model_dump(include=set(options), exclude_none=True)
    os.environ.update({PREFIX + name.upper(): str(value) for name, value in given.items()})
    if settings.workers > 1:
        from app.api.main import load_forecaster

        # uvicorn's parent process exits with status 0 when its workers cannot start.
        load_forecaster(settings).runtime.close()
        if settings.workers > cores():
            print(f"warning: {settings.workers} workers will compete for {cores()} cores", file=sys.stderr)

    loggers = {**LOGGING_CONFIG["loggers"], "spotcast": {"handlers": ["default"], "level": "INFO"}}
    uvicorn.run(
        "app.api.main:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_config={**LOGGING_CONFIG, "loggers": loggers},
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=_GRACE,
    )
