"""Prices in and out of the network's units, from a window's own past alone."""

from dataclasses import dataclass

import numpy as np

from spotcast.model.data.series import Floats, present
from spotcast.model.features.days import squash

KNEE = 2.0  # spreads from the centre at which the scale turns from linear to logarithmic
_FAR = 3.0  # in scaled prices: about 4.5 times as far from the centre
LIMIT = 20.0  # of scaled prices: some 20,000 spreads
_WEEK, _MONTH = 168, 672  # hours
_SPIKE, _ABSURD = 6, 100  # mean distances at which a price counts no further, in the month and at all
_BLEND = (0.6, 0.39, 0.01)  # the week's, the month's and the whole history's shares in the spread


@dataclass(frozen=True)
class Scale:
    centre: float
    spread: float  # 0 when every price is the same, and then so is the forecast

    @classmethod
    def of(cls, hourly: Floats) -> "Scale":
        """The last week's median, and the mean distance from it, with spikes counted in part."""
        prices = present(hourly)
        week = np.sort(prices[-_WEEK:])
        centre = float(week[len(week) // 2])
        distance = abs(prices - centre)
        if distance.max() > _ABSURD * _mean(distance):  # a few prices rule even the mean
            distance = np.minimum(distance, _ABSURD * np.quantile(distance, 0.98) or np.inf)
        month = distance[-_MONTH:]
        capped = np.minimum(month, _SPIKE * _mean(month))
        means = _mean(capped[-_WEEK:]), _mean(capped), _mean(distance)
        return cls(centre, sum(share * mean for share, mean in zip(_BLEND, means, strict=True)))

    def apply(self, prices: Floats) -> Floats:
        knees = ((prices - self.centre) / (KNEE * (self.spread or 1e300))).clip(-1e9, 1e9)
        return (KNEE * squash(knees.astype(np.float32))).clip(-LIMIT, LIMIT)

    def invert(self, scaled: Floats) -> Floats:
        bounded = scaled.astype(np.float64).clip(-LIMIT, LIMIT)
        return np.asarray(self.centre + self.spread * KNEE * np.sinh(bounded / KNEE))


def clip_spikes(scaled: Floats, abrupt: bool) -> Floats:
    """One window's scaled prices, with one or two hours that lie far outside all others drawn in.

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
