"""Widens a network's bands after the first lead day, until they hold on days that it has not seen.

Its data has few independent weeks, so a network grows too sure of them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from spotcast.model.data.series import Ints
from spotcast.model.data.table import Table
from spotcast.model.distribution import NETWORK_QUANTILES
from spotcast.model.networks import Network
from spotcast.training.fitting.examples import Example, Variety, draw
from spotcast.training.fitting.fit import collate


def later_days(table: Table, days: Ints, variety: Variety, count: int) -> list[Example]:
    rng, variety = np.random.default_rng(0), replace(variety, later_day=1)
    return list(filter(None, (draw(table, int(day), variety, rng) for day in rng.choice(days, count))))


@torch.no_grad()
def widening(network: Network, examples: Sequence[Example]) -> float:
    """The factor, from 1 to 2, at which the 10-90% band holds 80% of the examples' prices."""
    if not examples:
        return 1.0
    inputs, outcome = collate(examples)
    forecast = network(**inputs)
    low, median, high = (forecast[..., NETWORK_QUANTILES.index(level)] for level in (0.1, 0.5, 0.9))
    miss = outcome.prices - median
    needed = torch.maximum(miss / (high - median), miss / (low - median)).nanquantile(0.8)
    return round(float(needed.clamp(1, 2)), 2)
