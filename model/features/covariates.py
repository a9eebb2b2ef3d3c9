"""Covariates in units of their own history, whatever their names."""

from dataclasses import dataclass

import numpy as np

from spotcast.model.data.series import Floats
from spotcast.model.features.days import flat, recency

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
    shape, hours = hourly.shape, 24 * past
    missing = np.isnan(hourly)
    known = (~missing).astype(np.float32)
    seen = flat(known)[:, :hours].sum(1).tolist()
    count = np.array([max(each, 1) for each in seen])
    centred = flat(np.where(missing, 0, hourly))
    mean = centred[:, :hours].sum(1) / count
    centred -= mean[:, None]
    centred[missing.reshape(centred.shape)] = 0
    spread = np.sqrt(np.vecdot(centred[:, :hours], centred[:, :hours]) / count)
    keep = [
        row
        for row, (level, size) in enumerate(zip(mean.tolist(), spread.tolist(), strict=True))
        if seen[row] >= MIN_HOURS and size > 1e-9 * abs(level) and np.count_nonzero(known[row, past:])
    ]
    if len(keep) < len(names):
        steps, hourly, centred, known, spread = (a[keep] for a in (steps, hourly, centred, known, spread))
    values = (centred / spread[:, None]).clip(-6, 6).astype(np.float32).reshape(len(keep), *shape[1:])
    if np.count_nonzero(missing) and not known.all():
        values = _expect(values, known, past, calendar)
    ramps = np.zeros(steps.shape, dtype=np.float32)
    if steps.shape[-1] > 1:
        within = (steps - hourly[..., None]) / spread[:, None, None, None]
        ramps[:] = np.where(known[..., None], within, 0).clip(-3, 3)
    return Covariates([names[row] for row in keep], values, known, ramps)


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
