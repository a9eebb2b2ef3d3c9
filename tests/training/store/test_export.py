import numpy as np
import onnx
import pytest
import torch

from spotcast.model import networks
from spotcast.model.availability import replay
from spotcast.model.bundle import bundled, open_bundle
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import NETWORK_QUANTILES, chances
from spotcast.model.errors import BundleError
from spotcast.model.features import encode
from spotcast.model.forecaster import Forecaster
from spotcast.training.fitting.examples import window_at
from spotcast.training.fitting.fit import stack
from spotcast.training.store import export as exporting
from spotcast.training.store.export import export, to_bundle

SMALLEST = [(1, 1)]
BUNDLES = pytest.mark.parametrize("bundle", bundled(), ids=lambda bundle: bundle.path.name)


def network(seed=0):
    torch.manual_seed(seed)
    made = networks.load(bundled()[0])
    made.skip.weight.data.normal_(0, 0.01)
    return made


def assert_serves(bundle, made):
    market = simulate(9, 100, bundle.manifest.step)
    origin = market.start + 90 * DAY
    features = encode(window_at(market, origin))
    expected = features.decode(
        made(**stack([features.inputs])).detach().numpy()[0], NETWORK_QUANTILES, NETWORK_QUANTILES
    )
    expected[:, -1] = expected[:, :-1] @ chances(NETWORK_QUANTILES)
    served = replay(
        Forecaster([bundle]), market, np.array([origin]), len(expected), levels=NETWORK_QUANTILES
    )[0]
    np.testing.assert_allclose(served, expected, atol=1e-3 * features.scale.spread)


def test_an_export_replaces_the_earlier_bundle_and_forecasts_like_torch(tmp_path):
    earlier = export(to_bundle(network(0), "own", sizes=SMALLEST), tmp_path / "own")
    bundle = export(to_bundle(network(1), "own", sizes=SMALLEST), tmp_path / "own")
    assert bundle.manifest.id != earlier.manifest.id
    assert [path.name for path in tmp_path.iterdir()] == ["own"]
    assert_serves(bundle, network(1))


def test_a_graph_that_differs_from_torch_is_refused_and_the_earlier_bundle_stays(tmp_path, monkeypatch):
    earlier = export(to_bundle(network(0), "own", sizes=SMALLEST), tmp_path / "own")
    other_weights = exporting.save(network(2).state_dict())
    monkeypatch.setattr(exporting, "save", lambda _: other_weights)
    with pytest.raises(BundleError, match="differs from torch"):
        export(to_bundle(network(1), "own", sizes=SMALLEST), tmp_path / "own")
    assert open_bundle(tmp_path / "own").files == earlier.files
    assert [path.name for path in tmp_path.iterdir()] == ["own"]


@pytest.mark.parametrize("is_bundle", [False, True])
def test_a_folder_with_other_files_is_never_overwritten(tmp_path, is_bundle):
    if is_bundle:
        export(to_bundle(network(), "own", sizes=SMALLEST), tmp_path)
    (tmp_path / "prices.csv").write_text("mine")
    with pytest.raises(BundleError, match="bundle"):
        export(to_bundle(network(), "own", sizes=SMALLEST), tmp_path)
    assert (tmp_path / "prices.csv").read_text() == "mine"


@BUNDLES
def test_bundled_graphs_agree_with_the_network_in_the_code(bundle):
    assert_serves(bundle, networks.load(bundle))


@BUNDLES
def test_bundled_graphs_have_every_axis_fixed_and_no_paths(bundle):
    for graph in bundle.manifest.graphs:
        model = onnx.load(bundle.path / graph.file, load_external_data=False)
        for node in (*model.graph.input, *model.graph.output):
            sizes = [dim.dim_value for dim in node.type.tensor_type.shape.dim]
            assert sizes[0] == graph.batch
            assert all(sizes)
        assert b".py" not in model.SerializeToString()


def test_the_bundled_models_stay_under_ten_megabytes():
    assert 0 < sum(path.stat().st_size for bundle in bundled() for path in bundle.path.iterdir()) < 10_000_000
