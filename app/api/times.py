"""ISO 8601 stamps as UTC epoch seconds."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter

import numpy as np

from model.clock import check_range, to_utc
from model.errors import InputError, quote
from model.series import Ints

_EPOCH = datetime.fromisoformat("1970-01-01")


def parse_times(texts: Sequence[str], timezone: str, field: str) -> Ints:
    """A stamp without an offset is read on the clock of `timezone`."""
    try:
        stamps = list(map(datetime.fromisoformat, texts))
    except ValueError:
        stamps = [_parse_unusual(text, field) for text in texts]
    if all(map(attrgetter("tzinfo"), stamps)):
        times = _whole(list(map(datetime.timestamp, stamps)))
    else:
        naive = np.array([stamp.tzinfo is None for stamp in stamps])
        times = _whole([s.timestamp() if s.tzinfo else (s - _EPOCH).total_seconds() for s in stamps])
        times[naive] = to_utc(timezone, times[naive], field)
    if len(times):
        check_range(int(times.min()), int(times.max()), field)
    return times


def parse_time(text: str, timezone: str, field: str) -> int:
    return int(parse_times([text], timezone, field)[0])


def _whole(seconds: list[float]) -> Ints:
    return np.rint(seconds).astype(np.int64)


def _parse_unusual(text: str, field: str) -> datetime:
    """ISO 8601 and RFC 3339 allow 24:00 and a lower-case z; `fromisoformat` does not."""
    try:
        if text[11:16] == "24:00":
            return datetime.fromisoformat(f"{text[:11]}00{text[13:]}".upper()) + timedelta(days=1)
        return datetime.fromisoformat(text.upper())
    except (ValueError, OverflowError):
        cause = f"expected an ISO 8601 time like 2025-03-01T00:00:00+01:00, found {quote(text)}"
        raise InputError(field, cause) from None
