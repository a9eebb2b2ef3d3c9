"""Columns of numbers, with a decimal point or comma, thousands marks, units and accountants' signs."""

import re
import unicodedata
from contextlib import suppress
from itertools import islice

import numpy as np

from spotcast.app.files.tables.sheet import Column, Sheet, factorize
from spotcast.app.files.vocabulary import LARGE, SMALL
from spotcast.model.data.series import Floats, Ints
from spotcast.model.errors import quote

_ABSENT = ["", "-", "--", "---", "\u2013", "\u2014", "/", "?", "n/a", "n/e", "na", "n.a.", "nan", "null"]
_SENSOR_STATES = ["none", "unavailable", "unknown"]
_SPREADSHEET_ERRORS = ["#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_MISSING = frozenset(_ABSENT + _SENSOR_STATES + _SPREADSHEET_ERRORS)
_AS_NAN = dict.fromkeys(_MISSING, "nan")

_MONEY = r"[€$£¥元円]|eur|usd|gbp|aud|cny|jpy|chf|dkk|nok|sek|pln|czk|huf|ct|kr"
_UNIT = rf"(?:(?:{_MONEY})(?: ?/ ?[mk]wh)?|[kmg]wh?|%|°[cf]|m/s|km/h|w/m2)"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_UNIT})? ?(?P<inner>-)?"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]{{0,40}}\d)?\.?)(?P<power>e[-+]?\d+)?"
    rf" ?(?P<after>{_UNIT})?(?P<minus>-)?(?(open)\))"
)
_OTHER = {".": ",", ",": "."}
_STRICT = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}' ]\d\d\d)+)([{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
# Spellings that only a decimal mark explains.
_PROOF = {
    mark: re.compile(
        rf"[{mark}](?!\d\d\d(?!\d))\d|(\d{{4}}|(?<!\d)0)[{mark}]\d|[{other}' ]\d\d\d[{mark}]\d"
        rf"|[{other}]\d\d\d[{other}]\d"
    )
    for mark, other in _OTHER.items()
}


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def is_number(text: str) -> bool:
    match = _NUMBER.fullmatch(_plain(text))
    return match is not None and any(form.fullmatch(match["digits"]) for form in _STRICT.values())


def sample(column: Column, size: int = 50) -> list[str]:
    """The first cells that hold something."""
    if not column.is_text:
        return column.texts(np.flatnonzero(~np.isnan(column.cells))[:size])
    return list(islice((cell.strip() for cell in column.cells if cell and not is_missing(cell)), size))


def is_numeric(column: Column) -> bool:
    cells = sample(column)
    return 2 * sum(map(is_number, cells)) > len(cells)


def read_numbers(sheet: Sheet, column: Column, rows: Ints | None = None) -> Floats:
    """NaN where a value is missing. Any other cell that is not a finite number is an error."""
    if rows is not None and len(rows) < len(sheet.lines):
        if not column.is_text and not np.isinf(own := column.cells[rows]).any():
            return own
        part = sheet.take(rows)
        return read_numbers(part, part.columns[sheet.columns.index(column)])
    values: Floats = _parse(sheet, column) if column.is_text else column.cells
    if (infinite := np.isinf(values)).any():
        raise sheet.error(infinite.argmax(), f'"{column.header}" is infinite; expected a finite number')
    return values


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-")
    return text.replace("\u2019", "'").strip().lower()


def _parse(sheet: Sheet, column: Column) -> Floats:
    cells = column.texts()
    text = "\0".join(cells)
    mark = _decimal_mark(sheet, column, text)
    if _OTHER[mark] not in text:
        cells = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):  # a column of plain numbers is read in one go
            return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), np.float64, len(cells))

    distinct, places = factorize(column.texts())
    values, units = np.full(len(distinct), np.nan), set()
    for place, cell in enumerate(distinct):
        if is_missing(cell):
            continue
        match = _NUMBER.fullmatch(_plain(cell))
        units.add(match and (match["before"] or match["after"]))
        if not match or not _STRICT[mark].fullmatch(match["digits"]) or len(units - {None}) > 1:
            cause = f'{quote(cell)} in "{column.header}" is not a number like the others; correct or empty it'
            raise sheet.error((places == place).argmax(), cause)
        digits = re.sub(f"[{_OTHER[mark]}' ]", "", match["digits"]).replace(",", ".")
        negative = match["open"] or match["inner"] or match["minus"] or match["sign"] == "-"
        values[place] = float(digits + (match["power"] or "")) * (-1 if negative else 1)
    return values[places]


def _proven(text: str) -> list[str]:
    """The marks that are surely decimal marks, the more frequent first."""
    text = _plain(text)
    return sorted((mark for mark in ".," if _PROOF[mark].search(text)), key=text.count, reverse=True)


def _decimal_mark(sheet: Sheet, column: Column, text: str) -> str:
    if sheet.given_decimal:
        return sheet.given_decimal
    marks = [mark for mark in ".," if mark in text]
    if not marks or (marks == ["."] and sheet.decimal == "." and _PROOF["."].search(text)):
        return "."
    if proven := _proven(text[:2000].rpartition("\0")[0]) or _proven(text):
        return proven[0]
    # Every mark has three digits after it, as in 1.234, so the other columns have to settle it.
    others = [other for other in sheet.columns if other.is_text and is_numeric(other)]
    elsewhere = {mark for other in others for mark in _proven("\0".join(sample(other, 1000)))}
    if len(elsewhere) == 1:
        return elsewhere.pop()
    row = next(row for row, cell in enumerate(column.cells) if marks[0] in cell)
    if marks == [sheet.decimal] == ["."] or not is_number(column.cells[row]):
        return marks[0]
    if any(_plainly_decimal(sheet, other) for other in others):
        if _always_pointed(column):
            return "."
    elif marks == [sheet.decimal]:
        return marks[0]
    raise sheet.error(
        row,
        f'{quote(column.cells[row])} in "{column.header}" may have a decimal mark or a thousands mark. '
        "Say which is the decimal mark: `decimal=point` or `decimal=comma`",
    )


def _always_pointed(column: Column) -> bool:
    return all("." in _plain(cell) or not is_number(cell) for cell in sample(column, len(column.cells)))


def _plainly_decimal(sheet: Sheet, column: Column) -> bool:
    """Whether a column of numbers like 51.250 cannot well be thousands."""
    if not _always_pointed(column):
        return False
    cells = set(sample(column, 1000))
    beside = [cell for other in sheet.columns if not is_numeric(other) for cell in sample(other, 1)]
    for label in (f"{column.header} {min(cells)}", " ".join(map(" ".join, (beside, *sheet.preamble)))):
        if SMALL.search(label) or LARGE.search(label):
            return bool(SMALL.search(label))
    padded = len(cells) > 10 and all(cell.endswith("0") for cell in cells)  # cents, to three places
    # Nobody can tell 2.790 a kWh from 2,790 a MWh.
    return (sheet.iso_dates or padded) and not all(re.fullmatch(r"[1-9]\.\d+", cell) for cell in cells)
