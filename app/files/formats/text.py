"""Tables as text: CSV and its relatives, and HTML, which Nord Pool and others deliver under the name .xls."""

import csv
import io
import re
from dataclasses import replace
from functools import lru_cache, partial
from html.parser import HTMLParser
from itertools import islice

from spotcast.app.files import limits
from spotcast.app.files.options import ReadOptions
from spotcast.app.files.tables.layout import NoTableError, find_table, tables_among
from spotcast.app.files.tables.numbers import sample
from spotcast.app.files.tables.sheet import Rows, Sheet
from spotcast.app.files.times.stamps import DOTTED_DATE
from spotcast.model.errors import InputError

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{10}")  # or Unix time
_ENDLESS_LINE = re.compile(r"(?m)^[^\r\n]{2000000}")
_MANY, _HEAD = 2_000_000, 10_000  # cells from which on memory matters more than time; rows


def load_delimited(source: str, text: str, options: ReadOptions) -> Sheet:
    if "\0" in text or _ENDLESS_LINE.search(text):
        raise NoTableError(source, "it is not CSV, TSV, xlsx, xls, zip, Parquet, JSON or XML")
    separator = _separator(text)
    lines = max(text.count("\n"), text.count("\r"))
    limits.check(source, cells := text.count(separator) + lines, limits.MAX_CELLS, "cells")
    limits.check(source, lines, limits.MAX_ROWS, "rows")
    stream = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8")  # smaller than a StringIO
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    try:
        # Lists would keep the garbage collector busy.
        rows = list(map(tuple, islice(reader, _HEAD if cells > _MANY else None)))
        if cells > _MANY:
            find_table(source, rows, options)  # what is no table is refused before it fills the memory
            shared = lru_cache(2**16)(str)  # equal cells are held once
            rows += (tuple(map(shared, row)) for row in reader)
    except csv.Error as error:
        raise InputError(source, f"line {reader.line_num}: {error}. Is a quote left open?") from error
    if reader.line_num > len(rows):  # some cell runs over several lines
        for line, row in enumerate(rows, 1):
            if any(re.search(rf"\n.*\d\"?[{separator}]", cell) for cell in row):
                raise InputError(source, f"line {line}: a quote is left open, and swallows the rows below")
    sheet = find_table(source, rows, options)
    firsts = [cell for column in sheet.columns for cell in sample(column, 1)]
    continental = separator == ";" or (separator == "\t" and any(map(DOTTED_DATE.match, firsts)))
    return replace(sheet, decimal="," if continental else ".", iso_dates=any(map(_ISO_DATE.match, firsts)))


def _separator(text: str) -> str:
    """Commas also stand in numbers and dates, so a tab or semicolon in most rows of data beats them."""
    lines = [
        re.sub(r'"[^"]*"', "", line) for line in text[:100_000].splitlines()[:200] if re.search(r"\d", line)
    ]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    return next(
        (mark for mark in "\t;" if 2 * counts[mark] > len(lines)), max(counts, key=counts.__getitem__)
    )


def load_web_page(source: str, text: str, options: ReadOptions, budget: limits.Budget) -> list[Sheet]:
    limits.check_markup(source, text)
    page = _Page(source, budget)
    page.feed(text)

    def load(rows: Rows) -> list[Sheet]:
        return [find_table(source, [[cell.strip() for cell in row] for row in rows], options)]

    try:
        return tables_among(source, ((f"table {n}", partial(load, t)) for n, t in enumerate(page.tables, 1)))
    except NoTableError:
        cause = "it is a web page without a table of dates and numbers; download the data as CSV or xlsx"
        raise NoTableError(source, cause) from None


class _Page(HTMLParser):
    """A merged cell leaves empty ones beside and below it, as in a workbook."""

    def __init__(self, source: str, budget: limits.Budget) -> None:
        super().__init__()
        self.tables: list[Rows] = []
        self._source, self._budget = source, budget
        self._merged: dict[int, int] = {}  # a column, and the number of rows down to which it is taken
        self._cell: int | None = None  # the open one's column

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)  # closing tags may be left out
        if tag == "table":
            self.tables.append([])
            self._merged.clear()
        elif tag == "tr" and self.tables:
            self.tables[-1].append([])
        elif tag in ("td", "th") and self.tables and (rows := self.tables[-1]):
            spans = (dict(attrs).get(name) or "" for name in ("colspan", "rowspan"))
            width, height = (max(int(span[:5]), 1) if span.isdecimal() else 1 for span in spans)
            self._budget.spend(self._source, "cells", width * height - 1)
            limits.check(self._source, len(rows[-1]) + width, limits.MAX_COLUMNS, "columns")
            row = rows[-1]
            while self._merged.get(len(row), 0) >= len(rows):
                row.append("")
            self._cell = len(row)
            row += [""] * width
            self._merged |= dict.fromkeys(range(self._cell, len(row)), len(rows) + height - 1)
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("table", "tr", "td", "th"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self.tables[-1][-1][self._cell] += data
