"""Keywords as Python users write them, turned into what the commands and the service take."""

from datetime import date, timedelta
from numbers import Integral
from os import PathLike

import numpy as np
import pandas as pd

Folder = str | PathLike[str]
Day = str | date
Duration = int | str | timedelta


def duration(given: Duration | np.timedelta64) -> int | str:
    """A timedelta is exact: a day of it has 24 hours, also when the clock changes."""
    if isinstance(given, timedelta | np.timedelta64):
        return f"PT{pd.Timedelta(given).total_seconds():.0f}S"
    return int(given) if isinstance(given, Integral) else str(given)


def time_text(given: Day | None) -> str | None:
    """Dates, datetimes and pandas' and NumPy's stamps all print as ISO 8601."""
    return None if given is None else str(given)
