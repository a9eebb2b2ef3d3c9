"""Prices in and out of the network's units, from a window's own past alone."""

from dataclasses import dataclass

import numpy as np

from model.series import Floats

KNEE = 2.0  # spreads from the centre at which the scale turns from linear to logarithmic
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
        month = distance[-672:]
        capped = np.minimum(month, 6 * _mean(month))
        spread = 0.6 * _mean(capped[-168:]) + 0.39 * _mean(capped) + 0.01 * _mean(distance)
        return cls(centre, spread)

    def apply(self, prices: Floats) -> Floats:
        scaled = KNEE * np.arcsinh((prices - self.centre) / (KNEE * (self.spread or np.inf)))
        return np.asarray(scaled.clip(-LIMIT, LIMIT), dtype=np.float32)

    def invert(self, scaled: Floats) -> Floats:
        bounded = scaled.astype(np.float64).clip(-LIMIT, LIMIT)
        return np.asarray(self.centre + self.spread * KNEE * np.sinh(bounded / KNEE))


def _mean(values: Floats) -> float:
    """In double precision, unlike the features' own."""
    return float(np.add.reduce(values)) / len(values)
