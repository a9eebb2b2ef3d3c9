"""What was read, on one grid at the files' own step."""

from dataclasses import replace

import numpy as np

from spotcast.app.files.reader import Reading
from spotcast.app.files.tables.sheet import unique
from spotcast.model.data.align import align
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.feed_checks.report import ADVICE
from spotcast.model.data.series import HOUR, Series
from spotcast.model.data.table import Table
from spotcast.model.errors import Notice


def to_checked_table(reading: Reading) -> Table:
    """Warns of faulty values, but keeps them: masked in hindsight, they would flatter a backtest."""
    table = to_table(reading)
    faults = [
        Notice(
            fault.code, f"kept here, but not when forecasting: {fault.message.removesuffix(f'. {ADVICE}')}"
        )
        for fault in mask_faults(replace(table, notices=())).notices
    ]
    return replace(table, notices=(*table.notices, *faults))


def to_table(reading: Reading) -> Table:
    if reading.prices:
        return align(reading.market, reading.prices, reading.covariates)
    # The grid comes from prices, so weather on its own is given stand-ins.
    times = unique(np.concatenate([series.times for series in reading.covariates]))
    step = max(int(np.gcd.reduce(np.diff(times), initial=HOUR)), 60)
    first = times[:1] - step * all(series.stamps == "end" for series in reading.covariates)
    stand_in = Series("price", first, np.zeros(1), reading.covariates[0].field, step)
    table = align(reading.market, [stand_in], reading.covariates)
    return replace(table, prices=np.full_like(table.prices, np.nan))
