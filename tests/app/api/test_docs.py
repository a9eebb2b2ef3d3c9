import json

from playwright.sync_api import expect


def test_every_field_is_described_and_every_reference_resolves(server):
    response = server.client.get("/openapi.json")
    schemas = response.json()["components"]["schemas"]
    fields = {f"{name}.{key}": field for name, s in schemas.items() for key, field in s["properties"].items()}
    assert {"ForecastRequest.horizon", "CovariateBlock.issued_at", "Step.mean"} <= fields.keys()
    assert [name for name, field in fields.items() if not field.get("description")] == []
    assert {part.split('"')[0] for part in response.text.split("#/components/schemas/")[1:]} <= schemas.keys()


def test_execute_on_the_prefilled_example_gives_a_forecast_without_internet(browser, server, tmp_path):
    home, outside = f"http://127.0.0.1:{server.port}/", []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.route(lambda url: not url.startswith(home), block)
    page.goto(home + "docs")
    page.locator('[data-path="/forecast"]').click()
    page.get_by_role("button", name="Try it out").click()
    expect(page.get_by_text("spotcast's market simulator")).to_be_visible(timeout=30_000)
    page.get_by_role("button", name="Execute").click()
    shown = page.locator(".live-responses-table .highlight-code pre").inner_text()
    page.screenshot(path=tmp_path / "docs.png", full_page=True)
    answer = json.loads(shown)
    assert (len(answer["forecast"]), outside) == (24, [])


def test_every_example_forecasts_from_its_last_price(server):
    content = server.client.get("/openapi.json").json()["paths"]["/forecast"]["post"]["requestBody"][
        "content"
    ]
    examples = [example["value"] for example in content["application/json"]["examples"].values()]
    assert [("covariates" in body, "origin" in body) for body in examples] == [(True, False), (False, False)]
    for body in examples:
        warnings = server.client.post("/forecast", json=body).json()["warnings"]
        assert [warning["code"] for warning in warnings] == ["stale_prices"]
