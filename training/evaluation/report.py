"""Scores as tables, for the terminal and for one self-contained HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from spotcast.model.errors import Notice
from spotcast.training.evaluation.metrics import Scores, ratio
from spotcast.training.evaluation.scores import Evaluation, label, span

_NOTHING = "n/a"
_SHARES = ("relative_mae", "coverage", "share", "recall", "precision")  # keys that are shown as percentages
# The columns of tables: each heading, and its key in the scores.
_RELATIVE = {"Relative": "relative_mae", "80% band": "coverage"}
_ERRORS = {"MAE": "mae", "RMSE": "rmse", "Weekly naive": "naive_mae", **_RELATIVE}
_BY_LEAD = {"MAE": "mae", "Last price": "last_price_mae", **_RELATIVE}
_RIVALS = {"Its MAE": "mae", "Our MAE": "own_mae", "Relative": "relative_mae", "p-value": "p_value"}
_BRIEF = {"MAE": "mae", "RMSE": "rmse", "80% band": "coverage", "Days": "days"}
_ALARMS = {"Steps": "steps", "Recall": "recall", "Precision": "precision"}
_LEADS = (5, 10, 15, 30, 45, 60, 120, 180, 360, 720, 1440, 2880)  # minutes that get a row; so does the last


@dataclass(frozen=True)
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Page:
    """What is shown of one series or of many, in the terminal or as HTML."""

    title: str
    setting: str
    sections: list[Section]
    warnings: Sequence[Notice]
    notes: Sequence[Notice]
    plotted: Evaluation | None = None
    failures: Sequence[str] = ()


def page_of(result: Evaluation) -> Page:
    market, dates = result.forecasts.prices.market, result.forecasts.dates
    title = f"{result.subject} of {market.name or market.timezone}, {span(dates[0], dates[-1])}"
    setting = f"Days: {len(dates):,}. {result.setting}"
    return Page(title, setting, list(_sections(result)), result.warnings, result.notes, plotted=result)


def page_of_many(results: Mapping[Any, Evaluation]) -> Page:
    """A row for each series. Their warnings and notes are the caller's to add."""
    one, *_ = every = list(results.values())
    sections = []
    for tables in zip(*map(_brief, every), strict=True):
        title, by_series = tables[0][0], dict(zip(results, (cells for _, cells in tables), strict=True))
        if header := list(dict.fromkeys(column for cells in by_series.values() for column in cells)):
            rows = [[str(name), *(of.get(key, _NOTHING) for key in header)] for name, of in by_series.items()]
            sections.append(Section(title, ["Series", *header], rows))
    days = span(min(of.scores["from"] for of in every), max(of.scores["to"] for of in every))
    setting = "For the first series: " * any(of.setting != one.setting for of in every) + one.setting
    return Page(f"{one.subject} of {len(every):,} series, {days}", setting, sections, [], [])


def html_of(page: Page) -> bytes:
    # These are slow to import, and a backtest without a page does not need them.
    from jinja2 import Environment, StrictUndefined

    from spotcast.training.evaluation.plots import plots

    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    drawn = plots(page.plotted) if page.plotted else []
    return template.render(page=page, plots=drawn).encode()


def _battery(result: Evaluation) -> str:
    battery = result.scores["battery"]
    size = f"{battery['power']:g} MW / {battery['energy']:g} MWh"
    parts = [size, f"{100 * battery['efficiency']:g}% round trip"]
    if cycles := battery["cycles"]:
        parts.append(f"up to {cycles:g} cycle{'s' * (cycles != 1)} a day")
    if battery["wear"]:
        parts.append(f"wear {battery['wear']:g} {result.unit.price_label}")
    return f"Battery: {', '.join(parts)}{', replanned at each origin' * result.forecasts.rolling}"


def _sections(result: Evaluation) -> Iterator[Section]:
    scores, spikes, unit = result.scores, result.scores["spikes"], result.unit.price_label
    yield Section(f"Accuracy, in {unit}", [], list(_accuracy(scores)))
    yield _table(f"Against other forecasts, in {unit}", "Forecast", _rivals(result), _RIVALS)
    if leads := _leads(result):
        yield _table(f"By lead, in {unit}", "Lead", leads, _BY_LEAD)
    columns = {f"Profit, {result.unit.money_label}": "profit", "Share": "share"}
    yield _table(_battery(result), "Scheduled on", _profits(result), columns)
    if alarms := spikes["above"]:
        count = f"{alarms['steps']:,} steps, where the chances expected {alarms['expected_steps']:,.0f}"
        title = f"Spikes above {alarms['price']:g} {unit}: {count}"
        yield _table(title, "Warned at a chance of", _alarms(result), _ALARMS)
    rows = [
        ["Hit rate: the forecast is above it too", _share(spikes["hit_rate"])],
        ["Timing: the forecast is in its own top tenth", _share(spikes["timing"])],
        ["Relative error", _share(spikes["relative_error"])],
    ]
    yield Section("Spikes above the day's 90th percentile", [], rows)
    periods = {
        f"{name} {_ranges(of['hours'])}": of for name, of in scores["by_period"].items() if of["steps"]
    }
    yield _table(f"By time of day, in {unit}", "Local hours", periods, _ERRORS)
    lead_days = {str(day): errors for day, errors in enumerate(scores["by_lead_day"], start=1)}
    yield _table(f"By lead day, in {unit}", "Lead day", lead_days, _ERRORS)


