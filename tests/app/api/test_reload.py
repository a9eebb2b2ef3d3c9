import asyncio
import logging
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import orjson
import pytest

from spotcast.app.api import reload as models
from spotcast.app.api.request import parse_request
from spotcast.app.api.service import Service
from spotcast.app.dispatch import answer as dispatch
from spotcast.app.dispatch.formats import render
from spotcast.app.settings import Settings, read_settings
from spotcast.model.bundle import FORMAT, MANIFEST, WEIGHTS
from spotcast.model.durable import write_folder
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from tests.bundles import variant
from tests.waiting import wait_until

BUNDLED, ONE, TWO = map(variant, range(3))


@pytest.fixture(params=[False, True], ids=["inline", "inference thread"])
def worker(request, tmp_path, body):
    """A service with ONE for DE-LU, which looks at its folder only when told to."""
    write_folder(tmp_path / "DE-LU", ONE.files)
    service = Service(Forecaster([BUNDLED], gather=request.param), Settings(models=tmp_path))
    with asyncio.Runner() as runner:

        def look(times=1):
            for _ in range(times):
                runner.run(service.models.refresh())

        def forecast(of=None):
            return (of or service.forecaster).forecast(parse_request(orjson.dumps(body)))

        runner.run(service.models.start())
        yield SimpleNamespace(
            service=service,
            folder=tmp_path / "DE-LU",
            look=look,
            model=lambda of=None: forecast(of).model,
            warnings=lambda: [warning.code for warning in forecast().warnings],
            run=runner.run,
        )
        runner.run(service.close())


@pytest.mark.parametrize(("workers", "swaps"), [(2, 20), (1, 3)])  # one worker leaves a core for batches
def test_swaps_under_load_fail_no_request_and_reach_every_worker(
    start_server, tmp_path, body, workers, swaps
):
    versions = [variant(number) for number in range(1, swaps + 2)]
    query = parse_request(orjson.dumps(body))
    expected = {
        b.manifest.id: orjson.loads(render(dispatch.answer(Forecaster([b]), query))) for b in versions
    }
    write_folder(tmp_path / "DE-LU", versions[0].files)
    done, seen = threading.Event(), set()

    def call(batch):
        with httpx.Client(base_url=server.client.base_url, timeout=60, trust_env=False) as client:
            while not done.wait(0.4 if batch else 0.05):
                path, sent = ("/forecast/batch", {"requests": [body] * 32}) if batch else ("/forecast", body)
                response = client.post(path, content=orjson.dumps(sent), headers={"Connection": "close"})
                assert response.status_code == 200
                answers = response.json()["results"] if batch else [response.json()]
                (model,) = {answer["model"] for answer in answers}
                assert all(answer["forecast"] == expected[model]["forecast"] for answer in answers)
                seen.add(model)

    with start_server("--models", tmp_path, "--workers", workers) as server, ThreadPoolExecutor() as pool:
        callers = [pool.submit(call, batch) for batch in (False, False, workers == 1)]
        try:
            for version in versions:
                write_folder(tmp_path / "DE-LU", version.files)
                line = f"Now serving {version.manifest.id}"
                wait_until(lambda line=line: server.log.read_text().count(line) == workers, seconds=60)
                wait_until(
                    lambda v=version: v.manifest.id in seen or any(c.done() for c in callers), seconds=60
                )
        finally:
            done.set()
        for caller in callers:
            caller.result()
        assert versions[-1].manifest.id in server.client.get("/health").json()["models"]
        assert "Refused" not in server.log.read_text()


def test_a_request_ends_on_its_bundle_which_is_then_freed(worker):
    taken = worker.service.forecaster
    assert worker.model(taken) == ONE.manifest.id
    sessions = [weakref.ref(session) for session in worker.service.forecaster.runtime._sessions.values()]
    write_folder(worker.folder, TWO.files)
    worker.look(3)
    assert (worker.model(taken), worker.model()) == (ONE.manifest.id, TWO.manifest.id)
    assert all(session() for session in sessions)
    del taken
    worker.look()
    assert not any(session() for session in sessions)


