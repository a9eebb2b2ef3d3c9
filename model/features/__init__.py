"""From a window of aligned data to the network's inputs, and from its output back to prices.

Training and serving both go through `encode`.
"""

from dataclasses import dataclass

import numpy as np

from spotcast.model.data.series import HOUR, Floats
from spotcast.model.data.table import Window
from spotcast.model.features.anchor import fit_outlook
from spotcast.model.features.calendar import calendar
from spotcast.model.features.covariates import standardise
from spotcast.model.features.days import fill
from spotcast.model.features.price_curve import fit_curve
from spotcast.model.features.quarters import quarter_inputs
from spotcast.model.features.scale import Scale, tame
from spotcast.model.features.tokens import error_unit, history_inputs, horizon_inputs

QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
MEDIAN = QUANTILES.index(0.5)
HISTORY_HOURS = 2016


@dataclass(frozen=True)
class Features:
    inputs: dict[str, Floats]
    scale: Scale

    def decode(self, output: Floats) -> Floats:
        """The network's output, (horizon, quantiles and mean), as prices."""
        return self.scale.invert(output)


def encode(window: Window) -> Features:
    """The window's history and horizon are whole days long, and it holds at least one price."""
    per_hour = HOUR // window.step
    per_day = 24 * per_hour
    total = len(window.prices) // per_day
    past = max(total - int(np.isnan(window.prices).argmin()) // per_day, 2)
    ahead = window.covariates.shape[1] // per_day - total
    steps = window.prices[-past * per_day :].reshape(past, 24, per_hour)
    hourly = steps[..., 0] if per_hour == 1 else _hour_means(steps)

    scale = Scale.of(hourly.ravel())
    if not scale.spread:  # every hour is alike, but its quarters may differ
        scale = Scale.of(steps.ravel())
    known = (~np.isnan(hourly)).astype(np.float32)
    prices = tame(fill(scale.apply(hourly), known))
    dates = calendar(window.market, window.origin, past, ahead)
    raw = window.covariates[:, (total - past) * per_day :].reshape(-1, past + ahead, 24, per_hour)
    covariates = standardise(window.names, raw, past, dates.regressors)

    weights = known.copy()
    weights[0] *= 0.2  # the first day has no days before it to be compared with
    curve = fit_curve(prices, weights, covariates.values, dates.regressors)
    outlook = fit_outlook(prices, known, covariates.values, dates.regressors, curve)
    unit = error_unit(outlook, known)
    zero = float(scale.apply(np.zeros(1))[0])
    inputs = {
        "history": history_inputs(outlook, known, dates, unit),
        "horizon": horizon_inputs(outlook, known, dates, covariates, curve, unit, zero),
    }
    if per_hour > 1:
        ramps = np.tensordot(curve.effects.astype(np.float32), covariates.ramps, 1)
        inputs["quarters"] = quarter_inputs(scale.apply(steps), ramps, outlook, unit, window.origin)
    return Features(inputs, scale)


def _hour_means(steps: Floats) -> Floats:
    known, ones = ~np.isnan(steps), np.ones(steps.shape[-1])
    count = known @ ones
    return np.where(known, steps, 0) @ ones / np.where(count, count, np.nan)
