"""Markets: a time zone for the local clock and a country for the holidays."""

from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from zoneinfo import available_timezones

import holidays

from spotcast.model.errors import InputError, quote
from spotcast.model.limits import MAX_MAGNITUDE


@dataclass(frozen=True)
class Market:
    timezone: str
    country: str | None = None
    name: str | None = None
    floor: float | None = None  # in the prices' unit; None: as the history shows
    cap: float | None = None

    def with_limits(self, floor: float | None, cap: float | None) -> "Market":
        for field, limit in (("floor", floor), ("cap", cap)):
            if limit is not None and not (isinstance(limit, Real) and abs(limit) <= MAX_MAGNITUDE):
                raise InputError(field, f"expected a price, found {quote(str(limit))}")
        if floor is not None and cap is not None and floor >= cap:
            raise InputError("cap", f"expected more than the floor, {floor:g}; found {cap:g}")
        return replace(self, floor=floor, cap=cap)


PRESETS = {
    name: Market(timezone, name[:2], name)
    for name, timezone in {
        "AT": "Europe/Vienna",
        "BE": "Europe/Brussels",
        "CH": "Europe/Zurich",
        "CZ": "Europe/Prague",
        "DE-LU": "Europe/Berlin",
        "DK1": "Europe/Copenhagen",
        "DK2": "Europe/Copenhagen",
        "FR": "Europe/Paris",
        "HU": "Europe/Budapest",
        "NL": "Europe/Amsterdam",
        "NO2": "Europe/Oslo",
        "PL": "Europe/Warsaw",
        "SE4": "Europe/Stockholm",
        "SI": "Europe/Ljubljana",
        "AU-TAS1": "Australia/Brisbane",
        "CN": "Asia/Shanghai",
    }.items()
}

_PRESETS = {name.upper(): market for name, market in PRESETS.items()}


def find_market(market: str | None, timezone: str | None, country: str | None) -> Market:
    """A preset, or a time zone and a country. UTC without holidays when nothing is given."""
    timezone = None if timezone is None else _find_timezone(timezone)
    country = None if country is None else _find_country(country)
    if market is None:
        if timezone is None and country is not None:
            raise InputError("timezone", "is needed with a country: holidays follow the local clock")
        return Market(timezone or "UTC", country)

    preset = _PRESETS.get(market.strip().upper().replace("_", "-"))
    if preset is None:
        raise InputError(
            "market",
            f"unknown market {quote(market)}. The presets are {', '.join(PRESETS)}. "
            "For any other, leave the market out and give a timezone and, optionally, a country",
        )
    for field, given, own in (("timezone", timezone, preset.timezone), ("country", country, preset.country)):
        if given not in (None, own):
            raise InputError(field, f"{given} contradicts market {preset.name} ({own}). Give one of the two")
    return preset


def _find_timezone(name: str) -> str:
    if found := _timezones().get(name.strip().lower()):
        return found
    raise InputError("timezone", f"unknown time zone {quote(name)}; expected an IANA name like Europe/Berlin")


def _find_country(code: str) -> str:
    if (found := code.strip().upper()) in _countries():
        return found
    raise InputError("country", f"no holidays are known for {quote(code)}; expected an ISO 3166 code like DE")


@cache
def _timezones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


@cache
def _countries() -> frozenset[str]:
    return frozenset(holidays.registry.EntityLoader.get_country_codes())
