"""A network as a fixed-axis ONNX graph that reads its weights from the bundle's safetensors file.

So a bundle stores its weights once, however many graphs it has.
"""

import json
import logging
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial

import onnx
import torch
from torch import Tensor, nn

from model.bundle import WEIGHTS
from model.networks import Network

_traced: dict[str, bytes] = {}  # tracing takes seconds, and does not depend on the weights


class _WeightsAsInputs(nn.Module):
    """Keeps the exporter from folding, transposing or merging the weights."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.call = partial(torch.func.functional_call, network)

    def forward(self, inputs: dict[str, Tensor], weights: dict[str, Tensor]) -> Tensor:
        forecast: Tensor = self.call(weights, (), inputs)
        return forecast


def to_onnx(network: Network, inputs: Mapping[str, Tensor], weights_file: bytes) -> bytes:
    """`inputs` give the axes' sizes."""
    key = repr((network.architecture, asdict(network.config), [rows.shape for rows in inputs.values()]))
    if key not in _traced:
        _traced[key] = _trace(network, inputs)
    model = onnx.load_from_string(_traced[key])
    # safetensors: the header's length in eight bytes, the header in JSON, then the tensors.
    data_start = 8 + int.from_bytes(weights_file[:8], "little")
    header = json.loads(weights_file[8:data_start])
    for node in model.graph.input[len(inputs) :]:
        first, last = header[node.name]["data_offsets"]
        tensor = model.graph.initializer.add(
            name=node.name,
            dims=header[node.name]["shape"],
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for name, value in {
            "location": WEIGHTS,
            "offset": data_start + first,
            "length": last - first,
        }.items():
            tensor.external_data.add(key=name, value=str(value))
    del model.graph.input[len(inputs) :]
    return bytes(model.SerializeToString())


def _trace(network: Network, inputs: Mapping[str, Tensor]) -> bytes:
    weights = dict(network.state_dict())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WeightsAsInputs(network).eval(),
            kwargs={"inputs": dict(inputs), "weights": weights},
            input_names=[*inputs, *weights],
            output_names=["forecast"],
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    del model.graph.value_info[:]
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.initializer,
    ):
        del part.metadata_props[:]
    return bytes(model.SerializeToString())
