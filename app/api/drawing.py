"""Draws an explanation in a process of its own."""

import pickle
import sys

from spotcast.app.api.apart import run_apart
from spotcast.model.explanation import Explanation

_TIMEOUT = 60  # seconds


async def draw_apart(explanation: Explanation) -> bytes:
    return await run_apart(__name__, explanation, _TIMEOUT)


def _main() -> None:
    from spotcast.app.output.explanation_picture import explanation_picture

    sys.stdout.buffer.write(explanation_picture(pickle.load(sys.stdin.buffer), "png"))


if __name__ == "__main__":
    _main()
