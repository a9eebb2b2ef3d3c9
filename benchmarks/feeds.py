"""What a faulty value costs beside a missing one.

python -m benchmarks.feeds
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import orjson
from fastapi.testclient import TestClient

from benchmarks.data import GRID, WEATHER, germany_2025
from spotcast.app.api.main import create_app
from spotcast.model.data.duration import format_step
from spotcast.model.data.series import HOUR, Floats
from spotcast.model.data.table import Table
from spotcast.model.data.time import show

HISTORY = 84 * 24

Spoil = Callable[[Floats, slice], Floats | float]  # a series and the faulty steps, to their faulty values


@dataclass(frozen=True)
class Case:
    fault: str
    covariates: tuple[str, ...]
    faulty: tuple[str, ...]
    steps: slice  # counted back from the series' end
    spoil: Spoil
    limit: float = 1.25

    def apply(self, window: Table, spoil: Spoil) -> Table:
        prices, covariates = window.prices.copy(), window.covariates.copy()
        series = {"price": prices, **dict(zip(window.names, covariates, strict=True))}
        for name in self.faulty:
            series[name][self.steps] = spoil(series[name], self.steps)
        return replace(window, prices=prices, covariates=covariates)


def last(steps: int) -> slice:
    return slice(-steps, None)


def code(value: float) -> Spoil:
    return lambda *_: value


def times(factor: float) -> Spoil:
    return lambda values, steps: values[steps] * factor


def held(values: Floats, steps: slice) -> float:
    return float(values[steps.start - 1])


def day_before(values: Floats, steps: slice) -> Floats:
    return np.roll(values, 24)[steps]


PRICE = ("price",)
CASES = (
    Case("last 3 prices are -9999", (), PRICE, last(3), code(-9999)),
    Case("last 3 are 99999", GRID, PRICE, last(3), code(99999)),
    Case("last 6 are 0", (), PRICE, last(6), code(0)),
    Case("last 24 are 0", GRID, PRICE, last(24), code(0)),
    Case("last 6 repeat the one before", (), PRICE, last(6), held),
    Case("the last day repeats the day before", GRID, PRICE, last(24), day_before),
    Case("the last price is 1000", (), PRICE, last(1), code(1000), 1.5),
    Case("the last price is -500", (), PRICE, last(1), code(-500), 1.5),
    Case("prices were 1000 times larger until 14 days ago", (), PRICE, slice(-14 * 24), times(1000)),
    Case("10 times larger until 7 days ago", (), PRICE, slice(-7 * 24), times(10), 1.5),
    Case("load doubles in the horizon", GRID, ("load",), last(24), times(2)),
    Case("all three are a quarter in the horizon", GRID, GRID, last(24), times(0.25)),
    Case("load is held at its last value", GRID, ("load",), last(24), held),
    Case("wind is 0 for 22 hours", GRID, ("wind",), last(22), code(0)),
    Case("wind drops to 15% for 3 hours", GRID, ("wind",), slice(-7, -4), times(0.15)),
    Case("temperature is -999 in the horizon", WEATHER, ("temperature",), last(24), code(-999)),
    Case("wind speed turns to km/h in the horizon", WEATHER, ("wind_speed",), last(24), times(3.6), 1.5),
)


def post(client: TestClient, window: Table, feed_checks: bool = True) -> Floats:
    """The median over the day from the window's origin."""
    timezone = window.market.timezone
    clock = {"start": show(timezone, window.origin - HISTORY * HOUR), "step": format_step(window.step)}
    covariates = dict(zip(window.names, window.covariates.tolist(), strict=True))
    body = {
        "market": window.market.name,
        "origin": show(timezone, window.origin),
        "prices": {**clock, "values": window.prices.tolist()},
        "covariates": [{**clock, "values": covariates}] if covariates else [],
        "feed_checks": feed_checks,
    }
    answer = client.post(
        "/forecast", content=orjson.dumps(body), headers={"content-type": "application/json"}
    )
    return np.array([row["price"] for row in answer.raise_for_status().json()["forecast"]])


def faults() -> bool:
    """Every ninth day of DE-LU 2025, through POST /forecast."""
    print("| fault | covariates | as sent | checked | with nulls | ratio | limit |")
    print("|---|---|--:|--:|--:|--:|--:|")
    table, midnights = germany_2025((*GRID, *WEATHER))
    origins, within = midnights[::9].tolist(), True
    outcome = np.array([table.outcome(origin, 24) for origin in origins])
    with TestClient(create_app()) as client:
        for case in CASES:
            windows = [table.with_covariates(case.covariates).unfilled(at, HISTORY, 24) for at in origins]
            sent, checked, nulls = (
                np.abs(
                    [post(client, case.apply(window, spoil), checks) for window in windows] - outcome
                ).mean()
                for spoil, checks in ((case.spoil, False), (case.spoil, True), (code(np.nan), True))
            )
            within &= checked <= case.limit * nulls
            covariates = {(): "", GRID: "grid", WEATHER: "weather"}[case.covariates]
            print(
                f"| {case.fault} | {covariates} | {sent:,.1f} | {checked:.1f} | {nulls:.1f} "
                f"| {checked / nulls:.2f} | {case.limit} |"
            )
    return bool(within)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    if not faults():
        raise SystemExit("a figure is past its limit")
