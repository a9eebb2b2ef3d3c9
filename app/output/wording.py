"""Labels that the terminal and the pictures share."""

from datetime import datetime
from zoneinfo import ZoneInfo

from spotcast.model.data.series import Ints
from spotcast.model.query import Forecast


def heading(forecast: Forecast) -> str:
    place = forecast.market.name or forecast.market.timezone
    return ", ".join(filter(None, [place, forecast.unit, forecast.model]))


def token_label(span: Ints, timezone: str) -> str:
    """When the token starts, on the market's clock."""
    start, end = span.tolist()
    return "global" if start == end else f"{datetime.fromtimestamp(start, ZoneInfo(timezone)):%a %d %b %H:%M}"
