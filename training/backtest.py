"""A backtest: forecast the past again from what was known, score it, and say what had to be assumed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, timedelta

import numpy as np

from spotcast.model.availability import Availability, Watch, availability, is_real_time, replay
from spotcast.model.bundle import Source
from spotcast.model.data.align import Prices, align, read_prices
from spotcast.model.data.duration import format_step
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.kinds import group_of
from spotcast.model.data.markets import Market, country_of
from spotcast.model.data.series import DAY, HOUR, Floats, Ints, Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import local_date, midnights, start_of_day, utc_offsets
from spotcast.model.distribution import NETWORK_QUANTILES, QUANTILES, chance_above
from spotcast.model.errors import InputError, Notice
from spotcast.model.forecaster import Forecaster
from spotcast.model.limits import MIN_HISTORY
from spotcast.model.query import average_steps, horizon_steps
from spotcast.model.units import PriceUnit
from spotcast.training.evaluation.metrics import outcomes, ratio
from spotcast.training.evaluation.scores import Evaluation, Forecasts, evaluate, span
from spotcast.training.options import BacktestOptions

MAX_STEPS = 10**7  # of all forecasts together: a year of hourly origins, a week ahead, has 6 million
_NO_UNIT = PriceUnit()


_REASONS = {
    "no_prices": "there are no prices to score them on",
    "too_little_history": "too few prices came just before them, or passed the feed checks",
}
_LISTED = 5  # runs of skipped days that a warning spells out


def backtest(
    forecaster: Forecaster,
    market: Market,
    prices: Sequence[Series],
    covariates: Sequence[Series],
    options: BacktestOptions,
    unit: PriceUnit = _NO_UNIT,
    against: Mapping[str, Sequence[Series]] | None = None,
    watch: Watch | None = None,
) -> Evaluation:
    """`against` has other forecasts of the prices, in their unit, by their keys in `Forecasts.rivals`."""
    given = _prices_until(market, prices, options.end)
    given = given.at_five_minutes() if options.step == 5 else given
    if options.step not in (None, own := given.answer_step // 60):
        raise InputError("step", f"these prices are backtested at {own} minutes, not at {options.step}")
    market = replace(market, real_time=options.real_time or market.real_time).priced_in(unit)
    table = inputs = align(market, prices, covariates, given.model_step, options.feed_checks)
    if given.answer_step != inputs.step:
        table = align(market, prices, covariates, given.answer_step, options.feed_checks)
    if options.feed_checks:  # outcomes are judged in hindsight, and each forecast judges its own past
        table = mask_faults(table)
    every = None  # in seconds
    if options.every is not None:
        every = table.step * horizon_steps(options.every, table.step, 366 * DAY // table.step, field="every")
    known = _known(inputs, covariates, options, table.step)

    parts = table.step // inputs.step
    manifest = forecaster.bundle_for(inputs.step, market).manifest
    # A real-time forecast for the next day first bridges the rest of the day of issue.
    reach = manifest.horizon // parts - (known.real_time and not every) * DAY // table.step
    horizon = horizon_steps(options.horizon, table.step, reach)
    history = _history(options.history, table.step, manifest.history // parts)

    def forecast(known: Availability, origins: Ints, levels: tuple[float, ...] = QUANTILES) -> Floats:
        steps = horizon * parts, history * parts
        values = replay(forecaster, inputs, origins, *steps, options.feed_checks, levels, known, watch)
        return average_steps(values, parts, axis=1)

    asked = _origins(table, options.start, options.end, every)
    priced = _priced(table, asked, horizon)
    levels = QUANTILES if options.spike is None else NETWORK_QUANTILES
    values = forecast(known, priced, levels)
    if not (made := ~np.isnan(values).all(axis=(1, 2))).any():
        cause = f"too little history: a day needs {MIN_HISTORY // DAY} days of prices shortly before it"
        raise InputError("start", cause)
    origins, values = priced[made], values[made]
    outcome, end = outcomes(table, origins, horizon), int(origins[-1]) + horizon * table.step

    present = _covariates_present(table, int(origins[0]), end)
    used, late = ([name for name in present if (name in known.late) == is_late] for is_late in (False, True))
    rivals = {key: _as_issued(table, of, known, origins, outcome) for key, of in (against or {}).items()}
    if day_ahead := next((name for name in present if group_of(name) == "day_ahead"), None):
        rivals = {"day_ahead": known.with_late().ahead(table, day_ahead, origins, horizon), **rivals}
    forecasts = Forecasts(
        prices=table.with_covariates([]),
        issued_at=known.issue_times(origins),
        prices_until=known.prices_until(origins),
        origins=origins,
        values=values[..., [*map(levels.index, QUANTILES), -1]],
        outcome=outcome,
        rolling=bool(every),
        rivals=rivals,
        spike_chance=None if options.spike is None else chance_above(values, levels, options.spike),
        late=late,
        with_late=forecast(known.with_late(), origins) if late else None,
    )
    result = evaluate(forecasts, options, unit)

    wanted, tried, done = (forecasts.local(of) // DAY for of in (asked, priced, origins))
    skipped = {"no_prices": np.setdiff1d(wanted, tried), "too_little_history": np.setdiff1d(tried, done)}
    method = {
        "model": manifest.id,
        "history": history,
        **({"every": format_step(every), "forecasts": len(origins)} if every else {}),
        "issued": known.issued and f"{known.issued:%H:%M}",
        "real_time": known.real_time,
        "covariates": used,
        "left_out": dict.fromkeys(known.late, "late"),
        "skipped": {reason: len(days) for reason, days in skipped.items()},
    }
    later = _trained_on_later_days(manifest.trained_on, end)
    return replace(
        result,
        scores=method | result.scores,
        subject="Backtest",
        setting=(
            f"Model: {manifest.id}. {_issue(known, every)} Horizon: {horizon} x {table.step // 60} minutes. "
            f"History: up to {history:,} steps. Covariates: {', '.join(used) or 'none'}."
        ),
        warnings=[
            *_trained_on_scored_days(manifest.trained_on, forecasts),
            *known.warnings,
            *_runs_too_late(table, known, origins),
            *_days_left_out(skipped, outcome),
            *_of_other_forecasts(forecasts),
            *_change_of_step(given, table.step, int(origins[0])),
            *table.notices,
        ],
        notes=[*later, *_assumptions(known, used, late, unit)],
    )


def _known(table: Table, covariates: Sequence[Series], options: BacktestOptions, step: int) -> Availability:
    rolling = options.every is not None
    if rolling and options.issued:
        raise InputError("issued", "cannot be used with `every`, whose forecasts are issued at their origins")
    if not rolling and is_real_time(table, options) is None:
        cause = "this market has both day-ahead and real-time prices, and nothing says which these are"
        raise InputError("real_time", f"{cause}. Give `real_time=true`, or `real_time=false` for day-ahead")
    return availability(table, covariates, options, step, rolling)


def _issue(known: Availability, every: int | None) -> str:
    if every:
        return f"Issued every {every // 60:,} minutes, knowing prices up to then."
    prices = "up to then (real time)" if known.real_time else "to the end of that day (day-ahead)"
    return f"Issued at {known.issued:%H:%M} on the day before, knowing prices {prices}."


def _as_issued(
    table: Table, given: Sequence[Series], known: Availability, origins: Ints, outcome: Floats
) -> Floats:
    """Somebody else's forecast. One without times of issue is taken at its word."""
    undated = all(series.issued_at is None for series in given)
    runs = [replace(series, issued_at=0) for series in given] if undated else list(given)
    table = replace(table, names=("against",), covariates=table.prices[None])
    theirs = replace(known, late=(), runs={"against": runs}, dated=table.names)
    forecast = theirs.ahead(table, "against", origins, outcome.shape[1])
    if np.isnan(forecast + outcome).all():
        days = span(*(local_date(table.market.timezone, int(origin)) for origin in origins[[0, -1]]))
        in_time = "" if undated else f" that was issued by {_deadline(known)}"
        raise InputError("against", f"{given[0].field} has no forecast for {days}{in_time}")
    return forecast


