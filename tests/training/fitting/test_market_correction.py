from dataclasses import replace

import numpy as np
import pytest
import torch

from spotcast.model import networks
from spotcast.model.bundle import bundled
from spotcast.model.data.series import HOUR
from spotcast.model.data.simulator import simulate
from spotcast.model.features import MEDIAN
from spotcast.model.forecaster import Forecaster
from spotcast.training.fitting.examples import example, midnights, plain, window_at
from spotcast.training.fitting.fit import collate
from spotcast.training.fitting.market import update
from spotcast.training.fitting.market_correction import fit_habits
from spotcast.training.store.export import export

MARKET = simulate(4, 130)
DAYS = midnights(MARKET)[30:]
EXAMPLES = plain(MARKET, DAYS)


def base():
    return networks.load(bundled()[0])


@torch.no_grad()
def forecast(network, examples):
    return network(**{name: rows for name, rows in collate(examples).items() if name != "target"})


def dearer_at_six(examples, network):
    """Outcomes that are the network's own median, but one quartile higher at six o'clock."""
    made = forecast(network, examples).numpy()
    targets = np.where(np.arange(24) == 6, made[..., MEDIAN + 1], made[..., MEDIAN])
    return [found | {"target": target} for found, target in zip(examples, targets, strict=True)]


@pytest.fixture(scope="module")
def habitual():
    network = base()
    fit_habits(network, dearer_at_six(EXAMPLES[:80], network) * 12)
    return network


def learnt(network):
    """For each hour of unseen days, the rise in the median as a share of the way to the upper quartile."""
    old, new = forecast(base(), EXAMPLES[80:]), forecast(network, EXAMPLES[80:])
    return ((new - old)[..., MEDIAN] / (old[..., MEDIAN + 1] - old[..., MEDIAN])).mean(0)


def test_a_habit_of_one_hour_is_learnt_for_that_hour(habitual):
    rise = learnt(habitual)
    assert rise.argmax() == 6
    assert rise[6] > 0.35
    assert rise[12:].abs().max() < 0.1


def test_a_few_weeks_teach_next_to_nothing():
    network = base()
    fit_habits(network, dearer_at_six(EXAMPLES[:40], network))
    assert learnt(network).abs().max() < 0.05


def test_habits_leave_other_kinds_of_request_alone(habitual):
    midnight = window_at(MARKET, int(DAYS[90]))
    for window in (
        window_at(MARKET, int(DAYS[90]) + HOUR),
        replace(midnight, names=midnight.names[:2], covariates=midnight.covariates[:2]),
    ):
        examples = [example(MARKET, window)]
        assert torch.equal(forecast(habitual, examples), forecast(base(), examples))


def test_exported_habits_change_the_first_lead_day_alone(habitual, tmp_path):
    bundle = export(habitual, tmp_path / "own", "own", sizes=[(2, 1)])
    own, usual = (Forecaster([one]).replay(MARKET, DAYS[90:91], 48)[0] for one in (bundle, bundled()[0]))
    assert own[6, MEDIAN] > usual[6, MEDIAN]
    np.testing.assert_allclose(own[24:], usual[24:], rtol=1e-4, atol=1e-3)


def test_an_update_does_not_depend_on_earlier_habits(habitual):
    one, two = base(), base()
    two.reset_habits().load_state_dict(habitual.habits.state_dict())
    for network in (one, two):
        update(network, EXAMPLES[:80])
    assert torch.equal(forecast(one, EXAMPLES[80:]), forecast(two, EXAMPLES[80:]))
    assert not torch.equal(one.skip.weight, base().skip.weight)
