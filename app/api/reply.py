"""A response that holds forecasts, made wherever they were computed."""

from collections.abc import Iterable
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from spotcast.app.api.monitoring.counts import Counts
from spotcast.app.dispatch.answer import Answer
from spotcast.app.dispatch.formats import render

JSON = "application/json"
# For a route's `responses`.
CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


class Reply(Response):
    def __init__(self, body: bytes, counts: Counts, media_type: str = JSON) -> None:
        super().__init__(body, headers=_warnings_header(counts.warnings), media_type=media_type)
        self.counts = counts

    @classmethod
    def of(cls, answer: Answer, **fields: object) -> "Reply":
        """In the format that was asked for. `fields` are added where that is `json`."""
        media_type = "text/csv" if answer.output.format == "csv" else JSON
        return cls(render(answer, **fields), Counts.of(answer.forecast), media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"]["counts"] = self.counts  # for the middleware
        await super().__call__(scope, receive, send)


def _warnings_header(codes: Iterable[str]) -> dict[str, str]:
    """For the formats that have no place for warnings."""
    listed = ", ".join(codes)
    return {"Spotcast-Warnings": listed} if listed else {}
