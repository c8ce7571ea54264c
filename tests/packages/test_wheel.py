"""The wheel, sqlite_waste.load() and the sqlite-utils plugin."""

import json
import sys
import tarfile
import zipfile

import pytest

from support.packaging import EXAMPLES, loading_python, run
from support.sql import BUILD, ROOT


def test_the_wheel_is_typed_and_for_one_platform(wheel, db):
    name, version, python, abi, platform = wheel.stem.split("-")
    assert (name, python, abi) == ("sqlite_waste", "py3", "none")
    assert version == db.one("SELECT waste_version()")
    assert platform != "any"
    with zipfile.ZipFile(wheel) as archive:
        assert "sqlite_waste/py.typed" in archive.namelist()


def test_the_command_is_the_program_itself(site, model, reply):
    assert (site / "bin/waste").read_bytes() == (BUILD / "waste").read_bytes()
    assert run(site / "bin/waste", "run", model("llama"), "hello", "-n", "16") == reply + "\n"


def test_the_sdist_has_every_source_and_nothing_built(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    with tarfile.open(next(tmp_path.iterdir())) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    patterns = ["Makefile", "e*/**/*.[ch]", "e*/**/*.mk", "sql/*.sql", "tests/setup/*"]
    assert names >= {str(p.relative_to(ROOT)) for pattern in patterns for p in ROOT.glob(pattern)}
    assert not [name for name in names if name.startswith("build/") or name.endswith(".so")]


def test_the_example_with_sqlite3(site, model, reply):
    example = [loading_python(), EXAMPLES / "example.py", model("llama"), "hello"]
    assert run(*example, PYTHONPATH=site, PYTHONUTF8="1") == reply + "\n"


def test_load_leaves_loading_off(package, apsw_connection):
    package.load(apsw_connection)
    assert apsw_connection.execute("SELECT waste_version()").get
    with pytest.raises(Exception, match="not authorized"):
        apsw_connection.execute("SELECT load_extension(?)", [package.loadable_path()])


def test_a_visitor_gets_only_the_calls_that_ask_a_question(package, apsw_connection):
    package.load(apsw_connection, visitor=True)
    names = apsw_connection.execute("""
        SELECT substr(name, 7) FROM pragma_function_list WHERE name GLOB 'waste_*'
        UNION SELECT substr(name, 7) FROM pragma_module_list WHERE name GLOB 'waste_*'""").get
    assert " ".join(names) == (
        "classify detokenize eval extract generate logits perplexity score tokenize version"
    )


def test_a_python_without_loadable_extensions_is_told_what_to_use(package):
    with pytest.raises(package.LoadingUnsupportedError, match="apsw"):
        package.load(object())


@pytest.mark.usefixtures("loading_driver")
def test_sqlite_utils(site, model, reply, tmp_path):
    def query(sql, *options):
        command = [sys.executable, "-m", "sqlite_utils", tmp_path / "t.db", sql, *options]
        return json.loads(run(*command, PYTHONPATH=site, PYTHONUTF8="1"))

    (tmp_path / "t.db").touch()
    query("SELECT waste_attach(:path)", "-p", "path", model("llama"))
    rows = query("""SELECT waste_generate('hello', '{"max_tokens": 16}') AS reply""")
    assert rows == [{"reply": reply}]
