"""Training examples: windows drawn from tables, thinned the way that real requests are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from spotcast.model.availability import known_window
from spotcast.model.data.kinds import WEATHER
from spotcast.model.data.plan import fill_unseen
from spotcast.model.data.series import DAY, HOUR, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.data.time import utc_offsets
from spotcast.model.errors import InputError
from spotcast.model.features import encode
from spotcast.model.features.tokens import HISTORY_HOURS

LEAD_DAYS = 8  # a week, and the hour that the autumn clock change adds to it
MIN_DAYS = 2
_LATER = np.array([5, 3, 2, 2, 2, 2, 1]) / 17  # the chances of lead days 2 to 8

Example = dict[str, Floats]  # the network's inputs for one lead day, its "target" and its "limits"
Draw = Callable[[Generator], Example | None]


@dataclass(frozen=True)
class Variety:
    """The chance of each departure from a full request for the day after a midnight."""

    any_hour: float = 0.25
    later_day: float = 0.22
    short_history: float = 0.25
    fewer_covariates: float = 0.45
    unnamed: float = 0.4
    gaps: float = 0.1
    stopping: float = 0.1  # covariates that end within the first day, as an evening's request has them
    unseen: float = 0.015  # hours of the day that never have a price
    outlier: float = 0.02  # a last price or two that are wrong, as a faulty feed sends them
    far_day: float = 0  # a lead day after LEAD_DAYS, up to `lead_days`
    lead_days: int = LEAD_DAYS
    coarse: float = 0  # for quarter-hours: history that is priced by the hour or half-hour


def example(table: Table, window: Table) -> Example | None:
    """The last lead day of a window of the table, or None where there is nothing to learn from it."""
    per_day, horizon = DAY // table.step, window.covariates.shape[1] - len(window.prices)
    outcome, priced = table.outcome(window.origin, horizon)[-per_day:], np.isfinite(window.prices)
    if not priced[-1] or priced.sum() < MIN_DAYS * per_day or np.isnan(outcome).all():
        return None
    features = encode(window)
    if not features.scale.spread:
        return None
    inputs = {name: rows if name == "history" else rows[-24:] for name, rows in features.inputs.items()}
    return {name: rows.astype(np.float16) for name, rows in inputs.items()} | {
        "target": features.scale.apply(outcome),
        "limits": features.scale.apply(np.array(features.bounds.limits)),
    }


def plain(table: Table, origins: Ints) -> list[Example]:
    """The next day from each origin, with all that was known: for validation."""
    return [found for origin in origins.tolist() if (found := example(table, window_at(table, origin)))]


def window_at(table: Table, origin: int, days: int = 1) -> Table:
    return known_window(table, origin, HISTORY_HOURS * HOUR // table.step, days * DAY // table.step)


def draw(table: Table, midnight: int, variety: Variety, rng: Generator) -> Example | None:
    origin, days = midnight, 1
    if rng.random() < variety.any_hour:
        origin -= int(rng.integers(DAY // table.step)) * table.step
    if rng.random() < variety.later_day:
        days = min(int(rng.choice(np.arange(2, LEAD_DAYS + 1), p=_LATER)), variety.lead_days)
    if variety.far_day and rng.random() < variety.far_day:
        days = int(rng.integers(LEAD_DAYS, variety.lead_days)) + 1
    window = _thin(window_at(table, origin, days), variety, rng)
    if days > LEAD_DAYS and rng.random() < 0.7:  # few weather forecasts reach that far
        window.covariates[:, len(window.prices) + int(rng.integers(1, days)) * DAY // table.step :] = np.nan
    if table.step < HOUR and rng.random() < variety.coarse:
        if rng.random() < 0.4 and (origin - table.start) % (2 * table.step) == 0:  # a half-hourly market
            table = replace(table, prices=_held(table.prices, 2))
            window = replace(window, prices=_held(window.prices, 2))
        else:
            until = len(window.prices) - int(rng.integers(1, 20) * DAY + origin % HOUR) // table.step
            window.prices[until % 4 : until] = _held(window.prices[until % 4 : until], 4)
    if rng.random() < variety.unseen:
        per_day = DAY // table.step
        first = rng.integers(1, 22) * per_day // 24
        end = min(first + rng.integers(2, 13) * per_day // 24, per_day - 1)
        window.prices.reshape(-1, per_day)[:, first:end] = np.nan
    return example(table, fill_unseen(window))


def midnights(table: Table) -> Ints:
    """The local midnights with enough history before them and prices after."""
    priced = table.priced_times[MIN_DAYS * DAY // table.step :]
    if not len(priced):
        return priced
    times = np.arange(priced[0], priced[-1] + 1, table.step)
    starts = times[(times + utc_offsets(table.market.timezone, times)) % DAY < table.step]
    return np.asarray(starts[priced[priced.searchsorted(starts)] < starts + DAY])


def before(table: Table, end: int) -> Table:
    """The table without anything from `end` on."""
    steps = max((end - table.start) // table.step, 0)
    return replace(table, prices=table.prices[:steps], covariates=table.covariates[:, :steps])


def stream(source: Draw, seed: int, keep: int) -> Callable[[int], Example]:
    """Example number n is always the same, so a resumed run sees what an unbroken one would.

    Features cost more than a training step, so the last `keep` are remembered to be used again.
    """

    @lru_cache(maxsize=keep)
    def numbered(number: int) -> Example:
        rng = np.random.default_rng([seed, number])
        for _ in range(1000):
            if found := source(rng):
                return found
        raise InputError("prices", "no window to learn from: they are constant, or mostly missing")

    return numbered


def _held(prices: Floats, steps: int) -> Floats:
    return np.asarray(prices[: len(prices) // steps * steps].reshape(-1, steps).mean(1).repeat(steps))


def _thin(window: Table, variety: Variety, rng: Generator) -> Table:
    prices, names, covariates = window.prices.copy(), np.array(window.names), window.covariates.copy()
    per_day, history = DAY // window.step, len(prices)
    if rng.random() < variety.short_history:
        days = rng.choice([2, 3, 7, 14, 28, 28, 28, 30, rng.uniform(2, 14), rng.uniform(14, 84)])
        prices[: -int(days * per_day)] = np.nan
    if rng.random() < variety.fewer_covariates and len(names):
        weather, load, some = np.isin(names, list(WEATHER)), names == "load", rng.random(len(names)) < 0.6
        choices = [weather, weather | load, ~weather, ~weather, some, some, load, some & False]
        keep = choices[rng.integers(len(choices))]
        names, covariates = names[keep], covariates[keep]
    if rng.random() < variety.unnamed:
        names, covariates = _disguise(list(names), covariates, rng)
    if rng.random() < variety.outlier and np.isfinite(prices[-1]):
        size = np.nanstd(prices[-7 * per_day :]) * np.exp(rng.uniform(1, 4)) * rng.choice([-1, 1])
        prices[-rng.integers(1, 2 * per_day // 24 + 1) :] += size
    if rng.random() < variety.stopping:
        stopped = ~np.isin(names, list(WEATHER)) | (rng.random() < 0.3)
        covariates[stopped, history + rng.integers(1, per_day) :] = np.nan
    if rng.random() < variety.gaps:
        for series in (prices[:-1], *covariates):
            if rng.random() < 0.4:
                start = rng.integers(history - 10 * per_day, len(series))
                series[start : start + rng.integers(per_day // 4, 3 * per_day)] = np.nan
        for series in covariates:
            if rng.random() < 0.3:
                series[: history - rng.integers(2, 30) * per_day] = np.nan
            if rng.random() < 0.3:
                series[rng.integers(history, len(series)) :] = np.nan
    return replace(window, prices=prices, names=tuple(names), covariates=covariates)


def _disguise(names: list[str], covariates: Floats, rng: Generator) -> tuple[NDArray[np.str_], Floats]:
    """Covariates as other markets have them: summed, nearly doubled, useless, or under unknown names."""
    rows = dict(zip(names, covariates, strict=True))
    noise = np.cumsum(rng.normal(size=covariates.shape[1]))
    noise -= np.roll(noise, rng.integers(1, 100))
    if {"wind", "solar"} <= rows.keys() and rng.random() < 0.4:
        rows["renewables"] = rows.pop("wind") + rows.pop("solar")
    if "load" in rows and np.isfinite(rows["load"]).any() and rng.random() < 0.4:
        rows["twin"] = rows["load"] + rng.uniform(0.1, 0.6) * np.nanstd(rows["load"]) * noise / noise.std()
    elif rng.random() < 0.3:
        rows["noise"] = noise
    hidden = rng.random(len(rows)) < rng.choice([0, 0.5, 1])
    return np.where(hidden, "other", list(rows)), np.array(list(rows.values())).reshape(len(rows), len(noise))
