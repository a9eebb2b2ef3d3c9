"""Roughly where a market lies, from the time zone database."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Place(NamedTuple):
    latitude: float
    longitude: float


@cache
def places() -> dict[str, Place]:
    """Each time zone's main city, in whole degrees. UTC has none."""
    found = {}
    for line in _text("zone.tab").splitlines():
        if not line.startswith("#"):
            _, position, zone, *_ = line.split("\t")  # ISO 6709: +DDMM+DDDMM, or with seconds
            found[zone] = Place(float(position[:3]), float(position[len(position) // 2 :][:4]))
    for line in _text("tzdata.zi").splitlines():
        if line.startswith("L ") and (target := line.split()[1]) in found:  # an older name, such as CET
            found.setdefault(line.split()[2], found[target])
    return found


@cache
def continents(country: str | None) -> frozenset[str]:
    """As its time zones name them. None are known without a country."""
    zones = (
        line.split("	")[2] for line in _text("zone.tab").splitlines() if line.startswith(f"{country}	")
    )
    return frozenset(zone.partition("/")[0] for zone in zones)


def _text(name: str) -> str:
    return files("tzdata").joinpath(f"zoneinfo/{name}").read_text("utf-8")
