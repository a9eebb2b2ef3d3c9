"""`spotcast explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spotcast.app.cli import options
from spotcast.app.cli.messages import warn
from spotcast.app.cli.saving import check_target

if TYPE_CHECKING:
    from spotcast.model.explanation import Explanation

_SUFFIXES = [".json", ".png", ".svg", ".pdf"]


@options.with_reader
def explain(
    reader: options.Reader,
    files: options.Files,
    horizon: options.HorizonOption = "24",
    origin: options.OriginOption = None,
    model: options.ModelOption = None,
    feed_checks: options.FeedChecksOption = True,
    day: Annotated[int, typer.Option(help="The lead day whose attention is shown.")] = 1,
    json: options.JsonOption = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"Also save it, pictures with heat maps: {', '.join(_SUFFIXES)}."),
    ] = None,
) -> None:
    """Show each covariate's effect on a forecast, and what the network looked at."""
    from spotcast.app.tasks import ChosenModel, ForecastTask
    from spotcast.training.store.durable import write_file

    if out:
        check_target(out, files, _SUFFIXES)
    result = ForecastTask(ChosenModel.at(model), horizon, origin, feed_checks).explain(
        reader.read(files), day
    )
    if out:
        write_file(out, _render(result, out.suffix.lower()[1:]))
    if json:
        typer.echo(_render(result, "json"))
    else:
        from spotcast.app.output.explanation_terminal import print_explanation

        print_explanation(result)
    warn(result.forecast.warnings)


def _render(result: "Explanation", kind: str) -> bytes:
    if kind == "json":
        from spotcast.app.dispatch.explanation import explanation_json

        return explanation_json(result)
    from spotcast.app.output.explanation_picture import explanation_picture

    return explanation_picture(result, kind)
