"""A forecast request: its fields, the way from its bytes to a query, and the examples that /docs fills in."""

import struct
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from spotcast.app.api.limits import MAX_BLOCKS, MAX_BODY, MAX_FIELDS, MAX_ID, MAX_POINTS, MEGABYTE
from spotcast.app.api.responses import Refusal
from spotcast.app.dispatch.options import Output
from spotcast.app.options import ForecastOptions, LimitOptions, MarketOptions, Text
from spotcast.app.settings import recording
from spotcast.model.data.duration import parse_duration
from spotcast.model.data.markets import PRESETS, find_market
from spotcast.model.data.series import Floats, Ints, Series, Stamps
from spotcast.model.data.simulator import simulate
from spotcast.model.data.time import add_days, check_range, parse_origin, parse_time, parse_times, show
from spotcast.model.distribution import QUANTILES
from spotcast.model.errors import InputError
from spotcast.model.limits import MAX_COVARIATES
from spotcast.model.options import Details, checked_levels
from spotcast.model.query import Query

_MANY_SERIES = 256

Values = Annotated[list[Annotated[float, Field(allow_inf_nan=False)] | None], Field(fail_fast=True)]

_HISTORY = 7 * 24  # hours; enough for a fair forecast, and few enough to keep the page quick
REFERENCE = "#/components/schemas/{model}"
_SIMULATED = simulate(seed=3, days=10, market=PRESETS["DE-LU"])
_ORIGIN = parse_time("2025-01-09", "Europe/Berlin", "origin")


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", cache_strings="keys")


class TimedBlock(Strict):
    start: Text | None = Field(
        None,
        description="The first value's stamp, in ISO 8601. Without an offset it is the market's local time. "
        "Give `start` and `step`, or `times`.",
    )
    step: Text | None = Field(
        None,
        description="An ISO 8601 duration: PT15M, PT1H, P1D (a local day). With `times` it is optional.",
    )
    times: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        None, description="One ISO 8601 stamp for each value, in any order."
    )
    stamps: Stamps | None = Field(
        None,
        description="A stamp marks the `start` or `end` of an interval, or an `instant`. The default is "
        "`start`, except that temperature, humidity, wind_speed and cloud_cover are instants.",
    )


class PriceBlock(TimedBlock):
    values: Values = Field(description="At least two days of prices, an hour or less apart. null is missing.")
    unit: Text | None = Field(None, description="Echoed in the answer. The forecast is in the same unit.")


class CovariateBlock(TimedBlock):
    values: dict[Text, Values] = Field(
        max_length=MAX_COVARIATES,
        description="Values by name, over the history and the horizon. Any name is used; GET /models lists "
        "those that the model knows. null is missing.",
    )
    issued_at: Text | None = Field(
        None,
        description="When this forecast run was issued. Leave it out for observations, which beat any run; "
        "a newer run beats an older one.",
    )


def _as_in_output(name: str) -> Any:
    """An option that the query string takes too. Here it has a type of JSON's."""
    return Field(None, description=Output.model_fields[name].description)


class ForecastRequest(LimitOptions, ForecastOptions, MarketOptions, Strict):
    id: Annotated[str, Field(max_length=MAX_ID)] | None = Field(
        None, description="Any text. The answer repeats it, and a record keeps the forecast under it."
    )
    prices: PriceBlock = Field(description="The price history.")
    covariates: Annotated[list[CovariateBlock], Field(max_length=MAX_BLOCKS, fail_fast=True)] | None = Field(
        None, description="Load, wind, solar, weather or anything else, in blocks with clocks of their own."
    )
    as_of: Text | None = Field(None, description="Blocks whose `issued_at` is later than this are ignored.")
    quantiles: Annotated[list[float], Field(fail_fast=True)] | None = _as_in_output("quantiles")
    thresholds: Annotated[list[float], Field(fail_fast=True)] | None = _as_in_output("thresholds")
    scenarios: int | None = _as_in_output("scenarios")
    seed: int | None = _as_in_output("seed")
    daily: bool | None = _as_in_output("daily")
    peak: Text | None = _as_in_output("peak")

    def to_query(self) -> Query:
        market = find_market(self.market, self.timezone, self.country).with_limits(self.floor, self.cap)
        timezone = market.timezone

        def time(text: str | None, field: str) -> int | None:
            return None if text is None else parse_time(text, timezone, field)

        times, step = _clock(self.prices, timezone, "prices", {"values": self.prices.values})
        prices = Series("price", times, _floats(self.prices.values), "prices", step, self.prices.stamps)
        covariates = []
        for index, block in enumerate(self.covariates or ()):
            field = f"covariates.{index}"
            columns = {f"values.{name}": values for name, values in block.values.items()}
            times, step = _clock(block, timezone, field, columns)
            issued_at = time(block.issued_at, f"{field}.issued_at")
            covariates += [
                Series(name, times, _floats(values), f"{field}.values.{name}", step, block.stamps, issued_at)
                for name, values in block.values.items()
            ]
        origin, as_of = parse_origin(self.origin, timezone), time(self.as_of, "as_of")
        return Query(
            market,
            [prices],
            covariates,
            self.horizon,
            origin,
            as_of,
            self.prices.unit,
            self.model,
            strict=True,
            feed_checks=self.feed_checks,
            quantiles=QUANTILES if self.quantiles is None else checked_levels(self.quantiles),
            id=self.id,
            recorded=self.id is not None and recording(),
            details=Details.of(**self.given(Details)),
        )


