"""The `spotcast` program, run in the test's own process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from spotcast.app.cli.main import main


def program(*arguments):
    """Its exit status or message, its output and its standard error."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", ["spotcast", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return stopped.value.code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode()
