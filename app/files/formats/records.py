"""Tables at any depth of a JSON or XML document: records, rows, parallel arrays, or values by time."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from spotcast.app.files import limits
from spotcast.app.files.formats.entsoe_document import load_entsoe, parse_document
from spotcast.app.files.options import TIME_ADVICE, ReadOptions
from spotcast.app.files.tables.layout import NoTableError
from spotcast.app.files.tables.numbers import is_number
from spotcast.app.files.tables.sheet import Column, Sheet, cell_text
from spotcast.app.files.times.stamps import has_date, is_count
from spotcast.app.files.times.time_columns import find_time_columns
from spotcast.app.files.vocabulary import NESTED, tidy
from spotcast.model.errors import InputError, listing

Table = dict[str, list[Any]]
Context = dict[str, str]  # the texts of the objects around a table
_DEEPEST = 20
_SUMMARY = 12  # a table with fewer rows, beside a longer one, holds averages or blocks


def load_json(source: str, text: str, options: ReadOptions) -> list[Sheet]:
    limits.check(source, text.count("[") + text.count("{"), limits.MAX_NODES, "objects and arrays")
    limits.check(source, text.count(","), limits.MAX_JSON_VALUES, "values")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(source, f"it is not valid JSON: {error}") from error
    first = document[0] if isinstance(document, list) and document else None
    if isinstance(first, dict) and "utc_offset_seconds" in first:
        if len(document) > 1:
            raise InputError(source, "it holds weather for several places; download one place a file")
        document = first
    about = document if isinstance(document, dict) else {}
    if about.get("error") is True:
        raise InputError(source, f"it is an error reply: {tidy(str(about.get('reason')))}")
    offset = about.get("utc_offset_seconds")
    preamble = () if offset is None else (("utc_offset_seconds",), (cell_text(offset),))
    return [replace(sheet, preamble=preamble) for sheet in _sheets(source, document, options)]


def load_xml(source: str, text: str, options: ReadOptions) -> list[Sheet]:
    document = parse_document(source, text)
    if document.tag.endswith("spreadsheet}Workbook"):
        raise InputError(source, "it is a workbook in Excel 2003's XML; save it as xlsx or CSV")
    if any(document.find("{*}" + name) is not None for name in ("TimeSeries", "Reason")):
        return [load_entsoe(source, document)]
    return _sheets(source, _as_json(document, _DEEPEST), options)


def _as_json(element: Element, depth: int) -> Any:
    if not (len(element) or element.attrib) or not depth:
        return (element.text or "").strip()
    fields: dict[str, list[Any]] = {name: [value] for name, value in element.attrib.items()}
    for child in element:
        fields.setdefault(child.tag, []).append(_as_json(child, depth - 1))
    if text := (element.text or "").strip():
        fields["value"] = [text]
    return {name.rpartition("}")[2]: of if len(of) > 1 else of[0] for name, of in fields.items()}


def _sheets(source: str, document: Any, options: ReadOptions) -> list[Sheet]:
    """Tables with the same columns are one: today's and tomorrow's, or one for each zone."""
    alike: dict[tuple[str, ...], Table] = {}
    cells = 0
    for table, context in _tables(source, document, "", {}, _DEEPEST):
        rows = len(next(iter(table.values())))
        limits.check(source, len(table) + len(context), limits.MAX_COLUMNS, "columns")
        limits.check(source, cells := cells + rows * (len(table) + len(context)), limits.MAX_CELLS, "cells")
        table |= {name: [text] * rows for name, text in context.items() if name not in table}
        whole = alike.setdefault(tuple(sorted(table)), {})
        for name, values in table.items():
            whole.setdefault(name, []).extend(values)
    sheets = [sheet for table in alike.values() if _is_timed(sheet := _sheet(source, table), options)]
    if not sheets:
        fields = listing(list({name: None for table in alike.values() for name in table})) or "nothing"
        raise NoTableError(source, f"found no table of times and values, only {fields}. {TIME_ADVICE}")
    return [sheet for sheet in sheets if len(sheet.lines) >= _SUMMARY] or sheets


def _tables(
    source: str, part: Any, key: str, context: Context, depth: int
) -> Iterator[tuple[Table, Context]]:
    if not depth or not part or key == "daily" or key.endswith("_units"):  # Open-Meteo's
        return
    if isinstance(part, dict) and all(_is_time(at) and _is_cell(of) for at, of in part.items()):
        yield {"time": list(part), key or "value": list(part.values())}, context
    elif isinstance(part, dict):
        own = context | {
            name: text for name, text in part.items() if isinstance(text, str) and _is_label(text)
        }
        if len(columns := _arrays(source, part) or _numbered(part)) > 1:
            yield columns, own
        for name, inner in part.items():
            if not _is_cell(inner):
                listed = own | {"list": name} if isinstance(inner, list) or "list" not in own else own
                named = _with_units(inner, part.get(f"{name}_units"))
                yield from _tables(source, named, name, listed, depth - 1)
    elif all(isinstance(item, list) and item for item in part):
        if isinstance(part[0][0], dict):
            for item in part:
                yield from _tables(source, item, key, context, depth - 1)
        elif len({len(row) for row in part}) == 1:
            yield {f"column {at}": list(of) for at, of in enumerate(zip(*part, strict=True), 1)}, context
    elif all(isinstance(item, dict) for item in part):
        nested = [item for item in part if _holds_a_list(item, depth)]
        nested = [] if all(map(_lists_only_details, nested)) else nested
        if len(nested) < len(part) and (columns := _records(source, part)):
            yield columns, context
        for item in nested:
            yield from _tables(source, item, key, context, depth - 1)


def _is_cell(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _is_label(text: str) -> bool:
    return not is_number(text) or has_date(text)


def _is_time(cell: Any) -> bool:
    return has_date(text := cell_text(cell)) or is_count(text)


def _holds_a_list(record: dict[str, Any], depth: int) -> bool:
    return depth > 0 and any(
        (isinstance(of, list) and bool(of) and (len(of) >= _SUMMARY or not _is_cell(of[0])))
        or (isinstance(of, dict) and _holds_a_list(of, depth - 1))
        for of in record.values()
    )


def _lists_only_details(record: dict[str, Any]) -> bool:
    """A record with a time and a number of its own may list a few things that have no time, such as fees."""
    own = [cell_text(of) for _, of in _fields(record, (), 0)]
    lists = [of for of in record.values() if isinstance(of, list)]
    return (
        any(map(_is_time, own))
        and any(is_number(cell) and not _is_time(cell) for cell in own)
        and 0 < max(map(len, lists), default=0) < _SUMMARY
        and all(isinstance(of, dict) and not any(map(_is_time, of.values())) for of in chain(*lists))
    )


def _numbered(part: dict[str, Any]) -> Table:
    """As pandas writes a frame by default: each column is an object whose keys number the rows."""
    first = next(iter(part.values()))
    if not isinstance(first, dict) or not first or not all(k.isdecimal() and not _is_time(k) for k in first):
        return {}
    alike = {name: of for name, of in part.items() if isinstance(of, dict) and of.keys() == first.keys()}
    return {name: [of[key] for key in first] for name, of in alike.items()}


def _with_units(part: Any, units: Any) -> Any:
    if not (isinstance(part, dict) and isinstance(units, dict)):
        return part
    return {
        f"{name} ({units[name]})" if name in units and name != "time" else name: of
        for name, of in part.items()
    }


def _arrays(source: str, part: dict[str, Any]) -> Table:
    """Parallel arrays. Energy-Charts says beside them what they hold."""
    names = {"forecast_values": f"{part.get('production_type')} {part.get('forecast_type')} forecast"}
    names |= {"price": f"price ({part['unit']})"} if "unit" in part else {}
    found = {
        names.get(name, name): values
        for name, values in part.items()
        if isinstance(values, list) and values and _is_cell(values[0])
    }
    lengths = sorted({len(values) for values in found.values()})
    if len(lengths) < 2:
        return found
    if any(_is_time(values[0]) for values in found.values()) and not _holds_records(part):
        raise InputError(source, f"its arrays differ in length, from {lengths[0]} to {lengths[-1]} values")
    return {}


def _holds_records(part: dict[str, Any]) -> bool:
    return any(isinstance(of, list) and of and isinstance(of[0], dict) for of in part.values())


def _records(source: str, records: list[dict[str, Any]]) -> Table:
    """A field of an inner object goes by its own name, unless another has that too."""
    table: dict[tuple[str, ...], list[Any]] = {}
    for row, record in enumerate(records):
        for path, value in _fields(record, (), 3):
            if path not in table:
                limits.check(source, len(table) + 1, limits.MAX_COLUMNS, "columns")
                limits.check(source, (len(table) + 1) * len(records), limits.MAX_CELLS, "cells")
                table[path] = [None] * len(records)
            table[path][row] = value
    leaves = ["value", *(path[-1] for path in table)]
    return {path[-1] if leaves.count(path[-1]) == 1 else " ".join(path): of for path, of in table.items()}


def _fields(
    record: dict[str, Any], path: tuple[str, ...], depth: int
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _fields(value, (*path, name), depth - 1)
        elif isinstance(value, list) and len(value) < _SUMMARY and depth:
            for at, item in enumerate(item for item in value if isinstance(item, dict)):
                label = next((of for of in item.values() if isinstance(of, str) and _is_label(of)), at + 1)
                yield from (((f"{label} {of[-1]} {NESTED}",), cell) for of, cell in _fields(item, (), 0))
        elif _is_cell(value):
            yield (*path, name), value


def _sheet(source: str, table: Table) -> Sheet:
    columns = [
        Column(tidy(name), np.array(list(map(cell_text, of)), dtype=object)) for name, of in table.items()
    ]
    return Sheet(source, columns, np.arange(1, len(columns[0].cells) + 1))


def _is_timed(sheet: Sheet, options: ReadOptions) -> bool:
    """A date that is the same in every row, and has no time beside it, is only that of the document."""
    found = find_time_columns(sheet, options)
    varies = any(len(set(column.texts())) > 1 for column in found.dated) or len(sheet.lines) == 1
    return bool(found.dated and (varies or found.clocks or found.periods))
