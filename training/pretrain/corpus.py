"""What the bundled models learn from: real markets, and simulated ones for the variety that those lack.

`vary` gives prices as another market's rules would have made them: bent, mirrored, stepped, or held within
limits. Each of those takes the number of prices before the origin, and sets its rule from them alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from spotcast.model.data.kinds import WEATHER
from spotcast.model.data.markets import Market
from spotcast.model.data.series import DAY, Floats, Ints
from spotcast.model.data.simulator import reprice, simulate
from spotcast.model.data.table import Table
from spotcast.training.fitting.examples import Draw, Variety, draw, midnights

_DAYS = 200  # of each simulated market
_MARKETS = 3000
_CLOCKS = (
    Market("Europe/Berlin", "DE"),
    Market("Europe/Madrid", "ES"),
    Market("America/New_York", "US"),
    Market("Asia/Tokyo", "JP"),
    Market("UTC", "GB"),
)
_REGIONAL = (
    ("wind_speed", "cloud_cover"),
    ("wind_speed", "cloud_cover", "temperature", "load"),
    ("load", "wind", "solar"),
)

Days = Callable[[Generator], tuple[Table, int]]  # a midnight or another origin, and the 95 days around it
_Drawn = TypeVar("_Drawn")


def examples(days: Days, variety: Variety) -> Draw:
    return lambda rng: draw(*days(rng), variety, rng)


def mixture(*sources: tuple[float, Callable[[Generator], _Drawn]]) -> Callable[[Generator], _Drawn]:
    shares = np.array([share for share, _ in sources])
    return lambda rng: sources[rng.choice(len(sources), p=shares / shares.sum())][1](rng)


def real(tables: Sequence[Table], since: int = 0, origins: Callable[[Table], Ints] = midnights) -> Days:
    """Real prices. A market with four times the origins is drawn twice as often."""
    days = [found[found >= since] for found in map(origins, tables)]
    chances = np.sqrt([len(each) for each in days])

    def source(rng: Generator) -> tuple[Table, int]:
        which = rng.choice(len(tables), p=chances / chances.sum())
        return _around(tables[which], int(rng.choice(days[which])))

    return source


def after_high_prices(table: Table, step: int) -> Ints:
    """The edges of `step` that follow a price in the top 2% of the 28 days before its day."""
    days = table.prices[: len(table.prices) - len(table.prices) % (DAY // table.step)]
    days = np.nan_to_num(days, nan=-1e9).reshape(-1, DAY // table.step)
    tops = np.array([np.quantile(days[day - 28 : day], 0.98) for day in range(28, len(days))])
    origins = table.start + 28 * DAY + table.step * (1 + np.flatnonzero(days[28:] > tops[:, None]))
    return np.asarray(origins[origins % step == table.start % step])


def after_spikes(table: Table, step: int) -> Ints:
    """The edges of `step` that follow one of the table's highest prices: four in a thousand."""
    origins = table.step + table.times[table.prices > np.nanquantile(table.prices, 0.996)]
    return np.asarray(origins[origins % step == table.start % step])


