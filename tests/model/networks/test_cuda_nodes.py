import onnx
import pytest
from onnx import TensorProto, helper

from spotcast.model import networks
from spotcast.model.bundle import bundled
from spotcast.training.store.export import export, to_bundle
from tests.cuda import FLOAT, nodes_without_kernel

GRAPHS = [bundle.path / graph.file for bundle in bundled() for graph in bundle.manifest.graphs]


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_node_of_a_bundled_graph_has_a_cuda_kernel(path, tmp_path):
    assert nodes_without_kernel(path, tmp_path) == []


@pytest.mark.parametrize("days", [1, 2])
def test_every_node_of_a_fine_tuned_graph_has_a_cuda_kernel(days, tmp_path):
    network = networks.load(bundled()[0])
    network.add_correction()
    bundle = export(to_bundle(network, "own", sizes=[(days, 1)], explained=False), tmp_path / "own")
    assert nodes_without_kernel(bundle.path / bundle.manifest.graphs[0].file, tmp_path) == []


@pytest.mark.parametrize(
    ("operator", "kind", "opset"),
    [("Asinh", FLOAT, 20), ("Transpose", TensorProto.STRING, 20), ("Transpose", FLOAT, 21)],
)
def test_an_unlisted_operator_type_or_version_is_found(operator, kind, opset, tmp_path):
    x, y = (helper.make_tensor_value_info(name, kind, [2, 2]) for name in "xy")
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], "one", [x], [y])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, tmp_path / "one.onnx")
    assert nodes_without_kernel(tmp_path / "one.onnx", tmp_path) == [operator]
