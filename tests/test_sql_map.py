"""waste_map."""

import json
import subprocess
import sys

import apsw
import pytest

from support.sql import ROOT, SANITIZED, literal, shell

SHORT = {"max_tokens": 3}
ROWS = "SELECT id, body FROM t"
PREFIX = "Summarise the following ticket for the support team, in a line: "


def table_of(count, prefix=""):
    return f"""
        CREATE TABLE t(id INTEGER PRIMARY KEY, body, answer);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
        INSERT INTO t(id, body) SELECT i, '{prefix}' || i || substr(' and more words', 1, i % 16)
        FROM n;"""


@pytest.fixture
def db(connect, model):
    database = connect()
    database.attach(model("llama"))
    return database


def tokens_computed(db):
    return db.one("SELECT total(prompt_tokens) FROM waste_stats")


@pytest.mark.parametrize("prefix", ["", PREFIX], ids=["apart", "shared"])
@pytest.mark.parametrize(
    "sampling", [{}, {"temperature": 0.9, "top_p": 0.9}], ids=["greedy", "sampled"]
)
def test_each_row_equals_generate_in_any_batch(connect, model, prefix, sampling):
    options = {"max_tokens": 4, "raw": not prefix, **sampling}

    def on_a_fresh_model(sql, *arguments):
        db = connect()
        db.attach(model("kimi-linear.waste"), context=199)
        rows = db.rows(table_of(67, prefix) + sql, *arguments)
        db.close()
        return rows

    alone = on_a_fresh_model("SELECT id, waste_generate(body, ?) FROM t", options)
    assert len({text for _, text in alone}) > 10
    for batch in (1, 2, 63, 64, 65):
        sql = "SELECT key, text FROM waste_map(?, ?)"
        assert on_a_fresh_model(sql, ROWS, options | {"batch": batch}) == alone


def test_rows_share_the_steps_of_the_network(db):
    db.execute(table_of(64))

    def steps(**options):
        before = db.one("SELECT total(steps) FROM waste_stats")
        db.rows("SELECT * FROM waste_map(?, ?)", ROWS, SHORT | options)
        return db.one("SELECT steps FROM waste_stats") - before

    assert steps() < 32
    assert steps(batch=1) >= 64 * 2


def test_a_shared_beginning_is_computed_once(db):
    db.execute(table_of(20, PREFIX * 3))
    rows = db.rows("SELECT prompt_tokens, cached_tokens FROM waste_map(?, ?)", ROWS, SHORT)
    assert sum(cached > prompt / 2 for prompt, cached in rows) >= 19


def test_keys_keep_their_type_and_rows_their_order(db):
    keys = [3, "007", 1.5, None, b"\0\xff", "", 3, "a\0b", -(2**63)]
    db.execute("CREATE TABLE t(id, body)")
    db.executemany("INSERT INTO t VALUES (?, ?)", [(k, "x" * (40 - i)) for i, k in enumerate(keys)])
    mapped = db.rows("SELECT key FROM waste_map(?, ?)", ROWS, SHORT)
    assert [repr(key) for (key,) in mapped] == list(map(repr, keys))


def test_a_bad_row_leaves_its_neighbours_intact(db):
    bodies = ["a", None, "x" * 100_000, b"\xff", "", "a\0b", 7]
    db.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, body)")
    db.executemany("INSERT INTO t(body) VALUES (?)", [(body,) for body in bodies])
    rows = db.rows("SELECT text, finish, error FROM waste_map(?, ?)", ROWS, SHORT)
    assert rows[1] == (None, None, None)
    for row, cause in [(rows[2], "tokens"), (rows[3], "UTF-8")]:
        assert row[:2] == (None, "error")
        assert cause in row[2]
    for i in (0, 4, 5, 6):
        assert rows[i] == (db.generate(bodies[i], **SHORT), "length", None)


