"""The stored bundles and their forecasts are never made anew: every release must open them and agree."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load

from spotcast.model import networks
from spotcast.model.availability import replay
from spotcast.model.bundle import MANIFEST, WEIGHTS, open_bundle
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, HOUR, QUARTER
from spotcast.model.data.simulator import simulate
from spotcast.model.data.table import Table
from spotcast.model.errors import BundleError
from spotcast.model.features import encode
from spotcast.model.forecaster import Forecaster
from spotcast.model.runtime import Session
from spotcast.training.fitting.examples import window_at
from spotcast.training.fitting.fit import stack
from tests.bundles import TINY, variant

PINNED = Path(__file__).with_name("forecast-format-1.json")
SECOND = TINY.with_name("bundle-format-2")
MIDNIGHT = 1740783600  # 1 March 2025 in Berlin
GRAPH = "1d-x1.onnx"


def forecast(forecaster):
    """From sines, with as many covariates as the bundle's market correction needs in order to apply."""
    hours = np.arange(-90 * 24, 24)
    names = ("cloud_cover", "humidity", "load", "radiation", "solar", "temperature", "wind", "wind_speed")
    rows = np.array([2 + np.sin(hours / (3.8 + 2.3 * row)) for row in range(len(names))])
    prices = 40 + 15 * rows[2] - 9 * rows[6] + 10 * np.sin(hours * np.pi / 12) + 4 * np.sin(hours**2 / 7)
    table = Table(PRESETS["DE-LU"], MIDNIGHT - 90 * DAY, HOUR, prices, names, rows)
    return replay(forecaster, table, np.array([MIDNIGHT]), 24)[0]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TINY, tmp_path / "tiny")


def test_a_format_1_bundle_gives_the_forecasts_that_it_gave_when_it_was_made():
    assert_allclose(forecast(Forecaster([open_bundle(TINY)])), json.loads(PINNED.read_text()), atol=0.02)


def test_a_format_2_bundle_gives_the_forecasts_that_it_gave_when_it_was_made():
    """It is quarter-hourly, corrected and widened, and takes `day_ahead` for a covariate like any other."""
    hours = np.arange(-90 * 96, 96) / 4
    rows = np.array([2 + np.sin(hours / (3.8 + 2.3 * row)) for row in range(3)])
    prices = 40 + 15 * rows[1] - 9 * rows[2] + 10 * np.sin(hours * np.pi / 12) + 4 * np.sin(hours**2 / 7)
    rows[0] = prices + 5 * rows[0]
    table = Table(PRESETS["DE-LU"], MIDNIGHT - 90 * DAY, QUARTER, prices, ("day_ahead", "load", "wind"), rows)
    found = replay(Forecaster([open_bundle(SECOND)]), table, np.array([MIDNIGHT]), 192)[0, ::7]
    assert_allclose(found, json.loads(PINNED.with_name("forecast-format-2.json").read_text()), atol=0.02)


def test_a_format_2_network_is_upgraded_without_a_change_to_its_forecasts():
    bundle = open_bundle(SECOND)
    inputs = encode(window_at(market := simulate(1, 95, QUARTER), market.start + 90 * DAY, 2)).inputs
    stored = Session(bundle.files["2d-x1.onnx"], bundle.files[WEIGHTS]).run([inputs])["forecast"]
    assert_allclose(networks.load(bundle)(**stack([inputs])).detach(), stored, atol=1e-3)


@pytest.mark.parametrize("path", [TINY, SECOND], ids=["format 1", "format 2"])
def test_a_stored_bundle_can_still_be_fine_tuned(path):
    bundle = open_bundle(path)
    upgraded = networks.load(bundle).state_dict()
    for name, weights in load(bundle.files[WEIGHTS]).items():
        assert name.startswith("habits.") or (upgraded[name].numpy() == weights).all()


@pytest.mark.parametrize("name", [WEIGHTS, GRAPH, MANIFEST])
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "bit"])
def test_a_damaged_file_is_named_in_one_line(folder, name, damage):
    whole = (folder / name).read_bytes()
    (folder / name).unlink()
    flipped = whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:]
    if damage != "missing":
        (folder / name).write_bytes({"empty": b"", "cut": whole[:-9], "bit": flipped}[damage])
    with pytest.raises(BundleError, match=name) as refusal:
        open_bundle(folder)
    assert "\n" not in str(refusal.value)


def test_a_manifest_cannot_name_a_file_outside_its_bundle(folder):
    shutil.copy(folder / GRAPH, folder.parent)
    (folder / MANIFEST).write_text((folder / MANIFEST).read_text().replace(GRAPH, f"../{GRAPH}"))
    with pytest.raises(BundleError, match="outside"):
        open_bundle(folder)


def test_overwriting_the_weights_does_not_change_a_bundle_that_is_open(folder):
    running, waiting = Forecaster([open_bundle(folder)]), Forecaster([open_bundle(folder)])
    expected = forecast(running)
    (folder / WEIGHTS).write_bytes(variant(5).files[WEIGHTS])
    assert (forecast(running) == expected).all()
    assert (forecast(waiting) == expected).all()
    assert abs(forecast(Forecaster([variant(5)])) - expected).max() > 0.1