def test_forecasts_go_on_while_a_bundle_loads(worker, monkeypatch, body):
    loading, answered, try_out = threading.Event(), threading.Event(), models._try_out

    def slowly(*arguments):
        loading.set()
        assert answered.wait(20)
        try_out(*arguments)

    async def meanwhile():
        refresh = asyncio.create_task(worker.service.models.refresh())
        await asyncio.to_thread(loading.wait, 20)
        forecast = worker.service.forecaster.forecast(parse_request(orjson.dumps(body)))
        answered.set()
        await refresh
        return forecast.model

    monkeypatch.setattr(models, "_try_out", slowly)
    write_folder(worker.folder, TWO.files)
    assert (worker.run(meanwhile()), worker.model()) == (ONE.manifest.id, TWO.manifest.id)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({**ONE.files, WEIGHTS: TWO.files[WEIGHTS]}, "weights.safetensors is damaged"),
        ({**TWO.files, WEIGHTS: TWO.files[WEIGHTS][:999]}, "half written"),
        ({**TWO.files, MANIFEST: b""}, "manifest.json is damaged"),
        (variant(2, format=FORMAT + 1).files, f"expected a bundle format up to {FORMAT}, found {FORMAT + 1}"),
        (variant(float("nan")).files, "trial forecast"),
        (variant(2, horizon=48).files, "trial forecast of 48 steps"),
    ],
)
def test_a_bad_bundle_is_refused_once_while_the_old_one_serves(worker, caplog, files, cause):
    for name, contents in files.items():
        (worker.folder / name).write_bytes(contents)
    worker.look(4)
    (line,) = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert line.startswith(f"Refused the bundle DE-LU, and {ONE.manifest.id} keeps serving")
    assert cause in line
    assert worker.model() == ONE.manifest.id
    write_folder(worker.folder, TWO.files)
    worker.look()
    assert worker.model() == TWO.manifest.id


def test_a_slow_copy_is_awaited_without_complaint(worker, caplog):
    shutil.rmtree(worker.folder)
    worker.look()
    worker.folder.mkdir()
    for name, contents in TWO.files.items():
        assert worker.model() == ONE.manifest.id
        (worker.folder / name).write_bytes(contents)
        worker.look()
    assert worker.model() == TWO.manifest.id
    assert "Refused" not in caplog.text


def test_a_removed_bundle_leaves_service_but_a_lost_mount_changes_nothing(worker, caplog):
    shutil.rmtree(worker.folder.parent)
    worker.look(3)
    assert (worker.model(), caplog.text.count("Cannot read")) == (ONE.manifest.id, 1)
    worker.folder.parent.mkdir()
    worker.look(2)
    assert worker.model() == BUNDLED.manifest.id


def test_a_refusal_stands_until_the_bundle_is_mended_or_removed(worker):
    for end in (lambda: write_folder(worker.folder, TWO.files), lambda: shutil.rmtree(worker.folder)):
        (worker.folder / MANIFEST).write_bytes(b"")
        worker.look(2)
        assert worker.service.forecaster.registry.refused == {"DE-LU"}
        assert "model_refused" not in worker.warnings()  # its own earlier model still answers
        end()
        worker.look(2)
        assert not worker.service.forecaster.registry.refused


def test_a_bundle_that_is_damaged_at_start_up_shows_on_every_route_until_a_swap(start_server, tmp_path, body):
    write_folder(tmp_path / "de-lu", {**ONE.files, WEIGHTS: b""})
    gauge = 'spotcast_model_refused{folder="de-lu"} 1.0'
    with start_server("--models", tmp_path) as server:
        get, post = server.client.get, server.client.post

        def answers():
            return [
                post("/forecast", json=body).json(),
                post("/forecast?tax=0.19", json=body).json(),
                get("/page/example?horizon=P1D").json()["answer"],
                *post("/forecast/batch", json={"requests": [body] * 32}).json()["results"],
            ]

        def warned(answer):
            return "model_refused" in [warning["code"] for warning in answer["warnings"]]

        assert all(map(warned, [*answers(), get("/forecast/DE-LU").json()]))
        assert "model_refused" in post("/forecast?format=csv", json=body).headers["Spotcast-Warnings"]
        assert not warned(post("/forecast", json=body | {"market": "FR"}).json())
        assert not warned(post("/forecast", json=body | {"model": "hourly"}).json())
        assert post("/forecast", json=body | {"model": "de-lu"}).status_code == 422
        assert get("/health").json()["refused"] == ["de-lu"]
        assert gauge in get("/metrics").text

        write_folder(tmp_path / "de-lu", ONE.files)
        wait_until(lambda: not get("/health").json()["refused"], seconds=60)
        after = answers()
        assert {(answer["model"], warned(answer)) for answer in after} == {(ONE.manifest.id, False)}
        metrics = get("/metrics").text
        assert gauge not in metrics
        assert f'spotcast_forecasts_total{{model="{ONE.manifest.id}"}} {len(after)}.0' in metrics
        assert f'spotcast_model_info{{folder="de-lu",model="{ONE.manifest.id}"' in metrics


def test_a_folder_that_may_not_be_read_stops_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # root may read anything
    monkeypatch.setenv("SPOTCAST_MODELS", str(tmp_path))
    with pytest.raises(InputError, match="SPOTCAST_MODELS: this user may not read the folder"):
        read_settings()
