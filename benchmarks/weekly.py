"""A model in service through the test years: fine-tuned before them, then updated every week.

Each week's forecasts come from a bundle that was exported from the data before that week.
"""

import numpy as np

from benchmarks.reference import CACHE
from spotcast.model import networks
from spotcast.model.bundle import bundled
from spotcast.model.data.series import Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.forecaster import Forecaster
from spotcast.training.fitting.examples import before, midnights, plain
from spotcast.training.fitting.market import Options, train, update
from spotcast.training.store.export import export


def forecasts(name: str, table: Table, days: Ints) -> tuple[Floats, Floats]:
    """With the fine-tuned model alone, and with its updates. Takes minutes, so the result is kept."""
    base = Forecaster(bundled()).bundle_for(table.step)
    folder = CACHE.parent / "weekly" / base.manifest.digest
    kept = folder / f"{name}.npy"
    if not kept.exists():
        past = before(table, int(days[0]))
        bundle = train(past, base, folder / name, Options())
        once = Forecaster([bundle]).replay(table, days, 24)
        network, weekly = networks.load(bundle), once.copy()
        known = plain(past, midnights(past))
        for first in range(7, len(days), 7):
            known += plain(before(table, int(days[first])), days[first - 7 : first])
            update(network, known, seed=first)
            bundle = export(network, folder / f"{name}-updated", name, sizes=[(1, 1)])
            weekly[first : first + 7] = Forecaster([bundle]).replay(table, days[first : first + 7], 24)
        np.save(kept, [once, weekly])
    once, weekly = np.load(kept)
    return once, weekly
