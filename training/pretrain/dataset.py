"""The folder of market data that the bundled models are trained and scored on."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from spotcast.model.data.align import align
from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY, Ints, Series
from spotcast.model.data.table import Table

# The markets of Lago et al. (2021), and whose holidays they keep. Their stamps are local time, labelled UTC.
BENCHMARK = {"NP": "NO", "PJM": "US", "BE": "BE", "FR": "FR", "DE": "DE"}
TEST_DAYS = 728


def read_table(paths: Sequence[Path], market: Market, covariates: Collection[str] | None = None) -> Table:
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
    return align(market, prices, others)


def benchmark(data: Path, name: str) -> tuple[Table, Ints]:
    """A benchmark market and the midnights of its test days."""
    table = read_table([data / "benchmark" / f"{name}.parquet"], Market("UTC", BENCHMARK[name], name))
    return table, table.end - DAY * np.arange(TEST_DAYS, 0, -1)