def any_time(days: Days, step: int) -> Days:
    """Four origins in five move back from midnight, to any edge of `step`."""

    def source(rng: Generator) -> tuple[Table, int]:
        table, midnight = days(rng)
        return table, midnight - (rng.random() < 0.8) * step * int(rng.integers(DAY // step))

    return source


def two_settlements(days: Days, surprises: Days) -> Days:
    """Real-time prices and their `day_ahead`: one market's, each with what was unusual in another."""

    def source(rng: Generator) -> tuple[Table, int]:
        table, midnight = days(rng)
        past, per_day = (midnight - table.start) // table.step, DAY // table.step
        month = slice(past - 28 * per_day, past)

        def unusual(prices: Floats) -> tuple[Floats, float]:
            usual = np.median(np.nan_to_num(prices[month]).reshape(-1, per_day), axis=0)
            rest = prices - np.resize(usual + rng.uniform(0, 0.3) * (usual.mean() - usual), len(prices))
            return rest, float(np.nan_to_num(abs(rest[month])).mean()) + 1e-9

        size, both = unusual(table.prices)[1], []
        for other, least, share in (
            (surprises, -1.3, rng.choice([1, 1, -1])),
            (days, -2, rng.random() < 0.6),
        ):
            rest, its_size = unusual(other(rng)[0].prices)
            both.append(table.prices + rest * (size / its_size * share * np.exp(rng.uniform(least, 0.8))))
        if rng.random() < 0.6:  # in turns, so that the same rules apply to both
            both = list(vary(np.ravel(both, "F"), 2 * past, 2 * per_day, rng).reshape(-1, 2).T)
        return with_day_ahead(replace(table, prices=both[0]), both[1]), midnight

    return source


def with_day_ahead(table: Table, prices: Floats) -> Table:
    return _with_covariates(table, dict(zip(table.names, table.covariates, strict=True), day_ahead=prices))


def with_neighbours(days: Days, tables: Sequence[Table]) -> Days:
    """Adds the weather or the grid forecasts of other zones, or both."""

    def source(rng: Generator) -> tuple[Table, int]:
        table, midnight = days(rng)
        kinds = _REGIONAL[rng.integers(len(_REGIONAL))]
        rows = dict(zip(table.names, table.covariates, strict=True))
        rows = {name: row for name, row in rows.items() if name in kinds or name in WEATHER}
        for other in rng.permutation(len(tables))[: rng.integers(2, len(tables) + 1)]:
            if (zone := tables[other].market.name) != table.market.name:
                part = _stretch(tables[other], table.start, table.end)
                named = zip(part.names, part.covariates, strict=True)
                rows |= {f"{name}_{zone}": row for name, row in named if name in kinds}
        return _with_covariates(table, rows), midnight

    return source


def varied(days: Days) -> Days:
    """The same days under another market's rules."""

    def source(rng: Generator) -> tuple[Table, int]:
        table, midnight = days(rng)
        past = (midnight - table.start) // table.step
        return replace(table, prices=vary(table.prices, past, DAY // table.step, rng)), midnight

    return source


def smoothed(days: Days) -> Days:
    """Quarter-hours that follow a line through the hours' prices, with some noise, as calm auctions' do."""

    def source(rng: Generator) -> tuple[Table, int]:
        table, midnight = days(rng)
        hours = table.prices.reshape(-1, 4).mean(1)
        line = np.interp((np.arange(len(table.prices)) - 1.5) / 4, np.arange(len(hours)), hours)
        moves = abs(np.gradient(line))
        sizes = moves + 0.5 * np.nan_to_num(moves[: (midnight - table.start) // table.step]).mean()
        noise = np.convolve(rng.standard_t(4, len(line)), [1, rng.uniform(0, 0.8)], "same")
        return replace(table, prices=line + np.exp(rng.uniform(-2, 0.3)) * sizes * noise), midnight

    return source


def blended(days: Days) -> Days:
    """Two markets' days added up, weekday on weekday: a market that neither is."""

    def source(rng: Generator) -> tuple[Table, int]:
        (table, midnight), (other, _) = days(rng), days(rng)
        shift = (round((table.start - other.start) / DAY) + 3) % 7 - 3
        second = other.outcome(other.start + shift * DAY, len(table.prices))
        past = (midnight - table.start) // table.step
        own, its = (np.nan_to_num(abs(np.diff(of[:past]))).mean() + 1e-9 for of in (table.prices, second))
        mixed = table.prices + second * (own / its * np.exp(rng.uniform(-1.5, 0.3)))
        return replace(table, prices=mixed), midnight

    return source


def repriced(tables: Sequence[Table]) -> Days:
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

    return lambda rng: _from_simulated(market(int(rng.integers(_MARKETS))), rng)


def simulated(step: int) -> Days:
    @lru_cache(maxsize=_MARKETS)
    def market(seed: int) -> Table:
        start = (17000 + seed * 37 % 2500) * DAY
        table = simulate(seed, _DAYS, step, _CLOCKS[seed % len(_CLOCKS)], start)
        return replace(table, covariates=table.covariates.astype(np.float32))

    return lambda rng: _from_simulated(market(int(rng.integers(_MARKETS * step // 3600))), rng)


def _from_simulated(table: Table, rng: Generator) -> tuple[Table, int]:
    table, midnight = _around(table, int(rng.choice(midnights(table)[82:-7])))
    weather = rng.random() < 0.3
    shown = ("load", "wind", "solar")[: rng.choice([0, 1, 2, 3, 3, 3])]
    return table if weather else table.with_covariates(shown), midnight


def _with_covariates(table: Table, rows: dict[str, Floats]) -> Table:
    names = tuple(sorted(name for name, row in rows.items() if np.isfinite(row).any()))
    covariates = np.array([rows[name] for name in names]).reshape(len(names), len(table.prices))
    return replace(table, names=names, covariates=covariates)


def _around(table: Table, midnight: int) -> tuple[Table, int]:
    return _stretch(table, midnight - 86 * DAY, midnight + 9 * DAY), midnight


def _stretch(table: Table, start: int, end: int) -> Table:
    part = table.unfilled(end, (end - start) // table.step, 0)
    return Table(table.market, start, table.step, part.prices, part.names, part.covariates)


def _bridged(rows: np.ndarray) -> np.ndarray:
    steps = np.arange(rows.shape[1])
    return np.array([np.interp(steps, steps[np.isfinite(row)], row[np.isfinite(row)]) for row in rows])


def vary(prices: Floats, past: int, per_day: int, rng: Generator) -> Floats:
    if np.count_nonzero(np.isfinite(prices[:past])) < per_day:
        return prices
    if rng.random() < 0.25:  # where supply is ample, prices dip rather than spike
        prices = 2 * np.nanquantile(prices[:past], rng.uniform(0.6, 0.99)) - prices
    if rng.random() < 0.3:
        prices = bent(prices, past, rng)
    if rng.random() < 0.5:
        prices = stepped(prices, past, per_day, rng)
    return limited(prices, past, rng) if rng.random() < 0.7 else prices


def bent(prices: Floats, past: int, rng: Generator) -> Floats:
    level = np.nanmean(abs(prices[:past])) * rng.uniform(0.3, 2)
    curved = np.sinh(np.arcsinh(prices / (level or 1)) * rng.uniform(0.5, 1.7))
    return np.asarray(curved + rng.choice([0, rng.uniform(0, 3)]))


def stepped(prices: Floats, past: int, per_day: int, rng: Generator) -> Floats:
    """A merit order of a few large blocks, whose bids drift from day to day."""
    blocks, days = int(np.exp(rng.uniform(1, 3.3))), len(prices) // per_day + 2
    known = prices[:past][np.isfinite(prices[:past])]
    edges = np.quantile(known, np.cumsum(rng.dirichlet(np.full(blocks, rng.uniform(0.4, 2))))[:-1].clip(0, 1))
    edges = np.concatenate([[known.min()], edges, [known.max()]])
    block = (edges.searchsorted(np.nan_to_num(prices)) - 1).clip(0, blocks - 1)
    spread = np.mean(abs(known - np.median(known)))
    middles = ((edges[1:] + edges[:-1]) / 2).clip(*np.quantile(known, [0.03, 0.97]))
    bids = np.sort(middles + rng.choice([0, 0.5]) * spread * rng.normal(size=blocks))
    moves = 0.7 * rng.standard_t(3, (days, 1)) + 0.5 * rng.standard_t(3, (days, blocks))
    moves *= rng.random((days, 1)) < rng.choice([0.05, 0.3, 1, 1])
    drift = moves.cumsum(0) * spread * np.exp(rng.uniform(-5.5, -2.3))
    day = (np.arange(len(prices)) + -past % per_day) // per_day
    slopes = rng.choice([0, 0.03, 0.1, 0.3]) * rng.exponential(size=blocks).clip(0, 3)
    slopes[rng.random(blocks) < rng.choice([0, 0.3, 0.6])] = 1  # between the blocks, many small bids
    inside = slopes[block] * (prices - middles[block])
    return np.asarray(bids[block] + drift[day, block] + inside)


def limited(prices: Floats, past: int, rng: Generator) -> Floats:
    low, high = np.exp(rng.uniform(-4.5, -0.8, 2))
    floor, cap = np.nanquantile(prices[:past], [low, 1 - high])
    sides = rng.choice(["floor", "cap", "both"], p=[0.5, 0.25, 0.25])
    spread = np.nanstd(prices[:past])
    if sides != "cap":
        # Once plants that cost nothing are marginal, the price falls all the way.
        prices = np.where(prices <= floor, floor - rng.choice([0, 0, rng.uniform(0, 2)]) * spread, prices)
    if sides != "floor":
        prices = np.where(prices >= cap, cap + rng.choice([0, 0, rng.uniform(0, 3)]) * spread, prices)
    return prices
