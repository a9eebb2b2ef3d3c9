"""`spotcast serve`."""

import logging.config
import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import uvicorn
from joblib import cpu_count

from spotcast.app.api import logs
from spotcast.app.options import ServeOptions
from spotcast.app.settings import METRICS_FOLDER, PREFIX, read_settings
from spotcast.model.errors import SpotcastError, log

_GRACE = 30  # seconds that requests in flight get after SIGTERM


def serve(options: ServeOptions) -> None:
    # Workers are new processes, which read their settings from the environment.
    os.environ.update({PREFIX + name.upper(): str(value) for name, value in options.given().items()})
    settings = read_settings()
    os.environ["PYTHONSAFEPATH"] = "1"  # the pool's processes must not import a user's files from this folder
    logging.config.dictConfig(log_config := logs.config(settings.log_level))

    with _shared_metrics(settings.workers):
        if settings.workers > 1:
            from spotcast.app.api.main import create_app

            # uvicorn's parent process exits with status 0 when its workers cannot start.
            create_app().state.service.forecaster.runtime.close()
            if settings.workers > (cores := cpu_count()):
                log.warning("%s workers will compete for %s cores", settings.workers, cores)
        if settings.api_key is None and not settings.host.startswith(("127.", "::1", "localhost")):
            log.warning("SPOTCAST_API_KEY is not set: whoever can reach the port can use the service")
        uvicorn.run(
            "spotcast.app.web.routes:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            log_config=log_config,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE,
        )


@contextmanager
def _shared_metrics(workers: int) -> Iterator[None]:
    """Several workers keep their counts in a new folder, where those of one that has died stay."""
    os.environ.pop(METRICS_FOLDER, None)  # another program's counts are not ours
    if workers == 1:
        yield
        return
    try:
        folder = TemporaryDirectory(prefix="spotcast-metrics-", ignore_cleanup_errors=True)
    except OSError:
        raise SpotcastError("several workers need a writable /tmp, or TMPDIR, for their metrics") from None
    with folder as os.environ[METRICS_FOLDER]:
        yield
