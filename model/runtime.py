"""ONNX Runtime on the CPU or on CUDA: buffers bound once, and waiting windows gathered into batches."""

import ctypes
import io
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import onnxruntime as ort

from spotcast.model.bundle import WEIGHTS, Bundle, Graph
from spotcast.model.data.series import Floats
from spotcast.model.errors import BundleError, DeviceError

Device = Literal["auto", "cuda", "cpu"]
Inputs = Mapping[str, Floats]  # one window's, without the batch axis

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# TF32 keeps ten bits of each number, too few to agree with the CPU.
_CUDA_OPTIONS = {"enable_cuda_graph": "1", "use_tf32": "0"}

log = logging.getLogger("spotcast")


class _Job(NamedTuple):
    bundle: Bundle
    horizon: int
    inputs: Inputs
    output: Future[Floats]


class _Loaded:
    """A graph, on the provider that was asked for."""

    def __init__(self, graph: Path | bytes, provider: str, threads: int, weights: bytes = b"") -> None:
        """A graph that is given as bytes needs its `weights`."""
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # each of the many sessions would keep its own
        options.log_severity_level = 4  # failures are raised, and reported once
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if weights:
            # From a file they would be mapped, and so change or vanish if that file were overwritten.
            options.add_external_initializers_from_files_in_memory([WEIGHTS], [weights], [len(weights)])
        self._weights = weights
        providers = [(provider, _CUDA_OPTIONS if provider == CUDA else {})]
        self._session = ort.InferenceSession(graph, options, providers=providers, enable_fallback=0)
        # ONNX Runtime moves to the CPU without raising, both here and on a later failure.
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider:
            raise DeviceError(f"ONNX Runtime could not load {provider}")


_Kind = TypeVar("_Kind", bound=_Loaded)


class PlainSession(_Loaded):
    """A graph of batch 1 with any number of outputs. Any thread may run it."""

    def run(self, window: Inputs) -> dict[str, Floats]:
        """The outputs by name, in the graph's order."""
        fed = {node.name: window[node.name][None].astype(np.float32) for node in self._session.get_inputs()}
        names = [node.name for node in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, fed), strict=True))


class Session(_Loaded):
    """One fixed-axis graph. Its buffers never move, which CUDA graph replay requires."""

    def __init__(self, graph: Path | bytes, provider: str, threads: int, weights: bytes = b"") -> None:
        super().__init__(graph, provider, threads, weights)

        def allocate(shape: list[int]) -> ort.OrtValue:
            return ort.OrtValue.ortvalue_from_shape_and_type(shape, np.float32, _device_name(provider), 0)

        self._binding = self._session.io_binding()
        self._inputs = []
        for node in self._session.get_inputs():
            self._inputs.append((node.name, np.zeros(node.shape, np.float32), buffer := allocate(node.shape)))
            self._binding.bind_ortvalue_input(node.name, buffer)
        (output,) = self._session.get_outputs()
        self._output = allocate(output.shape)
        self._binding.bind_ortvalue_output(output.name, self._output)
        self._lock = threading.Lock()

    def run(self, windows: Sequence[Inputs]) -> Floats:
        """At most a batch of windows. Spare rows keep earlier inputs, and their outputs are dropped."""
        with self._lock:
            for name, staging, buffer in self._inputs:
                for row, window in enumerate(windows):
                    staging[row] = window[name]
                buffer.update_inplace(staging)
            self._binding.synchronize_inputs()
            self._session.run_with_iobinding(self._binding)
            return np.array(self._output.numpy()[: len(windows)])


