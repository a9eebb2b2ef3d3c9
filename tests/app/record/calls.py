"""Requests for the days of a series, and what tests read of a record."""

import time
from contextlib import contextmanager
from unittest.mock import patch

import pandas as pd
import sqlalchemy as sql

from tests.frames import market_frame

PRICES = market_frame(days=70, start="2025-02-20").set_index("time").price.dropna()


def at(local):
    return pd.Timestamp(local, tz="Europe/Berlin")


def body(origin, id="north", prices=PRICES, unit="EUR/MWh", **fields):
    """With the twelve weeks of prices before `origin`."""
    known = prices[prices.index < at(origin)].iloc[-2016:]
    values = [None if value != value else value for value in known]
    step = f"PT{(known.index[1] - known.index[0]).seconds}S"
    sent = {"start": known.index[0].isoformat(), "step": step, "values": values, "unit": unit}
    return {"id": id, "market": "DE-LU", "horizon": "P1D", "prices": sent, **fields}


def send(client, *arguments, issued=None, params=None, **fields):
    """`issued` sets the clock of a service in this process, for the record alone."""
    with patch("spotcast.app.dispatch.entry.time", wraps=time) as clock:
        clock.time.side_effect = (lambda: at(issued).timestamp()) if issued else time.time
        response = client.post("/forecast", json=body(*arguments, **fields), params=params)
    assert response.status_code == 200, response.text
    return response.json()


def rows(client, **params):
    response = client.get("/record", params=params)
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["rows"])


def scores(client, id="north", **params):
    response = client.get("/record/scores", params={"id": id, **params})
    assert response.status_code == 200, response.text
    return response.json()


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"spotcast_{name} ")), None)


@contextmanager
def connected(database):
    with sql.create_engine(database, poolclass=sql.NullPool).begin() as connection:
        yield connection


def kept(database):
    """The number of forecasts."""
    with connected(database) as connection:
        if not sql.inspect(connection).has_table("spotcast_forecasts"):
            return 0
        return connection.exec_driver_sql("SELECT count(*) FROM spotcast_forecasts").scalar()
