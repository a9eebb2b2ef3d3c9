"""The market data that SPOTCAST_DATA points to, and the days on which peers are compared."""

import os
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from model.align import align
from model.clock import midnights
from model.errors import InputError
from model.markets import PRESETS, Market
from model.series import Ints, Series
from model.table import Table

QUARTER_HOUR_ZONES = ("AT", "BE", "CZ", "DE-LU", "DK1", "FR", "NL", "PL")


def data_folder() -> Path:
    if not (folder := os.environ.get("SPOTCAST_DATA")):
        raise InputError("SPOTCAST_DATA", "is not set; point it at the folder of market data")
    return Path(folder)


def read_table(name: str, market: Market, covariates: tuple[str, ...] = ()) -> Table:
    """A table such as `hourly/DE-LU`, with only the covariates named."""
    columns = pq.read_table(data_folder() / f"{name}.parquet")
    times = seconds(columns["time"].to_numpy())
    # Every value in these tables is the mean over its interval, weather included.
    price, *others = (
        Series(column, times, columns[column].to_numpy().astype(np.float64), name, stamps="start")
        for column in ("price", *covariates)
    )
    return align(market, [price], others)


def seconds(stamps: NDArray[np.datetime64]) -> Ints:
    return stamps.astype("datetime64[s]").astype(np.int64)


def quarter_hour_sample() -> dict[str, tuple[Table, Ints]]:
    """Each market's table and origins. The zones start on different days, so that every day is covered."""
    sample = {}
    for index, zone in enumerate(QUARTER_HOUR_ZONES):
        december = midnights(PRESETS[zone].timezone, date(2025, 12, 1), date(2025, 12, 31))
        sample[zone] = read_table(f"quarter-hourly/{zone}", PRESETS[zone]), december[index % 3 :: 3]
    days = midnights(PRESETS["CN"].timezone, date(2022, 3, 1), date(2023, 6, 30))
    sample["CN"] = read_table("quarter-hourly/CN", PRESETS["CN"], ("load",)), days[::9]
    return sample
