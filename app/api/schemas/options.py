"""Options in the query string: how to answer, and what a request without a JSON body needs besides."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from spotcast.app.api.schemas.request import Text
from spotcast.app.dispatch import units
from spotcast.app.dispatch.formats import CONSUMERS, Consumer
from spotcast.app.dispatch.tariff import LEVELS
from spotcast.model.data.duration import parse_duration
from spotcast.model.errors import InputError, quote

_FORMATS = ["json", "csv", *CONSUMERS]
_EXPLAIN_FORMATS = ["json", "png"]
_STEPS = (15, 30, 60)  # minutes


def _horizon(text: str) -> int | str:
    if text.isdecimal() and len(text) < 10:
        return int(text)
    if text[:1] not in ("P", "p"):
        raise ValueError("expected a whole number of steps, like 24, or an ISO 8601 duration, like P1D")
    return text


TextHorizon = Annotated[int | Text, BeforeValidator(_horizon, json_schema_input_type=str)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """An empty value, as a form sends for a field left alone, is no value."""
        given: dict[str, str] = {}
        for name, value in pairs:
            if (value := value.strip()) and given.setdefault(name, value) != value:
                raise InputError(name[:40], "is given twice, with different values")
        return cls.model_validate(given)


class Output(_Options):
    format: str = Field("json", description="Who reads the answer.", json_schema_extra={"enum": [*_FORMATS]})
    step: int | None = Field(
        None, description="Minutes: 15, 30 or 60. By default the format's, or else the prices' own."
    )
    unit: Text | None = Field(
        None, description="MWh, kWh or Wh. Needs the prices' own unit. A consumer's format sets it."
    )
    surcharge: float = Field(0, gt=-1e9, lt=1e9, description="Added to each price, in the answer's unit.")
    tax: float = Field(0, description="A fraction such as 0.19, charged on price and surcharge.")
    quantile: str | None = Field(
        None,
        description="What to plan on; by default the median. JSON and CSV give it as `value`.",
        json_schema_extra={"enum": [*LEVELS]},
    )

    @property
    def consumer(self) -> Consumer | None:
        return CONSUMERS.get(self.format)

    @property
    def step_seconds(self) -> int | None:
        if self.step:
            return self.step * 60
        return self.consumer.step if self.consumer else None

    @field_validator("format")
    @classmethod
    def _known_format(cls, text: str) -> str:
        return _one_of(text.lower().replace("-", "").replace("_", ""), _FORMATS)

    @field_validator("quantile")
    @classmethod
    def _known_level(cls, text: str) -> str:
        with suppress(ValueError):
            text = str(float(text))
        return _one_of("0.5" if text.lower() == "median" else text.lower(), LEVELS)

    @field_validator("step", mode="before")
    @classmethod
    def _minutes(cls, text: str) -> int:
        with suppress(InputError):
            seconds = parse_duration(f"PT{text}M" if text.isdecimal() else text[:40], "step").nominal
            if seconds / 60 in _STEPS:
                return seconds // 60
        raise ValueError(f"expected 15, 30 or 60 minutes, found {quote(text)}")

    @field_validator("tax")
    @classmethod
    def _fraction(cls, tax: float) -> float:
        if not 0 <= tax < 1:
            raise ValueError("expected a fraction from 0 to below 1; write 19% as 0.19")
        return tax

    @model_validator(mode="after")
    def _unit_fits(self) -> Self:
        if self.unit is not None:
            if (parts := units.split(self.unit)) is None:
                raise InputError("unit", f"expected MWh, kWh or Wh, found {quote(self.unit)}")
            if self.consumer and parts[1] != self.consumer.energy:
                raise InputError("unit", f"{self.format} reads prices per {self.consumer.energy}")
        return self


class LiveOptions(Output):
    horizon: TextHorizon = Field(
        "P2D", description="How far to forecast beyond the known prices: a number of steps, or a duration."
    )
    model: Text | None = Field(None, description="A model's folder, name or id from GET /models.")


class FileOptions(Output):
    market: Text | None = Field(None, description="A preset: gives the clock, and picks among zones' prices.")
    timezone: Text | None = Field(None, description="Any other market's IANA zone.")
    country: Text | None = Field(None, description="An ISO 3166 code, for holidays, with `timezone`.")
    horizon: TextHorizon = Field(24, description="A number of steps of the answer, or a duration like P1D.")
    origin: Text | None = Field(None, description="Where to start; by default after the last price.")
    model: Text | None = Field(None, description="A model's folder, name or id from GET /models.")
    covariates: str | None = Field(
        None, max_length=5000, description="Columns to use, such as `load,wind`, or `none`."
    )
    price_column: str | None = Field(
        None, max_length=500, description="The column, node or sheet to forecast, where there are several."
    )
    price_unit: Text | None = Field(None, description="Such as EUR/MWh, where the files do not state it.")
    date_order: Text | None = Field(None, description="How to read 01/02/2025: `dmy`, `mdy` or `ymd`.")
    stamps: Text | None = Field(None, description="`start` or `end`, for files that do not say.")


class ExplainOptions(_Options):
    day: int = Field(1, ge=1, lt=10**9, description="The lead day whose attention is given.")
    format: str = Field(
        "json", description="The data, or a figure of it.", json_schema_extra={"enum": [*_EXPLAIN_FORMATS]}
    )

    @field_validator("format")
    @classmethod
    def _known_format(cls, text: str) -> str:
        return _one_of(text.lower(), _EXPLAIN_FORMATS)


def _one_of(text: str, choices: list[str]) -> str:
    if text not in choices:
        raise ValueError(f"expected one of {', '.join(choices)}; found {quote(text)}")
    return text
