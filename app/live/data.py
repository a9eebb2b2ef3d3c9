"""The data that one call to a source yields."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import orjson

from spotcast.model.data.align import read_prices
from spotcast.model.data.blocks import read_blocks
from spotcast.model.data.kinds import INSTANTS
from spotcast.model.data.markets import Market
from spotcast.model.data.segments import Segments
from spotcast.model.data.series import HOUR, Floats, Ints, Series, Stamps, extent
from spotcast.model.data.time import check_range

# The other columns are means over the interval that starts at the stamp.
_STAMPS: dict[str, Stamps] = {**dict.fromkeys(INSTANTS, "instant"), "radiation": "end"}


@dataclass(frozen=True, eq=False)
class SourceData:
    """Never changed, so what is computed from one may be kept for as long as it is the latest."""

    times: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    columns: dict[str, Floats] = field(default_factory=dict)  # NaN is missing; none is wholly missing
    licence: str = ""  # as the source words it
    deprecated: bool = False  # the source has announced the end of this API

    @classmethod
    def checked(cls, times: list[int], columns: dict[str, Floats]) -> "SourceData":
        """Raises an error for data that alignment would refuse, so that it never enters the cache."""
        data = cls(np.array(times, np.int64), _present(columns))
        for series in data.series():
            if len(series.values) != len(times):
                raise ValueError("expected a value for each time")
            check_range(*extent(series.times), series.name)
        list(read_blocks("UTC", data.series(), HOUR))
        if "price" in data.columns:
            read_prices(Market("UTC"), data.series())
        return data

    def series(self) -> list[Series]:
        return [
            Series(name, self.times, values, name, stamps=_STAMPS.get(name, "start"))
            for name, values in self.columns.items()
        ]

    @property
    def end(self) -> int:
        """Of the last value, or 0 if there is none."""
        return int(self.spans.ends[-1]) if self.columns else 0

    @cached_property
    def spans(self) -> Segments:
        """The intervals that have a value, of data with one column."""
        (block,) = read_blocks("UTC", self.series(), HOUR)
        return block.segments

    def covers(self, first: int, last: int) -> bool:
        """Without a gap."""
        starts, ends, *_ = self.spans.touching(first, last)
        reaches = len(starts) and starts[0] <= first and ends[-1] >= last
        return bool(reaches and (starts[1:] == ends[:-1]).all())

    def over(self, old: "SourceData", since: float = 0, until: float = np.inf) -> "SourceData":
        """With the `old` values between these times, wherever this has none."""
        wanted = (since <= old.times) & (old.times < until)
        times = np.union1d(old.times[wanted], self.times)
        columns = {name: np.full(len(times), np.nan) for name in old.columns | self.columns}
        for data, kept in ((old, wanted), (self, np.True_)):
            for name, values in data.columns.items():
                present = ~np.isnan(values) & kept
                columns[name][times.searchsorted(data.times[present])] = values[present]
        return replace(self, times=times, columns=_present(columns))

    def to_json(self) -> bytes:
        saved = {name: getattr(self, name) for name in ("times", "columns", "licence", "deprecated")}
        return orjson.dumps(saved, option=orjson.OPT_SERIALIZE_NUMPY)

    @classmethod
    def from_json(cls, text: bytes) -> "SourceData":
        saved = orjson.loads(text)
        columns = {name: floats(values) for name, values in saved["columns"].items()}
        return cls(np.array(saved["times"], np.int64), columns, saved["licence"], saved["deprecated"])


def _present(columns: dict[str, Floats]) -> dict[str, Floats]:
    return {name: values for name, values in columns.items() if not np.isnan(values).all()}


def floats(values: list[float | None] | None) -> Floats:
    return np.array(values or [], np.float64)  # None becomes NaN


def without_zeros(load: Floats) -> Floats:
    """No zone draws nothing, so a zero stands for a missing value."""
    return np.where(load > 0, load, np.nan)


def last_stamp(series: Series) -> int:
    """Of a value that is present."""
    return int(series.times[~np.isnan(series.values)].max())
