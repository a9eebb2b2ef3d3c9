"""Pictures of a forecast, and of an explanation with a heat map for each layer and head."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib import colormaps, font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.dates import num2date
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from spotcast.app.dispatch.tables import as_times
from spotcast.app.dispatch.tariff import Tariff
from spotcast.model.data.align import read_prices, tabulate
from spotcast.model.data.series import DAY, HOUR, QUARTER, Floats, Ints, Series
from spotcast.model.distribution import QUANTILES
from spotcast.model.explain import Explanation, Layer
from spotcast.model.query import Forecast, average_steps

_FONT = "DejaVu Sans"

_LINES = 10  # effects that are drawn: the colours that can be told apart
_NAME = 28  # characters of a covariate's name
_WIDTH, _ROW, _PLOT = 13.0, 2.35, 1.5  # inches. Constrained layout would draw all the text twice
_MAP = 0.93  # of a head's column, the rest being the gap to the next
_KEY_LABELS, _QUERY_LABELS = 22, 4  # that fit across a layer, and down it


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        """So that a notebook shows it without pyplot, which would keep every figure alive."""
        return rendered(self, "png")


def forecast_figure(*panels: tuple[Forecast, Tariff, Sequence[Series]]) -> Figure:
    """Each forecast with the prices just before it and any during it, which the tariff puts in its terms."""
    with style(" ".join(f"{forecast.id} {forecast.title}" for forecast, _, _ in panels)):
        figure = Picture(figsize=(10, 1.5 + 3 * len(panels)), dpi=120, layout="constrained")
        for row, (forecast, tariff, prices) in enumerate(panels, start=1):
            _draw(
                figure.add_subplot(len(panels), 1, row), forecast, *_prices_around(forecast, tariff, prices)
            )
        lines = {line.get_label(): line for axes in figure.axes for line in axes.patches}
        figure.legend(handles=lines.values(), loc="outside lower center", ncols=6, frameon=False)
    return figure


def _draw(axes: Axes, forecast: Forecast, past: Floats, outcome: Floats) -> None:
    before, edges = forecast.origin + forecast.step * np.arange(-len(past), 1), as_times(forecast.edges)
    if len(past):
        axes.stairs(past, as_times(before), baseline=None, color="dimgray", lw=1.3, label="recent prices")
        axes.axvline(edges[0], color="dimgray", lw=0.8, ls=":")
    levels = QUANTILES if {*QUANTILES} <= {*forecast.levels} else forecast.levels
    bands = [(low, high) for low, high in zip(levels, levels[::-1], strict=True) if low <= 0.5 <= high != low]
    for rank, (low, high) in enumerate(bands, start=1):
        top, bottom = forecast.quantile(high), forecast.quantile(low)
        label, alpha = f"{100 * low:g}% to {100 * high:g}%", 0.36 * rank / len(bands)
        axes.stairs(top, edges, baseline=bottom, fill=True, color="C0", alpha=alpha, label=label)
    axes.stairs(forecast.median, edges, baseline=None, color="navy", lw=1.5, label="median")
    if not np.isnan(outcome).all():
        axes.stairs(outcome, edges, baseline=None, color="orangered", lw=1.3, label="outcome")
    axes.use_sticky_edges = False  # or the lowest band would touch the frame
    time_axis(axes, forecast, int(before[0]))
    axes.set_title(": ".join(filter(None, [forecast.id, forecast.title])))


def _prices_around(forecast: Forecast, tariff: Tariff, prices: Sequence[Series]) -> tuple[Floats, Floats]:
    """Before the forecast and during it, at its step and in its unit. NaN where there are none."""
    length = forecast.step * len(forecast.values)
    history = max(length, min(3 * length, 2 * DAY), 6 * HOUR)  # much more would squeeze the forecast
    start, end = forecast.origin - history, forecast.origin + length
    table = tabulate(read_prices(forecast.market, prices), {}, min(forecast.step, QUARTER), (start, end))
    values = average_steps(table.outcome(start, (end - start) // table.step), forecast.step // table.step)
    values = tariff.apply(values, np.arange(start, end + 1, forecast.step))
    past, outcome = np.split(values, [history // forecast.step])
    return past[np.logical_or.accumulate(~np.isnan(past))], outcome


@contextmanager
def style(text: str, size: float = 10) -> Iterator[None]:
    """For a picture that shows this text of the user's, which is no formula."""
    with rc_context(
        {
            "font.family": _font_families(text),
            "font.size": size,
            "text.parse_math": False,
            "text.hinting": "no_hinting",  # hinting slows the drawing of text
        }
    ):
        yield


