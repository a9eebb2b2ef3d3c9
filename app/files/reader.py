"""From files to the series that alignment takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from model.clock import to_utc
from model.errors import InputError
from model.markets import Market, find_market
from model.series import Series


@dataclass(frozen=True)
class Reading:
    market: Market
    prices: list[Series]
    covariates: list[Series]
    notes: list[str]


def read_files(
    paths: Sequence[Path],
    *,
    market: str | None = None,
    timezone: str | None = None,
    country: str | None = None,
    covariates: str | None = None,
    price_column: str | None = None,
    date_order: str | None = None,
    stamps: str | None = None,
) -> Reading:
    reading = Reading(find_market(market, timezone, country), [], [], [])
    wanted = None if covariates is None else set(covariates.split(",")) - {"", "none"}
    for path in paths:
        parquet = Path(path).suffix == ".parquet"
        table = pyarrow.parquet.ParquetFile(path).read() if parquet else pyarrow.csv.read_csv(path)
        zone = table["time"].type.tz
        times = table["time"].cast(pa.timestamp("s", zone)).cast(pa.int64()).to_numpy()
        if zone is None:
            times = to_utc(reading.market.timezone, times, str(path))
        for name in table.drop_columns("time").column_names:
            series = Series(name, times, table[name].cast(pa.float64()).to_numpy(), str(path), stamps="start")
            if name == (price_column or "price"):
                reading.prices.append(Series("price", times, series.values, str(path), stamps="start"))
            elif wanted is None or name in wanted:
                reading.covariates.append(series)
    if missing := (wanted or set()) - {series.name for series in reading.covariates}:
        raise InputError("--covariates", f"no column is named {', '.join(sorted(missing))}")
    return reading
