"""The clock that a file names for itself: in a cell, in a header or above the table."""

import re
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

from spotcast.model.data.kinds import words
from spotcast.model.data.markets import find_market
from spotcast.model.data.series import HOUR
from spotcast.model.data.time import Zone
from spotcast.model.errors import InputError

_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2,
    "eet": 2, "eest": 3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "jst": 9, "aest": 10, "aedt": 11,
}  # fmt: skip
# Over a whole column, European publishers write CET for the clock that changes; EST and AEST stay fixed.
_WHOLE_COLUMN: dict[str, Zone] = {
    "cet": "Europe/Brussels", "cest": "Europe/Brussels", "mez": "Europe/Brussels", "eet": "Europe/Athens",
    "wet": "Europe/Lisbon", "bst": "Europe/London", "ept": "America/New_York", "edt": "America/New_York",
    "cpt": "America/Chicago", "cdt": "America/Chicago", "ppt": "America/Los_Angeles",
    "mesz": "Europe/Brussels", "eest": "Europe/Athens", "mpt": "America/Denver", "mdt": "America/Denver",
    "aedt": "Australia/Sydney",
    "pdt": "America/Los_Angeles", "est": -5 * HOUR, "aest": 10 * HOUR, "jst": 9 * HOUR, "utc": 0, "gmt": 0,
    "sgt": 8 * HOUR, "hkt": 8 * HOUR, "awst": 8 * HOUR, "kst": 9 * HOUR, "sast": 2 * HOUR, "msk": 3 * HOUR,
}  # fmt: skip
# Names that several countries use, or that are written for a fixed clock and a changing one alike.
_UNCLEAR = ("pst", "cst", "mst", "ist", "ast", "adt", "akst", "akdt", "acst", "acdt", "nzst", "nzdt", "hst")
_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?")
_IANA = re.compile(r"\b(?:Europe|America|Asia|Australia|Africa|Pacific)/[A-Za-z_/]+")


def named_offset(text: str, timezone: str) -> int | None:
    """Seconds ahead of UTC, from the suffix of one stamp: `Z`, `+01:00` or `(CEST)`."""
    text = text.strip("() ").lower()
    if match := _OFFSET.fullmatch(text):
        return int(match[1] + "1") * (int(match[2]) * HOUR + int(match[3] or 0) * 60)
    if text in _UNCLEAR and text in _own_names(timezone):
        return _own_names(timezone)[text]
    if text == "cst" and not timezone.startswith(("America", "US")):
        return 8 * HOUR if timezone.startswith("Asia") else None  # Chicago's or China's
    return _HOURS[text] * HOUR if text in _HOURS else None


def named_zone(text: str) -> Zone | None:
    """The clock of a whole column, from its header or a remark."""
    if match := _IANA.search(text):
        return match[0]
    found = re.sub(r"\b(utc|gmt)|(utc|gmt|cet)\b", r" \g<0> ", words(text)).split()  # as in TIMEUTC
    zone = next((zone for name, zone in _WHOLE_COLUMN.items() if name in found), None)
    offset = re.search(r"(?i)(utc|gmt) ?[-+]\d[\d:]*", text)
    # In "CET (UTC+1)" the offset is only winter's.
    return named_offset(offset[0], "UTC") if offset and not isinstance(zone, str) else zone


def known_zone(zone: Zone) -> Zone:
    """A name that no time zone has is an error."""
    return find_market(None, zone, None).timezone if isinstance(zone, str) else zone


def given_zone(text: str) -> Zone | None:
    """A clock as a user names it. UTC, UTC-5, +01:00, EST and Etc/GMT+5 are fixed offsets."""
    name = text.strip().lower()
    if name.startswith(("etc/gmt", "etc/utc")) and isinstance(offset := given_zone(name[4:]), int):
        return -offset  # these count westwards
    if _OFFSET.fullmatch(name):
        return named_offset(name, "UTC")
    zone = _WHOLE_COLUMN.get(name)
    try:
        return zone if isinstance(zone, int) else known_zone(text)
    except InputError:
        return zone


def unclear_names(text: str) -> list[str]:
    """Abbreviations such as PST, which name a clock only together with the market's."""
    without_german = re.sub(r"Ist|(?<=\s)ist(?=\s)", " ", text)  # "actual", and "is"
    return [word for word in words(without_german).split() if word in _UNCLEAR]


def is_own_name(name: str, timezone: str) -> bool:
    """Whether a time zone goes by this abbreviation, or is fixed at its offset as Etc/GMT+8 is at PST's."""
    own = _own_names(timezone)
    return name in own or (name in _HOURS and set(own.values()) == {_HOURS[name] * HOUR})


@cache
def _own_names(timezone: str) -> dict[str, int]:
    """A time zone's abbreviations in winter and summer, with their offsets."""
    moments = (datetime(2025, month, 1, tzinfo=ZoneInfo(timezone)) for month in (1, 7))
    return {f"{at:%Z}".lower(): int(offset.total_seconds()) for at in moments if (offset := at.utcoffset())}


def offset_name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"UTC{'-' if offset < 0 else '+'}{hours}:{minutes:02}".removesuffix(":00").removesuffix("+0")
