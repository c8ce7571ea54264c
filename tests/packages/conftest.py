"""The product as it is installed, from the build under test."""

import os
import sys
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec

import apsw
import pytest

from support.packaging import loads_extensions, run
from support.sql import BUILD, ROOT, SANITIZED


@pytest.fixture(scope="session", autouse=True)
def ordinary_build():
    if SANITIZED:
        pytest.skip("a sanitized build is not for installing")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = os.path.relpath(BUILD, ROOT)
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        folder,
        cwd=ROOT,
        WASTE_BUILD=build,
    )
    [file] = folder.iterdir()
    return file


@pytest.fixture(scope="session")
def site(wheel, tmp_path_factory):
    """A folder for PYTHONPATH, with the wheel installed in it."""
    folder = tmp_path_factory.mktemp("site")
    run(
        sys.executable,
        "-m",
        "pip",
        "--disable-pip-version-check",
        "install",
        "--no-index",
        "--target",
        folder,
        wheel,
    )
    return folder


@pytest.fixture(scope="session")
def loading_driver():
    """Skips unless Datasette and sqlite-utils would get a driver that loads extensions."""
    if not (loads_extensions(sys.executable) or find_spec("pysqlite3")):
        pytest.skip("this Python's sqlite3 cannot load extensions")


@pytest.fixture
def reply(db, model):
    """What the examples should print for "hello"."""
    db.attach(model("llama"))
    return db.generate("hello", max_tokens=16)


@pytest.fixture(scope="module")
def package(site):
    """sqlite_waste, imported from the installed wheel."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield import_module("sqlite_waste")


@pytest.fixture
def apsw_connection(tmp_path):
    with closing(apsw.Connection(str(tmp_path / "main.db"))) as connection:
        yield connection
