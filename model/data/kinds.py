"""What a covariate's name says: one table of words, kinds.toml, for files, frames and requests alike."""

import re
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from math import inf
from string import Template
from typing import Any, Literal

# When a covariate's values become known. `weather` is forecast a week ahead, and what is `early` before the
# auction. Forecasts of `renewables` may come after it. Another `price` is known no further than the price
# itself, and an `outturn` only afterwards. The `day_ahead` price is known once its auction has cleared.
Group = Literal["weather", "early", "renewables", "day_ahead", "price", "outturn"]


@dataclass(frozen=True)
class Meaning:
    """A row of the table. Its patterns apply to `words(name)`."""

    name: str
    group: Group
    example: str  # a name that has this meaning
    within: str = ""  # words that give this meaning wherever they stand in a name
    whole: str = ""  # names that mean just this, as `name` does
    is_kind: bool = False  # the features tell it from others, so these rows are part of the bundles' format
    is_instant: bool = False  # read at an instant, unless the source says otherwise


def _word(pattern: str) -> str:
    """Not as a part of a longer Latin word. A digit or a Chinese character may touch it."""
    return f"(?<![a-z])(?:{pattern})(?![a-z])"


CURRENCIES = "eur|usd|gbp|aud|cad|nzd|cny|rmb|jpy|chf|dkk|nok|sek|pln|czk|huf|ron|bgn|brl|inr|krw|mxn|sgd"
# The only pattern for names as they are written, since `words` drops symbols.
MONEY = re.compile(rf"(?i)[€$£¥円]|元/|{_word(CURRENCIES)}|/ ?[mk]wh")
PRICE = re.compile(
    r"price|preis|prix|precio|pre[çc]o\b|prezz|prijs|pris\b|fiyat|цена|(?<![竞评])价|プライス|価格|가격|(da|rt|\b)lb?mp\b"
    r"|\b(cena|hinta|rrp|spp|pun|mcp|smp|hoep|prc|ptf|pld|pml|usep|mcc|mlc|mce|auction|elspot)\b"
)
PART_OF_A_PRICE = re.compile(
    r"congest|loss|component|system ?energy|\b(mcc|mlc|mce|mghg|cong|ene|ghg)\b|阻塞|网损"
)
FUEL = re.compile(
    r"\b((erd|aard|nat)?gas|gaz|ng|coal|oil|öl|diesel|fuel|lng|kohle|co2|carbon)(price|preis|prijs|pris)?\b"
    r"|\b(brent|ttf|nbp|peg|eua|henry ?hub)\b|mmbtu|天然气|[气煤碳油]价"
)
PREDICTION = re.compile(r"\b(forecast(ed)?|predicted|prediction|pre ?dispatch)\b|预测")
FORECAST = re.compile(
    r"forecast|prognos|prévision|prevision|predict|day ?ahead|\bfcst?\b|预测|日前|予測"
    r"|bid ?close|\b(stwpf|stppf|wgrpp|pvgrpp|cop ?hsl|mtlf)\b"  # ERCOT's
)
# Known only after delivery, or together with the price. 出清发布 is a stage at which forecasts are disclosed.
# TOTALDEMAND is AEMO's.
OUTTURN = re.compile(
    r"actual|outturn|reali[sz]|observed|measured|metered|real ?time|intraday|current|error|volume|cleared"
    r"|schedul|accepted|awarded|traded|deviation|abweichung|imbalance|\b(id|rt|rti|rtload|ist)\b"
    r"|\b(load|demanda?|wind|solar) (act|obs|real)\b|net ?position|(^|physical ?|border ?)flows?\b"
    r"|^totaldemand$|实际|实时|出清(?!发布)|偏差|実績"
)
_NAMED = {"price": PRICE, "part": PART_OF_A_PRICE, "fuel": FUEL, "prediction": PREDICTION, "outturn": OUTTURN}


def _meaning(name: str, words: str = "", within: str = "", **row: Any) -> Meaning:
    """In kinds.toml, `words` count wherever they stand, as `within` does, but only as whole words."""
    within = Template(within).substitute({key: pattern.pattern for key, pattern in _NAMED.items()})
    return Meaning(name, within="|".join(filter(None, [words and _word(words), within])), **row)


_ROWS = tomllib.loads(files(__package__).joinpath("kinds.toml").read_text("utf-8"))
TABLE = tuple(_meaning(name, **row) for name, row in _ROWS.items())

INSTANTS = frozenset(row.name for row in TABLE if row.is_instant)
WEATHER = frozenset(row.name for row in TABLE if row.whole and row.group == "weather")
# What the weather or the whole grid decides, and the price.
KNOWN = WEATHER | {"price", "load", "wind", "solar", "generation", "renewables", "zonal_load"}

# In any usual unit. What is often larger is something else, such as wind power called `wind_speed`.
_MOST_WEATHER: dict[str | None, float] = {
    "wind_speed": 150,
    "radiation": 1500,
    "temperature": 600,
    "humidity": 110,
    "cloud_cover": 110,
}

_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{3})(?=[A-Z][a-z]{2})(?!Dspeed|Dcover)")
_LONGEST = 200  # characters of a name that are searched, which bounds the time that takes


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """`DayAheadPrice_EUR` gives `day ahead price eur`."""
    spaced = _CAMEL.sub(" ", re.sub(r"[mkg]Wh?\b", lambda unit: unit[0].lower(), text))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=4096)
def meanings(name: str) -> tuple[Meaning, ...]:
    """The rows that fit a name, in the table's order."""
    plain = words(name[:_LONGEST])
    said = f"{plain} price" if MONEY.search(name) else plain
    return tuple(
        row
        for row in TABLE
        if (row.within and re.search(row.within, said)) or (row.whole and re.fullmatch(row.whole, plain))
    )


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    """What the features take a covariate for: `NL_wind_speed_100m` is a `wind_speed`."""
    return next((row.name for row in meanings(name) if row.is_kind), None)


@lru_cache(maxsize=4096)
def group_of(name: str, size: float = 0) -> Group | None:
    """None: the name does not say when its values are known, or their usual `size` belies it."""
    if size > _MOST_WEATHER.get(kind_of(name), inf):
        return None
    return next((row.group for row in meanings(name)), None)


def is_weather(name: str) -> bool:
    return any(row.group == "weather" for row in meanings(name))


@lru_cache(maxsize=4096)
def standard_name(name: str) -> str:
    """`负荷` and `Total Load` are `load`. Any other name, such as `load_FR`, stays as it is."""
    rows, plain = meanings(name), words(name[:_LONGEST])
    if rows and rows[0].group in ("price", "outturn"):
        return name
    return next((row.name for row in rows if row.whole and re.fullmatch(row.whole, plain)), name)


def canonical(name: str) -> str:
    """The name that a covariate has in answers: `Wind Speed` is `wind_speed`, but `风速` is not renamed."""
    plain = name.strip().lower().replace(" ", "_").replace("-", "_")
    return plain if plain in KNOWN or plain == "day_ahead" else name


@lru_cache(maxsize=4096)
def letters_of(name: str) -> str:
    """The same however a name is spelt: a file's `load_DE-LU` is read as `load_de_lu`."""
    return re.sub(r"[\W_]+", "", standard_name(name).casefold())
