"""The commands that read or write files. Each imports what it runs, so that `--help` loads none of that."""

from collections.abc import Sequence
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spotcast.app.cli.messages import page_with_flags, say, warn, warn_of_fleet
from spotcast.app.dispatch.options import Output
from spotcast.app.fleet import Fleet
from spotcast.app.options import FileOptions, FleetOptions, ForecastOptions, RecordOptions, SeriesOptions
from spotcast.model.data.duration import HOUR
from spotcast.model.durable import write_file
from spotcast.model.errors import InputError, check_suffix
from spotcast.training.options import (
    BacktestOptions,
    FetchOptions,
    JudgeOptions,
    RetrainOptions,
    TrainOptions,
)

if TYPE_CHECKING:
    from spotcast.app.files import Reading
    from spotcast.training.evaluation.scores import Evaluation


_TABLES = [".csv", ".parquet", ".xlsx"]
_DATA = sorted([".json", *_TABLES])
_PICTURES = [".png", ".svg", ".pdf"]
_PAGES = [".html", ".htm"]
_TEXTS = [".csv", ".txt"]
_EXPLANATIONS = [".json", *_PICTURES]

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="Prices and covariates: CSV, Excel, Parquet, JSON or XML, also zipped."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def _out_option(purpose: str, suffixes: Sequence[str]) -> Any:
    return typer.Option(metavar="FILE", help=f"{purpose}: {', '.join(suffixes)}.")


Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", dir_okay=False, help="Also write a page with plots.")
]
Url = Annotated[str | None, typer.Option(metavar="URL", help="The database. By default SPOTCAST_RECORD.")]
Scored = Annotated[Path | None, _out_option("Save every forecast beside its outcome", _TABLES)]


def forecast(
    files: Files,
    asked: ForecastOptions,
    output: Output,
    reader: FileOptions,
    many: FleetOptions,
    keep: RecordOptions,
    json: Json = False,
    out: Annotated[Path | None, _out_option("Also save it", [*_DATA, *_PICTURES])] = None,
) -> None:
    from spotcast.app import tasks
    from spotcast.app.dispatch.answer import Answer
    from spotcast.app.dispatch.formats import fleet_json, render, to_json
    from spotcast.app.dispatch.tables import fleet_table, table_file

    _check_target(out, files, [*_DATA, *_PICTURES])
    if json and output.format == "csv":
        raise InputError("json", "contradicts `format=csv`")
    readings = _read(files, reader, all_series=many.all_series)
    if readings.has_ids:
        _check_target(out, files, _DATA)
    answers = tasks.forecast(readings, asked, output, many, keep)

    def contents(suffix: str) -> bytes:
        if suffix == ".json":
            return fleet_json(answers, render if output.consumer else to_json)
        if suffix in _TABLES:
            return table_file(fleet_table(answers, Answer.table), readings.first.market.timezone, suffix)
        from spotcast.app.output.picture import forecast_figure, rendered

        panel = answers.first.forecast, answers.first.tariff, readings.first.prices
        return rendered(forecast_figure(panel), suffix[1:])

    if out:
        write_file(out, contents(out.suffix.lower()))
    if output.format == "csv":
        typer.echo(contents(".csv"), nl=False)
    elif json or "format" in output.given():
        typer.echo(contents(".json"))
    else:
        from spotcast.app.output.terminal import print_answers

        print_answers(answers)
    warn_of_fleet(answers, lambda answer: answer.forecast.warnings)


def explain(
    files: Files,
    asked: ForecastOptions,
    reader: FileOptions,
    day: Annotated[int, typer.Option(help="The lead day whose attention is shown.")] = 1,
    json: Json = False,
    out: Annotated[Path | None, _out_option("Also save it, pictures with heat maps", _EXPLANATIONS)] = None,
) -> None:
    from spotcast.app import tasks
    from spotcast.app.dispatch.formats import explanation_json
    from spotcast.app.output.terminal import print_explanation

    _check_target(out, files, _EXPLANATIONS)
    result = tasks.explain(_read(files, reader, one_series=True).first, asked, day)
    if out and out.suffix.lower() == ".json":
        write_file(out, explanation_json(result))
    elif out:
        from spotcast.app.output.picture import explanation_picture

        write_file(out, explanation_picture(result, out.suffix.lower()[1:]))
    if json:
        typer.echo(explanation_json(result))
    else:
        print_explanation(result)
    warn(result.forecast.warnings)


def convert(
    files: Files,
    reader: FileOptions,
    series: SeriesOptions,
    out: Annotated[Path | None, _out_option("Save it instead of printing it", _TEXTS)] = None,
) -> None:
    from spotcast.app.dispatch.tables import fleet_table, runs_table, to_csv
    from spotcast.app.files.series import notices_of, to_tables

    _check_target(out, files, _TEXTS)
    converted = _read(files, reader, all_series=series.all_series, needs_prices=False).map(to_tables)
    warn_of_fleet(converted, notices_of)
    contents = to_csv(fleet_table(converted, runs_table))
    if out:
        write_file(out, contents)
    else:
        typer.echo(contents, nl=False)


