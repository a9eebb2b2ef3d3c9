"""`spotcast backtest`: how a model would have done on past days."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spotcast.app.cli import options
from spotcast.app.cli.messages import report_failures, say, warn
from spotcast.app.cli.threads import use_one_blas_thread

if TYPE_CHECKING:
    from spotcast.app.fleet import FleetResult
    from spotcast.training.backtest import Backtest
    from spotcast.training.evaluation.report import Page

_DATE = ["%Y-%m-%d"]


@options.with_reader
def backtest(
    reader: options.Reader,
    files: options.Files,
    start: Annotated[
        datetime,
        typer.Option("--from", formats=_DATE, metavar="DATE", help="The first local day to forecast."),
    ],
    end: Annotated[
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
    feed_checks: options.FeedChecksOption = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", dir_okay=False, help="Also write a page with plots.")
    ] = None,
    all_series: options.AllSeriesOption = False,
    jobs: options.JobsOption = None,
    cluster: options.ClusterOption = None,
) -> None:
    """Replay past days from each local midnight and score the forecasts."""
    use_one_blas_thread()
    from spotcast.app.files import Reading
    from spotcast.app.fleet import on_cluster, run_each
    from spotcast.app.tasks import BacktestTask, ChosenModel
    from spotcast.training.backtest import BacktestOptions
    from spotcast.training.evaluation.report import check_page_name, save_page

    if report:
        check_page_name(report)
    chosen = BacktestOptions.of(
        start=start, end=end, horizon=horizon, history=history, feed_checks=feed_checks
    )
    task = BacktestTask(ChosenModel.at(model), chosen)

    reading = reader.read_any(files, all_series)
    if isinstance(reading, Reading):
        page = _show(task(reading), as_json)
    else:
        with on_cluster(cluster):
            page = _show_fleet(run_each(task, reading.series, "backtesting", jobs=jobs), as_json)
    if report:
        save_page(page, report)
        say(f"Wrote {report}")


def _show(result: "Backtest", as_json: bool) -> "Page":
    from spotcast.training.evaluation.report import page_of, to_json

    page = page_of(result)
    _print(page, to_json(result) if as_json else None)
    return page


def _show_fleet(fleet: "FleetResult[str, Backtest]", as_json: bool) -> "Page":
    from spotcast.app.output.tables import fleet_json
    from spotcast.app.tasks import fleet_page
    from spotcast.training.evaluation.report import to_json

    page = fleet_page(fleet)
    _print(page, fleet_json(fleet, to_json) if as_json else None)
    report_failures(fleet)
    return page


def _print(page: "Page", json: bytes | None) -> None:
    if json:
        typer.echo(json)
    else:
        _print_tables(page)
    warn(page.notes, "note")
    warn(page.warnings)


def _print_tables(page: "Page") -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(page.title, style="bold")
    console.print(page.setting)
    for section in page.sections:
        table = Table(*section.header, show_header=bool(section.header), box=None, header_style="dim")
        for row in section.rows:
            table.add_row(*row)
        for column in table.columns[1:]:
            column.justify = "right"
        console.print(f"\n{section.title}", style="bold")
        console.print(table)
