"""`spotcast convert`."""

from pathlib import Path
from typing import Annotated

import typer

from app.commands import options


def convert(
    files: options.Files,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv file, instead of standard output.")
    ] = None,
    market: options.MarketOption = None,
    timezone: options.TimezoneOption = None,
    country: options.CountryOption = None,
    covariates: options.CovariatesOption = None,
    price_column: options.PriceOption = None,
    date_order: options.DateOrderOption = None,
    stamps: options.StampsOption = None,
) -> None:
    """Show how files are read, as CSV: time (UTC, interval start), price and covariates."""
    from app.files.conversion import to_table
    from app.output.saving import check_target, save
    from app.output.tables import table_csv

    if out:
        check_target(out, files, [".csv", ".txt"])
    reading = options.read(
        files,
        for_forecast=False,
        market=market,
        timezone=timezone,
        country=country,
        covariates=covariates,
        price_column=price_column,
        date_order=date_order,
        stamps=stamps,
    )
    table = to_table(reading)
    for notice in table.notices:
        typer.echo(f"warning: {notice.message}", err=True)
    if out:
        save(out, table_csv(table))
    else:
        typer.echo(table_csv(table), nl=False)
