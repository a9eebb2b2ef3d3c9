"""The options of every command that reads files."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate

import typer

from spotcast.app.cli.messages import say

if TYPE_CHECKING:
    from spotcast.app.files import Reading
    from spotcast.model.forecaster import Forecaster

_PANEL = "Reading files"

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="Prices and covariates: CSV, TSV, xlsx, Parquet, JSON or ENTSO-E XML."
    ),
]
MarketOption = Annotated[
    str | None,
    typer.Option(
        "--market",
        help="A preset such as DE-LU: gives the clock and holidays, and picks among zones' prices.",
        rich_help_panel=_PANEL,
    ),
]
TimezoneOption = Annotated[
    str | None,
    typer.Option(
        "--timezone", help="Any other market's IANA zone, such as America/New_York.", rich_help_panel=_PANEL
    ),
]
CountryOption = Annotated[
    str | None,
    typer.Option("--country", help="ISO 3166 code, for holidays, with --timezone.", rich_help_panel=_PANEL),
]
CovariatesOption = Annotated[
    str | None,
    typer.Option(
        "--covariates",
        help="Columns to use, such as load,wind, or none. By default, those known ahead of time.",
        rich_help_panel=_PANEL,
    ),
]
PriceOption = Annotated[
    str | None,
    typer.Option(
        "--price-column",
        help="The column, node or sheet to forecast, where files hold several; separate two with a comma.",
        rich_help_panel=_PANEL,
    ),
]
DateOrderOption = Annotated[
    str | None,
    typer.Option(
        "--date-order", metavar="dmy|mdy|ymd", help="How to read 01/02/2025.", rich_help_panel=_PANEL
    ),
]
StampsOption = Annotated[
    str | None,
    typer.Option(
        "--stamps",
        metavar="start|end",
        help="Which edge of its interval a time marks, in files that do not say.",
        rich_help_panel=_PANEL,
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="Such as cp932 or cp1250, for text that is not UTF-8, UTF-16, Windows-1252 or GBK.",
        rich_help_panel=_PANEL,
    ),
]
ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="DIR", help="A bundle from `spotcast train`, instead of the bundled model."
    ),
]


@dataclass(frozen=True)
class Reader:
    """How to read files, as the user typed it."""

    market: MarketOption = None
    timezone: TimezoneOption = None
    country: CountryOption = None
    covariates: CovariatesOption = None
    price_column: PriceOption = None
    date_order: DateOrderOption = None
    stamps: StampsOption = None
    encoding: EncodingOption = None

    def read(self, paths: Sequence[Path], *, for_forecast: bool = True) -> "Reading":
        """Reads the files and says on standard error what was understood."""
        from spotcast.app.files import read_files

        reading = read_files(paths, for_forecast=for_forecast, **asdict(self))
        for note in reading.notes:
            say(note)
        return reading


def with_reader(command: Callable[Concatenate[Reader, ...], None]) -> Callable[..., None]:
    """Shows typer the fields of `Reader` in place of the command's first parameter."""
    _, *own = signature(command).parameters.values()
    shared = signature(Reader).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        command(Reader(**{name: given.pop(name) for name in shared}), **given)

    run.__signature__ = Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run


def forecaster_of(model: Path | None) -> "Forecaster":
    """Of --model, or of the bundled models."""
    from spotcast.model.bundle import bundled, open_bundle
    from spotcast.model.forecaster import Forecaster

    return Forecaster([open_bundle(model)] if model else bundled())
