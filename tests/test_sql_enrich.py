"""waste_enrich."""

import json
import os
import random
import signal
import subprocess
import threading
import time

import apsw
import pytest

from support.models import write_variant
from support.sql import EXTENSION, literal

SHORT = {"max_tokens": 3}
ROWS = "SELECT id, body FROM t"
RESULTS = """SELECT key, text, probability, finish, prompt_tokens, output_tokens, error, digest
             FROM waste_results WHERE job = ? ORDER BY key"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "jobs.db"


@pytest.fixture
def db(connect, path, model):
    database = connect(path)
    database.set_busy_timeout(30_000)
    database.execute("PRAGMA synchronous = OFF; CREATE TABLE t(id INTEGER PRIMARY KEY, body)")
    database.attach(model("llama"))
    add_rows(database, 10)
    return database


def add_rows(db, count):
    first = db.one("SELECT count(*) FROM t")
    db.rows(
        "INSERT INTO t(body) SELECT 'row ' || value FROM json_each(?)",
        [*range(first, first + count)],
    )


def enrich(db, job="job", query=ROWS, **options):
    return json.loads(db.one("SELECT waste_enrich(?, ?, ?)", job, query, SHORT | options))


def progress(db):
    return db.one("SELECT ifnull(max(done), 0) FROM waste_jobs WHERE job = 'job'")


def start_runner(path, **options):
    sql = f"SELECT waste_enrich('job', '{ROWS}', {literal(SHORT | options)})"
    command = ["sqlite3", "-init", os.devnull, path, f".load '{EXTENSION}'", ".timeout 30000"]
    return subprocess.Popen([*command, "PRAGMA synchronous = OFF", sql], stdout=subprocess.PIPE)


def wait_for_progress(db, beyond, alive):
    while progress(db) <= beyond and alive():
        time.sleep(0.003)


def test_results_equal_those_of_map(db):
    db.execute("UPDATE t SET body = NULL WHERE id = 2; UPDATE t SET body = x'ff' WHERE id = 3")
    db.execute("UPDATE t SET body = 'same' WHERE id > 8")
    summary = enrich(db)
    assert summary.pop("seconds") >= 0
    assert summary == {
        "job": "job",
        "total": 10,
        "done": 9,
        "failed": 1,
        "skipped": 0,
        "computed": 10,
    }
    columns = "key, text, probability, finish, prompt_tokens, output_tokens, error"
    mapped = db.rows(f"SELECT {columns} FROM waste_map(?, ?)", ROWS, SHORT)
    assert db.rows(f"SELECT {columns} FROM waste_results ORDER BY key") == mapped
    assert db.rows("""SELECT job, model, query, total, done, failed, rate > 0, seconds_left,
                      finished_at >= started_at, error FROM waste_jobs""") == [
        ("job", "llama", ROWS, 10, 9, 1, 1, 0, 1, None)
    ]
    assert db.last_insert_rowid() == 10


def test_a_rerun_does_only_what_is_new_failed_or_changed(db, model, tmp_path):
    assert enrich(db, temperature=1)["computed"] == 10
    reordered = {"batch": 2, "temperature": 1, "model": "llama", **SHORT}
    assert db.one("SELECT waste_enrich('job', ?, ?) ->> 'computed'", ROWS, reordered) == 0
    assert enrich(db)["computed"] == 10
    add_rows(db, 2)
    db.execute("UPDATE t SET body = 'edited' WHERE id = 1; UPDATE t SET body = x'ff' WHERE id = 2")
    assert enrich(db)["computed"] == 4
    assert enrich(db)["computed"] == 1
    assert db.one("SELECT text FROM waste_results WHERE key = 1") == db.generate("edited", **SHORT)
    db.attach(model("llama"), lookahead=False)
    assert enrich(db)["skipped"] == 11
    db.attach(model("llama"), precision="exact")
    assert enrich(db)["skipped"] == 0
    db.attach(write_variant(tmp_path / "llama", "llama", seed=1), precision="exact")
    assert enrich(db)["skipped"] == 0
    assert enrich(db, job="another")["skipped"] == 0
    assert db.one("SELECT count(*) FROM waste_results") == 24


def test_an_empty_query_is_a_finished_job(db):
    assert enrich(db, query=f"{ROWS} WHERE 0")["total"] == 0
    assert db.one("SELECT finished_at NOT NULL FROM waste_jobs")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT nullif(id, 4), body FROM t", "row 4 of the query has a NULL key"),
        ("SELECT 'k' || min(id, 9), body FROM t", "the key 'k9' more than once"),
    ],
)
def test_keys_must_tell_rows_apart(db, query, message):
    with pytest.raises(apsw.SQLError, match=message):
        enrich(db, query=query)
    assert db.rows("SELECT job FROM waste_jobs UNION SELECT job FROM waste_results") == []


@pytest.mark.parametrize(
    "sql", ["BEGIN; SELECT {}", "UPDATE t SET body = {}", "INSERT INTO t(body) SELECT {}"]
)
def test_it_refuses_where_it_could_not_commit(db, sql):
    with pytest.raises(apsw.SQLError, match="commits as it goes"):
        db.rows(sql.format(f"waste_enrich('job', '{ROWS}')"))


def test_a_systemic_fault_stops_the_job_and_is_recorded(db, model_copy):
    with pytest.raises(apsw.SQLError, match="no model"):
        enrich(db, model="missing")
    folder = model_copy("kimi-linear")
    db.attach(folder, default=True)
    for shard in folder.glob("*.safetensors"):
        shard.unlink()
    with pytest.raises(apsw.SQLError, match="safetensors"):
        enrich(db)
    [(error, finished)] = db.rows("SELECT error, finished_at FROM waste_jobs")
    assert "safetensors" in error
    assert finished is None
    assert db.rows("SELECT * FROM waste_results") == []


def test_a_failed_save_keeps_results_and_progress_in_step(db):
    db.execute("""CREATE TRIGGER fault BEFORE INSERT ON waste_results WHEN new.key = 7
                  BEGIN SELECT raise(FAIL, 'no room'); END""")
    with pytest.raises(apsw.ConstraintError, match="no room"):
        enrich(db, batch=1)
    assert db.get_autocommit()
    assert progress(db) == db.one("SELECT count(*) FROM waste_results") < 7


def test_a_finished_job_saves_the_hot_experts(db, model):
    db.attach(model("kimi-linear.waste"), default=True)
    enrich(db)
    assert db.one("SELECT count(*) FROM waste_hot_experts") > 0


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_others_can_watch_and_write_while_it_runs(db, connect, path, journal):
    db.one(f"PRAGMA journal_mode = {journal}")
    add_rows(db, 30_000)
    runner, outcome = connect(path), []  # with no busy timeout of its own

    def run():
        with pytest.raises(apsw.InterruptError):
            enrich(runner, batch=2, max_tokens=20)
        outcome.append("interrupted")

    thread = threading.Thread(target=run)
    thread.start()
    for _ in range(3):
        wait_for_progress(db, progress(db), thread.is_alive)
        db.execute("BEGIN EXCLUSIVE; INSERT INTO t(body) VALUES ('meanwhile')")
        time.sleep(0.05)
        db.execute("COMMIT")
    wait_for_progress(db, progress(db), thread.is_alive)
    runner.interrupt()
    thread.join()
    assert outcome == ["interrupted"]
    assert runner.get_autocommit()
    assert db.rows("SELECT total, rate > 0, seconds_left > 0, finished_at FROM waste_jobs") == [
        (30_010, 1, 1, None)
    ]
    assert progress(db) == db.one("SELECT count(*) FROM waste_results")


def test_twenty_kills_end_in_the_rows_of_an_unbroken_run(db, path):
    add_rows(db, 1500)
    enrich(db, job="unbroken")
    rng, kills = random.Random(0), 0
    while kills < 20:  # a fast machine needs more than one job for so many
        db.execute("DELETE FROM waste_results WHERE job = 'job'; DELETE FROM waste_jobs")
        kept, killed = [], True
        while killed:
            with start_runner(path, batch=2) as runner:
                if kills < 20:
                    if rng.random() < 0.7:
                        wait_for_progress(db, len(kept), lambda r=runner: r.poll() is None)
                    time.sleep(rng.uniform(0, 0.02))
                    runner.kill()
                summary, _ = runner.communicate()
            killed = runner.returncode == -signal.SIGKILL
            kills += killed
            assert killed or json.loads(summary)["skipped"] == len(kept)
            saved = db.rows("SELECT rowid, key FROM waste_results WHERE job = 'job' ORDER BY rowid")
            assert saved[: len(kept)] == kept  # a row done again would have a new rowid
            assert progress(db) == len(saved)
            kept = saved
        assert db.rows(RESULTS, "job") == db.rows(RESULTS, "unbroken")
    assert db.one("PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_two_runners_leave_the_results_of_one(db, path, journal):
    db.one(f"PRAGMA journal_mode = {journal}")
    add_rows(db, 300)
    runners = [start_runner(path, batch=batch) for batch in (2, 16)]
    assert [json.loads(runner.communicate()[0])["done"] for runner in runners] == [310, 310]
    enrich(db, job="alone")
    assert db.rows(RESULTS, "job") == db.rows(RESULTS, "alone")
    assert db.rows("SELECT DISTINCT total, done, failed FROM waste_jobs") == [(310, 310, 0)]
