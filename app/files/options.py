"""The user's options for reading files, checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spotcast.app.files.times.timezones import given_zone
from spotcast.model.data.markets import Market, find_market
from spotcast.model.data.series import Stamps
from spotcast.model.data.time import Zone
from spotcast.model.errors import InputError, quote

ORDERS = ("dmy", "mdy", "ymd")
TIME_ADVICE = "For another form of time, give `time_column` and `time_format`, such as %d.%m.%Y %H:%M"
LOCAL = "local"  # as a clock: the one that changes, even where a day of change has 24 hours
_NEXT_FILE = re.compile(r',(?=(?:"[^"]*"|[^,="]*)=)')  # a name with a comma stands in double quotes
Covariates = str | Sequence[str] | Mapping[str, str] | None
_FOR_ALL_FILES = ("price_column", "price_unit", "id_column")
_SWITCHES = ("all_series", "one_series", "needs_prices", "is_forecast")
_BY_FILE = ("clock", "date_order", "stamps", "decimal", "encoding", "time_column", "time_format")
_CHOICES = {
    "date_order": {order: order for order in ORDERS},
    "stamps": {"start": "start", "end": "end"},
    "decimal": {"point": ".", "comma": ","},
}


@dataclass(frozen=True)
class ReadOptions:
    market: Market
    has_clock: bool  # False: the market is UTC only for want of another
    covariates: list[str] | None  # None: those known ahead of time
    by_file: dict[str, dict[str, str]]  # as typed; "" is every file
    price_column: str | None = None
    price_unit: str | None = None
    id_column: str | None = None
    all_series: bool = False
    one_series: bool = False  # where the files hold several, an error says which option picks one
    needs_prices: bool = True  # False: covariates will do
    is_forecast: bool = False  # the prices are somebody's forecast, and so may come in runs

    # As they hold for `file`.
    file: str = ""
    is_only_file: bool = True
    clock: Zone | None = None
    date_order: str | None = None
    stamps: Stamps | None = None
    decimal: str | None = None
    encoding: str | None = None
    time_column: Sequence[str] = ()
    time_format: str | None = None

    def of_file(self, file: str, is_only_file: bool = True) -> "ReadOptions":
        own = {
            keyword: _read(keyword, text)
            for keyword, texts in self.by_file.items()
            for name, text in sorted(texts.items())
            if not name or is_file(name, file)
        }
        return replace(self, file=file, is_only_file=is_only_file, **own)

    def is_own(self, keyword: str) -> bool:
        """Whether an option was given for this file in particular."""
        is_named = any(is_file(name, self.file) for name in self.by_file.get(keyword, ()))
        return is_named or (self.is_only_file and not self.is_forecast)

    def suggest_option(self, keyword: str, value: str) -> str:
        """For a message: the option that gives this file `value`, and leaves the others as they are."""
        if self.is_only_file:
            return f"`{keyword}={value}`"
        others = {n: text for n, text in self.by_file.get(keyword, {}).items() if not is_file(n, self.file)}
        settings = (
            (f'"{name}"={text}' if "," in name else f"{name}={text}") if name else text
            for name, text in (others | {self.file: value}).items()
        )
        return f"`{keyword}={','.join(settings)}`"


def check_options(*, covariates: Covariates = None, **given: Any) -> ReadOptions:
    """`given` are the other fields of `FileOptions`, and the switches of `ReadOptions`."""
    place = [given.get(name) for name in ("market", "timezone", "country")]
    names: dict[str, Any] = {name: (given.get(name) or "").strip() or None for name in _FOR_ALL_FILES}
    names |= {name: given[name] for name in _SWITCHES if name in given}
    return ReadOptions(
        find_market(*place).with_limits(given.get("floor"), given.get("cap")),
        place[:2] != [None, None],
        None if covariates is None else covariate_names(covariates),
        {keyword: _settings(keyword, given[keyword]) for keyword in _BY_FILE if given.get(keyword)},
        **names,
    ).of_file("")


def file_options(**given: Any) -> ReadOptions:
    """As `check_options`. Beside a market, a time zone that never changes can only be the files' clock."""
    is_fixed = given.get("timezone") and isinstance(given_zone(given["timezone"]), int)
    if is_fixed and given.get("market") and not given.get("clock"):
        given |= {"clock": given["timezone"], "timezone": None}
    return check_options(**given)


def covariate_names(given: str | Sequence[str] | Mapping[str, str]) -> list[str]:
    """From a list, a mapping, or text such as `load,wind=north.csv` or `none`."""
    if isinstance(given, Mapping):
        return [f"{name}={source}" for name, source in given.items()]
    if not isinstance(given, str):
        return list(given)
    return [name for name in _items(given) if name.lower() != "none"]


def is_file(name: str, file: str) -> bool:
    """A file goes by its path, or by the end of it."""
    whole, end = (f"/{path}".replace("\\", "/") for path in (file, name.removeprefix("./")))
    return bool(name) and whole.endswith(end)


def _items(text: str) -> list[str]:
    """Commas divide them, except between double quotes."""
    items = (item.replace('"', "").strip() for item in re.findall(r'(?:"[^"]*"|[^,])+', text))
    return list(filter(None, items))


def _settings(keyword: str, given: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    if not isinstance(given, Mapping):
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        # A list of columns and a format may hold commas, so there only the next file's name ends one.
        items = _NEXT_FILE.split(text) if keyword.startswith("time_") else _items(text)
        given = dict(item.rpartition("=")[::2] for item in items)
    settings = {str(name).strip('" '): str(text).strip() for name, text in given.items()}
    for text in settings.values():
        _read(keyword, text)
    return settings


def _read(keyword: str, text: str) -> Any:
    """One file's value of an option that may differ by file."""
    if keyword == "clock":
        found = LOCAL if text.lower() == LOCAL else given_zone(text)
        expected = "local, UTC, an offset such as UTC-5, or a time zone such as Europe/Berlin"
    elif choices := _CHOICES.get(keyword):
        found, expected = choices.get(text.lower()), " or ".join(choices)
    else:
        return _items(text) if keyword == "time_column" else text
    if found is None:
        raise InputError(keyword, f"expected {expected}, found {quote(text)}")
    return found
