"""Runs one piece of work in a process of its own.

A thread would hold the GIL against every other caller, could not be stopped, and would leave the work's
libraries and memory in the worker.
"""

import asyncio
import pickle
import sys
from contextlib import suppress


async def run_apart(module: str, given: object, seconds: float) -> bytes:
    """Runs `module` with `given` pickled on its standard input, and returns its standard output.

    Raises TimeoutError after `seconds`, and ChildProcessError if it fails.
    """
    pipe = asyncio.subprocess.PIPE
    # Its warnings and tracebacks may quote the request, which must stay out of the log.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", module, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        async with asyncio.timeout(seconds):
            output, _ = await process.communicate(pickle.dumps(given))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise ChildProcessError(f"ended with status {process.returncode}")
    return output
