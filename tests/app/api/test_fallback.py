from spotcast.model.bundle import bundled
from spotcast.model.data.series import HOUR, QUARTER
from spotcast.training.store.durable import write_folder


def test_a_caller_is_told_when_its_markets_model_is_of_another_step(start_server, tmp_path, body):
    by_step = {bundle.manifest.step: bundle for bundle in bundled()}
    write_folder(tmp_path / "de-lu", by_step[QUARTER].files)
    write_folder(tmp_path / "FR", by_step[HOUR].files)
    with start_server("--models", tmp_path) as server:
        post = server.client.post

        def messages(answer):
            return [w["message"] for w in answer["warnings"] if w["code"] == "model_other_step"]

        expected = (
            f"DE-LU's own model forecasts at PT15M, not PT1H, so this is from {by_step[HOUR].manifest.id}"
        )
        (batched,) = post("/forecast/batch", json={"requests": [body]}).json()["results"]
        assert messages(post("/forecast", json=body).json()) == messages(batched) == [expected]
        assert "model_other_step" in post("/forecast?format=csv", json=body).headers["Spotcast-Warnings"]
        for change in ({"market": "FR"}, {"market": "NL"}, {"model": "hourly"}):
            assert messages(post("/forecast", json=body | change).json()) == []
