"""The Datasette plugin, in a server on loopback."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

pytestmark = pytest.mark.usefixtures("loading_driver")

GENERATE = """SELECT waste_generate('hello', '{"max_tokens": 16}')"""
# Signs in whoever names themselves, and wraps connections in sqlite-utils as many plugins do.
OTHER_PLUGIN = """
import sqlite_utils
from datasette import hookimpl

@hookimpl
def actor_from_request(request):
    return {"id": request.headers["x-user"]} if "x-user" in request.headers else None

@hookimpl
def prepare_connection(conn):
    sqlite_utils.Database(conn)
"""


@pytest.fixture
def serve(site, tmp_path, connect, model):
    connect(tmp_path / "data.db").attach(model("llama"))
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/other.py").write_text(OTHER_PLUGIN)

    @contextmanager
    def server(settings, threads=1):
        (tmp_path / "metadata.json").write_text(json.dumps({"plugins": {"sqlite-waste": settings}}))
        command = [sys.executable, "-m", "datasette", "data.db", "--host", "127.0.0.1", "-p", "0"]
        command += ["--memory", "-m", "metadata.json", "--plugins-dir", "plugins"]
        command += ["--setting", "num_sql_threads", str(threads)]
        command += ["--setting", "sql_time_limit_ms", "30000"]
        with subprocess.Popen(
            command,
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(site)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                with httpx.Client(base_url=address(process), trust_env=False, timeout=60) as client:
                    yield lambda *arguments, **options: ask(client, *arguments, **options)
            finally:
                process.terminate()

    return server


def address(process):
    log = ""
    for line in process.stderr:
        log += line
        if found := re.search(r"running on (http://127\.0\.0\.1:\d+)", line):
            return found[1]
    raise RuntimeError(log)


def ask(client, sql, user=None, database="data", **parameters):
    """The first value, or the error."""
    answer = client.get(
        f"/{database}.json",
        params={"sql": sql, "_shape": "arrays", **parameters},
        headers={"x-user": user} if user else {},
        follow_redirects=True,
    ).json()
    return answer.get("error") or answer["rows"][0][0]


def test_by_default_only_those_signed_in_may_ask(serve, reply):
    with serve({}) as ask:
        for _ in range(2):  # the second time, a connection has the statement cached
            assert ask(GENERATE) == "no such function: waste_generate"
            assert ask(GENERATE, user="ada") == reply
        assert ask("SELECT 1 + 1") == 2
        assert ask("SELECT waste_config()", user="ada") == "no such function: waste_config"


def test_an_allow_block_and_a_separate_database_of_models(serve, reply):
    with serve({"allow": {"id": "ada"}, "models": "data.db", "config": {"threads": 1}}) as ask:
        assert ask(GENERATE, user="ada", database="_memory") == reply
        assert ask(GENERATE, user="bob", database="_memory") == "no such function: waste_generate"


@pytest.mark.parametrize("threads", [0, 1])
def test_open_to_all_it_takes_no_path_and_changes_no_setting(threads, serve, reply, model):
    path = str(model("llama"))
    with serve({"allow": True}, threads) as ask:
        assert ask(GENERATE) == reply
        for call in ["attach(:p)", "plan(:p)", "convert(:p, 'out')", "config()", "detach('llama')"]:
            assert "no such function" in ask(f"SELECT waste_{call}", p=path)
        for call in ["verify(:p)", "map('SELECT 1, 2')"]:
            assert "no such table" in ask(f"SELECT * FROM waste_{call}", p=path)
        assert "not authorized" in ask("SELECT load_extension('absent')")
        with_options = "SELECT waste_generate('hello', :options)"
        assert "no model is attached" in ask(with_options, options=json.dumps({"model": path}))
        assert "budget" in ask(with_options, options='{"budget": "1G"}')
        endless = "SELECT waste_perplexity(format('%.200c', 'x') || value) FROM json_each(:rows)"
        assert "SQL query took too long" in ask(endless, rows=str([*range(900)]), _timelimit=1)


def test_a_mistaken_setting_stops_the_server(serve):
    with pytest.raises(RuntimeError, match="alow is not one of allow"), serve({"alow": True}):
        pass