def test_a_systemic_fault_stops_the_statement(connect, model_copy):
    db, folder = connect(), model_copy("llama")
    db.attach(folder)
    (folder / "model.safetensors").unlink()
    with pytest.raises(apsw.SQLError, match="waste_map: .*model.safetensors"):
        db.rows(table_of(5) + "SELECT * FROM waste_map(?, ?)", ROWS, SHORT)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT 1", "a key, a prompt"),
        ("BEGIN", "a key, a prompt"),
        ("SELECT 1, 2; SELECT 3, 4", "exactly one statement"),
        ("-- nothing", "exactly one statement"),
        ("DELETE FROM t RETURNING id, body", "must not write"),
        ("SELECT 1, :body", "parameters"),
        ("SELECT id, bdoy FROM t", "in the query: no such column: bdoy"),
        ("SELECT 1, json('{')", "malformed JSON"),
        (None, "the query must be text"),
        ("SELECT key, text FROM waste_map((SELECT answer FROM t))", "nested more than"),
    ],
)
def test_a_bad_query_is_explained(db, query, message):
    db.rows(table_of(1) + "UPDATE t SET answer = ?", query)
    with pytest.raises(apsw.SQLError, match=message):
        db.rows("SELECT * FROM waste_map(?)", query)
    assert db.one("SELECT count(*) FROM t") == 1


def test_no_rows_give_no_rows(db):
    assert db.rows("SELECT * FROM waste_map('SELECT 1, 2 WHERE 0; -- none')") == []


def test_equal_prompts_are_computed_once(db):
    db.execute(table_of(300))
    before = tokens_computed(db)
    rows = db.rows(
        "SELECT text, prompt_tokens FROM waste_map('SELECT id, id % 3 FROM t', ?)", SHORT
    )
    assert rows == rows[:3] * 100
    assert tokens_computed(db) - before == sum(tokens for _, tokens in rows[:3])


@pytest.mark.parametrize("clause", ["LIMIT 2", "LIMIT 1 OFFSET 1", "WHERE key = 250"])
def test_asking_for_few_rows_computes_few(db, clause):
    db.execute(table_of(300))
    before = tokens_computed(db)
    rows = db.rows(f"SELECT prompt_tokens FROM waste_map(?, ?) {clause}", ROWS, SHORT)
    assert 0 < tokens_computed(db) - before < 3 * rows[0][0]


def test_a_limit_behind_a_filter_still_finds_its_rows(db):
    db.execute(table_of(40))
    sql = "SELECT key FROM waste_map(?, ?) WHERE key > 37 LIMIT 2"
    assert db.rows(sql, ROWS, SHORT) == [(38,), (39,)]


def test_a_lookup_by_key_compares_as_sqlite_would(db):
    query = "VALUES ('7', 'a'), (7, 'b'), (7.0, 'c'), ('x', 'd'), ('X', 'e'), (NULL, 'f')"
    db.rows("CREATE TABLE plain AS SELECT key FROM waste_map(?, ?)", query, SHORT)
    db.execute("CREATE TABLE t(n INTEGER, s TEXT, c TEXT COLLATE NOCASE)")
    db.execute("INSERT INTO t VALUES (7, '7', 'x'), (NULL, 'x', 'y')")
    for condition in ("t.n = key", "t.s = key", "t.c = key"):
        join = f"SELECT t.rowid, quote(key) FROM t LEFT JOIN {{}} ON {condition} ORDER BY 1, 2"
        mapped = db.rows(join.format("waste_map(?, ?)"), query, SHORT)
        assert mapped == db.rows(join.format("plain"))


def test_lookups_combine_under_or_and_full_join(db):
    db.execute(table_of(4))
    either = "WHERE (key = 2 AND text NOT NULL) OR (key = 3 AND error IS NULL)"
    assert db.rows(f"SELECT key FROM waste_map(?, ?) {either}", ROWS, SHORT) == [(2,), (3,)]
    full = "SELECT id, key FROM (SELECT 3 AS id) FULL JOIN waste_map(?, ?) ON key = id ORDER BY key"
    assert db.rows(full, ROWS, SHORT) == [(None, 1), (None, 2), (3, 3), (None, 4)]


