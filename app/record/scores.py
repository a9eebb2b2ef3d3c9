"""The record as rows, scores and drift: which forecast is judged for each step, and against which price."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from spotcast.app.dispatch.entry import price_size
from spotcast.app.dispatch.tables import Columns, issued_table, rounded, stack
from spotcast.app.fleet import Fleet
from spotcast.app.record.store import Record, Row
from spotcast.model.availability import availability
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.markets import PRESETS, Market
from spotcast.model.data.series import DAY, HOUR, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.data.time import end_of_day, local_date, start_of_day, utc_offsets
from spotcast.model.distribution import MEDIAN, QUANTILES, chance_above
from spotcast.model.errors import InputError, Notice, attempt
from spotcast.model.options import IssueOptions
from spotcast.model.query import average_steps
from spotcast.model.units import PriceUnit
from spotcast.training.evaluation.metrics import errors, outcomes
from spotcast.training.evaluation.scores import Evaluation, Forecasts, evaluate
from spotcast.training.options import FIRST_DAY, LAST_DAY, JudgeOptions, RowOptions

_HISTORY = 84 * DAY  # of prices before the first forecast, for the feed checks and the naive forecasts
_MAX_ROWS = 500_000
_NEW_UNIT = 5  # times larger or smaller than the prices that a forecast knew
_WEEK, _NEW = 7 * DAY, 5 * DAY  # the shape of the new days is set against that of the week before them
_SAMPLE = 20  # series of each market whose drift is measured


def find(record: Record, options: RowOptions) -> list[Row]:
    """The last used first. Callers choose a live market's step, so there the finest comes first."""
    wanted = {"unit": options.unit, "step": options.step and options.step * 60, "live": options.live}
    found = record.series(options.id)
    found = [of for of in found if all(value in (None, getattr(of, key)) for key, value in wanted.items())]
    return sorted(found, key=lambda series: series.live * series.step)


def rows(record: Record, options: RowOptions) -> Columns:
    """Each step of each forecast in the days asked for, beside its outcome."""
    parts, names, room = [], [], _MAX_ROWS
    for series in find(record, options):
        if issued := _read(record, series, options):
            asked, codes = np.isfinite(issued[0].median), np.array(issued[1], object)
            if (room := room - asked.sum()) < 0:
                raise InputError("from", f"there are over {_MAX_ROWS:,} rows; ask for fewer days or one id")
            table = {name: of[asked.ravel()] for name, of in issued_table(issued[0]).items()}
            units = np.full(asked.sum(), series.unit or "", object)
            parts.append(table | {"unit": units, "warnings": codes.repeat(asked.sum(axis=1))})
            names.append(series.id)
    return stack(parts, "id", np.array(names, object))


def score(record: Record, options: JudgeOptions) -> Fleet[Evaluation]:
    by_id: dict[Hashable, list[Row]] = defaultdict(list)
    for series in find(record, options):
        by_id[series.id if options.id is None else None].append(series)
    if not by_id:
        raise InputError("id", "the record has no such forecasts")
    return Fleet(by_id).map(lambda found: _score(record, found, options))


def drift(record: Record) -> dict[tuple[str, str], float]:
    """By market and measure. A market is a preset's name or `other`, and never a caller's text."""
    markets, figures = defaultdict[str, list[Row]](list), defaultdict[tuple[str, str], list[float]](list)
    for series in record.series():
        markets[series.market["name"] or "other"] += [series] * (series.issued_at > time.time() - _WEEK)
    for market, series in ((name, series) for name, found in markets.items() for series in found[:_SAMPLE]):
        # A forecast that came late shows drift too, and one series that is too large hides no other's.
        if isinstance(of := attempt(recent, record, series, True), Forecasts):
            end = int(of.starts[np.isfinite(of.outcome)].max()) + series.step
            outcome = np.where(of.starts >= end - _WEEK, of.outcome, np.nan)
            week = errors(outcome, of.values, of.repeated(_WEEK))
            measured = week.relative_mae, week.coverage["80"], _shape_change(of, end)
            for measure, value in zip(("relative_mae", "coverage", "shape_change"), measured, strict=True):
                figures[market, measure] += [] if value is None else [value]
    return {names: sum(values) / len(values) for names, values in figures.items() if values}


