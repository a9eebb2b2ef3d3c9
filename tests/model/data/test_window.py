from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spotcast.model.bundle import bundled
from spotcast.model.data.series import DAY, HOUR, QUARTER
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Usage
from tests.model.test_forecaster import codes, query, without


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster(bundled())


def with_covariate(name, past, ahead):
    """Fourteen days that repeat `past`, and a day of `ahead`."""
    base = query(ahead=DAY)
    values = np.concatenate([np.resize(past, 14 * 24), np.resize(ahead, 24)]).astype(float)
    return replace(base, covariates=[replace(base.covariates[0], name=name, values=values)])


@pytest.mark.parametrize(
    ("name", "past", "ahead"),
    [
        ("load", [40_000, 70_000], [40, 70]),
        ("demand", [40_000, 70_000], [40, 70]),
        ("demand", [40, 70], [40_000, 70_000]),
        ("solar", [0, 30_000], [0, 30]),
        ("load", [40_000, 70_000], [50_000] * 23 + [0]),
        ("wind", [500, 30_000], [9000] * 23 + [-9999]),
        ("temperature", [-3, 12], [5] * 23 + [9999]),
        ("wind", [500, 30_000], [0]),
        ("wind", [500, 30_000] * 132 + [0] * 72, [0]),
        ("solar", [0] * 8 + [9000] * 8 + [0] * 8, [0]),
        ("temperature", [-3, 12], [0]),
        ("level", [1e12, 1e12 + 30], [1e12]),
    ],
)
def test_a_covariate_off_its_scale_is_reported_and_changes_nothing(forecaster, name, past, ahead):
    asked = with_covariate(name, past, ahead)
    forecast = forecaster.forecast(asked)
    assert (codes(forecast), forecast.inputs[name].used) == (["covariate_unused"], 0)
    assert_array_equal(forecast.values, forecaster.forecast(replace(asked, covariates=[])).values)


@pytest.mark.parametrize(
    ("name", "past", "ahead"),
    [
        ("wind", [500, 2000], [40_000]),
        ("wind", [20_000, 40_000], [600]),
        ("temperature", [8, 15], [0.1, -0.1]),
        ("load", [40_000, 70_000], [28_000]),
        ("cloud_cover", [20, 100], [0]),
        ("wind", [0] * 30 + [900] * 100, [0]),
        ("solar", np.outer(np.geomspace(300, 2, 14), [0] * 10 + [1] * 4 + [0] * 10).ravel(), [0]),
        ("solar", [0] * 10 + [300] * 4 + [0] * 10, [0] * 12 + [9] + [0] * 11),
        ("solar", [-2, 300], [-3, 10]),
    ],
)
def test_a_storm_a_frost_or_a_polar_night_is_news_and_is_used(forecaster, name, past, ahead):
    forecast = forecaster.forecast(with_covariate(name, past, ahead))
    assert (codes(forecast), forecast.inputs[name].used) == ([], 15 * 24)


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize("hours", [range(12, 16), range(8, 18)])
def test_hours_that_never_have_a_price_are_reported_and_forecast_within_reason(forecaster, step, hours):
    base = query(step=step, horizon="P1D")
    prices = base.prices[0]
    gaps = np.isin((prices.times - base.origin) % DAY // HOUR, hours)
    forecast = forecaster.forecast(replace(base, prices=[without(prices, gaps)]))
    assert codes(forecast) == ["hours_never_priced"]
    assert forecast.inputs["price"] == Usage((~gaps).sum(), gaps.sum(), 0)
    given = prices.values[~gaps]
    assert given.min() - given.std() < forecast.values[:, 3].min()
    assert forecast.values[:, 3].max() < given.max() + given.std()


def test_a_first_day_of_zeros_under_an_unknown_name_is_used_and_reported(forecaster):
    forecast = forecaster.forecast(with_covariate("interconnector", [1000, 1400], [0]))
    assert (codes(forecast), forecast.inputs["interconnector"].used) == (["covariate_zero"], 15 * 24)


@pytest.mark.parametrize(("days", "hours"), [(2, 48), (8, 72)])
def test_zeros_for_the_days_that_a_feed_lacks_count_as_null(forecaster, days, hours):
    base = query(horizon=hours, ahead=days * DAY)
    load, wind = base.covariates

    def forecast(missing):
        values = np.where(wind.times < base.origin + (days - 1) * DAY, wind.values, missing)
        return forecaster.forecast(replace(base, covariates=[load, replace(wind, values=values)]))

    zeros, nulls = forecast(0), forecast(np.nan)
    assert "24 hours of zeros" in zeros.warnings[0].message
    assert_array_equal(zeros.values, nulls.values)
    assert (zeros.inputs, zeros.warnings[1:]) == (nulls.inputs, nulls.warnings)


def stuck_warnings(forecaster, step, days, source, value=None):
    """Each of `days` is set to `value`, or to a copy of the day `source`."""
    base = query(step=step)
    prices = base.prices[0].values.reshape(14, -1).copy()
    prices[days] = prices[source] if value is None else value
    prices[11, : 6 * HOUR // step] = np.nan  # a gap must not hide a repeat
    job = forecaster.prepare(replace(base, prices=[replace(base.prices[0], values=prices.ravel())]))
    return [warning.message for warning in job.warnings if warning.code == "prices_stuck"]


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize(
    ("days", "source", "value", "cause"),
    [
        ([13], None, 0, "24 hours of prices are all the same"),
        ([12, 13], None, 87.3, "48 hours of prices are all the same"),
        ([3, 13], None, 87.3, "24 hours of prices are all the same"),
        ([13], 12, None, "24 hours of prices repeat the day before"),
        ([11, 12, 13], 10, None, "repeat the day before"),
    ],
)
def test_a_stuck_price_feed_is_reported(forecaster, step, days, source, value, cause):
    (message,) = stuck_warnings(forecaster, step, days, source, value)
    assert cause in message


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize(
    ("days", "source", "value"),
    [
        pytest.param([*range(14)], None, 30, id="flat tariff"),
        pytest.param([*range(14)], None, np.arange(14)[:, None], id="one price a day"),
        pytest.param([*range(14)], 0, None, id="time-of-use tariff"),
        pytest.param([2, 5, 6, 13], None, 300, id="often at its cap"),
        pytest.param([12], None, 0, id="recovered"),
    ],
)
def test_prices_that_often_repeat_are_not_called_stuck(forecaster, step, days, source, value):
    assert stuck_warnings(forecaster, step, days, source, value) == []
