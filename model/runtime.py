"""ONNX Runtime on the CPU or on CUDA: buffers bound once, and waiting windows gathered into batches."""

import ctypes
import io
import json
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from typing import Literal, NamedTuple

import numpy as np
import onnxruntime as ort

from spotcast.model.bundle import WEIGHTS, Bundle, Graph
from spotcast.model.data.series import Floats
from spotcast.model.errors import BundleError, DeviceError, log

Device = Literal["auto", "cuda", "cpu"]
Inputs = Mapping[str, Floats]  # one window's, without the batch axis

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# TF32 keeps ten bits of each number, too few to agree with the CPU.
_CUDA_OPTIONS = {"enable_cuda_graph": "1", "use_tf32": "0"}
_CPU_BATCH = 16  # a larger one is no quicker there, and takes more memory


class _Job(NamedTuple):
    bundle: Bundle
    horizon: int
    inputs: Inputs
    output: Future[Floats]


class Session:
    """One fixed-axis graph, for any thread. Its buffers never move, which CUDA graph replay requires."""

    def __init__(self, graph: bytes, weights: bytes, provider: str = CPU) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # for more cores, there are workers
        options.enable_cpu_mem_arena = False  # each of the many sessions would keep its own
        options.log_severity_level = 4  # failures are raised, and reported once
        # From a file they would be mapped, and so change or vanish if that file were overwritten.
        self._weights = dict(_tensors(weights, graph))
        options.add_external_initializers(list(self._weights), list(self._weights.values()))
        providers = [(provider, _CUDA_OPTIONS if provider == CUDA else {})]
        self._session = ort.InferenceSession(graph, options, providers=providers, enable_fallback=0)
        # ONNX Runtime moves to the CPU without raising, both here and on a later failure.
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider:
            raise DeviceError(f"ONNX Runtime could not load {provider}")

        self._binding, self._lock = self._session.io_binding(), threading.Lock()
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        allocate, device = ort.OrtValue.ortvalue_from_shape_and_type, "cuda" if provider == CUDA else "cpu"
        self._inputs = {node.name: allocate(node.shape, np.float32, device) for node in inputs}
        self._outputs = {node.name: allocate(node.shape, np.float32, device) for node in outputs}
        self._staging = {node.name: np.zeros(node.shape, np.float32) for node in inputs}
        for name, buffer in self._inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in self._outputs.items():
            self._binding.bind_ortvalue_output(name, buffer)

    def run(self, windows: Sequence[Inputs]) -> dict[str, Floats]:
        """The outputs by name, for at most a batch of windows. Spare rows keep their earlier inputs."""
        with self._lock:
            for name, staging in self._staging.items():
                for row, window in enumerate(windows):
                    staging[row] = window[name]
                self._inputs[name].update_inplace(staging)
            self._binding.synchronize_inputs()
            self._session.run_with_iobinding(self._binding)
            return {name: np.array(buffer.numpy()) for name, buffer in self._outputs.items()}


