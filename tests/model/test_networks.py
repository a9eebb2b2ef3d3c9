import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from model import networks
from model.features.quarters import WIDTH
from model.features.tokens import HISTORY_WIDTH, HORIZON_WIDTH
from model.networks.attention import window_attention


def allowed(length, reach, shared):
    index = torch.arange(shared + length)
    return ((index[:, None] - index).abs() <= reach) | (index < shared) | (index[:, None] < shared)


def shaken(**settings):
    """A network whose layers that start at zero have weights too."""
    torch.manual_seed(0)
    network = networks.build(networks.DEFAULT, settings)
    for weights in network.parameters():
        weights.data += 0.2 * torch.randn_like(weights)
    return network


def inputs(batch, days, per_hour=1):
    horizon = torch.randn(batch, 24 * days, HORIZON_WIDTH)
    horizon[..., 1] = 0.3
    made = {"history": torch.randn(batch, 672, HISTORY_WIDTH), "horizon": horizon}
    return made | ({"quarters": torch.randn(batch, 24 * days, WIDTH)} if per_hour > 1 else {})


@pytest.mark.parametrize(("length", "reach", "shared"), [(28, 3, 1), (112, 3, 2), (448, 5, 1), (33, 40, 1)])
def test_attention_is_zero_outside_the_window_and_equals_the_masked_dense_result(length, reach, shared):
    torch.manual_seed(0)
    query, key = torch.randn(2, 3, shared + length, 8)
    identity = torch.eye(shared + length).expand(3, -1, -1)  # as values, so that the output is the weights
    weights = window_attention(query, key, identity, reach, shared)
    mask = allowed(length, reach, shared)
    assert (weights[:, ~mask] == 0).all()
    assert (weights[:, mask] > 0).all()
    dense = torch.nn.functional.scaled_dot_product_attention(query, key, identity, mask)
    torch.testing.assert_close(weights, dense)


def test_attention_does_work_in_proportion_to_the_length():
    def work(length):
        with FlopCounterMode(display=False) as counter:
            window_attention(*torch.randn(3, 1 + length, 16), reach=3, shared=1)
        return counter.get_total_flops()

    assert work(448) < 4.1 * work(112)


@pytest.mark.parametrize(("window", "days"), [(64, 3), (72, 3), (100, 5)])
def test_a_day_of_history_reaches_only_its_window_and_the_global_token(window, days):
    network, history = shaken(window=window), inputs(1, 1)["history"]
    changed = history.clone()
    changed[0, 10 * 24 : 11 * 24] += 1
    moved = (network.read_history(changed) != network.read_history(history)).any(-1)[0]
    assert moved.nonzero().flatten().tolist() == [0, *range(11 - days, 12 + days)]


@pytest.mark.parametrize("per_hour", [1, 4])
def test_quantiles_never_cross(per_hour):
    forecast = shaken(per_hour=per_hour)(**inputs(5, 2, per_hour))
    assert forecast.shape == (5, 48 * per_hour, 8)
    assert (forecast[..., :7].diff() >= 0).all()


def test_a_forecast_depends_neither_on_its_batch_nor_on_later_days():
    network, many = shaken(), inputs(4, 3)
    alone = network(many["history"][2:3], many["horizon"][2:3, :24])
    torch.testing.assert_close(network(**many)[2:3, :24], alone, atol=1e-4, rtol=1e-4)
