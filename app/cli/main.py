"""The `spotcast` program."""

import sys

import typer

from spotcast.app.cli import backtest, convert, explain, fetch, forecast, retrain, serve, train
from spotcast.app.cli.messages import Command, as_flags
from spotcast.model.errors import SpotcastError

cli = typer.Typer(help="Electricity-price forecasts.", no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    serve.serve,
    forecast.forecast,
    explain.explain,
    convert.convert,
    fetch.fetch,
    train.train,
    backtest.backtest,
    retrain.retrain,
):
    cli.command(cls=Command)(command)


def main() -> None:
    try:
        cli()
    except SpotcastError as error:
        sys.exit(f"error: {as_flags(str(error))}")
