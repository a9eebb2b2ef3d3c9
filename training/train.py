"""Fitting a model to one market: fine-tuning a bundle, or training anew."""

import hashlib
import shutil
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch

from model import networks
from model.bundle import Bundle, Source
from model.errors import InputError
from model.forecaster import Forecaster
from model.series import DAY, HOUR, Ints
from model.table import Table
from training.export import check_target, export
from training.fit import Plan, fit
from training.loss import Loss
from training.metrics import errors, outcomes, weekly_naive
from training.windows import Draw, Variety, before, draw, midnights, plain

MIN_DAYS = 28
_HELD_OUT = 0.15  # of the days, for validation; in an experiment, as many again for the test
_VARIETY = Variety(
    any_hour=0.15, later_day=0.12, short_history=0.08, fewer_covariates=0.12, unnamed=0, gaps=0.04
)
_FINE_TUNE = Plan(steps=1200, rate=1e-3, uses=8)
_FROM_SCRATCH = Plan(steps=1200, rate=3e-3, uses=8)
_UPDATE = Plan(steps=12, rate=2e-4, uses=8, checks=1)


@dataclass(frozen=True)
class Options:
    architecture: str = networks.DEFAULT
    loss: Loss = "pinball"
    seed: int = 0
    steps: int | None = None
    experiment: bool = False  # split 70/15/15, and never fit the last 30%
    window: int | None = None  # hours that attention reaches over history


def train(table: Table, base: Bundle | None, out: Path, options: Options) -> Bundle:
    """Stops early on the later days, then fits those too unless this is an experiment.

    Run again with the same data and options, an interrupted training resumes from its last checkpoint.
    """
    check_target(out)
    days = midnights(table)
    if len(days) < MIN_DAYS:
        raise InputError(
            "prices", f"expected at least {MIN_DAYS + 2} days to train on, found {len(days) + 2}"
        )
    torch.manual_seed(options.seed)
    network = (
        networks.load(base)
        if base
        else networks.build(options.architecture, {"per_hour": HOUR // table.step})
    )
    if options.window:
        network.config = replace(network.config, window=options.window)
    plan = _FINE_TUNE if base else _FROM_SCRATCH
    # A few months cannot feed as many steps as years do.
    plan = replace(
        plan, steps=options.steps or min(plan.steps, 100 + len(days)), loss=options.loss, seed=options.seed
    )

    held = round(_HELD_OUT * len(days))
    test_from = len(days) - held if options.experiment else len(days)
    fitted_days, validation_days = days[: test_from - held], days[test_from - held : test_from]
    seen = before(table, int(days[test_from])) if options.experiment else table
    validation = plain(seen, validation_days)
    work = out.resolve().with_name(f".{out.resolve().name}.checkpoints")
    run = _fingerprint(table, base, options)
    early = before(table, int(validation_days[0]))
    fitted = fit(
        network, _recent(early, fitted_days, 730), plan, validation, work / f"{run}-early.safetensors"
    )
    if not options.experiment:
        newest = replace(plan, steps=max(fitted.step // 2, 20), rate=plan.rate / 2, seed=plan.seed + 1)
        fit(network, _recent(table, days, 365), newest, (), work / f"{run}-newest.safetensors", "newest days")

    scores = fitted.scores
    sources = [*(base.manifest.trained_on if base else []), source_of(seen)]
    bundle = export(network, out, out.resolve().name, sources, scores)
    if options.experiment:
        bundle = export(
            network, out, out.resolve().name, sources, scores | _test(bundle, table, days[test_from:])
        )
    shutil.rmtree(work, ignore_errors=True)
    return bundle


def update(network: networks.Network, table: Table, seed: int) -> None:
    """A few warm-started steps, weighted to the last months: the weekly update."""
    fit(network, _recent(table, midnights(table), 90), replace(_UPDATE, seed=seed), title=None)


def source_of(table: Table) -> Source:
    first, last = table.start + table.step * np.flatnonzero(np.isfinite(table.prices))[[0, -1]]
    start, until = (datetime.fromtimestamp(int(time), UTC) for time in (first, last + table.step))
    return Source(market=table.market.name or table.market.timezone, start=start, until=until)


def _recent(table: Table, days: Ints, half_life: float) -> Draw:
    """Days are drawn less often as they age."""
    chances = np.exp2((days - days[-1]) / DAY / half_life)
    chances /= chances.sum()
    return lambda rng: draw(table, int(rng.choice(days, p=chances)), _VARIETY, rng)


def _test(bundle: Bundle, table: Table, days: Ints) -> dict[str, float]:
    horizon = DAY // table.step
    forecast = Forecaster([bundle]).replay(table, days, horizon)
    made = np.isfinite(forecast).all(axis=(1, 2))
    days, forecast = days[made], forecast[made]
    found = errors(outcomes(table, days, horizon), forecast, weekly_naive(table, days, horizon))
    scores = {"test_mae": found.mae, "test_coverage": found.coverage["80"]}
    return {name: value for name, value in scores.items() if value is not None}


def _fingerprint(table: Table, base: Bundle | None, options: Options) -> str:
    """A checkpoint serves only the run that wrote it."""
    settings = repr((table.market, table.start, table.step, table.names, base and base.manifest.id, options))
    return hashlib.sha256(
        settings.encode() + table.prices.tobytes() + table.covariates.tobytes()
    ).hexdigest()[:16]
