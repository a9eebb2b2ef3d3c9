"""Waiting for what another thread or process does."""

import time


def wait_until(condition, seconds=90, pause=0.05, clue=str):
    """Gives the condition's first true result. The deadline is there only so that a failure ends.

    `clue` is then called, for the failure's message.
    """
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it did not happen in {seconds} seconds\n{clue()}"
        time.sleep(pause)
    return result
