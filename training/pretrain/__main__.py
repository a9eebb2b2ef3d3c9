"""The bundled models' recipe: `python -m spotcast.training.pretrain DATA STAGE`, for each stage in turn.

DATA is the folder of market data. An interrupted run resumes from its checkpoint.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import torch
import typer

from spotcast.model import networks
from spotcast.model.bundle import BUNDLED, open_bundle
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import FIVE_MINUTES, HOUR, QUARTER
from spotcast.model.data.table import Table
from spotcast.model.data.time import start_of_day
from spotcast.model.networks import Network
from spotcast.model.networks.refiner import Refiner
from spotcast.training.fitting import examples
from spotcast.training.fitting.examples import Draw, Variety, before
from spotcast.training.fitting.fit import FitPlan, fit
from spotcast.training.fitting.market import source_of, widening
from spotcast.training.pretrain import corpus, refining
from spotcast.training.pretrain.dataset import BENCHMARK, benchmark, read_table, world
from spotcast.training.store.export import export, to_bundle

HOURLY = FitPlan(steps=20_000, rate=2e-3, uses=6, memory=200_000, checks=10, patience=10, blend=True)
QUARTER_HOURLY = FitPlan(steps=3_500, rate=6e-4, uses=6, checks=5, patience=5, blend=True)
REFINER = FitPlan(steps=2_340, rate=3e-3, batch=128, memory=200_000, decay=0.3, loss="gentle", checks=4)
_REFINERS = {"hourly": REFINER, "quarter-hourly": replace(REFINER, steps=1_840, rate=2e-3)}
_DROPOUT = 0.3
_FIRST_WEATHER = start_of_day("Europe/Berlin", date(2024, 2, 1))
_FIRST_QUARTERS = start_of_day("Europe/Berlin", date(2025, 10, 1))
_HOURS_UNTIL, _QUARTERS_UNTIL = date(2025, 1, 1), date(2025, 12, 1)
_BOTH_STEPS = ["hourly", "quarter-hourly"]


def hourly(data: Path, checkpoint: Path, start: Path | None) -> None:
    europe = _europe(data, HOUR)
    others = _outside_europe(data, HOUR)
    with_weather = corpus.real([t for t in europe if "wind_speed" in t.names], _FIRST_WEATHER)
    real = corpus.mixture((1, corpus.real(europe)), (1, corpus.real(others)))
    simulated = corpus.mixture((1, corpus.repriced(europe)), (1, corpus.simulated(HOUR)))
    days = corpus.mixture(
        (0.37, real),
        (0.04, corpus.with_neighbours(with_weather, europe)),
        (0.20, simulated),
        (0.17, corpus.varied(real)),
        (0.12, corpus.varied(simulated)),
        (0.05, corpus.blended(real)),
        (0.05, corpus.varied(corpus.blended(real))),
    )
    unseen = _validation(data, HOUR)
    base = open_bundle(start) if start else None
    network = networks.load(base) if base else networks.build(networks.DEFAULT, {})
    scores = _fit(network, corpus.examples(days, Variety()), HOURLY, unseen, checkpoint)
    sources = list(map(source_of, [*europe, *others]))
    spans = {(source.market, source.start, source.until) for source in sources}
    if base:
        sources += [s for s in base.manifest.trained_on if (s.market, s.start, s.until) not in spans]
    export(to_bundle(network, "spotcast-hourly-1", sources, scores), BUNDLED / "hourly")


def quarter_hourly(data: Path, checkpoint: Path) -> None:
    """The hourly model, taught quarter-hours and half-hours."""
    base = open_bundle(BUNDLED / "hourly")
    hours = networks.load(base)
    config = asdict(replace(hours.config, per_hour=4))
    network = networks.build(networks.DEFAULT, config)
    network.load_state_dict(hours.state_dict(), strict=False)

    europe = _europe(data, QUARTER)
    others = _outside_europe(data, QUARTER)
    fine = corpus.real([table for table in others if table.market.country != "US"])  # ERCOT's are hourly
    native, simulated = corpus.real(europe, _FIRST_QUARTERS), corpus.simulated(QUARTER)
    smoothed = corpus.smoothed(corpus.real([*europe, *others]))
    days = corpus.mixture(
        (0.12, native),
        (0.08, corpus.real(europe)),
        (0.22, fine),
        (0.20, simulated),
        (0.10, smoothed),
        (0.28, corpus.varied(corpus.mixture((1, native), (3, fine), (3, simulated), (3, smoothed)))),
    )
    source = corpus.examples(days, Variety(coarse=0.25))
    scores = _fit(network, source, QUARTER_HOURLY, _validation(data, QUARTER), checkpoint)
    sources = [*base.manifest.trained_on, *map(source_of, europe)]
    export(to_bundle(network, "spotcast-quarter-hourly-1", sources, scores), BUNDLED / "quarter-hourly")


def hourly_refiner(data: Path, checkpoint: Path) -> None:
    others = _outside_europe(data, HOUR)
    source = refining.hours(_europe(data, HOUR), others)
    _refine(data, "hourly", {"hourly": HOUR}, Refiner(), source, [], checkpoint)


def quarter_hourly_refiner(data: Path, checkpoint: Path) -> None:
    """The hourly refiner, taught shorter steps. With it, one model forecasts at both of them."""
    markets = [each for each in world(data, "real-time").values() if each.may_train]
    fives = _until(_HOURS_UNTIL, (each.table(each.step) for each in markets))
    native = corpus.real(_europe(data, QUARTER), _FIRST_QUARTERS)
    source = refining.shorter_steps(native, _outside_europe(data, QUARTER), fives)
    start = networks.load(open_bundle(BUNDLED / "hourly")).refiner
    steps = {"quarter-hourly": QUARTER, "five-minute": FIVE_MINUTES}
    _refine(data, "quarter-hourly", steps, start, source, fives, checkpoint)


def _refine(
    data: Path,
    model: str,
    steps: dict[str, int],
    refiner: Refiner,
    source: Draw,
    added: list[Table],
    checkpoint: Path,
) -> None:
    """Trains `refiner` on what the rest of the bundled `model` forecasts, and exports it at each step."""
    base, plan = open_bundle(BUNDLED / model), _REFINERS[model]
    network = networks.load(base, {"widening": 1.0})  # the refiner has learnt how wide later days are
    unseen = corpus.any_time(corpus.real(_validation(data, steps[model])), HOUR)
    drawn = refining.some_steps(network, corpus.examples(unseen, refining.VARIETY))
    validation = list(map(examples.stream(drawn, seed=1, keep=0), range(1000)))
    # Each hour's inputs tell one window from another, and would let it learn them by heart.
    dropout = refiner.embed_hour.register_forward_pre_hook(
        lambda _, given: torch.dropout(given[0], _DROPOUT, torch.is_grad_enabled())
    )
    scores = fit(refiner, refining.some_steps(network, source), plan, validation, checkpoint).scores
    dropout.remove()
    seen = base.manifest.trained_on
    sources = seen + [each for each in map(source_of, added) if each not in seen]
    for name, step in steps.items():
        network.refiner, network.config = refiner, replace(network.config, per_hour=HOUR // step)
        export(to_bundle(network, f"spotcast-{name}-1", sources, scores), BUNDLED / name)


def _europe(data: Path, step: int) -> list[Table]:
    folders, until = (["hourly"], _HOURS_UNTIL) if step == HOUR else (_BOTH_STEPS, _QUARTERS_UNTIL)
    zones = sorted({path.stem for path in data.glob(f"{folders[-1]}/*.parquet")} - {"AU-TAS1", "CN"})
    paths = {zone: [data / folder / f"{zone}.parquet" for folder in folders] for zone in zones}
    return _until(until, (read_table(paths[zone], PRESETS[zone]) for zone in zones))


def _outside_europe(data: Path, step: int) -> list[Table]:
    """Those whose terms allow it, up to the first day on which any of them is tested."""
    allowed = [each for each in world(data).values() if each.may_train]
    tables = [each.table(step) for each in allowed if each.market.country not in ("DE", "SE")]
    tables.append(read_table([data / "quarter-hourly" / "AU-TAS1.parquet"], PRESETS["AU-TAS1"], step=step))
    return _until(_HOURS_UNTIL, tables)


def _fit(
    network: Network, source: Draw, plan: FitPlan, unseen: list[Table], checkpoint: Path
) -> dict[str, float]:
    network.config, network.refiner = replace(network.config, widening=1.0), Refiner().requires_grad_(False)
    days = [(table, examples.midnights(table)[28:]) for table in unseen]
    # An odd stride, to some 120 days of each market.
    validation = [each for table, of in days for each in examples.plain(table, of[:: len(of) // 120 | 1])]
    fitted = fit(network, source, plan, validation, checkpoint)
    network.config = replace(network.config, widening=widening(network, days, Variety(), 100))
    return fitted.scores


def _validation(data: Path, step: int) -> list[Table]:
    """The markets that give no gradient, before their tests. Any of them can be averaged into hours."""
    unseen = [each for each in world(data).values() if not each.may_train]
    tables = [each.before_test(HOUR if step == HOUR else None) for each in unseen]
    for name in BENCHMARK:
        table, test_days = benchmark(data, name)
        tables.append(before(table, int(test_days[0])))
    return [table for table in tables if table.step == step]


def _until(day: date, tables: Iterable[Table]) -> list[Table]:
    return [before(table, start_of_day(table.market.timezone, day)) for table in tables]


def main(
    data: Path,
    stage: Literal["hourly", "quarter-hourly", "hourly-refiner", "quarter-hourly-refiner"],
    start: Annotated[
        Path | None,
        typer.Option(help="A bundle for the hourly model to go on from. Default: random weights."),
    ] = None,
) -> None:
    torch.manual_seed(0)
    checkpoint = Path("runs", f"{stage}.pt")
    stages: dict[str, Callable[[Path, Path], None]] = {
        "hourly": partial(hourly, start=start),
        "quarter-hourly": quarter_hourly,
        "hourly-refiner": hourly_refiner,
        "quarter-hourly-refiner": quarter_hourly_refiner,
    }
    stages[stage](data, checkpoint)
    checkpoint.unlink()


if __name__ == "__main__":
    typer.run(main)
