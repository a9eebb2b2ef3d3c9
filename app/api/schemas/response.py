"""The answer to a forecast request: its documentation, and the bytes themselves."""

from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel, Field

from spotcast.model.data.duration import format_step
from spotcast.model.data.series import Floats
from spotcast.model.data.time import show
from spotcast.model.features import MEDIAN, QUANTILES
from spotcast.model.query import Forecast

_LEVELS = [str(level) for level in QUANTILES]
_DIGITS = 8  # significant; the network's float32 holds no more
_stamp = lru_cache(maxsize=2**12)(show)  # successive forecasts share most of their steps


class Step(BaseModel):
    start: str = Field(description="Start of the interval, with the market's UTC offset.")
    end: str = Field(description="End of the interval.")
    price: float = Field(description="The median, in the prices' own unit.")
    mean: float = Field(description="The expected price: what an optimiser of expected profit needs.")
    quantiles: dict[str, float] = Field(description=f"The price at the levels {', '.join(_LEVELS)}.")
    value: float | None = Field(None, description="Only with the option `quantile`: the price to plan on.")


class Input(BaseModel):
    used: int = Field(description="Steps with a value from the request.")
    filled: int = Field(description="Steps in short gaps, filled by interpolation.")
    masked: int = Field(description="Steps without a value, from the first price on.")


class ForecastWarning(BaseModel):
    code: str = Field(description="A stable name, such as `stale_prices`.")
    message: str = Field(description="What happened, in words.")


class ForecastResponse(BaseModel):
    model: str = Field(description="Identifies the exact weights.")
    step: str = Field(description="Length of each interval: PT1H, PT30M or PT15M.")
    unit: str | None = Field(description="The unit of the request's prices, if it gave one.")
    forecast: list[Step] = Field(description="One entry per step, in time order.")
    inputs: dict[str, Input] = Field(description="What the model read of the prices and of each covariate.")
    warnings: list[ForecastWarning] = Field(description="What to know before acting on this forecast.")


def to_json(forecast: Forecast) -> bytes:
    return orjson.dumps(to_fields(forecast))


def to_fields(forecast: Forecast) -> dict[str, Any]:
    """Those of a `ForecastResponse`, without building one."""
    edges = [_stamp(forecast.market.timezone, time) for time in forecast.edges.tolist()]
    steps = [
        {
            "start": start,
            "end": end,
            "price": row[MEDIAN],
            "mean": row[-1],
            "quantiles": dict(zip(_LEVELS, row, strict=False)),
        }
        for start, end, row in zip(edges, edges[1:], rounded(forecast.values).tolist(), strict=False)
    ]
    return {
        "model": forecast.model,
        "step": format_step(forecast.step),
        "unit": forecast.unit,
        "forecast": steps,
        "inputs": forecast.inputs,
        "warnings": forecast.warnings,
    }


def warnings_header(forecast: Forecast) -> dict[str, str]:
    """For the formats that have no place for warnings."""
    codes = ", ".join(dict.fromkeys(warning.code for warning in forecast.warnings))
    return {"Spotcast-Warnings": codes} if codes else {}


def rounded(values: Floats) -> Floats:
    scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.maximum(np.abs(values), 1e-290))))
    return np.asarray(np.rint(values * scale) / scale)
