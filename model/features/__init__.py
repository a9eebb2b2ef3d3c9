"""From windows of aligned data to the network's inputs, and from its output back to prices.

Training and serving both go through `encode_all`. Each window is first put on its own scale. Those of one
shape are then fitted together, along an axis of windows (see `days`), and so share the cost of NumPy's calls.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spotcast.model.bundle import FORMAT
from spotcast.model.data.kinds import group_of
from spotcast.model.data.series import DAY, HOUR, QUARTER, Floats
from spotcast.model.data.table import Table
from spotcast.model.distribution import OUTERMOST, Levels, chances, interpolation, limited_mean, quantiles_at
from spotcast.model.features import tokens
from spotcast.model.features.anchor import add_past_only, fit_anchor
from spotcast.model.features.calendar import Calendar, calendar
from spotcast.model.features.covariates import Covariates, as_output, pool, standardise
from spotcast.model.features.days import MONTH, fill, flat
from spotcast.model.features.limits import Bounds, learn_limits
from spotcast.model.features.price_curve import fit_curve
from spotcast.model.features.quarters import quarter_inputs
from spotcast.model.features.regression import combine
from spotcast.model.features.scale import Scale, clip_spikes
from spotcast.model.features.steps import step_inputs

_FIRST_DAY = 0.2  # its weight in the regressions: it has no days before it to be compared with
_BATCH = 16  # windows that are fitted together. More no longer fit in the processor's cache


@dataclass(frozen=True)
class Features:
    inputs: dict[str, Floats]
    scale: Scale
    bounds: Bounds
    residuals: Floats  # (past days, 24): scaled prices less what the covariates and the calendar explain
    format: int

    def decode(self, output: Floats, given: Levels, wanted: Levels) -> Floats:
        """The network's output, (horizon, its levels and the mean), as prices at the levels wanted."""
        (floor, cap), _, hard, _ = self.bounds
        quantiles = self._limited(output, given, wanted + given)
        own = quantiles[:, len(wanted) :]
        if self.format > 2:  # the network's own mean falls short in spiky markets
            mean = np.vecdot(own, chances(given)).clip(own[:, 0], own[:, -1])  # against rounding
        else:
            mean = limited_mean(self.scale.invert(output), given, max(floor, hard[0]), min(cap, hard[1]))
        return np.concatenate([quantiles[:, : len(wanted)], mean[:, None]], axis=1)

    def _limited(self, output: Floats, given: Levels, wanted: Levels) -> Floats:
        (floor, cap), _, hard, (under, over) = self.bounds
        prices = self._quantiles(output, given, wanted).clip(floor, cap)
        # A learnt limit may be passed, so a share of the tail beyond it stays there.
        if floor > hard[0] and (low := [at for at, level in enumerate(wanted) if level < under - 1e-9]):
            tail = self._quantiles(output, given, tuple(wanted[at] / under for at in low))
            prices[:, low] = np.minimum(prices[:, low], tail)
        if cap < hard[1] and (high := [at for at, level in enumerate(wanted) if 1 - level < over - 1e-9]):
            tail = self._quantiles(output, given, tuple(1 - (1 - wanted[at]) / over for at in high))
            prices[:, high] = np.maximum(prices[:, high], tail)
        return prices.clip(*hard)

    def _quantiles(self, output: Floats, given: Levels, wanted: Levels) -> Floats:
        quantiles = self.scale.invert(output[:, :-1] @ interpolation(given, wanted))
        if beyond := [at for at, level in enumerate(wanted) if not OUTERMOST[0] <= level <= OUTERMOST[-1]]:
            # These tails go on in prices. In scaled prices they would grow as a power of the odds.
            outermost = self._quantiles(output, given, OUTERMOST)
            quantiles[:, beyond] = quantiles_at(outermost, OUTERMOST, np.take(wanted, beyond))
        return quantiles


