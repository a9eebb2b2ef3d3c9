"""From a query and the output options to a response. Every route with such options ends here."""

from collections.abc import Callable, Mapping, Sequence

from fastapi import Response

from spotcast.app.api.monitoring.exchange import current
from spotcast.app.api.schemas.options import Output
from spotcast.app.api.service import Service
from spotcast.app.dispatch import answer as dispatch
from spotcast.app.dispatch.formats import render
from spotcast.model.errors import Notice
from spotcast.model.query import Forecast, Query


async def answer(
    service: Service,
    read: Callable[[], Query],
    output: Output,
    *,
    live: bool = False,
    warnings: Sequence[Notice] = (),
    fields: Mapping[str, object] = {},
) -> Response:
    """`read` runs in the request's turn. `fields` are added to a JSON answer."""
    async with service.queued():
        result = dispatch.answer(service.forecaster, read(), output, live=live, warnings=warnings)
    current.get().results = (result.forecast,)
    kind = "text/csv" if output.format == "csv" else "application/json"
    return Response(render(result, **fields), headers=warnings_header(result.forecast), media_type=kind)


def warnings_header(forecast: Forecast) -> dict[str, str]:
    """For the formats that have no place for warnings."""
    codes = ", ".join(dict.fromkeys(warning.code for warning in forecast.warnings))
    return {"Spotcast-Warnings": codes} if codes else {}


CSV: dict[int | str, dict[str, object]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
