"""A turn is whole or absent: under rollbacks, interrupts, a full disk, kills and other writers."""

import itertools
import random
import subprocess
import threading
import time
from functools import partial

import apsw
import pytest

from support.sessions import SHORT, chat, contents, row_counts, transcript
from support.sql import EXTENSION, literal


@pytest.fixture
def path(connect, model, tmp_path):
    db = connect(tmp_path / "chat.db")
    db.attach(model("kimi-linear"))
    db.close()
    return tmp_path / "chat.db"


@pytest.fixture
def db(connect, path):
    db = connect(path)
    db.one("SELECT waste_config(?)", {"threads": 1})
    db.execute("PRAGMA synchronous = OFF; CREATE TABLE log(reply)")
    return db


def assert_replays(db, session):
    """Each reply is the one that the messages before it call for."""
    messages = transcript(db, session)
    assert [message["role"] for message in messages] == ["user", "assistant"] * (len(messages) // 2)
    for at in range(1, len(messages), 2):
        assert messages[at]["content"] == db.generate("", messages=messages[:at], **SHORT)


@pytest.mark.parametrize(
    ("begin", "undo"), [("BEGIN", "ROLLBACK"), ("SAVEPOINT s", "ROLLBACK TO s")]
)
def test_after_a_rollback_the_model_has_forgotten_the_turn(db, begin, undo):
    first = chat(db, "a", "one")
    before = contents(db)
    db.execute(begin)
    chat(db, "a", "forgotten")
    chat(db, "b", "forgotten")
    db.execute(undo)
    assert contents(db) == before
    assert chat(db, "a", "two").cached_tokens == first.prompt_tokens
    assert_replays(db, "a")


def test_a_turn_is_lost_with_the_statement_that_took_it(db):
    with pytest.raises(apsw.SQLError, match="overflow"):
        db.rows("INSERT INTO log VALUES (waste_chat('a', 'hi', ?)), (abs(1 << 63))", SHORT)
    assert row_counts(db) == [0, 0, 0, 0]


TAKE_TURN = [
    "SELECT waste_chat('a', 'two', ?)",
    "INSERT INTO log VALUES (waste_chat('a', 'two', ?))",
]


def attempt_turn(db, statement, begin, fault):
    """Gives whether the turn succeeded, having checked that it is whole or absent."""
    db.execute(begin)
    try:
        db.rows(statement, SHORT)
    except fault:
        return False
    else:
        return True
    finally:
        db.set_progress_handler(None)
        if db.in_transaction:
            assert begin
            db.execute("COMMIT")


def interrupt_once(db, calls, after):
    if next(calls) == after:
        db.interrupt()
    return False


@pytest.mark.parametrize("begin", ["", "BEGIN"])
@pytest.mark.parametrize("statement", TAKE_TURN)
def test_an_interrupt_at_any_point_leaves_whole_turns(db, statement, begin):
    seen = set()
    for after in itertools.count(3, 29):
        db.execute("DELETE FROM waste_sessions")
        calls = itertools.count()
        db.set_progress_handler(partial(interrupt_once, db, calls, after), 1)
        succeeded = attempt_turn(db, statement, begin, apsw.InterruptError)
        sessions, messages, parts, chunks = row_counts(db)
        assert (sessions, messages) in ([(1, 2)] if succeeded else [(0, 0), (1, 2)])
        assert parts == chunks
        seen.add(messages)
        if next(calls) <= after:
            break
    assert seen == {0, 2}


@pytest.mark.parametrize("begin", ["", "BEGIN"])
@pytest.mark.parametrize("statement", TAKE_TURN)
def test_a_full_disk_loses_the_whole_turn_or_only_its_state(db, statement, begin):
    outcomes = set()
    statement = statement.replace("two", "😀" * 140)  # more than a page
    db.execute("PRAGMA page_size = 512")
    for spare in 0, 8, 100_000:
        db.execute("DELETE FROM waste_sessions; VACUUM")
        db.rows(f"PRAGMA max_page_count = {db.one('PRAGMA page_count') + spare}")
        succeeded = attempt_turn(db, statement, begin, apsw.FullError)
        db.rows("PRAGMA max_page_count = 1000000")
        sessions, messages, parts, chunks = row_counts(db)
        assert (sessions, messages) == ((1, 2) if succeeded else (0, 0))
        assert parts == chunks
        outcomes.add((succeeded, parts > 0))
    assert {(False, False), (True, True)} <= outcomes
    assert begin or "INSERT" in statement or (True, False) in outcomes


def test_a_read_only_database_is_refused_before_any_work(connect, path):
    db = connect(path, flags=apsw.SQLITE_OPEN_READONLY)
    with pytest.raises(apsw.ReadOnlyError):
        chat(db, "a", "hi")
    assert db.rows("SELECT * FROM waste_stats") == []


def test_the_tables_can_live_in_an_attached_database(connect, path):
    db = connect()
    db.rows("ATTACH ? AS waste", path)
    chat(db, "a", "one")
    db.execute("INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a')")
    assert db.one("SELECT count(*) FROM main.sqlite_schema") == 0
    assert connect(path).rows("SELECT name, turns FROM waste_sessions") == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(
    "meanwhile",
    [
        f"SELECT waste_chat('a', 'between', {literal(SHORT)})",
        "UPDATE waste_messages SET content = 'edited' WHERE position = 1",
        "UPDATE waste_sessions SET system = 'Other.'",
        "DELETE FROM waste_sessions",
    ],
)
def test_a_turn_is_not_stored_in_a_session_that_changed_under_it(db, meanwhile):
    chat(db, "a", "one")
    stream = db.execute(f"SELECT * FROM waste_stream('two', {literal(SHORT | {'session': 'a'})})")
    next(stream)
    db.rows(meanwhile)
    before = contents(db)
    with pytest.raises(apsw.BusyError, match="session 'a' was changed while this turn ran"):
        stream.fetchall()
    assert contents(db) == before


def test_a_stream_in_wal_mode_says_why_it_lost_to_another_commit(db, connect, path):
    db.rows("PRAGMA journal_mode = WAL")
    stream = db.execute(f"SELECT * FROM waste_stream('hi', {literal(SHORT | {'session': 'a'})})")
    connect(path).execute("INSERT INTO log VALUES (1)")
    with pytest.raises(apsw.BusyError, match="another connection committed"):
        stream.fetchall()
    assert row_counts(db) == [0, 0, 0, 0]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_connections_that_share_a_session_never_interleave(db, connect, path, journal):
    db.rows(f"PRAGMA journal_mode = {journal}")
    stored = {"shared": [], "own 0": [], "own 1": [], "own 2": []}

    def talk(own, number):
        for turn in range(4):
            stored[f"own {number}"].append(
                own.one("SELECT waste_chat(?, ?, ?)", f"own {number}", turn, SHORT)
            )
            try:
                stored["shared"].append(own.one("SELECT waste_chat('shared', ?, ?)", number, SHORT))
            except apsw.BusyError:
                continue

    threads = []
    for number in range(3):
        own = connect(path)
        own.set_busy_timeout(60_000)
        threads.append(threading.Thread(target=talk, args=(own, number)))
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for session, replies in stored.items():
        assert len(replies) >= 4
        assert sorted(m["content"] for m in transcript(db, session)[1::2]) == sorted(replies)
        assert_replays(db, session)


def test_fifty_kills_leave_a_sound_database_with_whole_turns(connect, path, tmp_path):
    chance, script = random.Random(4), tmp_path / "talk.sql"
    for kill in range(50):
        turn = f"SELECT length(waste_chat('s{kill // 5}', 'hi', {literal(SHORT)}));\n"
        journal = "WAL" if kill % 2 else "DELETE"
        start = f".load '{EXTENSION}'\nPRAGMA journal_mode = {journal};\n"
        script.write_text(f"{start}{turn}.shell echo\n{turn * 500}")
        with subprocess.Popen(
            ["sqlite3", "-bail", path, f".read '{script}'"], stdout=subprocess.PIPE
        ) as talker:
            while talker.stdout.readline().strip():
                continue
            time.sleep(chance.uniform(0, 0.02))
            talker.kill()
        assert talker.returncode < 0
        db = connect(path)
        assert db.one("PRAGMA integrity_check") == "ok"
        _, messages, parts, chunks = row_counts(db)
        assert (messages, parts) == (2 * db.one("SELECT sum(turns) FROM waste_sessions"), chunks)
        db.close()
    db = connect(path)
    for session in range(10):
        chat(db, f"s{session}", "last")
        assert_replays(db, f"s{session}")
