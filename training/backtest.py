"""A backtest: replay a model from each local midnight, score it, and say what the scores are worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from spotcast.model.bundle import Source
from spotcast.model.data.align import Prices, align, read_prices
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY, Floats, Ints, Series, is_weather
from spotcast.model.data.table import Table
from spotcast.model.data.time import end_of_day, midnights
from spotcast.model.errors import InputError, Notice
from spotcast.model.forecaster import Forecaster
from spotcast.model.keywords import Keywords
from spotcast.model.leakage import seen_in_training
from spotcast.model.limits import FIRST_YEAR, LAST_YEAR, MIN_HISTORY
from spotcast.model.query import average_steps, horizon_steps
from spotcast.training.evaluation.metrics import Scores, outcomes, score

Dates = NDArray[np.datetime64]

_AFTER_AUCTION = frozenset({"wind", "solar", "renewables"})
_REASONS = {
    "no_prices": "there are no prices to score them on",
    "too_little_history": "too few prices came just before them",
}
_LISTED = 5  # runs of skipped days that a warning spells out


class BacktestOptions(Keywords):
    start: date
    end: date | None = None  # included; None: the last day with prices
    horizon: int | str = "P1D"  # steps, or a duration whose days have 24 hours
    history: int | None = None  # steps; None: all that the model reads
    feed_checks: bool = True


@dataclass(frozen=True)
class Backtest:
    model: str
    table: Table
    history: int
    covariates: list[str]  # those with a value on some scored day
    dates: list[date]  # the local days that were scored
    origins: Ints
    forecast: Floats  # (days, horizon, 8): QUANTILES, then the mean
    outcome: Floats  # (days, horizon)
    scores: Scores
    skipped: dict[str, int]  # days, by reason
    warnings: list[Notice]
    notes: list[Notice]

    @property
    def first_day(self) -> tuple[Floats, Floats]:
        """The outcome and the forecast over the first 24 hours."""
        steps = DAY // self.table.step
        return self.outcome[:, :steps], self.forecast[:, :steps]


def backtest(
    forecaster: Forecaster,
    market: Market,
    prices: Sequence[Series],
    covariates: Sequence[Series],
    options: BacktestOptions,
) -> Backtest:
    known = _prices_until(market, prices, options.end)
    inputs = align(market, prices, covariates, known.model_step)
    table = (
        inputs if known.answer_step == inputs.step else align(market, prices, covariates, known.answer_step)
    )
    if options.feed_checks:  # outcomes are judged in hindsight, and each forecast judges its own past
        table = mask_faults(table)
    parts = table.step // inputs.step
    manifest = forecaster.bundle_for(inputs.step, market).manifest
    horizon = horizon_steps(options.horizon, table.step, manifest.horizon // parts)
    history = _history(options.history, table.step, manifest.history // parts)

    dates, origins = _days(table, options.start, options.end)
    priced = np.isfinite(outcomes(table, origins, min(horizon, DAY // table.step))).any(axis=1)
    if not priced.any():
        raise InputError("start", f"no prices on these days; they run from {_span(*_priced_days(table))}")
    forecast = forecaster.replay(
        inputs, origins[priced], horizon * parts, history * parts, options.feed_checks
    )
    forecast = average_steps(forecast, parts, axis=1)
    made = ~np.isnan(forecast).all(axis=(1, 2))
    if not made.any():
        cause = f"too little history: a day needs {MIN_HISTORY // DAY} days of prices shortly before it"
        raise InputError("start", cause)
    scored = np.array(priced)
    scored[priced] = made
    skipped = {"no_prices": dates[~priced], "too_little_history": dates[priced & ~scored]}

    origins, forecast = origins[scored], forecast[made]
    outcome = outcomes(table, origins, horizon)
    ends = origins + horizon * table.step
    used = _covariates_used(table, int(origins[0]), int(ends[-1]))
    return Backtest(
        model=manifest.id,
        table=table,
        history=history,
        covariates=used,
        dates=dates[scored].tolist(),
        origins=origins,
        forecast=forecast,
        outcome=outcome,
        scores=score(table, origins, forecast),
        skipped={reason: len(days) for reason, days in skipped.items()},
        warnings=[
            *_seen_in_training(manifest.trained_on, table.market, origins, ends),
            *_left_out(skipped, outcome),
            *_change_of_step(known, table.step, int(origins[0])),
            *table.notices,
        ],
        notes=[*_hindsight(manifest.trained_on, int(ends[-1])), *_covariate_notes(used)],
    )


def _prices_until(market: Market, prices: Sequence[Series], last: date | None) -> Prices:
    """Their step is the one that the market had on day `last`, whatever it changed to later."""
    known = read_prices(market, prices)
    if last and _local_date(market, int(known.segments.ends[0])) < last < _local_date(market, known.end):
        return read_prices(
            market, prices, end_of_day(market.timezone, int(midnights(market.timezone, last, last)[0]))
        )
    return known


def _history(asked: int | None, step: int, most: int) -> int:
    if asked is not None and asked * step < MIN_HISTORY:
        raise InputError("history", f"expected at least {MIN_HISTORY // step} steps, found {asked}")
    return min(asked or most, most)


def _days(table: Table, first: date, last: date | None) -> tuple[Dates, Ints]:
    for keyword, day in (("start", first), ("end", last)):
        if day and not FIRST_YEAR <= day.year <= LAST_YEAR:
            raise InputError(keyword, f"expected a year from {FIRST_YEAR} to {LAST_YEAR}, found {day.year}")
    if last and last < first:
        raise InputError("end", f"{last} is before `start`, {first}")
    last = last or max(first, _priced_days(table)[1])
    dates = np.arange(np.datetime64(first), np.datetime64(last) + 1)
    origins = midnights(table.market.timezone, first, last)
    # Where midnight falls within a step (India, with prices on the UTC hour), the next one starts the day.
    return dates, origins + (table.start - origins) % table.step


def _priced_days(table: Table) -> tuple[date, date]:
    first, last = table.start + table.step * np.flatnonzero(np.isfinite(table.prices))[[0, -1]]
    return _local_date(table.market, int(first)), _local_date(table.market, int(last))


def _covariates_used(table: Table, start: int, end: int) -> list[str]:
    values = table.unfilled(start, 0, (end - start) // table.step).covariates
    return [name for name, row in zip(table.names, values, strict=True) if np.isfinite(row).any()]


def _seen_in_training(
    sources: Sequence[Source], market: Market, origins: Ints, ends: Ints
) -> Iterator[Notice]:
    overlaps = seen_in_training(sources, market, origins, ends)
    seen = overlaps.any(axis=0)
    if markets := {source.market for source, days in zip(sources, overlaps, strict=True) if days.any()}:
        until = max(source.until for source in sources).astimezone(UTC)
        yield Notice(
            "trained_on_scored_days",
            f"The model was trained on days being scored ({seen.sum():,} of {len(origins):,}), in "
            f"{', '.join(sorted(markets))}. If this market is one of those, or is coupled to one, the scores "
            f"flatter it. Its training data ends at {until:%Y-%m-%d %H:%M} UTC.",
        )


def _hindsight(sources: Sequence[Source], end: int) -> Iterator[Notice]:
    if any(source.until.timestamp() > end for source in sources):
        message = "The model was trained on later days than these, so it could not have been run at the time."
        yield Notice("trained_on_later_days", message)


def _left_out(skipped: dict[str, Dates], outcome: Floats) -> Iterator[Notice]:
    for reason, days in skipped.items():
        if len(days):
            runs = np.split(days, np.flatnonzero(np.diff(days).astype(int) > 1) + 1)
            spans = ", ".join(_span(run[0].item(), run[-1].item()) for run in runs[:_LISTED])
            more = ", and more" if len(runs) > _LISTED else ""
            yield Notice(reason, f"Days skipped because {_REASONS[reason]}: {len(days):,} ({spans}{more}).")
    if missing := np.isnan(outcome).sum():
        yield Notice(
            "missing_outcomes", f"Steps left out for want of a price: {missing:,} of {outcome.size:,}."
        )


def _change_of_step(prices: Prices, step: int, start: int) -> Iterator[Notice]:
    ends = prices.segments.ends
    coarser = ends[(ends - prices.segments.starts > step) & (ends > start)]
    if coarser.size:
        yield Notice(
            "step_changes",
            f"Prices up to {_local_date(prices.market, int(coarser[-1]) - 1)} are coarser than the "
            f"{step // 60} minutes scored, and were held. Backtest the two periods apart.",
        )


def _covariate_notes(names: list[str]) -> Iterator[Notice]:
    if late := [name for name in names if name in _AFTER_AUCTION]:
        yield Notice(
            "after_auction",
            f"Uses {', '.join(late)}: in Europe such forecasts are due only after the day-ahead auction. "
            "To score what a bidder knows, leave them out with `covariates`.",
        )
    if weather := [name for name in names if is_weather(name)]:
        yield Notice(
            "weather",
            f"Uses {', '.join(weather)} as if known over the whole horizon. Unless the files hold "
            "forecasts as they were issued, the scores are optimistic.",
        )
    if others := [name for name in names if name not in {*late, *weather}]:
        yield Notice("day_ahead", f"Uses {', '.join(others)} as if published a day ahead.")


def _local_date(market: Market, time: int) -> date:
    return datetime.fromtimestamp(time, ZoneInfo(market.timezone)).date()


def _span(first: date, last: date) -> str:
    return str(first) if first == last else f"{first} to {last}"
