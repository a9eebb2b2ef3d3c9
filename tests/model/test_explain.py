import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spotcast.model import explain as module
from spotcast.model.bundle import Registry, open_bundle
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import DAY, HOUR, QUARTER, Series
from spotcast.model.data.simulator import simulate
from spotcast.model.errors import InputError
from spotcast.model.explain import explain
from spotcast.model.forecaster import Forecaster
from spotcast.model.query import Query
from tests.bundles import TINY
from tests.explanations import EVEN, staged

ORIGIN = 1761343200  # 2025-10-25T00:00+02:00; the clocks go back 27 hours later
START = ORIGIN - 30 * DAY


def query(step=HOUR, **fields):
    """Thirty days of prices up to ORIGIN, and covariates for five days more."""
    made = QUARTER if step < HOUR else HOUR
    table = simulate(3, 35, made, market=PRESETS["DE-LU"], start=START)
    times, every = START + step * np.arange(35 * DAY // step), step // made
    prices = Series("price", times[times < ORIGIN], table.prices[::every][times < ORIGIN], "prices", step)
    rows = dict(zip(table.names, table.covariates, strict=True))
    covariates = [Series(name, times, rows[name][::every], name, step) for name in ("load", "wind", "solar")]
    return Query(table.market, [prices], covariates, **fields)


def raised(series, start, end, by):
    within = (start <= series.times) & (series.times < end)
    return replace(series, values=series.values + np.where(within, by, 0))


def test_a_forecast_that_hedges_over_a_leap_is_explained(forecaster):
    asked = query()
    asked = replace(asked, prices=[raised(asked.prices[0], ORIGIN - 2 * HOUR, ORIGIN, 5000)])
    explained = explain(forecaster, asked)
    assert "surprising_values" in [warning.code for warning in explained.forecast.warnings]
    without = forecaster.forecast(replace(asked, covariates=asked.covariates[1:]))
    assert_allclose(explained.effects["load"], explained.forecast.median - without.median, atol=1e-4)


def test_an_effect_is_exact_where_only_that_covariate_completes_anothers_last_step(forecaster):
    asked = query()
    times = np.arange(START, ORIGIN + 10 * HOUR + 3 * QUARTER, QUARTER)
    load = Series("load", times, asked.covariates[0].values.repeat(4)[: len(times)], "load", QUARTER)
    both = replace(asked, covariates=[load, asked.covariates[1]])
    alone = forecaster.forecast(replace(asked, covariates=[load]))
    assert_array_equal(
        explain(forecaster, both).effects["wind"], forecaster.forecast(both).median - alone.median
    )


@pytest.mark.parametrize(
    ("bridge", "horizon", "day", "days", "lead"),
    [(0, 24, 1, 1, 0), (0, "P2D", 3, 3, 2), (12, 24, 2, 2, 1), (24, 24, 1, 1, 1), (30, 48, 2, 3, 2)],
)
def test_lead_days_count_in_24_hours_from_the_last_price(bridge, horizon, day, days, lead):
    asked, forecaster = query(origin=ORIGIN + bridge * HOUR, horizon=horizon), Forecaster([staged()])
    result = explain(forecaster, asked, day)
    (layer,), first = result.layers, 24 * lead
    assert (result.day, result.days, layer.name) == (day, days, "mine")
    assert_array_equal((layer.queries - ORIGIN) / HOUR, [(first, first + 1), (first + 23, first + 24)])
    assert_array_equal((layer.keys[1:] - ORIGIN) / HOUR, [(-48, -24), (-1, 0), (first + 5, first + 6)])
    for beyond in (0, days + 1):
        with pytest.raises(InputError, match=f"^day: expected .*{days}.*, found {beyond}"):
            explain(forecaster, asked, beyond)


def most_changed(before, after, name):
    """The span of the query whose weights moved furthest."""
    old, new = (next(layer for layer in each.layers if layer.name == name) for each in (before, after))
    return old.queries[np.abs(new.weights - old.weights).sum(axis=(0, 2)).argmax()].tolist()


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize(("hour", "day"), [(7, 1), (26, 2), (27, 2), (62, 3)])
def test_a_change_in_one_hour_ahead_shows_in_the_token_of_that_time(forecaster, step, hour, day):
    asked, at = replace(query(step, horizon="P3D"), feed_checks=False), ORIGIN + hour * HOUR
    covariates = [raised(each, at, at + HOUR, 2 * each.values.std()) for each in asked.covariates]
    changed = replace(asked, covariates=covariates)
    before, after = (explain(forecaster, each, day) for each in (asked, changed))
    assert most_changed(before, after, "horizon 1") == [at, at + HOUR]


@pytest.mark.parametrize(("back", "day"), [(25, 1), (12, 2)])
def test_a_gap_of_one_past_day_shows_in_the_token_of_that_day(forecaster, back, day):
    asked, at = query(horizon=48), ORIGIN - back * DAY
    (prices,) = asked.prices
    changed = replace(asked, prices=[raised(prices, at, at + DAY, np.nan)])
    before, after = (explain(forecaster, each, day) for each in (asked, changed))
    assert most_changed(before, after, "history 1") == [at, at + DAY]


@pytest.mark.parametrize(
    ("weights", "collapsed"),
    [
        ([[0, 0, 1, 0], [0, 0, 1, 0]], True),
        ([[0.46, 0.04, 0.05, 0.45], [0.45, 0.05, 0.04, 0.46]], True),
        ([[1, 0, 0, 0], [0, 0, 0, 1]], True),
        ([[0.4, 0, 0, 0], [0.4, 0, 0, 0]], True),
        ([[0, 0, 0, 0], [0, 0, 0, 0]], False),
        ([[0.45, 0.05, 0.06, 0.44], [0.44, 0.06, 0.05, 0.45]], False),
        ([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]], False),  # each query is sharp, but on keys of its own
    ],
)
def test_a_head_is_collapsed_when_two_keys_take_over_nine_tenths(weights, collapsed):
    result = explain(Forecaster([staged([EVEN, weights])]), query(origin=ORIGIN))
    assert result.layers[0].collapsed.tolist() == [False, collapsed]
    found = [(warning.code, warning.message.split(" in ")[-1]) for warning in result.forecast.warnings]
    assert found == [("attention_collapsed", "head 2 of mine")] * collapsed


