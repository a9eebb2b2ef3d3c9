"""Fits a network's `MarketCorrection` to what it still misses on one market."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch

from spotcast.model.data.series import DAY
from spotcast.model.data.table import Table
from spotcast.model.distribution import NETWORK_MEDIAN
from spotcast.model.networks import Network
from spotcast.model.networks.layers import Inputs
from spotcast.model.networks.market_correction import LARGEST, band_width, clock_hours, strength
from spotcast.training.fitting.examples import Example, Variety, draw, example, window_at
from spotcast.training.fitting.fit import collate

MOST_DAYS = 2200  # six years; older days would count for little
_AMPLE = 500  # days
_HALF_LIFE = 1000  # days
_PENALTY = 8000  # on the weights that all hours share
_HOUR_PENALTY = 1200  # on each hour's departure from them
_OTHER_REQUESTS = Variety(
    any_hour=0.6,
    later_day=0.1,
    short_history=0.1,
    fewer_covariates=0.6,
    unnamed=0,
    gaps=0,
    unseen=0,
    outlier=0,
)

DayExamples = list[Example]  # the full request from its midnight, and then another kind of request


def day_examples(table: Table, day: int) -> DayExamples:
    """The other starts at another hour or has fewer covariates, so that the correction holds there too."""
    if not (usual := example(table, window_at(table, day))):
        return []
    other = draw(table, day, _OTHER_REQUESTS, np.random.default_rng(day // DAY))
    return [usual, other] if other else [usual]


@torch.no_grad()
def fit_correction(network: Network, days: Sequence[DayExamples], covariates: Sequence[str]) -> None:
    """`days` are in order. An earlier correction is replaced."""
    days = days[-MOST_DAYS:]
    network.remove_correction()
    examples = list(chain.from_iterable(days))
    batches = (examples[at : at + 128] for at in range(0, len(examples), 128))
    forecast = torch.cat([network(**collate(batch)[0]) for batch in batches])
    tensors, outcome = collate(examples)
    inputs, correction = Inputs(**tensors), network.add_correction()
    correction.covariates = tuple(covariates)
    # Clipped residuals make this nearer a fit of the median than of the mean.
    median = forecast[..., NETWORK_MEDIAN]
    residuals = (outcome.prices - outcome.limited(median)) / band_width(forecast).clamp(min=1e-6)
    residuals = residuals.clamp(-LARGEST, LARGEST).reshape(len(examples), 24, -1)

    rows = correction.rows(inputs)
    correction.centre.copy_(rows[..., :-1].mean((0, 1)))
    rows[..., :-1] -= correction.centre
    weights = [2 ** ((number + 1 - len(days)) / _HALF_LIFE) for number, day in enumerate(days) for _ in day]
    root = (torch.tensor(weights)[:, None] * residuals.isfinite().all(-1)).sqrt()[..., None]
    rows *= root * strength(inputs)
    residuals, clock = residuals.nan_to_num() * root, clock_hours(inputs.horizon)
    grams = rows.new_empty(24, rows.shape[-1], rows.shape[-1])
    products = rows.new_empty(24, rows.shape[-1], residuals.shape[-1])
    for number, shares in enumerate(clock.unbind(-1)):
        at = shares > 0.01
        weighted = (rows[at] * shares[at][:, None]).T
        grams[number], products[number] = weighted @ rows[at], weighted @ residuals[at]

    # A short stretch knows one season only, so it is trusted less than in proportion to its days.
    same, hour = torch.eye(grams.shape[-1]) * max(1, _AMPLE / len(days)) ** 2, torch.arange(24)
    shared = torch.linalg.solve(grams.sum(0) + _PENALTY * same, products.sum(0))
    near = torch.exp(-(hour[:, None] - hour).abs())  # an hour also learns from its neighbours
    grams, left = torch.tensordot(near, grams, 1), torch.tensordot(near, products - grams @ shared, 1)
    own = torch.cholesky_solve(left, torch.linalg.cholesky(grams + _HOUR_PENALTY * same))
    correction.weights.copy_(shared + own)
