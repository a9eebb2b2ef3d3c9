"""Whether a model was trained on the days that it is scored on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spotcast.model.bundle import Source
from spotcast.model.data.markets import Market
from spotcast.model.data.places import continents
from spotcast.model.data.series import Ints


def seen_in_training(
    sources: Sequence[Source], market: Market, starts: Ints, ends: Ints
) -> NDArray[np.bool_]:
    """(sources, spans): whether training read a price of that span.

    Any market counts, unless it is known to lie on another continent: a file may not name its own, and
    coupled neighbours often clear at one price.
    """
    seen = [
        (starts < source.until.timestamp())
        & (ends > source.start.timestamp())
        & _may_be_coupled(source, market)
        for source in sources
    ]
    return np.array(seen, dtype=np.bool_).reshape(len(sources), len(starts))


def _may_be_coupled(source: Source, market: Market) -> bool:
    one, other = continents(source.country), continents(market.country)
    return not one or not other or not one.isdisjoint(other)
