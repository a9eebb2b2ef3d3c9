import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.api.limits import MAX_BATCH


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
    content = json.dumps({"requests": [body] * MAX_BATCH})
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(server.client.post, "/forecast/batch", content=content)
        served = 0
        while not batch.done() and served < 30:
            assert server.client.get("/health").is_success
            assert server.client.post("/forecast", json=body).is_success
            served += 1
        assert served == 30
    assert batch.result().json()["results"] == [server.client.post("/forecast", json=body).json()] * MAX_BATCH
