import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from spotcast.app.api.limits import MAX_BATCH
from spotcast.app.api.main import create_app
from spotcast.app.api.responses import Refusal
from spotcast.app.api.routes import batch as route


def test_each_item_gets_what_a_single_call_would(server, body):
    nan = {**body, "prices": {**body["prices"], "values": [float("nan")] * 99}}
    named = {**body, "prices": {**body["prices"], "unit": "NaN"}}
    items = [{**body, "horizon": horizon} for horizon in (1, 24, 0, 30, 168)] + [nan, 7, {}, named, body]
    response = server.client.post("/forecast/batch", content=json.dumps({"requests": items}))
    singles = [server.client.post("/forecast", content=json.dumps(item)) for item in items]
    assert [single.status_code for single in singles] == [200, 200, 422, 200, 200, 422, 422, 422, 200, 200]
    assert response.json()["results"] == [s.json() if s.is_success else {"error": s.json()} for s in singles]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        '{"requests": []}',
        '{"request": [{}]}',
        '{"requests": [' + "[" * 100_000,
        '{"requests": [{},]}',
        json.dumps({"requests": [{}] * (MAX_BATCH + 1)}),
    ],
    ids=range(7),
)
def test_a_body_that_is_not_a_batch_is_refused(server, content):
    response = server.client.post("/forecast/batch", content=content)
    assert response.status_code == 422
    assert "1 to 1000 requests" in response.json()["detail"][0]["message"]


def test_other_callers_are_served_while_a_full_batch_runs(server, body):
    kinds = [{**body, "horizon": horizon} for horizon in range(1, 6)]
    content = json.dumps({"requests": kinds * (MAX_BATCH // 5)})
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(server.client.post, "/forecast/batch", content=content)
        served = 0
        while not batch.done() and served < 15:
            assert server.client.get("/health").is_success
            assert server.client.post("/forecast", json=body).is_success
            served += 1
        assert served == 15
    singles = [server.client.post("/forecast", json=kind).json() for kind in kinds]
    assert batch.result().json()["results"] == singles * (MAX_BATCH // 5)


@pytest.mark.parametrize("options", ["unit=kWh&tax=0.19&step=30&quantile=0.9", "format=evcc&surcharge=0.1"])
def test_output_options_apply_to_every_request(server, body, options):
    single = server.client.post(f"/forecast?{options}", json=body).json()
    batch = server.client.post(f"/forecast/batch?{options}", json={"requests": [body] * 40})
    assert batch.json()["results"] == [single] * 40


def test_requests_that_repeat_covariates_keep_their_own_clock_prices_and_faults(server, body):
    block = body["covariates"][0]
    block["start"] = block["start"][:19]  # local time
    dearer = body["prices"] | {"values": [2 * price for price in body["prices"]["values"]]}
    items = [body, body | {"prices": dearer}, body | {"market": "FI"}, body | {"horizon": "soon"}, body]
    results = server.client.post("/forecast/batch", json={"requests": items}).json()["results"]
    singles = [server.client.post("/forecast", json=item) for item in items]
    assert results == [single.json() if single.is_success else {"error": single.json()} for single in singles]


def test_an_unknown_option_is_refused(server, body):
    response = server.client.post("/forecast/batch?taxes=0.19", json={"requests": [body]})
    assert (response.status_code, response.json()["detail"][0]["field"]) == (422, "taxes")


def test_ids_come_back_with_forecasts_and_with_errors(server, body):
    items = [body | {"id": "Nöde 1"}, {"id": "NaN", "horizon": float("nan")}, body, {"id": 7}]
    results = server.client.post("/forecast/batch", content=json.dumps({"requests": items})).json()["results"]
    assert [result.get("id") for result in results] == ["Nöde 1", "NaN", None, None]
    assert ["error" in result for result in results] == [False, True, False, True]
    assert server.client.post("/forecast", json=items[0]).json() == results[0]


def test_csv_is_one_table_whose_ids_stay_text(server, body):
    body["horizon"] = 2
    items = [{"id": 'a,"b"\n'}, body | {"id": "=1+1"}, body]
    response = server.client.post("/forecast/batch?format=csv", json={"requests": items})
    rows = list(csv.DictReader(io.StringIO(response.text)))
    single = list(csv.DictReader(server.client.post("/forecast?format=csv", json=body).text.splitlines()))
    assert rows[0] == dict.fromkeys(single[0], "") | {"id": 'a,"b"\n', "error": "prices: Field required"}
    assert rows[1:] == [row | {"id": name, "error": ""} for name in ("'=1+1", "2") for row in single]


def test_a_quota_of_one_core_leaves_none_to_spare(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib counts it like a container's quota
    with TestClient(app := create_app()):
        assert not app.state.service.has_spare_core


@pytest.fixture
def with_pool(monkeypatch):
    """A client whose batches always use the spare core, and its service."""
    with TestClient(app := create_app()) as client:
        app.state.service.has_spare_core = True
        yield client, app.state.service


@pytest.mark.parametrize("options", ["scenarios=300", "format=csv"])
def test_the_answer_stays_within_its_limit_when_two_cores_fill_it(with_pool, body, monkeypatch, options):
    monkeypatch.setattr(route, "MAX_BATCH_ANSWER", limit := 3_000_000)
    requests = [body | {"id": "x" * 1000, "horizon": 96}] * 60
    response = with_pool[0].post(f"/forecast/batch?{options}", json={"requests": requests})
    assert 0.8 * limit < len(response.content) <= limit
    assert 0 < response.text.count("send this one again") < 60


def test_a_request_that_kills_its_process_fails_alone(with_pool, body, monkeypatch):
    client, service = with_pool

    async def run(_, task, group, output):
        if any(b"fatal" in request for request in group.values()):
            raise Refusal(500, "service", "killed")
        return task(service.forecaster, group, output)

    monkeypatch.setattr(service.pool, "run", run)
    monkeypatch.setattr(route, "is_large", lambda _: True)
    results = client.post("/forecast/batch", json={"requests": [body, body | {"id": "fatal"}, body]}).json()
    assert ["error" in result for result in results["results"]] == [False, True, False]
