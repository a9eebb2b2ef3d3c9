"""The user's options for reading files, checked."""

from dataclasses import dataclass

from spotcast.app.files.times.dates import ORDERS
from spotcast.model.data.markets import Market, find_market
from spotcast.model.data.series import Stamps
from spotcast.model.errors import InputError, quote

_EDGES: dict[str, Stamps] = {"start": "start", "end": "end"}


@dataclass(frozen=True)
class Settings:
    market: Market
    has_clock: bool  # False: the market is UTC only for want of another
    covariates: list[str] | None  # None: those known ahead of time
    price_column: str | None
    date_order: str | None
    stamps: Stamps | None


def check_settings(
    *,
    market: str | None = None,
    timezone: str | None = None,
    country: str | None = None,
    covariates: str | None = None,
    price_column: str | None = None,
    date_order: str | None = None,
    stamps: str | None = None,
) -> Settings:
    names = [name.strip() for name in (covariates or "").split(",")]
    return Settings(
        find_market(market, timezone, country),
        market is not None or timezone is not None,
        None if covariates is None else [name for name in names if name.lower() not in ("", "none")],
        (price_column or "").strip() or None,
        _one_of("--date-order", date_order, ORDERS),
        _EDGES.get(_one_of("--stamps", stamps, tuple(_EDGES)) or ""),
    )


def _one_of(option: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value and value.lower() not in choices:
        raise InputError(option, f"expected {' or '.join(choices)}, found {quote(value)}")
    return value.lower() if value else None
