"""Covariates in units of their own history, whatever their names."""

from dataclasses import dataclass

import numpy as np

from model.features.days import flat, recency
from model.series import Floats

MIN_HOURS = 24  # of history, to learn anything about a covariate


@dataclass(frozen=True)
class Covariates:
    names: list[str]
    values: Floats  # (names, days, 24); where masked, the value to expect
    known: Floats  # (names, days, 24)
    ramps: Floats  # (names, days, 24, steps an hour), each step less its hour's mean


def standardise(names: tuple[str, ...], steps: Floats, past: int, calendar: Floats) -> Covariates:
    """`steps` is (names, days, 24, steps an hour). Covariates with nothing to tell are left out."""
    hourly = steps[..., 0] if steps.shape[-1] == 1 else steps @ np.full(steps.shape[-1], 1 / steps.shape[-1])
    known = ~np.isnan(hourly)
    hours = known[:, :past].sum((1, 2), keepdims=True)
    hourly = np.where(known, hourly, 0)
    mean = hourly[:, :past].sum((1, 2), keepdims=True) / np.maximum(hours, 1)
    centred = (hourly - mean) * known
    spread = np.sqrt(np.square(centred[:, :past]).sum((1, 2), keepdims=True) / np.maximum(hours, 1))
    keep = ((hours >= MIN_HOURS) & (spread > 1e-9 * abs(mean))).ravel() & known[:, past:].any((1, 2))
    if not keep.all():
        steps, hourly, centred, known, spread = (a[keep] for a in (steps, hourly, centred, known, spread))
    values = (centred / spread).clip(-6, 6).astype(np.float32)
    if not known.all():
        values = _expect(values, known.astype(np.float32), past, calendar)
    ramps = np.zeros(steps.shape, dtype=np.float32)
    if steps.shape[-1] > 1:
        ramps[:] = np.where(known[..., None], (steps - hourly[..., None]) / spread[..., None], 0).clip(-3, 3)
    kept = [name for name, used in zip(names, keep, strict=True) if used]
    return Covariates(kept, values, known.astype(np.float32), ramps)


def _expect(values: Floats, known: Floats, past: int, calendar: Floats) -> Floats:
    """Masked hours take their expectation given the calendar and the other covariates.

    For a linear fit that is the same as fitting without them, so nothing is assumed about their course.
    """
    shape, hours = values.shape, past * 24
    values, known, calendar = flat(values), flat(known), flat(calendar)
    weights = known[:, :hours] * recency(past, 14).repeat(24)
    weights *= 1 / weights.max(1, keepdims=True)
    weighted = calendar[:, :hours] * weights[:, None]  # (names, rows, hours)
    gram = weighted @ calendar[:, :hours].T + np.eye(len(calendar), dtype=np.float32)
    usual = np.linalg.solve(gram, weighted @ values[:, :hours, None])[..., 0] @ calendar
    unusual = (values - usual) * known
    moments = unusual[:, :hours] @ unusual[:, :hours].T
    moments += np.diag(0.05 * moments.diagonal() + 1)
    _, first, pattern = np.unique(
        2.0 ** -np.arange(len(known)) @ known, return_index=True, return_inverse=True
    )
    seen = known[:, first].T  # (patterns, names)
    inverse = np.linalg.inv(
        moments * seen[:, None] * seen[..., None] + np.eye(len(known)) * (1 - seen[:, None])
    )
    implied = np.einsum("tij,jt->it", (moments @ inverse).astype(np.float32)[pattern], unusual)
    return np.where(known, values, (usual + implied).clip(-6, 6)).reshape(shape)
