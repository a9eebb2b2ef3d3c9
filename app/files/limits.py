"""What the file readers accept in one call. docs/files.md states these."""

from spotcast.model.errors import InputError

MAX_BYTES = 100_000_000  # of all files together; also of one workbook or Parquet file once unpacked
MAX_CELLS = 10_000_000
MAX_ROWS = 5_000_000
MAX_NODES = 1_000_000  # of a document: JSON's objects and arrays, or tags and attributes. It bounds memory
MAX_JSON_VALUES = 5_000_000
MAX_COLUMNS = 5_000
MAX_FILES = 1_000
MAX_PARTS = 20_000  # of one zip archive, as a workbook also is
MAX_SERIES = 20_000  # columns times nodes, in one table
MAX_TEXT = 200  # characters of a name or a cell that are kept


def check(source: str, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise InputError(source, f"too large: {found:,} {what} or more, and the limit is {limit:,}")


def check_markup(source: str, text: str) -> None:
    """Before XML or HTML is parsed."""
    check(source, text.count("<") - text.count("</") + text.count("="), MAX_NODES, "tags and attributes")


class Budget:
    """What all the files of one call have used. Those in an archive count too."""

    def __init__(self) -> None:
        self._limits = {"files": MAX_FILES, "bytes": MAX_BYTES, "cells": MAX_CELLS}
        self._spent = dict.fromkeys(self._limits, 0)

    def spend(self, source: str, what: str, amount: int) -> None:
        self._spent[what] += amount
        check(source, self._spent[what], self._limits[what], what)