def is_large(body: bytes | bytearray) -> bool:
    """Whether it may take many times as long as a usual request. Each series costs, however short."""
    return len(body) > MEGABYTE or body.count(b"[") > _MANY_SERIES


def parse_request(body: bytes | bytearray) -> Query:
    # Counted in the raw bytes: parsed, a short number or an empty list takes twenty times its room.
    if len(body) > MAX_BODY:
        raise Refusal(413, "body", f"larger than the limit of {MAX_BODY // MEGABYTE} MB")
    if len(body) > 2 * MAX_POINTS and body.count(b",") > MAX_POINTS:
        raise InputError("body", f"more than {MAX_POINTS:,} points (values and times), which is the limit")
    if len(body) > 2 * MAX_FIELDS and _fields(body) > MAX_FIELDS:  # each takes two bytes at least
        raise InputError("body", f"more than {MAX_FIELDS:,} fields, lists and objects, which is the limit")
    return ForecastRequest.model_validate_json(body).to_query()


def _fields(body: bytes | bytearray) -> int:
    return sum(map(body.translate(None, b" \t\r\n").count, (b'":', b"[", b"{")))


def _clock(
    block: TimedBlock, timezone: str, field: str, columns: dict[str, Values]
) -> tuple[Ints, int | None]:
    """A block's stamps, and its step if it states one."""
    if not columns:
        raise InputError(f"{field}.values", "expected at least one named list of values")
    if (block.start is None) == (block.times is None):
        raise InputError(field, "expected either `start` and `step`, or `times`")
    first = next(iter(columns))
    other, length = (first, len(columns[first])) if block.times is None else ("times", len(block.times))
    for name, values in columns.items():
        if len(values) != length:
            cause = f"lengths differ: it has {len(values)} entries, but {field}.{other} has {length}"
            raise InputError(f"{field}.{name}", cause)

    step = None if block.step is None else parse_duration(block.step, f"{field}.step")
    if block.start is None:
        return parse_times(block.times or (), timezone, f"{field}.times"), step.nominal if step else None
    if step is None:
        raise InputError(f"{field}.step", "is needed with `start`")
    start = parse_time(block.start, timezone, f"{field}.start")
    end = start + length * step.nominal
    check_range(start, end - step.nominal, field)
    if step.seconds or not length:
        return np.arange(start, end, step.nominal), step.nominal
    return add_days(timezone, np.full(length, start), np.arange(length) * step.days), step.nominal


def _floats(values: Values) -> Floats:
    floats = np.empty(len(values))
    try:
        struct.pack_into(f"{len(values)}d", floats.data, 0, *values)  # quicker than NumPy's own ways
    except struct.error:
        floats[:] = values  # None becomes NaN
    return floats


def example() -> dict[str, Any]:
    """A week of a simulated market, with load, wind and solar for a day more."""
    window = _SIMULATED.window(_ORIGIN, _HISTORY, 24)
    clock = {"start": show(window.market.timezone, window.start), "step": "PT1H"}
    values = {name: window.rows[name].round().astype(int).tolist() for name in ("load", "wind", "solar")}
    return {
        "market": window.market.name,
        "horizon": 24,
        "prices": {**clock, "unit": "EUR/MWh", "values": window.prices.round(2).tolist()},
        "covariates": [{**clock, "values": values}],
    }


def json_body(model: type[BaseModel], wrap: Callable[[dict[str, Any]], object] = dict) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body, to bound it and parse it off the event loop."""
    note = (
        "These numbers come from spotcast's market simulator. They are not real prices, and they lie in the "
        "past, so the answer warns of `stale_prices`."
    )
    whole = example()
    least = {
        "market": whole["market"],
        "prices": whole["prices"] | {"values": whole["prices"]["values"][:48]},
    }
    examples = {
        "simulated": {"summary": "A week with covariates", "description": note, "value": wrap(whole)},
        "prices_only": {"summary": "Two days of prices", "description": note, "value": wrap(least)},
    }
    content = {"schema": {"$ref": REFERENCE.format(model=model.__name__)}, "examples": examples}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}