def time_axis(axes: Axes, forecast: Forecast, start: int) -> None:
    """Sets `axes` up for prices from `start` to the forecast's end, on the market's clock."""
    zone = ZoneInfo(forecast.market.timezone)
    axes.xaxis_date(zone)
    axes.xaxis.set_major_formatter(partial(_tick_label, zone))
    axes.set_xlim(*as_times(np.array([start, forecast.edges[-1]])))
    axes.set_xlabel(f"time in {zone.key}, from {datetime.fromtimestamp(start, zone):%d %b %Y}")
    axes.set_ylabel(forecast.unit or "price")
    axes.grid(alpha=0.3)


def _tick_label(zone: ZoneInfo, day: float, _: int) -> str:
    moment = num2date(day, zone)  # type: ignore[no-untyped-call]
    return format(moment, "%H:%M" if moment.hour or moment.minute else "%a\n%d %b")


def rendered(figure: Figure, kind: str) -> bytes:
    picture = io.BytesIO()
    # A larger file than by default, but written sooner.
    quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}}
    figure.savefig(picture, format=kind, **(quick if kind == "png" else {}))
    return picture.getvalue()


def _font_families(text: str) -> list[str]:
    """Matplotlib's own font, then installed ones for the characters that it lacks, such as Chinese."""
    usual = font_manager.get_font(font_manager.findfont(_FONT))
    missing = frozenset(c for c in text if c.isprintable() and not usual.get_char_index(ord(c)))
    return [_FONT, *_installed(missing)] if missing else [_FONT]


@lru_cache(maxsize=64)
def _installed(missing: frozenset[str]) -> list[str]:
    families = []
    # Not from Matplotlib's list of fonts, which lacks any that was installed after its first run.
    for path in sorted(font_manager.findSystemFonts(), key=_preference):
        with suppress(OSError, RuntimeError, NotImplementedError):  # not a font that it can scale
            font = FT2Font(path)
            if found := {c for c in missing if font.get_char_index(ord(c))}:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                if not (missing := missing - found):
                    break
    return families


def _preference(path: str) -> tuple[bool, ...]:
    """macOS's Last Resort has a placeholder for every character."""
    name = Path(path).stem.lower()
    return "lastresort" in name, "sans" not in name, "regular" not in name


