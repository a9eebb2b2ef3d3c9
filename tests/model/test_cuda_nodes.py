"""CUDA graph replay needs every node on the GPU; ONNX Runtime moves one without a kernel to the CPU."""

import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper

from model import networks
from model.bundle import bundled
from model.runtime import CPU
from training.export import export

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL

# From the CUDAExecutionProvider table of ONNX Runtime's docs/OperatorKernels.md; the package can list its
# CUDA kernels only where NVIDIA's libraries are installed. Each operator has the version that opset 20
# gives it, and the types of its inputs. Look an operator up there before adding it.
CUDA_KERNELS = {
    ("Abs", 13): {FLOAT},
    ("Add", 14): {FLOAT},
    ("And", 7): {BOOL},
    ("Clip", 13): {FLOAT},
    ("Concat", 13): {FLOAT},
    ("Div", 14): {FLOAT},
    ("Expand", 13): {FLOAT, INT64},
    ("Gather", 13): {FLOAT, INT64},
    ("Gelu", 20): {FLOAT},
    ("Gemm", 13): {FLOAT},
    ("Greater", 13): {FLOAT},
    ("LayerNormalization", 17): {FLOAT},
    ("MatMul", 13): {FLOAT},
    ("Mul", 14): {FLOAT},
    ("ReduceMean", 18): {FLOAT, INT64},
    ("Reshape", 19): {FLOAT, INT64},
    ("Sigmoid", 13): {FLOAT},
    ("Slice", 13): {FLOAT, INT64},
    ("Softmax", 13): {FLOAT},
    ("Softplus", 1): {FLOAT},
    ("Split", 18): {FLOAT, INT64},
    ("Squeeze", 13): {FLOAT, INT64},
    ("Sub", 14): {FLOAT},
    ("Tanh", 13): {FLOAT},
    ("Transpose", 13): {FLOAT},
    ("Unsqueeze", 13): {FLOAT, INT64},
    ("Where", 16): {FLOAT, BOOL},
}
GRAPHS = [bundle.path / graph.file for bundle in bundled() for graph in bundle.manifest.graphs]


def nodes_without_kernel(path, scratch):
    """After the basic optimisations, which fold constants before nodes are given to a provider."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(scratch / "folded.onnx")
    options.intra_op_num_threads = 1
    ort.InferenceSession(path, options, providers=[CPU])
    model = onnx.shape_inference.infer_shapes(onnx.load(scratch / "folded.onnx", load_external_data=False))
    graph = model.graph
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    values = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}

    def has_kernel(node):
        version = None if node.domain else onnx.defs.get_schema(node.op_type, opset).since_version
        allowed = CUDA_KERNELS.get((node.op_type, version))
        return allowed and {types[name] for name in node.input if name} <= allowed

    return sorted({node.op_type for node in graph.node if not has_kernel(node)})


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_node_of_a_bundled_graph_has_a_cuda_kernel(path, tmp_path):
    assert nodes_without_kernel(path, tmp_path) == []


@pytest.mark.parametrize("days", [1, 2])
def test_every_node_of_a_fine_tuned_graph_has_a_cuda_kernel(days, tmp_path):
    network = networks.load(bundled()[0])
    network.reset_habits()
    bundle = export(network, tmp_path / "own", "own", sizes=[(days, 1)])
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
