"""Trains each entrant on the days before the test, replays the test days, and makes the table."""

import pickle
import resource
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.comparison.inputs import HORIZON
from benchmarks.speed.report import ms
from benchmarks.tables import Rows, mean_error
from spotcast.model.data.series import Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.durable import write_file
from spotcast.training.evaluation.metrics import diebold_mariano, outcomes, spikes
from spotcast.training.fitting.examples import before

Model = Callable[[Table, Ints], Floats]  # point forecasts from those origins, (origins, HORIZON)
Markets = Mapping[str, tuple[Table, Ints]]  # each with the midnights of its test days

_TIMED = 20  # forecasts


@dataclass(frozen=True)
class Entrant:
    label: str
    fit: Callable[[Table, Path], Model]  # from the days before the test, with a folder for its files
    trains: bool = True
    applies: Callable[[Table], bool] = lambda table: True


@dataclass(frozen=True)
class Result:
    model: Model
    days: Ints
    forecast: Floats
    training: float  # CPU seconds


def untrained(label: str, model: Model) -> Entrant:
    return Entrant(label, lambda past, folder: model, trains=False)


def result(entrant: Entrant, table: Table, days: Ints, folder: Path) -> Result:
    """It is kept in `folder`, and used again for the same days."""
    kept = folder / "result.pickle"
    if kept.exists():
        found: Result = pickle.loads(kept.read_bytes())
        if np.array_equal(found.days, days):
            return found
    folder.mkdir(parents=True, exist_ok=True)
    start = cpu_seconds()
    model = entrant.fit(before(table, int(days[0])), folder)
    training = cpu_seconds() - start
    found = Result(model, days, model(table, days), training)
    if not np.isfinite(found.forecast).all():
        raise ValueError(f"{entrant.label} has no forecast for some days, so it cannot be compared")
    write_file(kept, pickle.dumps(found))
    return found


def compare(entrants: Mapping[str, Entrant], markets: Markets, folder: Path) -> Rows:
    """A star marks an MAE that differs from the first in its column. Latency is on the first market."""
    scores = (name for market in markets for name in (f"{market} MAE", "spike error"))
    yield ["entrant", *scores, "training, s", "latency"]
    firsts: dict[str, Floats] = {}
    for name, entrant in entrants.items():
        cells: list[object] = [entrant.label]
        results = {}
        for market, (table, days) in markets.items():
            if entrant.applies(table):
                found = results[market] = result(entrant, table, days, folder / name / market)
                first = firsts.setdefault(market, found.forecast)
                cells += _scores(outcomes(table, days, HORIZON), found.forecast, first)
            else:
                cells += [None, None]
        training = " / ".join(f"{found.training:.0f}" for found in results.values())
        market = next(iter(results))
        yield [
            *cells,
            training if entrant.trains else None,
            ms(latency(results[market].model, *markets[market])),
        ]


def latency(model: Model, table: Table, days: Ints) -> float:
    """The median CPU seconds of one forecast. Each is for another day, so that no cache answers it."""
    seconds = []
    for origin in days[:: max(len(days) // _TIMED, 1), None]:
        start = cpu_seconds()
        model(table, origin)
        seconds.append(cpu_seconds() - start)
    return median(seconds)


def cpu_seconds() -> float:
    """With finished child processes: Prophet fits in one."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _scores(outcome: Floats, forecast: Floats, first: Floats) -> list[object]:
    p = diebold_mariano(outcome, forecast, first)
    star = "" if p is None or 0.025 <= p <= 0.975 else "\\*"
    return [f"{mean_error(outcome, forecast):.3f}{star}", spikes(outcome, forecast)["relative_error"]]
