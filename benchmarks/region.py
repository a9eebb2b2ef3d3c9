"""What the region's weather and load are worth to a live market: `python -m benchmarks.region`.

The covariates are built by the live path's own code. The weather is one point a country, for nine zones,
and probably a reanalysis: it lacks the other neighbours and the sea, and is truer than a forecast. Only
NL and PL have radiation.
"""

from collections.abc import Collection
from datetime import date
from functools import cache
from typing import Annotated

import numpy as np
import pyarrow.parquet as pq
import typer

from benchmarks.data import data_folder, seconds
from benchmarks.tables import Rows, mean_error, print_table
from spotcast.app.zones import OWN_WEATHER, ZONES, Zone
from spotcast.model.availability import replay
from spotcast.model.bundle import bundled
from spotcast.model.data.align import align
from spotcast.model.data.series import Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights
from spotcast.model.distribution import MEDIAN
from spotcast.model.forecaster import Forecaster
from spotcast.training.evaluation.metrics import outcomes

MARKETS = ("DE-LU", "NL", "FR", "DK1", "PL")


@cache
def _columns(zone: str) -> list[Series]:
    if not (path := data_folder() / "hourly" / f"{zone}.parquet").exists():
        return []
    file = pq.read_table(path)
    times = seconds(file["time"].to_numpy())
    return [
        Series(name, times, file[name].to_numpy().astype(np.float64), str(path), stamps="start")
        for name in file.column_names
        if name != "time"
    ]


def _read(zone: Zone, names: Collection[str]) -> list[Series]:
    return [series for series in _columns(zone.name) if series.name in names]


def table_of(zone: Zone, neighbours: bool, load: bool) -> Table:
    weather = [(of, _read(of, OWN_WEATHER)) for of in zone.weather_zones if neighbours or of is zone]
    loads = [(of, _read(of, ["load"])) for of in zone.load_zones if load]
    given = [(of.name, series) for of, found in weather + loads for series in found]
    return align(zone.market, _read(zone, ["price"]), zone.covariates(given))


def error(forecaster: Forecaster, table: Table, year: int, every: int) -> float:
    """The weather begins with 2024, so that year is scored once it fills the history."""
    first = max(date(year, 1, 1), date(2024, 4, 1))
    days = midnights(table.market.timezone, first, date(year, 12, 31))[::every]
    return mean_error(outcomes(table, days, 24), replay(forecaster, table, days, 24)[..., MEDIAN])


def rows(year: int, every: int) -> Rows:
    forecaster = Forecaster(bundled())
    yield ["covariates", *MARKETS, "geometric mean"]
    for label, neighbours, load in (
        ("the zone's own weather", False, False),
        ("and its neighbours' weather", True, False),
        ("and the load forecasts", True, True),
    ):
        found = [error(forecaster, table_of(ZONES[name], neighbours, load), year, every) for name in MARKETS]
        yield [label, *found, float(np.exp(np.log(found).mean()))]


def main(
    year: Annotated[int, typer.Option(min=2024, max=2025, help="Choose on 2024; report on 2025.")] = 2025,
    every: Annotated[int, typer.Option(min=1, help="Score every so many days.")] = 1,
) -> None:
    """The MAE in EUR/MWh of each day's 24 hours, forecast from its midnight."""
    print_table(rows(year, every))


if __name__ == "__main__":
    typer.run(main)
