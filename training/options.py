"""The options of backtests, scores, training and fetching, apart from their code, which `--help` skips."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, Field, field_validator, model_validator

from spotcast.model.errors import InputError, quote
from spotcast.model.limits import FIRST_YEAR, LAST_YEAR, MAX_MAGNITUDE
from spotcast.model.options import FeedChecks, Flag, IssueOptions, Keywords, PeakHours, option

_BATTERY = Flag(panel="Your battery")
FIRST_DAY, LAST_DAY = date(FIRST_YEAR, 1, 1), date(LAST_YEAR, 1, 1)
_FIRST_LIVE_DAY = date(2015, 1, 1)  # an earlier year is a slip, and would cost minutes of requests
_FROM, _TO = AliasChoices("from", "start"), AliasChoices("to", "end")

Architecture = Literal["price-transformer", "encoder-decoder", "autoformer"]
Mask = Literal["causal", "window", "periodic", "full"]
LossName = Literal["pinball", "huber"]


@dataclass(frozen=True)
class Battery:
    power: float = 1.0  # MW at the meter, either way
    energy: float = 2.0  # MWh in the cells
    efficiency: float = 0.9  # of the round trip, lost equally each way
    cycles: float | None = None  # the most that leaves the cells in a day, in units of `energy`
    wear: float = 0.0  # in the prices' unit, on the energy sold


def _is_published(day: date) -> date:
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    if not _FIRST_LIVE_DAY <= day <= tomorrow:
        raise ValueError(f"expected a day from {_FIRST_LIVE_DAY} to {tomorrow}, found {day}")
    return day


Day = Annotated[date, Field(ge=FIRST_DAY, le=LAST_DAY)]
LiveDay = Annotated[date, AfterValidator(_is_published)]


class ScoreOptions(Keywords):
    spike: float | None = option(
        None, "Score the chances of a price above this.", Flag("PRICE"), ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE
    )
    peak: PeakHours | None = option(
        None, "Local peak hours, such as 8-11,17-22. By default the most expensive third.", Flag("HOURS")
    )
    battery: tuple[float, float] = option(
        (Battery.power, Battery.energy), "The battery's MW and MWh.", Flag("MW,MWH", panel=_BATTERY.panel)
    )
    efficiency: float = option(Battery.efficiency, "Of the round trip, as a fraction.", _BATTERY)
    cycles: float | None = option(
        None, "The most full cycles in a day. By default, any number.", _BATTERY, gt=0, le=1000
    )
    wear: float = option(0, "Cost on the energy sold, in the prices' unit.", _BATTERY, ge=0, le=MAX_MAGNITUDE)

    @field_validator("battery", mode="before")
    @classmethod
    def _size(cls, given: object) -> tuple[float, float]:
        try:
            power, energy = map(float, given if isinstance(given, list | tuple) else str(given).split(","))
        except (TypeError, ValueError):
            raise ValueError(f"expected MW and MWh, such as 10,20; found {quote(str(given))}") from None
        if not (1e-6 <= power <= 1e6 and 0.01 <= energy / power <= 1000):
            raise ValueError(f"expected MW and MWh for 0.01 to 1,000 hours, found {power:g} and {energy:g}")
        return power, energy

    @field_validator("efficiency")
    @classmethod
    def _fraction(cls, given: float) -> float:
        if not 0.1 <= given <= 1:
            raise ValueError(f"expected a fraction from 0.1 to 1, such as 0.9 for 90%; found {given:g}")
        return given


class Days(Keywords):
    start: Day | None = option(None, "The first local day.", Flag("DATE", "--from"), validation_alias=_FROM)
    end: Day | None = option(
        None, "The last, included. By default the latest.", Flag("DATE", "--to"), validation_alias=_TO
    )

    @model_validator(mode="after")
    def _days_in_order(self) -> Self:
        if self.start and self.end and self.end < self.start:
            raise InputError("end", f"the last day, {self.end}, is before the first, {self.start}")
        return self


class RowOptions(Days):
    id: str | None = option(None, "A given id or a live market. By default, all.", coerce_numbers_to_str=True)
    unit: str | None = option(None, "Where an id has had several units, the one to take.")
    step: int | None = option(None, "Where it has had several steps, the one to take.", Flag("MINUTES"))
    live: bool | None = option(None, "Take only live markets, or only callers' own ids.")
    feed_checks: FeedChecks = True
    hindsight: bool = option(False, "Also score forecasts that came too late, such as those of the past.")


class JudgeOptions(ScoreOptions, RowOptions):
    real_time: bool | None = option(None, "Forecasts count until their steps begin. By default, by market.")
    issued: time | None = option(None, "Your own gate closure: local time on the day before.", Flag("HH:MM"))


class _Origins(Days):
    start: Day = option(..., "The first local day to forecast.", Flag("DATE", "--from"))
    every: int | str | None = option(
        None,
        "Forecast this often, such as PT1H, from the prices up to then. By default once a day, for the next.",
        Flag("DURATION"),
    )
    horizon: int | str = option(
        "P1D", "Steps to forecast from each origin, or a duration whose days have 24 hours."
    )
    step: int | None = option(
        None, "5 for five-minute forecasts. By default the prices' own, but at least 15.", Flag("MINUTES")
    )
    history: int | None = option(None, "Steps of history to use. By default, all that the model reads.")
    feed_checks: FeedChecks = True


class BacktestOptions(ScoreOptions, IssueOptions, _Origins):
    """docs/backtest.md describes these. `--help` lists the last group first."""


class TrainOptions(IssueOptions):
    """docs/training.md describes these."""

    until: Day | None = option(None, "Use only data before this local day.", Flag("DATE"))
    model: Path | None = option(None, "A bundle to start from, instead of the bundled model.", Flag("DIR"))
    from_scratch: bool = option(False, "Start from random weights instead of fine-tuning.")
    arch: Architecture | None = option(
        None, "The network. By default the bundled model's; another is trained from scratch."
    )
    horizon: int | str | None = option(None, "How far it should reach, if over a week: steps, or up to P30D.")
    experiment: bool = option(False, "Split 70/15/15 by time and score the last 15%. Not for serving.")
    loss: LossName = option("pinball", "For the point forecast.")
    steps: int | None = option(None, "Gradient steps, at most. By default, by the amount of data.", ge=1)
    window: int | None = option(None, "Hours that windowed attention reaches each way.", ge=1, le=672)
    mask: Mask | None = option(None, "The encoder-decoder's self-attention.")
    period: int | None = option(None, "Hours; of the periodic mask.", ge=1, le=672)
    seed: int = option(0, "The same seed gives the same model.", ge=0, le=2**31)
    feed_checks: FeedChecks = True


class FetchOptions(Days):
    start: LiveDay = option(..., "The first local day, such as 2024-01-01.", Flag("DATE", "--from"))
    hourly: bool = option(False, "Average quarter-hours into hours.")
    weather: bool = option(True, "The region's weather, as forecast two days ahead.")
    grid: bool = option(True, "The grid operators' day-ahead forecasts of load.")
    wind_solar: bool = option(False, "Also their forecasts of wind and solar, which come after the auction.")


class RetrainOptions(IssueOptions):
    """docs/retraining.md describes these."""

    models: Path = option(
        Path("models"), "The folder that `serve` is given.", Flag("DIR", envvar="SPOTCAST_MODELS")
    )
    name: str | None = option(None, "The model's folder in `models`. By default the market.")
    rollback: bool = option(False, "Return to the last version instead.")
    start: LiveDay | None = option(
        None, "Fetch back to this day. At first, three years.", Flag("DATE", "--from")
    )
    hourly: bool = option(False, "Average finer prices into hours.")
    dry_run: bool = option(False, "Score and report, but promote nothing.")
    half_life: int = option(90, "Days in which a day's weight halves.", ge=1)
    seed: int = option(0, "The same seed gives the same model.", ge=0, le=2**31)
    feed_checks: FeedChecks = True
