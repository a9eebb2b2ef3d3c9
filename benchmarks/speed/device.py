"""The inference thread, its bound buffers and its padded batches: the same code on CUDA and on the CPU.

Times include the copies to and from the device and the hop to the thread, but not the features.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import cycle

import numpy as np

from benchmarks.speed.inputs import hourly_bundle, network_inputs
from benchmarks.speed.report import Effort, Figure
from benchmarks.speed.timing import medians, repeated
from spotcast.model.data.series import Floats
from spotcast.model.runtime import Inputs, Runtime

_TOLERANCE = 1e-3  # in scaled prices


def measure(effort: Effort) -> Iterator[Figure]:
    bundle = hourly_bundle()
    inputs = network_inputs(bundle, effort.size(1024, 128))
    each = cycle(inputs)

    def run(runtime: Runtime, windows: Sequence[Inputs]) -> list[Floats]:
        return [output.result() for output in runtime.submit([(bundle, 24, window) for window in windows])]

    expected = np.array(run(Runtime([bundle], "cpu"), inputs))
    with closing(Runtime([bundle], effort.device, gather=True)) as runtime:
        runtime.warm_up([bundle])
        sides = {
            "one": repeated(lambda: run(runtime, [next(each)]), effort.size(200, 30)),
            "all": repeated(lambda: run(runtime, inputs)),
        }
        taken = medians(sides, effort.size(10, 2))
        batched, singly = run(runtime, inputs), [run(runtime, [window])[0] for window in inputs]

    on_gpu, provider = effort.device == "cuda", runtime.provider
    yield Figure(
        "one forecast's model call", 1000 * taken["one"], "ms", provider, at_most=0.5 if on_gpu else None
    )
    rate = len(inputs) / taken["all"]
    yield Figure("forecasts a second, in batches", rate, "", provider, at_least=50_000 if on_gpu else None)
    gap = float(np.abs(np.array([batched, singly]) - expected).max())
    detail = f"{len(inputs):,} windows, batched and singly, in scaled prices"
    yield Figure("largest difference from the CPU's unbatched result", gap, "", detail, at_most=_TOLERANCE)
