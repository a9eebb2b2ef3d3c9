"""Forecasts, explanations and scores as tables, and a small chart."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spotcast.app.dispatch.answer import Answer, price_label
from spotcast.app.fleet import Fleet
from spotcast.model.daily import FIGURES
from spotcast.model.data.series import HOUR, Floats
from spotcast.model.data.time import isoformat
from spotcast.model.explain import Explanation, Layer
from spotcast.model.query import Forecast

if TYPE_CHECKING:
    from spotcast.training.evaluation.report import Page

Cells = dict[str, list[str]]  # by column

_GAP = 3  # characters between two columns
_START, _COLUMN = 24, 10  # characters of the first column of effects, and of each other with its padding
_NOT_SHOWN = "Not shown here: {}. --out and --format give them."


def _console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)  # ids and names are users' text


def _print_forecast(answer: Answer) -> None:
    console, forecast = _console(), answer.forecast
    console.print(forecast.title, style="bold")
    bands = {f"{100 * at:g}%": forecast.quantile(at) for at in answer.output.quantiles or (0.1, 0.9)}
    columns = {"price": forecast.median, "mean": forecast.mean, **bands, **answer.optional_columns()}
    starts, number = _step_labels(forecast), _price_format(forecast)
    cells = {name: [format(price, number) for price in prices] for name, prices in columns.items()}
    _print_columns(console, {"start": starts}, cells)
    below = {f"under {price_label(at)}": [f"{one:.1%}" for one in of] for at, of in forecast.below.items()}
    if forecast.above_day_ahead is not None:
        below["above day-ahead"] = [f"{one:.1%}" if one == one else "" for one in forecast.above_day_ahead]
    _print_columns(console, {"start": starts}, below)
    if forecast.daily:
        _print_columns(console, *_daily_columns(answer))
    if count := forecast.details.scenarios:
        console.print(_NOT_SHOWN.format(f"scenarios ({count:,})"))
    if len(starts) > 1 and not console.options.ascii_only:
        console.print(Text.from_ansi(_chart(forecast, starts, min(console.width, 100))), no_wrap=True)


def print_answers(answers: Fleet[Answer]) -> None:
    """A lone series in full. Otherwise a row for each, with the range of its medians."""
    if not answers.has_ids:
        return _print_forecast(answers.first)
    table = _table(["series", "from", "steps", "average", "lowest", "highest"])
    for name, answer in answers.done.items():
        median, number = answer.forecast.median, _price_format(answer.forecast)
        figures = (format(figure, number) for figure in (median.mean(), median.min(), median.max()))
        table.add_row(str(name), _step_labels(answer.forecast)[0], str(len(median)), *figures)
    console = _console()
    console.print(table)
    if asked := dict.fromkeys(name for of in answers.done.values() for name in of.forecast.details.asked):
        console.print(_NOT_SHOWN.format(", ".join(asked)))


def _table(header: Sequence[str], rows: Iterable[Iterable[str]] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _step_labels(forecast: Forecast) -> list[str]:
    """Like 2025-03-29 00:00+01:00."""
    starts = isoformat(forecast.market.timezone, forecast.edges[:-1])
    return [f"{start[:10]} {start[11:16]}{start[19:]}" for start in starts]


def _price_format(forecast: Forecast) -> str:
    size = float(np.abs(forecast.median).mean()) or 1
    return f".{int(np.clip(3 - np.floor(np.log10(size)), 2, 9))}f"  # prices per kWh need more decimals


def _print_columns(console: Console, labels: Cells, cells: Cells) -> None:
    """In as many tables as it takes to keep each row on one line. Each begins with the `labels`."""
    widths = {name: _GAP + max(map(len, (name, *texts))) for name, texts in (labels | cells).items()}
    parts: list[Cells] = []
    for name, texts in cells.items():
        if not parts or sum(widths[each] for each in (*parts[-1], name)) > console.width:
            parts.append(dict(labels))
        parts[-1][name] = texts
    for part in parts:
        console.print(_table(list(part), zip(*part.values(), strict=True)))


def _daily_columns(answer: Answer) -> tuple[Cells, Cells]:
    forecast, levels = answer.forecast, answer.output.quantiles or (0.1, 0.5, 0.9)
    rows = [(day.date, name, values) for day in forecast.daily for name, values in day.figures.items()]
    labels = {
        "day": [str(day) if name == FIGURES[0] else "" for day, name, _ in rows],
        "": [name for _, name, _ in rows],
    }
    places = {"mean": -1} | {f"{100 * level:g}%": forecast.shown.index(level) for level in levels}
    number = _price_format(forecast)
    return labels, {name: [format(values[at], number) for *_, values in rows] for name, at in places.items()}


def _chart(forecast: Forecast, starts: list[str], width: int) -> str:
    import plotext  # type: ignore[import-untyped]  # slow to import, and only this needs it

    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, 16)
    figure.title("median, and the 10% to 90% band in dots")
    for level, marker in ((0.1, "·"), (0.9, "·"), (0.5, "hd")):
        figure.draw(figure.signal(forecast.quantile(level).tolist(), marker=marker).lines())
    ticks = range(0, len(starts), max(len(starts) // 4, 1))
    figure.ruler("x").ticks([at + 1 for at in ticks], [starts[at][5:16] for at in ticks])
    return str(figure.build().string())


def print_explanation(explanation: Explanation) -> None:
    console = _console()
    console.print(explanation.forecast.title, style="bold")
    if explanation.groups:
        console.print("\nEffects: the median with a covariate or group, minus the median without it")
        console.print(_effects(explanation))
    else:
        console.print("\nThere are no covariates, so there are no effects.")
    console.print(_steps(explanation, (console.width - _START) // _COLUMN))
    if explanation.layers:
        console.print(f"Attention on lead day {explanation.day} of {explanation.days}")
        console.print(_attention(explanation.layers, explanation.forecast.market.timezone))


def _effects(explanation: Explanation) -> Table:
    """Each group, and under it each of its covariates alone."""
    table = _table(["covariate", "mean size", "mean", "lowest", "highest"])
    number = _price_format(explanation.forecast)

    def add(name: str, effect: Floats, style: str | None) -> None:
        figures = np.abs(effect).mean(), effect.mean(), effect.min(), effect.max()
        table.add_row(name, *(format(figure, number) for figure in figures), style=style)

    ranked = explanation.ranked
    for group in explanation.ranked_groups:
        add(group.name, group.effect, None)
        for name in ranked:
            if name in group.covariates and group.covariates != [group.name]:
                add(f"  {name}", explanation.effects[name], "dim")
    return table


def _steps(explanation: Explanation, room: int) -> Table:
    """Each step, with as many of the greatest effects as there are columns for."""
    columns = [("price", explanation.forecast.median), *explanation.parts.items()]
    groups = explanation.ranked_groups[: max(room - len(columns), 1)]
    names, values = zip(*columns, *((group.name, group.effect) for group in groups), strict=True)
    number = _price_format(explanation.forecast)
    cells = ([format(value, number) for value in column] for column in values)
    table = _table(["start", *names], zip(_step_labels(explanation.forecast), *cells, strict=True))
    table.columns[0].no_wrap = True  # a long name wraps once, but a time would in every row
    return table


def _attention(layers: list[Layer], timezone: str) -> Table:
    table = _table(["layer", "head", "looks most at", "weight", ""])
    for layer in layers:
        # Under a causal mask, the mean of all queries would favour the oldest keys, which all may see.
        for head, received in enumerate(layer.weights[:, -24:].mean(axis=1)):
            (start, end), weight = layer.keys[received.argmax()].tolist(), received.max()
            if delays := layer.delays_of(head):
                place, weight = f"a delay of {delays[0][0]} h", delays[0][1]
            elif start == end:
                place = "global"
            else:
                length = f"{(end - start) // HOUR} h from " if end - start > HOUR else ""
                place = f"{length}{datetime.fromtimestamp(start, ZoneInfo(timezone)):%a %d %b %H:%M}"
            flag = "collapsed" if layer.collapsed[head] else ""
            table.add_row("" if head else layer.name, str(head + 1), place, f"{weight:.0%}", flag)
    return table


def print_scores(page: "Page") -> None:
    console = _console()
    console.print(page.title, style="bold")
    console.print(page.setting)
    for section in page.sections:
        table = Table(*section.header, show_header=bool(section.header), box=None, header_style="dim")
        for row in section.rows:
            table.add_row(*row)
        for number, column in enumerate(table.columns):
            column.justify, column.overflow = "right" if number else "left", "fold"
            column.min_width = max(map(len, str(column.header).split()), default=None)
        console.print(f"\n{section.title}", style="bold")
        console.print(table, crop=False)
