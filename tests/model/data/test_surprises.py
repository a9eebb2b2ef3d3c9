"""True prices that look like faults: they are served, scored and hedged over, and never replaced."""

import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spotcast.app.dispatch.schedule import lay_out
from spotcast.model.data.feed_checks import check_prices, mask_faults
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, HOUR, QUARTER, Series
from spotcast.model.data.table import Status
from spotcast.model.distribution import FINE_LEVELS, MEDIAN, mixture
from spotcast.model.errors import InputError
from spotcast.model.options import Details
from spotcast.model.query import Query
from spotcast.training.pretrain.dataset import read_table, world
from tests.feeds import ALL, Feed, findings, market, times
from tests.model.test_forecaster import codes

needs_data = pytest.mark.skipif("SPOTCAST_DATA" not in os.environ, reason="needs the market data")


def served(forecaster, query, hours, step=None):
    """The schedule of a live answer whose last `hours` of prices lie ahead, and which steps are known."""
    now = query.origin - hours * HOUR
    layout = lay_out(forecaster.registry, replace(query, origin=None), step, now, now)
    return layout.fill(forecaster, forecaster.forecast(layout.query))


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize(
    ("hours", "how"), [(10, -500), (1, 1000), (6, 3000), (18, times(10)), (2, times(0.01)), (24, times(30))]
)
def test_published_prices_are_served_however_surprising(forecaster, step, hours, how):
    feed = Feed(step=step).spoil("price", -hours, 0, how)
    schedule, known = served(forecaster, feed.query(), 24)
    assert known[: DAY // step].all()
    assert_allclose(schedule.median[: DAY // step], feed.rows["price"][feed.steps(-24, 0)])


@pytest.mark.parametrize("step", [None, HOUR])
@pytest.mark.parametrize("how", [-9999, 0])
def test_faulty_published_prices_are_forecast_instead(forecaster, step, how):
    feed = Feed(step=QUARTER).spoil("price", -8, 0, how)
    schedule, known = served(forecaster, feed.query(), 24, step)
    per_hour = HOUR // schedule.step
    assert known.sum() == 16 * per_hour
    assert schedule.median.min() > 0
    assert sum(code in ("feed_fault", "prices_stuck") for code in codes(schedule)) == 1


@pytest.mark.parametrize("gap", [0, 1, 6])
def test_the_bands_hold_both_outcomes_of_a_surprising_leap(forecaster, gap):
    feed = Feed().spoil("price", -3 - gap, -3, np.nan).spoil("price", -3, 0, times(8))
    hedged, believed = (forecaster.forecast(feed.query(feed_checks=checks)) for checks in (True, False))
    doubted = forecaster.forecast(feed.spoil("price", -3, 0, np.nan).query())
    assert "surprising_values" in codes(hedged)
    assert hedged.inputs["price"].used == believed.inputs["price"].used
    assert hedged.quantile(0.1)[0] < doubted.median[0] < hedged.mean[0]
    assert hedged.quantile(0.95)[0] > believed.median[0]


@pytest.mark.parametrize("price", [400, 1500, -800])
def test_the_next_hour_may_stay_at_a_leap_however_large(forecaster, price):
    feed = Feed().spoil("price", -2, 0, price)
    forecast = forecaster.forecast(feed.query(quantiles=(0.025, 0.975)))
    low, high = forecast.quantile(0.025), forecast.quantile(0.975)
    assert low[0] <= min(price, 40)
    assert high[0] >= max(price, 20)
    assert -100 < low[-1] < high[-1] < 200


def test_hours_at_about_a_thousand_times_the_price_are_a_fault():
    prices = market().prices[: 84 * 24].copy()
    prices[-8:] *= 1500
    assert [(each.kind, each.status) for each in findings(prices)] == [("unit", Status.FAULTY)]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("hour", [-1, -5])
def test_the_forecast_has_no_cliff_as_a_price_grows_surprising(forecaster, sign, hour):
    def mean(price):
        forecast = forecaster.forecast(Feed(days=28).spoil("price", hour, hour + 1, price).query())
        return forecast.values[:, MEDIAN].mean()

    prices = list(Feed().rows["price"][-30] + sign * np.geomspace(5, 50_000, 25))
    means = [mean(price) for price in prices]
    level = mean(np.nan)
    assert abs(means[-1] - level) < 0.01 * level
    # The steepest step is halved again and again: a cliff would keep its height.
    for _ in range(10):
        at = int(np.abs(np.diff(means)).argmax())
        middle = (prices[at] + prices[at + 1]) / 2
        prices, means = [prices[at], middle, prices[at + 1]], [means[at], mean(middle), means[at + 1]]
    assert np.abs(np.diff(means)).max() < 0.01 * level


@pytest.mark.parametrize(("hours", "status"), [(4, Status.SURPRISING), (6, Status.FAULTY)])
def test_a_few_last_zeros_are_surprising_and_more_are_a_fault(hours, status):
    prices = market().prices[: 84 * 24].copy()
    prices[-hours:] = 0
    assert [finding.status for finding in findings(prices)] == [status]


def test_a_leap_is_believed_where_the_history_has_met_the_cap():
    prices = market().prices[: 84 * 24].copy()
    prices[-4:] = 710, 753, 831, 934
    assert [finding.status for finding in findings(prices)] == [Status.SURPRISING]
    prices[500:503] = 420, 999.99, 260
    assert findings(prices) == []


@pytest.mark.parametrize(("unit", "found"), [(None, ["surprising_values"]), ("EUR/MWh", [])])
def test_a_leap_within_the_legal_limits_is_believed_where_the_unit_is_known(forecaster, unit, found):
    assert codes(forecaster.forecast(Feed().spoil("price", -2, 0, -500).query(unit=unit))) == found


def test_a_lasting_shift_by_no_power_of_ten_is_hedged_over_and_stays_in_the_scores():
    feed = Feed().spoil("price", ALL, -168, times(30))
    prices = feed.rows["price"][:-24]
    assert [(each.kind, each.status) for each in findings(prices)] == [("unit", Status.SURPRISING)]
    table = replace(market(), prices=prices, names=(), covariates=np.empty((0, len(prices))))
    assert_array_equal(mask_faults(table).prices, prices)


def test_a_mixture_gives_each_forecast_its_share():
    low = np.array([[*FINE_LEVELS, 0.5]])  # uniform from 0 to 1
    assert_allclose(mixture(low + 10, low, 0.2, (0.4, 0.9)), [[0.5, 10.5, 2.5]], atol=0.01)


def test_a_code_in_three_hourly_weather_costs_no_more_than_a_null(forecaster):
    def forecast(value):
        query = Feed("temperature").query()
        (hourly,) = query.covariates
        values = hourly.values[::3].copy()
        values[-5] = value
        sparse = Series("temperature", hourly.times[::3], values, "weather")
        return forecaster.forecast(replace(query, covariates=[sparse]))

    coded, null = forecast(-9999), forecast(np.nan)
    assert_array_equal(coded.values, null.values)
    assert coded.inputs["temperature"] == null.inputs["temperature"]
    assert "feed_fault" in codes(coded)


def test_codes_in_the_rows_that_only_carry_covariates_do_not_delay_the_forecast(forecaster):
    def forecast(blank):
        query = Feed("load").query()
        (prices,), (load,) = query.prices, query.covariates
        padded = replace(prices, times=load.times, values=np.append(prices.values, np.full(24, blank)))
        return forecaster.forecast(replace(query, prices=[padded], origin=None))

    coded, empty = forecast(-9999), forecast(np.nan)
    assert (coded.origin, "feed_fault" in codes(coded)) == (empty.origin, True)
    assert_array_equal(coded.values, empty.values)


@pytest.mark.parametrize("code", [-9999, 99999])
def test_prices_that_are_all_codes_are_refused(forecaster, code):
    with pytest.raises(InputError, match=f"are {code}, which is a code .* there are no others"):
        forecaster.forecast(Feed().spoil("price", ALL, 0, code).query())


def test_negative_sunshine_is_masked(forecaster):
    feed = Feed("solar")
    feed.spoil("solar", 11, 13, -feed.rows["solar"].max() / 5)
    assert forecaster.forecast(feed.query()).inputs["solar"].masked == 2


@pytest.mark.parametrize("level", [1, 1000])
def test_a_negative_code_is_found_in_any_currency(level):
    prices = level * market().prices[: 84 * 24]
    prices[-3:] = -9999
    assert [(each.kind, each.end - each.start) for each in findings(prices)] == [("code", 3 * HOUR)]


@pytest.mark.parametrize(("zone", "masked"), [("AU-NSW1", 0), ("DE-LU", 1)])
def test_a_bid_just_above_australias_floor_is_no_code(forecaster, zone, masked):
    feed = Feed().spoil("price", -30, -29, -999.99)
    feed.market = PRESETS[zone]
    assert forecaster.forecast(feed.query()).inputs["price"].masked == masked


def test_a_learnt_limit_keeps_a_small_chance_beyond_it_and_a_given_one_none(forecaster):
    feed = Feed()
    floor = float(np.quantile(feed.rows["price"], 0.4).round())
    feed.rows["price"] = feed.rows["price"].clip(floor)
    learnt = forecaster.forecast(feed.query(details=Details(thresholds=(floor,))))
    assert learnt.limits == {"floor": (floor, "learnt")}
    assert 0 < learnt.below[floor].max() < 0.02
    feed.market = replace(feed.market, floor=floor)
    given = forecaster.forecast(feed.query(details=Details(thresholds=(floor,))))
    assert (given.limits, given.below[floor].max()) == ({"floor": (floor, "given")}, 0)


@pytest.mark.parametrize(
    ("unit", "factor", "cap"),
    [("EUR/MWh", 1, 4000), ("€/kWh", 0.001, 4), ("ct/kWh", 0.1, 400), (None, 1, None), ("SEK/MWh", 1, None),
     ("EUR/MWh", 200, None)],
)  # fmt: skip
def test_a_presets_limits_need_its_currency_and_give_way_to_the_history(forecaster, unit, factor, cap):
    feed = Feed()
    feed.rows["price"] *= factor
    limits = forecaster.forecast(feed.query(unit=unit)).limits
    assert limits.get("cap") == (cap and (pytest.approx(cap), "preset"))


def real(zone):
    data = Path(os.environ["SPOTCAST_DATA"])
    if zone == "DE-LU":
        return read_table([data / "hourly" / "DE-LU.parquet"], PRESETS[zone], ())
    return world(data, "unusual")[zone].table().with_covariates(())


def real_query(table, day, **options):
    origin = int(datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(table.market.timezone)).timestamp())
    starts = origin + HOUR * np.arange(-84 * 24, 0)
    prices = Series("price", starts, table.outcome(starts[0], len(starts)), "prices")
    return Query(table.market, [prices], [], 24, origin, **options)


@needs_data
@pytest.mark.parametrize(
    ("zone", "end"), [("NO1", "2023-10-10"), ("NO3", "2022-08-13"), ("DE-LU", "2023-08-08")]
)
def test_real_leaps_are_served_as_published_and_believed(forecaster, zone, end):
    query = real_query(real(zone), end)
    schedule, known = served(forecaster, query, 24)
    assert known[:24].all()
    assert_array_equal(schedule.median[:24], query.prices[0].values[-24:])
    unchecked = forecaster.forecast(replace(query, feed_checks=False))
    assert_array_equal(forecaster.forecast(query).values, unchecked.values)


@needs_data
@pytest.mark.parametrize("zone", ["NO1", "NO3", "SE1", "LT", "PT", "IT-South"])
def test_unusual_zones_lose_no_price_in_hindsight(zone):
    table = real(zone)
    assert_array_equal(mask_faults(table).prices, table.prices)


@needs_data
def test_three_days_of_wind_in_southern_sweden_are_no_change_of_unit():
    table = read_table([Path(os.environ["SPOTCAST_DATA"]) / "hourly" / "SE4.parquet"], PRESETS["SE4"], ())
    window = table.unfilled(real_query(table, "2022-07-17").origin, 84 * 24, 0)
    assert Status.FAULTY not in window.checked(check_prices(window)).status()


@needs_data
def test_the_texas_storm_of_2021_is_no_change_of_unit():
    table = world(Path(os.environ["SPOTCAST_DATA"]))["US-ERCOT-NORTH-DA"].table()
    for day in range(12, 28):
        window = table.unfilled(real_query(table, f"2021-02-{day}").origin, 84 * 24, 0)
        assert Status.FAULTY not in window.checked(check_prices(window)).status()


@needs_data
@pytest.mark.parametrize(
    ("zone", "day", "name"), [("IT-South", "2022-08-22", "cap"), ("PT", "2024-04-05", "floor")]
)
def test_a_real_limit_that_was_about_to_be_passed_left_a_chance_of_it(forecaster, zone, day, name):
    query = real_query(real(zone), day)
    value, source = forecaster.forecast(query).limits[name]
    beyond = value + 0.005 * (1 if name == "cap" else -1)
    below = forecaster.forecast(replace(query, details=Details(thresholds=(beyond,)))).below[beyond]
    assert source == "learnt"
    assert 0 < (1 - below if name == "cap" else below).max() < 0.05
