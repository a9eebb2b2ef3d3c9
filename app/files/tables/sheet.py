"""A table of named columns: what every format is read into."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotcast.model.data.series import Ints
from spotcast.model.errors import InputError

Bools = NDArray[np.bool_]
Rows = list[list[str]]
_ALL = slice(None)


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

    def factorize(self) -> tuple[list[str], Ints]:
        """The distinct texts, and each row's place among them."""
        return factorize(self.texts())


@dataclass(frozen=True)
class Sheet:
    source: str  # the file's name, for messages
    columns: list[Column]
    lines: Ints  # where each row stands in the file
    preamble: tuple[tuple[str, ...], ...] = ()  # the rows above the header
    title: str = ""  # a worksheet's name
    remarks: tuple[str, ...] = ()  # for the user
    decimal: str = "."  # the decimal mark that goes with the file's separator
    iso_dates: bool = False  # as programs write them; spreadsheets that group digits with points do not

    def take(self, rows: Bools | Ints) -> "Sheet":
        columns = [replace(column, cells=column.cells[rows]) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def error(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(self.source, f"line {self.lines[row]}: {cause}")


def factorize(texts: list[str]) -> tuple[list[str], Ints]:
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return list(places), np.fromiter(map(places.__getitem__, texts), np.int64, len(texts))


def unique(numbers: Ints) -> Ints:
    """As np.unique, whose hashing is twenty times slower on times that are nearly in order."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]


def cell_text(value: object) -> str:
    """A typed value as text that reads back one way only."""
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text  # 1.234 could be read as a thousand and more
    return str(value)
