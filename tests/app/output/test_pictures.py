from dataclasses import replace

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.dates import date2num

from spotcast.app.dispatch.answer import answer
from spotcast.app.dispatch.options import Output
from spotcast.app.output.picture import forecast_figure, rendered
from spotcast.model.data.markets import PRESETS, Market
from spotcast.model.data.series import DAY, HOUR, Series
from spotcast.model.query import Query

ORIGIN_TIME = np.datetime64("2025-03-19T23", "s")
ORIGIN = int(ORIGIN_TIME.astype(int))


def hourly(first, last, unit="EUR/MWh"):
    """A query with prices from `first` to `last` hours after the origin. Each is 100 plus that number."""
    hours = np.arange(first, last)
    prices = [Series("price", ORIGIN + HOUR * hours, 100.0 + hours, "prices")]
    return Query(PRESETS["DE-LU"], prices, [], "P1D", ORIGIN, unit=unit)


def lines(forecaster, query, **options):
    answered = answer(forecaster, query, Output(**options))
    figure = forecast_figure((answered.forecast, answered.tariff, query.prices))
    return {patch.get_label(): patch.get_data() for patch in figure.axes[0].patches}


def test_recent_prices_lead_up_to_the_forecast(forecaster):
    drawn = lines(forecaster, hourly(-200, 0))
    assert drawn["recent prices"].values.tolist() == list(range(52, 100))
    assert drawn["recent prices"].edges[[0, -1]].tolist() == [
        date2num(ORIGIN_TIME - 2 * DAY),
        date2num(ORIGIN_TIME),
    ]
    assert drawn["median"].edges[0] == date2num(ORIGIN_TIME)
    assert "outcome" not in drawn


def test_the_outcome_is_drawn_as_far_as_it_is_known_at_the_forecasts_step_and_tariff(forecaster):
    drawn = lines(forecaster, hourly(-200, 3), step=30, unit="kWh", surcharge=0.1, tax=0.5)
    known, unknown = np.split(drawn["outcome"].values, [6])
    assert known == pytest.approx((np.repeat([0.100, 0.101, 0.102], 2) + 0.1) * 1.5)
    assert np.isnan(unknown).all()
    assert drawn["recent prices"].values[-1] == pytest.approx((0.099 + 0.1) * 1.5)


@pytest.mark.parametrize(
    ("timezone", "labels", "hours"),
    [
        ("Europe/Berlin", ["Tue\n18 Mar", "12:00", "Wed\n19 Mar"], [-48, -36, -24]),
        ("Asia/Kolkata", ["12:00", "Wed\n19 Mar", "12:00"], [-40.5, -28.5, -16.5]),
    ],
)
def test_the_ticks_are_on_the_markets_clock(forecaster, timezone, labels, hours):
    query = replace(hourly(-200, 0), market=Market(timezone))
    answered = answer(forecaster, query)
    (axes,) = forecast_figure((answered.forecast, answered.tariff, query.prices)).axes
    assert [label.get_text() for label in axes.get_xticklabels()][:3] == labels
    assert 24 * (axes.get_xticks()[:3] - date2num(ORIGIN_TIME)) == pytest.approx(hours)


def write_font(path, family, character):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((900, 0))
    pen.closePath()
    font, names = FontBuilder(1000), [".notdef", "one"]
    font.setupGlyphOrder(names)
    font.setupCharacterMap({ord(character): "one"})
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def test_a_chinese_unit_is_written_in_an_installed_font_that_has_it(forecaster, tmp_path, monkeypatch):
    (broken := tmp_path / "a.ttf").write_text("not a font")
    fonts = [
        str(broken),
        write_font(tmp_path / "b.ttf", "Other", "风"),
        write_font(tmp_path / "c.ttf", "Yuan", "圆"),
    ]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: fonts)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    query = hourly(-200, 0, unit="圆/MWh")
    answered = answer(forecaster, query)
    picture = rendered(forecast_figure((answered.forecast, answered.tariff, query.prices)), "svg").decode()
    assert ('href="#Yuan-' in picture, "Other-" in picture, "LastResort" in picture) == (True, False, False)
