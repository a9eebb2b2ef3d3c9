"""Markets: a time zone for the local clock and a country for the holidays."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Market:
    timezone: str
    country: str | None = None
    name: str | None = None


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
