"""Names as publishers write them: how to compare them, and which price, unit and zone they speak of.

Other words are in model/data/kinds.toml. Patterns apply to `words(...)` of a name, unless they are units.
"""

import re
import unicodedata
from functools import lru_cache

from spotcast.app.files.limits import MAX_TEXT
from spotcast.model.data.kinds import CURRENCIES, FUEL, PART_OF_A_PRICE, PREDICTION, words
from spotcast.model.data.markets import PRESETS, ZONE_TABLE

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def tidy(text: str) -> str:
    """One short line that a terminal prints as it is."""
    text = unicodedata.normalize("NFKC", text[:MAX_TEXT])
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


def bare(text: str) -> str:
    """The words outside brackets, which is where units stand."""
    return words(_BRACKETS.sub(" ", text))


def has_name(header: str, name: str) -> bool:
    """Whether a user may call a column so: with or without its unit."""
    return words(name) in {words(header), words(re.split(r"[\[(]", header)[0]), bare(header)} - {""}


def contains(text: str, part: str) -> bool:
    """Whether the words of `part` stand together in `text`."""
    return f" {words(part)} " in f" {words(text)} " or (not part.isascii() and part in text)


def encoding_hint(names: str) -> str:
    return "" if names.isascii() else ". Give `encoding` if these names look garbled"


EARLY_PRICE = re.compile(f"{FUEL.pattern}|{PREDICTION.pattern}")  # it says nothing of the outcome
# Prices that are not the one to forecast, unless the user says so.
OTHER_PRICE = re.compile(
    rf"{PART_OF_A_PRICE.pattern}|{EARLY_PRICE.pattern}|energy ?price ?(da|rt)\b|volume"
    r"|\b(lag\d*|lagged|neighbours|anrainer)\b"
)
NESTED = "[nested]"  # ends the header of a field from a list within a record, such as a fee
# Of other markets than that for energy. These count in brackets too.
BALANCING = re.compile(
    r"imbalance|balancing|dengesizlik|ausgleich|\brebap\b|onbalans|desv[ií]o|sbilanciament|niezbilans"
    r"|不平衡|インバランス|regulating|(in|de)cremental|system ?(buy|sell)"
    r"|écarts|ancillary|(reserve|capacity) ?price|\b(mcpc|reg ?(up|dn|down)|fcr|[am]? ?frr|smf)\b"
)
FORECAST_QUANTITY = re.compile(
    r"load|demand|wind|solar|hydro\b|generation|renewable|\b(stwpf|stppf|wgrpp|pvgrpp|mtlf)\b"
    r"|负荷|风电|光伏|水电|新能源|可再生"
)
# A cell that marks its row's price as a forecast, or a header under which "true" does.
PREDICTED = re.compile(
    r"(is |price )?(forecast(ed|s)?|predicted|prediction|projected|pre ?dispatch|prognose)"
    r"( price| interval| flag)?|预测值?"
)
SECOND_AUCTION = re.compile(r"\bsequence [2-9]\b")  # ENTSO-E's name for a local one
REAL_TIME = re.compile(r"real ?time|intraday|imbalance|balancing|\brt(d|lmp|m|mlzhbspp)?\b|实时")
DAY_AHEAD = re.compile(r"day ?ahead|\bda(lmp|m|mlzhbspp)?\b|日前")  # the longest are in ERCOT's file names
PLACE = re.compile(
    r"node|zone|area|region|location|settlement ?point|submercado|节点|地区"
    r"|\b(hub|bus|name|ptid|country|market|sequence|series|entity|item|asset|site|geo|ticker|symbol)\b"
)
GENERIC = re.compile(r"values?|mw|amount|wert|valor|state|y|数值|column \d+")

# Covariates by default, under these names. What other names mean them is in the table of words.
USUAL = (
    "load", "wind", "solar", "hydro", "generation", "renewables", "zonal_load", "tie_line",
    "temperature", "humidity", "wind_speed", "cloud_cover", "radiation", "precipitation",
)  # fmt: skip
# Where a reading was taken, or how well.
NO_QUANTITY = re.compile(r"\b(stations?|lat|lon|latitude|longitude|elevation|altitude|qn|number|expver)\b")
# Names whose unit decides. Without one, "Last" may be the last price traded.
BY_UNIT = {
    ("wind", "m/s"): "wind_speed", ("wind", "km/h"): "wind_speed", ("wind", "mph"): "wind_speed",
    ("solar", "w/m2"): "radiation", ("last", "mw"): "load", ("last", "gw"): "load",
}  # fmt: skip
# Weather at another height or place, such as wind_speed_10m or temperature_berlin.
MORE_WEATHER = re.compile(r"(temperature|humidity|wind ?speed|radiation) \w.*")
# Among readings, these are means, totals and peaks over the interval that ends at the stamp.
TRAILING = re.compile(r"radiation|irradiance|precipitation|rain|showers|snowfall|gusts|duration|evapo")

