"""Work that successive series have in common, such as a fleet's covariates, is done once."""

from collections.abc import Callable
from typing import ParamSpec

import numpy as np

from spotcast.model.data.series import Series
from spotcast.model.errors import Result

Arguments = ParamSpec("Arguments")


def shared(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Gives the last call's result again if the arguments are equal, arrays to the bit.

    So the function must depend on nothing else, and nobody may write to its result. That must not be a view
    of an argument either, which its owner may change.
    """
    last: list[tuple[object, Result]] = []

    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        key = _key([*arguments, *named, *named.values()])
        found = [each for each in last[:] if each[0] == key] or [(key, function(*arguments, **named))]
        last[:] = found
        return found[0][1]

    return call


def _key(given: object) -> object:
    if isinstance(given, np.ndarray):
        return given.dtype, given.shape, given.tobytes()
    if isinstance(given, Series):
        given = list(vars(given).values())
    return list(map(_key, given)) if isinstance(given, list) else given
