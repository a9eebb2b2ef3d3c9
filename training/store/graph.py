"""A network as a fixed-axis ONNX graph that reads its weights from the bundle's safetensors file.

So a bundle stores its weights once, however many graphs it has.
"""

import json
import logging
import warnings
from collections.abc import Mapping
from functools import partial

import onnx
import torch
from torch import Tensor, nn

from spotcast.model.bundle import WEIGHTS
from spotcast.model.networks import Network

_traced: dict[str, bytes] = {}  # tracing takes seconds, and does not depend on the weights


class Outputs(nn.Module):
    """A network's forecast or its explanation, by the names that the graph gives them."""

    def __init__(self, network: Network, explain: bool) -> None:
        super().__init__()
        self.network, self.explain = network, explain

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return self.network.explain(**inputs) if self.explain else {"forecast": self.network(**inputs)}


class _WeightsAsInputs(nn.Module):
    """Keeps the exporter from folding, transposing or merging the weights."""

    def __init__(self, outputs: Outputs) -> None:
        super().__init__()
        self.call = partial(torch.func.functional_call, outputs)

    def forward(self, inputs: dict[str, Tensor], weights: dict[str, Tensor]) -> list[Tensor]:
        return list(
            self.call({f"network.{name}": each for name, each in weights.items()}, (inputs,)).values()
        )


def to_onnx(outputs: Outputs, inputs: Mapping[str, Tensor], weights_file: bytes) -> bytes:
    """`inputs` give the axes' sizes."""
    network, shapes = outputs.network, [rows.shape for rows in inputs.values()]
    key = repr((network.architecture, network.config, outputs.explain, shapes))
    if key not in _traced:
        _traced[key] = _trace(outputs, inputs)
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


def _trace(outputs: Outputs, inputs: Mapping[str, Tensor]) -> bytes:
    weights = dict(outputs.network.state_dict())
    with torch.no_grad():
        names = list(outputs(inputs))
    for library in ("torch.onnx", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WeightsAsInputs(outputs).eval(),
            kwargs={"inputs": dict(inputs), "weights": weights},
            input_names=[*inputs, *weights],
            output_names=names,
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
