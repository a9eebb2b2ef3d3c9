"""Every series that a table offers: a numeric column, or its rows for one node, and what it seems to be."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from spotcast.app.files import limits, vocabulary
from spotcast.app.files.tables.numbers import is_missing, is_numeric, read_numbers, sample
from spotcast.app.files.tables.sheet import Column, Sheet, factorize, groups, recur, unique
from spotcast.app.files.times.timing import Timing
from spotcast.app.files.times.wallclock import Placed
from spotcast.app.files.vocabulary import bare, contains, find_zone, has_name, tidy, without_zone
from spotcast.model.data import kinds
from spotcast.model.data.kinds import words
from spotcast.model.data.markets import find_preset
from spotcast.model.data.series import DAY, Bools, Floats, Ints, Nature
from spotcast.model.errors import InputError, quote
from spotcast.model.units import find_unit

_IDENTIFIER = re.compile(r"(node|location|zone|area|geo|series|item|entity) ?id$|^(ptid|node|sequence)$")
_REGIONAL = re.compile(r"(?:load|wind_speed|cloud_cover)_(.+)")
_FLAG = re.compile(r"is ?(forecast|predicted|prediction|actual)|forecast flag")
_UNITS = re.compile(r"currency|währung|(price )?unit|einheit")


@dataclass(frozen=True, eq=False)
class Candidate:
    sheet: Sheet
    timing: Timing  # of its own rows
    column: Column
    rows: Ints
    keys: tuple[str, ...] = ()  # what sets its rows apart from the table's others
    tags: tuple[str, ...] = ()  # what the table says of all its rows
    id: str | None = None  # its rows' cell in the column of ids
    predicted: Bools | None = None  # which of its rows the table marks as forecasts

    @property
    def label(self) -> str:
        return ", ".join([*self.keys, self.column.header])

    @property
    def is_generic(self) -> bool:
        return vocabulary.GENERIC.fullmatch(bare(self.column.header)) is not None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What says which quantity this is: its header or, under a header like "value", the cells beside."""
        if not self.is_generic:
            return (self.column.header,)
        return (self.column.header, *self.keys, *self.tags)

    def says(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(words(name)) for name in self.names)

    @cached_property
    def zone(self) -> str | None:
        return next(filter(None, map(find_zone, (self.column.header, *self.keys, *self.tags))), None)

    @property
    def says_price(self) -> bool:
        return bool(self.says(kinds.PRICE) or kinds.MONEY.search(self.column.header))

    @cached_property
    def is_price(self) -> bool:
        header = self.column.header
        only_a_zone = find_zone(header) and not without_zone(words(header))
        return bool(self.says_price or only_a_zone)

    @cached_property
    def is_other_price(self) -> bool:
        """Not the one to forecast, unless the user says so."""
        is_predicted = any(vocabulary.PREDICTED.fullmatch(words(cell)) for cell in (*self.keys, *self.tags))
        # Brackets may only qualify a price, as in "(with losses)", unless they alone say that it is one.
        names = [bare(name) if kinds.PRICE.search(bare(name)) else words(name) for name in self.names]
        is_other = any(map(vocabulary.OTHER_PRICE.search, names)) or self.says(vocabulary.BALANCING)
        is_nested = self.column.header.endswith(vocabulary.NESTED) and not self.zone
        return bool(is_other or is_predicted or is_nested or self.second_auction)

    @property
    def second_auction(self) -> str | None:
        found = (vocabulary.SECOND_AUCTION.search(words(text)) for text in (self.label, *self.tags))
        return next((match[0] for match in found if match), None)

    @property
    def nature(self) -> Nature | None:
        if self.is_outturn:
            return "outturn"
        is_a_price = self.is_price or self.says(kinds.PART_OF_A_PRICE)
        return "price" if is_a_price and not self.says(vocabulary.EARLY_PRICE) else None

    @property
    def is_worth_suggesting(self) -> bool:
        return not (self.is_outturn or self.says(vocabulary.NO_QUANTITY))

    @property
    def is_outturn(self) -> bool:
        # Energy-Charts gives this unit to its charts of past production.
        past = "[power (mw)]" in self.column.header.lower() and not self.says(kinds.FORECAST)
        return past or self.says(kinds.OUTTURN)

    @cached_property
    def known_name(self) -> str | None:
        """The model's name for it, where that is certain."""
        if self.is_price or self.is_outturn:
            return None
        for name in self.names:
            plain = _quantity(bare(name))
            for unit in vocabulary.units(name):
                if (plain, unit) in vocabulary.BY_UNIT:
                    return vocabulary.BY_UNIT[plain, unit]
            # Some write the place, and in brackets what is forecast there: ERCOT (WIND_STWPF).
            inside = [words(part) for part in vocabulary.units(name) if kinds.FORECAST.search(words(part))]
            for text in (plain, bare(name), *map(_quantity, inside)):
                if (known := kinds.standard_name(text)) in vocabulary.USUAL:
                    return known
        return self.timing.publisher.names.get(self.column.header)

    @cached_property
    def is_regional(self) -> bool:
        """Named as `spotcast fetch` names a neighbour's covariates, such as `load_FR`."""
        named = _REGIONAL.fullmatch(self.column.header)
        return bool(named and find_preset(named[1]))

    def is_called(self, name: str) -> bool:
        others = {*map(words, (self.label, *self.keys, *self.tags))} - {""}
        return has_name(self.column.header, name) or words(name) in others

    def mentions(self, name: str) -> bool:
        texts = (self.column.header, *self.keys, *self.tags)
        return any(contains(text, name) for text in texts) or self.zone == (find_zone(name) or "")

    @cached_property
    def unit(self) -> str | None:
        """Of a price: from its header, or else from a column of units or the title."""
        own = next(filter(None, map(find_unit, self.names)), None)
        if own or kinds.MONEY.search(self.column.header):  # then the title may mean another column
            return own
        above = (cell for row in self.sheet.preamble for cell in row)
        found = set(map(find_unit, (*self.keys, *self.tags, *above))) - {None}
        return found.pop() if len(found) == 1 else None

    @cached_property
    def numbers(self) -> Floats:
        return read_numbers(self.sheet, self.column, self.rows)

    @cached_property
    def placed(self) -> Placed:
        return self.timing.utc(~np.isnan(self.numbers))