def judge(record: Record, series: Row, options: JudgeOptions) -> Forecasts | None:
    """Each step that has a price, from the newest forecast that counts. None if there is no such step."""
    if not (issued := _read(record, series, options)):
        return None
    every = issued[0]
    in_time = options.hindsight | (every.issued_at[:, None] < _deadlines(every, options)[0])
    every = replace(every, outcome=np.where(in_time, every.outcome, np.nan))
    row, lead = (at[::-1] for at in np.nonzero(np.isfinite(every.outcome)))  # the newest first
    starts, newest = np.unique(every.starts[row, lead], return_index=True)
    if not len(starts):
        return None
    # The steps are cut into runs of one forecast and one day. A battery plans each run on that forecast.
    row, lead, days = row[newest], lead[newest], every.local(starts) // DAY
    begins = (np.diff(row, prepend=-1) != 0) | (np.diff(days, prepend=-1) != 0)
    run, first, horizon = begins.cumsum() - 1, row[begins], every.outcome.shape[1]
    within = lead - lead[begins][run]
    outcome = np.full((len(first), max(within.max() + 1, min(horizon, DAY // series.step))), np.nan)
    outcome[run, within] = every.outcome[row, lead]
    ahead = lead[begins, None] + np.arange(outcome.shape[1])
    values = every.values[first[:, None], ahead.clip(max=horizon - 1)]
    values[ahead >= horizon] = np.nan
    times = every.issued_at[first], every.prices_until[first], starts[begins]
    rolling, models = len(np.unique(days)) < len(first), [every.models[at] for at in first]
    return Forecasts(every.prices, *times, values, outcome, rolling, models=models, leads=every)


def recent(record: Record, series: Row, hindsight: bool = False) -> Forecasts | None:
    since = local_date("UTC", series.origin - 3 * _WEEK)
    return judge(record, series, JudgeOptions(start=since, hindsight=hindsight))


def _score(record: Record, found: Sequence[Row], options: JudgeOptions) -> Evaluation:
    """Of the first of an id's series that has anything to score."""
    for series in found:
        if forecasts := judge(record, series, options):
            break
    else:
        late = "" if options.hindsight else ". `hindsight=true` also counts those that came too late"
        raise InputError("id", f"no forecast that counts has its prices yet{late}")
    if options.spike is not None:
        forecasts = replace(forecasts, spike_chance=chance_above(forecasts.values, QUANTILES, options.spike))
    result = evaluate(forecasts, options, PriceUnit.of_prices(series.unit, forecasts.prices.market.currency))
    models, rule = ", ".join(dict.fromkeys(forecasts.models)), _deadlines(forecasts, options)[1]
    rule = "whenever it was issued" if options.hindsight else f"issued before {rule}"
    setting = f"Id: {series.id}. Model: {models}. Each step is judged by its newest forecast, {rule}."
    others = (f"`step={of.step // 60}` in {of.unit or 'no stated unit'}" for of in found if of is not series)
    notes = [Notice("other_series", f"This id also has forecasts at {other}.") for other in others]
    result = replace(result, subject="Record", setting=setting, warnings=forecasts.prices.notices)
    return replace(result, scores={"id": series.id, "model": models, **result.scores}, notes=notes)


def _read(record: Record, series: Row, options: RowOptions) -> tuple[Forecasts, list[str]] | None:
    """In the order of their issue, and the codes of their warnings. Steps on other days are NaN."""
    market = replace(PRESETS.get(series.market["name"], Market("UTC")), **series.market)
    days, step = (options.start or FIRST_DAY, options.end or LAST_DAY), series.step
    since, last = (start_of_day(market.timezone, day) for day in days)
    if not (kept := record.forecasts(series, since, until := end_of_day(market.timezone, last))):
        return None
    values = np.full((len(kept), max(row.steps for row in kept), len(QUANTILES) + 1), np.nan)
    served = defaultdict[int, Floats](lambda: np.full_like(values[0], np.nan))  # by origin
    for own, row in zip(values, kept, strict=True):
        own[: row.steps] = steps = np.frombuffer(row.quantiles, "<f4").reshape(row.steps, -1)
        if series.live:  # a step counts once. Other horizons give it again, but for its last digits
            own[np.isclose(own, served[row.origin], atol=1e-6 * abs(steps).max()).all(axis=1)] = np.nan
            served[row.origin][: row.steps] = steps
    issued_at, known, origins = np.array([(of.issued_at, of.prices_until, of.origin) for of in kept], int).T
    starts, start = origins[:, None] + step * np.arange(values.shape[1]), int(origins.min()) - _HISTORY
    values[(starts < since) | (starts >= until)] = np.nan
    prices, unit = record.prices(series, start, int(starts.max()) + step), PriceUnit.parse(series.unit or "")
    table = Table(market.priced_in(unit), start, step, prices, (), np.empty((0, len(prices))))
    sizes = np.array([(row.price_size, price_size(table, row.prices_until)) for row in kept])
    if (rescaled := sizes.all(axis=1) & (sizes.max(axis=1) > _NEW_UNIT * sizes.min(axis=1))).any():
        cause = f"Forecasts left out, since their prices were later sent in another unit: {rescaled.sum():,}."
        table = replace(table, notices=(Notice("unit_changed", cause),))
    table = mask_faults(table) if options.feed_checks else table
    outcome = outcomes(table, origins, values.shape[1])
    outcome[np.isnan(values[..., MEDIAN]) | rescaled[:, None]] = np.nan
    values = rounded(values, 7)  # so that a quantile at a floor of 0.01 again equals a price there
    forecasts = Forecasts(table, issued_at, known, origins, values, outcome, models=[of.model for of in kept])
    return forecasts, [" ".join(warning["code"] for warning in of.warnings) for of in kept]


def _deadlines(forecasts: Forecasts, options: JudgeOptions) -> tuple[Ints, str]:
    """Of each step, and in words. There is a gate only where the preset or an option says so."""
    known = availability(forecasts.prices, (), IssueOptions.of(real_time=options.real_time))
    is_auction = not known.real_time and (known.market.gate_closure or options.real_time is False)
    if not (gate := options.issued or (is_auction and known.issued)):
        return forecasts.starts, "it began"
    clock = forecasts.local(starts := forecasts.starts)
    if known.market.eic:  # Europe's auctions sell Brussels' day, which in Lisbon begins at 23:00
        clock = np.maximum(clock, starts + utc_offsets("Europe/Brussels", starts))
    eves = (clock // DAY - 1) * DAY + gate.hour * HOUR + gate.minute * 60
    return eves - (forecasts.local(eves) - eves), f"{gate:%H:%M} on the day before"


def _shape_change(judged: Forecasts, end: int) -> float | None:
    """How much better the new days' shape fits that of the week before if it is shifted or flipped.

    The model learns a wrong clock or sign within days, so its errors hide them.
    """
    start, step, cut = end - _NEW - _WEEK, judged.prices.step, [_WEEK // HOUR]
    # A feed that goes wrong may send its history again, but it cannot change what was forecast.
    issued = judged.by_step(np.where(judged.starts < end - _NEW, judged.median, np.nan), start, end)
    prices = np.where(np.isnan(issued), judged.prices.outcome(start, len(issued)), issued)
    moves = np.diff(average_steps(prices, HOUR // step), prepend=np.nan)
    if any(np.isnan(part).mean() > 0.5 for part in np.split(moves, cut)):
        return None
    # Neither a spike nor a wild day may decide the shape.
    moves = _unit(np.nan_to_num(np.sign(moves) * np.sqrt(abs(moves))).reshape(-1, 24)).ravel()

    def fits(clock: Ints) -> list[float]:
        """The correlation of the two shapes, with the earlier one shifted by 0 to 23 hours."""
        parts = zip(np.split(clock // HOUR % 24, cut), np.split(moves, cut), strict=True)
        usual, new = (_unit(np.bincount(hours, part, 24)) for hours, part in parts)
        return [float(new @ np.roll(usual, shift)) for shift in range(24)]

    times = np.arange(start, end, HOUR)
    local, utc = fits(judged.local(times)), fits(times)  # the sun ignores a change of the clocks
    return max(*local[1:], -local[0]) - max(local[0], utc[0])


def _unit(rows: Floats | Ints) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-12))
