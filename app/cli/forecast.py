"""`spotcast forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spotcast.app.cli import options

if TYPE_CHECKING:
    from spotcast.model.forecaster import Forecaster
    from spotcast.model.query import Forecast, Query

_SUFFIXES = [".csv", ".json", ".png", ".svg", ".pdf"]

HorizonOption = Annotated[str, typer.Option(help="Steps, or a duration such as P1D or PT36H.")]
OriginOption = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Where to start, such as 2025-03-29 or 2025-03-29T13:00, on the market's clock unless it "
        "has an offset. By default, after the last price.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the API's response.")]


@options.with_reader
def forecast(
    reader: options.Reader,
    files: options.Files,
    horizon: HorizonOption = "24",
    origin: OriginOption = None,
    model: options.ModelOption = None,
    json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"Also save it: {', '.join(_SUFFIXES)}.")
    ] = None,
) -> None:
    """Forecast from files, with no server."""
    from spotcast.app.output.saving import check_target, save

    if out:
        check_target(out, files, _SUFFIXES)
    forecaster, query = load(reader, files, horizon, origin, model)
    result = forecaster.forecast(query)
    if out:
        save(out, _render(result, out.suffix.lower()[1:]))
    if json:
        typer.echo(_render(result, "json"))
    else:
        from spotcast.app.output.terminal import print_forecast

        print_forecast(result)
    warn(result)


def load(
    reader: options.Reader, files: list[Path], horizon: str, origin: str | None, model: Path | None
) -> tuple["Forecaster", "Query"]:
    from spotcast.model.data.iso_times import parse_time
    from spotcast.model.query import Query

    reading = reader.read(files)
    start = None if origin is None else parse_time(origin, reading.market.timezone, "--origin")
    query = Query(reading.market, reading.prices, reading.covariates, horizon, start, unit=reading.unit)
    return options.forecaster_of(model), query


def warn(result: "Forecast") -> None:
    for warning in result.warnings:
        typer.echo(f"warning: {warning.message}", err=True)


def _render(result: "Forecast", kind: str) -> bytes:
    if kind == "json":
        import orjson

        from spotcast.app.dispatch.formats import to_fields

        return orjson.dumps(to_fields(result))
    if kind == "csv":
        from spotcast.app.output.tables import forecast_csv

        return forecast_csv(result)
    from spotcast.app.output.picture import forecast_picture

    return forecast_picture(result, kind)