Tables = list[list[Candidate]]
Key = TypeVar("Key")


def prefer(candidates: list[Candidate], test: Callable[[Candidate], object]) -> list[Candidate]:
    return [candidate for candidate in candidates if test(candidate)] or candidates


def group_by(candidates: Iterable[Candidate], key: Callable[[Candidate], Key]) -> dict[Key, list[Candidate]]:
    found: dict[Key, list[Candidate]] = {}
    for candidate in candidates:
        found.setdefault(key(candidate), []).append(candidate)
    return found


def find_candidates(sheet: Sheet, timing: Timing, id_column: str | None = None) -> list[Candidate]:
    moments = timing.moments
    if timing.issued is not None:  # a time that recurs in another run is no sign of another series
        moments = _combined(moments, np.unique(timing.issued, return_inverse=True)[1])
    ids = _id_column(sheet, timing, moments, id_column)
    numeric, labels, tags = [], [], [sheet.title]
    for column in sheet.columns:
        name = words(column.header)
        is_label = column is ids or _IDENTIFIER.search(name) or _FLAG.fullmatch(name)
        if not is_label and is_numeric(column):
            numeric.append(column)
        elif sample(column, 1):
            labels.append(column)
        elif column.header.startswith("BZN|"):  # ENTSO-E names the zone over an empty column
            tags.append(column.header)

    keys = {}
    series, predicted = np.zeros(len(moments), dtype=np.int64), np.zeros(len(moments), np.bool_)
    for column in labels:
        texts, places = _distinct_labels(column)
        filled = {tidy(text) for text in texts[:3]} - {""}
        splits = (column is ids and len(texts) > 1) or recur(moments, places)
        if len(filled) == 1 and len(texts) < 3 and not splits and not _is_partly_predicted(column, texts):
            tags += filled
        elif splits or _names_places(column, texts):
            keys[column] = texts, places
            series = _combined(series, places)
        elif _is_partly_predicted(column, texts):
            predicted |= np.array([_is_predicted(column, text) for text in texts])[places]
    for column in labels:
        if _UNITS.fullmatch(words(column.header)):
            _check_one_unit(sheet, column, series)
    limits.check(sheet.source, (int(series.max()) + 1) * len(numeric), limits.MAX_SERIES, "series")
    if len(numeric) == 1:
        tags += [cell for row in sheet.preamble for cell in row if find_unit(cell)]
    unused = (c.header for c in labels if is_numeric(c) and c not in keys)
    sheet, found = replace(sheet, unused=(*sheet.unused, *unused)), []
    for rows in groups(series):
        own, marked = timing.take(rows), predicted[rows] if predicted[rows].any() else None
        cells = dict.fromkeys(filter(None, (tidy(texts[places[rows[0]]]) for texts, places in keys.values())))
        about = tuple(cells), tuple(filter(None, tags)), _id(sheet, ids, rows), marked
        found += [Candidate(sheet, own, column, rows, *about) for column in numeric]
    return found


