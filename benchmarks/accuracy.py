"""Europe's and the benchmark's tables in docs/accuracy.md: `python -m benchmarks.accuracy [SECTION]...`."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import typer

from benchmarks.data import GRID, WEATHER, data_folder, germany_2025, with_region
from benchmarks.reference import read_forecasts
from benchmarks.tables import (
    PEER,
    Rows,
    against,
    geometric_means,
    mean_error,
    print_sections,
    scores_of,
    weekly_naive,
)
from benchmarks.world import bundled_forecaster, served, trained
from spotcast.model.availability import replay
from spotcast.model.bundle import open_bundle
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, HOUR, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.distribution import MEDIAN
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import average_steps
from spotcast.training.evaluation.metrics import errors, outcomes
from spotcast.training.fitting.examples import before, midnights
from spotcast.training.pretrain.dataset import BENCHMARK, benchmark, read_table, world


def zero_shot() -> Rows:
    yield ["market", *PEER, "DNN ensemble"]
    rows = []
    for name in BENCHMARK:
        table, days = benchmark(data_folder(), name)
        rows.append([name, *against(table, days, _replay(table, days), _reference(name, days))])
        published = pq.read_table(data_folder() / "reference" / f"published-{name}.parquet")
        yield [*rows[-1], mean_error(outcomes(table, days, 24).ravel(), published["dnn_ensemble"].to_numpy())]
    yield [*geometric_means(rows), None]


def germany() -> Rows:
    yield ["inputs", *PEER]
    (weather, days), peer = germany_2025(WEATHER), "DE-LU-2025"
    for label, table, name in (
        ("prices alone", weather.with_covariates([]), f"{peer}-price-only"),
        ("weather", weather, f"{peer}-weather"),
        ("weather, and eight other zones' wind speed and cloud cover", with_region(weather), None),
        ("load, wind and solar", germany_2025(GRID)[0], peer),
    ):
        yield [label, *against(table, days, _replay(table, days), _reference(name, days) if name else None)]


def lead_days() -> Rows:
    yield ["market", "", *(f"day {day}" for day in range(1, 8))]
    sets = {"DE-LU 2025, prices alone": germany_2025(())}
    sets |= {name: benchmark(data_folder(), name) for name in ("NP", "PJM")}
    for name, (table, days) in sets.items():
        found = scores_of(table, days, _replay(table, days, lead=7))["by_lead_day"]
        yield [name, "MAE", *(day["mae"] for day in found)]
        yield ["", "to weekly naive", *(day["relative_mae"] for day in found)]
        yield ["", "10-90% covers", *(day["coverage"]["80"] for day in found)]


def history() -> Rows:
    yield ["market", "84 days", "28 days", "7 days", "2 days", "weekly naive", "3 noise covariates"]
    sets = {"DE-LU 2025": germany_2025(GRID)} | {
        name: benchmark(data_folder(), name) for name in ("NP", "PJM")
    }
    for name, (table, days) in sets.items():
        outcome = outcomes(table, days, 24)
        maes = [
            mean_error(outcome, _replay(table, days, history=24 * n)[..., MEDIAN]) for n in (84, 28, 7, 2)
        ]
        noisy = mean_error(outcome, _replay(_with_noise(table), days)[..., MEDIAN])
        yield [name, *maes, mean_error(outcome, weekly_naive(table, days, 24)), f"{noisy / maes[0] - 1:+.1%}"]


def stopping() -> Rows:
    """DE-LU's hours after load, wind and solar stop, against the same hours from prices alone."""
    yield ["they stop after", "change in MAE"]
    table, days = germany_2025(GRID)
    outcome, alone = outcomes(table, days, 24), _replay(table.with_covariates([]), days)[..., MEDIAN]
    for hours in (1, 6, 12):
        stopped = [_replay(before(table, day + hours * HOUR), np.array([day]))[0] for day in days.tolist()]
        maes = [
            mean_error(outcome[:, hours:], point[:, hours:])
            for point in (np.array(stopped)[..., MEDIAN], alone)
        ]
        yield [f"{hours} h", f"{maes[0] / maes[1] - 1:+.1%}"]


