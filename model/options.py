"""Options come in groups, and each is declared once: flags and query parameters are made from the fields.

The model's own groups are here too. No module of options imports NumPy, so that `--help` is quick.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from spotcast.model.errors import InputError, quote
from spotcast.model.limits import HIGHEST_LEVEL, LOWEST_LEVEL, MAX_LEVELS, MAX_MAGNITUDE

MAX_THRESHOLDS = 100
MAX_SCENARIOS = 1000
MAX_SEED = 2**64 - 1

Hours = tuple[int, ...]  # of the local clock, from 0 to 23
_RANGE = re.compile(r"\s*([0-9]{1,2})(?::00)?\s*-\s*([0-9]{1,2})(?::00)?\s*")


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line, where its name and type do not say it all."""

    metavar: str | None = None
    name: str | None = None  # such as --from, which Python does not allow as a keyword
    panel: str | None = None  # of `--help`; by default the group's
    envvar: str | None = None


def option(default: Any, description: str, flag: Flag | None = None, **checks: Any) -> Any:
    """A field of a group. A default of `...` makes it required, and `checks` are those of `Field`."""
    field = Field(default, description=description, **checks)
    field.metadata += [flag] if flag else []
    return field


def about(description: str) -> Any:
    """Describes a field of an answer, for OpenAPI."""
    return Field(description=description)


class Keywords(BaseModel):
    # defer_build: a program uses few of the groups, and each takes time to build.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)

    panel: ClassVar[str | None] = None  # the heading of its flags in `--help`

    @classmethod
    def of(cls, **options: object) -> Self:
        """From texts or numbers. None is an option that was not given."""
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")) from None

    def given(self, group: "type[Keywords] | None" = None) -> dict[str, Any]:
        """The options that were given, as keywords. With a `group`, only those that belong to it."""
        fields = (group or type(self)).model_fields
        return {name: getattr(self, name) for name in fields if name in self.model_fields_set}


FeedChecks = Annotated[
    bool, Field(description="Whether to mask values that look like a faulty feed, or take all as they are.")
]


def listed(given: object) -> list[str]:
    """The items of a list, a single one, or text with commas."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else str(given).split(",")
    return [str(item).strip() for item in items]


def numbers(given: object, field: str, expected: str) -> list[float]:
    """From a list, a single number, or text such as `0.1,0.9`."""
    found = []
    for text in listed(given):
        try:
            found.append(float(text))
        except ValueError:
            raise InputError(field, f"expected {expected}; found {quote(text)}") from None
    return found


def peak_hours(given: object) -> Hours:
    """`8-20` runs from 08:00 to 20:00. Several are separated by commas, and one may pass midnight."""
    hours: set[int] = set()
    for part in str(given).split(",", 24):
        match = _RANGE.fullmatch(part)
        first, end = map(int, match.groups()) if match else (0, 0)
        if first == end or first > 23 or end > 24:
            cause = f"expected whole local hours such as 8-20, or 8-11,17-22; found {quote(str(given))}"
            raise InputError("peak", cause)
        hours.update(hour % 24 for hour in range(first, end if first < end else end + 24))
    return tuple(sorted(hours))


PeakHours = Annotated[Hours, BeforeValidator(peak_hours, json_schema_input_type=str)]


class Details(Keywords):
    thresholds: tuple[float, ...] = option(
        (),
        f"Up to {MAX_THRESHOLDS} prices, in the answer's unit and with its tariff. Each step "
        "gains the chance of a price under each.",
        Flag("PRICE,..."),
    )
    scenarios: Annotated[int, Field(ge=0, le=MAX_SCENARIOS)] = option(
        0, f"How many equally likely paths through all steps to give, up to {MAX_SCENARIOS:,}.", Flag("COUNT")
    )
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = option(
        0, "The same request with the same seed gives the same paths. By default 0."
    )
    daily: bool = option(
        False, "Whether to give each whole local day's baseload, peak, minimum, maximum and spread."
    )
    peak: PeakHours | None = option(
        None,
        "The peak hours for `daily`, such as `8-20` or `8-11,17-22`, on every day. By default the market's.",
        Flag("HOURS"),
    )

    @property
    def asked(self) -> list[str]:
        return [name for name in ("thresholds", "scenarios", "daily") if getattr(self, name)]

    @field_validator("thresholds", mode="before", json_schema_input_type=str)
    @classmethod
    def _rising_prices(cls, given: object) -> tuple[float, ...]:
        prices = numbers(given, "thresholds", "prices such as 0,250")
        if len(prices) > MAX_THRESHOLDS:
            raise InputError("thresholds", f"expected at most {MAX_THRESHOLDS} prices, found {len(prices):,}")
        if odd := [price for price in prices if not abs(price) <= MAX_MAGNITUDE]:
            raise InputError("thresholds", f"expected a price, found {odd[0]:g}")
        return tuple(sorted({price + 0.0 for price in prices}))  # the sum turns -0 into 0

    @field_validator("scenarios", mode="before")
    @classmethod
    def _count(cls, given: object) -> object:
        if isinstance(given, bool):  # True would pass for one path
            raise ValueError("expected a number of paths, such as 200")
        return given


def checked_levels(levels: Sequence[float], field: str = "quantiles") -> tuple[float, ...]:
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise InputError(field, f"expected 1 to {MAX_LEVELS} levels, found {len(levels)}")
    rounded = sorted({round(float(level), 6) for level in levels})  # 0.07, not 0.06999999999999999
    if outside := [level for level in rounded if not LOWEST_LEVEL <= level <= HIGHEST_LEVEL]:
        raise InputError(
            field, f"expected a level from {LOWEST_LEVEL} to {HIGHEST_LEVEL}, found {outside[0]:g}"
        )
    return tuple(rounded)


class IssueOptions(Keywords):
    issued: time | None = option(
        None,
        "The local time at which each day is forecast, on the day before. By default, gate closure.",
        Flag("HH:MM"),
    )
    real_time: bool | None = option(
        None, "Prices are known only up to the time of issue. By default, as their name or the market says."
    )
    known_ahead: tuple[str, ...] = option(
        (), "Covariates that you have by the time of issue, though they count as late.", Flag("NAME,...")
    )

    @field_validator("issued", mode="before")
    @classmethod
    def _time_of_day(cls, given: object) -> time:
        if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(given).strip())):
            raise ValueError(f"expected a local time from 00:00 to 23:59, found {quote(str(given))}")
        return time(int(match[1]), int(match[2]))

    @field_validator("known_ahead", mode="before")
    @classmethod
    def _names(cls, given: object) -> list[str]:
        return list(filter(None, listed(given)))
