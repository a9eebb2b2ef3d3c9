"""What is known of the request in hand. Routes add to it; the log and the metrics are made from it."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from spotcast.model.errors import Notice
from spotcast.model.query import Forecast, Usage

if TYPE_CHECKING:
    from spotcast.app.live.markets import Provenance


class Result(msgspec.Struct):
    """What is counted of one result of a batch. A failed one has no model."""

    model: str = ""
    inputs: Mapping[str, Usage] = {}
    warnings: Sequence[Notice] = ()


class _Batch(msgspec.Struct):
    results: list[Result]


@dataclass(slots=True)
class Exchange:
    id: bytes
    method: str
    route: str = "none"  # the route's template, never the caller's own path
    status: int = 500
    seconds: float = 0
    ended: float = 0  # epoch seconds
    results: Sequence[Forecast | Result] = ()
    market: str = ""  # a live one
    sources: Sequence["Provenance"] = ()


current: ContextVar[Exchange] = ContextVar("exchange")


def batch_results(body: bytes) -> list[Result]:
    """Read back from the answer, since another process may have made some of them."""
    return msgspec.json.decode(body, type=_Batch).results
