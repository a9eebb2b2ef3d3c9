"""Excel workbooks. Each visible sheet with a table counts as a file."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta

import openpyxl

from spotcast.app.files import limits
from spotcast.app.files.tables.layout import NoTableError, find_table
from spotcast.app.files.tables.sheet import Rows, Sheet, cell_text
from spotcast.app.files.words import listing, tidy
from spotcast.model.errors import InputError


def load_workbook(source: str, contents: bytes) -> list[Sheet]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            grids = dict(_grids(source, contents))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(source, f"it is not a readable xlsx workbook: {tidy(str(error))}") from error
    sheets, skipped = [], []
    for title, rows in grids.items():
        try:
            sheets.append(find_table(f"{source} [{title}]" if len(grids) > 1 else source, rows, title))
        except NoTableError:
            skipped += [title] if any(map(any, rows)) else []
    if not sheets:
        raise InputError(source, "no sheet has rows with a date, such as 2025-01-31 13:00, and a number")
    if skipped:
        sheets[0] = replace(sheets[0], remarks=(f"sheets without dated rows, not read: {listing(skipped)}",))
    return sheets


def _grids(source: str, contents: bytes) -> Iterator[tuple[str, Rows]]:
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise InputError(source, "it is a zip archive, not an xlsx workbook; unpack it first")
        limits.check(
            source, sum(part.file_size for part in archive.infolist()), limits.MAX_BYTES, "bytes unpacked"
        )
    workbook = openpyxl.load_workbook(io.BytesIO(contents), read_only=True, data_only=True, keep_links=False)
    cells = 0
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # many writers state them wrongly
            rows = []
            for row in sheet.iter_rows(values_only=True):
                cells += len(row) or 1
                limits.check(source, cells, limits.MAX_CELLS, "cells")
                rows.append([_text(value) for value in row])
            width = max(map(len, rows[:100]), default=0)  # a header's empty cells are not stored
            rows[:100] = [row + [""] * (width - len(row)) for row in rows[:100]]
            yield tidy(sheet.title), rows


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.year <= 1900:  # how Excel stores 24:00
        value = value - datetime(1899, 12, 31)  # noqa: DTZ001
    if isinstance(value, time):
        value = timedelta(
            hours=value.hour, minutes=value.minute, seconds=value.second + value.microsecond / 1e6
        )
    if isinstance(value, timedelta):
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    if isinstance(value, datetime):  # times made by adding 1/24 drift by a few milliseconds
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    return cell_text(value)[: limits.MAX_TEXT]
