"""Fitting a model to one series or several: fine-tuning a bundle, or training anew."""

import hashlib
import shutil
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
import torch

from spotcast.model import networks
from spotcast.model.availability import replay
from spotcast.model.bundle import Bundle, Registry, Source, bundled, open_bundle
from spotcast.model.data.series import DAY, HOUR, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.distribution import NETWORK_QUANTILES
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from spotcast.model.networks import Network
from spotcast.model.query import horizon_steps
from spotcast.training.evaluation.metrics import errors, outcomes
from spotcast.training.fitting.examples import LEAD_DAYS, Draw, Example, Variety, before, draw
from spotcast.training.fitting.fit import FitPlan, collate, evaluate, fit
from spotcast.training.fitting.market_correction import MOST_DAYS, DayExamples, day_examples, fit_correction
from spotcast.training.options import TrainOptions
from spotcast.training.prepare import Prepared
from spotcast.training.store.export import export, graph_sizes, to_bundle, trial
from spotcast.training.store.versions import check_target

MIN_DAYS = 28
HELD_OUT = 0.15  # of the days, for validation; in an experiment, as many again for the test
FINE_TUNE = FitPlan(steps=400, rate=3e-4, uses=8, checks=8)
FROM_SCRATCH = FitPlan(steps=800, rate=2e-3, uses=8)
_UPDATE = FitPlan(steps=3, rate=5e-5, checks=1)
_VARIETY = Variety(
    any_hour=0.2, later_day=0.15, short_history=0.1, fewer_covariates=0.15, unnamed=0.05, gaps=0.04
)
# Random weights have met no short history or later day, and would give those bands that are too narrow.
_WIDER = replace(_VARIETY, later_day=0.25, short_history=0.3, fewer_covariates=0.25, gaps=0.08)
_FURTHEST = 30 * DAY


