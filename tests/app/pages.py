"""What the tests of the page in Chromium share."""

import re
from contextlib import contextmanager

MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def opened(browser, server, **options):
    """Fails a test on a script error, a breach of the page's policy or a request to anywhere else."""
    home, faults = f"http://127.0.0.1:{server.port}/", []

    def block(route):
        faults.append(route.request.url)
        route.abort()

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    # Far from every market here, so that the browser's own clock would show.
    page = browser.new_page(timezone_id="America/Los_Angeles", **options)
    page.route(re.compile(f"^(?!{re.escape(home)})"), block)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", note)
    page.goto(home)
    yield page
    page.close()
    assert faults == []


def reach(page, state):
    page.wait_for_selector(f"body[data-state={state}]")
