"""The user's options for reading files, checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from spotcast.app.files.times.dates import ORDERS
from spotcast.model.data.markets import Market, find_market
from spotcast.model.data.series import Stamps
from spotcast.model.errors import InputError, quote

_EDGES: dict[str, Stamps] = {"start": "start", "end": "end"}


@dataclass(frozen=True)
class ReadOptions:
    market: Market
    has_clock: bool  # False: the market is UTC only for want of another
    covariates: list[str] | None  # None: those known ahead of time
    price_column: str | None
    price_unit: str | None
    id_column: str | None
    date_order: str | None
    stamps: Stamps | None
    encoding: str | None


def check_options(
    *,
    market: str | None = None,
    timezone: str | None = None,
    country: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    covariates: str | Sequence[str] | None = None,
    price_column: str | None = None,
    price_unit: str | None = None,
    id_column: str | None = None,
    date_order: str | None = None,
    stamps: str | None = None,
    encoding: str | None = None,
) -> ReadOptions:
    return ReadOptions(
        find_market(market, timezone, country).with_limits(floor, cap),
        market is not None or timezone is not None,
        None if covariates is None else covariate_names(covariates),
        (price_column or "").strip() or None,
        (price_unit or "").strip() or None,
        (id_column or "").strip() or None,
        _one_of("date_order", date_order, ORDERS),
        _EDGES.get(_one_of("stamps", stamps, tuple(_EDGES)) or ""),
        encoding or None,
    )


def covariate_names(given: str | Sequence[str]) -> list[str]:
    """From a list, or from text such as `load,wind` or `none`."""
    if not isinstance(given, str):
        return list(given)
    return [name for name in map(str.strip, given.split(",")) if name.lower() not in ("", "none")]


def _one_of(keyword: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value and value.lower() not in choices:
        raise InputError(keyword, f"expected {' or '.join(choices)}, found {quote(value)}")
    return value.lower() if value else None
