"""The network's inputs: a row for each hour of the last four weeks, and one for each hour ahead."""

from collections.abc import Collection
from functools import lru_cache
from itertools import accumulate
from math import log1p, tanh

import numpy as np

from spotcast.model.data.kinds import letters_of
from spotcast.model.data.series import Floats, Ints
from spotcast.model.features import days
from spotcast.model.features.anchor import AnchorFit
from spotcast.model.features.calendar import Calendar, days_off
from spotcast.model.features.covariates import Covariates
from spotcast.model.features.days import MONTH, WEEK, extremes, mean, shares, squash, stack
from spotcast.model.features.price_curve import Curve
from spotcast.model.features.regression import combine
from spotcast.model.features.scale import LIMIT


class Columns(dict[str, slice]):
    """Groups of an input's columns, in order. Stored weights depend on that order."""

    def __init__(self, **widths: int) -> None:
        ends = list(accumulate(widths.values()))
        self.update({name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)})
        self.width = ends[-1]

    def span(self, first: str, last: str) -> slice:
        """From one group to another, both included."""
        return slice(self[first].start, self[last].stop)


SLOTS = ("load", "wind", "solar", "temperature", "wind_speed", "cloud_cover", "radiation")
HISTORY_HOURS = 2016  # that the regressions read
HISTORY_DAYS = 28  # of them, that the network reads too

HISTORY = Columns(price=1, residual=1, error=1, day_off=1, known=1)
HORIZON = Columns(
    anchor=1,
    unit=1,  # the size of recent errors
    # Prices that this hour might come to, each as its distance from the anchor.
    other_fits=7,
    last_days=6,
    curve_with_last_residuals=3,
    last_weeks=2,
    curve_with_last_weeks_residual=1,
    usual=2,
    week_extremes=2,
    like_fits=3,
    landmarks=6,
    anchor_shapes=3,
    # How the regression has fared lately.
    errors_by_hour=7,
    latest_errors=7,
    trends=3,
    # The request, and its market.
    log_unit=1,
    history_length=1,
    last_day_known=1,
    zero_price=1,
    covariate_strength=1,
    covariate_count=1,
    masked_strength=1,
    character=4,
    strain=4,
    first_hours=2,
    later_day=1,
    log_lead_day=1,
    # The rows of `Calendar.ahead`.
    clock=2,  # the cosine of the local time of day, 1 at midnight, and its sine
    clock_harmonics=4,
    weekday=7,
    holiday=1,
    day_off=1,
    nearby_days_off=5,
    year_end=1,
    clock_change=1,  # hours that the clocks have gone forward since the last day of history
    clock_change_in_week=1,
    named_covariates=4 * len(SLOTS),
    other_covariate=5,
)
# What the regressions cannot express: each hour's usual prices, limits, and how plain rules fared.
CONTEXT = Columns(
    # Prices, each as its distance from the anchor.
    week_quantiles=3,
    month_quantiles=8,
    limits=2,  # the floor and the cap; 0 where there is none
    plateau=1,  # where the last week's prices lie closest together
    extremes=2,
    # The errors of five plain rules, against the regression's.
    rules_by_day=10,
    rules_by_hour=5,
    at_limits=6,
    has_limits=2,
    plateau_width=1,
    flat_hours=1,
    error_sizes=3,
    covariate_count=1,  # before they are pooled
    missing=1,
    unseen=1,
)
_WEEK_LEVELS, _MONTH_LEVELS = (0.2, 0.5, 0.8), (0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.96, 1)
_PLATEAU = 20  # hours
_AT_LIMIT, _FLAT = 0.02, 0.02  # in scaled prices, and in error units
_RULE_DAYS = 21
_RULE_HALF_LIVES, _LIMIT_HALF_LIVES, _MISSING_HALF_LIFE = (1, 6), (0.5, 3, 12), 3  # days
_TELLING = 0.2  # an effect, in units of the recent error, that halves a market's correction
_DISTANCE = 1.5  # error units that make a distance of 1
_UNIT_HALF_LIFE, _USUAL_HALF_LIVES = 10, (2, 12)  # days
_ASSUMED_UNIT, _LEAST_UNIT = 0.5, 0.02  # scaled prices. The first weighs as much as a day of errors
_STRONGEST = 3  # of the covariates' effects together
_LIKE_DAYS, _LIKE_HOURS, _CHARACTER_DAYS = 10, 16, 14
# The rows of `_digests`: the last six days, the usual at two half-lives, and four plain means.
_LAST, _USUAL, _THREE_DAYS, _WEEK, _MONTH, _ALL = slice(6), slice(6, 8), 8, 9, 10, 11


