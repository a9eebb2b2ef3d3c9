from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spotcast.model.availability import replay
from spotcast.model.data.markets import PRESETS, Market
from spotcast.model.data.plan import Usage
from spotcast.model.data.series import DAY, HOUR, QUARTER, Series
from spotcast.model.data.simulator import simulate
from spotcast.model.errors import InputError
from spotcast.model.features import Features
from spotcast.model.query import Query

DE = PRESETS["DE-LU"]


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


JUNE = at("2025-06-02T00:00+02:00")


@cache
def market(origin, step):
    return simulate(1, 40, step, DE, (origin // DAY - 30) * DAY)


def column(name, first, last, step=HOUR, around=JUNE):
    table = market(around, step)
    times = np.arange(first, last, step)
    values = table.prices if name == "price" else table.covariates[table.names.index(name)]
    return Series(name, times, values[(times - table.start) // step], name, stamps="start")


def query(end=JUNE, step=HOUR, days=14, ahead=8 * DAY, **options):
    first = end - days * DAY
    covariates = [column(name, first, end + ahead, step, end) for name in ("load", "wind")]
    return Query(DE, [column("price", first, end, step, end)], covariates, **{"origin": end, **options})


def without(series, steps):
    values = series.values.copy()
    values[steps] = np.nan
    return replace(series, values=values)


def codes(forecast):
    return [warning.code for warning in forecast.warnings]


def test_a_clean_query_gets_ordered_quantiles_and_no_warning(forecaster):
    forecast = forecaster.forecast(query())
    assert (forecast.origin, forecast.step, forecast.values.shape) == (JUNE, HOUR, (24, 8))
    assert (np.diff(forecast.values[:, :7]) >= 0).all()
    assert forecast.inputs == {"price": Usage(336, 0, 0), "load": Usage(360, 0, 0), "wind": Usage(360, 0, 0)}
    assert forecast.warnings == []


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    step=st.sampled_from([QUARTER, HOUR]),
    stamps=st.sampled_from(["start", "end"]),
    missing=st.integers(0, 5),
    later=st.lists(st.tuples(st.integers(0, 60), st.floats()), min_size=1, max_size=40),
)
def test_nothing_after_the_origin_changes_a_forecast(forecaster, step, stamps, missing, later):
    base = query(step=step)
    past = without(base.prices[0], slice(len(base.prices[0].times) - missing, None))
    past = replace(past, times=past.times + (step if stamps == "end" else 0), stamps=stamps)
    # Any values at all, at a finer step, with repeats that disagree.
    times = JUNE + 300 * (np.array([offset for offset, _ in later]) + (stamps == "end"))
    values = [value for _, value in later]
    whole = replace(past, times=np.append(past.times, times), values=np.append(past.values, values))
    one, other = (forecaster.forecast(replace(base, prices=[prices])) for prices in (past, whole))
    assert_array_equal(one.values, other.values)
    assert (one.step, one.inputs) == (other.step, other.inputs)
    assert codes(other) == ["prices_after_origin"] * (not np.isnan(values).all()) + codes(one)


def test_an_origin_past_the_last_price_drops_the_leading_steps(forecaster):
    bridged = forecaster.forecast(query(origin=JUNE + 10 * HOUR))
    assert_array_equal(bridged.values, forecaster.forecast(query(horizon=34)).values[10:])
    assert (bridged.origin, codes(bridged)) == (JUNE + 10 * HOUR, ["origin_bridged"])
    assert bridged.inputs["price"] == Usage(336, 0, 0)


@pytest.mark.parametrize(
    ("market", "end", "now", "stale"),
    [
        (DE, "02T00:00+02:00", "02T10:00+02:00", True),
        (DE, "02T00:00+02:00", "02T00:05+02:00", True),
        (DE, "03T00:00+02:00", "02T10:00+02:00", False),
        (DE, "03T00:00+02:00", "02T23:55+02:00", False),
        (DE, "02T09:00+02:00", "02T10:05+02:00", False),  # intraday prices, on the preset's clock
        (PRESETS["FI"], "02T01:00+03:00", "02T10:00+03:00", True),
        (PRESETS["PT"], "01T23:00+01:00", "02T10:00+01:00", True),
        (PRESETS["PT"], "02T23:00+01:00", "02T10:00+01:00", False),
        (replace(DE, real_time=True), "02T00:00+02:00", "02T10:00+02:00", False),
        (Market("Europe/Berlin"), "02T00:00+02:00", "02T10:00+02:00", True),
        (Market("Europe/Berlin"), "02T00:00+02:00", "02T01:05+02:00", False),  # it may be a real-time feed
    ],
)
def test_a_day_ahead_feed_that_is_a_day_late_is_stale(forecaster, monkeypatch, market, end, now, stale):
    asked = replace(query(origin=None), market=market, covariates=[])
    (prices,) = asked.prices
    asked = replace(asked, prices=[replace(prices, times=prices.times + at(f"2025-06-{end}") - JUNE)])
    monkeypatch.setattr("time.time", lambda: at(f"2025-06-{now}"))
    warnings = [warning for warning in forecaster.forecast(asked).warnings if warning.code == "stale_prices"]
    assert ["`origin=tomorrow`" in warning.message for warning in warnings] == [True] * stale


def test_trailing_nulls_do_not_move_the_start_and_an_old_feed_is_stale(forecaster):
    base = query(origin=None)
    forecast = forecaster.forecast(replace(base, prices=[without(base.prices[0], slice(-5, None))]))
    assert (forecast.origin, codes(forecast)) == (JUNE - 5 * HOUR, ["stale_prices"])
    assert codes(forecaster.forecast(query(at("2090-06-01T00:00Z"), origin=None))) == []


@pytest.mark.parametrize(
    ("end", "step", "horizon", "steps"),
    [
        ("2025-10-26T00:00+02:00", HOUR, "P1D", 25),
        ("2025-10-26T00:00+02:00", HOUR, "PT24H", 24),
        ("2025-03-30T00:00+01:00", QUARTER, "P1D", 92),
        ("2025-03-27T13:00+01:00", HOUR, "P7D", 167),
        ("2025-10-24T00:00+02:00", HOUR, "P7D", 169),
        ("2025-06-02T13:45+02:00", QUARTER, "P1W", 672),
        ("2025-06-02T13:45+02:00", QUARTER, 1, 1),
    ],
)
def test_horizons_follow_the_local_clock(forecaster, end, step, horizon, steps):
    assert len(forecaster.forecast(query(at(end), step, horizon=horizon)).values) == steps


@pytest.mark.parametrize(
    ("end", "steps"),
    [("2024-09-08T01:00-03:00", 23), ("2024-09-07T00:00-04:00", 24), ("2024-04-06T00:00-03:00", 25)],
)
def test_a_day_is_whole_where_the_clock_changes_at_midnight(forecaster, end, steps):
    chile = replace(query(at(end), horizon="P1D"), market=replace(DE, timezone="America/Santiago"))
    assert len(forecaster.forecast(chile).values) == steps


def test_the_smallest_graph_that_fits_is_used(forecaster):
    sizes = sorted({graph.horizon for graph in forecaster.bundle_for(HOUR).manifest.graphs})
    assert [forecaster.prepare(query(horizon=size)).plan.horizon for size in sizes] == sizes
    assert forecaster.prepare(query(horizon=sizes[0] + 1)).plan.horizon == sizes[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon: expected 1 to"),
        ({"horizon": "P9D"}, "horizon: expected 1 to"),
        ({"horizon": "PT90M"}, "horizon: PT90M is not a whole number"),
        ({"origin": JUNE - 600}, "origin: .* is not the start of a PT1H step"),
        ({"origin": JUNE + 8 * DAY}, "origin: .* 216 hours after the last price"),
        ({"origin": JUNE - 20 * DAY}, "prices: too little history"),
        ({"origin": JUNE - 12 * DAY - HOUR}, "prices: too little history.* found 47"),
        ({"model": "none"}, "model: unknown model"),
    ],
)
def test_queries_that_cannot_be_answered_name_the_field(forecaster, options, message):
    with pytest.raises(InputError, match=message):
        forecaster.forecast(query(**options))


def test_two_days_of_history_must_be_recent_and_real(forecaster):
    assert forecaster.forecast(query(days=2)).inputs["price"] == Usage(48, 0, 0)
    spring = at("2025-03-31T00:00+02:00")
    short = Query(DE, [column("price", spring - 47 * HOUR, spring, around=spring)], [])
    assert forecaster.forecast(short).inputs["price"].used == 47
    for base, gap in ((query(days=28), slice(-300, -3)), (query(days=2), slice(5, 8))):
        with pytest.raises(InputError, match="too little history"):
            forecaster.forecast(replace(base, prices=[without(base.prices[0], gap)]))


def test_half_hours_are_answered_by_averaging_pairs_of_quarter_hours(forecaster):
    quarters = query(step=QUARTER, horizon=20)
    prices = quarters.prices[0]
    halves = replace(prices, times=prices.times[::2], values=prices.values[::2])
    held = forecaster.forecast(replace(quarters, prices=[replace(prices, values=halves.values.repeat(2))]))
    forecast = forecaster.forecast(replace(quarters, prices=[halves], horizon=10))
    assert (forecast.step, forecast.inputs["price"].used) == (1800, 14 * 48)
    assert_allclose(forecast.values, (held.values[::2] + held.values[1::2]) / 2)


def test_five_minutes_are_answered_at_fifteen_from_the_last_whole_quarter(forecaster):
    base = query(step=QUARTER, origin=None)
    values = np.append((base.prices[0].values[:, None] + [-3, 1, 2]).ravel(), [900, 900])
    fine = replace(
        base.prices[0], times=base.prices[0].times[0] + 300 * np.arange(len(values)), values=values
    )
    forecast = forecaster.forecast(replace(base, prices=[fine]))
    assert (forecast.origin, forecast.step) == (JUNE, QUARTER)
    assert "partial_last_step" in codes(forecast)
    assert_allclose(forecast.values, forecaster.forecast(base).values, atol=1e-2)


def test_gaps_are_counted_and_long_ones_are_warned_of(forecaster):
    base = query()
    forecast = forecaster.forecast(replace(base, prices=[without(base.prices[0], [9, 10, *range(50, 60)])]))
    assert (forecast.inputs["price"], codes(forecast)) == (Usage(324, 2, 10), ["gaps_masked"])


def test_a_covariate_that_stops_early_is_masked_from_there(forecaster):
    forecast = forecaster.forecast(query(ahead=10 * HOUR))
    assert forecast.inputs["load"] == Usage(346, 0, 14)
    assert forecast.warnings[0].code == "covariate_stops_early"
    assert "load stops at 2025-06-02T10:00:00+02:00" in forecast.warnings[0].message


@pytest.mark.parametrize(
    ("solar", "cause"),
    [
        (column("solar", JUNE - 5 * HOUR, JUNE + DAY), "less than 24 hours"),
        (column("solar", JUNE - 13 * DAY, JUNE - 8 * DAY), "stops before the horizon"),
        (replace(column("solar", JUNE - DAY, JUNE + DAY), values=np.ones(48)), "constant"),
        (without(column("solar", JUNE - DAY, JUNE + DAY), slice(None)), "no value"),
        (replace(column("solar", JUNE - 5 * DAY, JUNE + DAY), issued_at=JUNE + 1), "issued by as_of"),
    ],
)
def test_a_covariate_that_cannot_be_used_is_reported_and_changes_nothing(forecaster, solar, cause):
    base = query(as_of=JUNE)
    forecast = forecaster.forecast(replace(base, covariates=[*base.covariates, solar]))
    assert (codes(forecast), forecast.inputs["solar"].used) == (["covariate_unused"], 0)
    assert cause in forecast.warnings[0].message
    assert_array_equal(forecast.values, forecaster.forecast(base).values)


def past_only_errors(forecaster, covariate):
    """The MAE of 20 days without and with `covariate(prices)`, which ends where the prices do."""
    table = simulate(5, 110)
    times, values, errors = np.arange(table.start, table.end, HOUR), covariate(table.prices), []
    for at in range(88 * 24, 108 * 24, 24):
        prices, past = (
            Series(name, times[:at], row[:at], name) for name, row in (("price", table.prices), ("x", values))
        )
        plain, told = (forecaster.forecast(Query(DE, [prices], given)) for given in ([], [past]))
        assert "covariate_past_only" in codes(told)
        assert told.inputs["x"].used == 84 * 24
        errors.append([abs(each.median - table.prices[at : at + 24]).mean() for each in (plain, told)])
    return np.mean(errors, axis=0)


def test_a_covariate_known_only_for_the_past_helps_where_it_leads_the_price(forecaster):
    without, with_it = past_only_errors(forecaster, lambda prices: np.roll(prices, -24))
    assert with_it < 0.9 * without


def test_a_covariate_known_only_for_the_past_costs_nothing_where_it_is_noise(forecaster):
    noise = np.convolve(np.random.default_rng(0).normal(size=110 * 24), np.ones(24), "same")
    without, with_it = past_only_errors(forecaster, lambda _: noise)
    assert with_it == pytest.approx(without, rel=0.01)


def test_a_non_finite_forecast_is_never_returned(forecaster, monkeypatch):
    monkeypatch.setattr(Features, "decode", lambda _, output, *levels: output * np.nan)
    with pytest.raises(InputError, match="no finite forecast"):
        forecaster.forecast(query())


@pytest.mark.parametrize("step", [HOUR, QUARTER])
def test_a_replay_equals_the_forecasts_that_would_have_been_served(forecaster, step):
    table = market(JUNE, step)
    stalled = JUNE + DAY
    times = np.arange(table.start, table.end, step)
    table = replace(
        table, prices=np.where((times >= stalled - 2 * step) & (times < stalled), np.nan, table.prices)
    )
    origins = np.array([table.start + HOUR, JUNE, stalled])
    replayed = replay(forecaster, table, origins, 12)
    assert np.isnan(replayed[0]).all()
    prices = Series("price", times, table.prices, "prices")
    covariates = [column(name, table.start, table.end, step) for name in table.names]
    for origin, row in zip(origins[1:], replayed[1:], strict=True):
        assert_allclose(row, forecaster.forecast(Query(DE, [prices], covariates, 12, int(origin))).values)


def test_a_replay_with_less_history_reads_no_more(forecaster):
    table = market(JUNE, HOUR)
    covariates = [column(name, JUNE - 3 * DAY, JUNE + DAY) for name in table.names]
    served = forecaster.forecast(Query(DE, [column("price", JUNE - 3 * DAY, JUNE)], covariates))
    assert_allclose(replay(forecaster, table, np.array([JUNE]), 24, history=72)[0], served.values)
