import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnxruntime as ort
import pytest
from numpy.testing import assert_allclose

from spotcast.model import runtime
from spotcast.model.bundle import bundled
from spotcast.model.data.series import DAY, HOUR
from spotcast.model.data.simulator import simulate
from spotcast.model.errors import BundleError, DeviceError
from spotcast.model.features import encode
from spotcast.model.runtime import CPU, CUDA, Runtime, Session

TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}  # of the network's output, which is scaled to about 1


@pytest.fixture(scope="module")
def bundle():
    return next(bundle for bundle in bundled() if bundle.manifest.step == HOUR)


@pytest.fixture(scope="module")
def windows(bundle):
    """More than a batch of distinct windows, of two horizons."""
    table = simulate(0, 20)
    horizons = sorted({graph.horizon for graph in bundle.manifest.graphs})
    jobs = []
    for index in range(75):
        horizon = horizons[index % 15 == 0]
        window = table.window(table.start + 5 * DAY + index * HOUR, bundle.manifest.history, horizon)
        jobs.append((bundle, horizon, encode(window).inputs))
    return jobs


@pytest.fixture(scope="module")
def expected(bundle, windows):
    """From ONNX Runtime's plain `run`."""
    graphs = [graph for graph in bundle.manifest.graphs if graph.batch == 1]
    sessions = {
        graph.horizon: ort.InferenceSession(bundle.path / graph.file, providers=[CPU]) for graph in graphs
    }
    return [
        sessions[horizon].run(None, {name: value[None] for name, value in inputs.items()})[0][0]
        for _, horizon, inputs in windows
    ]


@pytest.fixture(params=["inline", "gathered", pytest.param("cuda", marks=pytest.mark.gpu)])
def running(request, bundle):
    try:
        opened = Runtime([bundle], "cuda" if request.param == "cuda" else "cpu", request.param != "inline")
    except DeviceError as error:
        # With a driver, a failure is a fault of ours.
        if "no NVIDIA driver" not in str(error) and "no CUDA provider" not in str(error):
            raise
        pytest.skip(str(error))
    yield opened
    opened.close()


@pytest.fixture
def calls(monkeypatch):
    """The thread and the number of windows of each call into a session."""
    seen, run = [], Session.run

    def recording(self, batch):
        seen.append((threading.current_thread(), len(batch)))
        return run(self, batch)

    monkeypatch.setattr(Session, "run", recording)
    return seen


def test_each_window_of_a_padded_batch_gets_its_own_output(running, windows, expected):
    for future, output in zip(running.submit(windows), expected, strict=True):
        assert_allclose(future.result(), output, **TOLERANCE)


def test_concurrent_callers_get_their_own_outputs(running, windows, expected):
    with ThreadPoolExecutor(16) as callers:
        results = list(callers.map(lambda window: running.submit([window])[0].result(), windows))
    for result, output in zip(results, expected, strict=True):
        assert_allclose(result, output, **TOLERANCE)


def test_a_window_that_fails_reaches_its_caller_and_the_next_is_served(running, windows, expected):
    bundle, horizon, _ = windows[0]
    with pytest.raises(KeyError):
        running.submit([(bundle, horizon, {})])[0].result()
    assert_allclose(running.submit(windows[:1])[0].result(), expected[0], **TOLERANCE)


def test_on_the_cpu_a_window_runs_alone_on_the_callers_thread(bundle, windows, calls):
    assert Runtime([bundle], "cpu").submit(windows[:1])[0].done()
    assert calls == [(threading.current_thread(), 1)]


def test_on_the_cpu_windows_fill_batches_and_get_the_numbers_that_they_get_alone(bundle, windows, calls):
    cpu, days = Runtime([bundle], "cpu"), [window for window in windows if window[1] == 24]
    together = [future.result() for future in cpu.submit(days[:67])]
    assert [size for _, size in calls] == [16, 16, 16, 16, 1, 1, 1]
    for output, window in zip(together, days, strict=False):
        assert np.array_equal(output, cpu.submit([window])[0].result())


def test_windows_that_arrive_while_the_inference_thread_is_busy_share_a_call(bundle, windows, calls):
    gathering, busy = Runtime([bundle], "cpu", gather=True), threading.Event()
    gathering._thread.submit(busy.wait)
    futures = [gathering.submit([window])[0] for window in windows[1:8]]
    futures.pop().cancel()
    busy.set()
    gathering.close()
    assert all(future.done() for future in futures)
    assert [size for _, size in calls] == [6]
    assert calls[0][0] is not threading.current_thread()


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_silent_fall_back_to_the_cpu_is_noticed(bundle, windows, expected, monkeypatch, caplog):
    open_session = ort.InferenceSession
    monkeypatch.setattr(runtime, "_load_cuda", lambda: None)
    monkeypatch.setattr(ort, "InferenceSession", lambda *args, **_: open_session(*args, providers=[CPU]))
    with pytest.raises(DeviceError, match=f"could not load {CUDA}"):
        Runtime([bundle], "cuda")
    automatic = Runtime([bundle], "auto")
    assert automatic.provider == CPU
    assert len(caplog.messages) == 1
    assert "using the CPU" in caplog.messages[0]
    assert np.allclose(automatic.submit(windows[:1])[0].result(), expected[0], **TOLERANCE)


def test_a_graph_that_cannot_run_is_named(bundle):
    graph = next(graph for graph in bundle.manifest.graphs if graph.batch == 1)
    copy = replace(bundle, files={**bundle.files, graph.file: b"cut short"})
    with pytest.raises(BundleError, match=graph.file):
        Runtime([copy], "cpu").warm_up([copy])
