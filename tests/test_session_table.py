"""waste_sessions, the virtual table."""

import json

import apsw
import pytest

from support.sessions import chat, contents, row_counts, transcript
from support.sql import literal, shell


@pytest.fixture
def db(db, model):
    db.attach(model("llama"))
    return db


def names(db):
    return [name for (name,) in db.rows("SELECT name FROM waste_sessions ORDER BY name")]


def test_reading_writes_nothing_and_a_session_can_come_before_any_model(connect, model):
    db = connect()
    assert db.rows("SELECT * FROM waste_sessions") == []
    db.execute("DELETE FROM waste_sessions")
    assert db.one("SELECT count(*) FROM sqlite_schema") == 0
    db.execute("INSERT INTO waste_sessions(name) VALUES ('a')")
    assert db.one("SELECT model FROM waste_sessions") is None
    db.attach(model("llama"))
    chat(db, "a", "hi")
    assert db.one("SELECT model FROM waste_sessions") == "llama"


def test_the_columns_follow_the_turns(db):
    db.rows("INSERT INTO waste_sessions(name, system, options) VALUES ('a', 'Be brief.', ?)", {})
    [row] = db.rows("SELECT * FROM waste_sessions")
    assert row[:9] == ("a", "llama", "Be brief.", "{}", None, 0, 0, 0, 0)
    db.execute("UPDATE waste_session_settings SET created_at = '2000', updated_at = '2000'")
    chat(db, "a", "one")
    last = chat(db, "a", "two")
    [(*_, turns, tokens, size, resident, created, updated)] = db.rows(
        "SELECT * FROM waste_sessions"
    )
    assert (turns, tokens, resident, created) == (2, last.prompt_tokens + 5, 1, "2000")
    assert size == db.one("SELECT sum(length(data)) FROM waste_state_chunks") > 0
    assert db.one("SELECT abs(unixepoch(?) - unixepoch())", updated) < 60


def test_a_session_keeps_its_model_when_the_default_changes(db, model):
    db.execute("INSERT INTO waste_sessions(name) VALUES ('a')")
    db.attach(model("qwen2"), default=True)
    assert chat(db, "a", "hi").text == db.generate("hi", model="llama", max_tokens=5)


def test_changed_settings_apply_to_the_next_turn(db, model):
    db.attach(model("qwen2"))
    chat(db, "a", "one")
    options = {"max_tokens": 3, "temperature": 2, "seed": 1}
    db.rows("UPDATE waste_sessions SET model = 'qwen2', system = 'No.', options = ?", options)
    replay = db.generate(
        "two", model="qwen2", system="No.", messages=transcript(db, "a"), **options
    )
    assert db.one("SELECT waste_chat('a', 'two')") == replay


def test_a_rename_carries_everything_along_and_needs_no_model(db):
    chat(db, "a", "hi")
    db.execute("INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a')")
    messages, state = transcript(db, "a"), contents(db)[2:]
    db.one("SELECT waste_detach('llama')")
    db.execute("UPDATE waste_sessions SET name = name || '2'")
    assert db.rows("SELECT name, parent FROM waste_sessions") == [("a2", None), ("b2", "a2")]
    assert (transcript(db, "a"), transcript(db, "a2")) == ([], messages)
    assert contents(db)[2:] == state


def test_a_fork_inherits_what_it_does_not_set(db):
    db.execute("""
        INSERT INTO waste_sessions(name, system, options) VALUES ('a', 'One.', '{"seed": 1}');
        INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a');
        INSERT INTO waste_sessions(name, parent, system) VALUES ('c', 'b', 'Two.')""")
    assert db.rows("SELECT parent, system, options ->> 'seed' FROM waste_sessions") == [
        (None, "One.", 1),
        ("a", "One.", 1),
        ("b", "Two.", 1),
    ]


def test_deleting_leaves_nothing_of_a_session_and_all_of_the_others(db):
    chat(db, "kept", "hi")
    before = contents(db)
    db.execute("INSERT INTO waste_sessions(name, parent) VALUES ('gone', 'kept')")
    chat(db, "gone", "secret")
    db.execute("DELETE FROM waste_sessions WHERE name = 'gone'")
    assert contents(db) == before
    db.execute("DELETE FROM waste_sessions")
    assert row_counts(db) == [0, 0, 0, 0]


