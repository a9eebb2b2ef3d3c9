"""What each optimiser or home controller reads. docs/integrations.md has their set-up."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

import numpy as np
import orjson
from typing_extensions import TypedDict

from spotcast.app.dispatch.answer import Answer
from spotcast.app.dispatch.tables import rounded
from spotcast.model.data.series import HOUR, Floats
from spotcast.model.data.time import isoformat, local_date
from spotcast.model.errors import InputError
from spotcast.model.options import about

MAX_ATTRIBUTES = 16_384  # bytes that Home Assistant's recorder keeps of one sensor
_OTHER_ATTRIBUTES = 384  # left for those that it adds: name, unit, icon


class Slot(TypedDict):
    start: Annotated[str, about("Start of the interval, with the market's UTC offset.")]
    end: Annotated[str, about("End of the interval.")]
    value: Annotated[float, about("The price per kWh. `format=evcc` is a list of these slots.")]


def evcc(answer: Answer) -> list[Slot]:
    edges = _edges(answer)
    rows = zip(edges, edges[1:], _short(answer.buy), strict=False)
    return [Slot(start=start, end=end, value=value) for start, end, value in rows]


# Maps, since a list would be read from whichever step EMHASS rounds its own clock to.
class Emhass(TypedDict):
    load_cost_forecast: Annotated[dict[str, float], about("To buy a kWh, by start in UTC.")]
    prod_price_forecast: Annotated[dict[str, float], about("To sell one.")]


def emhass(answer: Answer) -> Emhass:
    starts = isoformat("UTC", answer.forecast.edges[:-1])
    buy, sell = (dict(zip(starts, _short(prices), strict=True)) for prices in (answer.buy, answer.sell))
    return Emhass(load_cost_forecast=buy, prod_price_forecast=sell)


class Eos(TypedDict):
    start_datetime: Annotated[str, about("Start of the first interval.")]
    interval: Annotated[str, about("Its length, such as `1 hour`.")]
    elecprice_marketprice_wh: Annotated[list[float], about("Prices per Wh.")]


def eos(answer: Answer) -> Eos:
    step = answer.forecast.step
    return Eos(
        start_datetime=_edges(answer)[0],
        interval="1 hour" if step == HOUR else f"{step // 60} minutes",
        elecprice_marketprice_wh=_short(answer.buy),
    )


# One start and a list of numbers: with a stamp on each, two days of quarter-hours would not fit.
class HomeAssistant(TypedDict):
    unit: Annotated[str | None, about("Of the prices.")]
    start: Annotated[str, about("Start of the first interval.")]
    step_seconds: Annotated[int, about("Its length.")]
    known_until: Annotated[str, about("Where published prices end and the forecast begins.")]
    prices: Annotated[list[float], about("Prices per kWh.")]
    warnings: Annotated[list[str], about("The codes of the forecast's warnings.")]


def home_assistant(answer: Answer) -> HomeAssistant:
    forecast, edges = answer.forecast, _edges(answer)
    return HomeAssistant(
        unit=forecast.unit,
        start=edges[0],
        step_seconds=forecast.step,
        known_until=edges[int(np.append(answer.known, False).argmin())],
        prices=_short(answer.buy),
        warnings=list(dict.fromkeys(warning.code for warning in forecast.warnings)),
    )


# The shape of Nord Pool's sensor, which has room for today and tomorrow only.
class Predbat(TypedDict):
    unit: Annotated[str | None, about("Of the prices.")]
    raw_today: Annotated[list[Slot], about("Today's prices.")]
    raw_tomorrow: Annotated[list[Slot], about("Tomorrow's prices.")]


def predbat(answer: Answer) -> Predbat:
    day, slots = local_date(answer.forecast.market.timezone, time.time()), evcc(answer)
    today, tomorrow = (
        [slot for slot in slots if slot["start"].startswith(str(date))] for date in (day, day + timedelta(1))
    )
    if not today and not tomorrow:
        raise InputError("format", "predbat holds today and tomorrow, and this forecast covers neither")
    return Predbat(unit=answer.forecast.unit, raw_today=today, raw_tomorrow=tomorrow)


ConsumerResponse = list[Slot] | Emhass | Eos | HomeAssistant | Predbat


_DOCUMENTS: dict[str, Callable[[Answer], ConsumerResponse]] = {
    "evcc": evcc,
    "emhass": emhass,
    "eos": eos,
    "homeassistant": home_assistant,
    "predbat": predbat,
}
_SENSORS = ("homeassistant", "predbat")  # their documents become the attributes of a sensor in Home Assistant


def consumer_json(answer: Answer) -> bytes:
    body = orjson.dumps(_DOCUMENTS[answer.output.format](answer))
    if answer.output.format in _SENSORS and len(body) > MAX_ATTRIBUTES - _OTHER_ATTRIBUTES:
        cause = f"{len(body):,} bytes are more than Home Assistant records; ask for a longer step"
        raise InputError("step", f"{cause} or a shorter horizon")
    return body


def _edges(answer: Answer) -> list[str]:
    return isoformat(answer.forecast.market.timezone, answer.forecast.edges)


def _short(values: Floats) -> list[float]:
    return list(rounded(values).tolist())
