from dataclasses import replace

import numpy as np
import pytest

from spotcast.model.data.plan import Usage
from spotcast.model.data.series import DAY, HOUR, QUARTER
from tests.model.test_forecaster import codes, query, without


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