class _Scaled(NamedTuple):
    """One window, on its own scale. Its arrays have an axis of windows, of length 1."""

    window: Table  # in quarter-hours, if it came in shorter steps
    own_steps: Floats  # (2, 1, days, steps of a day): prices and the day-ahead price, from a month ago
    scale: Scale
    bounds: Bounds
    marks: Floats  # (3,): a price of zero, and the limits that the history sits at
    series: Floats  # (3, 1, past days, 24): prices with gaps filled, 1 where known, and weights
    calendar: Calendar
    covariates: Covariates
    past_only: Floats  # (names, past days, 24, steps an hour): the covariates without a value in the horizon


def encode(window: Table, format: int = FORMAT, familiar: Collection[str] | None = None) -> Features:
    return encode_all([window], format, familiar)[0]


def encode_all(
    windows: Sequence[Table], format: int = FORMAT, familiar: Collection[str] | None = None
) -> list[Features]:
    """Each window's history and horizon are whole days long, and it holds at least one price.

    Weights are only right with the features of their own bundle `format`. `familiar` names the covariates
    that a market's correction was fitted with.
    """
    waiting: dict[object, dict[int, _Scaled]] = {}
    encoded: dict[int, Features] = {}

    def fit(shape: object) -> None:
        alike = waiting.pop(shape)
        encoded.update(zip(alike, _encode_alike(list(alike.values()), format, familiar), strict=True))

    for place, window in enumerate(windows):
        scaled = _scale(window, format)
        shape = scaled.calendar.past, scaled.covariates.ramps.shape, window.step
        waiting.setdefault(shape, {})[place] = scaled
        if len(waiting[shape]) == _BATCH:
            fit(shape)
    for rest in list(waiting):
        fit(rest)
    return [encoded[place] for place in range(len(windows))]


