"""The market data that SPOTCAST_DATA points to, and the days on which peers are compared."""

import os
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import Ints
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights
from spotcast.model.errors import InputError
from spotcast.training.pretrain.dataset import read_table

_WEATHER_ZONES = ("AT", "BE", "CH", "CZ", "DE-LU", "DK1", "FR", "NL", "PL")
GRID = ("load", "wind", "solar")
WEATHER = ("temperature", "humidity", "wind_speed", "cloud_cover")


def data_folder() -> Path:
    if not (folder := os.environ.get("SPOTCAST_DATA")):
        raise InputError("SPOTCAST_DATA", "is not set; point it at the folder of market data")
    return Path(folder)


def seconds(stamps: NDArray[np.datetime64]) -> Ints:
    return stamps.astype("datetime64[s]").astype(np.int64)


def germany_2025(covariates: Collection[str]) -> tuple[Table, Ints]:
    table = read_table([data_folder() / "hourly" / "DE-LU.parquet"], PRESETS["DE-LU"], covariates)
    return table, midnights(table.market.timezone, date(2025, 1, 1), date(2025, 12, 31))


def with_region(table: Table) -> Table:
    """With the wind speed and cloud cover of each other zone that has weather."""
    rows = dict(zip(table.names, table.covariates, strict=True))
    for zone in (zone for zone in _WEATHER_ZONES if zone != table.market.name):
        other = read_table(
            [data_folder() / "hourly" / f"{zone}.parquet"], PRESETS[zone], ("wind_speed", "cloud_cover")
        )
        window = other.unfilled(table.start, 0, len(table.prices))
        rows |= {f"{name}_{zone}": row for name, row in zip(window.names, window.covariates, strict=True)}
    names = tuple(sorted(rows))
    return replace(table, names=names, covariates=np.array([rows[name] for name in names]))
