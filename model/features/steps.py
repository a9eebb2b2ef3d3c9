"""The refiner's inputs: a row for each step ahead, from the last prices at the market's own step.

The other features are hourly, and draw a spike in. These keep it, since it may still be under way.
"""

from functools import lru_cache

import numpy as np

from spotcast.model.data.series import Floats
from spotcast.model.features.days import WEEK, extremes, fill, flat, quantiles, shares, squash
from spotcast.model.features.tokens import Columns

STEPS = Columns(
    # Scaled prices that this step might come to.
    last=1,
    before_last=3,
    latest_means=2,
    latest_extremes=4,
    last_days=2,
    week_quantiles=3,
    after_usual_moves=4,  # the last price, moved as prices have from this time of day
    day_ahead=4,  # as it is, and plus three estimates of the gap to it
    # How far prices move, as the logarithm of error units.
    usual_move=2,  # from the origin's time of day to this step's
    latest_changes=3,  # from one step to the next
    change_by_step=1,
    day_ahead_gaps=3,
    # How they tend to move.
    usual_changes=4,
    flat_steps=2,
    stays=1,
    autocorrelation=4,
    # The request.
    has_day_ahead=1,
    lead=3,
    steps_per_hour=1,
    place_in_hour=4,
)
_LEVELS = 0.1, 0.5, 0.9
_HALF_LIVES = 8, 2.5  # days
_FLAT, _STAYS, _LARGE = 0.01, 0.1, 3  # in error units
_LEAST_SIZE = 0.02  # in error units


def step_inputs(prices: Floats, day_ahead: Floats, unit: Floats, phase: Floats) -> Floats:
    """(STEPS, windows, lead days, steps of a day), from scaled prices, (windows, past days, steps of a day).

    `day_ahead` has the lead days too. NaN is unknown in both. `phase` is as for `quarter_inputs`.
    """
    windows, past, per_day = prices.shape
    per_hour, ahead = per_day // 24, day_ahead.shape[1] - past
    gaps, prices = prices - day_ahead[:, :past], fill(prices, ~np.isnan(prices))
    series, last = flat(prices), prices[:, -1:, -1:]
    rows = np.zeros((STEPS.width, windows, ahead, per_day), np.float32)

    def put(name: str, values: Floats) -> None:
        """From (windows, columns, steps of a day or 1), for every lead day."""
        rows[STEPS[name]] = values.swapaxes(0, 1)[:, :, None]

    latest, smoothing, in_hour = _maps(per_day)
    rows[STEPS.span("last", "latest_means")] = (prices[:, -1:] @ latest).transpose(2, 0, 1)[..., None]
    rows[STEPS["latest_extremes"]] = *extremes(prices[:, -1:, -3 * per_hour :]), *extremes(prices[:, -1:])
    put("last_days", prices[:, :-3:-1])
    rows[STEPS["week_quantiles"]] = quantiles(prices[:, -WEEK:], _LEVELS)
    moves = prices[:, 1:] - prices[:, :-1, -1:]
    weights, move_weights = shares(past, *_HALF_LIVES), shares(past - 1, *_HALF_LIVES)
    usual_moves = np.concatenate([quantiles(moves, _LEVELS), (move_weights[1:] @ moves)[None]])
    rows[STEPS["after_usual_moves"]] = last + usual_moves

    changes = (series - np.concatenate([series[:, :1], series[:, :-1]], axis=1)).reshape(prices.shape)
    sizes, usual = abs(changes), weights[:1] @ changes
    put("usual_move", move_weights @ abs(moves))
    put("latest_changes", smoothing @ sizes[:, -1:].mT)
    put("change_by_step", weights[:1] @ sizes)
    hourly = usual @ in_hour  # the same step of every hour
    signed = np.concatenate([usual, hourly, changes[:, -1:], weights[:1] @ np.sign(changes) * unit], axis=1)
    put("usual_changes", squash(3 * signed / unit))
    put("flat_steps", smoothing[1:] @ (sizes[:, -1:] < _FLAT * unit).mT)
    put("stays", move_weights[:1] @ (abs(moves) < _STAYS * unit))
    unusual = flat(np.tanh((prices[:, -2 * WEEK :] - weights[:1] @ prices) / (_LARGE * unit)))
    products = [np.vecdot(unusual[:, lag:], unusual[:, :-lag]) for lag in (1, 2, 3 * per_hour, 6 * per_hour)]
    rows[STEPS["autocorrelation"]] = (products / (np.vecdot(unusual, unusual) + 1e-4))[..., None, None]

    known = ~np.isnan(gaps)
    usable = ~np.isnan(day_ahead[:, past:]) & (known.sum((1, 2), keepdims=True) >= per_day)
    if usable.any():
        gaps, seen = np.nan_to_num(gaps), weights @ known + 1e-6
        bias, size = (weights @ each for each in (gaps.clip(-_LARGE * unit, _LARGE * unit), abs(gaps)))
        level, typical = (each.sum(2, keepdims=True) / seen.sum(2, keepdims=True) for each in (bias, size))
        coming = np.nan_to_num(day_ahead[:, past:])
        rows[STEPS["day_ahead"]] = [coming + gap for gap in (0, level[:, 1:], bias[:, :1], gaps[:, -1:, -1:])]
        put("day_ahead_gaps", np.concatenate([typical.repeat(per_day, 2), size[:, :1] / seen[:, :1]], axis=1))
        rows[STEPS["has_day_ahead"]] = usable
    in_units = STEPS.span("usual_move", "day_ahead_gaps")
    rows[in_units] = np.log(rows[in_units] / unit + _LEAST_SIZE) / 2
    rows[STEPS["day_ahead_gaps"]] *= usable

    lead = np.arange(1, ahead * per_day + 1, dtype=np.float32).reshape(1, ahead, per_day)
    rows[STEPS["lead"]] = np.log(lead / per_hour) / 2, 1 / lead, 4 / (3 + lead)
    rows[STEPS["steps_per_hour"]] = np.log(per_hour) / 2
    angles = (2 * np.pi * (phase + (lead[:, :1] - 1) / per_hour)).astype(np.float32)
    rows[STEPS["place_in_hour"]] = [wave(times * angles) for times in (1, 2) for wave in (np.cos, np.sin)]
    return rows


@lru_cache
def _maps(per_day: int) -> tuple[Floats, Floats, Floats]:
    """From a day to its last prices and their means over 2 and 6 hours; to its weighted means over about a
    step, 2 hours and 12; and to the mean of each step of the hour."""
    per_hour, same = per_day // 24, np.eye(per_day, dtype=np.float32)
    latest = [*same[[-1, -2, -3, -5]], *(same[-hours * per_hour :].mean(0) for hours in (2, 6))]
    smoothing = shares(per_day, 1, 2 * per_hour + 1, 12 * per_hour)
    return np.array(latest).T, smoothing, np.tile(same.reshape(per_day, 24, per_hour).mean(1), 24)
