"""Each architecture, from `spotcast train` to the running service."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from spotcast.app.cli.main import cli
from spotcast.model import networks
from spotcast.model.bundle import open_bundle
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import HOUR
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import NETWORK_QUANTILES, QUANTILES
from spotcast.model.errors import InputError
from spotcast.model.features import encode
from spotcast.training.fitting import market as training
from spotcast.training.fitting.fit import stack
from tests.cuda import nodes_without_kernel

MARKET = simulate(4, 210, market=PRESETS["DE-LU"])
MARKET = replace(MARKET, names=("load",), covariates=MARKET.covariates[[MARKET.names.index("load")]].round(1))
PAST = 150 * 24

each = pytest.mark.parametrize("architecture", networks.ARCHITECTURES)


def stamp(step):
    return datetime.fromtimestamp(MARKET.start + HOUR * step, UTC).isoformat()


def train(folder, *options):
    rows = enumerate(zip(MARKET.prices, MARKET.covariates[0], strict=True))
    (folder / "prices.csv").write_text(
        "time,price,load\n" + "".join(f"{stamp(n)},{p},{x}\n" for n, (p, x) in rows)
    )
    arguments = ["train", folder / "prices.csv", "--market", "DE-LU", *options]
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Only the longest graph is traced, and the scores' graph is not, since each takes seconds."""
    folder, sizes = tmp_path_factory.mktemp("models"), training.graph_sizes
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "graph_sizes", lambda days: sizes(days)[-1:])
        patch.setattr(training, "_scores", lambda *_: {})
        patch.setattr(training, "FROM_SCRATCH", replace(training.FROM_SCRATCH, steps=6, batch=8, checks=1))
        for name in networks.ARCHITECTURES:
            scratch = ["--from-scratch"] if name == networks.DEFAULT else []
            result = train(folder, "--arch", name, *scratch, "--horizon", 720, "--out", folder / name)
            assert result.exit_code == 0, result.output
    return folder


@pytest.fixture(scope="module")
def ask(models, start_server):
    block = {"start": stamp(0), "step": "PT1H"}
    body = {
        "market": "DE-LU",
        "prices": block | {"values": MARKET.prices[:PAST].tolist()},
        "covariates": [block | {"values": {"load": MARKET.covariates[0].tolist()}}],
    }
    with start_server("--models", models) as server:
        yield lambda path, **fields: server.client.post(path, json=body | fields)


def medians(response):
    assert response.status_code == 200, response.text
    return np.array([step["price"] for step in response.json()["forecast"]])


@each
def test_the_service_forecasts_720_steps_like_torch(models, ask, architecture):
    bundle = open_bundle(models / architecture)
    assert bundle.manifest.architecture == architecture
    assert len(bundle.manifest.trained_on) == 1
    features = encode(MARKET.window(MARKET.start + PAST * HOUR, 2016, 720))
    expected = features.decode(
        networks.load(bundle)(**stack([features.inputs])).detach().numpy()[0], NETWORK_QUANTILES, QUANTILES
    )
    served = medians(ask("/forecast", model=architecture, horizon=720))
    assert_allclose(served, expected[:, 3], atol=1e-3 * features.scale.spread)


def test_the_horizons_limit_is_the_bundles(ask):
    assert "1 to 744 steps" in ask("/forecast", model="autoformer", horizon=745).text
    assert "1 to 192 steps" in ask("/forecast", horizon=720).text


@each
def test_the_service_explains_it(ask, architecture):
    response = ask("/explain?day=2", model=architecture, horizon=48)
    alone = medians(ask("/forecast", model=architecture, horizon=48, covariates=[]))
    answer = response.json()
    assert_allclose(answer["effects"]["load"], medians(response) - alone, atol=1e-3)
    last = answer["attention"][-1]
    assert [query["start"] for query in last["queries"]] == [
        step["start"] for step in answer["forecast"][24:]
    ]
    assert [np.shape(head["weights"]) for head in last["heads"]] == [(24, len(last["keys"]))] * 4


def test_the_autoformers_trend_and_season_add_up_to_its_forecast_and_the_trend_is_the_smooth_one(ask):
    response = ask("/explain", model="autoformer", horizon=72)
    answer = response.json()
    assert_allclose(np.add(answer["trend"], answer["season"]), medians(response), atol=1e-3)
    assert np.ptp(np.reshape(answer["trend"], (3, 24)), axis=1).max() < 0.3 * np.ptp(answer["season"])
    assert [len(layer["heads"][0]["delays"]) for layer in answer["attention"]] == [5, 5, 4, 5]


@each
def test_every_node_has_a_cuda_kernel(models, architecture, tmp_path):
    assert nodes_without_kernel(models / architecture / "31d-x1.onnx", tmp_path) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--horizon", 721], "1 to 720 steps"),
        (["--horizon", "P30D", "--until", "2025-04-01"], "31 lead days need at least 209 days"),
        (["--arch", "encoder-decoder", "--model", "autoformer"], "expected autoformer"),
    ],
)
def test_options_that_cannot_be_met_are_refused(models, options, cause, monkeypatch):
    monkeypatch.chdir(models)
    with pytest.raises(InputError, match=cause):
        train(models, *options, "--out", "refused")


def test_a_long_horizon_is_trained_and_validated_on_its_far_days(tmp_path, monkeypatch):
    def lead_days(examples):
        return {round(float(np.expm1(example["horizon"][0, 72]))) + 1 for example in examples}

    def fit(network, source, plan, validation, checkpoint):
        rng = np.random.default_rng(0)
        assert {1, 9, 10, 11} <= lead_days(filter(None, (source(rng) for _ in range(80)))) <= set(range(12))
        assert {1} < lead_days(validation) - set(range(2, 9))
        raise InterruptedError

    monkeypatch.setattr(training, "fit", fit)
    with pytest.raises(InterruptedError):
        train(tmp_path, "--horizon", 240, "--out", tmp_path / "own")
