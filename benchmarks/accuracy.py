"""The tables of docs/accuracy.md but the comparison: `python -m benchmarks.accuracy [SECTION]...`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pyarrow.parquet as pq
import typer

from benchmarks import chronos
from benchmarks.data import GRID, WEATHER, data_folder, germany_2025, quarter_hour_sample
from benchmarks.reference import read_forecasts
from spotcast.model.bundle import bundled
from spotcast.model.data.series import DAY, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights
from spotcast.model.features import MEDIAN
from spotcast.model.forecaster import Forecaster
from spotcast.training.evaluation.metrics import diebold_mariano, errors, outcomes, score, weekly_naive
from spotcast.training.pretrain.dataset import BENCHMARK, benchmark

Rows = Iterator[list[object]]

_PEER = ["MAE", "Chronos-2", "ratio", "p", "pinball", "Chronos-2", "10-90% covers", "Chronos-2"]


def zero_shot() -> Rows:
    yield ["market", *_PEER]
    rows = []
    for name in BENCHMARK:
        table, days = benchmark(data_folder(), name)
        rows.append([name, *_against(table, days, _replay(table, days), _reference(name, days))])
    yield from rows
    yield _mean(rows)


def germany() -> Rows:
    yield ["inputs", *_PEER]
    for label, names, peer in (
        ("load, wind and solar", GRID, "DE-LU-2025"),
        ("weather and load", (*WEATHER, "load"), None),
        ("weather", WEATHER, "DE-LU-2025-weather"),
        ("prices alone", (), "DE-LU-2025-price-only"),
    ):
        table, days = germany_2025(names)
        yield [label, *_against(table, days, _replay(table, days), _reference(peer, days) if peer else None)]


def fine_tuned() -> Rows:
    from benchmarks.weekly import forecasts

    names = ["DNN ensemble", "p", "Chronos-2", "p"]
    yield ["market", "fine-tuned once", "updated weekly", *names, "ratio to the better", "10-90% covers"]
    ratios = []
    for name in BENCHMARK:
        table, days = benchmark(data_folder(), name)
        outcome = outcomes(table, days, 24)
        once, weekly = forecasts(name, table, days)
        published = pq.read_table(data_folder() / "reference" / f"published-{name}.parquet")
        peers = published["dnn_ensemble"].to_numpy().reshape(-1, 24), _reference(name, days)[..., MEDIAN]
        mae = mean_error(outcome, weekly[..., MEDIAN])
        ratios.append(mae / min(mean_error(outcome, peer) for peer in peers))
        cells = [
            (mean_error(outcome, peer), diebold_mariano(outcome, weekly[..., MEDIAN], peer)) for peer in peers
        ]
        covers = errors(outcome, weekly, outcome).coverage["80"]
        yield [name, mean_error(outcome, once[..., MEDIAN]), mae, *cells[0], *cells[1], ratios[-1], covers]
    yield ["mean", *[None] * 6, float(np.mean(ratios)), None]


def quarter_hours() -> Rows:
    yield ["market", "days", *_PEER]
    rows = []
    for name, (table, days) in quarter_hour_sample().items():
        peer = chronos.quarter_hours(name, table, days)
        rows.append([name, len(days), *_against(table, days, _replay(table, days), peer)])
    yield from rows[:-1]
    yield ["Europe, mean", *_mean(rows[:-1])[1:]]
    yield rows[-1]


def lead_days() -> Rows:
    yield ["market", "", *(f"day {day}" for day in range(1, 8))]
    sets = {
        "DE-LU 2025, all inputs": germany_2025(GRID + WEATHER),
        "DE-LU 2025, prices alone": germany_2025(()),
    }
    sets |= {name: benchmark(data_folder(), name) for name in BENCHMARK}
    sample = quarter_hour_sample()
    december = midnights("Europe/Berlin", date(2025, 12, 1), date(2025, 12, 25))
    sets |= {"DE-LU quarter-hours": (sample["DE-LU"][0], december), "CN quarter-hours": sample["CN"]}
    for name, (table, days) in sets.items():
        found = score(table, days, _replay(table, days, lead=7)).by_lead_day
        yield [name, "MAE", *(day.mae for day in found)]
        yield ["", "to weekly naive", *(day.relative_mae for day in found)]
        yield ["", "10-90% covers", *(day.coverage["80"] for day in found)]


def history() -> Rows:
    yield ["market", "84 days", "28 days", "7 days", "2 days", "weekly naive", "3 noise", "3 drifting noise"]
    rng = np.random.default_rng(0)
    sets = {"DE-LU 2025": germany_2025(GRID)} | {name: benchmark(data_folder(), name) for name in BENCHMARK}
    for name, (table, days) in sets.items():
        outcome = outcomes(table, days, 24)
        maes = [
            mean_error(outcome, _replay(table, days, history=24 * n)[..., MEDIAN]) for n in (84, 28, 7, 2)
        ]
        white = rng.normal(size=(3, len(table.prices) + 24)).cumsum(1)
        costs = []
        for noise in (np.diff(white)[:, 23:], white[:, 24:] - white[:, :-24]):
            noisy = replace(
                table,
                names=(*table.names, "zz1", "zz2", "zz3"),
                covariates=np.vstack([table.covariates, noise]),
            )
            costs.append(f"{mean_error(outcome, _replay(noisy, days)[..., MEDIAN]) / maes[0] - 1:+.1%}")
        yield [name, *maes, mean_error(outcome, weekly_naive(table, days, 24)), *costs]


SECTIONS: dict[str, Callable[[], Rows]] = {
    section.__name__.replace("_", "-"): section
    for section in (zero_shot, germany, quarter_hours, lead_days, history, fine_tuned)
}


@cache
def _forecaster() -> Forecaster:
    return Forecaster(bundled())


def _replay(table: Table, days: Ints, lead: int = 1, history: int | None = None) -> Floats:
    return _forecaster().replay(table, days, lead * DAY // table.step, history)


def _reference(name: str, days: Ints) -> Floats:
    origins, forecast = read_forecasts(data_folder() / "reference" / f"chronos2-{name}.parquet")
    if not np.array_equal(origins, days):
        raise ValueError(f"Chronos-2's forecasts for {name} are of other days")
    return forecast


def mean_error(outcome: Floats, point: Floats) -> float:
    return float(abs(outcome - point)[np.isfinite(outcome)].mean())


def _against(table: Table, days: Ints, ours: Floats, peer: Floats | None) -> list[object]:
    """The cells under _PEER."""
    outcome = outcomes(table, days, ours.shape[1])
    mae, own = mean_error(outcome, ours[..., MEDIAN]), errors(outcome, ours, outcome)
    if peer is None:
        return [mae, None, None, None, own.pinball, None, own.coverage["80"], None]
    rival, other = mean_error(outcome, peer[..., MEDIAN]), errors(outcome, peer, outcome)
    p = diebold_mariano(outcome, ours[..., MEDIAN], peer[..., MEDIAN])
    return [mae, rival, mae / rival, p, own.pinball, other.pinball, own.coverage["80"], other.coverage["80"]]


def _mean(rows: list[list[object]]) -> list[object]:
    """Of the columns that have no unit: the ratio and the coverages."""
    cells: list[object] = ["mean", *[None] * (len(rows[0]) - 1)]
    for column in (-6, -2, -1):
        cells[column] = float(np.array([row[column] for row in rows]).mean())
    return cells


def print_table(rows: Rows) -> None:
    """As Markdown. The first row is the header."""
    for index, row in enumerate(rows):
        cells = [
            "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row
        ]
        print("|", " | ".join(cells), "|", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


def main(sections: list[str] = typer.Argument(None)) -> None:  # noqa: B008
    for name in sections or SECTIONS:
        print(f"\n## {name}\n")
        print_table(SECTIONS[name]())


if __name__ == "__main__":
    typer.run(main)
