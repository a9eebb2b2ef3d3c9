"""`spotcast train`: a model of one's own market."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from spotcast.app.cli import options
from spotcast.app.cli.extras import require_train_extra
from spotcast.app.cli.threads import use_one_blas_thread

# Named here so that --help needs no torch.
Architecture = Literal["price-transformer", "encoder-decoder", "autoformer"]
Mask = Literal["causal", "window", "periodic", "full"]
_FURTHEST = 30 * 24 * 3600  # seconds


@options.with_reader
def train(
    reader: options.Reader,
    files: options.Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the bundle; also its name.")],
    until: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Use only data before this local day."),
    ] = None,
    model: options.ModelOption = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from random weights instead of fine-tuning.")
    ] = False,
    arch: Annotated[
        Architecture | None,
        typer.Option(help="The network. Default: the bundled model's. Another is trained from scratch."),
    ] = None,
    horizon: Annotated[
        str | None, typer.Option(help="How far it should reach, if over a week: steps, or up to P30D.")
    ] = None,
    experiment: Annotated[
        bool,
        typer.Option("--experiment", help="Split 70/15/15 by time and score the last 15%. Not for serving."),
    ] = False,
    loss: Annotated[Literal["pinball", "huber"], typer.Option(help="For the point forecast.")] = "pinball",
    steps: Annotated[int | None, typer.Option(min=1, help="At most. Default: by the amount of data.")] = None,
    window: Annotated[
        int | None, typer.Option(min=1, max=672, help="Hours that windowed attention reaches each way.")
    ] = None,
    mask: Annotated[Mask | None, typer.Option(help="The encoder-decoder's self-attention.")] = None,
    period: Annotated[int | None, typer.Option(min=1, max=672, help="Hours; of the periodic mask.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same model.")] = 0,
) -> None:
    """Fine-tune the bundled model on your data, or train anew. An interrupted run resumes."""
    use_one_blas_thread()  # torch follows: a second thread gains little, and stalls on a busy machine
    from spotcast.model.data.align import align, read_prices
    from spotcast.model.data.series import DAY
    from spotcast.model.data.time import midnights
    from spotcast.model.errors import InputError
    from spotcast.model.query import horizon_steps

    require_train_extra()
    if model and from_scratch:
        raise InputError("--from-scratch", "cannot be used with --model, which names weights to start from")
    reading = reader.read(files)

    from spotcast.model.networks import DEFAULT
    from spotcast.training.fitting.examples import before
    from spotcast.training.fitting.market import Options
    from spotcast.training.fitting.market import train as run

    end = int(midnights(reading.market.timezone, until.date(), until.date())[0]) if until else None
    prices = read_prices(reading.market, reading.prices, end)
    step, answered = prices.model_step, prices.answer_step
    reach = horizon_steps(horizon, answered, _FURTHEST // answered) * answered if horizon else None
    days = reach and reach // DAY + 1  # with room for a clock change or a bridged origin
    table = align(reading.market, reading.prices, reading.covariates, step)
    base = None if from_scratch else options.forecaster_of(model).bundle_for(step)
    if base and arch and arch != base.manifest.architecture:
        if model:
            raise InputError(
                "--arch", f"expected {base.manifest.architecture}, which {model} holds; found {arch}"
            )
        base = None
    given = {"window": window, "mask": mask, "period": period}
    settings = {name: value for name, value in given.items() if value is not None}
    chosen = Options(arch or DEFAULT, loss, seed, steps, experiment, days, settings)
    manifest = run(table if end is None else before(table, end), base, out, chosen).manifest
    typer.echo(f"Wrote {manifest.id} to {out}")
    typer.echo(f"fitted on your prices until {manifest.trained_on[-1].until:%Y-%m-%d %H:%M} UTC")
    for name, value in manifest.scores.items():
        typer.echo(f"{name}: {value:.4g}")
