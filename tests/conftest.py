"""Fixtures for the tests that go through SQL."""

import shutil
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from support.models import tiny_model
from support.sql import SHARED, Database

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def connect():
    """Opens connections with the extension loaded, and closes them after the test."""
    opened = []

    def open_database(path=":memory:", **settings):
        opened.append(Database(path, **settings))
        return opened[-1]

    yield open_database
    for database in opened:
        database.close()
    if opened:  # these settings belong to the process, and would reach the next test
        with closing(Database()) as database:
            database.one("SELECT waste_config(?)", dict.fromkeys(["budget", "threads", "cpus"]))


@pytest.fixture
def db(connect):
    return connect()


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Gives the folder of a tiny model of `support.models`, which a test must not change."""
    shelf = tmp_path_factory.mktemp("models")
    return lambda name: tiny_model(shelf, name)


@pytest.fixture
def model_copy(model, tmp_path):
    """Gives a copy of a tiny model, to damage or edit."""
    return lambda name: shutil.copytree(model(name), tmp_path / name)


@pytest.fixture(scope="session")
def shared():
    """The reference material beside the checkout. Skips the test when there is none."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED
