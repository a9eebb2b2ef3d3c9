"""What each consumer reads."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import orjson

from spotcast.app.dispatch.schedule import HALF_HOUR
from spotcast.app.dispatch.tariff import Tariff
from spotcast.model.data.series import HOUR, Floats
from spotcast.model.data.time import end_of_day, isoformat
from spotcast.model.errors import InputError

MAX_ATTRIBUTES = 16_384  # bytes that Home Assistant's recorder keeps of one sensor
_OTHER_ATTRIBUTES = 384  # left for those that it adds: name, unit, icon


@dataclass(frozen=True)
class Consumer:
    write: Callable[[Tariff], bytes]
    energy: str  # its prices are whole currency per this
    step: int | None = None  # its own default
    from_midnight: bool = False  # it wants the whole of today


def evcc(tariff: Tariff) -> bytes:
    return orjson.dumps(_slots(tariff))


def emhass(tariff: Tariff) -> bytes:
    # Maps, since a list would be read from whichever step EMHASS rounds its own clock to.
    starts = isoformat("UTC", tariff.forecast.edges[:-1])
    prices = {"load_cost_forecast": tariff.buy, "prod_price_forecast": tariff.sell}
    return orjson.dumps({key: dict(zip(starts, _short(of), strict=True)) for key, of in prices.items()})


def eos(tariff: Tariff) -> bytes:
    step = tariff.forecast.step
    return orjson.dumps(
        {
            "start_datetime": _edges(tariff)[0],
            "interval": "1 hour" if step == HOUR else f"{step // 60} minutes",
            "elecprice_marketprice_wh": _short(tariff.buy),
        }
    )


def home_assistant(tariff: Tariff) -> bytes:
    """One start and a list of numbers: with a stamp on each, two days of quarter-hours would not fit."""
    forecast, edges = tariff.forecast, _edges(tariff)
    return _attributes(
        {
            "unit": forecast.unit,
            "start": edges[0],
            "step_seconds": forecast.step,
            "known_until": edges[int(np.append(tariff.known, False).argmin())],
            "prices": _short(tariff.buy),
            "warnings": list(dict.fromkeys(warning.code for warning in forecast.warnings)),
        }
    )


def predbat(tariff: Tariff) -> bytes:
    """Nord Pool's sensor's shape, which has room for today and tomorrow only."""
    timezone, now = tariff.forecast.market.timezone, int(time.time())
    tonight = end_of_day(timezone, now)
    day = [end_of_day(timezone, start) for start in tariff.forecast.edges[:-1].tolist()]
    days = {
        name: [slot for slot, its in zip(_slots(tariff), day, strict=True) if its == end]
        for name, end in (("raw_today", tonight), ("raw_tomorrow", end_of_day(timezone, tonight)))
    }
    if not any(days.values()):
        raise InputError("format", "predbat holds today and tomorrow, and this forecast covers neither")
    return _attributes({"unit": tariff.forecast.unit, **days})


CONSUMERS = {
    "evcc": Consumer(evcc, "kWh"),
    "emhass": Consumer(emhass, "kWh", HALF_HOUR),
    "eos": Consumer(eos, "Wh", HOUR, from_midnight=True),
    "homeassistant": Consumer(home_assistant, "kWh", from_midnight=True),
    "predbat": Consumer(predbat, "kWh", HALF_HOUR, from_midnight=True),
}


def _edges(tariff: Tariff) -> list[str]:
    return isoformat(tariff.forecast.market.timezone, tariff.forecast.edges)


def _slots(tariff: Tariff) -> list[dict[str, object]]:
    edges = _edges(tariff)
    rows = zip(edges, edges[1:], _short(tariff.buy), strict=False)
    return [{"start": start, "end": end, "value": value} for start, end, value in rows]


def _short(values: Floats) -> list[float]:
    return [float(f"{value:.8g}") for value in values.tolist()]


def _attributes(attributes: dict[str, object]) -> bytes:
    body = orjson.dumps(attributes)
    if len(body) > MAX_ATTRIBUTES - _OTHER_ATTRIBUTES:
        cause = f"{len(body):,} bytes are more than Home Assistant records; ask for a longer step"
        raise InputError("step", f"{cause} or a shorter horizon")
    return body
