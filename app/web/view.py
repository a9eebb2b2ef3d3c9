"""What the page shows: the API's own answer, the data around it, the track record and the explanation."""

import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import orjson

from spotcast.app.api.responses import Counts, Reply
from spotcast.app.dispatch.answer import Answer
from spotcast.app.dispatch.formats import explanation_json, to_json
from spotcast.app.dispatch.options import Output
from spotcast.app.dispatch.schedule import lay_out
from spotcast.app.dispatch.tables import rounded
from spotcast.app.dispatch.tariff import Tariff, tariffs
from spotcast.model.availability import Availability, availability, repeated, replay
from spotcast.model.data.align import Prices, read_covariates, tabulate
from spotcast.model.data.feed_checks import check_prices, mask_faults
from spotcast.model.data.kinds import kind_of
from spotcast.model.data.series import DAY, QUARTER, Floats, Ints
from spotcast.model.data.table import Status, Table
from spotcast.model.data.time import isoformat, local_date, midnights
from spotcast.model.distribution import MEDIAN, QUANTILES
from spotcast.model.explain import explain, group_covariates
from spotcast.model.forecaster import Forecaster, read_query_prices
from spotcast.model.options import IssueOptions
from spotcast.model.query import Query, average_steps
from spotcast.training.evaluation.metrics import errors
from spotcast.training.evaluation.scores import Forecasts

Kept = Forecasts | None  # a live market's forecasts as they were issued

_RECENT = 3 * DAY  # of prices before the forecast
_RECORD_DAYS = 7
_RECORD_LEVELS = {"low": 0.1, "median": 0.5, "high": 0.9}


def view(
    forecaster: Forecaster,
    query: Query,
    answer: Answer,
    fields: dict[str, Any],
    kept: Kept = None,
    **own: Any,
) -> Reply:
    """`fields` are added to the answer, as the API adds them. `own` is for the page alone."""
    forecast, step = answer.forecast, answer.forecast.step
    query = replace(query, five_minutes=step < QUARTER)
    prices, end = read_query_prices(query), int(forecast.edges[-1])
    manifest = forecaster.bundle_for(prices.model_step, query.market).manifest
    # The record ends up to a day before the prices do; one more covers clock changes and gap filling.
    first = prices.end - manifest.history * manifest.step - (_RECORD_DAYS + 2) * DAY
    inputs, shown = _tables(query, (manifest.step, step), (first, end + DAY))
    findings = [*shown.findings_in("price")]
    if query.feed_checks:  # a forecast may doubt prices that hindsight leaves alone
        known = prices.floor(prices.end, step)
        findings += check_prices(inputs.unfilled(known, manifest.history, 0))
    # A covariate that the forecast has to do without must not improve its record.
    used = inputs.with_covariates({name for name, usage in forecast.inputs.items() if usage.used})
    groups = group_covariates([name for name in forecast.inputs if name != "price"], query.market)
    since = prices.floor(max(min(forecast.origin, prices.end) - _RECENT, shown.start), step)
    document = {
        **own,
        "now": time.time(),
        "answer": orjson.Fragment(to_json(answer, **fields)),
        "market": query.market,
        "market_unit": query.unit,
        "groups": [{"name": name, "covariates": members} for name, members in groups.items()],
        "timeline": _timeline(shown, np.arange(since, end + 1, step), query.origin or end, answer),
        "distrusted": [
            {"start": found.start, "end": found.end, "masked": found in shown.findings}
            for found in findings
            if found.status is not Status.SOUND
        ],
        "record": _track_record(forecaster, query, prices, used, shown, answer.tariff, kept),
    }
    return Reply([orjson.dumps(document)], Counts.of(forecast, answer.entry))


