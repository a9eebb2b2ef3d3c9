"""Each kind of fault, put into simulated markets; and the shocks that must not be taken for one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spotcast.model.availability import replay
from spotcast.model.data.feed_checks import check_covariates, check_prices, mask_faults
from spotcast.model.data.series import DAY, HOUR, QUARTER
from spotcast.model.data.simulator import simulate
from spotcast.model.data.table import Status
from spotcast.model.distribution import MEDIAN
from spotcast.model.errors import InputError
from tests.feeds import (
    ALL,
    DAYS,
    SEED,
    Feed,
    covariate_findings,
    day_before,
    findings,
    findings_in,
    held,
    market,
    times,
)
from tests.model.test_forecaster import codes


@pytest.mark.parametrize("step", [HOUR, 1800, QUARTER])
@pytest.mark.parametrize(
    ("first", "last", "how", "code"),
    [
        pytest.param(-3, 0, -9999, None, id="a code"),
        pytest.param(-5, 0, 32767, None, id="another code"),
        pytest.param(-300, -299, -8888.8, "feed_fault", id="a lone code long ago"),
        pytest.param(-300, -299, 99999, "feed_fault", id="a high code long ago"),
        pytest.param(-6, 0, 0, "prices_stuck", id="zeros"),
        pytest.param(-60, 0, 0, "prices_stuck", id="days of zeros"),
        pytest.param(-480, -456, 0, "prices_stuck", id="zeros long ago"),
        pytest.param(-7, 0, held, "prices_stuck", id="held"),
        pytest.param(-24, 0, day_before, "prices_stuck", id="a day repeated"),
        pytest.param(-72, 0, day_before, "prices_stuck", id="three days repeated"),
        pytest.param(ALL, -336, times(1000), "feed_fault", id="another unit before"),
        pytest.param(ALL, -77, times(0.1), "feed_fault", id="a tenth before"),
        pytest.param(-240, -168, times(100), "feed_fault", id="days in another unit"),
        pytest.param(-5, 0, times(1000), "feed_fault", id="hours in another unit"),
        pytest.param(-17, -14, times(1000), "feed_fault", id="hours in another unit, and back"),
        pytest.param(-36, -12, times(1000), "feed_fault", id="a day in another unit, and back"),
    ],
)
def test_faulty_prices_count_as_null(forecaster, step, first, last, how, code):
    feed = Feed(step=step).spoil("price", first, last, how)
    checked = forecaster.forecast(feed.query())
    nulls = forecaster.forecast(feed.spoil("price", first, last, np.nan).query())
    assert checked.origin == feed.origin
    assert_allclose(checked.values, nulls.values, rtol=1e-4)
    (warning,) = (warning for warning in checked.warnings if warning.code != "origin_bridged")
    assert warning.code == (code or warning.code)
    first = max(first, -24 * feed.days)
    assert f"from {feed.time(first)} to {feed.time(last)}" in warning.message
    assert checked.inputs["price"].masked == (last - first) * HOUR // step


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize(
    ("name", "first", "last", "how", "code"),
    [
        ("load", 0, 24, times(2), "covariate_unused"),
        ("load", 0, 24, times(0.001), "covariate_unused"),
        ("load", 0, 24, held, "covariate_unused"),
        ("load", 9, 11, 0, None),
        ("load", ALL, -120, times(4), "feed_fault"),
        ("wind", 2, 24, 0, "covariate_zero"),
        ("wind", 0, 24, day_before, "covariate_unused"),
        ("wind", 5, 6, -999, "feed_fault"),
        ("wind", -400, -399, 999999, "feed_fault"),
        ("temperature", 0, 24, -999, "covariate_unused"),
        ("temperature", 0, 24, lambda row, steps, _: row[steps] + 273, "covariate_unused"),
        ("cloud_cover", 0, 24, 255 * 4, "covariate_unused"),
    ],
)
def test_faulty_covariates_count_as_null(forecaster, step, name, first, last, how, code):
    feed = Feed("solar", name, step=step).spoil(name, first, last, how)
    checked = forecaster.forecast(feed.query())
    nulls = forecaster.forecast(feed.spoil(name, first, last, np.nan).query())
    (warning,) = checked.warnings
    assert (warning.code, warning.message.split()[0].strip(":")) == (code or warning.code, name)
    assert checked.inputs[name].masked >= (last - max(first, -24 * feed.days)) * HOUR // step
    assert np.abs(checked.values - nulls.values).mean() < 0.02 * nulls.values[:, MEDIAN].mean()


@pytest.mark.parametrize("factor", [0.25, 4, 0.001])
def test_solar_changes_its_unit_in_the_dark_with_the_other_columns(forecaster, factor):
    feed = Feed("load", "solar", "wind")
    for name in ("load", "solar", "wind"):
        feed.spoil(name, 0, 24, times(factor))
    inputs = forecaster.forecast(feed.query()).inputs
    assert [inputs[name].masked >= 18 for name in ("load", "solar", "wind")] == [True] * 3


@pytest.mark.parametrize(("how", "days"), [(-9999, 3), (0, 3), (held, 3), (times(1000), 4), (0, 7)])
def test_a_short_history_is_judged_too(forecaster, how, days):
    feed = Feed(days=days).spoil("price", -8, 0, how)
    assert forecaster.forecast(feed.query()).inputs["price"].masked == 8


@pytest.mark.parametrize("count", [1, 2, 3, 7, 20])
def test_a_code_among_five_minute_prices_is_found_in_their_means(forecaster, count):
    asked = Feed(step=QUARTER).query()
    (quarters,) = asked.prices
    fine = replace(quarters, times=np.arange(quarters.times[0], quarters.times[-1] + QUARTER, 300))
    values = quarters.values.repeat(3)
    values[-count:] = -9999
    checked = forecaster.forecast(replace(asked, prices=[replace(fine, values=values)]))
    values[-count:] = np.nan
    clean = forecaster.forecast(replace(asked, prices=[replace(fine, values=values)])).values[:, MEDIAN]
    assert checked.inputs["price"].masked == -(-count // 3)
    assert np.abs(checked.values[:, MEDIAN] - clean).mean() < 0.1 * clean.mean()


def test_codes_strewn_over_the_history_are_all_masked_in_one_warning(forecaster):
    feed = Feed()
    feed.rows["price"][5:-48:29] = 7000
    forecast = forecaster.forecast(feed.query())
    assert (codes(forecast), forecast.inputs["price"].masked) == (["feed_fault"], 46)


def test_a_long_stuck_tail_is_bridged_from_the_last_sound_price(forecaster):
    feed = Feed(days=DAYS).spoil("price", -120, 0, held)
    window = forecaster.prepare(feed.query()).plan.window
    assert window.origin == feed.origin - 120 * HOUR
    assert_array_equal(window.prices[120:], feed.rows["price"][feed.steps(-84 * 24, -120)])


@pytest.mark.parametrize(
    ("days", "hours", "how", "cause"),
    [
        (56, 24, times(1000), "times larger than the others"),
        (56, 30, times(0.1), "times smaller than the others"),
        (56, 200, held, "the limit is 192"),
        (56, 200, -9999, "a code .* the limit is 192"),
        (3, 30, 0, "too little history"),
    ],
)
def test_where_nothing_sound_can_be_said_the_time_and_the_cause_are_named(
    forecaster, days, hours, how, cause
):
    feed = Feed(days=days).spoil("price", -hours, 0, how)
    with pytest.raises(InputError, match=cause) as refusal:
        forecaster.forecast(feed.query())
    assert feed.time(-hours) in refusal.value.cause
    assert forecaster.forecast(feed.query(feed_checks=False)).inputs["price"].masked == 0


def test_a_fall_to_a_thousandth_is_a_new_unit_even_if_the_price_moves_in_the_same_step(forecaster):
    feed = Feed().spoil("price", -60, -59, times(1.6)).spoil("price", -60, 0, times(0.001))
    assert forecaster.forecast(feed.query()).inputs["price"].used == 60


def test_two_days_of_low_prices_that_recover_are_not_a_new_unit(forecaster):
    feed = Feed().spoil("price", -52, -3, times(1 / 30))
    assert forecaster.forecast(feed.query()).inputs["price"].used >= (56 - 3) * 24


def test_without_feed_checks_values_are_taken_as_sent(forecaster):
    feed = Feed("load").spoil("price", -6, 0, 0).spoil("load", 0, 24, times(1000))
    job = forecaster.prepare(feed.query(feed_checks=False))
    assert_array_equal(job.plan.window.prices[-6:], 0)
    assert_array_equal(job.plan.window.covariates[0, -24:], feed.rows["load"][-24:])
    assert [warning.code for warning in job.warnings] == []


def real_shocks():
    prices = market().prices[: 84 * 24]
    low, high = np.quantile(prices, [0.2, 0.85])
    hours = np.arange(len(prices))[::-1]
    yield "a floor for days", np.where(hours < 72, low, np.maximum(prices, low))
    yield "a cap for days", np.where(hours < 72, high, np.minimum(prices, high))
    yield "a floor of zero", np.where(hours < 30, 0, np.maximum(prices - low, 0))
    yield "a slide to zero for weeks", prices * np.clip((hours - 500) / 100, 0, 1)
    yield "a hundredfold storm", prices * 100 ** np.clip(1.5 - hours / 60, 0, 1)
    yield "a hundredfold spike", prices * 100 ** np.clip(1 - abs(hours - 30) / 4, 0, 1)
    yield "three days below zero", prices * np.where(hours < 72, -1 / 4, 1)
    yield "a flat tariff", np.full(len(prices), 30.0)
    yield "one price a day", prices[::24].repeat(24)
    yield "a time-of-use tariff", np.resize(prices[:24], len(prices))


@pytest.mark.parametrize("prices", [pytest.param(prices, id=name) for name, prices in real_shocks()])
def test_real_shocks_stay_real(prices):
    assert findings(prices) == []
    assert findings(prices.repeat(4), QUARTER) == []


def test_a_market_that_often_shifts_its_level_keeps_its_history():
    days = np.arange(84 * 24) / 24
    low = np.interp(days, [10, 14, 24, 28, 40, 44, 54, 58], [0, 1.2, 1.2, 0, 0, 1.2, 1.2, 0]) + (days >= 72)
    prices = market().prices[: 84 * 24] * 0.03**low  # it slides twice, and then steps
    assert findings(prices) == []


def test_a_change_of_unit_shows_across_a_short_gap(forecaster):
    feed = Feed("load").spoil("load", 0, 24, times(2)).spoil("load", -2, 0, np.nan)
    assert forecaster.forecast(feed.query()).inputs["load"].used == 0


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize("hours", [2, 3, 8])
def test_a_gap_in_covariates_is_no_fault(forecaster, step, hours):
    for first in range(0, 17, 2):
        feed = Feed("load", "solar", "wind", step=step)
        for name in ("load", "solar", "wind"):
            feed.spoil(name, first, first + hours, np.nan)
        assert forecaster.prepare(feed.query()).plan.window.findings == ()


def test_a_day_without_its_daylight_is_not_in_another_unit():
    feed = Feed("solar")
    solar = feed.rows["solar"]
    solar += 1e-4 * solar.max() * np.random.default_rng(0).random(len(solar))  # a meter's noise at night
    assert covariate_findings(feed.spoil("solar", 3, 22, np.nan)) == []


def test_a_covariate_may_go_on_in_blocks_of_three_hours():
    feed = Feed("load", "solar", "wind")
    for name in ("load", "solar", "wind"):
        feed.spoil(name, 0, 24, lambda row, steps, _: row[steps].reshape(-1, 3).mean(axis=1).repeat(3))
    assert covariate_findings(feed) == []


def test_a_gap_does_not_hide_a_held_covariate():
    (finding,) = covariate_findings(Feed("load").spoil("load", 0, 24, held).spoil("load", 10, 12, np.nan))
    assert (finding.kind, finding.end - finding.start) == ("held", DAY)


def test_prices_in_whole_cents_may_match_the_day_before():
    prices = market().prices
    cents = (8 * prices / np.median(prices)).round()
    kinds = [finding.kind for day in range(30, DAYS) for finding in findings(cents[: day * 24])]
    assert "repeated" not in kinds


def test_zeros_among_five_minute_prices_are_found_in_their_means(forecaster):
    asked = Feed(step=QUARTER).query()
    (quarters,) = asked.prices
    values = quarters.values.repeat(3)
    values[-70:] = 0
    fine = replace(quarters, times=quarters.times[0] + 300 * np.arange(len(values)), values=values)
    assert forecaster.forecast(replace(asked, prices=[fine])).inputs["price"].masked == 70 // 3


def test_prices_at_a_declared_cap_are_true(forecaster):
    feed = Feed().spoil("price", -6, 0, 3000)
    assert codes(forecaster.forecast(feed.query())) == ["surprising_values"]
    feed.market = replace(feed.market, cap=3000)
    assert forecaster.forecast(feed.query()).warnings == []
    table = replace(market(), market=feed.market, prices=market().prices.copy())
    table.prices[1000:1030] = 3000
    assert mask_faults(table).notices == ()


def test_a_feed_may_change_its_step():
    quarters = market(QUARTER).prices[: 30 * 96].copy()
    quarters[-96:] = quarters[-96:].reshape(-1, 4).mean(axis=1).repeat(4)
    assert findings(quarters, QUARTER) == []


def test_sound_markets_are_hardly_ever_masked():
    altered = []
    for seed in range(20):
        table = market(seed=seed)
        for day in range(10, DAYS, 9):
            origin = table.start + day * DAY
            window = table.window(origin, 84 * 24, 24)
            found = [*check_prices(window), *check_covariates(window)]
            altered.append(any(finding.status is Status.FAULTY for finding in found))
    assert np.mean(altered) <= 0.01


@pytest.mark.parametrize(
    ("name", "past", "ahead"),
    [
        ("outage", lambda rng, n: rng.uniform(0, 40, n), 2400),
        ("outage", lambda rng, n: 20 + 20 * np.sin(np.arange(n) * np.pi / 12) * rng.uniform(0.9, 1, n), 2400),
        ("precipitation", lambda rng, n: 0.1 * (rng.random(n) < 0.1), 6),
        ("rain", lambda rng, n: rng.uniform(0, 0.1, n), 6),
        ("gas", lambda rng, n: rng.uniform(28, 32, n // 24).repeat(24), 75),
        ("nuclear", lambda rng, n: rng.uniform(4000, 4200, n), 2100),
    ],
)
def test_a_shock_in_a_covariate_of_ones_own_is_kept_and_bounded(forecaster, name, past, ahead):
    feed = Feed()
    feed.rows[name] = np.append(past(np.random.default_rng(0), 56 * 24), np.full(24, ahead))
    forecast = forecaster.forecast(feed.query())
    assert (codes(forecast), forecast.inputs[name].used) == ([], 57 * 24)
    assert np.abs(forecast.values[:, MEDIAN]).max() < 1.5 * np.abs(feed.rows["price"]).max()


@pytest.mark.parametrize(("name", "used"), [("interconnector", 57 * 24), ("wind_north", 0)])
def test_zeros_under_ones_own_name_may_be_an_outage(forecaster, name, used):
    feed = Feed("wind").spoil("wind", 0, 24, 0)
    feed.rows[name] = feed.rows.pop("wind")
    forecast = forecaster.forecast(feed.query())
    assert (codes(forecast), forecast.inputs[name].used) == (
        ["covariate_zero" if used else "covariate_unused"],
        used,
    )


def test_a_polar_night_is_no_fault():
    solar = np.outer(np.append(np.geomspace(300, 2, 28), 0), [0] * 10 + [1, 3, 4, 2] + [0] * 10).ravel()
    assert findings_in({"solar": solar}, 28) == []


def test_a_table_loses_its_faults_and_nothing_else():
    clean = simulate(SEED, 300)
    prices, covariates = clean.prices.copy(), clean.covariates.copy()
    prices[:500] *= 1000
    prices[[2000, 7199]], prices[3010:3050], prices[4000:4003] = -9999, 0, 9999
    covariates[clean.names.index("temperature"), 5000] = -999
    spoilt = replace(clean, prices=prices, covariates=covariates)
    masked = mask_faults(spoilt)
    assert_array_equal(masked.prices, np.where(prices == clean.prices, prices, np.nan))
    assert np.isnan(masked.covariates[clean.names.index("temperature"), 5000])
    assert np.isnan(masked.covariates).sum() <= 3  # with the readings on either side
    assert [notice.message.split(":")[0] for notice in masked.notices] == ["price", "temperature"]
    assert mask_faults(clean).notices == ()


def test_a_replayed_window_is_judged_from_its_own_past(forecaster):
    table = market().with_covariates(["load"])
    origin = table.start + 60 * DAY
    prices = table.prices.copy()
    prices[60 * 24 - 3 : 60 * 24] = -9999
    later = np.where(np.arange(len(prices)) < 60 * 24, prices, prices * 1000)
    nulls = np.where(prices == -9999, np.nan, prices)
    forecasts = [
        replay(forecaster, replace(table, prices=each), np.array([origin]), 24) for each in (later, nulls)
    ]
    assert_array_equal(*forecasts)


ODD = st.sampled_from([np.nan, 0, 1e-300, 1e-9, -1, 5, 9999, 1e15, -1e15])


@pytest.mark.filterwarnings("error")
@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(["price", "load", "solar", "temperature", "cloud_cover", "own"]),
    st.integers(1, 40 * 24),
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 400), ODD, st.booleans()), max_size=5),
)
def test_any_values_can_be_judged(name, steps, edits):
    table = market()
    values = dict(zip(table.names, table.covariates, strict=True)).get(name, table.prices)[:steps].copy()
    for at, length, number, scales in edits:
        part = values[int(at * steps) :][:length]
        part[:] = (part * number).clip(-1e15, 1e15) if scales else number
    found = findings(values) if name == "price" else findings_in({name: values}, max(steps / 24 - 1, 0))
    assert all(
        0 <= finding.start < finding.end <= steps * HOUR and 0 <= finding.trust <= 1 for finding in found
    )
    mask_faults(replace(table, prices=values, names=("load",), covariates=values[None]))


@pytest.mark.parametrize("sky", [0.0, 1.0, 8.0, 100.0])
def test_days_of_a_clear_or_full_sky_in_a_neighbouring_zone_are_no_fault(sky):
    cover = np.random.default_rng(0).uniform(0, sky or 100, 57 * 24)
    cover[-60:] = sky
    assert not findings_in({"cloud_cover_NL": cover}, 56)
