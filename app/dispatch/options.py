"""The output options: at which step, in which unit, with which tariff and for which reader to answer."""

from contextlib import suppress
from typing import Self

from pydantic import Field, field_validator, model_validator

from spotcast.app.dispatch import units
from spotcast.app.dispatch.consumers import CONSUMERS, Consumer
from spotcast.model.data.duration import parse_duration
from spotcast.model.errors import InputError, quote
from spotcast.model.keywords import Keywords
from spotcast.model.limits import MAX_NAME

FORMATS = ["json", "csv", *CONSUMERS]
_STEPS = (15, 30, 60)  # minutes


class Output(Keywords):
    format: str = Field(
        default="json", description="Who reads the answer.", json_schema_extra={"enum": [*FORMATS]}
    )
    step: int | None = Field(
        default=None, description="Minutes: 15, 30 or 60. By default the format's, or else the prices' own."
    )
    unit: str | None = Field(
        default=None,
        max_length=MAX_NAME,
        description="MWh, kWh or Wh. Needs the prices' own unit. A consumer's format sets it.",
    )
    surcharge: float = Field(
        default=0, gt=-1e9, lt=1e9, description="Added to each price, in the answer's unit."
    )
    tax: float = Field(default=0, description="A fraction such as 0.19, charged on price and surcharge.")
    quantile: str | None = Field(
        default=None,
        max_length=MAX_NAME,
        description="What to plan on: one of the answer's levels, such as `0.9`, or `mean`. By default the "
        "median. JSON and CSV give it as `value`.",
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
        if (name := text.lower().replace("-", "").replace("_", "")) not in FORMATS:
            raise ValueError(f"expected one of {', '.join(FORMATS)}; found {quote(text)}")
        return name

    @field_validator("quantile", mode="before")
    @classmethod
    def _level(cls, given: object) -> str | None:
        """Whether the forecast has that level is known only once it is made."""
        if given is None:
            return None
        text = str(given).lower()
        with suppress(ValueError):
            text = str(float(text))
        return "0.5" if text == "median" else text

    @field_validator("step", mode="before")
    @classmethod
    def _minutes(cls, given: object) -> int | None:
        if given is None:
            return None
        text = str(given)[:40]
        with suppress(InputError):
            seconds = parse_duration(f"PT{text}M" if text.isdecimal() else text, "step").nominal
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
