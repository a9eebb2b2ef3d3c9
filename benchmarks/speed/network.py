"""One forecast's model call in ONNX Runtime against the same network in torch, on one thread."""

from collections.abc import Iterator
from itertools import cycle

import torch

from benchmarks.speed.inputs import hourly_bundle, network_inputs
from benchmarks.speed.report import Effort, Figure, ms
from benchmarks.speed.timing import medians, repeated
from spotcast.model import networks
from spotcast.model.runtime import Runtime
from spotcast.training.fitting.fit import stack


def measure(effort: Effort) -> Iterator[Figure]:
    torch.set_num_threads(1)
    bundle = hourly_bundle()
    inputs = network_inputs(bundle, 32)
    runtime, network = Runtime([bundle], "cpu"), networks.load(bundle).eval()
    arrays, tensors = cycle(inputs), cycle([stack([dict(window)]) for window in inputs])
    calls = effort.size(100, 30)
    sides = {
        "onnx": repeated(lambda: runtime.submit([(bundle, 24, next(arrays))])[0].result(), calls),
        "torch": repeated(lambda: network(**next(tensors)), calls),
    }
    with torch.inference_mode():
        taken = medians(sides, effort.size(10, 2))
    detail = f"{ms(taken['onnx'])} against {ms(taken['torch'])}"
    yield Figure("ONNX Runtime, faster than torch", taken["torch"] / taken["onnx"], "x", detail, at_least=4)
