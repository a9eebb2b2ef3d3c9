"""A few requests of a batch, answered together, each with a forecast or its own error."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from spotcast.app.api.errors import REFUSED, Refusal
from spotcast.app.api.schemas.request import parse_request
from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.formats import render
from spotcast.model.forecaster import Forecaster


def answer_group(forecaster: Forecaster, bodies: Sequence[bytes], refused: frozenset[str]) -> list[bytes]:
    forecaster = copy(forecaster)
    forecaster.registry = replace(forecaster.registry, refused=refused)
    results = []
    for body in bodies:
        try:
            results.append(render(answer(forecaster, parse_request(body))))
        except REFUSED as error:
            results.append(b'{"error":%b}' % Refusal.of(error).to_json())
    return results
