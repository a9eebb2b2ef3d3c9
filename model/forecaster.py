"""A query in, a forecast out: alignment, features, ONNX Runtime and back."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from copy import copy
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from spotcast.model.bundle import Bundle, Registry
from spotcast.model.data.align import Prices, read_covariates, read_prices, tabulate
from spotcast.model.data.kinds import canonical
from spotcast.model.data.markets import Market
from spotcast.model.data.plan import Plan, Usage, check_reach, count_inputs, plan
from spotcast.model.data.segments import Segments, average
from spotcast.model.data.series import HOUR, QUARTER, Floats, extent, present
from spotcast.model.data.table import Status, Table
from spotcast.model.data.time import check_range, end_of_day, show
from spotcast.model.distribution import FINE_LEVELS, Levels, chance_above, mixture
from spotcast.model.errors import InputError, Notice
from spotcast.model.features import Features, encode_all
from spotcast.model.limits import SHORT_GAP
from spotcast.model.paths import Dependence
from spotcast.model.query import Forecast, Query, average_steps, horizon_steps
from spotcast.model.runtime import Device, Runtime
from spotcast.model.units import PriceUnit

_LEAP = 2 * HOUR  # in which the chance that a surprising leap lasts falls to 1/e


@dataclass(frozen=True)
class Job:
    """A query that is aligned and checked, and waits for its features and the network."""

    bundle: Bundle
    plan: Plan
    step: int  # of the answer
    query: Query
    inputs: dict[str, Usage]
    warnings: list[Notice]
    plan_without: Callable[[Collection[str]], Plan]
    covariates: dict[str, Segments]  # as they were sent, with no gap filled
    table: Table  # likewise, on the model's grid and beside the prices

    def without(self, *covariates: str) -> "Job":
        """Forecasts what the query would without these. Its counts are still the whole query's."""
        return replace(self, plan=self.plan_without(covariates))

    def beside_day_ahead(self, forecast: Forecast) -> Forecast:
        """With `above_day_ahead`, which is NaN where any part of a step lacks a sound day-ahead price."""
        if (name := self.query.day_ahead) is None:
            return forecast
        parts = max(forecast.step // QUARTER, 1)
        step, rows = forecast.step // parts, np.full((1, parts * len(forecast.values)), np.nan)
        if name in self.covariates:
            average(self.covariates[name], forecast.origin, step, rows[0])
        sent = Table(forecast.market, forecast.origin, step, rows[0], (name,), rows)
        prices = average_steps(sent.checked(self.plan.window.findings).covariates[0], parts)
        above = chance_above(forecast.values, forecast.levels, prices).round(4)
        return replace(forecast, above_day_ahead=np.where(np.isnan(prices), np.nan, above))


@dataclass(frozen=True)
class Pending:
    """A window that the network has been given."""

    bundle: Bundle
    plan: Plan
    features: Features
    output: Future[Floats]
    hedge: "Pending | None" = None

    def values(self, levels: Levels) -> Floats:
        """(steps, levels + 1): the quantiles, then the mean."""
        output, given = self.output.result()[self.plan.wanted], tuple(self.bundle.manifest.quantiles)
        values = self.features.decode(output, given, FINE_LEVELS if self.hedge else levels)
        if self.hedge:
            values = mixture(self._with_leap(values), self.hedge.values(FINE_LEVELS), self.plan.trust, levels)
        if not all(map(isfinite, extent(values))):
            raise InputError(
                "prices", "these prices and covariates give no finite forecast; check their range"
            )
        return values

    def _with_leap(self, values: Floats) -> Floats:
        """The network gives too little chance to a very large leap lasting, so that is added."""
        window, wanted = self.plan.window, self.plan.wanted
        if window.status()[-1] != Status.SURPRISING:
            return values
        lasts = (1 - self.plan.trust) * np.exp(-np.arange(wanted.start, wanted.stop) * window.step / _LEAP)
        last = window.prices[-1].clip(*self.features.bounds.hard)
        return mixture(np.full_like(values, last), values, lasts, FINE_LEVELS)


class Forecaster:
    """`forecast` does all of it, through `prepare`, `start` and `finish`. Any thread may call it."""

    def __init__(self, bundles: Sequence[Bundle], device: Device = "cpu", gather: bool = False) -> None:
        self.registry, self.runtime = Registry(tuple(bundles)), Runtime(bundles, device, gather)
        # Freeing one large block raises glibc's thresholds (mallopt(3)). Otherwise it returns the features'
        # memory to the system after every forecast, and each next one pays for the page faults.
        np.empty(2**24, np.uint8)

    @property
    def bundles(self) -> tuple[Bundle, ...]:
        return self.registry.bundles

    def serving(self, registry: Registry) -> "Forecaster":
        """Another forecaster on the same runtime. This one goes on with its own bundles."""
        other = copy(self)
        other.registry = registry
        return other

    def forecast(self, query: Query) -> Forecast:
        job = self.prepare(query)
        return self.finish(job, self.start(job))

    def prepare(self, query: Query) -> Job:
        if query.origin is not None:
            check_range(query.origin, query.origin, "origin")
        prices = read_query_prices(query)
        bundle = self.bundle_for(prices.model_step, query.market, query.model)
        manifest = bundle.manifest
        step = prices.answer_step
        known = prices.floor(prices.end, step)
        origin = known if query.origin is None else query.origin
        prices.check_origin(origin, step)
        most = manifest.horizon * manifest.step // step
        length = step * horizon_steps(query.horizon, step, most, origin, query.market.timezone)
        steps = length // manifest.step
        check_reach(manifest, query.market.timezone, known, origin, steps)

        issued = [s for s in query.covariates if query.as_of is None or (s.issued_at or 0) <= query.as_of]
        covariates, codes = read_covariates(prices, issued, manifest.step, query.feed_checks)
        first = known - manifest.history * manifest.step
        # The window moves back over masked prices, and a gap at its edge is filled from just outside it.
        margin = manifest.horizon * manifest.step + SHORT_GAP + manifest.step
        within = first - margin, known + margin

        def lay_out(given: dict[str, Segments]) -> tuple[Table, Plan]:
            table = tabulate(prices, given, manifest.step, within, codes)
            return table, plan(
                table, manifest, origin, steps, None, query.feed_checks, query.findings is not None
            )

        def plan_without(left_out: Collection[str]) -> Plan:
            return lay_out({name: of for name, of in covariates.items() if name not in left_out})[1]

        table, planned = lay_out(covariates)
        first = max(first, table.start)
        outside = [
            name for name, of in covariates.items() if not len(of.touching(first, origin + length).starts)
        ]
        if outside and (query.strict or len(outside) == len(covariates)):
            raise _outside_error(query, outside[0], first, origin + length)
        inputs, warnings = count_inputs(table, planned, step)
        for name in sorted({canonical(series.name) for series in query.covariates} - inputs.keys()):
            inputs[name] = Usage(0, 0, (origin + length - first) // step)
            cause = "it has no value" + ("" if query.as_of is None else " that was issued by as_of")
            warnings.append(Notice("covariate_unused", f"{name} is not used: {cause}"))
        timing = [*prices_after_origin(query), *_timing_warnings(query, prices, planned, origin, length)]
        warnings = [
            *self.registry.warnings(query.market, query.model, bundle),
            *timing,
            *table.notices,
            *warnings,
        ]
        warnings += _beyond_limits(query.market, planned.window.prices)
        return Job(bundle, planned, step, query, inputs, warnings, plan_without, covariates, table)

    def start(self, job: Job, familiar: float | None = None) -> Pending:
        return self.submit([(job.bundle, job.plan)], familiar)[0]

    def submit(self, plans: Sequence[tuple[Bundle, Plan]], familiar: float | None = None) -> list[Pending]:
        """`familiar` replaces each window's own input of that name."""
        hedges = [(bundle, p.hedge) for bundle, p in plans if p.hedge]
        hedged = iter(self.submit(hedges, familiar) if hedges else ())
        # All the features, then all the network: each stays in the processor's cache.
        by_bundle = {}
        for bundle in {bundle for bundle, _ in plans}:
            windows, manifest = [p.window for own, p in plans if own is bundle], bundle.manifest
            by_bundle[bundle] = iter(encode_all(windows, manifest.format, manifest.covariates))
        encoded = [next(by_bundle[bundle]) for bundle, _ in plans]
        for features in encoded if familiar is not None else ():
            features.inputs["familiar"] = np.full_like(features.inputs["familiar"], familiar)
        outputs = self.runtime.submit(
            [(bundle, p.horizon, of.inputs) for (bundle, p), of in zip(plans, encoded, strict=True)]
        )
        return [
            Pending(bundle, p, features, output, next(hedged) if p.hedge else None)
            for (bundle, p), features, output in zip(plans, encoded, outputs, strict=True)
        ]

    def finish(self, job: Job, pending: Pending) -> Forecast:
        window, manifest = job.plan.window, job.bundle.manifest
        levels, details = job.query.levels, job.query.details
        dependence = None
        if details.scenarios or details.daily:
            dependence = Dependence.of(window, pending.features, pending.output.result(), job.step)
        forecast = Forecast(
            model=manifest.id,
            market=window.market,
            origin=window.origin + job.plan.wanted.start * window.step,
            step=job.step,
            unit=job.query.unit,
            levels=levels,
            values=average_steps(pending.values(levels), job.step // window.step),
            inputs=job.inputs,
            warnings=job.warnings,
            id=job.query.id,
            shown=job.query.quantiles,
            details=details,
            dependence=dependence,
            limits=pending.features.bounds.applied(window.market),
        )
        return job.beside_day_ahead(forecast)

    def bundle_for(self, step: int, market: Market | None = None, model: str | None = None) -> Bundle:
        return self.registry.bundle_for(step, market, model)


def read_query_prices(query: Query) -> Prices:
    market = query.market.priced_in(PriceUnit.parse(query.unit or ""))
    prices = read_prices(market, query.prices, query.origin)
    prices = prices.at_five_minutes() if query.five_minutes else prices
    if query.findings is not None:
        return replace(prices, findings=tuple(query.findings))
    prices = prices.without_codes() if query.feed_checks else prices
    # Codes in the last rows, beside which the covariates end, stand for the prices that are still to come.
    ends = [series.times.max(initial=0) for series in query.covariates] if prices.findings else []
    if ends and max(ends) <= prices.end and query.origin is None:
        return replace(prices, end=int(prices.segments.ends[-1]))
    return prices


def stale_prices(query: Query, prices_end: int, forecast_end: int) -> list[Notice]:
    """Without an origin, a feed that has stalled would give the wrong day without a word."""
    if query.origin is not None:
        return []
    market, now = query.market, int(time.time())
    if forecast_end <= now:
        cause, advice = "the whole forecast lies in the past", None
    elif _is_a_day_late(market, prices_end, now):
        cause, advice = (
            "today's are missing, though they have cleared",
            "`origin=tomorrow` gives the day to bid for",
        )
    else:
        return []
    ended = f"the prices end at {show(market.timezone, prices_end)}"
    return [Notice("stale_prices", f"{ended}, so {cause}", "price", advice)]


def _is_a_day_late(market: Market, prices_end: int, now: int) -> bool:
    if market.real_time:
        return False
    # Where nothing says that they are an auction's, they may be real-time prices, which lag behind the clock.
    is_auction = market.real_time is False or (market.gate_closure and not market.two_settlements)
    lag = 0 if is_auction else 2 * HOUR
    # An auction's day may end an hour after the local one, as Finland's does.
    ended_before_today = end_of_day(market.timezone, prices_end - HOUR - 1) <= now
    return ended_before_today and prices_end + lag <= now


def prices_after_origin(query: Query) -> list[Notice]:
    """An origin left over from an earlier request would otherwise give the wrong day without a word."""
    if (origin := query.origin) is None:
        return []
    late = (
        series.values[series.times > origin if series.stamps == "end" else series.times >= origin]
        for series in query.prices
    )
    if not (count := sum(np.count_nonzero(~np.isnan(values)) for values in late)):
        return []
    message = (
        f"prices from the origin, {show(query.market.timezone, origin)}, onwards are not used ({count:,}); "
        "leave the origin out to forecast from the last price"
    )
    return [Notice("prices_after_origin", message)]


def _beyond_limits(market: Market, prices: Floats) -> Iterator[Notice]:
    """A limit in the answer's unit rather than the prices' would otherwise flatten the forecast unseen."""
    for name, limit, beyond in (("floor", market.floor, np.less), ("cap", market.cap, np.greater)):
        if limit is not None and (share := beyond(present(prices), limit).mean()) > 0.5:
            cause = f"{share:.0%} of the prices lie beyond the {name}, {limit:g}"
            yield Notice("prices_beyond_limit", f"{cause}. Is it in the prices' own unit?")


def _outside_error(query: Query, name: str, first: int, last: int) -> InputError:
    field = next(series.field for series in query.covariates if canonical(series.name) == name)
    window = " to ".join(show(query.market.timezone, at) for at in (first, last))
    return InputError(field, f"{name} has no value in the window of history and horizon, {window}")


def _timing_warnings(query: Query, prices: Prices, planned: Plan, origin: int, length: int) -> list[Notice]:
    timezone, known = query.market.timezone, planned.window.origin
    warnings = stale_prices(query, prices.end, origin + length)
    if (whole := prices.floor(prices.end, prices.answer_step)) < prices.end:
        message = f"prices after {show(timezone, whole)} do not cover a whole step and are not used"
        warnings.append(Notice("partial_last_step", message))
    if known < origin:
        early = f"{(origin - known) / HOUR:g} hours before the origin"
        message = f"the last usable price ends at {show(timezone, known)}, {early}"
        warnings.append(Notice("origin_bridged", message + "; the forecast looks that much further ahead"))
    return warnings