@pytest.mark.parametrize("step", [HOUR, HOUR // 2, QUARTER])
def test_the_trend_covers_every_step_of_a_bridged_forecast_whichever_day_is_shown(step):
    forecaster = Forecaster([staged(decomposes=True, step=HOUR if step == HOUR else QUARTER)])
    asked = query(step, origin=ORIGIN + 31 * HOUR - step, horizon="PT48H")
    features = forecaster.start(forecaster.prepare(asked)).features
    anchors = features.scale.invert(features.inputs["horizon"][:, 0]).repeat(HOUR // step)
    result = explain(forecaster, asked, 2)
    assert_allclose(result.trend, anchors[31 * HOUR // step - 1 :][: 48 * HOUR // step])
    assert_allclose(result.trend + result.parts["season"], result.forecast.median)


def test_a_bundle_without_the_graph_still_gives_effects():
    result = explain(Forecaster([open_bundle(TINY)]), query(origin=ORIGIN))
    (warning,) = result.forecast.warnings
    assert (result.layers, result.trend, warning.code) == ([], None, "attention_unavailable")
    assert np.abs(result.effects["load"]).max() > 0


def test_the_graph_opens_on_first_use_once_and_goes_with_its_bundle():
    forecaster = Forecaster([staged()])
    forecaster.runtime.warm_up(forecaster.bundles)
    forecaster.forecast(query())
    assert forecaster.bundles[0] not in module._sessions
    explain(forecaster, query())
    session = weakref.ref(module._sessions[forecaster.bundles[0]])
    explain(forecaster, query())
    assert module._sessions[forecaster.bundles[0]] is session()
    gc.disable()  # a server seldom collects in full
    try:
        forecaster = forecaster.serving(Registry(()))
        assert session() is None
    finally:
        gc.enable()


def regional():
    """Three covariates of its own, and the same from three other zones."""
    asked = query()
    others = [
        replace(series, name=f"{series.name}_{zone}", values=np.roll(series.values, hours))
        for zone, hours in (("NL", 2), ("DK1", -3), ("IT-North", 5))
        for series in asked.covariates
    ]
    return replace(asked, covariates=[*asked.covariates, *others])


def test_a_groups_effect_is_that_of_leaving_out_all_its_covariates(forecaster):
    asked = regional()
    result, quick = explain(forecaster, asked), explain(forecaster, asked, each=False)
    assert list(result.effects) == sorted(series.name for series in asked.covariates)
    assert list(quick.effects) == ["load", "solar", "wind"]
    for group, same in zip(result.groups, quick.groups, strict=True):
        rest = [series for series in asked.covariates if series.name not in group.covariates]
        without = forecaster.forecast(replace(asked, covariates=rest))
        assert_array_equal(group.effect, result.forecast.median - without.median)
        assert_array_equal(group.effect, same.effect)
        assert group.effect.any()
