"""The answer to a request for an explanation: its documentation, and the fields themselves."""

from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel, Field

from spotcast.app.api.schemas.response import ForecastResponse, rounded, to_fields
from spotcast.model.data.series import Floats, Ints
from spotcast.model.data.time import isoformat
from spotcast.model.explanation import COLLAPSE, Explanation, Layer

_DECIMALS = 6  # of a weight


class Token(BaseModel):
    start: str | None = Field(description="With the market's UTC offset; null for a global token.")
    end: str | None = Field(description="The end of the hour or day that the token stands for.")


class Delay(BaseModel):
    hours: int = Field(description="How far back the key lies from the layer's last query.")
    weight: float = Field(description="The weight of what the head finds there.")


class Head(BaseModel):
    weights: list[list[float]] = Field(description="A row for each query and a column for each key.")
    collapsed: bool = Field(description=f"Two keys or delays take over {COLLAPSE:.0%} of its weight.")
    delays: list[Delay] | None = Field(description="Strongest first; null unless the network chooses delays.")


class Attention(BaseModel):
    layer: str = Field(description="The layer's name, such as `horizon 1`.")
    queries: list[Token] = Field(description="The tokens that look, in time order.")
    keys: list[Token] = Field(description="The tokens that they look at, in time order.")
    heads: list[Head] = Field(description="One entry per head.")


class ExplanationResponse(ForecastResponse):
    effects: dict[str, list[float]] = Field(
        description="For each covariate and step, the median with it minus the median without it, in the "
        "prices' unit. Effects do not add up."
    )
    days: int = Field(description="The lead days, of 24 hours each, that the forecast touches.")
    day: int = Field(description="The one of them that `attention` is for.")
    collapsed: bool = Field(description="Whether any head is collapsed. A warning then names it.")
    attention: list[Attention] = Field(
        description="In the network's order; empty if the bundle has no graph."
    )
    trend: list[float] | None = Field(description="For each step; null unless the network decomposes prices.")
    season: list[float] | None = Field(description="For each step, the median less the trend.")


def explanation_json(explanation: Explanation) -> bytes:
    return orjson.dumps(_fields(explanation), option=orjson.OPT_SERIALIZE_NUMPY)


def _fields(explanation: Explanation) -> dict[str, Any]:
    """Those of an `ExplanationResponse`. Lists of numbers are arrays."""
    timezone, trend, season = explanation.forecast.market.timezone, explanation.trend, explanation.season
    return {
        **to_fields(explanation.forecast),
        "effects": {name: rounded(effect) for name, effect in explanation.effects.items()},
        "days": explanation.days,
        "day": explanation.day,
        "collapsed": any(layer.collapsed.any() for layer in explanation.layers),
        "attention": [_attention(layer, timezone) for layer in explanation.layers],
        "trend": None if trend is None else rounded(trend),
        "season": None if season is None else rounded(season),
    }


def _attention(layer: Layer, timezone: str) -> dict[str, Any]:
    weights = _short(layer.weights)
    return {
        "layer": layer.name,
        "queries": _tokens(layer.queries, timezone),
        "keys": _tokens(layer.keys, timezone),
        "heads": [
            {"weights": weights[head], "collapsed": collapsed, "delays": _delays(layer, head)}
            for head, collapsed in enumerate(layer.collapsed.tolist())
        ],
    }


def _tokens(spans: Ints, timezone: str) -> list[dict[str, str | None]]:
    pairs = zip(*(isoformat(timezone, edges) for edges in spans.T), strict=True)
    return [{"start": None, "end": None} if a == b else {"start": a, "end": b} for a, b in pairs]


def _delays(layer: Layer, head: int) -> list[dict[str, float]] | None:
    if layer.delays is None or layer.shares is None:
        return None
    pairs = zip(layer.delays[head].tolist(), _short(layer.shares[head]).tolist(), strict=True)
    return [{"hours": hours, "weight": weight} for hours, weight in pairs]


def _short(weights: Floats) -> Floats:
    return weights.astype(np.float64).round(_DECIMALS)
