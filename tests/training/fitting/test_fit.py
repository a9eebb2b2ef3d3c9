from dataclasses import replace

import numpy as np
import pytest
import torch

from spotcast.model import networks
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, HOUR, QUARTER
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import NETWORK_QUANTILES
from spotcast.model.errors import InputError
from spotcast.training.fitting.examples import Variety, draw, midnights, plain, stream
from spotcast.training.fitting.fit import FitPlan, collate, evaluate, fit
from spotcast.training.fitting.loss import Outcome, forecast_loss
from spotcast.training.pretrain import corpus, refining
from tests.networks import shaken

MARKET = simulate(5, 60)
EXAMPLES = plain(MARKET, midnights(MARKET)[10:])
PLAN = FitPlan(steps=20, rate=3e-3, batch=8, uses=2, checks=4)


def tiny():
    torch.manual_seed(0)
    return networks.build(networks.DEFAULT, {"width": 16, "heads": 2, "layers": 1})


def source(rng):
    return EXAMPLES[rng.integers(len(EXAMPLES))]


def weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters())


def test_training_lowers_the_loss_and_follows_its_seed():
    first, again, other = tiny(), tiny(), tiny()
    for network, seed in ((first, 0), (again, 0), (other, 1)):
        fit(network, source, replace(PLAN, seed=seed), title=None)
    assert evaluate(first, EXAMPLES) < 0.98 * evaluate(tiny(), EXAMPLES)
    assert torch.equal(weights(first), weights(again))
    assert not torch.equal(weights(first), weights(other))


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    checkpoint = tmp_path / "run.pt"

    def failing(rng):
        if checkpoint.exists():
            raise KeyboardInterrupt
        return source(rng)

    with pytest.raises(KeyboardInterrupt):
        fit(tiny(), failing, PLAN, checkpoint=checkpoint, title=None)
    unbroken, resumed = tiny(), networks.build(networks.DEFAULT, {"width": 16, "heads": 2, "layers": 1})
    fit(unbroken, source, PLAN, title=None)
    fit(resumed, source, PLAN, checkpoint=checkpoint, title=None)
    assert torch.equal(weights(resumed), weights(unbroken))


@pytest.mark.parametrize("kept", [slice(0), slice(5000), slice(5000, None)])
def test_a_damaged_checkpoint_is_started_over(tmp_path, kept):
    unbroken, again, checkpoint = tiny(), tiny(), tmp_path / "run.pt"
    fit(unbroken, source, PLAN, checkpoint=checkpoint, title=None)
    checkpoint.write_bytes(checkpoint.read_bytes()[kept])
    fit(again, source, PLAN, checkpoint=checkpoint, title=None)
    assert torch.equal(weights(again), weights(unbroken))


def test_training_that_only_harms_stops_early_and_keeps_the_best_weights():
    drawn = []

    def misleading(rng):
        drawn.append(1)
        example = source(rng)
        return example | {"target": example["target"] + 5}

    network = tiny()
    opposite = [example | {"target": example["target"] - 5} for example in EXAMPLES]
    fitted = fit(network, misleading, replace(PLAN, steps=200, checks=20, patience=2), opposite, title=None)
    assert fitted.step == 0
    assert len(drawn) < 200
    assert torch.equal(weights(network), weights(tiny()))


def outcome(prices, floor=-20.0):
    return Outcome(prices, torch.tensor([[floor, 20.0]]), torch.ones(1))


def test_a_quantile_beyond_a_floor_costs_little_when_the_price_sits_on_it():
    forecast, prices = torch.full((1, 1, 12), -1.0), torch.zeros(1, 1)
    assert forecast_loss(forecast, outcome(prices, floor=0.0)) < 0.15 * forecast_loss(
        forecast, outcome(prices)
    )


def test_the_loss_is_least_at_the_true_quantiles_and_mean():
    prices = -np.log((np.arange(4000) + 0.5) / 4000)  # an exponential distribution
    target = torch.tensor(2 * np.arcsinh(prices / 2), dtype=torch.float32)[None]
    guess = torch.ones(12, requires_grad=True)
    optimiser = torch.optim.Rprop([guess], lr=0.1)
    for _ in range(60):
        optimiser.zero_grad()
        forecast_loss(guess.expand(1, 4000, 12), outcome(target)).backward()
        optimiser.step()
    expected = [*(-np.log1p(-np.array(NETWORK_QUANTILES))), 1]
    np.testing.assert_allclose(2 * np.sinh(guess.detach().numpy() / 2), expected, atol=0.05)


