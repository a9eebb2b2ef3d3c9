"""How often the record's alerts fire on real years, and how soon after a feed goes subtly wrong.

    python -m benchmarks.drift

Each day is forecast from prices alone and kept in a record, whose drift meets the rules of deploy/alerts.yml.
"""

import os
import re
import shutil
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from spotcast.app.dispatch.answer import Answer, answer_all
from spotcast.app.record.scores import drift
from spotcast.app.record.store import Record
from spotcast.model.bundle import bundled
from spotcast.model.data.markets import Market, find_market
from spotcast.model.data.series import DAY, HOUR, Floats, Ints, Series
from spotcast.model.data.time import midnights, utc_offsets
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query

MARKETS = {
    "hourly/DE-LU": find_market("DE-LU", None, None),
    "hourly/FR": find_market("FR", None, None),
    "hourly/NO2": find_market("NO2", None, None),
    "world/US-ERCOT-WEST-RT": Market("America/Chicago", "US"),
}
_RULE = re.compile(r"spotcast_drift\{measure=.(\w+).\}\S* ([<>]) ([\d.]+)\n +for: (\d+)([hd])")
RULES = _RULE.findall((Path(__file__).parents[1] / "deploy/alerts.yml").read_text())
_LEAD_IN, _BETWEEN_FAULTS = 28, 30  # days


def firing(history: list[dict[str, float]]) -> set[str]:
    """The metrics whose rules hold, from their values on each day so far."""
    found = set()
    for metric, sign, limit, count, unit in RULES:
        days = history[-1 - (int(count) if unit == "d" else 0) :]
        excess = np.array([day.get(metric, np.nan) for day in days]) - float(limit)
        if (excess > 0 if sign == ">" else excess < 0).all():
            found.add(metric)
    return found


def replay(
    forecaster: Forecaster, record: Record, market: Market, times: Ints, feeds: list[Floats], origins: Ints
) -> Iterator[dict[str, float]]:
    """The metrics after each day's request, which sends twelve weeks of that day's feed."""
    for origin, prices in zip(origins, feeds, strict=True):
        sent = (times < origin) & (times >= origin - 84 * DAY)
        series = Series("price", times[sent], prices[sent], "prices", HOUR)
        (made,) = answer_all(forecaster, [Query(market, [series], [], "P1D", id="feed", recorded=True)])
        record.write([made.entry.warned(made.forecast)] if isinstance(made, Answer) and made.entry else [])
        yield {measure: value for (_, measure), value in drift(record).items()}


def measure(
    forecaster: Forecaster, market: Market, prices: pd.Series, first: date, last: date
) -> dict[str, object]:
    """The alerts on the true prices, and for each fault the days until an alert that they do not raise."""
    times, true = pd.DatetimeIndex(prices.index).as_unit("s").asi8, prices.to_numpy(float)
    origins = midnights(market.timezone, first, last)
    late = true[(np.arange(len(true)) - utc_offsets(market.timezone, times) // HOUR).clip(0, len(true) - 1)]
    history, alerts, trials = [], [set[str]()], []
    with TemporaryDirectory() as folder:
        record = Record(f"sqlite:///{folder}/true.db")
        for day, metrics in enumerate(
            replay(forecaster, record, market, times, [true] * len(origins), origins)
        ):
            history.append(metrics)
            alerts.append(firing(history))
            if day < _LEAD_IN or day % _BETWEEN_FAULTS or day + 8 > len(origins):
                continue
            record.engine.dispose()
            for name, wrong in (("sign flipped", -true), ("local time as UTC", late)):
                for how, feed in (
                    ("", np.where(times < origins[day], true, wrong)),
                    (", history too", wrong),
                ):
                    copy = Record(f"sqlite:///{shutil.copy(f'{folder}/true.db', f'{folder}/wrong.db')}")
                    since, days = list(history), None
                    for after, then in enumerate(
                        replay(forecaster, copy, market, times, [feed] * 7, origins[day + 1 :][:7]), 1
                    ):
                        since.append(then)
                        if firing(since) - alerts[-1]:
                            days = after
                            break
                    copy.engine.dispose()
                    trials.append((name + how, days))
    began = [day for day in range(1, len(alerts)) if alerts[day] and not alerts[day - 1]]
    found: dict[str, object] = {"false alerts": [f"day {day}: {min(alerts[day])}" for day in began]}
    return found | {fault: [days for name, days in trials if name == fault] for fault, _ in trials}


def main() -> None:
    forecaster = Forecaster(bundled())
    for name, market in MARKETS.items():
        prices = pd.read_parquet(Path(os.environ["SPOTCAST_DATA"], f"{name}.parquet")).price
        print(name, measure(forecaster, market, prices, date(2025, 1, 1), date(2025, 12, 31)), flush=True)


if __name__ == "__main__":
    main()