# The same statements run on an ordinary table, which is the oracle.
CONFLICTS = [
    "INSERT OR {} INTO {}(name, system) VALUES ('a', 'new')",
    "INSERT OR {} INTO {}(name, system) VALUES ('x', 'new'), ('a', 'new'), ('y', 'new')",
    "INSERT OR {} INTO {}(name, system) VALUES ('x', 'new'), (NULL, 'new'), ('y', 'new')",
    "UPDATE OR {} {} SET name = 'a' WHERE name = 'b'",
    "UPDATE OR {} {} SET name = iif(name = 'a', 'x', 'c'), system = 'new'",
    "UPDATE OR {} {} SET name = n FROM (SELECT 'c' AS n) WHERE name = 'a'",
]
CLAUSES = ["ABORT", "FAIL", "IGNORE", "REPLACE", "ROLLBACK"]


def conflict_script(table, home):
    return "".join(
        f"""DELETE FROM {table};
            INSERT INTO {table}(name, system) VALUES ('a', '1'), ('b', '2'), ('c', '3');
            {begin}
            UPDATE {table} SET system = 'earlier' WHERE name = 'c';
            {statement.format(clause, table)};
            SELECT {literal(statement + clause + begin + home)}, json_group_array(name || system)
            FROM (SELECT * FROM {table} ORDER BY name);
            {begin and "COMMIT;"}\n"""
        for statement in CONFLICTS
        for clause in CLAUSES
        for begin in ["", "BEGIN;"]
    )


@pytest.mark.parametrize("home", ["main", "waste"])
def test_every_conflict_clause_acts_as_on_an_ordinary_table(connect, home):
    setup = "CREATE TABLE plain(name TEXT NOT NULL UNIQUE, system);\n"
    if home == "waste":
        setup += "ATTACH ':memory:' AS waste;\n"

    def in_the_shell(script):
        return shell(f".bail off\n{script}").stdout.splitlines()

    def in_apsw(script):
        db, rows = connect(), []
        for statement in script.split(";"):
            try:
                rows += db.rows(statement)
            except (apsw.ConstraintError, apsw.SQLError) as error:
                rows.append(getattr(error, "extendedresult", None))
        return rows

    for run in in_the_shell, in_apsw:
        expected = run(setup + conflict_script("plain", home))
        assert len(expected) >= 60
        assert run(setup + conflict_script("waste_sessions", home)) == expected


def test_replacing_a_session_removes_its_messages_and_state(db):
    chat(db, "a", "hi")
    db.execute("INSERT OR REPLACE INTO waste_sessions(name) VALUES ('a')")
    assert row_counts(db) == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("INSERT INTO waste_sessions(name) VALUES ('a')", "UNIQUE constraint failed"),
        ("INSERT INTO waste_sessions(name) VALUES ('')", "the name must be text"),
        ("INSERT INTO waste_sessions(name, parent) VALUES ('b', 'x')", "no session 'x' to fork"),
        ("REPLACE INTO waste_sessions(name, parent) VALUES ('a', 'a')", "another name"),
        ("REPLACE INTO waste_sessions(name, model) VALUES ('a', 'x')", 'no model .*"x"'),
        ("REPLACE INTO waste_sessions(name, options) VALUES ('a', '[]')", "a JSON object"),
        ("INSERT INTO waste_sessions(name, turns) VALUES ('b', 1)", '"turns" cannot be set'),
        ("INSERT INTO waste_sessions(rowid, name) VALUES (9, 'b')", "rowid cannot be set"),
        ("UPDATE waste_sessions SET name = 'b', tokens = 1", '"tokens" cannot be set'),
        ("UPDATE waste_sessions SET parent = 'a'", '"parent" cannot be changed'),
        ("UPDATE waste_sessions SET system = x'ff'", "system is not valid UTF-8"),
        ("UPDATE waste_sessions SET options = '{\"tempo\": 1}'", 'unknown option "tempo"'),
        ("UPDATE waste_sessions SET options = '{\"top_p\": 7}'", '"top_p" must be'),
        ('UPDATE waste_sessions SET options = \'{"system": ""}\'', 'set the column "system"'),
        ("UPDATE waste_sessions SET options = '{\"raw\": true}'", 'cannot be "raw"'),
    ],
)
def test_a_bad_change_is_named_and_changes_nothing(db, statement, complaint):
    chat(db, "a", "hi")
    before = contents(db)
    with db, pytest.raises(apsw.Error, match=complaint):
        db.execute(statement)
    assert contents(db) == before