def _scale(given_window: Table, format: int) -> _Scaled:
    window = _in_quarters(given_window) if given_window.step < QUARTER else given_window
    per_hour, first_format = HOUR // window.step, format == 1
    per_day = 24 * per_hour
    total = len(window.prices) // per_day
    past = max(total - int(np.isnan(window.prices).argmin()) // per_day, 2)
    ahead = window.covariates.shape[1] // per_day - total
    steps = window.prices[-past * per_day :].reshape(1, past, 24, per_hour)
    hourly = steps[..., 0] if per_hour == 1 else _means(steps)

    scale = Scale.of(hourly.ravel())
    if not scale.spread:  # every hour is alike, but its quarters may differ
        scale = Scale.of(steps.ravel())
    bounds = learn_limits(given_window, scale.spread)
    prices, known, weights = series = np.empty((3, *hourly.shape), np.float32)
    series[1:] = ~np.isnan(hourly)
    weights[:, 0] *= _FIRST_DAY
    recent = given_window.prices[-min(past, MONTH) * DAY // given_window.step :]
    scaled = scale.apply(np.concatenate([(0, *bounds.met), hourly.ravel(), recent]))
    marks, hours, recent = scaled[:3], scaled[3 : -len(recent)], scaled[-len(recent) :]
    prices[:] = clip_spikes(fill(hours.reshape(hourly.shape), known), abrupt=first_format)

    dates = calendar(window.market, window.origin, past, ahead)
    raw = window.covariates if first_format else as_output(window)
    own_steps = np.full((2, 1, min(past, MONTH) + ahead, DAY // given_window.step), np.nan, np.float32)
    own_steps[0].ravel()[: len(recent)] = recent
    if format > 2 and (rows := [at for at, name in enumerate(window.names) if group_of(name) == "day_ahead"]):
        own_steps[1].ravel()[:] = scale.apply(given_window.covariates[rows[0], -own_steps[1].size :])
        raw = raw.copy()
        raw[rows] = scale.apply(raw[rows])  # or its spikes would rule the regressions
    raw = raw[:, (total - past) * per_day :].reshape(-1, 1, past + ahead, 24, per_hour)
    past_only = raw[np.isnan(raw[:, 0, past:]).all((1, 2, 3)), 0, :past]
    given = standardise(window.names, raw, dates, carry=not first_format)
    covariates = given if first_format else pool(given, prices, weights, dates)
    return _Scaled(window, own_steps, scale, bounds, marks, series, dates, covariates, past_only)


def _encode_alike(batch: list[_Scaled], format: int, familiar: Collection[str] | None) -> list[Features]:
    prices, known, weights = _join([each.series for each in batch])
    dates = Calendar(*map(_join, zip(*(vars(each.calendar).values() for each in batch), strict=True)))
    covariates, per_hour = [each.covariates for each in batch], HOUR // batch[0].window.step
    values, masks = _join([own.values for own in covariates]), _join([own.known for own in covariates])
    marks = np.array([each.marks for each in batch]).T[..., None, None]

    curve = fit_curve(prices, weights, values, dates)
    fit = fit_anchor(prices, known, values, dates.regressors, curve)
    for at, each in enumerate(batch):
        if format > 2 and len(each.past_only):
            add_past_only(fit, at, _means(each.past_only), known[at])
    unit = tokens.error_unit(fit, known)
    slots = tokens.covariate_slots([own.names for own in covariates], values, masks, curve, dates.past)
    inputs = {
        "history": tokens.history_inputs(fit, known, dates, unit),
        "horizon": tokens.horizon_inputs(fit, known, dates, slots, curve, unit, marks[0]),
    }
    if format > 1:
        unseen, counts = np.zeros((len(batch), 1, 24)), np.array([[[len(own.given)]] for own in covariates])
        holds = np.ones((1, *fit.anchor.shape), np.float32)
        for at, own in enumerate(covariates):
            for step in batch[at].window.unseen:
                unseen[at, 0, step // per_hour] += 1 / per_hour
            if familiar is not None:
                holds[0, at] = tokens.familiarity(own, curve.effects[at] / unit.item(at), familiar)
        inputs["context"] = tokens.context_inputs(fit, known, marks[1:], unseen, counts, unit)
        inputs["familiar"] = holds
    phase = np.array([[[each.window.origin % HOUR / HOUR]] for each in batch])
    if per_hour > 1:
        scaled = [each.scale.apply(each.window.prices[-known[0].size * per_hour :]) for each in batch]
        steps = np.array(scaled).reshape(*known.shape, per_hour).transpose(3, 0, 1, 2).copy()
        ramps = combine(curve.effects, _join([own.ramps for own in covariates])).transpose(3, 0, 1, 2)
        inputs["quarters"] = quarter_inputs(steps, ramps, fit, unit, phase)
    by_window = {name: flat(rows).transpose(1, 2, 0) for name, rows in inputs.items()}  # (hours, columns)
    if format > 2:
        (own_prices, day_ahead), ahead = _join([each.own_steps for each in batch]), fit.anchor.shape[1]
        rows = step_inputs(own_prices[:, :-ahead], day_ahead, unit, phase)
        by_window["steps"] = rows.reshape(len(rows), len(batch), 24 * ahead, -1).transpose(1, 2, 3, 0)
    return [
        Features({name: rows[at] for name, rows in by_window.items()}, of.scale, of.bounds, residuals, format)
        for at, (of, residuals) in enumerate(zip(batch, fit.residuals, strict=True))
    ]


def _join(stacks: Sequence[Floats]) -> Floats:
    """Along the axis of windows. What all have in common, as a fleet's nodes may, is then worked on once."""
    return stacks[0] if all(each is stacks[0] for each in stacks) else np.concatenate(stacks, axis=1)


def _in_quarters(window: Table) -> Table:
    """They count back from the origin, so they need not be the clock's."""
    parts = QUARTER // window.step
    prices, covariates = (
        _means(rows.reshape(*rows.shape[:-1], rows.shape[-1] // parts, parts))
        for rows in (window.prices, window.covariates)
    )
    unseen = tuple({step // parts for step in window.unseen})
    return replace(window, step=QUARTER, prices=prices, covariates=covariates, unseen=unseen)


def _means(steps: Floats) -> Floats:
    """Of the known values along the last axis."""
    known, ones = ~np.isnan(steps), np.ones(steps.shape[-1])
    count = known @ ones
    return np.where(known, steps, 0) @ ones / np.where(count, count, np.nan)
