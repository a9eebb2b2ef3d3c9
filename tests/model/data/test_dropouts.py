"""Covariates that drop out for some hours and come back, within their usual range all the while."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import HOUR, QUARTER, Series
from spotcast.training.pretrain.dataset import read_table
from tests.feeds import Feed, findings_in, times
from tests.model.data.test_surprises import needs_data, real_query
from tests.model.test_forecaster import codes


def windy(step=HOUR):
    return Feed("wind", step=step, seed=4 if step == HOUR else 3)


@pytest.mark.parametrize("step", [HOUR, QUARTER])
@pytest.mark.parametrize(("first", "last"), [(0, 1), (6, 9)])
def test_a_dropout_is_named_and_hardly_moves_the_forecast(forecaster, step, first, last):
    feed = windy(step).spoil("wind", first, last, times(0.15))
    checked, sent = (forecaster.forecast(feed.query(feed_checks=checks)) for checks in (True, False))
    sound = forecaster.forecast(windy(step).query())
    (warning,) = checked.warnings
    assert f"from {feed.time(first)} to {feed.time(last)}" in warning.message
    assert np.abs(checked.median - sound.median).max() < np.abs(sent.median - sound.median).max() / 2


@pytest.mark.parametrize(
    ("name", "first", "dip", "kinds"),
    [
        pytest.param("wind", 8, [6] * 2, ["jump"], id="a dropout"),
        pytest.param("wind", 8, [6, 4.5, 3, 1.5], [], id="a recovery over hours"),
        pytest.param("wind", 8, [6] * 6, [], id="a block of six hours"),
        pytest.param("wind", 8 - 5 * 24, [6] * 2, [], id="a dropout that is days old"),
        pytest.param("wind_speed", 8, [6] * 2, [], id="a lull at one place"),
    ],
)
def test_only_a_brief_and_recent_dip_in_a_total_is_doubted(name, first, dip, kinds):
    days = 28
    values = 20 + 8 * np.sin(np.arange((days + 1) * 24) / 20)
    values[days * 24 + first :][: len(dip)] -= dip
    assert [finding.kind for finding in findings_in({name: values}, days)] == kinds


@needs_data
@pytest.mark.parametrize("day", ["2023-10-29", "2024-10-27", "2025-10-26"])
def test_germanys_wind_drops_out_for_the_first_hour_of_the_day_that_clocks_go_back(forecaster, day):
    path = Path(os.environ["SPOTCAST_DATA"], "hourly", "DE-LU.parquet")
    table = read_table([path], PRESETS["DE-LU"], ("wind",))
    query = real_query(table, day)

    def forecast(values, **options):
        wind = Series("wind", table.times, values, "wind")
        return forecaster.forecast(replace(query, covariates=[wind], **options))

    wind = table.rows["wind"]
    checked, sent = forecast(wind), forecast(wind, feed_checks=False)
    null = forecast(np.where(table.times == query.origin, np.nan, wind))
    assert "surprising_values" in codes(checked)
    assert abs(checked.median[0] - null.median[0]) < abs(sent.median[0] - null.median[0]) / 2
