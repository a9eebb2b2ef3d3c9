"""A table of named columns: what every format is read into."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.series import Bools, Ints
from spotcast.model.errors import InputError

Rows = list[list[str]]
Cells = Sequence[Sequence[Any]]  # rows of text, or of a workbook's numbers, dates and times
SUMMARY = re.compile(r"(?i)\b(total|sum|summe|average|avg|mean|min|max|base|peak)|合计|总计|平均")
_ALL = slice(None)
_EPOCH, _EXCEL_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 31)  # noqa: DTZ001


@dataclass(frozen=True, eq=False)
class Column:
    header: str
    cells: NDArray[Any]  # text as objects; float64 or datetime64[s] where the format has types
    utc: bool = False  # for datetime64: not wall-clock time

    @property
    def is_text(self) -> bool:
        return bool(self.cells.dtype == object)

    def texts(self, rows: slice | Ints = _ALL) -> list[str]:
        cells: list[Any] = self.cells[rows].tolist()
        return cells if self.is_text else list(map(cell_text, cells))


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str  # for messages: the file's name, with the sheet or the member of an archive
    columns: list[Column]
    lines: Ints  # where each row stands in the file
    preamble: tuple[tuple[str, ...], ...] = ()  # the rows above the header
    title: str = ""  # a worksheet's name
    remarks: tuple[str, ...] = ()  # for the user
    unused: tuple[str, ...] = ()  # the headers of columns of numbers that were set aside
    decimal: str = "."  # the decimal mark that goes with the file's separator
    iso_dates: bool = False  # as programs write them; spreadsheets that group digits with points do not
    given_decimal: str | None = None  # the user's word on it
    file: str = ""  # as the user gave it
    line_name: str = "line"  # what messages call one of `lines`

    def take(self, rows: Bools | Ints) -> "Sheet":
        columns = [replace(column, cells=column.cells[rows]) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def error(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(self.source, f"{self.line_name} {self.lines[row]}: {cause}")


def factorize(texts: list[str]) -> tuple[list[str], Ints]:
    """The distinct texts, and each row's place among them."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return list(places), np.fromiter(map(places.__getitem__, texts), np.int64, len(texts))


def unique(numbers: Ints) -> Ints:
    """As np.unique, whose hashing is slower on times that are nearly in order."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]


def groups(labels: Ints) -> list[Ints]:
    """The rows of each label, in the order of the labels."""
    order = labels.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def recur(moments: Ints, labels: Ints) -> bool:
    """Whether most times recur under several labels, as they do with one row a node. Both count from 0."""
    times, distinct = int(moments.max()) + 1, int(labels.max()) + 1
    may = distinct * 2 <= len(labels) and times < len(moments)
    return may and len(unique(moments * distinct + labels)) >= 1.5 * times


def typed_column(header: str, cells: NDArray[Any]) -> Column:
    """A workbook's numbers and dates keep their types, which spares parsing them."""
    if set(map(type, cells.tolist())) == {str}:
        return Column(header, cells)
    filled = cells != ""
    values = cells[filled].tolist()
    kinds = set(map(type, values))
    if kinds <= {float, int}:
        numbers = np.full(len(cells), np.nan)
        numbers[filled] = values
        return Column(header, numbers)
    if kinds <= {datetime, date}:
        seconds = np.full(len(cells), np.nan)
        seconds[filled] = [
            (at - _EPOCH).total_seconds() if type(at) is datetime else (at - _EPOCH.date()).total_seconds()
            for at in values
        ]
        if np.nanmin(seconds) > 0:
            return Column(header, np.rint(seconds).astype("M8[s]"))  # adding 1/24 drifts by milliseconds
    return Column(header, np.array(list(map(cache(cell_text), cells)), dtype=object))


def cell_text(value: object) -> str:
    """A typed value as text that reads back one way only."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text  # 1.234 could be read as a thousand and more
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        if moment.year > 1900:
            return (moment + timedelta(seconds=0.5)).isoformat(" ", "seconds")
        value = moment.replace(tzinfo=None) - _EXCEL_EPOCH  # how Excel stores 24:00
    if isinstance(value, time):
        value = datetime.combine(_EPOCH, value, None) - _EPOCH
    if isinstance(value, timedelta):
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    return str(value)
