"""What the regression missed on past hours and days that were like those to come."""

import numpy as np

from model.features.curve import Curve
from model.features.days import day_mean, flat, lag, recency, std
from model.series import Floats

_DAYS = 42  # searched for like hours


def like_hours(fit: Floats, errors: Floats, known: Floats, traits: Floats, calendar: Floats) -> Floats:
    """The mean error, and mean size of error, of hours with a like fit, covariates and time of day: (2, 24).

    `fit`, `traits` (the covariates) and `calendar` run to the first lead day.
    """
    fit, errors, known = fit[-_DAYS - 1 :], errors[-_DAYS:], known[-_DAYS:]
    clock = calendar[:, -_DAYS - 1 :]
    rows = [[1.8 * fit / (std(fit) + 1e-3), 1.2 * (clock[0] + clock[1])], 0.7 * traits[:, -_DAYS - 1 :]]
    points = flat(np.concatenate([*rows, _CLOCK * clock[9:13]]))
    size = np.square(points).sum(0)
    likeness = 2 * points[:, -24:].T @ points[:, :-24]
    likeness -= size[:-24]
    likeness -= size[-24:, None]
    np.exp(np.maximum(likeness, -30, out=likeness), out=likeness)
    sums = flat(np.array([errors, abs(errors), known]) * recency(len(errors), 14)) @ likeness.T
    means: Floats = sums[:2] / (sums[2] + 0.5)
    return means


def like_days(prices: Floats, errors: Floats, traits: Floats, calendar: Floats, curve: Curve) -> Floats:
    """The first lead day's expected error, by kernel ridge over whole days and their eves: (24,)."""
    bent = curve.bent[: len(prices) + 1]
    eve, bent_eve = lag(np.concatenate([prices, prices[-1:]]), 1), lag(bent, 1)
    rows = np.array(
        [bent - day_mean(bent), eve - day_mean(eve), eve - bent_eve, bent - bent_eve, *calendar[:3]]
    )
    rows -= rows.sum(1, keepdims=True) / len(bent)
    rows /= np.sqrt(np.square(rows).sum((1, 2), keepdims=True) / bent.size) + 0.1
    days = np.concatenate([rows, traits]).transpose(1, 0, 2).reshape(len(bent), -1)
    inner = days @ days.T
    inner /= inner.trace() / len(bent) + 1e-6
    size = inner.diagonal() / 2
    kernel = (inner / 2 + np.exp(np.maximum(inner - size - size[:, None], -30))) * _NEAR[
        : len(bent), : len(bent)
    ]
    weights = np.linalg.solve(kernel[:-1, :-1] + np.eye(len(prices), dtype=np.float32), kernel[-1, :-1])
    expected: Floats = weights @ errors
    return expected


_CLOCK = np.array([1.2, 1.2, 0.85, 0.85], dtype=np.float32)[:, None, None]
_NEAR = np.exp2(-abs(np.arange(85) - np.arange(85)[:, None]) / 40).astype(np.float32)
