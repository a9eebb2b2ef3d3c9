"""Prices in and out of the network's units, from a window's own past alone."""

from dataclasses import dataclass

import numpy as np

from spotcast.model.data.series import Floats

KNEE = 2.0  # spreads from the centre at which the scale turns from linear to logarithmic
_FAR = 3.0  # in scaled prices: about 4.5 times as far from the centre
LIMIT = 20.0  # of scaled prices: some 20,000 spreads


@dataclass(frozen=True)
class Scale:
    centre: float
    spread: float  # 0 when every price is the same, and then so is the forecast

    @classmethod
    def of(cls, hourly: Floats) -> "Scale":
        """The last week's median, and the mean distance from it, with spikes counted in part."""
        prices = hourly[~np.isnan(hourly)]
        week = np.sort(prices[-168:])
        centre = float(week[len(week) // 2])
        distance = abs(prices - centre)
        if distance.max() > 100 * _mean(distance):  # a few prices so far out that they rule even the mean
            distance = np.minimum(distance, 100 * np.quantile(distance, 0.98) or np.inf)
        month = distance[-672:]
        capped = np.minimum(month, 6 * _mean(month))
        spread = 0.6 * _mean(capped[-168:]) + 0.39 * _mean(capped) + 0.01 * _mean(distance)
        return cls(centre, spread)

    def apply(self, prices: Floats) -> Floats:
        scaled = KNEE * np.arcsinh((prices - self.centre) / (KNEE * (self.spread or 1e300)))
        return np.asarray(scaled.clip(-LIMIT, LIMIT), dtype=np.float32)

    def invert(self, scaled: Floats) -> Floats:
        bounded = scaled.astype(np.float64).clip(-LIMIT, LIMIT)
        return np.asarray(self.centre + self.spread * KNEE * np.sinh(bounded / KNEE))


def tame(scaled: Floats, abrupt: bool) -> Floats:
    """Scaled prices, (days, 24), with one or two hours that lie far outside all others drawn in.

    The regressions are linear, and would carry such a spike over the whole next day. A third hour like it
    is believed. The further out, the more it is drawn in; if `abrupt` (format 1), wholly or not at all.
    """
    ordered = np.sort(scaled, axis=None)
    low, high = ordered[2], ordered[-3]
    if ordered[0] > low - _FAR / 2 and ordered[-1] < high + _FAR / 2:
        return scaled
    inner = scaled.clip(low, high)
    excess = scaled - inner
    kept = abs(excess) < _FAR if abrupt else (1.5 - abs(excess) / _FAR).clip(0, 1)
    return np.asarray(inner + kept * excess)


def _mean(values: Floats) -> float:
    """In double precision, unlike the features' own."""
    return float(np.add.reduce(values)) / len(values)
