"""A backtest, written out: as JSON, as tables, and as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from spotcast.model.data.duration import format_step
from spotcast.model.distribution import MEDIAN
from spotcast.model.errors import InputError, Notice
from spotcast.training.backtest import Backtest
from spotcast.training.evaluation import battery
from spotcast.training.evaluation.metrics import BANDS, Errors, daily_mae, ratio, spike_threshold
from spotcast.training.store.durable import write_file

_WORST = 4  # spike days that are listed and plotted
_NOTHING = "n/a"
_ERRORS = ["MAE", "RMSE", "Naive MAE", "Relative", "80% band"]


@dataclass(frozen=True)
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Page:
    """What is shown of one backtest or of many, in the terminal or as HTML."""

    title: str
    setting: str
    sections: list[Section]
    warnings: Sequence[Notice]
    notes: Sequence[Notice]
    plotted: Backtest | None = None
    failures: Sequence[str] = ()


def to_json(backtest: Backtest) -> bytes:
    scores, table = backtest.scores, backtest.table
    maes = daily_mae(backtest.outcome, backtest.forecast[..., MEDIAN])
    earned, perfect = scores.profits.forecast.sum(), scores.profits.perfect.sum()
    worst = worst_spike_days(backtest)
    fields = {
        "model": backtest.model,
        "market": table.market,
        "step": format_step(table.step),
        "horizon": backtest.forecast.shape[1],
        "history": backtest.history,
        "covariates": backtest.covariates,
        "from": backtest.dates[0],
        "to": backtest.dates[-1],
        "days": len(backtest.dates),
        "skipped": backtest.skipped,
        **asdict(scores.overall),
        "naive_p_value": scores.naive_p_value,
        "by_lead_day": scores.by_lead_day,
        "by_period": {
            name: {"hours": scores.hours[name], **asdict(errors)} for name, errors in scores.by_period.items()
        },
        "spikes": {**asdict(scores.spikes), "worst_days": [backtest.dates[day] for day in worst]},
        "battery": {"profit": earned, "perfect_profit": perfect, "share": ratio(earned, perfect)},
        "warnings": backtest.warnings,
        "notes": backtest.notes,
        "daily_mae": dict(zip(map(str, backtest.dates), maes, strict=True)),
    }
    return orjson.dumps(fields, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY)


def page_of(backtest: Backtest) -> Page:
    parts = _title(backtest), _setting(backtest), _sections(backtest)
    return Page(*parts, backtest.warnings, backtest.notes, plotted=backtest)


def page_of_many(backtests: Mapping[Any, Backtest]) -> Page:
    """A row for each series. Their warnings and notes are the caller's to add."""
    rows = []
    for name, backtest in backtests.items():
        profits = backtest.scores.profits
        earned = ratio(profits.forecast.sum(), profits.perfect.sum())
        rows.append([*_row(str(name), backtest.scores.overall), _share(earned), f"{len(backtest.dates):,}"])
    first, last = min(b.dates[0] for b in backtests.values()), max(b.dates[-1] for b in backtests.values())
    models = ", ".join(dict.fromkeys(backtest.model for backtest in backtests.values()))
    section = Section("By series", ["Series", *_ERRORS, "Battery", "Days"], rows)
    return Page(
        f"Backtest of {len(rows):,} series, {first} to {last}", f"Model: {models}.", [section], [], []
    )