def test_huber_changes_only_how_the_point_forecast_is_scored():
    def gradient(kind):
        forecast = torch.zeros(1, 2, 12, requires_grad=True)
        forecast_loss(forecast, outcome(torch.tensor([[0.2, torch.nan]])), kind).backward()
        return forecast.grad[0]

    assert (gradient("huber") != gradient("pinball")).nonzero().tolist() == [[0, 5]]
    assert (gradient("huber")[1] == 0).all()


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize("seed", range(8))
def test_prices_from_the_origin_on_reach_the_target_and_never_the_inputs(step, seed):
    market, variety = simulate(5, 40, step), Variety(any_hour=0, later_day=0.5, gaps=0.5, coarse=0.5)
    midnight = int(midnights(market)[25])
    later = np.arange(market.start, market.end, step) >= midnight
    other = replace(market, prices=np.where(later, market.prices + 30, market.prices))
    one, two = (draw(table, midnight, variety, np.random.default_rng(seed)) for table in (market, other))
    assert (two.pop("target") > one.pop("target")).all()
    for name in one:
        np.testing.assert_array_equal(one[name], two[name])


def test_day_ahead_covariates_are_hidden_after_the_first_lead_day():
    midnight, variety = int(midnights(MARKET)[30]), Variety(0, 1, 0, 0, 0, 0)

    def inputs(changed):
        covariates = MARKET.covariates.copy()
        covariates[MARKET.names.index(changed), (midnight + DAY - MARKET.start) // HOUR :] *= 2
        return draw(replace(MARKET, covariates=covariates), midnight, variety, np.random.default_rng(0))[
            "horizon"
        ]

    np.testing.assert_array_equal(inputs("load"), inputs("wind"))
    assert not np.array_equal(inputs("load"), inputs("temperature"))


def test_every_part_of_the_corpus_gives_finite_examples():
    tables = [simulate(seed, 230, market=PRESETS[zone]) for seed, zone in enumerate(["FR", "NL"])]
    real = corpus.real(tables)
    for part in (
        corpus.with_neighbours(real, tables),
        corpus.varied(corpus.blended(real)),
        corpus.repriced(tables),
        corpus.any_time(corpus.two_settlements(real, real), HOUR),
        corpus.real(tables, origins=lambda table: corpus.after_high_prices(table, HOUR)),
        corpus.smoothed(corpus.simulated(QUARTER)),
    ):
        for example in map(stream(corpus.examples(part, Variety()), seed=0, keep=1), range(12)):
            assert np.isfinite(example["horizon"]).all()
            assert np.isfinite(example["context"]).all()
            assert np.isfinite(example["steps"]).all()
            assert np.isfinite(example["target"]).any()


def test_a_refiner_learns_from_some_steps_what_it_would_forecast_for_them_within_the_whole_day():
    network, whole = shaken(per_hour=4), corpus.examples(corpus.simulated(QUARTER), Variety())
    day, some = (stream(source, 3, 1)(0) for source in (whole, refining.some_steps(network, whole)))
    steps = [int(np.flatnonzero((day["steps"].reshape(96, -1) == row).all(1))[0]) for row in some["steps"]]
    assert steps[0] == 0
    np.testing.assert_array_equal(some["target"], day["target"][steps])
    refined, expected = network.refiner(**collate([some])[0]), network(**collate([day])[0])[:, steps]
    torch.testing.assert_close(refined, expected, atol=1e-3, rtol=1e-3)


def test_constant_prices_are_refused_as_training_data():
    flat = replace(MARKET, prices=np.full(len(MARKET.prices), 40.0))
    with pytest.raises(InputError, match="constant"):
        fit(tiny(), lambda rng: draw(flat, int(midnights(flat)[0]), Variety(), rng), PLAN, title=None)