def error_unit(fit: AnchorFit, known: Floats) -> Floats:
    """The size of recent errors. The network works in this unit, so calm and wild markets look alike."""
    count = known.shape[1] - 1
    weights = known[:, 1:] * days.recency(count, _UNIT_HALF_LIFE)
    total = mean(weights * abs(fit.errors[:, 1:])) + _ASSUMED_UNIT / count
    return np.asarray(total / (mean(weights) + 1 / count) + _LEAST_UNIT)


def history_inputs(fit: AnchorFit, known: Floats, calendar: Calendar, unit: Floats) -> Floats:
    """(HISTORY, windows, days, 24); zero where there is no price."""
    past = known.shape[1]
    read = slice(max(past - HISTORY_DAYS, 0), past)
    residuals = fit.residuals[:, read] - mean(fit.residuals[:, -WEEK:])
    values = squash(np.array([fit.prices[:, read], residuals, fit.errors[:, read] / unit]))
    rows, known = np.zeros((HISTORY.width, len(known), HISTORY_DAYS, 24), np.float32), known[:, read]
    rows[:, :, -past:] = stack(values, days_off(calendar.regressors[:, :, read]), known) * known
    return rows


def horizon_inputs(
    fit: AnchorFit, known: Floats, calendar: Calendar, slots: Floats, curve: Curve, unit: Floats, zero: Floats
) -> Floats:
    """(HORIZON, windows, lead days, 24). `slots` are the `covariate_slots`, and `zero` that price, scaled."""
    prices, anchor, errors = fit.prices, fit.anchor, fit.errors
    past, ahead = prices.shape[1], anchor.shape[1]
    digests, weeks_ago = _digests(past, ahead)
    series = np.array([prices, fit.residuals, errors, abs(errors), known])
    digested = (digests @ series).swapaxes(1, 2)[..., None, :]  # (series, digests, windows, 1, 24)
    price, residual, error, size, _ = digested
    mean_price, _, mean_error, mean_size, mean_known = mean(digested)
    weekday = series[:2].take(weeks_ago, axis=2).swapaxes(1, 2)  # (series, weeks, windows, lead days, 24)
    bent, last, week = curve.bent[:, past:], prices[:, -1:, -1:], prices[:, -WEEK:]
    ends = *extremes(week), prices[:, -MONTH:].min((1, 2), keepdims=True)

    rows = np.empty((HORIZON.width, *anchor.shape), dtype=np.float32)
    rows[HORIZON["anchor"]], rows[HORIZON["unit"]] = anchor, unit
    rows[HORIZON["other_fits"]] = fit.views
    rows[HORIZON["last_days"]] = price[_LAST]
    rows[HORIZON["curve_with_last_residuals"]] = bent + residual[:3]
    rows[HORIZON["last_weeks"]] = weekday[0]
    rows[HORIZON["curve_with_last_weeks_residual"]] = bent + weekday[1, 0]
    rows[HORIZON["usual"]] = price[_USUAL]
    rows[HORIZON["week_extremes"]] = week.min(1, keepdims=True), week.max(1, keepdims=True)
    rows[HORIZON["like_fits"]] = _like_fits(fit)
    rows[HORIZON["landmarks"]] = last, mean_price[0], *ends, zero
    rows[HORIZON["anchor_shapes"]] = anchor @ _SHAPES
    rows[HORIZON.span("other_fits", "anchor_shapes")] -= anchor

    rows[HORIZON["errors_by_hour"]] = np.concatenate([error[:2], error[_USUAL], size[_USUAL], fit.risk[None]])
    lately = mean_error[0], mean_error[_THREE_DAYS], mean_size[0], mean_size[_THREE_DAYS]
    rows[HORIZON["latest_errors"]] = *errors[:, -1, -3:].T[..., None, None], *lately
    trends = mean_price[0] - mean_price[_WEEK], mean_price[_WEEK] - mean_price[_MONTH]
    rows[HORIZON["trends"]] = last - prices[:, -1:, -2:-1], *trends
    in_units = HORIZON.span("other_fits", "trends")
    rows[in_units] = squash(rows[in_units] / (_DISTANCE * unit))

    rows[HORIZON["log_unit"]] = np.log(unit) + 1
    rows[HORIZON["history_length"]] = np.log(mean_known[_ALL] * (past * 24 / HISTORY_HOURS)) / 2
    rows[HORIZON["last_day_known"]] = mean_known[0]
    rows[HORIZON["zero_price"]] = np.arcsinh(zero)
    rows[HORIZON.span("covariate_strength", "masked_strength")] = slots[:3]
    rows[HORIZON["character"]] = np.log(_character(series[:3, :, -_CHARACTER_DAYS - 1 :]) / unit + 0.1)
    rows[HORIZON["strain"]] = _strain(curve, past)
    rows[HORIZON.span("first_hours", "log_lead_day")] = _LEAD[:, None, :ahead]
    rows[HORIZON.span("clock", "clock_change_in_week")] = calendar.ahead
    rows[HORIZON.span("named_covariates", "other_covariate")] = slots[3:]
    return rows


