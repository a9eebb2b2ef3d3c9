"""Markets: a time zone for the local clock, a country for the holidays, and roughly where each lies.

The presets are in zones.toml.
"""

import tomllib
from dataclasses import dataclass, fields, replace
from datetime import time
from functools import cache
from importlib.resources import files
from math import inf
from numbers import Real
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import holidays

from spotcast.model.errors import InputError, quote
from spotcast.model.limits import MAX_MAGNITUDE
from spotcast.model.units import PriceUnit

Limits = tuple[float, float]  # a floor and a cap, in prices; infinite where there is none


class Holidays(NamedTuple):
    """A calendar of the `holidays` package."""

    country: str
    subdivision: str | None
    categories: tuple[str, ...]


@dataclass(frozen=True)
class Market:
    timezone: str
    country: str | None = None
    name: str | None = None
    floor: float | None = None  # in the prices' unit; None: as the history shows
    cap: float | None = None
    title: str | None = None  # the full name
    aliases: tuple[str, ...] = ()  # other codes for it
    eic: str | None = None  # ENTSO-E's code for the bidding zone
    currency: str | None = None  # that its exchange quotes in, which may not be the country's
    gate_closure: time | None = None  # of the auction: local time on the day before delivery
    auction_results: time | None = None  # when its prices are out, on the same day
    real_time: bool | None = None  # prices are not known a day ahead; None: nothing says
    two_settlements: bool = False  # it has real-time prices as well as day-ahead ones
    late: tuple[str, ...] = ()  # kinds of covariate that the operator publishes after gate closure
    peak: tuple[int, int] = (8, 20)  # local hours: the first, and the end
    peak_weekdays_only: bool = False
    subdivision: str | None = None  # the state whose holidays apply; None: the country's usual one
    legal_floor: float | None = None  # the market's rules, in `currency` per MWh. None: not known
    legal_cap: float | None = None
    unit_factor: float | None = None  # from `currency` per MWh to the prices' unit, where that is known

    @property
    def known_limits(self) -> Limits:
        """The floor and cap that were given, or else the legal ones. Infinite where there is none."""

        def known(given: float | None, legal: float | None, none: float) -> float:
            if given is not None:
                return given
            return none if legal is None or self.unit_factor is None else legal * self.unit_factor

        return known(self.floor, self.legal_floor, -inf), known(self.cap, self.legal_cap, inf)

    @property
    def holidays(self) -> Holidays | None:
        if self.country is None:
            return None
        usual = _TABLE["holidays"].get(self.country, {})
        subdivision = self.subdivision or usual.get("subdivision")
        return Holidays(self.country, subdivision, ("public", *usual.get("categories", ())))

    def priced_in(self, unit: PriceUnit | None) -> "Market":
        """Its legal limits apply only to prices whose unit is stated, and is its own currency."""
        if not (unit and unit.is_stated and self.currency):
            return self
        return replace(self, unit_factor=PriceUnit(self.currency).factor_to(unit, self.currency))

    def with_limits(self, floor: float | None, cap: float | None) -> "Market":
        for field, limit in (("floor", floor), ("cap", cap)):
            if limit is not None and not (isinstance(limit, Real) and abs(limit) <= MAX_MAGNITUDE):
                raise InputError(field, f"expected a price, found {quote(str(limit))}")
        if floor is not None and cap is not None and floor >= cap:
            raise InputError("cap", f"expected more than the floor, {floor:g}; found {cap:g}")
        return self if (floor, cap) == (self.floor, self.cap) else replace(self, floor=floor, cap=cap)


def _preset(name: str, zone: dict[str, Any]) -> Market:
    own: dict[str, Any] = {
        field.name: tuple(value) if isinstance(value, list) else value
        for field in fields(Market)
        if (value := zone.get(field.name)) is not None
    }
    return Market(country=name[:2], name=name, **own)


_TABLE = tomllib.loads(files(__package__).joinpath("zones.toml").read_text("utf-8"))
ZONE_TABLE: dict[str, dict[str, Any]] = {
    name: _TABLE["groups"].get(zone.get("group"), {}) | zone for name, zone in _TABLE["zones"].items()
}
PRESETS = {name: _preset(name, zone) for name, zone in ZONE_TABLE.items()}
_BY_CODE = {code.upper(): market for name, market in PRESETS.items() for code in (name, *market.aliases)}


def find_preset(code: str) -> Market | None:
    return _BY_CODE.get(code.strip().upper().replace("_", "-"))


def find_market(market: str | None, timezone: str | None, country: str | None) -> Market:
    """A preset, or a time zone and a country. UTC without holidays when nothing is given."""
    timezone = None if timezone is None else _find_timezone(timezone)
    country = None if country is None else _find_country(country)
    if market is None:
        if timezone is None and country is not None:
            raise InputError("timezone", "is needed with a country: holidays follow the local clock")
        return Market(timezone or "UTC", country)

    preset = find_preset(str(market))
    if preset is None:
        raise InputError(
            "market",
            f"unknown market {quote(str(market))}. The presets are {', '.join(PRESETS)}. "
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
    if (found := code.strip().upper()) in holidays.registry.EntityLoader.get_country_codes():
        return found
    raise InputError("country", f"no holidays are known for {quote(code)}; expected an ISO 3166 code like DE")


@cache
def _timezones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


class Place(NamedTuple):
    latitude: float
    longitude: float


@cache
def places() -> dict[str, Place]:
    """Each time zone's main city, in whole degrees. UTC has none."""
    found = {
        zone: Place(float(position[:3]), float(position[len(position) // 2 :][:4]))
        for _, position, zone in _zones()
    }
    for line in _lines("tzdata.zi"):
        if line.startswith("L ") and (target := line.split()[1]) in found:  # an older name, such as CET
            found.setdefault(line.split()[2], found[target])
    return found


@cache
def continents(country: str | None) -> frozenset[str]:
    """As its time zones name them. None are known without a country."""
    return frozenset(zone.partition("/")[0] for code, _, zone in _zones() if code == country)


@cache
def country_of(timezone: str) -> str | None:
    return next((code for code, _, zone in _zones() if zone == timezone), None)


def _zones() -> list[list[str]]:
    """Each one's country, position and name. A position is ISO 6709: +DDMM+DDDMM, or with seconds."""
    return [line.split("\t")[:3] for line in _lines("zone.tab") if not line.startswith("#")]


def _lines(name: str) -> list[str]:
    return files("tzdata").joinpath(f"zoneinfo/{name}").read_text("utf-8").splitlines()