# What never stays above a thousand, and what often does.
SMALL = re.compile(
    r"(?i)[€£%°]|(?<![a-z])(euro?|usd|gbp|chf|aud|cad|nzd|gw|m/s|km/h)(?![a-z])|(/|per|pro|_)[ _]?kwh"
    r"|temp|humid|speed|cloud"
)
LARGE = re.compile(
    r"(?i)(?<![a-z])([mk]w|huf|ft|czk|kč|jpy|nok|sek|dkk|kr|pln|zł|ron|lei|try|tl|inr|rs|krw|brl|mxn|rub)(?![a-z])"
    r"|load|last|demand|generation|wind|solar"
)
UNIT = re.compile(r"(?i)[\[(]?([kmg]wh?|%|°?[cf]|m/s|km/h|w/m2|mm|utc|\S+ ?/ ?[mk]wh)[\])]?")
# To the units of the shared tables, as (factor, shift).
_CONVERSIONS = {"kmh": (1 / 3.6, 0), "mph": (0.44704, 0), "kn": (1852 / 3600, 0),
                "f": (5 / 9, -160 / 9), "gw": (1000, 0), "kw": (0.001, 0)}  # fmt: skip
UNIT_SUFFIX = re.compile(rf" ({'|'.join(_CONVERSIONS)}|mw|c|ms|da|pct)$")  # as in load_gw
# Bidding zones go by the names and codes that model/data/zones.toml gives them.
_FORMER = {"DE-AT-LU": "DE-AT-LU", "10Y1001A1001A63L": "DE-AT-LU"}  # until October 2018
_ZONES = {words(name): zone for name, zone in _FORMER.items()} | {
    spelling: zone
    for zone, market in PRESETS.items()
    if ZONE_TABLE[zone].get("group") != "us"  # an operator has many nodes, and no one price
    for name in (zone, market.title, market.eic, *market.aliases, *ZONE_TABLE[zone].get("names", ()))
    if name
    for spelling in (words(name), bare(name))
}
# A short word counts only where it stands alone: `at`, `de` and `nord` are also parts of other names.
_SURE = sorted((name for name in _ZONES if not re.fullmatch(r"[a-z]{1,4}", name)), key=len, reverse=True)
_LONG = re.compile(
    rf"\b(?:{'|'.join(name for name in _SURE if name[0] < chr(0x3000))})\b"
    f"|{'|'.join(name for name in _SURE if name[0] >= chr(0x3000))}"  # Japanese has no spaces
)
_BESIDE = re.compile(
    rf"\b(price|preis|spot|day|ahead|da|auction|bzn|load|forecast|per|[mk]wh?|{CURRENCIES})\b"
)
_MONEY = re.compile(r"(?i)[a-z]+\.? ?/ ?[mk]wh")  # Rs/MWh is not Serbia's
_EIC = re.compile(r"\b\d\dY[-0-9A-Z]{12}[0-9A-Z]\b")


def units(header: str) -> list[str]:
    return re.findall(r"[\[(]([^\[\]()]*)[\])]", header.lower())


def conversion(header: str, name: str) -> tuple[float, float]:
    """A unit outside brackets counts only if `name` drops it, or `convert`'s output would convert twice."""
    found = [re.sub("[°/]", "", unit) for unit in units(header)]
    found += UNIT_SUFFIX.findall(words(header)) if name in USUAL else []
    found += ["kmh"] if (header, name) == ("wspd", "wind_speed") else []  # Meteostat's
    return next((_CONVERSIONS[unit] for unit in found if unit in _CONVERSIONS), (1, 0))


@lru_cache(maxsize=4096)
def find_zone(text: str) -> str | None:
    """A preset's name, or the EIC code of a zone that has no preset."""
    plain = words(_MONEY.sub("", text))
    found = _LONG.search(plain)
    zone = _ZONES.get(found[0] if found else _BESIDE.sub("", plain).strip())
    return zone or next(iter(_EIC.findall(text)), None)


def without_zone(name: str) -> str:
    """Words without those that name a zone."""
    return "" if name in _ZONES else " ".join(_LONG.sub("", name).replace("bzn", "").split())
