"""`spotcast convert`."""

from pathlib import Path
from typing import Annotated

import typer

from spotcast.app.cli import options


@options.with_reader
def convert(
    reader: options.Reader,
    files: options.Files,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv file, instead of standard output.")
    ] = None,
) -> None:
    """Show how files are read, as CSV: time (UTC, interval start), price and covariates."""
    from spotcast.app.files.conversion import to_table
    from spotcast.app.output.saving import check_target, save
    from spotcast.app.output.tables import table_csv

    if out:
        check_target(out, files, [".csv", ".txt"])
    reading = reader.read(files, for_forecast=False)
    table = to_table(reading)
    for notice in table.notices:
        typer.echo(f"warning: {notice.message}", err=True)
    if out:
        save(out, table_csv(table))
    else:
        typer.echo(table_csv(table), nl=False)
