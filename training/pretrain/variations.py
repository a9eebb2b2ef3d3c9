"""Prices as another market's rules would have made them: bent, mirrored, stepped, or held within limits.

Each takes prices and the number of them that lie before the origin, and sets its rule from those alone.
"""

import numpy as np
from numpy.random import Generator

from spotcast.model.data.series import Floats


def vary(prices: Floats, past: int, per_day: int, rng: Generator) -> Floats:
    if np.count_nonzero(np.isfinite(prices[:past])) < per_day:
        return prices
    if rng.random() < 0.25:  # where supply is ample, prices dip rather than spike
        prices = 2 * np.nanquantile(prices[:past], rng.uniform(0.6, 0.99)) - prices
    if rng.random() < 0.3:
        prices = bent(prices, past, rng)
    if rng.random() < 0.5:
        prices = stepped(prices, past, per_day, rng)
    return limited(prices, past, rng) if rng.random() < 0.7 else prices


def bent(prices: Floats, past: int, rng: Generator) -> Floats:
    level = np.nanmean(abs(prices[:past])) * rng.uniform(0.3, 2)
    curved = np.sinh(np.arcsinh(prices / (level or 1)) * rng.uniform(0.5, 1.7))
    return np.asarray(curved + rng.choice([0, rng.uniform(0, 3)]))


def stepped(prices: Floats, past: int, per_day: int, rng: Generator) -> Floats:
    """A merit order of a few large blocks, whose bids drift from day to day."""
    blocks, days = int(np.exp(rng.uniform(1, 3.3))), len(prices) // per_day + 2
    known = prices[:past][np.isfinite(prices[:past])]
    edges = np.quantile(known, np.cumsum(rng.dirichlet(np.full(blocks, rng.uniform(0.4, 2))))[:-1].clip(0, 1))
    edges = np.concatenate([[known.min()], edges, [known.max()]])
    block = (edges.searchsorted(np.nan_to_num(prices)) - 1).clip(0, blocks - 1)
    spread = np.mean(abs(known - np.median(known)))
    middles = ((edges[1:] + edges[:-1]) / 2).clip(*np.quantile(known, [0.03, 0.97]))
    bids = np.sort(middles + rng.choice([0, 0.5]) * spread * rng.normal(size=blocks))
    moves = 0.7 * rng.standard_t(3, (days, 1)) + 0.5 * rng.standard_t(3, (days, blocks))
    moves *= rng.random((days, 1)) < rng.choice([0.05, 0.3, 1, 1])
    drift = moves.cumsum(0) * spread * np.exp(rng.uniform(-5.5, -2.3))
    day = (np.arange(len(prices)) + -past % per_day) // per_day
    slopes = rng.choice([0, 0.03, 0.1, 0.3]) * rng.exponential(size=blocks).clip(0, 3)
    slopes[rng.random(blocks) < rng.choice([0, 0.3, 0.6])] = 1  # between the blocks, many small bids
    inside = slopes[block] * (prices - middles[block])
    return np.asarray(bids[block] + drift[day, block] + inside)


def limited(prices: Floats, past: int, rng: Generator) -> Floats:
    low, high = np.exp(rng.uniform(-4.5, -0.8, 2))
    floor, cap = np.nanquantile(prices[:past], [low, 1 - high])
    sides = rng.choice(["floor", "cap", "both"], p=[0.5, 0.25, 0.25])
    spread = np.nanstd(prices[:past])
    if sides != "cap":
        # Once plants that cost nothing are marginal, the price falls all the way.
        prices = np.where(prices <= floor, floor - rng.choice([0, 0, rng.uniform(0, 2)]) * spread, prices)
    if sides != "floor":
        prices = np.where(prices >= cap, cap + rng.choice([0, 0, rng.uniform(0, 3)]) * spread, prices)
    return prices
