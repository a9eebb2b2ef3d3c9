import numpy as np
import pytest

from spotcast.model.data.series import HOUR, QUARTER
from spotcast.model.data.simulator import simulate


def test_a_seed_is_one_market():
    np.testing.assert_array_equal(simulate(1, 30).prices, simulate(1, 30).prices)
    assert not np.allclose(simulate(1, 30).prices, simulate(2, 30).prices)


@pytest.mark.parametrize("step", [HOUR, QUARTER])
def test_prices_rise_with_load_and_fall_with_wind(step):
    markets = [simulate(seed, 60, step) for seed in range(12)]
    assert all(np.isfinite(market.prices).all() for market in markets)

    def correlation(name):
        return np.mean([np.corrcoef(m.prices, m.covariates[m.names.index(name)])[0, 1] for m in markets])

    assert correlation("load") > 0.2
    assert correlation("wind") < -0.1
