"""JSON tables: parallel arrays, as Open-Meteo and Energy-Charts send, or a list of records."""

import json
from typing import Any

import numpy as np

from spotcast.app.files import limits
from spotcast.app.files.tables.sheet import Column, Sheet, cell_text
from spotcast.app.files.words import tidy
from spotcast.model.errors import InputError

Table = dict[str, list[Any]]


def load_json(source: str, text: str) -> list[Sheet]:
    limits.check(source, text.count(",") + text.count("[") + text.count("{"), limits.MAX_CELLS, "cells")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(source, f"it is not valid JSON: {error}") from error
    if isinstance(document, list):
        if any(isinstance(item, dict) and "utc_offset_seconds" in item for item in document):
            if len(document) > 1:
                raise InputError(source, "it holds weather for several places; download one place a file")
            document = document[0]
        else:
            document = {"data": document}
    if document.get("error") is True:
        raise InputError(source, f"it is an error reply: {tidy(str(document.get('reason')))}")

    tables = [_arrays(document, _energy_charts_names(document))]
    for key, part in document.items():
        if isinstance(part, dict) and key != "daily":
            units = document.get(f"{key}_units")
            units = units if isinstance(units, dict) else {}
            tables.append(
                _arrays(part, {name: f"{name} ({unit})" for name, unit in units.items() if name != "time"})
            )
        elif isinstance(part, list) and part and all(isinstance(item, dict) for item in part):
            tables.append(_records(source, part))
    offset = document.get("utc_offset_seconds")
    preamble = () if offset is None else (("utc_offset_seconds",), (cell_text(offset),))
    sheets = [_sheet(source, table, preamble) for table in tables if len(table) > 1]
    if not sheets:
        raise InputError(
            source, "found no table in it: expected arrays of times and values, or a list of records"
        )
    return sheets


def _energy_charts_names(document: dict[str, Any]) -> dict[str, str]:
    forecast = f"{document.get('production_type')} {document.get('forecast_type')} forecast"
    return {"forecast_values": forecast} | (
        {"price": f"price ({document['unit']})"} if "unit" in document else {}
    )


def _arrays(part: dict[str, Any], names: dict[str, str]) -> Table:
    return {
        names.get(key, key): values
        for key, values in part.items()
        if isinstance(values, list) and values and not isinstance(values[0], dict | list)
    }


def _records(source: str, records: list[dict[str, Any]]) -> Table:
    flat = [
        record | inner if isinstance(inner := record.get("values"), dict) else record for record in records
    ]
    names = dict.fromkeys(
        name for record in flat for name, value in record.items() if not isinstance(value, dict | list)
    )
    limits.check(source, len(names) * len(flat), limits.MAX_CELLS, "cells")
    return {name: [record.get(name) for record in flat] for name in names}


def _sheet(source: str, table: Table, preamble: tuple[tuple[str, ...], ...]) -> Sheet:
    limits.check(source, len(table), limits.MAX_COLUMNS, "columns")
    lengths = sorted({len(values) for values in table.values()})
    if len(lengths) > 1:
        raise InputError(source, f"its arrays differ in length, from {lengths[0]} to {lengths[-1]} values")
    columns = [
        Column(tidy(name), np.array(list(map(cell_text, values)), dtype=object))
        for name, values in table.items()
    ]
    return Sheet(source, columns, np.arange(1, lengths[0] + 1), preamble)
