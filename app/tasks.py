"""The verbs that the commands and the Python functions share. Their work can be sent to another process."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ContextDecorator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

from spotcast.app.dispatch.answer import Answer, answer_all
from spotcast.app.dispatch.consumers import consumer_json
from spotcast.app.dispatch.options import Output
from spotcast.app.files import Reading
from spotcast.app.fleet import Fleet, each, progress_bar
from spotcast.app.options import FleetOptions, ForecastOptions, RecordOptions
from spotcast.model import explain as explaining
from spotcast.model.availability import Watch
from spotcast.model.bundle import Bundle, bundled, open_bundle
from spotcast.model.data.series import Series
from spotcast.model.errors import BundleError, InputError, Notice, SpotcastError, attempt, listing
from spotcast.model.explain import Explanation
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query
from spotcast.model.units import PriceUnit
from spotcast.training import backtest as backtesting
from spotcast.training.evaluation.report import Page, page_of, page_of_many
from spotcast.training.evaluation.scores import Evaluation
from spotcast.training.options import BacktestOptions, JudgeOptions, RetrainOptions

if TYPE_CHECKING:
    from spotcast.training.retrain import Retraining


_FORECASTS_AT_ONCE = 32
_FORECASTS_PER_PROCESS = 500  # starting a process costs about two hundred

Rivals = dict[str, list[Series]]  # others' forecasts, by their keys in the scores, in the prices' unit


@dataclass(frozen=True)
class _Model:
    """Carries its bundle, so a worker needs no shared disk, and a retraining cannot split a fleet."""

    identity: str | None = None  # None: the bundled models
    bundle: Bundle | None = field(default=None, compare=False)

    @classmethod
    def at(cls, folder: str | None) -> "_Model":
        if folder is None:
            return cls()
        try:
            bundle = open_bundle(Path(folder).expanduser())
        except BundleError as error:
            raise InputError("model", str(error)) from None
        return cls(f"{bundle.path} {bundle.manifest.model_dump_json()}", bundle)


@lru_cache(maxsize=4)
def _forecaster(model: _Model) -> Forecaster:
    return Forecaster([model.bundle] if model.bundle else bundled())


# As in the service and in workers. More threads gain nothing here, and change the last digit.
_one_blas_thread: ContextDecorator = ThreadpoolController().wrap(limits=1, user_api="blas")


def forecast(
    readings: Fleet[Reading], asked: ForecastOptions, output: Output, many: FleetOptions, keep: RecordOptions
) -> Fleet[Answer]:
    work = partial(_answers, _Model.at(asked.model), output)
    queries = readings.map(partial(_query, asked))
    if url := keep.record or os.environ.get("SPOTCAST_RECORD"):
        from spotcast.app.record.store import Record

        record = Record(url)
        named = ((keep.id if name is None else str(name), query) for name, query in queries.done.items())
        queries = queries.with_results(replace(query, id=id, recorded=bool(id)) for id, query in named)
    answers = queries.run(work, many, "forecasting", _FORECASTS_AT_ONCE, _FORECASTS_PER_PROCESS)
    answers = answers.map(_writable) if output.consumer else answers
    if url:
        try:
            if not (entries := [of.entry.warned(of.forecast) for of in answers.done.values() if of.entry]):
                raise SpotcastError("a lone series needs an `id`")
            record.write(entries)
        except SpotcastError as error:  # it costs no forecast
            for answer in answers.done.values():
                answer.forecast.warnings.append(Notice("not_recorded", f"not recorded, since {error}"))
    return answers


def score(url: str | None, options: JudgeOptions) -> Fleet[Evaluation]:
    from spotcast.app.record import scores, store

    return scores.score(store.Record(url or os.environ.get("SPOTCAST_RECORD", "")), options)


@_one_blas_thread
def explain(reading: Reading, asked: ForecastOptions, day: int) -> Explanation:
    return explaining.explain(_forecaster(_Model.at(asked.model)), _query(asked, reading), day)


def backtest(
    readings: Fleet[Reading],
    against: Mapping[str, Fleet[Reading]],
    model: str | None,
    options: BacktestOptions,
    many: FleetOptions,
) -> Fleet[Evaluation]:
    """The progress is through the series or, for a lone one, through its origins."""
    watch = None if readings.has_ids else progress_bar(many, "forecasting")
    work = partial(_backtest, _Model.at(model), options, watch)
    return _with_rivals(readings, against).run(partial(each, work), many, "backtesting")


def backtest_page(backtests: Fleet[Evaluation]) -> Page:
    return replace(
        page_of_many(backtests.done) if backtests.has_ids else page_of(backtests.first),
        warnings=[notice for notice, _ in backtests.warnings(lambda result: result.warnings)],
        notes=[notice for notice, _ in backtests.warnings(lambda result: result.notes)],
        failures=[f"series {name}: {error}" for name, error in backtests.failed.items()],
    )


def retrain(
    own: Reading | None, reader: Mapping[str, Any], options: RetrainOptions, say: Callable[[str], None]
) -> "Retraining":
    """On the user's `own` data, or else on the `reader`'s live market. `say` hears how its download goes."""
    from spotcast.app.live.history import History
    from spotcast.app.settings import read_settings
    from spotcast.app.zones import find_zone
    from spotcast.training.retrain import retrain, retrain_live

    if own:
        return retrain(own.market, own.prices, own.covariates, options)
    if unused := [name for name, value in reader.items() if value is not None and name != "market"]:
        raise InputError(unused[0], "is for your own data, and none was given")
    zone = find_zone(reader["market"])
    return retrain_live(zone.market, History(read_settings(), zone, say), options)


def _query(asked: ForecastOptions, reading: Reading) -> Query:
    return reading.query(asked.origin, horizon=asked.horizon, feed_checks=asked.feed_checks)


@_one_blas_thread
def _answers(model: _Model, output: Output, queries: Sequence[Query]) -> list[Answer | InputError]:
    return answer_all(_forecaster(model), queries, output)


def _writable(answer: Answer) -> Answer:
    """A format that cannot hold one series' forecast is that series' error."""
    consumer_json(answer)
    return answer


@_one_blas_thread
def _backtest(
    model: _Model, options: BacktestOptions, watch: Watch | None, paired: tuple[Reading, Rivals]
) -> Evaluation:
    reading, rivals = paired
    unit = PriceUnit.of_prices(reading.unit, reading.market.currency)
    given = reading.market, reading.prices, reading.covariates
    return backtesting.backtest(_forecaster(model), *given, options, unit, rivals, watch)


def rivals_by_name(given: Any) -> dict[str, Any]:
    """One rival or several, by their keys, their files' names or a pandas Series' own, or else by number."""
    if isinstance(given, Mapping):
        return {str(name): rival for name, rival in given.items()}
    rivals = given if isinstance(given, list | tuple) else [] if given is None else [given]
    names = [Path(of).stem if isinstance(of, str | PathLike) else getattr(of, "name", None) for of in rivals]
    distinct = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return dict(zip(map(str, names if distinct else range(1, len(rivals) + 1)), rivals, strict=True))


def _with_rivals(
    readings: Fleet[Reading], against: Mapping[str, Fleet[Reading]]
) -> Fleet[tuple[Reading, Rivals]]:
    """`against` is by the user's names for them. A series is scored against those that have it."""
    by_key = {
        "against" if len(against) == 1 else f"against_{name}": _by_id(readings, other)
        for name, other in against.items()
    }

    def paired(series: Hashable, reading: Reading) -> tuple[Reading, Rivals]:
        others = {key: of[str(series)] for key, of in by_key.items() if str(series) in of}
        return reading, {key: _in_unit(other, reading.unit) for key, other in others.items()}

    return readings.with_results(attempt(paired, *series) for series in readings.done.items())


