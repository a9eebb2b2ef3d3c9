"""Tells a caller when another model stands in for its market's own."""

from dataclasses import replace

from model.errors import Notice
from model.forecaster import Forecaster, Job
from model.query import Query


def prepare(forecaster: Forecaster, query: Query, refused: frozenset[str]) -> Job:
    """`refused` names the folders whose present contents the service would not load."""
    job = forecaster.prepare(query)
    if not refused or query.model is not None:
        return job
    own = (query.market.name or "").lower()
    if own == job.bundle.path.name.lower() or own not in map(str.lower, refused):
        return job
    message = f"{query.market.name}'s own model could not be loaded, so this is from {job.bundle.manifest.id}"
    notice = Notice("model_refused", f"{message}; the service's log has the cause")
    return replace(job, warnings=[notice, *job.warnings])
