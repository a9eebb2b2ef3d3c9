"""Tells a caller when another model stands in for its market's own."""

from dataclasses import replace

from spotcast.model.data.duration import format_step
from spotcast.model.errors import Notice
from spotcast.model.forecaster import Forecaster, Job
from spotcast.model.query import Query


def prepare(forecaster: Forecaster, query: Query, refused: frozenset[str]) -> Job:
    """`refused` names the folders whose present contents the service would not load."""
    job = forecaster.prepare(query)
    market, used = query.market.name, job.bundle.manifest
    if market is None or query.model is not None or (own := market.lower()) == job.bundle.path.name.lower():
        return job
    if own in map(str.lower, refused):
        message = f"{market}'s own model could not be loaded, so this is from {used.id}"
        notice = Notice("model_refused", f"{message}; the service's log has the cause")
    elif bundle := next((b for b in forecaster.bundles if b.path.name.lower() == own), None):
        message = f"{market}'s own model forecasts at {format_step(bundle.manifest.step)}"
        notice = Notice(
            "model_other_step", f"{message}, not {format_step(used.step)}, so this is from {used.id}"
        )
    else:
        return job
    return replace(job, warnings=[notice, *job.warnings])
