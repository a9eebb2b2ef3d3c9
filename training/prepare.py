"""A series as training and retraining take it. This needs no torch, so bad data is refused quickly."""

from collections.abc import Sequence
from datetime import date
from importlib.util import find_spec
from typing import NamedTuple

from spotcast.model.availability import Availability, availability
from spotcast.model.data.align import align, read_prices
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.markets import Market
from spotcast.model.data.series import Ints, Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import start_of_day
from spotcast.model.errors import Notice, SpotcastError
from spotcast.model.options import IssueOptions
from spotcast.training.fitting.examples import before, midnights
from spotcast.training.options import RetrainOptions, TrainOptions


class Prepared(NamedTuple):
    table: Table
    known: Availability  # to the forecasts that are scored
    days: Ints  # the midnights to learn from, or to score

    @classmethod
    def of(cls, table: Table, known: Availability | None = None) -> "Prepared":
        """With all its days. By default, forecasts are issued at the market's gate closure."""
        return cls(table, known or availability(table, (), IssueOptions()), midnights(table))

    @property
    def warnings(self) -> list[Notice]:
        return [*self.known.warnings, *self.table.notices]


def prepare(
    market: Market,
    prices: Sequence[Series],
    covariates: Sequence[Series],
    options: TrainOptions | RetrainOptions,
    until: date | None = None,
    step: int | None = None,
) -> Prepared:
    """The data before the local day `until`, at `step` or else at that of the prices' model."""
    require_train_extra()
    end = start_of_day(market.timezone, until) if until else None
    given = read_prices(market, prices, end)
    table = align(market, prices, covariates, step or given.model_step, options.feed_checks)
    table = table if end is None else before(table, end)
    known = availability(table, covariates, options, step or given.answer_step)
    table = known.for_training(table)
    return Prepared.of(mask_faults(table) if options.feed_checks else table, known)


def require_train_extra() -> None:
    if not all(map(find_spec, ("torch", "onnxscript", "safetensors"))):
        # By the packages' own names, which works whether spotcast came from a clone, a git URL or a wheel.
        raise SpotcastError("training needs the train extra: pip install torch onnx onnxscript safetensors")
