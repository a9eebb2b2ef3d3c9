"""ENTSO-E's day-ahead prices, document type A44."""

from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from spotcast.app.files import limits
from spotcast.app.files.columns.bidding_zones import find_zone
from spotcast.app.files.tables.sheet import Column, Sheet
from spotcast.app.files.words import tidy
from spotcast.model.data.duration import parse_duration
from spotcast.model.data.series import HOUR, QUARTER, Floats
from spotcast.model.errors import InputError

_QUARTER_HOURS_SINCE = datetime(2025, 9, 30, 22, tzinfo=UTC).timestamp()  # in the coupled auction
_COLUMNS = 4


@dataclass(frozen=True)
class _Period:
    zone: str
    sequence: str | None
    start: int
    step: int
    prices: Floats


def load_entsoe(source: str, text: str) -> Sheet:
    limits.check(source, text.count("<"), limits.MAX_CELLS, "tags")
    try:
        root = fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise InputError(
            source, "XML with a DOCTYPE or entities is not read; is this a saved web page?"
        ) from error
    except ParseError as error:
        raise InputError(source, f"it is not well-formed XML: {error}") from error
    if reason := root.findtext("{*}Reason/{*}text"):
        raise InputError(source, f"it is an error reply: {tidy(reason)}")
    if _find(root, "type") != "A44":
        raise InputError(source, "the only XML that is read is ENTSO-E's day-ahead prices, document type A44")

    auctions = [
        s for s in root.iterfind("{*}TimeSeries") if _find(s, "contract_MarketAgreement.type") in ("", "A01")
    ]
    units = {f"{_find(s, 'currency_Unit.name')}/{_find(s, 'price_Measure_Unit.name')}" for s in auctions}
    periods: list[_Period] = []
    rows = 0
    for series in auctions:
        for period in series.iterfind("{*}Period"):
            periods.append(_period(source, series, period, rows))
            rows += len(periods[-1].prices)
    if not periods or len(units) > 1:
        raise InputError(
            source, "expected day-ahead prices in one currency, found " + ("several" if periods else "none")
        )

    def labels(texts: list[str]) -> np.ndarray:
        return np.repeat(np.array(texts, dtype=object), [len(period.prices) for period in periods])

    steps = {(period.zone, period.start, period.step) for period in periods}
    times = np.concatenate([period.start + period.step * np.arange(len(period.prices)) for period in periods])
    columns = [
        Column("start", times.astype("datetime64[s]"), utc=True),
        Column("zone", labels([period.zone for period in periods])),
        Column("sequence", labels([f"Sequence {_sequence(period, steps)}" for period in periods])),
        Column(f"price ({units.pop()})", np.concatenate([period.prices for period in periods])),
    ]
    return Sheet(source, columns, np.arange(1, rows + 1))


def _find(element: Element, *path: str) -> str:
    return tidy(element.findtext("/".join("{*}" + name for name in path)) or "")


def _sequence(period: _Period, steps: set[tuple[str, int, int]]) -> str:
    """Of two unnumbered auctions for the same day, the first is the one at the coupled auction's step."""
    coupled = HOUR if period.start < _QUARTER_HOURS_SINCE else QUARTER
    return period.sequence or (
        "2" if period.step != coupled and (period.zone, period.start, coupled) in steps else "1"
    )


def _period(source: str, series: Element, period: Element, rows: int) -> _Period:
    try:
        edges = (datetime.fromisoformat(_find(period, "timeInterval", edge)) for edge in ("start", "end"))
        start, end = (int(edge.replace(tzinfo=edge.tzinfo or UTC).timestamp()) for edge in edges)
        step = parse_duration(_find(period, "resolution"), source).nominal
        count = (end - start) // step
        limits.check(source, (rows + count) * _COLUMNS, limits.MAX_CELLS, "cells")
        prices, latest = np.full(count, np.nan), np.zeros(count, dtype=np.int64)
        for point in period.iterfind("{*}Point"):
            at = int(_find(point, "position")) - 1
            if not 0 <= at < count:
                raise ValueError(f"position {at + 1} lies outside it")
            prices[at], latest[at] = float(_find(point, "price.amount")), at
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(source, f"a Period cannot be read: {error}") from error
    if _find(series, "curveType") == "A03":  # leaves out a price that repeats the one before
        prices = prices[np.maximum.accumulate(latest)]
    area = _find(series, "in_Domain.mRID")
    sequence = _find(series, "classificationSequence_AttributeInstanceComponent.position")
    return _Period(find_zone(area) or area, sequence or None, start, step, prices)
