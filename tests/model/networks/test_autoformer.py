import math

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter1d
from torch.testing import assert_close

from spotcast.model import networks
from spotcast.model.networks.autoformer import (
    AutoCorrelation,
    Config,
    choose_delays,
    correlate,
    decompose,
    roll,
)
from tests.networks import inputs, shaken


def repeating(period, seed=0):
    """(1, 1, 336, 8): noise that repeats, so that no other delay is like its period."""
    pattern = torch.randn(period, 8, generator=torch.Generator().manual_seed(seed))
    return pattern.repeat(336 // period, 1)[None, None]


@pytest.mark.parametrize("length", [10, 72, 336])
def test_the_trend_is_a_moving_average_with_its_edges_repeated(length):
    series = torch.randn(2, length, 3)
    season, trend = decompose(series, 25)
    np.testing.assert_allclose(trend, uniform_filter1d(series.numpy(), 25, axis=1, mode="nearest"), atol=1e-5)
    assert_close(season + trend, series)


@pytest.mark.parametrize("exporting", [False, True])
@pytest.mark.parametrize(("steps", "length"), [(336, 336), (72, 336), (25, 25)])
def test_correlation_by_fourier_transform_equals_direct_correlation(steps, length, exporting, monkeypatch):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: exporting)
    query, key = torch.randn(2, 3, steps, 4), torch.randn(2, 3, length, 4)
    direct = [(query * key.roll(delay, -2)[..., :steps, :]).mean((-2, -1)) for delay in range(length)]
    assert_close(correlate(query, key), torch.stack(direct, dim=-1))


def test_a_series_with_periods_24_and_168_yields_those_delays():
    series = repeating(24) + repeating(168, seed=1)
    delays, shares = choose_delays(series, series, factor=2.6)
    assert delays.shape[-1] == int(2.6 * math.log(336)) == 15
    assert set(delays[0, 0, :2].tolist()) == {0, 168}
    assert set(delays[0, 0, :14].tolist()) == set(range(0, 336, 24))
    assert shares[0, 0, :14].sum() > 0.99


def test_each_sample_has_its_own_delays():
    series = torch.cat([repeating(84), repeating(112)])
    delays, _ = choose_delays(series, series, factor=1)
    assert set(delays[0, 0, :4].tolist()) == {0, 84, 168, 252}
    assert set(delays[1, 0, :3].tolist()) == {0, 112, 224}


def test_weights_are_the_softmax_of_the_best_correlations():
    query, key = torch.zeros(2, 1, 1, 24, 1)
    key[..., 0, 0], query[..., [3, 7, 20, 9], 0] = 24**0.5, torch.tensor([3.0, 2.0, 1.0, 0.5])
    delays, shares = choose_delays(query, key, factor=1)
    assert delays.tolist() == [[[3, 7, 20]]]
    assert_close(shares[0, 0], torch.tensor([3.0, 2.0, 1.0]).softmax(0))


def test_rounding_cannot_make_the_result_jump_between_delays_that_tie():
    def mixed(nudge):
        query, key = torch.zeros(2, 1, 1, 24, 1)
        key[..., 0, 0], query[..., [3, 7, 20, 9], 0] = 24**0.5, torch.tensor([1.2, 1.1, 1.0, 1.0 + nudge])
        return roll(torch.eye(24)[None, None], *choose_delays(query, key, factor=1), steps=24)

    assert_close(mixed(1e-6), mixed(-1e-6), atol=1e-4, rtol=0)


def test_values_are_rolled_by_each_delay():
    value, delays = torch.randn(2, 1, 30, 4), torch.tensor([[[0, 7]], [[29, 3]]])
    mixed = roll(value, delays, torch.tensor([0.25, 0.75]).expand(2, 1, 2), steps=20)
    assert_close(mixed[0], (0.25 * value[0] + 0.75 * value[0].roll(7, 1))[:, :20])
    assert_close(mixed[1], (0.25 * value[1].roll(29, 1) + 0.75 * value[1].roll(3, 1))[:, :20])


@pytest.mark.parametrize("layer", ["encoder 1", "decoder 1", "cross 1"])
def test_the_explanation_names_the_keys_that_the_last_query_reaches(layer):
    seen = shaken("autoformer").explain(**inputs(1, 1))
    reached = seen[f"{layer}/weights"][:, -1].gather(1, seen[f"{layer}/picks"].long())
    assert_close(reached, seen[f"{layer}/shares"])


def test_the_decoder_finds_its_own_hours_at_the_end_of_the_encoders():
    """Its 48 known hours match the memory's last 48, so each step is given the memory of its own hour."""
    layer, memory = AutoCorrelation(Config(width=8, heads=1), "cross", [], []), repeating(336)[0]
    for linear in (layer.maps.query, layer.maps.pair, layer.maps.merge):
        linear.weight.data = torch.eye(8).repeat(len(linear.weight) // 8, 1)
        linear.bias.data.zero_()
    tokens = torch.cat([memory[:, -48:], torch.zeros(1, 24, 8)], dim=1)
    assert_close(layer(tokens, memory, None, lead=48)[:, :48], memory[:, -48:], atol=0.01, rtol=0)


def test_the_trend_starts_from_the_mean_of_the_known_history():
    network, made = networks.build("autoformer", {}), inputs(1, 1)
    network.trust.data.zero_()
    made["history"][0, :-200] = 0
    assert_close(network.explain(**made)["trend"], made["history"][0, -200:, 0].sinh().mean().expand(24))