class Runtime:
    """Runs bundles' graphs.

    With `gather`, the default on CUDA, one inference thread owns every session, because a captured CUDA
    graph belongs to its thread, and runs whatever has queued up as padded batches. Without it windows
    run at once, on the caller's thread, and only in batches that they fill.
    """

    def __init__(self, bundles: Sequence[Bundle], device: Device, gather: bool = False) -> None:
        """CUDA is used only if it can run these `bundles`."""
        self._sessions: dict[tuple[weakref.ref[Bundle], str], Session] = {}
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()
        self._thread: ThreadPoolExecutor | None = None
        if device != "cpu":
            try:
                _load_cuda()
                self.provider, self._thread = CUDA, ThreadPoolExecutor(1, "inference")
                self.warm_up(bundles)
                return
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                self.close()
                reason = " ".join(str(error).split())[:300]
                if device == "cuda":
                    raise DeviceError(f"CUDA was asked for but does not work: {reason}") from error
                log.warning("CUDA is not usable (%s); using the CPU", reason)
        self.provider, self._thread = CPU, ThreadPoolExecutor(1, "inference") if gather else None

    @property
    def gathers(self) -> bool:
        return self._thread is not None

    def warm_up(self, bundles: Sequence[Bundle]) -> None:
        """Opens and runs every graph that a single forecast may need, so that none waits for it.

        Any thread may call it. Windows that are submitted meanwhile get in between two graphs.
        """
        for bundle in bundles:
            for graph in (each for each in bundle.manifest.graphs if each.batch == 1 or self.gathers):
                for _ in range(3 if self.provider == CUDA else 1):  # allocate, capture, replay
                    self._as_owner(self._forecast, bundle, graph, [])

    def free_unused(self) -> None:
        """Closes the sessions of bundles that nothing refers to any more."""
        for unused in [key for key in self._sessions.copy() if key[0]() is None]:
            self._as_owner(self._sessions.__delitem__, unused)

    def submit(self, windows: Sequence[tuple[Bundle, int, Inputs]]) -> list[Future[Floats]]:
        """For each window, the output of its bundle's graph of that horizon. Callers bound how many wait."""
        jobs = [_Job(*window, Future()) for window in windows]
        if self._thread is None:
            self._run(jobs)
        else:
            with self._lock:
                self._waiting += jobs
            self._thread.submit(self._run_waiting)
        return [job.output for job in jobs]

    def close(self) -> None:
        if self._thread:
            self._thread.submit(self._sessions.clear)
            self._thread.shutdown()

    def _as_owner(self, work: Callable[..., object], *arguments: object) -> None:
        self._thread.submit(work, *arguments).result() if self._thread else work(*arguments)

    def _graph_for(self, bundle: Bundle, horizon: int, windows: int) -> Graph:
        by_batch = {graph.batch: graph for graph in bundle.manifest.graphs if graph.horizon == horizon}
        if self.gathers:
            return by_batch[min((batch for batch in by_batch if batch >= windows), default=max(by_batch))]
        return by_batch[max(batch for batch in by_batch if batch <= min(windows, _CPU_BATCH))]

    def _run_waiting(self) -> None:
        with self._lock:
            jobs, self._waiting = self._waiting, []
        self._run([job for job in jobs if job.output.set_running_or_notify_cancel()])

    def _run(self, jobs: list[_Job]) -> None:
        alike: dict[tuple[Bundle, int], list[_Job]] = {}
        for job in jobs:
            alike.setdefault((job.bundle, job.horizon), []).append(job)
        for (bundle, horizon), left in alike.items():
            try:
                while left:
                    graph = self._graph_for(bundle, horizon, len(left))
                    for output in self._forecast(bundle, graph, [job.inputs for job in left[: graph.batch]]):
                        left.pop(0).output.set_result(output)
            except Exception as error:  # handed to those who wait, on whichever thread they are
                for job in left:
                    job.output.set_exception(error)

    def _forecast(self, bundle: Bundle, graph: Graph, windows: Sequence[Inputs]) -> Floats:
        key = weakref.ref(bundle), graph.file
        if key not in self._sessions:
            self._sessions[key] = opened(bundle, graph, self.provider)
        return self._sessions[key].run(windows)["forecast"][: len(windows)]


def opened(bundle: Bundle, graph: Graph, provider: str = CPU) -> Session:
    try:
        return Session(bundle.files[graph.file], bundle.files[WEIGHTS], provider)
    except DeviceError:
        raise
    except Exception as error:
        raise BundleError(f"{bundle.path / graph.file} cannot be run: {error}") from error


def _tensors(weights: bytes, graph: bytes) -> Iterator[tuple[str, ort.OrtValue]]:
    """Those that the graph's nodes read: ONNX Runtime drops the others, and then refuses their values."""
    start = 8 + int.from_bytes(weights[:8], "little")  # safetensors: a length, a JSON header, then the data
    for name, entry in json.loads(weights[8:start]).items():
        if b"\n%c%b" % (len(name), name.encode()) in graph:  # a node's input, as protobuf writes it
            first, end = (start + offset for offset in entry["data_offsets"])
            values = np.frombuffer(weights[first:end], np.float32).reshape(entry["shape"])
            yield name, ort.OrtValue.ortvalue_from_numpy(values)


def _load_cuda() -> None:
    if CUDA not in ort.get_available_providers():
        raise DeviceError("this build of ONNX Runtime has no CUDA provider")
    try:
        # Asked first: without a driver, loading the provider only costs time and memory.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise DeviceError("no NVIDIA driver was found") from error
    with redirect_stdout(io.StringIO()):
        ort.preload_dlls()
