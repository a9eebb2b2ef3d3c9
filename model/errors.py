"""The errors and warnings that spotcast reports to its users.

Their words name an option as `keyword` or `keyword=value`, in backticks. That is how HTTP and Python show it,
and the commands and the page spell it their own way. Code that must tell one from another reads the fields.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

log = logging.getLogger("spotcast")


class SpotcastError(Exception):
    """A fault whose message is written for the user."""


class InputError(SpotcastError):
    """Data that cannot give a sound forecast. `field` says where: `covariates.0.times`, or a file's name."""

    def __init__(self, field: str, cause: str, code: str | None = None) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause
        self.code = code  # a stable name, where a caller needs to know the kind of fault

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, str, str | None]]:
        """Lets a worker process raise it."""
        return InputError, (self.field, self.cause, self.code)


class BundleError(SpotcastError):
    """A bundle that cannot be read, or must not be written."""


class DeviceError(SpotcastError):
    """The device that was asked for does not work."""


@dataclass(frozen=True)
class Notice:
    """A warning: the forecast was made, but the caller should know this."""

    code: str  # a stable name, such as `stale_prices`
    cause: str  # what happened
    about: str | None = None  # "price" or a covariate's name, if it concerns one
    advice: str | None = None  # what to do about it

    @property
    def message(self) -> str:
        return f"{self.cause}. {self.advice}" if self.advice else self.cause

    def to_fields(self) -> dict[str, str]:
        """As JSON gives it."""
        return {"code": self.code, "message": self.message}


def attempt(work: Callable[..., Result], *arguments: object) -> Result | InputError:
    """Among many series, one's error is an outcome like any other."""
    try:
        return work(*arguments)
    except InputError as error:
        return error


def check_suffix(field: str, path: Path | None, suffixes: Sequence[str]) -> None:
    """Of a file to be written, if there is one. A slip of the name must not overwrite the prices."""
    if path and path.suffix.lower() not in suffixes:
        raise InputError(field, f"expected a name that ends in {' or '.join(suffixes)}, found {path.name}")


def quote(text: str) -> str:
    """A user's text, cut short enough to stand in a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(names: Collection[object], most: int = 20, quoted: bool = True) -> str:
    """The first few, for a message."""
    shown = ", ".join(f'"{name}"' if quoted else str(name) for name in list(names)[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
