"""The one path from a query to its answer, for HTTP, the commands and Python alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spotcast.app.dispatch.entry import Entry
from spotcast.app.dispatch.options import Output
from spotcast.app.dispatch.schedule import lay_out
from spotcast.app.dispatch.tables import Columns, as_times, rounded
from spotcast.app.dispatch.tariff import Tariff, tariffs
from spotcast.model.daily import FIGURES, whole_days
from spotcast.model.data.series import DAY, Bools, Floats
from spotcast.model.data.time import local_date, start_of_day
from spotcast.model.errors import InputError, Notice, attempt
from spotcast.model.forecaster import Forecaster, Job, Pending
from spotcast.model.query import Forecast, Query

_PLAIN = Output()


@dataclass(frozen=True)
class Answer:
    forecast: Forecast  # at the step, in the unit and with the tariff that were asked for
    known: Bools  # for each step; in a known one, every quantile is the price
    buy: Floats  # the price to plan on
    sell: Floats  # the same for what is sold
    output: Output
    live: bool
    tariff: Tariff  # from the market's prices to the answer's
    entry: Entry | None = None  # for the record, if the query asks

    def table(self) -> Columns:
        return forecast_table(self.forecast, self.optional_columns())

    def optional_columns(self) -> Columns:
        value: Columns = {"value": rounded(self.buy)} if self.output.quantile else {}
        value |= {"export": rounded(self.sell)} if self.output.export_options else {}
        return {**value, "known": self.known} if self.live else value


def answer(forecaster: Forecaster, query: Query, output: Output = _PLAIN, live: bool = False) -> Answer:
    """A `live` answer begins with the known prices from now on."""
    (answered,) = answer_all(forecaster, [query], output, live)
    if isinstance(answered, InputError):
        raise answered
    return answered


def answer_all(
    forecaster: Forecaster, queries: Sequence[Query], output: Output = _PLAIN, live: bool = False
) -> list[Answer | InputError]:
    """What `answer` gives for each query, but sooner: their features are made together."""
    begun = [attempt(_begin, forecaster, query, output, live) for query in queries]
    jobs = [each[0] for each in begun if not isinstance(each, InputError)]
    pending = iter(forecaster.submit([(job.bundle, job.plan) for job in jobs]))
    return [each if isinstance(each, InputError) else attempt(each[1], next(pending)) for each in begun]


def _begin(
    forecaster: Forecaster, query: Query, output: Output, live: bool
) -> tuple[Job, Callable[[Pending], Answer]]:
    """The job for the network, and what makes the answer of its output."""
    buying, selling, unit = tariffs(output, query)
    shown, planned = output.quantiles or query.quantiles, output.planned_level
    query = replace(query, quantiles=(*shown, planned or 0.5), details=output.details(query.details))
    query = replace(query, five_minutes=True) if output.step == 5 else query
    now, layout = int(time.time()), None
    since = _since(query, output, now) if live or _reach_the_present(query, output, now) else None
    if since is not None or output.step_seconds is not None:  # or there is nothing to lay the forecast beside
        layout = lay_out(forecaster.registry, query, output.step_seconds, since, now)
    job = forecaster.prepare(layout.query if layout else query)

    def finish(pending: Pending) -> Answer:
        forecast = forecaster.finish(job, pending)
        entry = Entry.of(query, forecast, live, None if layout else job.table) if query.recorded else None
        known = np.zeros(len(forecast.values), np.bool_)
        if layout:
            forecast, known = layout.fill(forecaster, forecast)
            forecast = job.beside_day_ahead(forecast)
        notices = [*forecast.warnings, *query.notices]
        if query.market.timezone == "UTC" and any(fee.spans for fee in buying.fees + selling.fees):
            cause = "the fees' hours are taken as UTC; for local hours, give `market` or `timezone`"
            notices.append(Notice("fees_in_utc", cause))
        if forecast.details.daily and not any(whole_days(query.market.timezone, forecast.edges)):
            cause = "no local day lies wholly within the forecast, so `daily` is empty; try the horizon P2D"
            notices.append(Notice("no_whole_day", cause))

        spot, column = forecast.values, forecast.levels.index(planned) if planned else -1
        retail, sell = buying.apply(spot, forecast.edges), selling.apply(spot[:, column], forecast.edges)
        forecast = replace(forecast, values=retail, unit=unit, shown=shown, warnings=notices)
        return Answer(forecast, known, retail[:, column], sell, output, live, buying, entry)

    return job, finish


def forecast_table(forecast: Forecast, more: Columns) -> Columns:
    """A row for each step. `more` columns follow the quantiles."""
    edges, values = as_times(forecast.edges), rounded(forecast.values)
    at_level = dict(zip(forecast.levels, values.T, strict=False))
    return {
        "start": edges[:-1],
        "end": edges[1:],
        "price": at_level[0.5],
        "mean": values[:, -1],
        **{f"q{level}": at_level[level] for level in forecast.shown},
        **more,
        **{f"below_{price_label(price)}": chances for price, chances in forecast.below.items()},
        **({} if forecast.above_day_ahead is None else {"above_day_ahead": forecast.above_day_ahead}),
        **_daily_columns(forecast),
        **{f"scenario_{number}": path for number, path in enumerate(rounded(forecast.scenarios), start=1)},
    }


def price_label(price: float) -> str:
    """0, 250 or -0.0001: as a caller would write it."""
    return np.format_float_positional(price, trim="-")


def _daily_columns(forecast: Forecast) -> dict[str, Floats]:
    """A day's figures stand in each of its rows. They are NaN in the rows of a day that is not whole."""
    if not forecast.details.daily:
        return {}
    parts = [*(f"q{level}" for level in forecast.shown), "mean"]
    table = np.full((len(FIGURES), len(parts), len(forecast.values)), np.nan)
    for day in forecast.daily:
        for name, values in day.figures.items():
            table[FIGURES.index(name), :, day.steps] = values[:, None]
    names = [f"{figure}_{part}" for figure in FIGURES for part in parts]
    return dict(zip(names, rounded(table).reshape(len(names), -1), strict=True))


def _reach_the_present(query: Query, output: Output, now: int) -> bool:
    """A consumer plans from now, so it needs the caller's own prices for the hours before the forecast."""
    if output.consumer is None or query.origin is not None or not query.prices:
        return False
    times = np.concatenate([series.times[~np.isnan(series.values)] for series in query.prices])
    return bool(len(times) and times.min() < now - DAY < times.max() < now + 7 * DAY)


def _since(query: Query, output: Output, now: int) -> int:
    if output.consumer and output.consumer.from_midnight:
        return start_of_day(query.market.timezone, local_date(query.market.timezone, now))
    return now
