"""Reads an upload in a process of its own."""

import logging
import pickle
import re
import sys
from typing import NamedTuple

from spotcast.app.api.apart import run_apart
from spotcast.model.data.markets import Market
from spotcast.model.data.series import Series
from spotcast.model.errors import InputError

READ_TIMEOUT = 60  # seconds
_OPTION = re.compile(r"--(market|timezone|country|covariates|price-column|date-order|stamps)\b")

log = logging.getLogger("spotcast")


class Upload(NamedTuple):
    """An `spotcast.app.files.Reading`, whose package the worker does not import."""

    market: Market
    prices: list[Series]
    covariates: list[Series]
    notes: list[str]
    unit: str | None


async def read_apart(files: list[tuple[str, bytes]], options: dict[str, str | None]) -> Upload:
    try:
        output = await run_apart(__name__, (files, options), READ_TIMEOUT)
    except TimeoutError:
        raise InputError("files", f"reading them takes more than {READ_TIMEOUT} seconds") from None
    except ChildProcessError as error:
        log.error("The reader of an upload %s", error)
        raise InputError("files", "they could not be read; try `spotcast convert` on them") from None
    fault, found = pickle.loads(output)
    if fault:
        raise InputError(*map(_as_parameters, fault))
    upload = Upload(*found)
    return upload._replace(notes=[_as_parameters(note) for note in upload.notes])


def _as_parameters(text: str) -> str:
    """The readers name the command line's options."""
    return _OPTION.sub(lambda option: option[1].replace("-", "_"), text)


def _main() -> None:
    from spotcast.app.files import read_contents

    files, options = pickle.load(sys.stdin.buffer)
    try:
        reading = read_contents(files, **options)
    except InputError as error:
        pickle.dump(((error.field, error.cause), None), sys.stdout.buffer)
    else:
        pickle.dump((None, [getattr(reading, name) for name in Upload._fields]), sys.stdout.buffer)


if __name__ == "__main__":
    _main()