def explanation(forecaster: Forecaster, query: Query, output: Output, day: int, live: bool = False) -> Reply:
    """The answer of POST /explain, for the forecast that `answer` makes of this query, and in its prices."""
    now = int(time.time())
    layout = lay_out(forecaster.registry, query, None, now if live else None, now)
    main = layout.query
    if np.isnan(layout.prices).all():  # where live prices have stalled, the page begins later than they end
        main = replace(main, origin=layout.start, horizon=len(layout.prices) * QUARTER // layout.step)
    explained = explain(forecaster, main, day, each=False)
    forecast, trend, (tariff, _, unit) = explained.forecast, explained.trend, tariffs(output, query)
    scale = tariff.factor * (1 + tariff.tax)  # an effect is a difference, in which the fees cancel
    explained = replace(
        explained,
        forecast=replace(forecast, values=tariff.apply(forecast.values, forecast.edges), unit=unit),
        effects={name: scale * effect for name, effect in explained.effects.items()},
        groups=[replace(group, effect=scale * group.effect) for group in explained.groups],
        trend=None if trend is None else tariff.apply(trend, forecast.edges),
    )
    return Reply([explanation_json(explained)], Counts.of(forecast))


def _tables(query: Query, steps: tuple[int, int], within: tuple[int, int]) -> tuple[Table, Table]:
    """As in a backtest: what forecasts read, at the model's step, and what is true, at the answer's."""
    prices = read_query_prices(replace(query, origin=None))
    covariates, codes = read_covariates(prices, query.covariates, steps[0], query.feed_checks)
    inputs, shown = (tabulate(prices, covariates, step, within, codes=codes) for step in steps)
    return inputs, mask_faults(shown) if query.feed_checks else shown


def _timeline(table: Table, edges: Ints, origin: int, answer: Answer) -> dict[str, Any]:
    """Its last steps are the answer's rows. Gaps and faulty values become null."""
    start, steps = int(edges[0]), len(edges) - 1
    prices = rounded(answer.tariff.apply(table.outcome(start, steps), edges))
    window = table.unfilled(start, 0, steps)
    unseen = np.where(edges[:-1] >= origin, prices, np.nan)
    return {
        "edges": isoformat(table.market.timezone, edges),
        "prices": np.where(edges[:-1] < origin, prices, np.nan).tolist(),
        "outcome": None if np.isnan(unseen).all() else unseen.tolist(),
        "covariates": [
            {"name": name, "kind": kind_of(name), "values": values.tolist()}
            for name, values in zip(window.names, rounded(window.covariates), strict=True)
        ],
    }


def _track_record(
    forecaster: Forecaster,
    query: Query,
    given: Prices,
    inputs: Table,
    shown: Table,
    tariff: Tariff,
    kept: Kept,
) -> dict[str, Any] | None:
    """The last days as they were issued, or else forecast again from what a bidder knew. None if neither."""
    timezone, step, parts = query.market.timezone, shown.step, shown.step // inputs.step
    today = local_date(timezone, given.end)
    starts = midnights(timezone, today - timedelta(_RECORD_DAYS), today)
    edges = np.array([given.floor(start, step) for start in starts.tolist()])
    known = availability(inputs, query.covariates, IssueOptions(), step)
    origins, lengths = edges[:-1], np.diff(edges) // step
    longest = int(lengths.max())
    within_day, every_edge = np.arange(longest) < lengths[:, None], np.arange(edges[0], edges[-1] + 1, step)

    def forecasts(known: Availability) -> Floats:
        days = replay(
            forecaster, inputs, origins, longest * parts, feed_checks=query.feed_checks, known=known
        )
        return tariff.apply(average_steps(days, parts, axis=1)[within_day], every_edge)

    prices = shown.outcome(int(edges[0]), int(lengths.sum()))
    issued = kept.by_step(kept.values, *edges[[0, -1]]) if kept and kept.prices.step == step else np.empty(0)
    as_issued = bool(np.isfinite(issued).any())
    values = tariff.apply(issued, every_edge) if as_issued else forecasts(known)
    before = repeated(shown, origins, known.prices_until(origins), longest, DAY)[within_day]
    prices, before = tariff.apply(prices, every_edge), tariff.apply(before, every_edge)
    if (total := _scores(prices, values, before))["mae"] is None:
        return None
    dates = [midnight[:10] for midnight in isoformat(timezone, starts[:-1])]
    days = zip(*(np.split(of, lengths.cumsum()[:-1]) for of in (prices, values, before)), strict=True)
    with_late = None
    if known.late and not as_issued:
        with_late = {"covariates": list(known.late), "mae": errors(prices, forecasts(known.with_late())).mae}
    sources = forecaster.bundle_for(inputs.step, query.market).manifest.trained_on
    return {
        "edges": isoformat(timezone, every_edge),
        "prices": rounded(prices).tolist(),
        **{name: rounded(values[:, QUANTILES.index(at)]).tolist() for name, at in _RECORD_LEVELS.items()},
        "days": [{"date": date, **_scores(*day)} for date, day in zip(dates, days, strict=True)],
        "as_issued": as_issued,
        "issued": f"{known.issued:%H:%M}",
        "real_time": known.real_time,
        "left_out": dict.fromkeys(known.late, "late"),
        "with_late_covariates": with_late,
        "trained_on": any(source.has_seen(query.market, origins, edges[1:]).any() for source in sources),
        **total,
    }


def _scores(prices: Floats, values: Floats, before: Floats) -> dict[str, Any]:
    found = errors(prices, values, before)
    on_same_steps = np.isfinite(prices + values[:, MEDIAN] + before).sum() == found.steps
    repeat_mae = found.naive_mae if on_same_steps else None
    return {"mae": found.mae, "coverage": found.coverage["80"], "repeat_mae": repeat_mae}
