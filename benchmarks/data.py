"""The market data that SPOTCAST_DATA points to, and the days on which peers are compared."""

import os
from collections.abc import Collection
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

QUARTER_HOUR_ZONES = ("AT", "BE", "CZ", "DE-LU", "DK1", "FR", "NL", "PL")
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


def quarter_hour_sample() -> dict[str, tuple[Table, Ints]]:
    """Each market's table and origins. CN takes every fifth day, so each weekday has its turn."""
    sample, folder = {}, data_folder() / "quarter-hourly"
    for zone in QUARTER_HOUR_ZONES:
        december = midnights(PRESETS[zone].timezone, date(2025, 12, 1), date(2025, 12, 31))
        sample[zone] = read_table([folder / f"{zone}.parquet"], PRESETS[zone]), december
    days = midnights(PRESETS["CN"].timezone, date(2022, 3, 1), date(2023, 6, 30))
    sample["CN"] = read_table([folder / "CN.parquet"], PRESETS["CN"]), days[::5]
    return sample
