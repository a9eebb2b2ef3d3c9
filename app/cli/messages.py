"""What the commands say on standard error. Messages name keywords, and here these become flags."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import typer

from spotcast.model.errors import InputError, Notice

if TYPE_CHECKING:
    from spotcast.app.fleet import Fleet
    from spotcast.training.evaluation.report import Page

_KEYWORD = re.compile(r"`(\w+)(?:=([^`]*))?`")
flags: dict[str, list[str]] = {}  # of the running command: each keyword's flag, and its opposite if any


def as_flags(text: str, form: str = "{}") -> str:
    """`price_column` is --price-column, `stamps=end` is --stamps end, and `weather=false` is --no-weather."""

    def flag(match: re.Match[str]) -> str:
        keyword, value = match.groups()
        if keyword not in flags:
            return match[0]
        if value and value.lower() in ("true", "false"):
            return form.format(flags[keyword][0 if value.lower() == "true" else -1])
        return form.format(flags[keyword][0] + (f" {shlex.quote(value)}" if value else ""))

    return _KEYWORD.sub(flag, text)


def with_flags(error: InputError) -> InputError:
    return InputError(flags.get(error.field, [error.field])[0], as_flags(error.cause), error.code)


def page_with_flags(page: "Page", backtests: "Fleet[Any]") -> "Page":
    def worded(notices: Iterable[Notice]) -> list[Notice]:
        return [Notice(each.code, as_flags(each.message, "`{}`")) for each in notices]  # shown as code

    failures = [f"series {name}: {with_flags(error)}" for name, error in backtests.failed.items()]
    return replace(page, warnings=worded(page.warnings), notes=worded(page.notes), failures=failures)


def say(line: str) -> None:
    typer.echo(as_flags(line), err=True)


def warn(notices: Iterable[Notice], label: str = "warning") -> None:
    for notice in notices:
        say(f"{label}: {notice.message}")


def warn_of_fleet(fleet: "Fleet[Any]", of: Callable[[Any], Iterable[Notice]]) -> None:
    warn(notice for notice, _ in fleet.warnings(of))
    for name, error in fleet.failed.items():
        say(f"error: series {name}: {with_flags(error)}")
    if fleet.failed:
        say(f"Left out {len(fleet.failed):,} of {len(fleet.outcomes):,} series")
