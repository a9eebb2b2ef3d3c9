"""The API key."""

import re
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from spotcast.app.settings import read_settings
from spotcast.model.errors import InputError

KEY = "open-sesame-4711"
BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module")
def guarded(start_server):
    with start_server(SPOTCAST_API_KEY=f"{KEY}\n") as running:
        yield running


@pytest.fixture
def page(browser, guarded):
    home = f"http://127.0.0.1:{guarded.port}/"
    page = browser.new_page(base_url=home)
    page.route(re.compile(f"^(?!{re.escape(home)})"), lambda route: route.abort())
    yield page
    page.close()


def test_everything_but_health_the_page_and_the_docs_needs_the_key(guarded):
    paths = guarded.client.get("/openapi.json").json()["paths"]
    assert "security" not in paths.pop("/health")["get"]
    assert all("401" in it["responses"] and it["security"] for of in paths.values() for it in of.values())
    others = ["/page/example", "/page/example.csv", "/page/files", "/page/live/FR", "/healthy", "/static"]
    for path in [*paths, *others]:
        for method in ("GET", "POST"):
            response = guarded.client.request(method, path.format(market="FR"))
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path
            assert response.json()["detail"][0]["field"] == "Authorization"
    for path in ("/", "/health", "/docs", "/static/api.js", "/static-offline-docs/swagger-ui.css"):
        assert guarded.client.get(path).status_code == 200
    for path in ("/static/%2e%2e/metrics", "/static/%2e%2e/routes.py"):
        assert guarded.client.get(path).status_code == 404


def test_only_the_whole_key_as_a_bearer_token_is_accepted(guarded, body):
    def status(value):
        return guarded.client.post("/forecast", json=body, headers={"Authorization": value}).status_code

    wrong = ["", "Bearer", KEY, f"Basic {KEY}", f"Bearer {KEY[:-1]}", f"Bearer {KEY}1", b"Bearer \xff"]
    assert {status(value) for value in [*wrong, f"Bearer {KEY.upper()}"]} == {401}
    assert status(f"Bearer {KEY}") == status(f"bearer  {KEY}") == 200


@pytest.mark.parametrize("path", ["/forecast", "/forecast/batch", "/forecast/file", "/page/files"])
def test_the_refusal_does_not_wait_for_the_body(guarded, path):
    connection = HTTPConnection("127.0.0.1", guarded.port, timeout=20)
    connection.request("POST", path, headers={"Content-Length": "1000"})
    assert connection.getresponse().status == 401
    connection.close()


def test_the_key_never_becomes_a_request_id(guarded):
    response = guarded.client.get("/models", headers={**BEARER, "X-Request-ID": KEY})
    assert response.is_success
    assert response.headers["X-Request-ID"] != KEY


@pytest.mark.parametrize("key", ["", " \n", "schlüssel", "two\nlines"])
def test_an_empty_or_unsendable_key_is_an_error(monkeypatch, key):
    monkeypatch.setenv("SPOTCAST_API_KEY", key)
    with pytest.raises(InputError, match=r"^SPOTCAST_API_KEY: (it is set but empty|a header can carry)"):
        read_settings()


def test_other_sites_get_no_cors_headers(server):
    headers = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
    for method, path, status in (("OPTIONS", "/forecast", 405), ("GET", "/models", 200)):
        response = server.client.request(method, path, headers=headers)
        assert response.status_code == status
        assert not [name for name in response.headers if name.startswith("access-control")]


def test_swagger_sends_the_key_after_authorize(page):
    page.goto("docs")
    page.locator("button.authorize").click()
    page.locator(".modal-ux input").fill(KEY)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    page.locator('[data-path="/markets"]').click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Europe/Berlin", timeout=30_000)


def test_the_page_asks_for_the_key_until_it_is_right(page):
    page.goto("")
    page.get_by_role("button", name="Example").click()
    for key, note in (("wrong", "close this tab"), (KEY, "refused")):
        expect(page.get_by_role("dialog")).to_contain_text(note, timeout=30_000)
        page.get_by_role("textbox", name="API key").fill(key)
        page.keyboard.press("Enter")
    page.wait_for_selector("body[data-state=result]")
