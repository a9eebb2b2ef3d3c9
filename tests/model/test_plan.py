from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from model.bundle import bundled
from model.forecaster import Forecaster
from model.query import Usage
from model.series import DAY, HOUR, QUARTER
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
        ("interconnector", [1000, 1400], [0]),
        ("solar", [-2, 300], [-3, 10]),
    ],
)
def test_a_storm_a_frost_or_an_outage_is_news_and_is_used(forecaster, name, past, ahead):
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
