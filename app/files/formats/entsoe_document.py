"""ENTSO-E's XML documents, whether saved to a file or downloaded."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from spotcast.app.files import limits
from spotcast.app.files.tables.sheet import Column, Sheet
from spotcast.app.files.vocabulary import find_zone, tidy
from spotcast.model.data.duration import parse_duration
from spotcast.model.data.series import HOUR, QUARTER, Floats, Ints
from spotcast.model.errors import InputError

PRICES, LOAD = "A44", "A65"  # document types
DAY_AHEAD = "A01"  # as a contract type and as a process type

_QUARTER_HOURS_SINCE = datetime(2025, 9, 30, 22, tzinfo=UTC).timestamp()  # in the coupled auction
_CELLS_A_ROW = 4  # time, area, sequence and value
_LONG_NAMESPACE = re.compile(r"""xmlns[^=<>]*=\s*("[^"]{200}|'[^']{200})""")  # every tag would get a copy


@dataclass(frozen=True)
class Period:
    area: str  # an EIC code
    unit: str
    sequence: str  # "1" is the coupled auction; DE-LU and AT have EXAA's as "2"
    start: int
    step: int
    values: Floats

    @property
    def times(self) -> Ints:
        return self.start + self.step * np.arange(len(self.values))

    @property
    def coupled_step(self) -> int:
        return HOUR if self.start < _QUARTER_HOURS_SINCE else QUARTER


def parse_document(source: str, text: str) -> Element:
    limits.check_markup(source, text)
    if _LONG_NAMESPACE.search(text):
        raise InputError(source, "the name of its XML namespace is too long")
    try:
        document: Element = fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise InputError(source, "XML with a DOCTYPE or entities is not read") from error
    except ParseError as error:
        raise InputError(source, f"it is not well-formed XML: {error}") from error
    return document


def find_text(element: Element, *path: str) -> str:
    return tidy(element.findtext("/".join("{*}" + name for name in path)) or "")


def read_periods(source: str, documents: Iterable[Element]) -> list[Period]:
    """Without those of intraday auctions."""
    periods: list[Period] = []
    rows = 0
    for document in documents:
        for series in document.iterfind("{*}TimeSeries"):
            if find_text(series, "contract_MarketAgreement.type") in ("", DAY_AHEAD):
                about = _about(series)
                repeats_left_out = find_text(series, "curveType") == "A03"
                for period in series.iterfind("{*}Period"):
                    periods.append(Period(*about, *_curve(source, period, repeats_left_out, rows)))
                    rows += len(periods[-1].values)
    steps = {(period.area, period.start, period.step) for period in periods}
    return [replace(period, sequence=period.sequence or _sequence(period, steps)) for period in periods]


def _about(series: Element) -> tuple[str, str, str]:
    """Area, unit and sequence."""
    if area := find_text(series, "outBiddingZone_Domain.mRID"):
        return area, find_text(series, "quantity_Measure_Unit.name"), "1"
    return (
        find_text(series, "in_Domain.mRID"),
        f"{find_text(series, 'currency_Unit.name')}/{find_text(series, 'price_Measure_Unit.name')}",
        find_text(series, "classificationSequence_AttributeInstanceComponent.position"),
    )


def _sequence(period: Period, steps: set[tuple[str, int, int]]) -> str:
    """Of two unnumbered auctions for the same day, the first is the one at the coupled auction's step."""
    coupled = period.coupled_step
    return "2" if period.step != coupled and (period.area, period.start, coupled) in steps else "1"


def _curve(source: str, period: Element, repeats_left_out: bool, rows: int) -> tuple[int, int, Floats]:
    """Start, step and values."""
    try:
        edges = (datetime.fromisoformat(find_text(period, "timeInterval", edge)) for edge in ("start", "end"))
        start, end = (int(edge.replace(tzinfo=edge.tzinfo or UTC).timestamp()) for edge in edges)
        step = parse_duration(find_text(period, "resolution"), source).nominal
        count = (end - start) // step
        limits.check(source, (rows + count) * _CELLS_A_ROW, limits.MAX_CELLS, "cells")
        values, latest = np.full(count, np.nan), np.zeros(count, dtype=np.int64)
        for point in period.iterfind("{*}Point"):
            fields = {child.tag.rpartition("}")[2]: child.text or "" for child in point}
            at = int(fields.get("position", "")) - 1
            if not 0 <= at < count:
                raise ValueError(f"position {at + 1} lies outside it")
            values[at], latest[at] = float(fields.get("price.amount") or fields.get("quantity", "")), at
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(source, f"a Period cannot be read: {error}") from error
    return start, step, values[np.maximum.accumulate(latest)] if repeats_left_out else values


def load_entsoe(source: str, document: Element) -> Sheet:
    """A file of day-ahead prices."""
    if reason := find_text(document, "Reason", "text"):
        raise InputError(source, f"it is an error reply: {reason}")
    if find_text(document, "type") != PRICES:
        raise InputError(
            source, "of ENTSO-E's documents only day-ahead prices, type A44, are read. Export others as CSV"
        )
    periods = read_periods(source, [document])
    units = {period.unit for period in periods}
    if len(units) != 1:
        raise InputError(
            source, "expected day-ahead prices in one currency, found " + ("several" if periods else "none")
        )

    def labels(texts: list[str]) -> np.ndarray:
        return np.repeat(np.array(texts, dtype=object), [len(period.values) for period in periods])

    times = np.concatenate([period.times for period in periods])
    columns = [
        Column("start", times.astype("datetime64[s]"), utc=True),
        Column("zone", labels([find_zone(period.area) or period.area for period in periods])),
        Column("sequence", labels([f"Sequence {period.sequence}" for period in periods])),
        Column(f"price ({units.pop()})", np.concatenate([period.values for period in periods])),
    ]
    return Sheet(source, columns, np.arange(1, len(times) + 1))
