"""What publishers leave unsaid. To teach the readers another, add it to publishers.toml."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from importlib.resources import files

import msgspec
import numpy as np

from spotcast.app.files.tables.numbers import read_numbers
from spotcast.app.files.tables.sheet import Column, Sheet
from spotcast.app.files.vocabulary import tidy
from spotcast.model.data.kinds import words
from spotcast.model.data.series import Stamps
from spotcast.model.data.time import Zone


@dataclass(frozen=True)
class Publisher:
    name: str
    # Each must match a line of `_outline`: a header or title without spaces, or "=" and a cell of row one.
    signs: tuple[str, ...]
    unless: str | None = None
    clock: Zone | None = None
    stamps: Stamps | None = None
    superseded: tuple[str, str] | None = None  # a header, and the cell that marks a row as void
    real_time: bool = False  # its prices are
    holds: bool = False  # a value lasts until the next row changes it
    instants: bool = False  # its values are; but sums and peaks are of the interval that ends at the stamp
    names: dict[str, str] = field(default_factory=dict)  # headers too short to mean anything elsewhere


_TABLE = tomllib.loads(files(__package__).joinpath("publishers.toml").read_text("utf-8"))
PUBLISHERS = msgspec.convert(_TABLE["publisher"], list[Publisher])
HEADERS: dict[str, list[str]] = _TABLE["headers"]  # of files that have a code where the header would be
UNKNOWN = Publisher("", ())


def find_publisher(sheet: Sheet) -> Publisher:
    outline = _outline(sheet)

    def shows(sign: str | None) -> bool:
        return bool(sign and re.search(f"(?m)^({sign})$", outline))

    return next((p for p in PUBLISHERS if all(map(shows, p.signs)) and not shows(p.unless)), UNKNOWN)


def current_rows(sheet: Sheet, publisher: Publisher) -> Sheet:
    header, void = publisher.superseded or (None, None)
    for column in sheet.columns:
        if words(column.header) == header:
            return sheet.take(np.array([cell.strip().lower() != void for cell in column.texts()]))
    return sheet


def with_wind_speeds(sheet: Sheet) -> Sheet:
    """Weather models give the wind as its parts towards the east and the north, such as u100 and v100."""
    named = {column.header: column for column in sheet.columns}
    for height in (10, 100):
        if (east := named.get(f"u{height}")) and (north := named.get(f"v{height}")):
            speeds = np.hypot(read_numbers(sheet, east), read_numbers(sheet, north))
            sheet = replace(sheet, columns=[*sheet.columns, Column(f"wind_speed_{height}m", speeds)])
    return sheet


def _outline(sheet: Sheet) -> str:
    names = [*(column.header for column in sheet.columns), *(cell for row in sheet.preamble for cell in row)]
    cells = [cell for column in sheet.columns for cell in column.texts(slice(1))]
    return "\n".join([*(words(name).replace(" ", "") for name in names), *("=" + tidy(c) for c in cells)])
