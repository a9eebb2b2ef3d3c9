"""`spotcast backtest`: how a model would have done on past days."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spotcast.app.cli import options
from spotcast.app.cli.threads import use_one_blas_thread

if TYPE_CHECKING:
    from spotcast.training.backtest import Backtest

_DATE = ["%Y-%m-%d"]


@options.with_reader
def backtest(
    reader: options.Reader,
    files: options.Files,
    first: Annotated[
        datetime,
        typer.Option("--from", formats=_DATE, metavar="DATE", help="The first local day to forecast."),
    ],
    last: Annotated[
        datetime | None,
        typer.Option(
            "--to", formats=_DATE, metavar="DATE", help="The last, included. Default: the last with prices."
        ),
    ] = None,
    model: options.ModelOption = None,
    horizon: Annotated[
        str,
        typer.Option(help="Steps to forecast from each midnight, or a duration whose days have 24 hours."),
    ] = "P1D",
    history: Annotated[
        int | None, typer.Option(help="Steps of history to use. Default: all that the model reads.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    page: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE.html", dir_okay=False, help="Also write a page with plots."),
    ] = None,
) -> None:
    """Replay past days from each local midnight and score the forecasts."""
    use_one_blas_thread()

    from spotcast.model.errors import InputError
    from spotcast.training.backtest import Settings, run
    from spotcast.training.evaluation import report

    # `--report prices.csv`, with the page's name forgotten, must not overwrite the prices.
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InputError("--report", f"expected a name that ends in .html, found {page}")
    reading = reader.read(files)
    forecaster = options.forecaster_of(model)
    settings = Settings(first.date(), last.date() if last else None, horizon, history)
    result = run(forecaster, reading.market, reading.prices, reading.covariates, settings)

    if as_json:
        typer.echo(report.to_json(result))
    else:
        _print(result)
    for label, notices in (("note", result.notes), ("warning", result.warnings)):
        for notice in notices:
            typer.echo(f"{label}: {notice.message}", err=True)
    if page:
        html = report.to_html(result)
        try:
            page.parent.mkdir(parents=True, exist_ok=True)
            page.write_text(html, encoding="utf-8")
        except OSError as error:
            raise InputError("--report", f"cannot write {page}: {error.strerror}") from error
        typer.echo(f"Wrote {page}", err=True)


def _print(result: "Backtest") -> None:
    from rich.console import Console
    from rich.table import Table

    from spotcast.training.evaluation import report

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(report.title(result), style="bold")
    console.print(report.setting(result))
    for section in report.sections(result):
        table = Table(*section.header, show_header=bool(section.header), box=None, header_style="dim")
        for row in section.rows:
            table.add_row(*row)
        for column in table.columns[1:]:
            column.justify = "right"
        console.print(f"\n{section.title}", style="bold")
        console.print(table)
