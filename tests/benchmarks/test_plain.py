from datetime import UTC, datetime

import numpy as np
import pytest
import torch
from fastapi.testclient import TestClient

from benchmarks import plain, plain_network
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import simulate


@pytest.fixture
def network():
    torch.manual_seed(0)
    return plain_network.PlainTransformer()


def test_the_plain_service_answers_the_next_day_from_its_exported_graph(network, tmp_path):
    plain_network.export(network, tmp_path / "plain.onnx")
    client = TestClient(plain.create_app(tmp_path / "plain.onnx"))
    table = simulate(0, 30, market=PRESETS["DE-LU"])
    window = table.window(table.start + 28 * DAY, plain.HISTORY, plain.HORIZON)
    body = plain.request_body(window)

    rows = client.post("/forecast", json=body).json()["forecast"]
    body["covariates"][plain.HISTORY - 1]["load"] *= 2
    other = client.post("/forecast", json=body).json()["forecast"]

    assert datetime.fromisoformat(rows[0]["time"]) == datetime.fromtimestamp(window.origin, UTC)
    assert np.isfinite([row["price"] for row in rows]).sum() == 24
    assert other != rows


def test_a_plain_training_step_lowers_the_loss(network):
    step = plain_network.trainer(network)
    inputs, targets = torch.randn(1, plain.HISTORY, plain.INPUTS), torch.randn(1, plain.HORIZON)
    before = step(inputs, targets)
    assert step(inputs, targets) < before
