"""The errors and warnings that spotcast reports to its users."""

from dataclasses import dataclass, field


class SpotcastError(Exception):
    """A fault whose message is written for the user."""


class InputError(SpotcastError):
    """Data that cannot give a sound forecast. `field` says where: `covariates.0.times`, or a file's name."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, str]]:
        """Lets a worker process raise it."""
        return InputError, (self.field, self.cause)


class BundleError(SpotcastError):
    """A bundle that cannot be read, or must not be written."""


class DeviceError(SpotcastError):
    """The device that was asked for does not work."""


@dataclass(frozen=True)
class Notice:
    """A warning: the forecast was made, but the caller should know this."""

    code: str = field(metadata={"description": "A stable name, such as `stale_prices`."})
    message: str = field(metadata={"description": "What happened, in words."})


def quote(text: str) -> str:
    """A user's text, cut short enough to stand in a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