def _distinct_labels(column: Column) -> tuple[list[str], Ints]:
    """As `factorize`, but neither capitals nor spaces around a label make it another."""
    texts, places = factorize(column.texts())
    _, merged = factorize([text.strip().casefold() for text in texts])
    return [texts[at] for at in np.unique(merged, return_index=True)[1]], merged[places]


def _quantity(name: str) -> str:
    return vocabulary.UNIT_SUFFIX.sub("", without_zone(kinds.FORECAST.sub("", name)))


def _combined(one: Ints, other: Ints) -> Ints:
    """A number for each distinct pair."""
    return np.unique(one * (int(other.max()) + 1) + other, return_inverse=True)[1]


def _names_places(column: Column, texts: list[str]) -> bool:
    """Rows of several places are several series, even where one begins as the other ends."""
    is_place = vocabulary.PLACE.search(words(column.header)) or all(map(find_zone, texts[:20]))
    return bool(is_place) and 2 * len(texts) < len(column.cells)


def _is_predicted(column: Column, cell: str) -> bool:
    name = words(column.header)
    if name.removeprefix("is").strip() == "actual":
        return words(cell) in ("false", "no", "n", "0")
    if words(cell) in ("true", "yes", "y", "1"):
        return bool(_FLAG.fullmatch(name) or vocabulary.PREDICTED.fullmatch(name))
    return vocabulary.PREDICTED.fullmatch(words(cell)) is not None


def _is_partly_predicted(column: Column, texts: list[str]) -> bool:
    """A column such as "load type" says nothing of the price."""
    if len(texts) >= 10 or vocabulary.FORECAST_QUANTITY.search(words(column.header)):
        return False
    return len({_is_predicted(column, text) for text in texts}) > 1


def _id_column(sheet: Sheet, timing: Timing, moments: Ints, asked: str | None) -> Column | None:
    """A plain `id` often numbers rows or days, so it counts only where times recur, or each id lasts long."""
    named = {words(column.header): column for column in sheet.columns}
    if found := named.get(words(asked or "unique_id")):
        return found
    if asked or not (plain := named.get("id")):
        return None
    texts, places = factorize(plain.texts())
    lasts = 1 < len(texts) <= len(unique(timing.distinct // DAY)) / 2
    return plain if lasts or recur(moments, places) else None


def _id(sheet: Sheet, ids: Column | None, rows: Ints) -> str | None:
    if ids is None:
        return None
    if not (text := tidy(ids.texts(rows[:1])[0])):
        raise sheet.error(rows[0], f'"{ids.header}" is empty, so the row belongs to no series')
    return text


def _check_one_unit(sheet: Sheet, column: Column, series: Ints) -> None:
    units: dict[int, str] = {}
    for group, unit in dict.fromkeys(zip(series.tolist(), column.texts(), strict=True)):
        if not is_missing(unit) and words(units.setdefault(group, tidy(unit))) != words(tidy(unit)):
            cause = f'"{column.header}" changes from {quote(units[group])} to {quote(unit)}'
            raise InputError(sheet.source, f"{cause}. Convert the values to one unit")
