"""`train` and `retrain`."""

import os
from collections.abc import Hashable, Sequence
from datetime import time
from pathlib import Path
from typing import Any

from spotcast._frames import Day, Duration, Folder, Markets, options, read_frame, reading
from spotcast._help import with_options
from spotcast._results import Frame, TrainedModel, warn, warn_of_fleet
from spotcast.app import tasks
from spotcast.model.data.markets import find_market
from spotcast.model.errors import InputError, log
from spotcast.training.options import Architecture, LossName, Mask, RetrainOptions, TrainOptions
from spotcast.training.prepare import prepare
from spotcast.training.retrain import roll_back


@with_options(TrainOptions)
def train(
    frame: Frame,
    *,
    out: Folder,
    market: Markets | None = None,
    timezone: str | None = None,
    country: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    until: Day | None = None,
    model: Folder | None = None,
    from_scratch: bool = False,
    arch: Architecture | None = None,
    horizon: Duration | None = None,
    experiment: bool = False,
    loss: LossName = "pinball",
    steps: int | None = None,
    window: int | None = None,
    mask: Mask | None = None,
    period: int | None = None,
    seed: int = 0,
    issued: str | time | None = None,
    real_time: bool | None = None,
    known_ahead: str | Sequence[Hashable] | None = None,
    covariates: str | Sequence[Hashable] | None = None,
    time_column: Hashable | None = None,
    price_column: Hashable | Sequence[Hashable] | None = None,
    id_column: Hashable | None = None,
    clock: str | None = None,
    stamps: str | None = None,
    feed_checks: bool = True,
) -> TrainedModel:
    """Fine-tune the bundled model, or train anew. Many series give one model. It needs the `train` extra.

    It takes at least 30 days of prices, and at best years. An interrupted run resumes. Other prices and
    outturns are not learnt from. `issued`, `real_time` and `known_ahead` say what the scored forecasts knew.

    Parameters
    ----------
    out : path
        Where to write the bundle; also its name. It may replace a bundle, but nothing else.

    The other parameters are those of `forecast`.

    Returns
    -------
    TrainedModel
        With `.path`, `.id` and `.scores` on held-out days. Pass it as `model=`.

    Examples
    --------
    >>> model = spotcast.train(frame, market="DE-LU", out="models/DE-LU")
    >>> spotcast.forecast(frame, market="DE-LU", model=model)
    """
    model = model and Path(model).expanduser()
    chosen = options(TrainOptions, given := locals())
    readings = read_frame(frame, **reading(given))
    series = readings.map(lambda one: prepare(one.market, one.prices, one.covariates, chosen, chosen.until))
    warn_of_fleet(series, lambda one: one.warnings)
    from spotcast.training.fitting import market as fitting  # `prepare` has found torch

    bundle = fitting.train(list(series.done.values()), Path(out).expanduser(), chosen)
    return TrainedModel(bundle.path, bundle.manifest.id, bundle.manifest.scores)


@with_options(RetrainOptions)
def retrain(
    frame: Frame | None = None,
    *,
    market: str | None = None,
    timezone: str | None = None,
    country: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    models: Folder | None = None,
    name: str | None = None,
    rollback: bool = False,
    dry_run: bool = False,
    hourly: bool = False,
    start: Day | None = None,
    half_life: int = 90,
    seed: int = 0,
    issued: str | time | None = None,
    real_time: bool | None = None,
    known_ahead: str | Sequence[Hashable] | None = None,
    covariates: str | Sequence[Hashable] | None = None,
    time_column: Hashable | None = None,
    price_column: Hashable | None = None,
    id_column: Hashable | None = None,
    clock: str | None = None,
    stamps: str | None = None,
    feed_checks: bool = True,
) -> dict[str, Any]:
    """Update a market's model on the newest data, and promote it only if it is better.

    It needs the `train` extra, except to roll back.

    Parameters
    ----------
    frame : DataFrame or Series
        All the history that you have. Without it, the live `market` is fetched.
    models : path
        The folder that the service is given. By default SPOTCAST_MODELS, or "models".

    The other parameters are those of `forecast`.

    Returns
    -------
    dict
        As `spotcast retrain --json` prints it: `promoted`, `reason`, `model`, `previous`, `days`,
        `incumbent`, `candidate` and `drift`. After a rollback, only `model`.

    Examples
    --------
    >>> spotcast.retrain(frame, market="DE-LU", models="models")["promoted"]
    """
    models = Path(models or os.environ.get("SPOTCAST_MODELS") or "models").expanduser()
    chosen = options(RetrainOptions, given := locals())
    reader = reading(given)
    if rollback:
        bundle = roll_back(find_market(market, None, None), chosen, has_data=frame is not None)
        return {"model": bundle.manifest.id}
    if frame is None and market is None:
        raise InputError("frame", 'give a frame, or a live market such as `market="DE-LU"`')
    own = None if frame is None else read_frame(frame, **reader).only("retrain", "frame")
    result = tasks.retrain(own, reader, chosen, log.info)
    warn(result.warnings)
    return result.to_fields()
