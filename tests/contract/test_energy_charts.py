from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from spotcast.app.live import energy_charts
from spotcast.app.live.subscriptions import is_open
from spotcast.app.zones import ZONES, live_zones
from tests.contract.days import LAST_WEEK, TODAY
from tests.sources import midnight

DAY = timedelta(1)
SERVED = live_zones(has_entsoe_token=False)


@pytest.fixture
def prices(services):
    source = energy_charts.source(services.settings)
    return lambda zone, first, last: energy_charts.prices(source, ZONES[zone], first, last)


@pytest.mark.parametrize("zone", SERVED, ids=lambda zone: zone.name)
def test_a_zone_has_prices_for_whole_days_of_its_own_clock_under_the_listed_licence(services, prices, zone):
    readings, (first, last) = services.read(prices(zone.name, *LAST_WEEK)), LAST_WEEK
    clock, step = ZoneInfo(zone.market.timezone), readings.times[1] - readings.times[0]
    assert step in (900, 3600)
    assert readings.times.tolist() == list(range(midnight(first, clock), midnight(last + DAY, clock), step))
    assert np.isfinite(readings.columns["price"]).mean() > 0.8
    assert (is_open(readings), readings.deprecated) == (zone.open_licence, False), readings.licence


def test_prices_are_in_euros_a_megawatt_hour_where_the_currency_is_another(services, prices):
    reply = services.send(prices("CZ", *LAST_WEEK)).json()
    assert 10 < np.nanmedian(np.array(reply["price"], float)) < 400


def test_hours_become_quarter_hours_in_october_2025_but_not_in_switzerland(services, prices):
    days = date(2025, 9, 30), date(2025, 10, 1)
    assert np.diff(services.read(prices("DE-LU", *days)).times).tolist() == [3600] * 24 + [900] * 95
    assert np.diff(services.read(prices("CH", *days)).times).tolist() == [3600] * 47


def test_days_to_come_are_left_empty_and_do_not_spoil_the_rest(services, prices):
    assert not services.read(prices("DE-LU", TODAY + 5 * DAY, TODAY + 6 * DAY)).columns
    spans = services.read(prices("DE-LU", TODAY - 90 * DAY, TODAY + 6 * DAY)).spans
    assert spans.starts[0] == midnight(TODAY - 90 * DAY)
    assert midnight(TODAY) <= spans.ends[-1] <= midnight(TODAY + 3 * DAY)


@pytest.mark.parametrize("name", ["nowhere", *(zone.name for zone in ZONES.values() if zone not in SERVED)])
def test_a_zone_that_it_lacks_is_refused(services, prices, name):
    assert services.send(prices("DE-LU", *LAST_WEEK), {"bzn": name}).status_code == 400


def test_the_load_forecasts_that_the_most_zones_need_are_day_ahead_and_in_megawatts(services):
    source = energy_charts.source(services.settings)
    for zone in ZONES["DE-LU"].load_zones:
        call = energy_charts.forecast(source, zone, "load", *LAST_WEEK)
        reply = services.send(call)
        assert (reply.json()["production_type"], reply.json()["forecast_type"]) == ("load", "day-ahead")
        readings = call.parse(reply.content)
        assert readings.times[0] == midnight(LAST_WEEK[0]), zone.name
        assert 5000 < np.nanmedian(readings.columns["load"]) < 130_000, zone.name
