"""What the bundled models learn from: real markets, and simulated ones for the variety that those lack."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import reprice, simulate
from spotcast.model.data.table import Table
from spotcast.training.fitting.examples import Draw, Example, Variety, draw, midnights

_DAYS = 200  # of each simulated market
_MARKETS = 3000
_CLOCKS = (
    Market("Europe/Berlin", "DE"),
    Market("Europe/Madrid", "ES"),
    Market("America/New_York", "US"),
    Market("Asia/Tokyo", "JP"),
    Market("UTC", "GB"),
)


def mixture(*sources: tuple[float, Draw]) -> Draw:
    shares = np.array([share for share, _ in sources])
    return lambda rng: sources[rng.choice(len(sources), p=shares / shares.sum())][1](rng)


def real(tables: Sequence[Table], variety: Variety, since: int = 0) -> Draw:
    """Real prices. Some get a neighbour's covariates, or a bent price axis, to stand for other markets."""
    days = [(table, int(midnight)) for table in tables for midnight in midnights(table) if midnight >= since]

    def source(rng: Generator) -> Example | None:
        table, midnight = days[rng.integers(len(days))]
        table = _stretch(table, midnight - 86 * DAY, midnight + 9 * DAY)
        if rng.random() < 0.15:
            other = tables[int(rng.integers(len(tables)))]
            if other.step == table.step:
                other = _stretch(other, table.start, table.end)
                table = replace(table, names=other.names, covariates=other.covariates)
        if rng.random() < 0.4:
            level = np.nanmean(abs(table.prices[: (midnight - table.start) // table.step])) * rng.uniform(
                0.3, 2
            )
            bent = np.sinh(np.arcsinh(table.prices / (level or 1)) * rng.uniform(0.5, 1.7))
            table = replace(table, prices=bent + rng.choice([0, rng.uniform(0, 3)]))
        return draw(table, midnight, variety, rng)

    return source


def repriced(tables: Sequence[Table], variety: Variety) -> Draw:
    """Real load, wind, solar and weather, with the prices of a random merit order."""
    stretches = []
    for table in tables:
        for start in range(table.start, table.end - _DAYS * DAY, 20 * DAY):
            part = _stretch(table, start, start + _DAYS * DAY)
            whole = np.isfinite(part.covariates).mean(1) > 0.97
            names = tuple(np.array(part.names, dtype=object)[whole])
            if "load" in names:
                stretches.append(replace(part, names=names, covariates=_bridged(part.covariates[whole])))

    @lru_cache(maxsize=_MARKETS)
    def market(seed: int) -> Table:
        return reprice(stretches[seed % len(stretches)], np.random.default_rng(seed))

    return lambda rng: _from_simulated(market(int(rng.integers(_MARKETS))), variety, rng)


def simulated(step: int, variety: Variety) -> Draw:
    @lru_cache(maxsize=_MARKETS)
    def market(seed: int) -> Table:
        start = (17000 + seed * 37 % 2500) * DAY
        table = simulate(seed, _DAYS, step, _CLOCKS[seed % len(_CLOCKS)], start)
        return replace(table, covariates=table.covariates.astype(np.float32))

    return lambda rng: _from_simulated(market(int(rng.integers(_MARKETS * step // 3600))), variety, rng)


def _from_simulated(table: Table, variety: Variety, rng: Generator) -> Example | None:
    days = midnights(table)
    midnight = int(rng.choice(days[82:]))
    weather = rng.random() < 0.3
    shown = ("load", "wind", "solar")[: rng.choice([1, 2, 3, 3, 3])]
    keep = [i for i, name in enumerate(table.names) if weather or name in shown]
    table = replace(table, names=tuple(table.names[i] for i in keep), covariates=table.covariates[keep])
    return draw(table, midnight, variety, rng)


def _stretch(table: Table, start: int, end: int) -> Table:
    part = table.unfilled(end, (end - start) // table.step, 0)
    return Table(table.market, start, table.step, part.prices, part.names, part.covariates)


def _bridged(rows: np.ndarray) -> np.ndarray:
    steps = np.arange(rows.shape[1])
    return np.array([np.interp(steps, steps[np.isfinite(row)], row[np.isfinite(row)]) for row in rows])
