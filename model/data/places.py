"""Roughly where a market lies, from the time zone database."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Place(NamedTuple):
    country: str
    latitude: float
    longitude: float


@cache
def places() -> dict[str, Place]:
    """Each time zone's main city, in whole degrees. UTC and the zones' older names have none."""
    found = {}
    for line in files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            country, position, zone, *_ = line.split("\t")  # ISO 6709: +DDMM+DDDMM, or with seconds
            found[zone] = Place(country, float(position[:3]), float(position[len(position) // 2 :][:4]))
    return found


@cache
def continents(country: str | None) -> frozenset[str]:
    """As its time zones name them. None are known without a country."""
    return frozenset(zone.partition("/")[0] for zone, place in places().items() if place.country == country)
