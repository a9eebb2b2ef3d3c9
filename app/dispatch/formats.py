"""An answer or an explanation as bytes. The dictionaries that are written are also OpenAPI's schema."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
import orjson
from typing_extensions import TypedDict

from spotcast.app.dispatch.answer import Answer, price_label
from spotcast.app.dispatch.consumers import consumer_json
from spotcast.app.dispatch.tables import rounded, to_csv
from spotcast.app.fleet import Fleet
from spotcast.model.daily import FIGURES, Day
from spotcast.model.data.duration import format_step
from spotcast.model.data.plan import Usage
from spotcast.model.data.series import Ints
from spotcast.model.data.time import isoformat, show
from spotcast.model.errors import InputError, Result
from spotcast.model.explain import COLLAPSE, Explanation, Layer
from spotcast.model.options import about
from spotcast.model.query import Forecast

_stamp = lru_cache(maxsize=2**12)(show)  # successive forecasts share most of their steps

_DECIMALS = 6  # of a weight


class Step(TypedDict):
    start: Annotated[str, about("Start of the interval, with the market's UTC offset.")]
    end: Annotated[str, about("End of the interval.")]
    price: Annotated[float, about("The median, in the answer's unit.")]
    mean: Annotated[float, about("The expected price, for an optimiser of expected profit.")]
    quantiles: Annotated[dict[str, float], about("The price at each level, such as `0.05`.")]
    below: NotRequired[
        Annotated[dict[str, float], about("With `thresholds`: the chance of a price under each.")]
    ]
    above_day_ahead: NotRequired[
        Annotated[float | None, about("With that covariate: the chance of a price above it.")]
    ]
    value: NotRequired[Annotated[float, about("With the option `quantile`: what to plan on.")]]
    export: NotRequired[Annotated[float, about("With an export option: the price to sell at.")]]
    known: NotRequired[
        Annotated[bool, about("For a live market: a published price, equal to its quantiles.")]
    ]


class Figure(TypedDict):
    mean: Annotated[float, about("Its expected value.")]
    quantiles: Annotated[dict[str, float], about("Its value at each level, such as `0.05`.")]


class DailyFigures(TypedDict):
    date: Annotated[str, about("The local day, such as 2025-03-29.")]
    baseload: Annotated[Figure, about("The average price.")]
    peak: Annotated[Figure | None, about("That of the peak hours; null on a day without any.")]
    min: Annotated[Figure, about("The lowest price of a step.")]
    max: Annotated[Figure, about("The highest price of a step.")]
    spread: Annotated[
        Figure, about("The sum of the two most expensive hours, less that of the two cheapest.")
    ]


class Notice(TypedDict):
    """A warning: the forecast was made, but the caller should know this."""

    code: Annotated[str, about("A stable name, such as `stale_prices`.")]
    message: Annotated[str, about("What happened, in words.")]


class AppliedLimit(TypedDict):
    value: Annotated[float, about("In the unit of the prices that were sent.")]
    source: Annotated[
        Literal["given", "preset", "learnt"],
        about("A limit that was learnt from the history keeps a small chance beyond it."),
    ]


class ForecastResponse(TypedDict):
    id: NotRequired[Annotated[str, about("The request's `id`, if it gave one.")]]
    model: Annotated[str, about("Identifies the exact weights.")]
    step: Annotated[str, about("Length of each interval: PT1H, PT30M, PT15M or PT5M.")]
    unit: Annotated[str | None, about("The unit of these prices, if the request gave one.")]
    forecast: Annotated[list[Step], about("One entry per step, in time order.")]
    scenarios: NotRequired[
        Annotated[list[list[float]], about("Equally likely paths, with a price for each step.")]
    ]
    daily: NotRequired[Annotated[list[DailyFigures], about("One entry per whole local day.")]]
    limits: NotRequired[
        Annotated[dict[str, AppliedLimit], about("The `floor` and the `cap`, where one applied.")]
    ]
    inputs: Annotated[dict[str, Usage], about("What the model read of the prices and of each covariate.")]
    warnings: Annotated[list[Notice], about("What to know before acting on this forecast.")]


def render(answer: Answer, **fields: object) -> bytes:
    """In the format that was asked for. `fields` are added where that is `json`."""
    if answer.output.consumer:
        return consumer_json(answer)
    if answer.output.format == "csv":
        return to_csv(answer.table(), answer.forecast.market.timezone)
    return to_json(answer, **fields)


def to_json(answer: Answer, **fields: object) -> bytes:
    document = to_fields(answer.forecast)
    for name, column in answer.optional_columns().items():
        for step, value in zip(document["forecast"], column.tolist(), strict=True):
            step[name] = value  # type: ignore[literal-required]
    return orjson.dumps({**document, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)


def fleet_json(fleet: Fleet[Result], json_of: Callable[[Result], bytes]) -> bytes:
    """Each series' JSON, or its error, under its id. A lone series' JSON stands by itself."""

    def entry(found: Result | InputError) -> object:
        if isinstance(found, InputError):
            return {"error": {"detail": [{"field": found.field, "message": found.cause}]}}
        return orjson.Fragment(json_of(found))

    entries = {name: entry(found) for name, found in fleet.outcomes.items()}
    return orjson.dumps(entries if fleet.has_ids else entries[None])


def to_fields(forecast: Forecast) -> ForecastResponse:
    edges = [_stamp(forecast.market.timezone, time) for time in forecast.edges.tolist()]
    levels = [str(level) for level in forecast.shown]
    prices = rounded(forecast.values[:, [*map(forecast.levels.index, (*forecast.shown, 0.5)), -1]])
    steps: list[Step] = [
        {
            "start": start,
            "end": end,
            "price": row[-2],
            "mean": row[-1],
            "quantiles": dict(zip(levels, row, strict=False)),
        }
        for start, end, row in zip(edges, edges[1:], prices.tolist(), strict=False)
    ]
    document: ForecastResponse = {
        "model": forecast.model,
        "step": format_step(forecast.step),
        "unit": forecast.unit,
        "forecast": steps,
        "inputs": forecast.inputs,
        "warnings": [Notice(code=each.code, message=each.message) for each in forecast.warnings],
    }
    if forecast.limits:
        document["limits"] = {
            name: AppliedLimit(value=rounded(np.array([value])).item(), source=source)
            for name, (value, source) in forecast.limits.items()
        }
    for price, chances in forecast.below.items():
        label = price_label(price)
        for step, chance in zip(steps, chances.tolist(), strict=True):
            step.setdefault("below", {})[label] = chance
    if forecast.above_day_ahead is not None:
        for step, chance in zip(steps, forecast.above_day_ahead.tolist(), strict=True):
            step["above_day_ahead"] = chance  # NaN is written as null
    if forecast.details.daily:
        document["daily"] = [_day(day, levels) for day in forecast.daily]
    if forecast.details.scenarios:
        # Written straight from the array, which is quicker than making lists.
        document["scenarios"] = np.ascontiguousarray(rounded(forecast.scenarios))  # type: ignore[typeddict-item]
    return document if forecast.id is None else {"id": forecast.id, **document}


def _day(day: Day, levels: list[str]) -> Any:
    figures = {
        name: Figure(mean=row[-1], quantiles=dict(zip(levels, row, strict=False)))
        for name, row in zip(day.figures, rounded(np.array([*day.figures.values()])).tolist(), strict=True)
    }
    return {"date": day.date.isoformat(), **dict.fromkeys(FIGURES), **figures}


class Token(TypedDict):
    start: Annotated[str | None, about("With the market's UTC offset; null for a global token.")]
    end: Annotated[str | None, about("The end of the hour or day that the token stands for.")]


class Delay(TypedDict):
    hours: Annotated[int, about("How far back the key lies from the layer's last query.")]
    weight: Annotated[float, about("The weight of what the head finds there.")]


class Head(TypedDict):
    weights: Annotated[list[list[float]], about("A row for each query, a column for each key.")]
    collapsed: Annotated[bool, about(f"Two keys or delays take over {COLLAPSE:.0%} of its weight.")]
    delays: Annotated[list[Delay] | None, about("Strongest first; null unless the network chooses delays.")]


class Attention(TypedDict):
    layer: Annotated[str, about("The layer's name, such as `horizon 1`.")]
    queries: Annotated[list[Token], about("The tokens that look, in time order.")]
    keys: Annotated[list[Token], about("The tokens that they look at, in time order.")]
    heads: Annotated[list[Head], about("One entry per head.")]


class CovariateGroup(TypedDict):
    name: Annotated[str, about("Such as `wind in other zones`, or a lone covariate's own.")]
    covariates: Annotated[list[str], about("Their names, as in `inputs`.")]
    effect: Annotated[
        list[float], about("For each step, the median with them all minus that without them all.")
    ]


class ExplanationResponse(ForecastResponse):
    effects: Annotated[
        dict[str, list[float]],
        about(
            "For each covariate and step, the median with it minus the median without it, in the "
            "prices' unit. Effects do not add up."
        ),
    ]
    groups: Annotated[
        list[CovariateGroup],
        about("More than ten covariates are grouped by kind and place; fewer each stand alone."),
    ]
    days: Annotated[int, about("The lead days, of 24 hours each, that the forecast touches.")]
    day: Annotated[int, about("The one of them that `attention` is for.")]
    collapsed: Annotated[bool, about("Whether any head is collapsed. A warning then names it.")]
    attention: Annotated[list[Attention], about("In the network's order; empty if the bundle has no graph.")]
    trend: Annotated[list[float] | None, about("For each step; null unless the network decomposes prices.")]
    season: Annotated[list[float] | None, about("For each step, the median less the trend.")]


def explanation_json(explanation: Explanation) -> bytes:
    timezone = explanation.forecast.market.timezone
    parts = {name: rounded(part).tolist() for name, part in explanation.parts.items()}
    document: ExplanationResponse = {
        **to_fields(explanation.forecast),
        "effects": {name: rounded(effect).tolist() for name, effect in explanation.effects.items()},
        "groups": [
            CovariateGroup(name=of.name, covariates=of.covariates, effect=rounded(of.effect).tolist())
            for of in explanation.groups
        ],
        "days": explanation.days,
        "day": explanation.day,
        "collapsed": any(layer.collapsed.any() for layer in explanation.layers),
        "attention": [_attention(layer, timezone) for layer in explanation.layers],
        "trend": parts.get("trend"),
        "season": parts.get("season"),
    }
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def _attention(layer: Layer, timezone: str) -> Attention:
    def delays(head: int) -> list[Delay] | None:
        chosen = [Delay(hours=at, weight=round(share, _DECIMALS)) for at, share in layer.delays_of(head)]
        return chosen or None

    weights = layer.weights.astype(np.float64).round(_DECIMALS).tolist()
    heads = [
        Head(weights=weights[head], collapsed=collapsed, delays=delays(head))
        for head, collapsed in enumerate(layer.collapsed.tolist())
    ]
    queries, keys = _tokens(layer.queries, timezone), _tokens(layer.keys, timezone)
    return Attention(layer=layer.name, queries=queries, keys=keys, heads=heads)


def _tokens(spans: Ints, timezone: str) -> list[Token]:
    pairs = zip(*(isoformat(timezone, edges) for edges in spans.T), strict=True)
    return [Token(start=None, end=None) if a == b else Token(start=a, end=b) for a, b in pairs]
