"""The folder of market data that the bundled models are trained and scored on."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from spotcast.model.data.align import align, read_prices
from spotcast.model.data.markets import PRESETS, Market
from spotcast.model.data.series import DAY, Ints, Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import start_of_day
from spotcast.training.fitting.examples import before

# The markets of Lago et al. (2021), and whose holidays they keep. Their stamps are local time, labelled UTC.
BENCHMARK = {"NP": "NO", "PJM": "US", "BE": "BE", "FR": "FR", "DE": "DE"}
TEST_DAYS = 728


def read_table(
    paths: Sequence[Path], market: Market, covariates: Collection[str] | None = None, step: int | None = None
) -> Table:
    """Parquet tables of interval means, with all their covariates or those named.

    Each table's prices are used up to the start of the next table.
    """
    files = [pq.read_table(path) for path in paths]
    clocks = [file["time"].to_numpy().astype("datetime64[s]").astype(np.int64) for file in files]
    prices, others = [], []
    for path, file, times, following in zip(paths, files, clocks, [*clocks[1:], None], strict=True):
        for name in set(file.column_names) - {"time"}:
            values = file[name].to_numpy().astype(np.float64)
            if name == "price":
                own = slice(None if following is None else times.searchsorted(following[0]))
                prices.append(Series(name, times[own], values[own], str(path), stamps="start"))
            elif covariates is None or name in covariates:
                others.append(Series(name, times, values, str(path), stamps="start"))
    return align(market, prices, others, step or read_prices(market, prices).model_step)


def benchmark(data: Path, name: str) -> tuple[Table, Ints]:
    """A benchmark market and the midnights of its test days."""
    table = read_table([data / "benchmark" / f"{name}.parquet"], Market("UTC", BENCHMARK[name], name))
    return table, table.end - DAY * np.arange(TEST_DAYS, 0, -1)


@dataclass(frozen=True)
class WorldMarket:
    """A row of `world/index.csv`."""

    path: Path
    market: Market
    step: int
    may_train: bool  # False: its terms allow no gradient of a shipped model
    test_from: int | None  # a local midnight

    def table(self, step: int | None = None) -> Table:
        return read_table([self.path], self.market, step=step)

    def before_test(self, step: int | None = None) -> Table:
        return self.table(step) if self.test_from is None else before(self.table(step), self.test_from)


def world(data: Path, folder: str = "world") -> dict[str, WorldMarket]:
    markets = {}
    for row in csv.DictReader((data / folder / "index.csv").read_text("utf-8").splitlines()):
        name, day = row["name"], row["test_from"] and date.fromisoformat(row["test_from"])
        region = PRESETS.get("-".join(name.split("-")[:2]))  # Australia's states keep different holidays
        markets[name] = WorldMarket(
            path=data / folder / f"{name}.parquet",
            market=Market(
                row["timezone"], row["country"], name, subdivision=region.subdivision if region else None
            ),
            step=60 * int(row["step_minutes"]),
            may_train=row["use"] == "train",
            test_from=start_of_day(row["timezone"], day) if day else None,
        )
    return markets
