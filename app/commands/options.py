"""The options of every command that reads files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.files import Reading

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
ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="DIR", help="A bundle from `spotcast train`, instead of the bundled model."
    ),
]


def read(paths: Sequence[Path], *, for_forecast: bool = True, **options: str | None) -> "Reading":
    """Reads the files and says on standard error what was understood."""
    from app.files import read_files

    reading = read_files(paths, for_forecast=for_forecast, **options)
    for note in reading.notes:
        typer.echo(note, err=True)
    return reading
