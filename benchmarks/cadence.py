"""How often to retrain: DE-LU through 2025, each forecast from the model that the gate had let through.

Run as `python -m benchmarks.cadence`, with SPOTCAST_DATA set. It prints a Markdown table.
"""

from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import torch
import typer

from benchmarks.data import data_folder
from benchmarks.tables import weekly_naive
from spotcast.model.availability import availability, replay
from spotcast.model.bundle import Bundle, bundled
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights
from spotcast.model.distribution import MEDIAN
from spotcast.model.durable import write_folder
from spotcast.model.forecaster import Forecaster
from spotcast.model.options import IssueOptions
from spotcast.training.evaluation.metrics import diebold_mariano, errors, outcomes
from spotcast.training.fitting.examples import LEAD_DAYS, before
from spotcast.training.fitting.market_correction import DayExamples, day_examples
from spotcast.training.fitting.promotion import challenge
from spotcast.training.options import RetrainOptions
from spotcast.training.prepare import Prepared
from spotcast.training.pretrain.dataset import read_table

CADENCES = {"never": 366, "monthly": 30, "weekly": 7}  # days between retrains


class KeptExamples:
    """`day_examples`, with each day's features made once."""

    def __init__(self) -> None:
        self._days: dict[int, DayExamples] = {}

    def __call__(self, table: Table, day: int) -> DayExamples:
        found = self._days.get(day) or day_examples(table, day)
        if day + (LEAD_DAYS + 1) * DAY <= table.end:  # nearer the end, a longer table may fill a gap
            self._days[day] = found
        return found


def in_service(
    table: Table, days: Ints, model: Bundle, every: int, examples: KeptExamples
) -> tuple[Floats, int, int]:
    """The days' forecasts, and how many candidates were made and promoted."""
    forecasts, made, promoted = [], 0, 0
    known = availability(table, (), IssueOptions(known_ahead=table.names))
    with TemporaryDirectory() as scratch:
        for first, last in pairwise([*range(0, len(days), every), len(days)]):
            if first:
                past = Prepared.of(before(table, int(days[first])), known)
                decision = challenge(past, model, "DE-LU", RetrainOptions(), examples_of=examples)
                made += decision.candidate is not None
                if decision.winner:
                    model, promoted = replace(decision.winner, path=Path(scratch, "DE-LU")), promoted + 1
                    write_folder(model.path, model.files)
            forecasts.append(replay(Forecaster([model]), table, days[first:last], 24))
    return np.concatenate(forecasts), made, promoted


def main(length: Annotated[int, typer.Option("--days", min=1, help="From 1 January.")] = 365) -> None:
    torch.set_num_threads(1)
    market = PRESETS["DE-LU"]
    table = read_table([data_folder() / "hourly" / "DE-LU.parquet"], market, {"load", "wind", "solar"})
    days = midnights(market.timezone, date(2025, 1, 1), date(2025, 12, 31))[:length]
    base = Forecaster(bundled()).bundle_for(table.step)
    # Only the graph that is scored, so that no promotion spends time on the others.
    graphs = [graph for graph in base.manifest.graphs if (graph.horizon, graph.batch) == (24, 1)]
    base = replace(base, manifest=base.manifest.model_copy(update={"graphs": graphs, "horizon": 24}))
    outcome, naive, examples = outcomes(table, days, 24), weekly_naive(table, days, 24), KeptExamples()

    print(f"From {base.manifest.id}, {len(days)} days\n")
    print("| retrained | MAE | pinball | 80% band holds | promoted | p, against never |\n" + "|---" * 6 + "|")
    medians = {}
    for name, every in CADENCES.items():
        forecast, made, promoted = in_service(table, days, base, every, examples)
        found, medians[name] = errors(outcome, forecast, naive), forecast[..., MEDIAN]
        p = diebold_mariano(outcome, medians[name], medians["never"])
        cells = [name, f"{found.mae:.3f}", f"{found.pinball:.3f}", f"{found.coverage['80']:.0%}"]
        cells += [f"{promoted} of {made}" if made else "", "" if p is None else f"{p:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
