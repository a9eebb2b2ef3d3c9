"""Recognises bidding zones by the names and codes that publishers give them."""

import re
from functools import lru_cache

from spotcast.app.files.columns.vocabulary import CURRENCIES
from spotcast.app.files.words import words

# Each zone's other names, with its EIC code last.
_NAMES = {
    "DE-AT-LU": "10Y1001A1001A63L",
    "DE-LU": "DE, GER, Germany, Deutschland, 10Y1001A1001A82H",
    "AT": "Austria, Österreich, 10YAT-APG------L",
    "BE": "Belgium, Belgien, 10YBE----------2",
    "CH": "Switzerland, Schweiz, 10YCH-SWISSGRIDZ",
    "CZ": "Czech Republic, Czechia, Tschechien, 10YCZ-CEPS-----N",
    "DK1": "Denmark 1, Dänemark 1, 10YDK-1--------W",
    "DK2": "Denmark 2, Dänemark 2, 10YDK-2--------M",
    "ES": "Spain, 10YES-REE------0",
    "FR": "France, Frankreich, 10YFR-RTE------C",
    "HU": "Hungary, Ungarn, 10YHU-MAVIR----U",
    "IT-North": "Northern Italy, Italien Nord, 10Y1001A1001A73I",
    "NL": "Netherlands, Niederlande, 10YNL----------L",
    "NO2": "Norway 2, Norwegen 2, Kr.sand, 10YNO-2--------T",
    "PL": "Poland, Polen, 10YPL-AREA-----S",
    "SE4": "Sweden 4, Schweden 4, 10Y1001A1001A47J",
    "SI": "Slovenia, Slowenien, 10YSI-ELES-----O",
    "AU-TAS1": "TAS1",
    **{f"AU-{name}": name for name in ("NSW1", "QLD1", "SA1", "VIC1")},
    **{
        name: name for name in ("NO1", "NO3", "NO4", "NO5", "SE1", "SE2", "SE3", "FI", "EE", "LT", "LV", "PT")
    },
}
_ZONES = {words(name): zone for zone, names in _NAMES.items() for name in (zone, *names.split(", "))}
_LONG = re.compile(rf"\b({'|'.join(name for name in _ZONES if len(name) > 2)})\b")
_BESIDE = re.compile(
    rf"\b(price|preis|spot|day|ahead|da|auction|bzn|load|forecast|per|[mk]wh?|{CURRENCIES})\b"
)


@lru_cache(maxsize=4096)
def find_zone(text: str) -> str | None:
    """A code of two letters counts only where it stands alone: `at` and `de` are words too."""
    found = _LONG.search(words(text))
    return _ZONES.get(found[0] if found else _BESIDE.sub("", words(text)).strip())


def without_zone(name: str) -> str:
    """Words without those that name a zone."""
    return " ".join(_LONG.sub("", name).replace("bzn", "").split())