def _by_id(readings: Fleet[Reading], against: Fleet[Reading]) -> dict[str, Reading | InputError]:
    """Ids are matched as text."""
    ours, theirs = ([str(name) for name in of.outcomes] for of in (readings, against))
    if not (readings.has_ids and against.has_ids):
        if len(ours) > 1:
            raise InputError("against", "the prices are many series, so it needs their ids too")
        if len(theirs) > 1:
            raise InputError(
                "against", f"it holds forecasts for {listing(theirs, 5)}, but the prices are one series"
            )
        theirs = ours
    if set(ours).isdisjoint(theirs):
        raise InputError("against", f"none of its ids, {listing(theirs, 5)}, is one of the prices'")
    return dict(zip(theirs, against.outcomes.values(), strict=True))


def _in_unit(against: Reading | InputError, unit: str | None) -> list[Series]:
    """Where only the other forecast states its unit, the prices are taken to be in the preset's."""
    if isinstance(against, InputError):
        raise InputError("against", str(against))
    currency = against.market.currency
    theirs, ours = PriceUnit.parse(against.unit or ""), PriceUnit.of_prices(unit, currency)
    if not (theirs and theirs.money and ours.money):
        return against.prices
    if (factor := theirs.factor_to(ours, currency)) is None:
        cause = f"it is in {against.unit} and the prices are in {ours.text}"
        raise InputError("against", f"{cause}; convert one of them")
    return [replace(series, values=series.values * factor) for series in against.prices]