def _prices_until(market: Market, prices: Sequence[Series], last: date | None) -> Prices:
    """Their step is the one that the market had on day `last`, whatever it changed to later."""
    known, timezone = read_prices(market, prices), market.timezone
    if last and local_date(timezone, int(known.segments.ends[0])) < last < local_date(timezone, known.end):
        return read_prices(market, prices, start_of_day(timezone, last + timedelta(1)))
    return known


def _history(asked: int | None, step: int, most: int) -> int:
    if asked is not None and asked * step < MIN_HISTORY:
        raise InputError("history", f"expected at least {MIN_HISTORY // step} steps, found {asked}")
    return min(asked or most, most)


def _origins(table: Table, first: date, last: date | None, every: int | None) -> Ints:
    """Each local midnight, or from the first on, each time that the local clock has moved on by `every`."""
    timezone, last = table.market.timezone, last or max(first, _priced_days(table)[1])
    starts = midnights(timezone, first, last + timedelta(1))
    # Where midnight falls within a step (India, with prices on the UTC hour), the next one starts the day.
    starts += (table.start - starts) % table.step
    if every is None:
        return starts[:-1]
    times = np.arange(starts[0], starts[-1], table.step)
    clock = times + utc_offsets(timezone, times)
    return np.asarray(times[(clock - clock[0]) % every == 0])


