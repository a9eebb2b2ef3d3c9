"""The groups of options that the doors share. `Output`, the last of them, is in `dispatch`."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, DirectoryPath, Field, field_validator

from spotcast.model.limits import MAX_NAME
from spotcast.model.options import FeedChecks, Flag, Keywords, option


def _horizon(given: object) -> int | str:
    text = str(given)
    if re.fullmatch(r"-?[0-9]{1,9}", text):
        return int(text)
    if text[:1] not in ("P", "p") or len(text) > MAX_NAME:
        raise ValueError("expected a whole number of steps, like 24, or an ISO 8601 duration, like P1D")
    return text


Text = Annotated[str, Field(max_length=MAX_NAME)]
LongText = Annotated[str, Field(max_length=5000)]  # a path, or a list of names
Horizon = Annotated[int | str, BeforeValidator(_horizon)]


class ForecastOptions(Keywords):
    horizon: Horizon = option(
        24,
        "A number of steps of the answer, or a duration such as PT36H. P1D is a local day. The bundled "
        "models reach 8 days.",
        Flag("STEPS|DURATION"),
    )
    origin: Text | None = option(
        None,
        "Where the forecast starts: a time such as 2025-03-29T13:00, on the market's clock unless it has an "
        "offset, or `tomorrow` for the next local midnight. By default, right after the last price.",
        Flag("TIME"),
    )
    model: LongText | None = option(
        None,
        "The folder of a bundle to use instead of the bundled model. The service also takes a name or an id "
        "from GET /models, and by default uses a folder that is named as the market.",
        Flag("DIR"),
    )
    feed_checks: FeedChecks = True


class RecordOptions(Keywords):
    record: str | None = option(None, "A database to keep it in. By default SPOTCAST_RECORD.", Flag("URL"))
    id: LongText | None = option(None, "The name under which the record keeps a lone series.")


class LimitOptions(Keywords):
    floor: float | None = option(
        None, "The market's lowest price, in the prices' unit. By default the preset's, or the history's."
    )
    cap: float | None = option(None, "Its highest price. No quantile, mean or scenario lies beyond either.")


class MarketOptions(Keywords):
    market: Text | None = option(
        None, "A preset such as DE-LU. It gives the clock and holidays, and picks among zones' prices."
    )
    timezone: Text | None = option(None, "Any other market's IANA zone, such as America/New_York.")
    country: Text | None = option(None, "An ISO 3166 code, for holidays, with `timezone`.")


class FileOptions(LimitOptions, MarketOptions):
    """As text. Python also passes the readers lists and mappings under these names."""

    panel = "Reading files"

    covariates: LongText | None = option(
        None, "Columns to use, such as `load,wind=north.csv`, or `none`. By default, those known ahead."
    )
    price_column: LongText | None = option(
        None, "The column, node or sheet to forecast, where files hold several; separate two with a comma."
    )
    price_unit: Text | None = option(None, "Such as EUR/MWh, where the files do not state it.")
    id_column: LongText | None = option(
        None, "The column that says which series a row is of. By default `id` or `unique_id`."
    )
    time_column: LongText | None = option(
        None, "The column or columns of time, such as `Date,Block`, where they are not recognised."
    )
    time_format: LongText | None = option(
        None, "Their form for `strptime`, such as `%Y%m%d:%H%M`, with a space between columns."
    )
    clock: LongText | None = option(
        None,
        "Of times without an offset: `local`, `UTC` or `UTC-5`. For one file, write `weather.csv=UTC`.",
        Flag("local|ZONE"),
    )
    date_order: LongText | None = option(None, "How to read 01/02/2025: `dmy`, `mdy` or `ymd`.")
    stamps: LongText | None = option(
        None,
        "Whether a time marks the start or the end of its interval, in files that do not say.",
        Flag("start|end"),
    )
    decimal: LongText | None = option(None, "The decimal mark, `point` or `comma`, for numbers like 2.790.")
    encoding: LongText | None = option(
        None, "Such as `cp932` or `cp1250`, for text that is not UTF-8, UTF-16, Windows-1252 or GBK."
    )


class SeriesOptions(Keywords):
    panel = "Many series"

    all_series: bool = option(False, "Take every node's rows or column, not just one.")


class FleetOptions(SeriesOptions):
    jobs: int | None = option(None, "Processes. By default, up to one a core.")
    progress: bool = option(True, "Show a bar, in a terminal or a notebook.")
    cluster: str | None = option(None, "A Dask scheduler, such as tcp://10.0.0.5:8786.", Flag("ADDRESS"))

    @field_validator("jobs")
    @classmethod
    def _some_processes(cls, jobs: int) -> int:
        if jobs < 1 and jobs != -1:  # to joblib, -1 is one a core
            raise ValueError(f"expected a number of processes from 1 up, found {jobs}")
        return jobs


class ServeOptions(Keywords):
    """Those of the service's settings that are flags too."""

    host: str = option("127.0.0.1", "Address to listen on.")
    port: int = option(8000, "Port to listen on.", ge=0, le=65535)
    workers: int = option(1, "Processes, one core each.", ge=1)
    models: DirectoryPath | None = option(None, "A folder of more bundles to serve.", Flag("DIR"))
    device: Literal["auto", "cuda", "cpu"] = option("auto", "`auto` takes CUDA if it works.")
    # The URL may hold a password.
    record: str | None = option(None, "A database for forecasts.", Flag("URL"), repr=False)

    @field_validator("models")
    @classmethod
    def _readable(cls, folder: Path | None) -> Path | None:
        """Otherwise every market would get the bundled model, and no caller would be told."""
        if folder and not os.access(folder, os.R_OK | os.X_OK):
            raise ValueError("this user may not read the folder")
        return folder
