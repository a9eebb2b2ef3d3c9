"""`backtest` and `score`."""

import os
from collections.abc import Hashable, Mapping, Sequence
from datetime import time
from pathlib import Path
from typing import Any, TypeAlias

from spotcast._frames import Day, Duration, Folder, Markets, options, read_against, read_frame, reading
from spotcast._help import with_options
from spotcast._results import BacktestResult, Frame, warn_of_fleet
from spotcast.app import tasks
from spotcast.app.files import Reading, read_forecast
from spotcast.app.fleet import Fleet
from spotcast.app.options import FleetOptions
from spotcast.model.data.markets import Market
from spotcast.model.errors import InputError
from spotcast.training.options import BacktestOptions, JudgeOptions

Rival: TypeAlias = Frame | Folder


@with_options(BacktestOptions)
def backtest(
    frame: Frame,
    *,
    start: Day,
    end: Day | None = None,
    market: Markets | None = None,
    timezone: str | None = None,
    country: str | None = None,
    floor: float | None = None,
    cap: float | None = None,
    every: Duration | None = None,
    horizon: Duration = "P1D",
    step: int | None = None,
    history: int | None = None,
    issued: str | time | None = None,
    real_time: bool | None = None,
    known_ahead: str | Sequence[Hashable] | None = None,
    against: Rival | Sequence[Rival] | Mapping[str, Rival] | None = None,
    spike: float | None = None,
    peak: str | None = None,
    battery: tuple[float, float] = (1, 2),
    efficiency: float = 0.9,
    cycles: float | None = None,
    wear: float = 0,
    price_unit: str | None = None,
    model: Folder | None = None,
    covariates: str | Sequence[Hashable] | None = None,
    time_column: Hashable | None = None,
    price_column: Hashable | Sequence[Hashable] | None = None,
    id_column: Hashable | None = None,
    clock: str | None = None,
    stamps: str | None = None,
    feed_checks: bool = True,
    jobs: int | None = None,
    progress: bool = True,
) -> BacktestResult:
    """Forecast past days from what a bidder knew, and score the forecasts.

    A covariate is used only if its kind is known in time, its forecast runs are dated by an `issued_at`
    column, or `known_ahead` names it. The score with the others is given apart. `real_time` is needed
    where the market has both kinds of price, and the column's name does not say which these are.

    Parameters
    ----------
    against : DataFrame, Series or path
        Another forecast, to score on the same steps. It may have `id` and `issued_at`. Give several as a
        list, or as a dict by name.
    price_unit : str
        Such as "EUR/MWh". By default the frame's `attrs["unit"]`, or the preset's currency per MWh.

    The other parameters are those of `forecast`.

    Returns
    -------
    BacktestResult
        With `.scores`, the frames `.summary` and `.forecasts`, and `.report(path)`. With `every`, the
        scores have `by_lead`.

    Examples
    --------
    >>> result = spotcast.backtest(frame, market="DE-LU", start="2025-01-01")
    >>> result.scores["mae"]
    """
    price_unit = price_unit or getattr(frame, "attrs", {}).get("unit")
    given = locals()
    chosen, many = options(BacktestOptions, given), options(FleetOptions, given)
    readings = read_frame(frame, **(reader := reading(given)))
    named = tasks.rivals_by_name(against)
    rivals = {name: _read_rival(of, readings.first.market, reader) for name, of in named.items()}
    backtests = tasks.backtest(readings, rivals, None if model is None else os.fspath(model), chosen, many)
    warn_of_fleet(backtests, lambda result: result.warnings)
    return BacktestResult(backtests)


def score(record: str | None = None, **keywords: Any) -> BacktestResult:
    """Score the forecasts in a `record`, such as "sqlite:///record.db", as they were issued.

    The `keywords` are the options of `spotcast score`: `id`, `start`, `end`, `hindsight` and the others.
    """
    if unknown := keywords.keys() - JudgeOptions.model_fields.keys():
        raise TypeError(f"score() got an unexpected keyword argument {min(unknown)!r}")
    scored = tasks.score(record, options(JudgeOptions, keywords))
    warn_of_fleet(scored, lambda result: result.warnings)
    return BacktestResult(scored)


def _read_rival(against: Rival, market: Market, given: Mapping[str, Any]) -> Fleet[Reading]:
    """`given` are the keywords that the prices were read with."""
    where: dict[str, Any] = {"market": market.name, "timezone": market.timezone, "country": market.country}
    if not isinstance(against, str | os.PathLike):
        return read_against(against, given if given["market"] else {**given, **where})
    if isinstance(given["market"], Mapping):
        raise InputError("against", "with a market for each id, give a frame; `spotcast.read` makes one")
    return read_forecast(Path(against).expanduser(), **where, clock=given["clock"], stamps=given["stamps"])
