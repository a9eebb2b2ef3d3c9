from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pytest

from spotcast.model.bundle import Source, bundled
from spotcast.model.data.markets import PRESETS, Market
from spotcast.model.data.series import DAY, HOUR, Series
from spotcast.model.data.simulator import simulate
from spotcast.model.data.time import end_of_day
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query
from spotcast.training.backtest import backtest
from spotcast.training.options import BacktestOptions

BERLIN = PRESETS["DE-LU"]
START = int(datetime(2031, 3, 1, tzinfo=UTC).timestamp())  # the clock goes forward on the 30th
WEEK = BacktestOptions(start=date(2031, 3, 26), end=date(2031, 4, 1))


def data(*names, step=HOUR):
    table = simulate(1, 40, 900, BERLIN, START)
    columns = {"price": table.prices, **dict(zip(table.names, table.covariates, strict=True))}
    times = np.arange(table.start, table.end, step)
    price, *covariates = (
        Series(name, times, columns[name].reshape(len(times), -1).mean(axis=1), name, stamps="start")
        for name in ("price", *names)
    )
    return [price], covariates


def codes(notices):
    return {notice.code: notice.message for notice in notices}


def trained_on(market, start, until):
    source = Source(market=market, start=start, until=until)
    return Forecaster(
        [replace(b, manifest=b.manifest.model_copy(update={"trained_on": [source]})) for b in bundled()]
    )


