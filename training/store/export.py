"""Writes a network as a bundle, after checking every graph against torch.

The graphs have fixed axes, and read their weights from the bundle's safetensors file, so it holds them once.
"""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import save
from torch import Tensor, nn

from spotcast.model.bundle import FORMAT, MANIFEST, WEIGHTS, Bundle, Graph, Manifest, Source, digest
from spotcast.model.data.series import DAY, HOUR
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import NETWORK_QUANTILES
from spotcast.model.durable import write_folder
from spotcast.model.errors import BundleError
from spotcast.model.features import encode
from spotcast.model.features.tokens import HISTORY_HOURS, SLOTS
from spotcast.model.networks import Network
from spotcast.model.runtime import Session
from spotcast.training.fitting.examples import LEAD_DAYS, midnights, window_at
from spotcast.training.fitting.fit import stack
from spotcast.training.store.versions import check_target

EXPLANATION = "explain.onnx"
TOLERANCE = 1e-3  # in scaled prices, where 1 is the usual distance of a price from the week's median
_traced: dict[str, bytes] = {}  # tracing is slow, and does not depend on the weights


def graph_sizes(lead_days: int = LEAD_DAYS) -> list[tuple[int, int]]:
    """Each graph's lead days and batch size: 16 suits the CPU, and 64 a GPU.

    Longer ones are not batched: that would take gigabytes.
    """
    longer = [(lead_days, 1)] if lead_days > LEAD_DAYS else []
    return [*product((1, 2), (1, 16, 64)), (LEAD_DAYS, 1), (LEAD_DAYS, 64), *longer]


def export(bundle: Bundle, out: Path) -> Bundle:
    """`out` appears whole or not at all. A bundle that is there already is replaced."""
    check_target(out)
    write_folder(out, bundle.files)
    return replace(bundle, path=out.resolve())


def trial(network: Network, real_time: bool) -> Bundle:
    """Only the graph that scores the next day. A `real_time` forecast first bridges the day of issue."""
    return to_bundle(network, "trial", sizes=[(1 + real_time, 1)], explained=False)


def to_bundle(
    network: Network,
    name: str,
    trained_on: Sequence[Source] = (),
    scores: Mapping[str, float] | None = None,
    sizes: Sequence[tuple[int, int]] = tuple(graph_sizes()),
    explained: bool = True,
) -> Bundle:
    """It is held in memory."""
    per_hour, weights = network.config.per_hour, save(network.state_dict())
    graphs = [
        Graph(file=f"{days}d-x{batch}.onnx", horizon=24 * per_hour * days, batch=batch)
        for days, batch in sizes
    ]
    manifest = Manifest(
        format=FORMAT,
        name=name,
        digest=digest(weights),
        step=HOUR // per_hour,
        history=HISTORY_HOURS * per_hour,
        horizon=max(graph.horizon for graph in graphs),
        quantiles=list(NETWORK_QUANTILES),
        inputs=list(SLOTS),
        covariates=list(network.correction.covariates) if network.correction else None,
        architecture=network.architecture,
        network=asdict(network.config),
        graphs=graphs,
        explanation=Graph(file=EXPLANATION, horizon=24 * per_hour, batch=1) if explained else None,
        trained_on=list(trained_on),
        scores=dict(scores or {}),
    )
    files = {WEIGHTS: weights}
    for graph in filter(None, [*manifest.graphs, manifest.explanation]):
        outputs = _Outputs(network, explain=graph is manifest.explanation)
        files[graph.file] = _checked_graph(outputs, graph, manifest.step, weights)
        graph.digest = digest(files[graph.file])
    files[MANIFEST] = (manifest.model_dump_json(indent=1) + "\n").encode()
    return Bundle(Path(name), manifest, files)


class _Outputs(nn.Module):
    """A network's forecast or its explanation, by the names that the graph gives them."""

    def __init__(self, network: Network, explain: bool) -> None:
        super().__init__()
        self.network, self.explain = network, explain

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return self.network.explain(**inputs) if self.explain else {"forecast": self.network(**inputs)}


class _WeightsAsInputs(nn.Module):
    """Keeps the exporter from folding, transposing or merging the weights."""

    def __init__(self, outputs: _Outputs) -> None:
        super().__init__()
        self.call = partial(torch.func.functional_call, outputs)

    def forward(self, inputs: dict[str, Tensor], weights: dict[str, Tensor]) -> list[Tensor]:
        own = {f"network.{name}": each for name, each in weights.items()}
        return list(self.call(own, (inputs,)).values())


def _checked_graph(outputs: _Outputs, graph: Graph, step: int, weights: bytes) -> bytes:
    market = simulate(seed=0, days=200, step=step)
    origins = midnights(market)[88] + 31 * HOUR * np.arange(graph.batch)
    windows = [encode(window_at(market, int(at), graph.horizon * step // DAY)).inputs for at in origins]
    inputs = stack(windows)
    traced = _to_onnx(outputs, inputs, weights)
    with torch.no_grad():
        # Delays that tie may come in either order. They show in the weights, which are compared.
        expected = {name: each.numpy() for name, each in outputs(inputs).items() if "/picks" not in name}
    found = Session(traced, weights).run(windows)
    gap = np.max([abs(found[name] - each).max() for name, each in expected.items()])
    if not gap <= TOLERANCE:
        raise BundleError(
            f"{graph.file} differs from torch by {gap:.2g}, more than {TOLERANCE}: not exported"
        )
    return traced


def _to_onnx(outputs: _Outputs, inputs: Mapping[str, Tensor], weights_file: bytes) -> bytes:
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
        place = {"location": WEIGHTS, "offset": data_start + first, "length": last - first}
        for name, value in place.items():
            tensor.external_data.add(key=name, value=str(value))
    del model.graph.input[len(inputs) :]
    return bytes(model.SerializeToString())


def _trace(outputs: _Outputs, inputs: Mapping[str, Tensor]) -> bytes:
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
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    return bytes(model.SerializeToString())
