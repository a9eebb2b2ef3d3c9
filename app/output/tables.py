"""Aligned data as CSV, and the results of many series as one file."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import orjson

from spotcast.app.fleet import FleetResult
from spotcast.model.data.series import Floats
from spotcast.model.data.table import Table
from spotcast.model.errors import InputError

Result = TypeVar("Result")

_FORMULA = re.compile(r"(?!-?[\d.]+$)(\s*[-+=@]|[\t\r])")  # as a spreadsheet would take it


def table_csv(table: Table) -> bytes:
    """The file readers make covariates' names of letters and digits, so none can be a formula."""
    times = np.arange(table.start, table.end, table.step).astype("datetime64[s]")
    stamps = np.datetime_as_string(times, timezone="UTC").tolist()
    rows = zip(stamps, *map(_texts, (table.prices, *table.covariates)), strict=True)
    return "".join(",".join(row) + "\n" for row in (["time", "price", *table.names], *rows)).encode()


def fleet_csv(files: Mapping[Any, bytes]) -> bytes:
    """Each series' CSV below the last, with `id` first. A column that a series lacks stays empty."""
    readers = {name: csv.DictReader(file.decode().splitlines()) for name, file in files.items()}
    header: Sequence[str] = ["id", *dict.fromkeys(c for r in readers.values() for c in r.fieldnames or ())]
    text = io.StringIO()
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    for name, rows in readers.items():
        cell = not_a_formula(str(name))
        writer.writerows(row | {"id": cell} for row in rows)
    return text.getvalue().encode()


def fleet_json(fleet: FleetResult[str, Result], to_json: Callable[[Result], bytes]) -> bytes:
    """Each series' JSON, or its error, under its id."""

    def entry(found: Result | InputError) -> object:
        if isinstance(found, InputError):
            return {"error": {"detail": [{"field": found.field, "message": found.cause}]}}
        return orjson.Fragment(to_json(found))

    return orjson.dumps({name: entry(found) for name, found in fleet.outcomes.items()})


def not_a_formula(text: str) -> str:
    """Text that a spreadsheet would run gets a leading apostrophe."""
    return "'" * bool(_FORMULA.match(text)) + text


def _texts(values: Floats) -> Iterable[str]:
    return [f"{value:.15g}" if value == value else "" for value in values.tolist()]