@pytest.mark.parametrize(
    ("event", "statement"),
    [
        ("INSERT", "INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a')"),
        ("INSERT", "INSERT INTO t VALUES (waste_chat('b', 'hi', '{\"max_tokens\": 1}'))"),
        ("UPDATE", "UPDATE waste_sessions SET name = 'b'"),
        ("DELETE", "DELETE FROM waste_sessions WHERE name = 'a'"),
    ],
)
def test_a_change_that_a_users_trigger_refuses_leaves_no_part_behind(db, event, statement):
    chat(db, "a", "hi")
    db.execute(f"""CREATE TABLE t(a); CREATE TRIGGER no BEFORE {event} ON waste_messages
                   WHEN {"old" if event == "DELETE" else "new"}.role = 'assistant'
                   BEGIN SELECT RAISE(ABORT, 'refused'); END""")
    before = contents(db)
    with db, pytest.raises(apsw.ConstraintError, match="refused"):
        db.execute(statement)
    assert contents(db) == before


def test_a_lookup_by_name_does_not_scan(db):
    def steps():
        calls = []
        db.set_progress_handler(lambda: bool(calls.append(1)), 1)
        assert db.rows("SELECT turns FROM waste_sessions WHERE name = 7") == [(0,)]
        db.set_progress_handler(None)
        return len(calls)

    db.execute("INSERT INTO waste_sessions(name) VALUES (7)")
    alone = steps()
    db.rows("INSERT INTO waste_sessions(name) SELECT value FROM json_each(?)", [*range(100, 600)])
    assert steps() < alone + 100
    db.execute("INSERT INTO waste_sessions(name) VALUES ('Mixed')")
    assert db.one("SELECT name FROM waste_sessions WHERE name = 'mixed' COLLATE NOCASE") == "Mixed"


def test_statements_that_read_sessions_as_they_add_them_end(model):
    result = shell(f"""
        SELECT waste_attach({literal(model("llama"))});
        INSERT INTO waste_sessions(name) VALUES ('a'), ('b');
        INSERT INTO waste_sessions(name, parent) SELECT name || '1', name FROM waste_sessions;
        SELECT count(waste_chat(name || '2', 'hi', '{{"max_tokens": 1}}')) FROM waste_sessions;
        VACUUM;
        SELECT json_group_array(name) FROM waste_sessions;""")
    assert result.stderr == ""
    assert len(json.loads(result.stdout.splitlines()[-1])) == 8


def test_an_update_with_from_tells_changed_columns_from_the_rest():
    result = shell("""
        INSERT INTO waste_sessions(name) VALUES ('a');
        INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a');
        UPDATE waste_sessions SET name = name || suffix FROM (SELECT 2 AS suffix);
        SELECT name, parent FROM waste_sessions;
        UPDATE waste_sessions SET parent = other FROM (SELECT 'b2' AS other);""")
    assert result.stdout == "a2|\nb2|a2\n"
    assert '"parent" cannot be changed' in result.stderr


def test_a_stored_view_or_trigger_cannot_use_sessions(db):
    db.execute("""
        INSERT INTO waste_sessions(name) VALUES ('a');
        CREATE VIEW v AS SELECT * FROM waste_sessions;
        CREATE TABLE t(a);
        CREATE TRIGGER r AFTER INSERT ON t BEGIN SELECT waste_chat('b', 'hi'); END""")
    for statement in "SELECT * FROM v", "INSERT INTO t VALUES (1)":
        with pytest.raises(apsw.SQLError, match="unsafe use"):
            db.rows(statement)
    assert names(db) == ["a"]
