"""A few requests of a batch, answered together, each with a forecast or its own error."""

from collections.abc import Sequence

from spotcast.app.api.errors import REFUSED, Refusal
from spotcast.app.api.fallback import prepare
from spotcast.app.api.schemas.request import parse_request
from spotcast.app.api.schemas.response import to_json
from spotcast.model.forecaster import Forecaster, Job


class Group:
    def __init__(self, forecaster: Forecaster, bodies: Sequence[bytes], refused: frozenset[str]) -> None:
        self._forecaster = forecaster
        self._results = [b""] * len(bodies)
        self._jobs: dict[int, Job] = {}
        for place, body in enumerate(bodies):
            try:
                self._jobs[place] = prepare(forecaster, parse_request(body), refused)
            except REFUSED as error:
                self._fail(place, error)
        self.pending = forecaster.submit([(job.bundle, job.plan) for job in self._jobs.values()])

    def results(self) -> list[bytes]:
        """The JSON of each, in order. Blocks until the network has run."""
        for (place, job), pending in zip(self._jobs.items(), self.pending, strict=True):
            try:
                self._results[place] = to_json(self._forecaster.finish(job, pending))
            except REFUSED as error:
                self._fail(place, error)
        return self._results

    def _fail(self, place: int, error: Exception) -> None:
        self._results[place] = b'{"error":%b}' % Refusal.of(error).to_json()
