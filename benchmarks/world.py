"""The world's markets against Chronos-2 at equal history: `python -m benchmarks.world [SECTION]...`.

Each day is a request of its own, with 84 days of prices at the market's own step, on the service's path.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import typer

from benchmarks.data import data_folder
from benchmarks.reference import RUNS, read_forecasts
from benchmarks.tables import PEER, Rows, against, geometric_means, print_sections
from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.options import Output
from spotcast.model.bundle import bundled, open_bundle
from spotcast.model.data.series import DAY, Floats, Ints, Series
from spotcast.model.data.table import Table
from spotcast.model.distribution import QUANTILES, Levels
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query
from spotcast.training.evaluation.metrics import outcomes
from spotcast.training.options import TrainOptions
from spotcast.training.prepare import Prepared
from spotcast.training.pretrain.dataset import WorldMarket, world

_HISTORY = 84 * DAY
_TAILS = (0.01, 0.05, 0.5, 0.95, 0.99)


@dataclass(frozen=True)
class Contest:
    name: str
    source: WorldMarket
    table: Table  # at the market's own step
    days: Ints
    peer: Floats

    def row(self, forecaster: Forecaster) -> list[object]:
        ours = served(forecaster, self.table, self.days)
        return [self.name, len(self.days), *against(self.table, self.days, ours, self.peer)]


def request(table: Table, day: int, ahead: int = DAY, history: int = _HISTORY) -> Query:
    """For the 24 hours from `day`, with covariates for `ahead` seconds."""
    window = table.unfilled(day, history // table.step, ahead // table.step)
    times = np.arange(day - history, day + ahead, table.step)
    prices, *covariates = (
        Series(name, times[: len(values)], values, name, table.step, "start")
        for name, values in zip(("price", *window.names), (window.prices, *window.covariates), strict=True)
    )
    return Query(table.market, [prices], covariates, "PT24H", day)


def served(
    forecaster: Forecaster, table: Table, days: Ints, levels: Levels = QUANTILES, minutes: int | None = None
) -> Floats:
    """(days, steps of 24 hours, levels + 1), at the table's step or at that of `minutes`."""
    forecasts = []
    for day in days.tolist():
        query = replace(request(table, day), quantiles=levels)
        forecast = answer(forecaster, query, Output.of(step=minutes)).forecast
        forecasts.append(np.array([*map(forecast.quantile, levels), forecast.mean]).T)
    return np.array(forecasts)


@cache
def bundled_forecaster() -> Forecaster:
    return Forecaster(bundled())


def contests(may_train: bool, folder: str = "world") -> Iterator[Contest]:
    for name, source in world(data_folder(), folder).items():
        if source.may_train == may_train and source.test_from:
            reference = data_folder() / "reference" / folder / f"chronos2-{name}.parquet"
            yield Contest(name, source, source.table(source.step), *read_forecasts(reference))


def _with_means(rows: list[list[object]]) -> Rows:
    yield ["market", "days", *PEER]
    yield from rows
    yield geometric_means(rows)


def unseen() -> Rows:
    """Markets that gave the weights no gradient."""
    return _with_means([each.row(bundled_forecaster()) for each in contests(may_train=False)])


def later() -> Rows:
    """Markets whose earlier years the weights learnt from."""
    return _with_means([each.row(bundled_forecaster()) for each in contests(may_train=True)])


def unusual() -> Rows:
    """European zones whose prices look like faults. The weights saw their neighbours on the same days."""
    return _with_means([each.row(bundled_forecaster()) for each in contests(False, "unusual")])


def tails() -> Rows:
    """On every third test day. A price that equals a quantile, as on a floor, lies on neither side of it."""
    yield ["market", "under 1%", "under 5%", "over 95%", "over 99%"]
    shares = []
    for each in (*contests(may_train=False), *contests(may_train=True)):
        days = np.arange(each.days[0], each.days[-1], 3 * DAY)
        days = days[np.isfinite(outcomes(each.table, days - 3 * DAY, 4 * DAY // each.table.step)).all(axis=1)]
        forecast = served(bundled_forecaster(), each.table, days, _TAILS)
        above = outcomes(each.table, days, forecast.shape[1])[..., None] - forecast
        shares.append([*(above[..., :2] < 0).mean((0, 1)), *(above[..., 3:5] > 0).mean((0, 1))])
        yield [each.name, *(f"{share:.1%}" for share in shares[-1])]
    yield ["mean", *(f"{share:.1%}" for share in np.mean(shares, axis=0))]


def own_models() -> Rows:
    """`spotcast train` on the days before the test, where there is a year of them."""
    rows = []
    for each in contests(may_train=False):
        past = each.source.before_test()
        if past.end - past.start >= 365 * DAY:
            rows.append(each.row(Forecaster([open_bundle(trained(each.name, past))])))
    return _with_means(rows)


def trained(name: str, past: Table, architecture: str | None = None, horizon: str | None = None) -> Path:
    """Fine-tuned, or with `architecture` from scratch. It is kept until the bundled weights change."""
    from spotcast.training.fitting.market import train

    base = bundled_forecaster().bundle_for(past.step)
    folder = RUNS / "trained" / base.manifest.digest / name
    if folder.exists():
        return folder
    options = TrainOptions.of(arch=architecture, from_scratch=bool(architecture), horizon=horizon)
    return train([Prepared.of(past)], folder, options).path


def main(sections: list[str] = typer.Argument(None)) -> None:  # noqa: B008
    print_sections((unseen, later, unusual, tails, own_models), sections)


if __name__ == "__main__":
    typer.run(main)
