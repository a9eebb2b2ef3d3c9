import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from spotcast.training.evaluation.battery import earnings
from spotcast.training.evaluation.battery import schedule as replan
from spotcast.training.options import Battery

USUAL = Battery()
ONE_WAY = 0.9**0.5


def schedule(days, step):
    return replan(days, np.full(len(days), days.shape[1]), np.arange(len(days)), step, USUAL)


def perfect(prices, step):
    return earnings(schedule(prices, step), prices, USUAL)


def stored(sold):
    return np.cumsum(np.where(sold < 0, -sold * ONE_WAY, -sold / ONE_WAY), axis=-1)


def best_profit(prices):
    """An integer program with a switch per hour, over (bought, sold, switch)."""
    n = len(prices)
    eye, zero, running = np.eye(n), np.zeros((n, n)), np.tri(n)
    constraints = [
        LinearConstraint(np.hstack([running * ONE_WAY, -running / ONE_WAY, zero]), 0, [2] * (n - 1) + [0]),
        LinearConstraint(np.hstack([eye, zero, -eye]), ub=0),
        LinearConstraint(np.hstack([zero, eye, eye]), ub=1),
    ]
    costs = np.concatenate([prices, -prices, np.zeros(n)])
    return -milp(costs, constraints=constraints, bounds=Bounds(0, 1), integrality=np.repeat([0, 0, 1], n)).fun


def days(count, steps=24):
    noise = np.random.default_rng(0).normal(0, 15, (count, steps))
    return 25 + 50 * np.cos(np.linspace(0, 2 * np.pi, steps)) + noise


@pytest.mark.parametrize("step", [3600, 900])
def test_one_cheap_hour_and_one_dear_hour_earn_the_spread_less_the_losses(step):
    prices = np.repeat([[10.0, 100.0]], 3600 // step, axis=1)
    assert perfect(prices, step) == pytest.approx([0.9 * 100 - 10])


@pytest.mark.parametrize("step", [3600, 900])
def test_negative_prices_never_make_it_charge_and_discharge_at_once(step):
    # Energy burnt within a step would be missing from the net trades, and the day would not end empty.
    steps = 86400 // step
    prices = np.vstack([days(5, steps), np.full(steps, -80.0), np.minimum(days(1, steps), 0)])
    sold = schedule(prices, step)
    assert np.abs(sold).max() <= step / 3600 + 1e-6
    assert stored(sold).min() > -1e-5
    assert stored(sold).max() < 2 + 1e-5
    np.testing.assert_allclose(stored(sold)[:, -1], 0, atol=1e-5)


def test_perfect_foresight_matches_an_integer_program():
    prices = days(12)
    assert perfect(prices, 3600) == pytest.approx([best_profit(day) for day in prices], rel=2e-3)


@pytest.mark.parametrize("step", [3600, 900, 300])
@pytest.mark.parametrize("size", [(1, 2, 0.9), (3, 1, 0.5), (1, 50, 1), (2, 0.02, 0.9)])
@pytest.mark.parametrize("wear", [0, 12])
def test_a_limit_of_cycles_that_is_never_reached_changes_nothing(step, size, wear):
    # Days without a limit or a negative price are planned by merit order, and all others by the solver.
    prices = days(8, 86400 // step) + np.linspace(50, 120, 8)[:, None]
    prices[-1, 3:9] = prices[-2] = np.nan
    plans = prices, np.full(8, prices.shape[1]), np.arange(8), step
    free, limited = (Battery(*size, cycles, wear) for cycles in (None, 1e4))
    found, expected = (earnings(replan(*plans, each), prices, each) for each in (free, limited))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("efficiency", [0.9, 1])
def test_flat_prices_leave_it_idle(efficiency):
    prices = np.repeat([[0.0], [37.3]], 96, axis=1)
    assert not replan(prices, np.full(2, 96), np.arange(2), 900, Battery(efficiency=efficiency)).any()


def test_a_wrong_forecast_loses_money():
    sold = schedule(np.array([[10.0, 100.0]]), 3600)
    assert earnings(sold, np.array([[100.0, 10.0]]), USUAL) == pytest.approx([0.9 * 10 - 100])


def test_no_energy_is_carried_into_the_next_day():
    assert not schedule(np.array([[1.0, 1.0], [100.0, 100.0]]), 3600).any()


def test_a_new_plan_starts_from_the_charge_that_the_last_left():
    plans = np.array([[10.0, 100, 50], [20, 80, 0], [80, 0, 0]])  # the spike comes an hour late
    sold = replan(plans, np.ones(3, int), np.zeros(3, int), 3600, Battery(1, 1, 1))
    np.testing.assert_allclose(sold, [[-1, 0, 0], [0, 0, 0], [1, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("cycles", [None, 0.5])
def test_replanning_keeps_within_the_cells_and_each_days_cycles(cycles):
    plans = np.random.default_rng(0).normal(20, 40, (72, 24))
    day = np.arange(72) // 24
    sold = replan(plans, np.ones(72, int), day, 3600, Battery(cycles=cycles))[:, 0]
    assert -1e-5 < stored(sold).min() < stored(sold).max() < 2 + 1e-5
    discharged = np.bincount(day, sold.clip(min=0)) / ONE_WAY / 2
    assert discharged.max() == pytest.approx(0.5) if cycles else discharged.min() > 2


def test_the_schedule_does_not_depend_on_the_unit():
    np.testing.assert_allclose(schedule(days(3) * 1e-9, 3600), schedule(days(3), 3600), atol=1e-6)