@lru_cache(maxsize=256)
def _digests(past: int, ahead: int) -> tuple[Floats, Ints]:
    """Weights of days, (digests, past days); and each lead day's weekday in the last two weeks."""
    each = np.eye(past, dtype=np.float32)
    last = each.take(past - 1 - np.arange(_LAST.stop), axis=0, mode="clip")
    means = [each[-count:].mean(0) for count in (3, WEEK, MONTH, past)]
    week_ago = past - WEEK + np.arange(ahead) % WEEK
    digests = np.vstack([last, shares(past, *_USUAL_HALF_LIVES), means])
    return digests, np.maximum([week_ago, week_ago - WEEK], 0)


def _like_fits(fit: AnchorFit) -> Floats:
    """The quartiles of recent prices, at any hour, whose fit came nearest the anchor: floors and plateaus."""
    prices, half = days.flat(fit.prices[:, -_LIKE_DAYS:]), _LIKE_HOURS // 2
    fits = prices - days.flat(fit.errors[:, -_LIKE_DAYS:])
    near = np.empty((*fit.anchor.shape, _LIKE_HOURS), np.float32)
    for window, order in enumerate(fits.argsort()):
        first = fits[window].take(order[half:-half]).searchsorted(fit.anchor[window])
        near[window] = prices[window].take(order).take(first[..., None] + _AROUND)
    near.sort()
    return np.asarray(near @ _QUARTILES).transpose(3, 0, 1, 2)


def _character(series: Floats) -> Floats:
    """How far prices, the curve and its residuals move in a day, and how rough the errors are."""
    price, residual = series[:2, :, 1:] - series[:2, :, :-1]
    return mean(abs(np.array([price, price - residual, residual, series[2, :, 1:] @ days.BEND])))


def _strain(curve: Curve, past: int) -> Floats:
    """Where the linear fit stands among its past values: beyond them, the curve is a guess."""
    month, ahead = curve.linear[:, :past][:, -MONTH:], curve.linear[:, past:]
    lowest, highest = extremes(month)
    rows = np.array([ahead - mark for mark in (curve.centre, highest, lowest, month[:, -1:])])
    return squash(rows / (curve.spread + 0.05))


def covariate_slots(names: list[list[str]], values: Floats, known: Floats, curve: Curve, past: int) -> Floats:
    """The covariates' strength, number and masked strength. Then for each known by name, and the strongest
    other: its value, its change on the last day and on the usual, and a mask. Last, that other's effect."""
    before, ahead, known = values[:, :, :past], values[:, :, past:], known[:, :, past:]
    usual, strength = shares(past, _USUAL_HALF_LIVES[1]) @ before, abs(curve.effects)
    masked = np.array([ahead, ahead - before[:, :, -1:], ahead - usual, known]) * known
    rows = np.zeros((3 + 4 * len(SLOTS) + 5, len(names), *ahead.shape[2:]), dtype=np.float32)
    rows[0], rows[2] = strength.sum(1)[:, None, None], combine(strength, 1 - known)
    rows[:3], rows[1] = np.minimum(rows[:3], _STRONGEST), log1p(len(values)) / 2
    for window, order in enumerate(strength.argsort().tolist()):
        for row in order:
            name = names[window][row]
            at = 3 + 4 * (SLOTS.index(name) if name in SLOTS else len(SLOTS))
            rows[at : at + 4, window] = masked[:, row, window % masked.shape[2]]
            if name not in SLOTS:
                rows[-1, window] = tanh(2 * curve.effects[window, row])
    return rows


