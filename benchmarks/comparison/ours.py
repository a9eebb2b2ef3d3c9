"""spotcast's entrants. The networks are scored as they are served, through ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.comparison.contest import Entrant, untrained
from benchmarks.comparison.inputs import HORIZON
from spotcast.model import features
from spotcast.model.availability import replay
from spotcast.model.bundle import bundled, open_bundle
from spotcast.model.data.kinds import WEATHER
from spotcast.model.data.markets import Market
from spotcast.model.data.series import Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.distribution import MEDIAN
from spotcast.model.features.calendar import Calendar, calendar
from spotcast.model.forecaster import Forecaster
from spotcast.training.fitting.examples import window_at
from spotcast.training.fitting.market import train
from spotcast.training.options import TrainOptions
from spotcast.training.prepare import Prepared


@dataclass(frozen=True)
class Served:
    bundle: Path | None = None  # None: the bundled model
    weather: bool = True
    calendar: bool = True

    def __call__(self, table: Table, origins: Ints) -> Floats:
        with self.inputs(table) as seen:
            return replay(_forecaster(self.bundle), seen, origins, HORIZON)[..., MEDIAN]

    @contextmanager
    def inputs(self, table: Table) -> Iterator[Table]:
        with nullcontext() if self.calendar else patch.object(features, "calendar", _blank_calendar):
            yield table if self.weather else _without_weather(table)


def fit(past: Table, folder: Path, weather: bool = True, calendar: bool = True, **options: object) -> Served:
    served = Served(folder / "bundle", weather, calendar)
    with served.inputs(past) as seen:
        train([Prepared.of(seen)], folder / "bundle", TrainOptions.of(from_scratch=True, **options))
    return served


def anchor(table: Table, origins: Ints) -> Floats:
    """The regressions' guess, which every network corrects."""
    encoded = features.encode_all([window_at(table, origin) for origin in origins.tolist()])
    return np.array([each.scale.invert(each.inputs["horizon"][:, 0]) for each in encoded])


def _has_weather(table: Table) -> bool:
    return not WEATHER.isdisjoint(table.names)


@cache
def _forecaster(bundle: Path | None) -> Forecaster:
    return Forecaster([open_bundle(bundle)] if bundle else bundled())


def _without_weather(table: Table) -> Table:
    return table.with_covariates([name for name in table.names if name not in WEATHER])


def _blank_calendar(market: Market, origin: int, past: int, ahead: int) -> Calendar:
    real = calendar(market, origin, past, ahead)
    blank = Calendar(*map(np.zeros_like, (real.regressors, real.whitened, real.ahead)))
    blank.regressors[-1] = 1  # the intercept
    blank.whitened[-1] = real.whitened[-1]
    blank.ahead[0] = 1  # always midnight, so a market's correction cannot tell the hours apart
    return blank


ENTRANTS = {
    "price-transformer": Entrant("PriceTransformer", partial(fit, arch="price-transformer")),
    "encoder-decoder": Entrant("Encoder-decoder", partial(fit, arch="encoder-decoder")),
    "autoformer": Entrant("Autoformer", partial(fit, arch="autoformer")),
    "dense": Entrant("PriceTransformer, dense attention", partial(fit, window=672)),
    "huber": Entrant("PriceTransformer, Huber loss", partial(fit, loss="huber")),
    "no-calendar": Entrant("PriceTransformer, no calendar", partial(fit, calendar=False)),
    "no-weather": Entrant("PriceTransformer, no weather", partial(fit, weather=False), applies=_has_weather),
    "anchor": untrained("The regressions alone", anchor),
    "bundled": untrained("Bundled model, zero-shot", Served()),
}