def bands() -> Rows:
    """Where bands are easily wrong."""
    yield ["case", "share of steps"]
    table, days = germany_2025(())
    hours = (np.arange(table.start, table.end, HOUR) // HOUR) % 24
    for first, last in ((1, 5), (9, 15), (15, 20)):
        never = (hours >= first) & (hours < last)
        forecast = _replay(replace(table, prices=np.where(never, np.nan, table.prices)), days)
        outcome = outcomes(replace(table, prices=np.where(never, table.prices, np.nan)), days, 24)
        yield [
            f"DE-LU never priced from {first}:00 to {last}:00 UTC: in the 10-90% band",
            _covered(outcome, forecast),
        ]

    germany = world(data_folder())["DE-LU-DA"]
    table = germany.table()
    days = midnights(table)[midnights(table) >= (germany.test_from or 0)]
    outcome = average_steps(outcomes(table, days, 96), 2, axis=1)
    covered = _covered(outcome, served(bundled_forecaster(), table, days, minutes=30))
    yield ["DE-LU's quarter-hours as 30-minute answers: in the 10-90% band", covered]

    table = read_table([data_folder() / "quarter-hourly" / "CN.parquet"], PRESETS["CN"])
    lowest = _replay(table, midnights(table)[84::3])[..., 0]
    yield [
        "CN: the 5% quantile is under the lowest price ever",
        f"{(lowest < np.nanmin(table.prices)).mean():.1%}",
    ]


def own_model() -> Rows:
    """A model trained on the benchmark DE's years before the test, against the bundled one."""
    yield ["request", "bundled", "own", "change"]
    table, days = benchmark(data_folder(), "DE")
    own = Forecaster([open_bundle(trained("DE", before(table, int(days[0]))))])
    for label, given, origins in (
        ("as in training, from midnight", table, days),
        ("from 13:00", table, days[:-1] + 13 * HOUR),
        ("with three noise covariates", _with_noise(table), days),
        ("with load alone", table.with_covariates(["load"]), days),
        ("with no covariate", table.with_covariates([]), days),
    ):
        outcome = outcomes(table, origins, 24)
        maes = [
            mean_error(outcome, replay(each, given, origins, 24)[..., MEDIAN])
            for each in (bundled_forecaster(), own)
        ]
        yield [label, *maes, f"{maes[1] / maes[0] - 1:+.1%}"]


def month_ahead() -> Rows:
    """An Autoformer, trained from scratch on the benchmark DE's years before the test."""
    table, days = benchmark(data_folder(), "DE")
    folder = trained("DE-month", before(table, int(days[0])), "autoformer", horizon="P30D")
    days = days[:-29:2]
    found = scores_of(table, days, replay(Forecaster([open_bundle(folder)]), table, days, 720))["by_lead_day"]
    shown = {day: found[day - 1] for day in (1, 2, 7, 14, 21, 30)}
    yield ["", *(f"day {day}" for day in shown)]
    yield ["MAE", *(day["mae"] for day in shown.values())]
    yield ["to weekly naive", *(day["relative_mae"] for day in shown.values())]
    yield ["10-90% covers", *(day["coverage"]["80"] for day in shown.values())]


def _replay(table: Table, days: Ints, lead: int = 1, history: int | None = None) -> Floats:
    return replay(bundled_forecaster(), table, days, lead * DAY // table.step, history)


def _reference(name: str, days: Ints) -> Floats:
    origins, forecast = read_forecasts(data_folder() / "reference" / f"chronos2-{name}.parquet")
    if not np.array_equal(origins, days):
        raise ValueError(f"Chronos-2's forecasts for {name} are of other days")
    return forecast


def _with_noise(table: Table) -> Table:
    """Each is the 24-hour moving sum of white noise, which misleads more than the noise itself."""
    walks = np.random.default_rng(0).normal(size=(3, len(table.prices) + 24)).cumsum(1)
    covariates = np.vstack([table.covariates, walks[:, 24:] - walks[:, :-24]])
    return replace(table, names=(*table.names, "zz1", "zz2", "zz3"), covariates=covariates)


def _covered(outcome: Floats, forecast: Floats) -> str:
    return f"{errors(outcome, forecast, outcome).coverage['80']:.1%}"


def main(sections: list[str] = typer.Argument(None)) -> None:  # noqa: B008
    print_sections(
        (zero_shot, germany, lead_days, history, stopping, bands, own_model, month_ahead), sections
    )


if __name__ == "__main__":
    typer.run(main)
