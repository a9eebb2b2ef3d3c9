from dataclasses import replace

import numpy as np
import pytest
import torch

from spotcast.model import networks
from spotcast.model.availability import replay
from spotcast.model.bundle import bundled
from spotcast.model.data.series import HOUR
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import MEDIAN, NETWORK_QUANTILES
from spotcast.model.features.tokens import HORIZON
from spotcast.model.forecaster import Forecaster
from spotcast.training.fitting.examples import example, midnights, window_at
from spotcast.training.fitting.fit import collate
from spotcast.training.fitting.market import update
from spotcast.training.fitting.market_correction import day_examples, fit_correction
from spotcast.training.store.export import to_bundle

WHOLE = simulate(4, 130)
MARKET = WHOLE.with_covariates(["load", "solar", "temperature"])
DAYS = midnights(MARKET)[30:]
EXAMPLES = [day_examples(MARKET, day) for day in DAYS[:80].tolist()]
MIDDLE, UPPER = NETWORK_QUANTILES.index(0.5), NETWORK_QUANTILES.index(0.75)


def base():
    return networks.load(bundled()[0])


@torch.no_grad()
def forecast(network, examples):
    return network(**collate(examples)[0])


def dearer_at_six(days, network):
    """Outcomes that are the network's own median, but one quartile higher at six o'clock."""

    def changed(found):
        made = forecast(network, [found]).numpy()[0]
        six = found["horizon"][:, HORIZON["clock"]][:, 1] > 0.99
        return found | {"target": np.where(six, made[:, UPPER], made[:, MIDDLE])}

    return [[changed(found) for found in day] for day in days]


@pytest.fixture(scope="module")
def corrected():
    network = base()
    fit_correction(network, dearer_at_six(EXAMPLES, network) * 12, MARKET.names)
    return network


def learnt(network, table=MARKET, hour=0):
    """By the clock, on unseen days: the rise in the median as a share of the way to the upper quartile."""
    examples = [example(table, window_at(table, day + hour * HOUR)) for day in DAYS[80:-1].tolist()]
    old, new = forecast(base(), examples), forecast(network, examples)
    return ((new - old)[..., MIDDLE] / (old[..., UPPER] - old[..., MIDDLE])).mean(0).roll(hour)


@pytest.mark.parametrize(("names", "hour"), [(MARKET.names, 0), (MARKET.names, 13), (["load"], 0), ([], 21)])
def test_a_habit_of_one_hour_holds_from_any_origin_and_with_fewer_covariates(corrected, names, hour):
    rise = learnt(corrected, MARKET.with_covariates(names), hour)
    assert rise.argmax() == 6
    assert rise[6] > 0.3
    assert rise[12:].abs().max() < 0.12


def test_a_few_weeks_teach_next_to_nothing():
    network = base()
    fit_correction(network, dearer_at_six(EXAMPLES[:40], network), MARKET.names)
    assert learnt(network).abs().max() < 0.05


def test_the_correction_yields_to_a_new_covariate_as_far_as_that_explains_the_price(corrected, tmp_path):
    own = to_bundle(corrected, "own", sizes=[(2, 1)], explained=False)
    usual = to_bundle(base(), "usual", sizes=[(2, 1)], explained=False)
    noise = np.random.default_rng(0).normal(size=len(MARKET.prices))

    def rise(extra):
        table = MARKET
        if extra is not None:
            table = replace(
                table, names=(*table.names, "zz"), covariates=np.vstack([table.covariates, extra])
            )
        one, other = (replay(Forecaster([bundle]), table, DAYS[85:95], 48) for bundle in (own, usual))
        return ((one - other)[..., MEDIAN] / (other[..., MEDIAN + 1] - other[..., MEDIAN])).mean(0)

    assert own.manifest.covariates == list(MARKET.names)
    plain = rise(None)
    assert plain[6] > plain[30] > 0.05  # it fades with the lead day
    assert rise(noise)[6] == pytest.approx(plain[6], rel=0.1)
    assert abs(rise(MARKET.prices + noise)[6]) < 0.1 * plain[6]


def test_an_update_does_not_depend_on_the_earlier_correction(corrected):
    one, two = base(), base()
    two.add_correction().load_state_dict(corrected.correction.state_dict())
    for network in (one, two):
        update(network, EXAMPLES, MARKET.names)
    assert torch.equal(learnt(one), learnt(two))
    assert not torch.equal(one.skip.weight, base().skip.weight)