def fetch(
    market: Annotated[str, typer.Argument(metavar="MARKET", help="A European bidding zone, such as DE-LU.")],
    options: FetchOptions,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file.")],
) -> None:
    from spotcast.app.dispatch.tables import series_table, table_file
    from spotcast.app.live.history import History
    from spotcast.app.settings import read_settings
    from spotcast.app.zones import find_zone

    zone = find_zone(market)
    _check_target(out, [], [".csv", ".parquet"])
    without = [name for name in ("weather", "grid") if not getattr(options, name)]
    history = History(read_settings(), zone, say, without, options.wind_solar)
    table = history.table(options.start, HOUR if options.hourly else None, options.end, for_model=False)
    warn(table.notices)
    write_file(out, table_file(series_table(table), None, out.suffix))
    say(f"Saved {len(table.prices):,} rows of {', '.join(['price', *table.names])} to {out}")


def train(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the bundle; also its name.")],
    options: TrainOptions,
    reader: FileOptions,
) -> None:
    from spotcast.training.prepare import prepare

    reading = _read(files, reader, one_series=True).first
    series = prepare(reading.market, reading.prices, reading.covariates, options, options.until)
    warn(series.warnings)
    from spotcast.training.fitting import market  # `prepare` has found torch

    manifest = market.train([series], out, options).manifest
    typer.echo(f"Wrote {manifest.id} to {out}")
    typer.echo(f"fitted on your prices until {manifest.trained_on[-1].until:%Y-%m-%d %H:%M} UTC")
    for name, value in manifest.scores.items():
        typer.echo(f"{name}: {value:.4g}")


def backtest(
    files: Files,
    options: BacktestOptions,
    reader: FileOptions,
    many: FleetOptions,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="A bundle to score instead of the bundled model.")
    ] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Another forecast, to score on the same steps. May be repeated."),
    ] = None,
    json: Json = False,
    report: Report = None,
    out: Scored = None,
) -> None:
    from spotcast.app import tasks
    from spotcast.app.files import read_forecast

    check_suffix("report", report, _PAGES)
    _check_target(out, [*files, *(against or ())], _TABLES)
    readings = _read(files, reader, all_series=many.all_series)
    rivals = {}
    for name, path in tasks.rivals_by_name(against).items():
        rivals[name] = read_forecast(path, all_series=many.all_series, **reader.given())
        say("\n".join(rivals[name].notes))
    _show(tasks.backtest(readings, rivals, model, options, many), json, report, out)


def score(
    options: JudgeOptions, record: Url = None, json: Json = False, report: Report = None, out: Scored = None
) -> None:
    from spotcast.app import tasks

    check_suffix("report", report, _PAGES)
    _check_target(out, [], _TABLES)
    _show(tasks.score(record, options), json, report, out)


def _show(backtests: "Fleet[Evaluation]", json: bool, report: Path | None, out: Path | None) -> None:
    from spotcast.app import tasks
    from spotcast.app.dispatch.formats import fleet_json
    from spotcast.app.dispatch.tables import backtest_table, fleet_table, table_file
    from spotcast.training.evaluation.report import html_of

    page = tasks.backtest_page(backtests)
    if json:
        typer.echo(fleet_json(backtests, lambda result: result.to_json()))
    else:
        from spotcast.app.output.terminal import print_scores

        print_scores(page)
    warn(page.notes, "note")
    warn_of_fleet(backtests, lambda result: result.warnings)
    if report:
        write_file(report, html_of(page_with_flags(page, backtests)))
        say(f"Wrote {report}")
    if out:
        timezone = backtests.first.forecasts.prices.market.timezone
        write_file(out, table_file(fleet_table(backtests, backtest_table), timezone, out.suffix))
        say(f"Wrote {out}")


def retrain(
    options: RetrainOptions,
    reader: FileOptions,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="All your history. Without files, --market is fetched."),
    ] = None,
    json: Json = False,
) -> None:
    from spotcast.app import tasks
    from spotcast.model.data.markets import find_market
    from spotcast.training.retrain import roll_back

    if options.rollback:
        bundle = roll_back(find_market(reader.market, None, None), options, has_data=bool(files))
        model = bundle.manifest.id
        typer.echo(dumps({"model": model}) if json else f"Rolled {bundle.path} back to {model}")
        return
    if not (files or reader.market):
        raise InputError("FILE", "give files, or a live market such as `market=DE-LU`")
    own = _read(files, reader, one_series=True).first if files else None
    result = tasks.retrain(own, reader.given(), options, say)
    warn(result.warnings)
    typer.echo(dumps(result.to_fields()) if json else result.to_text())


def _read(paths: Sequence[Path], options: FileOptions, **switches: bool) -> "Fleet[Reading]":
    """Says on standard error what was understood."""
    from spotcast.app.files import read_any

    readings = read_any(paths, **switches, **options.given())
    say("\n".join(readings.notes))
    warn(readings.notices)
    return readings


def _check_target(out: Path | None, inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    """Refuses a bad --out before any work is done."""
    if out is None:
        return
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError("out", f"{out} is one of the files being read; choose another name")
    check_suffix("out", out, suffixes)
    if not out.parent.is_dir():
        raise InputError("out", f"there is no folder {out.parent}")
