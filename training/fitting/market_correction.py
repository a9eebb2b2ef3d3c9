"""Fits a network's `Habits` to what it still misses on one market."""

from collections.abc import Sequence

import torch

from spotcast.model.features import MEDIAN
from spotcast.model.networks import Network
from spotcast.model.networks.market_correction import band_width
from spotcast.training.fitting.examples import Example
from spotcast.training.fitting.fit import collate

MOST_DAYS = 2200  # six years; older days would count for little
_AMPLE = 700  # days
_HALF_LIFE = 1000  # days
_PENALTY = 600  # on the weights that all hours share
_HOUR_PENALTY = 500  # on each hour's departure from them


@torch.no_grad()
def fit_habits(network: Network, days: Sequence[Example]) -> None:
    """`days` start at midnight and are in order. Earlier habits are replaced."""
    habits = network.reset_habits()
    inputs = collate(days[-MOST_DAYS:])
    target = inputs.pop("target")
    chunks = [slice(at, at + 128) for at in range(0, len(target), 128)]
    forecast = torch.cat(
        [network(**{name: rows[chunk] for name, rows in inputs.items()}) for chunk in chunks]
    )
    # Clipped misses make this nearer a fit of the median than of the mean.
    misses = ((target - forecast[..., MEDIAN]) / band_width(forecast).clamp(min=1e-6)).clamp(-2, 2)
    misses = misses.reshape(len(target), 24, -1)

    rows = habits.rows(**inputs)
    habits.centre.copy_(rows[..., :-1].mean((0, 1)))
    rows[..., :-1] -= habits.centre
    recency = torch.exp2(torch.arange(1 - len(target), 1) / _HALF_LIFE)
    root = (recency[:, None] * misses.isfinite().all(-1)).sqrt()[..., None]
    rows, misses = (rows * root).transpose(0, 1), (misses.nan_to_num() * root).transpose(0, 1)
    grams, products = rows.mT @ rows, rows.mT @ misses  # (24, width, width), (24, width, steps an hour)

    # A short stretch knows one season only, so it is trusted less than in proportion to its days.
    same, hour = torch.eye(grams.shape[-1]) * max(1, _AMPLE / len(target)) ** 2, torch.arange(24)
    shared = torch.linalg.solve(grams.sum(0) + _PENALTY * same, products.sum(0))
    near = torch.exp(-(hour[:, None] - hour).abs())  # an hour also learns from its neighbours
    grams, left = torch.tensordot(near, grams, 1), torch.tensordot(near, products - grams @ shared, 1)
    habits.weights.copy_(
        shared + torch.cholesky_solve(left, torch.linalg.cholesky(grams + _HOUR_PENALTY * same))
    )