MAP = f"waste_map('{ROWS}', {literal(SHORT)})"
RESCANS = {
    "left join": f"SELECT id, text FROM t LEFT JOIN {MAP} ON key = id",
    "left join without a key": f"SELECT id, text FROM t LEFT JOIN {MAP} ON key + 0 = id",
    "join backwards": f"SELECT id, text FROM t CROSS JOIN {MAP} ON key = 31 - id",
    "subquery": f"SELECT id, (SELECT text FROM {MAP} WHERE key = id) FROM t",
    "update": f"UPDATE t SET answer = (SELECT text FROM {MAP} WHERE key = id), body = 'changed'",
    "update from": f"UPDATE t SET answer = text FROM {MAP} WHERE key = id",
    "self-insert": f"INSERT INTO t(body) SELECT text FROM {MAP}",
}


@pytest.mark.parametrize("kind", RESCANS)
def test_each_row_is_computed_once_however_it_is_scanned(connect, model, kind):
    count = "SELECT 'computed', prompt_tokens FROM waste_stats;"
    script = f"""SELECT waste_attach({literal(model("llama"))}, '{{"context": 198}}');
        {table_of(30)} SELECT count(*) FROM {MAP}; {count} {RESCANS[kind]}; {count}"""
    newest = [row[1] for row in connect().rows(script) if row[0] == "computed"]
    lines = shell(script).stdout.splitlines()
    oldest = [int(line.split("|")[1]) for line in lines if line.startswith("computed|")]
    assert newest == oldest == [newest[0], 2 * newest[0]]


def test_a_join_matches_each_answer_to_its_row(db):
    db.execute(table_of(30))
    expected = db.rows("SELECT id, waste_generate(body, ?) FROM t", SHORT)
    assert db.rows(RESCANS["left join"]) == db.rows(RESCANS["subquery"]) == expected


def test_a_later_statement_sees_new_rows_while_an_earlier_one_is_open(db):
    db.execute(table_of(3))
    earlier = db.execute(f"SELECT key FROM {MAP}")
    next(earlier)
    db.execute("INSERT INTO t(body) VALUES ('new')")
    assert db.one(f"SELECT count(*) FROM {MAP}") == 4
    assert list(earlier) == [(2,), (3,)]


# Not getrusage(), whose peak includes that of the process that started this one.
MEASURE = """
import re, sys, time
from support.sql import Database
db, start = Database(sys.argv[1]), time.process_time()
db.rows(sys.argv[2])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print([int(peak), round(time.process_time() - start, 2)])
"""


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED or sys.platform != "linux", reason="measures memory through /proc")
@pytest.mark.parametrize("call", ["count(*) FROM waste_map(", "waste_enrich('job', "])
def test_memory_is_flat_in_the_number_of_rows(connect, model, tmp_path, call):
    def measure(rows):
        path = tmp_path / f"{rows}.db"
        db = connect(path)
        db.attach(model("llama"))
        db.execute(table_of(rows))
        sql = f"""SELECT waste_config('{{"budget": "64M", "threads": 1}}');
                  SELECT {call}'{ROWS}', '{{"max_tokens": 1, "raw": true}}')"""
        command = [sys.executable, "-c", MEASURE, path, sql]
        return json.loads(subprocess.check_output(command, cwd=ROOT / "tests"))

    small, large = measure(10_000), measure(100_000)
    print(f"peak KiB and CPU seconds: {small} for 10,000 rows, {large} for 100,000")
    assert large[0] < small[0] + 8 * 1024


@pytest.mark.parametrize("lead", ["", "; /* a */ ", "EXPLAIN ", "SELECT 1, 2; "])
def test_a_refused_pragma_has_no_effect(db, model, lead):
    db.attach(model("llama"))
    with pytest.raises(apsw.Error, match="the query must be"):
        db.rows("SELECT * FROM waste_map(?)", lead + "pragma foreign_keys = 1")
    assert db.one("PRAGMA foreign_keys") == 0
    assert len(db.rows("SELECT * FROM waste_map('SELECT 1, NULL; -- done\n;')")) == 1