def train(series: Sequence[Prepared], out: Path, options: TrainOptions) -> Bundle:
    """Fits one model to all the `series`, and writes its bundle to `out`.

    It stops early on the later days, then fits those too unless this is an experiment. Run again with the
    same data and options, an interrupted training resumes from its last checkpoint.
    """
    if len({one.table.step for one in series}) > 1:
        raise InputError("prices", "some series are hourly and some finer; train a model for each kind")
    base, step = _base(series[0].table.step, options), series[0].known.step
    lead_days = max(_reach(base), LEAD_DAYS)
    if options.horizon is not None:  # with room for a clock change or a bridged origin
        lead_days = max(horizon_steps(options.horizon, step, _FURTHEST // step) * step // DAY + 1, LEAD_DAYS)
    check_target(out)
    if (most := max(len(one.days) for one in series)) < MIN_DAYS:
        raise InputError("prices", f"expected at least {MIN_DAYS + 2} days to train on, found {most + 2}")
    held = round(HELD_OUT * sum(len(one.days) for one in series))
    seen, test = _split(series, held) if options.experiment else ([s for s in series if len(s.days)], [])
    work = out.resolve().with_name(f".{out.resolve().name}.checkpoints")
    network, scores = _fit(seen, held, lead_days, base, options, work / _fingerprint(series, base, options))

    if options.experiment:
        scores |= _scores("test", network, test)
    own = {repr(source): source for source in (source_of(one.table) for one in seen)}
    sources = [*(base.manifest.trained_on if base else []), *own.values()]
    bundle = export(to_bundle(network, out.resolve().name, sources, scores, graph_sizes(lead_days)), out)
    shutil.rmtree(work, ignore_errors=True)
    return bundle


def update(
    network: Network,
    days: Sequence[DayExamples],
    covariates: Sequence[str],
    seed: int = 0,
    half_life: float = 90,
) -> None:
    """The weekly update: a few warm-started steps, weighted to the last months, and the correction anew.

    `days` are the `day_examples` of all the market's midnights, in order.
    """
    network.remove_correction()
    chances = _chances(np.arange(len(days)), half_life)
    plan = replace(_UPDATE, seed=seed)
    fit(network, lambda rng: days[rng.choice(len(days), p=chances)][0], plan, title=None)
    fit_correction(network, days, covariates)


def _base(step: int, options: TrainOptions) -> Bundle | None:
    """The bundle to start from. Another architecture than the bundled model's starts from scratch."""
    if options.from_scratch:
        if options.model:
            raise InputError("from_scratch", "cannot be used with `model`, which names weights to start from")
        return None
    base = Registry(tuple([open_bundle(options.model)] if options.model else bundled())).bundle_for(step)
    if options.arch in (None, own := base.manifest.architecture):
        return base
    if options.model:
        raise InputError("arch", f"expected {own}, which {options.model} holds; found {options.arch}")
    return None


def _reach(base: Bundle | None) -> int:
    """In lead days."""
    return base.manifest.horizon * base.manifest.step // DAY if base else 0


def _split(series: Sequence[Prepared], held: int) -> tuple[list[Prepared], list[Prepared]]:
    """Before the last `held` days, and those. One time divides all series, since prices move together."""
    cut = int(np.sort(np.concatenate([one.days for one in series]))[-held])
    earlier = [Prepared(before(table, cut), known, days[days < cut]) for table, known, days in series]
    later = [Prepared(table, known, days[days >= cut]) for table, known, days in series]
    return [one for one in earlier if len(one.days)], [one for one in later if len(one.days)]


def _sample(series: Sequence[Prepared]) -> list[tuple[Table, int]]:
    """In order of time: one series' latest MOST_DAYS, or as many of several series'."""
    days = [(one.table, day) for one in series for day in one.days[-MOST_DAYS:].tolist()]
    chosen = np.random.default_rng(0).permutation(len(days))[:MOST_DAYS]
    return sorted((days[at] for at in chosen), key=lambda pair: pair[1])


def _pooled(series: Sequence[Prepared], half_life: float, variety: Variety) -> Draw:
    sources = [recent(one.table, one.days, half_life, variety) for one in series]
    return lambda rng: sources[rng.integers(len(sources))](rng)


def _fit(
    series: Sequence[Prepared],
    held: int,
    lead_days: int,
    base: Bundle | None,
    options: TrainOptions,
    checkpoints: Path,
) -> tuple[Network, dict[str, float]]:
    """The last `held` days decide when to stop, and whether the steps and the correction help at all."""
    torch.manual_seed(options.seed)
    settings = options.model_dump(include={"window", "mask", "period"}, exclude_none=True)
    anew = settings | {"per_hour": HOUR // series[0].table.step}
    start = networks.load(base, settings) if base else networks.build(options.arch or networks.DEFAULT, anew)
    start.remove_correction()
    factor, start.config = start.config.widening, replace(start.config, widening=1.0)
    plan = FINE_TUNE if base else FROM_SCRATCH
    # A few months cannot feed as many steps as years do.
    steps = options.steps or min(plan.steps, 100 + sum(len(one.days) for one in series))
    plan = replace(plan, steps=steps, loss=options.loss, seed=options.seed)

    early, late = _split(series, held)
    names = list(dict.fromkeys(name for one in series for name in one.table.names))
    earlier, held_out = (
        [found for day in _sample(part) if (found := day_examples(*day))] for part in (early, late)
    )
    later = [day[0] for day in held_out]
    if not earlier or not later:
        cause = "nothing to learn from or to validate on: they are constant, or mostly missing"
        raise InputError("prices", cause)
    variety = _VARIETY if base else _WIDER
    if lead_days > LEAD_DAYS:
        if max(len(one.days) for one in late) < lead_days:
            cause = f"{lead_days} lead days need at least {ceil(lead_days / HELD_OUT) + 2} days of prices"
            raise InputError("horizon", f"{cause}, to validate the last. Give a shorter one, such as P7D")
        variety = replace(variety, far_day=0.25, lead_days=lead_days)
    stepped, source = deepcopy(start), _pooled(early, 730, variety)
    validation = later
    if _reach(base) < lead_days:  # it has more to learn than the next day, and must not stop before
        rng = np.random.default_rng(plan.seed)
        validation = [*later, *filter(None, (draw(*day, variety, rng) for day in _sample(late)))]
    fitted = fit(stepped, source, plan, validation, checkpoints / "early.pt")
    candidates = []
    for network, taken in ((stepped, fitted.step), (start, 0))[: 2 if _reach(base) >= lead_days else 1]:
        corrected = deepcopy(network)
        fit_correction(corrected, earlier, names)
        candidates += [(network, taken, False), (corrected, taken, True)]
    losses = [evaluate(network, later, plan.loss) for network, _, _ in candidates]
    network, taken, is_corrected = candidates[np.argmin(losses)]
    if _reach(base) < lead_days:
        factor = widening(network, [(one.table, one.days) for one in late], variety, ceil(400 / len(late)))
    scores = _scores("validation", network, late)

    if not options.experiment:
        network.remove_correction()
        newest = replace(plan, steps=max(taken // 2, 10), rate=plan.rate / 3, seed=plan.seed + 1)
        source = _pooled(series, 365, variety)
        fit(network, source, newest, (), checkpoints / "newest.pt", "newest days")
        if is_corrected:
            fit_correction(network, [*earlier, *held_out], names)
    network.config = replace(network.config, widening=factor)
    return network, scores


@torch.no_grad()
def widening(network: Network, series: Sequence[tuple[Table, Ints]], variety: Variety, count: int) -> float:
    """The factor, from 1 to 2, at which the 10-90% band holds 80% of the prices after the first lead day.

    A network's data has few independent weeks, so it grows too sure of them. Each series has `count` draws.
    """
    examples, variety = list[Example](), replace(variety, later_day=1)
    for table, days in series:
        rng = np.random.default_rng(0)
        examples += filter(None, (draw(table, int(day), variety, rng) for day in rng.choice(days, count)))
    if not examples:
        return 1.0
    inputs, outcome = collate(examples)
    forecast = network(**inputs)
    low, median, high = (forecast[..., NETWORK_QUANTILES.index(level)] for level in (0.1, 0.5, 0.9))
    miss = outcome.prices - median
    needed = torch.maximum(miss / (high - median), miss / (low - median)).nanquantile(0.8)
    return round(float(needed.clamp(1, 2)), 2)


def source_of(table: Table) -> Source:
    market, priced = table.market, table.priced_times
    start, until = (datetime.fromtimestamp(int(time), UTC) for time in (priced[0], priced[-1] + table.step))
    return Source(market=market.name or market.timezone, country=market.country, start=start, until=until)


def recent(table: Table, days: Ints, half_life: float, variety: Variety = _VARIETY) -> Draw:
    """Days are drawn less often as they age."""
    chances = _chances(days // DAY, half_life)
    return lambda rng: draw(table, int(rng.choice(days, p=chances)), variety, rng)


def _chances(days: Ints, half_life: float) -> Floats:
    weights = np.exp2((days - days[-1]) / half_life)
    return np.asarray(weights / weights.sum())


def _scores(split: str, network: Network, series: Sequence[Prepared]) -> dict[str, float]:
    """Of the exported graph, over the steps of all series: the MAE, and the share within the 10-90% band."""
    forecaster = Forecaster([trial(network, any(one.known.real_time for one in series))])
    horizon = DAY // series[0].table.step
    run = partial(replay, forecaster, horizon=horizon, feed_checks=False)  # the tables have had them
    outcome = np.vstack([outcomes(one.table, one.days, horizon) for one in series])
    found = errors(outcome, np.vstack([run(table, days, known=known) for table, known, days in series]))
    scores = {"mae": found.mae, "coverage": found.coverage["80"]}
    if any(set(one.known.late) & set(one.table.names) for one in series):
        with_late = [run(table, days, known=known.with_late()) for table, known, days in series]
        scores["mae_with_late_covariates"] = errors(outcome, np.vstack(with_late)).mae
    return {f"{split}_{name}": value for name, value in scores.items() if value is not None}


def _fingerprint(series: Sequence[Prepared], base: Bundle | None, options: TrainOptions) -> str:
    """A checkpoint serves only the run that wrote it."""
    digest = hashlib.sha256(repr((base and base.manifest.id, options)).encode())
    for table, _, _ in series:
        settings = repr((table.market, table.start, table.step, table.names))
        digest.update(settings.encode() + table.prices.tobytes() + table.covariates.tobytes())
    return digest.hexdigest()[:16]
