import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from spotcast.app.api.main import create_app
from spotcast.app.live.store import FILE
from spotcast.model.bundle import bundled
from spotcast.model.forecaster import Forecaster
from tests.sources import Sources


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """This test's own services, and an empty cache."""
    with Sources(tmp_path / "cache") as own:
        for name, value in own.variables.items():
            monkeypatch.setenv(name, value)
        yield own


@pytest.fixture(scope="session")
def forecaster():
    return Forecaster(bundled())


@pytest.fixture
def client(sources, forecaster):
    with TestClient(create_app(forecaster)) as running:
        yield running


@pytest.fixture
def wait(sources):
    """`wait(seconds)` makes everything in the cache that much older."""

    def age(seconds):
        with closing(sqlite3.connect(sources.cache / FILE)) as database, database:
            database.execute(
                "UPDATE feeds SET fetched = fetched - ?1, retry = retry - ?1 WHERE fetched", [seconds]
            )
            database.execute("UPDATE feeds SET retry = retry - ? WHERE NOT fetched", [seconds])
            database.execute("UPDATE buckets SET counted = counted - ?1, paused = paused - ?1", [seconds])

    return age