def explanation_picture(explanation: Explanation, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    forecast, charts, layers = explanation.forecast, _charts(explanation), explanation.layers
    height = _ROW * (len(charts) + len(layers)) + 0.6
    with style(forecast.title + "".join(group.name for group in explanation.groups), size=8):
        figure = Figure(figsize=(_WIDTH, height), dpi=110)
        figure.suptitle(forecast.title, y=1 - 0.15 / height, size=12)
        bottoms = (1 - (0.7 + _PLOT + _ROW * row) / height for row in range(len(charts) + len(layers)))
        for title, lines in charts.items():
            _draw_chart(figure.add_axes((0.1, next(bottoms), 0.72, _PLOT / height)), title, lines, forecast)
        for layer in layers:
            axes = figure.add_axes((0.1, next(bottoms), 0.85, _PLOT / height))
            _draw_layer(axes, layer, ZoneInfo(forecast.market.timezone))
        if layers:
            caption = f"Attention weights on lead day {explanation.day}: rows look at columns"
            figure.supxlabel(caption, y=0.1 / height, size=11)
        return rendered(figure, kind)


def _charts(explanation: Explanation) -> dict[str, dict[str, Floats]]:
    """Each chart's lines, by its title."""
    charts = {"Forecast": {"median": explanation.forecast.median, **explanation.parts}}
    if groups := explanation.ranked_groups:
        which = f" (the {_LINES} greatest of {len(groups)})" if len(groups) > _LINES else ""
        title = f"Effects: the median with each, minus the median without it{which}"
        charts[title] = {group.name: group.effect for group in groups[:_LINES]}
    return charts


def _draw_chart(axes: Axes, title: str, lines: dict[str, Floats], forecast: Forecast) -> None:
    edges = as_times(forecast.edges)
    drawn = [axes.step(edges, np.append(line, line[-1]), where="post")[0] for line in lines.values()]
    time_axis(axes, forecast, forecast.origin)
    axes.locator_params("y", nbins=5)
    # Where these are not placed, Matplotlib measures every tick's label to place them.
    axes.set_title(title, loc="left", y=1, size=11)
    axes.xaxis.set_label_coords(0.5, -0.26)
    axes.yaxis.set_label_coords(-0.065, 0.5)
    axes.legend(drawn, map(_short, lines), loc="upper left", bbox_to_anchor=(1, 1.04), frameon=False)


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _NAME else f"{name[: _NAME // 2]}…{name[-_NAME // 2 + 1 :]}"


def _draw_layer(axes: Axes, layer: Layer, zone: ZoneInfo) -> None:
    """The heads side by side, each one unit wide. An `Axes` for each would be slow to draw."""
    heads, most = len(layer.weights), float(layer.weights.max()) or 1

    def draw(shares: Floats, left: float, width: float) -> None:
        # On a linear scale, one strong key would hide all others.
        colours = colormaps["magma_r"](np.sqrt(shares.clip(0)), bytes=True)
        # With fewer pixels than tokens, `nearest`, which is quicker, would leave some out.
        sharp = len(shares) <= axes.bbox.height and shares.shape[1] <= axes.bbox.width * width / heads
        extent = left, left + width, 1, 0
        axes.imshow(colours, aspect="auto", extent=extent, interpolation="nearest" if sharp else "hanning")

    for head, weights in enumerate(layer.weights):
        draw(weights / most, head, _MAP)
        axes.text(head, -0.04, _title(layer, head), color="red" if layer.collapsed[head] else "black")
    draw(np.linspace(1, 0, 64)[:, None] ** 2, heads * 0.99, heads * 0.01)  # the scale of the colours
    for place in (0, 0.5, 1):
        axes.text(heads * 1.005, 1 - place, f"{most * place**2:.0%}", va="center")

    lefts = np.arange(heads)[:, None]
    axes.vlines((lefts + _MAP * _changes(layer.keys) / len(layer.keys)).ravel(), 0, 1, linewidth=0.7)
    # All heads have the same keys. These labels are plain text, which is quicker than ticks.
    for place, label in _ticks(layer.keys, zone, _KEY_LABELS / heads):
        axes.text(_MAP * place, 1, f"|\n{label}", ha="center", va="top")
    for place, label in _ticks(layer.queries, zone, _QUERY_LABELS):
        axes.text(0, place, " ".join([*label.split("\n")[::-1], "-"]), ha="right", va="center")
    axes.set(xlim=(0, heads), ylim=(1, 0))
    axes.set_axis_off()


def _title(layer: Layer, head: int) -> str:
    title = f"head {head + 1}" + (": collapsed" if layer.collapsed[head] else "")
    title = title if head else f"{layer.name}, {title}"
    strongest = ", ".join(f"{hours} h ({share:.0%})" for hours, share in layer.delays_of(head)[:3])
    return f"{title}\ndelays {strongest}" if strongest else title


def _changes(spans: Ints) -> Ints:
    """The tokens at which time jumps or changes pace."""
    lengths = spans[:, 1] - spans[:, 0]
    return 1 + np.flatnonzero((lengths[1:] != lengths[:-1]) | (spans[1:, 0] != spans[:-1, 1]))


def _ticks(spans: Ints, zone: ZoneInfo, most: float) -> list[tuple[float, str]]:
    """Up to `most` places from 0 to 1, and their labels.

    The first token of each even stretch has one where it can, and others at round distances from it.
    """
    apart, firsts = len(spans) / most, [0, *_changes(spans)]
    stride = next((size for size in (1, 3, 6, 12, 24, 48, 72, 168, 336) if size >= apart), len(spans))
    chosen: list[int] = []
    for at in [*firsts, *(at for span in pairwise([*firsts, len(spans)]) for at in range(*span, stride))]:
        if all(abs(at - other) >= apart for other in chosen):
            chosen.append(at)
    return [((at + 0.5) / len(spans), _token_label(spans[at], zone)) for at in chosen]


def _token_label(span: Ints, zone: ZoneInfo) -> str:
    start, end = span.tolist()
    if start == end:
        return "global"
    return format(datetime.fromtimestamp(start, zone), "%d %b" if end - start >= DAY else "%H:%M\n%d %b")