def check_page_name(path: Path) -> None:
    """A page that is given the prices' name by mistake must not overwrite them."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("report", f"expected a name that ends in .html, found {path}")


def save_page(page: Page, path: Path) -> None:
    # Importing these takes a second, which a backtest without a page need not pay.
    from jinja2 import Environment, StrictUndefined

    from spotcast.training.evaluation.plots import plots

    check_page_name(path)
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    drawn = plots(page.plotted, worst_spike_days(page.plotted)) if page.plotted else []
    write_file(path, template.render(page=page, plots=drawn).encode())


def _title(backtest: Backtest) -> str:
    market = backtest.table.market
    return f"Backtest of {market.name or market.timezone}, {backtest.dates[0]} to {backtest.dates[-1]}"


def _setting(backtest: Backtest) -> str:
    return (
        f"Model: {backtest.model}. Days: {len(backtest.dates):,}. Horizon: {backtest.forecast.shape[1]} x "
        f"{backtest.table.step // 60} minutes from midnight. History: up to {backtest.history:,} steps. "
        f"Covariates: {', '.join(backtest.covariates) or 'none'}."
    )


def _sections(backtest: Backtest) -> list[Section]:
    scores = backtest.scores
    overall, spikes = scores.overall, scores.spikes
    earned, perfect = scores.profits.forecast.sum(), scores.profits.perfect.sum()
    p_value = _NOTHING if scores.naive_p_value is None else f"{scores.naive_p_value:.3f}"
    headline = [
        ["MAE", _amount(overall.mae)],
        ["RMSE", _amount(overall.rmse)],
        ["Bias (forecast - outcome)", _amount(overall.bias)],
        ["MAE of the weekly naive", _amount(overall.naive_mae)],
        ["MAE relative to it", _share(overall.relative_mae)],
        ["Diebold-Mariano p-value against it", "< 0.001" if p_value == "0.000" else p_value],
        ["Pinball loss", _amount(overall.pinball)],
        *([f"Coverage of the {name}% band", _share(overall.coverage[name])] for name in BANDS),
    ]
    spike_rows = [
        ["Hit rate: the forecast is above it too", _share(spikes.hit_rate)],
        ["Timing: the forecast is in its own top tenth", _share(spikes.timing)],
        ["Relative error", _share(spikes.relative_error)],
    ]
    money = [
        ["Profit, scheduled on the mean", _amount(earned)],
        ["Profit with perfect foresight", _amount(perfect)],
        ["Share earned", _share(ratio(earned, perfect))],
    ]
    size = f"{battery.POWER:g} MW / {battery.CAPACITY:g} MWh, {battery.ROUND_TRIP:.0%} round trip"
    periods = [_row(f"{name} {_ranges(scores.hours[name])}", row) for name, row in scores.by_period.items()]
    lead_days = [_row(str(day), row) for day, row in enumerate(scores.by_lead_day, start=1)]
    return [
        Section("Accuracy", [], headline),
        Section(f"Battery: {size}", [], money),
        Section("Spikes: above the day's 90th percentile", [], spike_rows),
        Section("By time of day", ["Local hours", *_ERRORS], periods),
        Section("By lead day", ["Lead day", *_ERRORS], lead_days),
    ]


def worst_spike_days(backtest: Backtest) -> list[int]:
    """Rows with the largest MAE in the spikes of their first lead day, worst first."""
    outcome, forecast = backtest.first_day
    missed = daily_mae(np.where(outcome > spike_threshold(outcome), outcome, np.nan), forecast[..., MEDIAN])
    return [int(day) for day in np.argsort(-missed)[:_WORST] if np.isfinite(missed[day])]


def _row(label: str, errors: Errors) -> list[str]:
    amounts = map(_amount, (errors.mae, errors.rmse, errors.naive_mae))
    return [label, *amounts, _share(errors.relative_mae), _share(errors.coverage["80"])]


def _amount(value: float | None) -> str:
    """Four significant digits, so that prices per kWh read as well as prices per MWh."""
    if value is None:
        return _NOTHING
    return f"{value:,.0f}" if abs(value) >= 999.95 else f"{value:#.4g}"


def _share(value: float | None) -> str:
    return _NOTHING if value is None else f"{value:.1%}"


def _ranges(hours: list[int]) -> str:
    """[7, 8, 18] is "07-09, 18-19"."""
    runs = [[hour for _, hour in run] for _, run in groupby(enumerate(hours), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]:02}-{run[-1] + 1:02}" for run in runs)