class Runtime:
    """Runs bundles' graphs.

    With `gather`, the default on CUDA, one inference thread owns every session, because a captured CUDA
    graph belongs to its thread, and runs whatever has queued up as padded batches. Without it a window
    runs at once, on the caller's thread, on the graph of batch 1.
    """

    def __init__(self, bundles: Sequence[Bundle], device: Device, threads: int, gather: bool = False) -> None:
        self.bundles, self._threads = bundles, threads
        self._sessions: dict[tuple[weakref.ref[Bundle], str], Session] = {}
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()
        self._thread: ThreadPoolExecutor | None = None
        if device != "cpu":
            try:
                _load_cuda()
                self._start(CUDA, gather=True)
                self.warm_up()
                return
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                self.close()
                reason = " ".join(str(error).split())[:300]
                if device == "cuda":
                    raise DeviceError(f"CUDA was asked for but does not work: {reason}") from error
                log.warning("CUDA is not usable (%s); using the CPU", reason)
        self._start(CPU, gather)

    @property
    def gathers(self) -> bool:
        return self._thread is not None

    def warm_up(self, bundles: Sequence[Bundle] | None = None) -> None:
        """Opens and runs every graph that this device uses, so that no request waits for it.

        Any thread may call it. Windows that are submitted meanwhile get in between two graphs.
        """

        def run(bundle: Bundle, graph: Graph) -> None:
            for _ in range(3 if self.provider == CUDA else 1):  # allocate, capture, replay
                self._session(bundle, graph).run([])

        for bundle in self.bundles if bundles is None else bundles:
            for graph in self._graphs(bundle):
                self._as_owner(partial(run, bundle, graph))

    def free_unused(self) -> None:
        """Closes the sessions of bundles that nothing refers to any more."""

        def free() -> None:
            for key in unused:
                del self._sessions[key]

        if unused := [key for key in self._sessions.copy() if key[0]() is None]:
            self._as_owner(free)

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

    def _as_owner(self, work: Callable[[], None]) -> None:
        self._thread.submit(work).result() if self._thread else work()

    def _start(self, provider: str, gather: bool) -> None:
        self.provider = provider
        self._thread = ThreadPoolExecutor(1, "inference") if gather else None

    def _graphs(self, bundle: Bundle) -> Iterable[Graph]:
        return (graph for graph in bundle.manifest.graphs if graph.batch == 1 or self._thread)

    def _run_waiting(self) -> None:
        with self._lock:
            jobs, self._waiting = self._waiting, []
        self._run([job for job in jobs if job.output.set_running_or_notify_cancel()])

    def _run(self, jobs: list[_Job]) -> None:
        alike: dict[tuple[Bundle, int], list[_Job]] = {}
        for job in jobs:
            alike.setdefault((job.bundle, job.horizon), []).append(job)
        for group in alike.values():
            try:
                self._run_alike(group)
            except Exception as error:  # handed to those who wait, on whichever thread they are
                for job in group:
                    if not job.output.done():
                        job.output.set_exception(error)

    def _run_alike(self, jobs: list[_Job]) -> None:
        bundle, horizon = jobs[0].bundle, jobs[0].horizon
        graphs = sorted((g for g in self._graphs(bundle) if g.horizon == horizon), key=lambda g: g.batch)
        while jobs:
            graph = next((graph for graph in graphs if graph.batch >= len(jobs)), graphs[-1])
            batch, jobs = jobs[: graph.batch], jobs[graph.batch :]
            outputs = self._session(bundle, graph).run([job.inputs for job in batch])
            for job, output in zip(batch, outputs, strict=True):
                job.output.set_result(output)

    def _session(self, bundle: Bundle, graph: Graph) -> Session:
        key = weakref.ref(bundle), graph.file
        if key not in self._sessions:
            self._sessions[key] = opened(Session, bundle, graph, self.provider, self._threads)
        return self._sessions[key]


def opened(kind: type[_Kind], bundle: Bundle, graph: Graph, provider: str, threads: int) -> _Kind:
    try:
        return kind(bundle.read(graph.file), provider, threads, bundle.read(WEIGHTS))
    except DeviceError:
        raise
    except Exception as error:
        raise BundleError(f"{bundle.path / graph.file} cannot be run: {error}") from error


def _device_name(provider: str) -> str:
    return "cuda" if provider == CUDA else "cpu"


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
