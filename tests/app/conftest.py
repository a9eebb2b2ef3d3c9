import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def browser():
    """Chromium that resolves only loopback. One a test: while it is open, `asyncio.run` cannot be used."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        nowhere = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        running = playwright.chromium.launch(executable_path=chromium, args=[nowhere])
        yield running
        running.close()
