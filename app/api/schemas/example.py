"""The request that /docs fills in."""

from typing import Any

from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import HOUR
from spotcast.model.data.simulator import simulate
from spotcast.model.data.time import end_of_day, show

_HISTORY = 7 * 24  # hours; enough for a fair forecast, and few enough to keep the page quick


def example() -> dict[str, Any]:
    """A week of a simulated market, with load, wind and solar for a day more."""
    table = simulate(seed=3, days=10, market=PRESETS["DE-LU"])
    timezone = table.market.timezone
    start = end_of_day(timezone, table.start)
    origin = start + _HISTORY * HOUR
    window = table.window(origin, _HISTORY, 24)
    rows = dict(zip(window.names, window.covariates, strict=True))
    clock = {"start": show(timezone, start), "step": "PT1H"}
    values = {name: rows[name].round().astype(int).tolist() for name in ("load", "wind", "solar")}
    return {
        "market": table.market.name,
        "horizon": 24,
        "prices": {**clock, "unit": "EUR/MWh", "values": window.prices.round(2).tolist()},
        "covariates": [{**clock, "values": values}],
    }