@pytest.mark.parametrize("step", [3600, 1800, 900])
def test_each_day_gets_the_forecast_that_the_service_would_have_given(forecaster, step):
    prices, covariates = data("load", "temperature", step=step)
    result = backtest(forecaster, BERLIN, prices, covariates, WEEK)

    assert result.forecasts.dates == [date(2031, 3, day) for day in range(26, 32)] + [date(2031, 4, 1)]
    assert (np.diff(result.forecasts.origins) // HOUR).tolist() == [24, 24, 24, 24, 23, 24]
    errors = []
    for origin, replayed in zip(result.forecasts.origins.tolist(), result.forecasts.values, strict=True):
        load, weather = covariates
        published = load.times < end_of_day(BERLIN.timezone, origin)
        known = [replace(load, times=load.times[published], values=load.values[published]), weather]
        served = forecaster.forecast(Query(BERLIN, prices, known, DAY // step, origin)).values
        np.testing.assert_allclose(replayed, served, rtol=1e-3, atol=1e-2)
        errors.append(served[:, 3] - prices[0].values[prices[0].times >= origin][: DAY // step])
    assert result.scores["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-3)


def test_nothing_published_after_the_origin_changes_a_forecast(forecaster):
    options = BacktestOptions(start=WEEK.start, end=WEEK.start, horizon="P3D")
    (price,), (load,) = data("load")
    honest = backtest(forecaster, BERLIN, [price], [load], options)
    price.values[price.times >= honest.forecasts.origins[0]] += 500
    load.values[load.times >= honest.forecasts.origins[0] + DAY] *= 3
    changed = backtest(forecaster, BERLIN, [price], [load], options)
    np.testing.assert_array_equal(changed.forecasts.values, honest.forecasts.values)
    assert len(changed.scores["by_lead_day"]) == 3


def test_every_day_asked_for_is_scored_or_explained(forecaster):
    (price,), _ = data()
    price.values[19 * 24 - 1 : 20 * 24 - 1] = np.nan  # the local 20th
    price.values[24 * 24 + 5] = np.nan
    result = backtest(
        forecaster, BERLIN, [price], [], BacktestOptions.of(start="2031-02-27", end="2031-03-28")
    )

    warnings = codes(result.warnings)
    assert result.scores["skipped"] == {"no_prices": 3, "too_little_history": 3}
    assert "2031-02-27 to 2031-02-28, 2031-03-20" in warnings["no_prices"]
    assert "2031-03-01 to 2031-03-03" in warnings["too_little_history"]
    assert "1 of 576" in warnings["missing_outcomes"]
    assert result.scores["steps"] == 24 * 24 - 1


def test_days_before_a_change_of_step_are_scored_at_their_own(forecaster):
    (hourly,), _ = data()
    (quarters,), _ = data(step=900)
    change = START + 28 * DAY - HOUR  # midnight before the local 29th
    times = np.concatenate([hourly.times[hourly.times < change], quarters.times[quarters.times >= change]])
    values = np.concatenate([hourly.values[hourly.times < change], quarters.values[quarters.times >= change]])
    prices = [Series("price", times, values, "price")]

    before = backtest(forecaster, BERLIN, prices, [], BacktestOptions.of(start=WEEK.start, end="2031-03-28"))
    across = backtest(forecaster, BERLIN, prices, [], WEEK)
    assert (before.forecasts.prices.step, before.warnings) == (HOUR, [])
    assert across.forecasts.prices.step == 900
    assert "2031-03-28" in codes(across.warnings)["step_changes"]


@pytest.mark.parametrize("market", [BERLIN, Market("Europe/Berlin")])
def test_training_on_a_neighbours_same_days_is_a_warning(market):
    model = trained_on("AT", "2030-01-01T00:00:00Z", "2031-03-28T00:00:00+01:00")
    message = codes(backtest(model, market, *data(), WEEK).warnings)["trained_on_scored_days"]
    assert "(2 of 7), in AT" in message


@pytest.mark.parametrize("until", ["2031-03-26T00:00:00+01:00", "2031-03-26T00:00:00Z"])
def test_training_that_ends_at_the_first_midnight_here_or_nearby_is_no_warning(until):
    result = backtest(trained_on("DE-LU", "2030-01-01T00:00:00Z", until), BERLIN, *data(), WEEK)
    assert result.warnings == result.notes == []


@pytest.mark.parametrize("market", [PRESETS["BE"], Market("Europe/Brussels"), Market("UTC")])
def test_texas_is_not_named_for_belgian_prices(market):
    days = {"start": "2030-01-01T00:00:00Z", "until": "2032-01-01T00:00:00Z"}
    sources = [Source(market=name, country=name[:2], **days) for name in ("NL", "US-ERCOT")]
    model = Forecaster(
        [replace(b, manifest=b.manifest.model_copy(update={"trained_on": sources})) for b in bundled()]
    )
    assert "ERCOT" not in codes(backtest(model, market, *data(), WEEK).warnings)["trained_on_scored_days"]


def test_too_many_steps_are_refused_before_any_forecast(forecaster, monkeypatch):
    monkeypatch.setattr("spotcast.training.backtest.MAX_STEPS", 1000)
    with pytest.raises(InputError, match="167 forecasts of 24 steps are more than 1,000"):
        backtest(forecaster, BERLIN, *data(), WEEK.model_copy(update={"every": 1}))


def test_training_on_later_years_is_a_note():
    result = backtest(
        trained_on("DE-LU", "2032-01-01T00:00:00Z", "2033-01-01T00:00:00Z"), BERLIN, *data(), WEEK
    )
    assert (result.warnings, list(codes(result.notes))) == ([], ["trained_on_later_days"])


@pytest.mark.parametrize(
    ("name", "code"), [("wind", "after_auction"), ("temperature", "weather"), ("load", "day_ahead")]
)
def test_what_was_assumed_of_a_covariate_is_noted(forecaster, name, code):
    assert list(codes(backtest(forecaster, BERLIN, *data(name), WEEK).notes)) == [code]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end": date(2031, 3, 1)}, "end: the last day, 2031-03-01, is before the first"),
        ({"start": date(2032, 1, 1), "end": None}, "they run from 2031-03-01 to 2031-04-10"),
        ({"start": date(2031, 3, 1), "end": date(2031, 3, 2)}, "too little history"),
        ({"start": date(1, 1, 1)}, "start: .* 1971-01-01"),
        ({"end": date(9999, 12, 31)}, "end: .* 2199-01-01"),
        ({"horizon": 0}, "horizon: expected 1 to"),
        ({"horizon": "P30D"}, "horizon: expected 1 to"),
        ({"horizon": "PT90M"}, "horizon: PT90M is not a whole"),
        ({"history": 0}, "history: expected at least 48"),
    ],
)
def test_bad_options_are_named(forecaster, change, message):
    with pytest.raises(InputError, match=message):
        backtest(forecaster, BERLIN, *data(), BacktestOptions.of(**WEEK.given() | change))
