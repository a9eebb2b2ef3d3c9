"""A schedule in the user's own money."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spotcast.app.dispatch.schedule import Schedule
from spotcast.app.dispatch.units import check_surcharge
from spotcast.model.data.series import Floats
from spotcast.model.features import QUANTILES
from spotcast.model.query import Forecast

LEVELS = [*map(str, QUANTILES), "mean"]  # the columns of a forecast


@dataclass(frozen=True)
class Tariff:
    forecast: Forecast  # with surcharge and tax
    known: NDArray[np.bool_]
    buy: Floats  # the price to plan on, with surcharge and tax
    sell: Floats  # the same without them


def to_tariff(
    schedule: Schedule, factor: float, unit: str | None, surcharge: float, tax: float, level: str
) -> Tariff:
    check_surcharge(surcharge, unit)
    spot, column = schedule.forecast.values * factor, LEVELS.index(level)
    retail = (spot + surcharge) * (1 + tax)
    forecast = replace(schedule.forecast, values=retail, unit=unit)
    return Tariff(forecast, schedule.known, retail[:, column], spot[:, column])
