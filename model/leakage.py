"""Whether a model was trained on the days that it is scored on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spotcast.model.bundle import Source
from spotcast.model.data.series import Ints


def seen_in_training(sources: Sequence[Source], starts: Ints, ends: Ints) -> NDArray[np.bool_]:
    """(sources, spans): whether training read a price of that span.

    Any market counts: a file may not name its own, and coupled neighbours often clear at one price.
    """
    seen = [(starts < source.until.timestamp()) & (ends > source.start.timestamp()) for source in sources]
    return np.array(seen, dtype=np.bool_).reshape(len(sources), len(starts))