def _table(title: str, corner: str, rows: dict[str, Scores], columns: dict[str, str]) -> Section:
    cells = [[name, *(_cell(scores, key) for key in columns.values())] for name, scores in rows.items()]
    return Section(title, [corner, *columns], cells)


def _accuracy(scores: Scores) -> Iterator[list[str]]:
    yield ["MAE", _amount(scores["mae"])]
    if late := scores["with_late_covariates"]:
        yield [f"MAE if {', '.join(late['covariates'])} had been known in time", _amount(late["mae"])]
    yield ["RMSE", _amount(scores["rmse"])]
    yield ["Bias (forecast - outcome)", _amount(scores["bias"])]
    yield ["Pinball loss", _amount(scores["pinball"])]
    yield ["MAPE", "n/a: prices near zero" if scores["mape"] is None else _share(scores["mape"])]
    yield ["Direction accuracy, step to step", _share(scores["direction_accuracy"])]
    for band, share in scores["coverage"].items():
        yield [f"Coverage of the {band}% band", _share(share)]


def _rivals(result: Evaluation) -> dict[str, Scores]:
    mae, relative, p_value = (result.scores[key] for key in ("naive_mae", "relative_mae", "naive_p_value"))
    weekly = {
        "mae": mae,
        "own_mae": relative and mae * relative,
        "relative_mae": relative,
        "p_value": p_value,
    }
    return {label(name): result.scores[name] for name in result.rivals} | {"last week": weekly}


def _leads(result: Evaluation) -> dict[str, Scores]:
    leads, rows = result.scores.get("by_lead", []), {}
    for lead in leads:
        if (minutes := lead["minutes"]) in _LEADS or lead is leads[-1]:
            name = f"{minutes} min" if minutes < 60 else f"{minutes / 60:g} h"
            rows[name] = lead | {"relative_mae": ratio(lead["mae"], lead["last_price_mae"] or 0)}
    return rows


def _profits(result: Evaluation) -> dict[str, Scores]:
    def row(battery: Scores, key: str = "profit") -> Scores:
        return {"profit": battery[key], "share": ratio(battery[key], battery["perfect_profit"])}

    rows = {"spotcast": row(result.scores["battery"])}
    for name, rival in result.rivals.items():
        if battery := result.scores[name].get("battery"):
            rows[label(name)] = row(battery)
            if result.forecasts.lacks_steps(rival):
                rows[f"spotcast, steps of {label(name)}"] = row(battery, "own_profit")
    if late := result.scores["with_late_covariates"]:
        rows["spotcast with the late covariates"] = row(late["battery"])
    return rows | {"perfect foresight": row(result.scores["battery"], "perfect_profit")}


def _alarms(result: Evaluation) -> dict[str, Scores]:
    by_chance = (result.scores["spikes"]["above"] or {}).get("by_chance", {})
    return {f"{float(chance):.0%} or more": alarm for chance, alarm in by_chance.items()}


def _brief(result: Evaluation) -> list[tuple[str, dict[str, str]]]:
    """Among many series: the title of each table, and this series' row in it."""

    def column(rows: dict[str, Scores], key: str, heading: str = "{}") -> dict[str, str]:
        return {heading.format(name): _cell(scores, key) for name, scores in rows.items()}

    scores, rivals, alarms = result.scores, _rivals(result), _alarms(result)
    own = {heading: _cell(scores, key) for heading, key in _BRIEF.items()} | {"Unit": result.unit.price_label}
    if late := scores["with_late_covariates"]:
        own["MAE with late covariates"] = _cell(late, "mae")
    share = {"spotcast's share": _cell(scores["battery"], "share"), "Unit": result.unit.money_label}
    beside = column(rivals, "relative_mae") | column(rivals, "p_value", "{} p")
    warned = column(alarms, "recall", "Recall, {}") | column(alarms, "precision", "Precision, {}")
    return [
        ("By series", own),
        ("Our MAE over another forecast's, on the steps that both have", beside),
        ("By lead: our MAE over the last price's", column(_leads(result), "relative_mae")),
        (f"{_battery(result)}. Profit", column(_profits(result), "profit") | share),
        ("Spikes above your price, by the chance that warns", warned),
    ]


def _cell(scores: Scores, key: str) -> str:
    value = scores[key]["80"] if key == "coverage" else scores[key]
    if key == "p_value" and value is not None:
        return "< 0.001" if value < 0.0005 else f"{value:.3f}"
    return _share(value) if key in _SHARES else f"{value:,}" if isinstance(value, int) else _amount(value)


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
