"""Excel workbooks, xlsx and xls. Each visible sheet with a table counts as a file."""

import io
import re
import struct
from contextlib import suppress
from functools import partial
from itertools import islice
from xml.parsers import expat

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from spotcast.app.files import limits
from spotcast.app.files.options import ReadOptions
from spotcast.app.files.tables.layout import find_table, tables_among
from spotcast.app.files.tables.sheet import Sheet
from spotcast.app.files.vocabulary import tidy
from spotcast.model.errors import InputError

# Each pattern starts with plain characters, which `re` finds much faster than a class such as \s.
_TAG = rb"<(?:[^\s<>:]++:)?+%s(?=[\s/>])"
_CLOSED = rb'(?: [\w:]++="[^"]*+")*+ ?/>|(?s:.*)</(?:\w+:)?%s>'  # what follows such a tag's name
# A DOCTYPE, or a comment, CDATA or an instruction that holds what looks like a tag.
_HIDING = rb"<(?:!(?!--[^<]*?-->|\[CDATA\[[^<]*?\]\]>)|\?(?![^<]*?\?>))"
# Quicker than `_TAG`, but they also match some text, so they serve only where too many do no harm.
_CELL, _ROW, _TEXT = (rb"%s(?<=[<:]%s)(?=[\s/>])" % (tag, tag) for tag in (b"c", b"row", b"si"))
_WITHOUT_PLACE = rb'(?!(?: \w++="[\w.:]*+"){0,20}? r=)'
_PLACE = rb"""r(?<!\wr)\s*=\s*["']"""  # a row's number, or a cell's column and row
# Places beyond Z299999, and beyond ZZ9999. A sheet that stays within either is below the limit.
_FAR = [rb'r(?!="%s")(?<!\wr)\s*=' % near for near in (rb"[A-Z]?+[12]?\d{1,5}", rb"[A-Z]{0,2}+\d{1,4}")]
# A cell that refers to a shared text, with the text's number if that is plainly written.
_SHARED = rb"""t(?<!\wt)\s*=\s*["']s["'](?:[^<>]{0,40}+>\s*<(?:\w+:)?v>(\d{1,9})</[\w:]+>\s*</)?"""
# An xls is a run of records: a type, a size, and then in those of values a row and a column.
_XLS_SHEET, _XLS_END = b"\x09\x08\x10\x00\x00\x06\x10\x00", 0x000A
_XLS_VALUES = {0x0006, 0x00BD, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}


def load_workbook(
    source: str, contents: bytes, options: ReadOptions, budget: limits.Budget, xlsx_parts: list[bytes]
) -> list[Sheet]:
    # The library lays out every cell up to the farthest, so two cells could take gigabytes.
    if xlsx_parts:
        limits.check(source, max(map(_xlsx_extent, xlsx_parts)), limits.MAX_CELLS, "cells")
        limits.check(source, _copied_text(xlsx_parts), 2 * limits.MAX_BYTES, "bytes of text")
    else:
        limits.check(source, sum(map(_xls_extent, contents.split(_XLS_SHEET)[1:])), limits.MAX_CELLS, "cells")

    def load(name: str) -> list[Sheet]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if not sheet.end:
            return []
        budget.spend(source, "cells", (sheet.end[0] + 1) * (sheet.end[1] + 1))
        own = f"{source} [{tidy(name)}]" if len(workbook.sheet_names) > 1 else source
        return [find_table(own, sheet.to_python(skip_empty_area=False), options, tidy(name))]

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(contents))
        shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        names = [about.name for about in workbook.sheets_metadata if (about.typ, about.visible) == shown]
        return tables_among(source, ((tidy(name), partial(load, name)) for name in names))
    except CalamineError as error:
        raise InputError(source, f"it is not a readable xlsx or xls workbook: {tidy(str(error))}") from error


def _xlsx_extent(xml: bytes) -> int:
    """The cells up to the farthest, or 0 for a usual sheet, whose places are not worth reading one by one."""
    # A cell or a row that does not say where it stands follows the one before.
    width, height = 0, _unplaced(_ROW, xml)
    if _unplaced(_CELL, xml, most=1):
        width = max(_unplaced(_CELL, row) for row in _split(b"row", xml) or [xml])
    if not (width or height or all(re.search(far, xml) for far in _FAR)):
        return 0
    columns = (found[1].upper().rjust(7, b"@") for found in re.finditer(_PLACE + rb"([A-Za-z]{1,7})", xml))
    letters = reversed(max(columns, default=b""))
    width += sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters))
    rows = (int(found[1]) for found in re.finditer(_PLACE + rb"[A-Za-z]*0*(\d{1,10})", xml))
    return width * (height + max(rows, default=0))


def _unplaced(tag: bytes, xml: bytes, most: int = limits.MAX_CELLS + 1) -> int:
    return sum(1 for _ in islice(re.finditer(tag + _WITHOUT_PLACE, xml), most))


def _copied_text(parts: list[bytes]) -> int:
    """The library copies a shared text into every cell that refers to it."""
    tables = [texts for xml in parts if re.search(_TEXT, xml) and (texts := _split(b"si", xml))]
    lengths = [len(text) for texts in tables for text in texts] or [0]
    longest, total = max(lengths), 0
    for xml in parts:
        most = longest * sum(1 for _ in re.finditer(_SHARED, xml))
        if most > limits.MAX_BYTES and len(tables) == 1 and _is_plain(xml):  # a long note is seldom copied
            numbers = (found[1] for found in re.finditer(_SHARED, xml))
            most = sum(lengths[min(int(at), len(lengths) - 1)] if at else longest for at in numbers)
        total += most
    return total


def _split(tag: bytes, xml: bytes) -> list[bytes]:
    """What follows each such tag. The whole is one piece if these may not be the elements' true starts."""
    pieces = re.split(_TAG % tag, xml, maxsplit=limits.MAX_NODES)[1:]
    are_whole = all(map(re.compile(_CLOSED % tag).match, pieces))
    return [xml] if pieces and not (are_whole and _is_plain(xml)) else pieces


def _is_plain(xml: bytes) -> bool:
    """Whether all that looks like a tag is one."""
    with suppress(expat.ExpatError, LookupError, ValueError):  # the last two are of an unknown encoding
        return not re.search(_HIDING, xml) and bool(expat.ParserCreate().Parse(xml, True))
    return False


def _xls_extent(sheet: bytes) -> int:
    """`sheet` follows `_XLS_SHEET`, whose record has 12 more bytes."""
    height, width, at, kind = 0, 0, 12, 0
    while at + 8 <= len(sheet) and kind != _XLS_END:
        kind, size, row, column = struct.unpack_from("<4H", sheet, at)
        if kind in _XLS_VALUES and size >= 8:
            height, width = max(height, row + 1), max(width, column + 1)
        at += 4 + size
    return height * width
