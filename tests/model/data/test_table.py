from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import HOUR
from spotcast.model.data.table import Table

NAN = np.nan


def table(prices, start=0, **covariates):
    rows = np.array(list(covariates.values()), dtype=float).reshape(len(covariates), len(prices))
    return Table(PRESETS["DE-LU"], start, HOUR, np.array(prices, dtype=float), tuple(covariates), rows)


def test_gaps_of_up_to_three_hours_are_filled_and_longer_ones_masked():
    values = [0, NAN, NAN, NAN, 8, NAN, NAN, NAN, NAN, 1]
    window = table(values, load=values).window(10 * HOUR, 11, 1)
    assert_allclose(window.prices, [NAN, 0, 2, 4, 6, 8, NAN, NAN, NAN, NAN, 1])
    assert_allclose(window.covariates[0], [*window.prices, NAN])


def test_a_window_is_a_view_of_its_table():
    whole = table(np.arange(100), load=np.arange(100))
    window = whole.window(50 * HOUR, 48, 24, as_issued=True)
    assert np.shares_memory(window.prices, whole.prices)
    assert np.shares_memory(window.covariates, whole.covariates)


def test_no_window_changes_when_what_was_unknown_at_its_origin_does():
    rng = np.random.default_rng(0)
    prices, load = np.where(rng.random((2, 200)) < 0.4, NAN, rng.normal(size=(2, 200)))
    whole = table(prices, load=load)
    for at in range(1, 170):
        steps = np.arange(200)
        known = table(np.where(steps < at, prices, NAN), load=np.where(steps < at + 24, load, NAN))
        for horizon in (24, 48):
            one, other = (t.window(at * HOUR, 48, horizon, as_issued=True) for t in (whole, known))
            assert_array_equal(one.prices, other.prices)
            assert_array_equal(one.covariates, other.covariates)


@pytest.mark.parametrize(
    ("origin", "hours"),
    [("2025-06-01T00:00+02:00", 24), ("2025-06-01T13:00+02:00", 24), ("2025-10-26T00:00+02:00", 25)],
)
def test_as_issued_shows_one_day_of_load_and_all_the_weather(origin, hours):
    origin = int(datetime.fromisoformat(origin).timestamp())
    whole = table(np.ones(96), origin - 48 * HOUR, load=np.ones(96), temperature=np.ones(96))
    ahead = whole.window(origin, 48, 48, as_issued=True).covariates[:, 48:]
    assert np.isfinite(ahead).sum(axis=1).tolist() == [hours, 48]
    assert np.isfinite(whole.window(origin, 48, 48).covariates).all()