def context_inputs(
    fit: AnchorFit, known: Floats, limits: Floats, unseen: Floats, covariates: Floats, unit: Floats
) -> Floats:
    """(CONTEXT, windows, lead days, 24). `limits` are scaled, to the scale's very end where there is none,
    `unseen` is (windows, 1, 24), and `covariates` their number."""
    prices, errors, limited = fit.prices, fit.errors, abs(limits) < LIMIT
    (windows, past, _), rows = prices.shape, np.empty((CONTEXT.width, *fit.anchor.shape), np.float32)
    ordered = np.sort(days.flat(prices[:, -WEEK:]))  # (windows, hours)
    widths, each = ordered[:, _PLATEAU:] - ordered[:, :-_PLATEAU], np.arange(windows)[:, None, None]
    plateau = widths.argmin(1)[:, None, None]
    rows[CONTEXT["week_quantiles"]] = days.quantiles(prices[:, -WEEK:], _WEEK_LEVELS)
    rows[CONTEXT["month_quantiles"]] = days.quantiles(prices[:, -MONTH:], _MONTH_LEVELS)
    rows[CONTEXT["limits"]] = limits
    rows[CONTEXT["plateau"]] = ordered[each, plateau + _PLATEAU // 2]
    rows[CONTEXT["extremes"]] = fit.extremes
    guesses = CONTEXT.span("week_quantiles", "extremes")
    rows[guesses] = squash((rows[guesses] - fit.anchor) / (_DISTANCE * unit))
    rows[CONTEXT["limits"]] *= limited

    # Yesterday, a week ago, the eve's last price, the regression, and the week's median (with hindsight).
    count = min(past - 1, _RULE_DAYS)
    lately, eve, week = prices[:, -count:], prices[:, -count - 1 : -1], np.sort(prices[:, -WEEK:], axis=1)
    median, week_ago = week[:, None, week.shape[1] // 2], days.lag(prices, WEEK)[:, -count:]
    rules = lately - eve, lately - week_ago, lately - eve[..., -1:], errors[:, -count:], lately - median
    means = (shares(count, *_RULE_HALF_LIVES) @ abs(np.array(rules))).swapaxes(1, 2)
    means = means[..., None, :]  # (rules, half-lives, windows, 1, 24)
    ranked = np.sort(abs(days.flat(errors[:, -MONTH:])))
    rows[CONTEXT["rules_by_day"]] = (means @ days.MEAN).reshape(-1, windows, 1, 24)
    rows[CONTEXT["rules_by_hour"]] = means[:, 1]
    small_to_extreme = [count * 6 - 1, -count * 2, -3]
    rows[CONTEXT["error_sizes"]] = ranked.T[small_to_extreme, :, None, None]
    for sizes in (CONTEXT.span("rules_by_day", "rules_by_hour"), CONTEXT["error_sizes"]):
        rows[sizes] = np.log(rows[sizes] / unit + 0.05) / 2

    at_limits = shares(count, *_LIMIT_HALF_LIVES) @ (abs(lately - limits) < _AT_LIMIT)
    rows[CONTEXT["at_limits"]] = at_limits.swapaxes(1, 2).reshape(-1, windows, 1, 24)
    rows[CONTEXT["has_limits"]] = limited
    rows[CONTEXT["plateau_width"]] = np.log(widths[each, plateau] / unit + 0.01) / 3
    still = abs(lately[:, -WEEK:, 1:] - lately[:, -WEEK:, :-1]) < _FLAT * unit
    rows[CONTEXT["flat_hours"]] = still.sum((1, 2), keepdims=True) * (3 / (24 * still.shape[1]))
    rows[CONTEXT["covariate_count"]] = np.log1p(covariates) / 2
    rows[CONTEXT["missing"]], rows[CONTEXT["unseen"]] = 1 - shares(past, _MISSING_HALF_LIFE) @ known, unseen
    return rows


def familiarity(covariates: Covariates, effects: Floats, familiar: Collection[str]) -> float:
    """From 1 to 0, as covariates that a market's correction has never met come to explain the price."""
    met = set(map(letters_of, familiar))
    new = abs(effects) @ covariates.shares @ [letters_of(name) not in met for name in covariates.given]
    return float(1 / (1 + (new / _TELLING) ** 2))


_AROUND = np.arange(_LIKE_HOURS)
_SHAPES = np.array([days.MEAN, days.SAME + days.SLOPE, days.SAME + days.BEND])[:, None]
_HOURS = np.arange(64 * 24).reshape(-1, 24)
_LEAD = np.array([np.exp(-_HOURS / 2), np.exp(-_HOURS / 8), _HOURS >= 24, np.log1p(_HOURS // 24)], "f4")
_QUARTILES = np.array([np.exp(-0.5 * ((_AROUND - at) / 1.5) ** 2) for at in (2.5, 7.5, 12.5)], "f4").T
_QUARTILES /= _QUARTILES.sum(0)