def _priced(table: Table, origins: Ints, horizon: int) -> Ints:
    """The origins that have a price to be scored on in their first 24 hours."""
    times, ends = table.priced_times, origins + min(horizon * table.step, DAY)
    origins = origins[times.searchsorted(origins) < times.searchsorted(ends)]
    if not len(origins):
        raise InputError("start", f"no prices on these days; they run from {span(*_priced_days(table))}")
    if len(origins) * horizon > MAX_STEPS:
        cause = f"{len(origins):,} forecasts of {horizon:,} steps are more than {MAX_STEPS:,} in all"
        raise InputError("horizon", f"{cause}. Give a shorter one, fewer days or a longer `every`")
    return origins


def _priced_days(table: Table) -> list[date]:
    """The first and the last."""
    return [local_date(table.market.timezone, time) for time in table.priced_times[[0, -1]].tolist()]


def _covariates_present(table: Table, start: int, end: int) -> list[str]:
    values = table.unfilled(start, 0, (end - start) // table.step).covariates
    return [name for name, row in zip(table.names, values, strict=True) if np.isfinite(row).any()]


def _trained_on_scored_days(sources: Sequence[Source], forecasts: Forecasts) -> Iterator[Notice]:
    market, first = forecasts.prices.market, np.unique(forecasts.days, return_index=True)[1]
    # At midday: training that ends with the year in London has read an hour of Berlin's next one.
    noons = forecasts.origins[first] + DAY // 2
    ends = np.maximum(noons, forecasts.starts[first, -1]) + forecasts.prices.step
    seen = [(source.market, source.has_seen(market, noons, ends)) for source in sources]
    if markets := sorted({name for name, days in seen if days.any()}):
        count, where = np.any([days for _, days in seen], axis=0).sum(), ", ".join(markets)
        if len(markets) > 1 and not (market.country or country_of(market.timezone)):
            where = f"{len(markets)} markets (give `market` or `timezone` to see those near yours)"
        until = max(source.until for source in sources).astimezone(UTC)
        yield Notice(
            "trained_on_scored_days",
            f"The model was trained on days being scored ({count:,} of {len(noons):,}), in {where}. If this "
            "market is one of those, or is coupled to one, the scores flatter it. Its training data ends at "
            f"{until:%Y-%m-%d %H:%M} UTC.",
        )


def _trained_on_later_days(sources: Sequence[Source], end: int) -> Iterator[Notice]:
    if any(source.until.timestamp() > end for source in sources):
        message = "The model was trained on later days than these, so it could not have been run at the time."
        yield Notice("trained_on_later_days", message)


def _days_left_out(skipped: dict[str, Ints], outcome: Floats) -> Iterator[Notice]:
    """Days are counted from 1970-01-01."""
    for reason, days in skipped.items():
        if len(days):
            runs = np.split(days.astype("datetime64[D]"), np.flatnonzero(np.diff(days) > 1) + 1)
            spans = ", ".join(span(run[0].item(), run[-1].item()) for run in runs[:_LISTED])
            more = ", and more" if len(runs) > _LISTED else ""
            yield Notice(reason, f"Days skipped because {_REASONS[reason]}: {len(days):,} ({spans}{more}).")
    if missing := np.isnan(outcome).sum():
        yield Notice(
            "missing_outcomes", f"Steps that have no price to score: {missing:,} of {outcome.size:,}."
        )


def _of_other_forecasts(forecasts: Forecasts) -> Iterator[Notice]:
    outcome, priced = forecasts.outcome, np.isfinite(forecasts.outcome)
    for name in sorted(forecasts.rivals.keys() - {"day_ahead"}):
        who = "The other forecast" if name == "against" else f"The forecast {name.removeprefix('against_')}"
        other = forecasts.rivals[name]
        if np.allclose(np.where(np.isnan(other), outcome, other)[priced], outcome[priced]):
            advice = 'If it is in another column, call that "forecast".'
            yield Notice("against_is_outcome", f"{who} equals the prices", advice=advice)
        elif cause := _misread(other, outcome, forecasts.prices.step):
            yield Notice("against_misread", f"{who} {cause}. Until then its scores are unfair.")
        if missing := np.isnan(other[priced]).sum():
            cause = f"{who} lacks {missing:,} of {priced.sum():,} steps"
            yield Notice("against_incomplete", f"{cause}; it is compared on the rest.")


def _misread(against: Floats, outcome: Floats, step: int) -> str | None:
    """A file that names neither its unit nor its clock is read as the prices are, which may be wrong."""
    both = np.isfinite(against + outcome)
    size = ratio(np.abs(against[both]).sum(), np.abs(outcome[both]).sum())
    if size and not 1 / 5 < size < 5:
        return f"is {size:.2g} times the size of the prices. If its unit is another, put that in its header"

    def error(shift: int) -> float:
        """Over the steps that stay within their forecast, however it is shifted."""
        errors = np.abs(np.roll(against, shift, axis=1) - outcome)[:, reach:-reach]
        known = errors[np.isfinite(errors)]
        return float(known.mean()) if len(known) * step >= 3 * DAY else np.nan

    reach = 2 * HOUR // step
    best = min((0, *range(-reach, reach + 1)), key=error)
    if error(best) < 0.8 * error(0):
        moved = f"{abs(best) * step // 60} minutes {'later' if best > 0 else 'earlier'}"
        return f"fits far better {moved}. If its clock is another, give its times an offset"
    return None


def _change_of_step(prices: Prices, step: int, start: int) -> Iterator[Notice]:
    ends = prices.segments.ends
    coarser = ends[(ends - prices.segments.starts > step) & (ends > start)]
    if coarser.size:
        last = local_date(prices.market.timezone, int(coarser[-1]) - 1)
        cause = f"Prices up to {last} are coarser than the {step // 60} minutes scored, and were held"
        yield Notice("step_changes", cause, advice="Backtest the two periods apart.")


def _runs_too_late(table: Table, known: Availability, origins: Ints) -> Iterator[Notice]:
    for name in sorted(known.runs.keys() & set(table.names) - set(known.late)):
        if count := np.isnan(known.ahead(table, name, origins, DAY // table.step)).all(axis=1).sum():
            cause = f"{name} is known only for the past in {count:,} of {len(origins):,} forecasts"
            yield Notice("no_run_in_time", f"{cause}: no run for them was issued by {_deadline(known)}.")


def _assumptions(known: Availability, used: list[str], late: list[str], unit: PriceUnit) -> Iterator[Notice]:
    auction = [name for name in late if name in known.published and group_of(name) == "day_ahead"]
    if renewables := ", ".join(name for name in late if name in known.published and name not in auction):
        when = "are published" if known.market.title else "are, in Europe at least, published"
        cause = f"Left out {renewables}: forecasts of wind and solar {when} after the auction"
        advice = f"If you have them by {_deadline(known)}, name them in `known_ahead`."
        yield Notice("after_auction", f"{cause}. The score with them is given apart", advice=advice)
    for name in auction:
        out = f"{known.published[name]:%H:%M}"
        cause = f"Left out {name}, which is published at about {out}. As a rival it knows more than spotcast"
        yield Notice("after_auction", cause, advice=f"To forecast once it is out, give `issued={out}`.")
    if known.issued is None and known.market.gate_closure and not known.market.two_settlements:
        cause = "Each forecast knows the prices up to its origin only, as in a real-time market"
        yield Notice("rolling", f"{cause}. Day-ahead prices are published well before that.")
    undated = [name for name in used if name not in known.dated]
    if weather := [name for name in undated if group_of(name) == "weather" and name not in known.runs]:
        yield Notice(
            "weather",
            f"Uses {', '.join(weather)} as if known over the whole horizon. Unless these are forecasts as "
            "they were issued, the scores are optimistic. Forecast runs with an issued_at column settle it.",
        )
    if others := [name for name in undated if group_of(name) != "weather"]:
        when = f"by {_deadline(known)}" if known.issued else "a day at a time, on the day before"
        yield Notice("day_ahead", f"Uses {', '.join(others)} as if published {when}.")
    if unit.text and not unit.is_stated:
        yield Notice("unit_assumed", f"Prices are taken to be in {unit.text}. If not, give `price_unit`.")


def _deadline(known: Availability) -> str:
    return f"{known.issued:%H:%M} on the day before" if known.issued else "the origin"
