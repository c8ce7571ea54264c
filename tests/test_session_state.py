"""The stored state: it spares the work, and never changes an answer."""

import json
import random
import shutil
import zlib

import pytest

from support.models import write_variant
from support.sessions import SHORT, chat, row_counts, transcript
from support.sql import literal, shell

# Attention rows alone; with a recurrent state; with a window.
KINDS = ["llama", "kimi-linear", "gpt-oss"]
MESSAGES = ["What is the capital?", "a\0b\r\n'c'", "hello world", "yes or no", "中文"]


class Saved:
    """A database file. Reopening it closes the model, so nothing stays in memory."""

    def __init__(self, connect, path):
        self.connect, self.path, self.db = connect, path, connect(path)

    def reopen(self):
        self.db.close()
        self.db = self.connect(self.path)
        self.db.execute("PRAGMA synchronous = OFF")
        return self.db


@pytest.fixture
def saved(connect, tmp_path):
    return Saved(connect, tmp_path / "chat.db")


@pytest.fixture
def replay(connect, model_copy):
    """Gives a stateless model, from a copy of the files so that it shares no cached prefix."""

    def open_copy(name):
        db = connect()
        db.attach(model_copy(name))
        return lambda messages, text, **more: db.generate(text, messages=messages, **SHORT, **more)

    return open_copy


def damage(db, chunk):
    with db.blob_open("main", "waste_state_chunks", "data", chunk, True) as blob:
        byte = blob.read(4)[3]
        blob.seek(3)
        blob.write(bytes([byte ^ 0x40]))


@pytest.mark.parametrize("name", [*KINDS, "k3"])
def test_a_conversation_survives_processes_backup_vacuum_and_dump(db, model, tmp_path, name):
    db.attach(model(name))
    unbroken = [chat(db, "a", message) for message in MESSAGES]
    first, copy, reloaded, dump = (tmp_path / file for file in ["1.db", "2.db", "3.db", "dump"])
    # What is done to the database before each turn, and where the conversation then goes on.
    moves = [
        (f"SELECT waste_attach({literal(model(name))});", first),
        ("", first),
        (f".backup '{copy}'", copy),
        ("VACUUM;", copy),
        (f".once '{dump}'\n.dump\n.open '{reloaded}'\n.read '{dump}'", reloaded),
    ]
    path, computed = first, 0
    for (move, moved), message, expected in zip(moves, MESSAGES, unbroken, strict=True):
        assert shell(move, path).stderr == ""
        path = moved
        result = shell(
            f"""SELECT hex(waste_chat('a', x'{message.encode().hex()}', {literal(SHORT)}));
                SELECT prompt_tokens, cached_tokens FROM waste_stats;""",
            path,
        )
        reply = expected.text.encode().hex().upper()
        assert result.stdout == f"{reply}\n{expected.prompt_tokens}|{computed}\n", result.stderr
        computed = expected.state_tokens
        assert computed >= expected.prompt_tokens - len(["assistant", "\n"])


@pytest.mark.parametrize("name", KINDS)
def test_a_turn_appends_its_rows_and_replaces_the_recurrent_state(db, model, name):
    db.attach(model(name))
    rows = "SELECT start, tokens, chunk FROM waste_state_parts WHERE kind = 'rows' ORDER BY start"
    first = chat(db, "a", "one")
    before, counts = db.rows(rows), row_counts(db)
    second = chat(db, "a", "two")
    *kept, added = db.rows(rows)
    assert (kept, added[:2]) == (before, (first.state_tokens, second.state_tokens))
    assert row_counts(db)[2:] == [counts[2] + 1, counts[3] + 1]


@pytest.mark.parametrize("name", KINDS)
def test_a_fork_computes_nothing_again_and_outlives_its_parent(saved, model, replay, name):
    saved.db.attach(model(name))
    first = chat(saved.db, "a", "one")
    chunks = row_counts(saved.db)[3]
    saved.db.execute("INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a')")
    assert row_counts(saved.db)[3] == chunks
    chat(saved.db, "a", "two")
    saved.db.execute("DELETE FROM waste_sessions WHERE name = 'a'")
    db = saved.reopen()
    assert db.rows("SELECT name, parent, turns, resident FROM waste_sessions") == [
        ("b", None, 1, 0)
    ]
    assert row_counts(db)[3] == chunks
    expected = replay(name)(transcript(db, "b"), "three")
    turn = chat(db, "b", "three")
    assert (turn.text, turn.cached_tokens) == (expected, first.state_tokens)


def test_the_stored_state_is_what_the_model_goes_on_from(saved, model, replay):
    """A forged checksum gets wrong numbers past the check, so the other tests would notice them."""
    saved.db.attach(model("llama"))
    chat(saved.db, "a", MESSAGES[0] * 4)
    db = saved.reopen()
    [(size, digest)] = db.rows("SELECT bytes, digest FROM waste_state_parts")
    db.rows("UPDATE waste_state_chunks SET data = zeroblob(?)", size)
    db.rows("UPDATE waste_state_parts SET checksum = ?", zlib.crc32(bytes(size), digest % 2**32))
    assert replay("llama")(transcript(db, "a"), "two") != chat(db, "a", "two").text


LAST_CHUNK = "(SELECT max(chunk) FROM waste_state_parts)"
FAULTS = [
    "UPDATE waste_state_chunks SET data = zeroblob(length(data))",
    f"UPDATE waste_state_chunks SET data = substr(data, 2) WHERE id = {LAST_CHUNK}",
    "UPDATE waste_state_chunks SET data = 7",
    f"DELETE FROM waste_state_chunks WHERE id = {LAST_CHUNK}",
    "UPDATE waste_state_parts SET tokens = tokens - 1",
    "UPDATE waste_state_parts SET tokens = -1, start = 'x'",
    "UPDATE waste_state_parts SET bytes = bytes + 1e12",
    "UPDATE waste_state_parts SET checksum = checksum + 1",
    "UPDATE waste_state_parts SET kind = iif(kind = 'rows', 'fixed', 'rows')",
    "UPDATE waste_messages SET content = 'edited' WHERE position = 1",
    "UPDATE waste_messages SET role = 'system' WHERE position = 1",
]


@pytest.mark.parametrize("name", KINDS[:2])
def test_damaged_or_stale_state_is_recomputed_and_stored_afresh(saved, model, replay, name):
    saved.db.attach(model(name))
    stateless = replay(name)
    for fault in FAULTS:
        db = saved.reopen()
        chat(db, "a", "one")
        stored = chat(db, "a", "two").state_tokens
        db.execute(fault)
        expected = stateless(transcript(db, "a"), "three")
        turn = chat(saved.reopen(), "a", "three")
        assert turn.text == expected, fault
        assert turn.cached_tokens < stored, fault
        assert chat(saved.reopen(), "a", "four").cached_tokens == turn.state_tokens, fault
        saved.db.execute("DELETE FROM waste_sessions")
        assert row_counts(saved.db) == [0, 0, 0, 0], fault


def test_attention_rows_serve_up_to_an_edit_or_the_damage(saved, model):
    saved.db.attach(model("llama"))
    first, second, _ = (chat(saved.db, "a", message) for message in MESSAGES[:3])
    saved.db.execute("DELETE FROM waste_messages WHERE position > 4")
    assert chat(saved.reopen(), "a", "other").cached_tokens == second.state_tokens
    damage(saved.db, 2)
    assert chat(saved.reopen(), "a", "more").cached_tokens == first.state_tokens


def test_state_from_other_weights_or_another_precision_is_not_used(saved, model, tmp_path):
    other = write_variant(tmp_path / "other", "kimi-linear", seed=1)
    for folder, precision in [(model("kimi-linear"), "fast"), (other, "fast"), (other, "exact")]:
        db = saved.reopen()
        db.attach(folder, name="m", precision=precision)
        assert chat(db, "a", "hi").cached_tokens == 0


def test_store_state_keeps_the_state_out_of_the_database(saved, model):
    db = saved.db
    db.attach(model("kimi-linear"))
    chat(db, "a", "one")
    off = {"store_state": False}
    db.rows("INSERT INTO waste_sessions(name, parent, options) VALUES ('b', 'a', ?)", off)
    db.rows("UPDATE waste_sessions SET options = ? WHERE name = 'a'", off)
    second = chat(db, "a", "two")
    assert chat(db, "a", "three").cached_tokens == second.state_tokens
    assert row_counts(db)[2:] == [0, 0]
    assert db.one("SELECT resident FROM waste_sessions WHERE name = 'a'") == 1
    assert chat(saved.reopen(), "a", "four").cached_tokens == 0


def with_large_state(folder, heads):
    """Each of its two recurrent layers has a state of 64 KiB a head."""
    delta = {"kda_layers": [1, 3], "full_attn_layers": [2, 4], "short_conv_kernel_size": 4}
    delta |= {"num_heads": heads, "head_dim": 128}
    return write_variant(folder, "kimi-linear", linear_attn_config=delta)


def test_idle_sessions_leave_memory_and_come_back_from_the_tables(db, tmp_path):
    folder = with_large_state(tmp_path / "large", 24)
    floor = json.loads(db.one("SELECT waste_plan(?, ?)", folder, {"context": 128}))["floor_bytes"]
    db.attach(folder, context=128, budget=floor + (120 << 20))
    firsts = [chat(db, f"s{number}", f"{number} hello") for number in range(24)]
    resident = [flag for (flag,) in db.rows("SELECT resident FROM waste_sessions")]
    assert (resident[0], resident[-1]) == (0, 1)
    assert db.one("SELECT count(*) FROM waste_state_parts WHERE session = 1 AND kind = 'fixed'") > 1
    expected = transcript(db, "s0")
    turn = chat(db, "s0", "again")
    assert turn.cached_tokens == firsts[0].state_tokens
    assert turn.text == db.generate("again", messages=expected, **SHORT)


@pytest.mark.slow
def test_a_state_over_a_gigabyte_round_trips(saved, tmp_path):
    # Rows of 1 MiB: 2 layers, of 256 heads, of a key and a value of 256 floats.
    wide = {"num_attention_heads": 256, "num_key_value_heads": 256, "head_dim": 256}
    folder = write_variant(tmp_path / "wide", "llama", num_hidden_layers=2, **wide)
    saved.db.attach(folder, context=1200, budget="2G")
    first = chat(saved.db, "a", "".join(random.Random(1).choices("qwxz", k=1040)))
    assert saved.db.one("SELECT state_bytes FROM waste_sessions") > 2**30
    saved.db.execute("INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a')")
    unbroken = chat(saved.db, "b", "two", max_tokens=20)
    resumed = chat(saved.reopen(), "a", "two", max_tokens=20)
    assert (resumed.text, resumed.cached_tokens) == (unbroken.text, first.state_tokens)
    shutil.rmtree(tmp_path)


class Machine:
    """Random changes to sessions, mirrored in plain lists of messages."""

    def __init__(self, saved, stateless, seed):
        self.saved, self.stateless, self.random = saved, stateless, random.Random(seed)
        self.sessions, self.at_begin = {}, None

    def sql(self, statement, *arguments):
        return self.saved.db.rows(statement, *arguments)

    def chat(self, name, _):
        text, before = self.random.choice(MESSAGES), self.sessions.get(name, [])
        reply = chat(self.saved.db, name, text).text
        assert reply == self.stateless(before, text)
        turn = [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
        self.sessions[name] = before + turn

    def fork(self, name, other):
        if name in self.sessions:
            self.sql("REPLACE INTO waste_sessions(name, parent) VALUES (?, ?)", other, name)
            self.sessions[other] = self.sessions[name]

    def rename(self, name, other):
        self.sql("UPDATE OR REPLACE waste_sessions SET name = ? WHERE name = ?", other, name)
        if name in self.sessions:
            self.sessions[other] = self.sessions.pop(name)

    def edit(self, name, _):
        if messages := self.sessions.get(name):
            at, text = self.random.randrange(len(messages)), self.random.choice(MESSAGES)
            update = "UPDATE waste_messages SET content = ? WHERE session = ? AND position = ?"
            self.sql(update, text, name, at + 1)
            self.sessions[name] = [
                *messages[:at],
                messages[at] | {"content": text},
                *messages[at + 1 :],
            ]

    def shorten(self, name, _):
        if messages := self.sessions.get(name):
            kept = self.random.randrange(len(messages))
            self.sql("DELETE FROM waste_messages WHERE session = ? AND position > ?", name, kept)
            self.sessions[name] = messages[:kept]

    def delete(self, name, _):
        self.sql("DELETE FROM waste_sessions WHERE name = ?", name)
        self.sessions.pop(name, None)

    def begin_or_roll_back(self, *_):
        if self.at_begin is None:
            self.sql("BEGIN")
            self.at_begin = dict(self.sessions)
        else:
            self.sql("ROLLBACK")
            self.sessions, self.at_begin = self.at_begin, None

    def reopen(self, *_):
        if self.at_begin is not None:
            self.sql("COMMIT")
        self.saved.reopen()
        self.at_begin = None

    def corrupt(self, *_):
        if chunks := self.sql("SELECT id FROM waste_state_chunks"):
            damage(self.saved.db, self.random.choice(chunks)[0])

    def step(self):
        rare = [self.fork, self.rename, self.edit, self.shorten, self.delete, self.corrupt]
        actions = [*rare, *[self.begin_or_roll_back, self.reopen] * 2, *[self.chat] * 7]
        self.random.choice(actions)(*self.random.sample("abc", 2))
        turns = {n: sum(m["role"] == "assistant" for m in s) for n, s in self.sessions.items()}
        assert dict(self.sql("SELECT name, turns FROM waste_sessions")) == turns
        used = "SELECT DISTINCT chunk FROM waste_state_parts JOIN waste_session_settings "
        used += "ON id = session ORDER BY 1"
        assert self.sql("SELECT id FROM waste_state_chunks ORDER BY 1") == self.sql(used)


@pytest.mark.parametrize(("seed", "name"), list(enumerate([*KINDS, "k3"])))
def test_whatever_happens_a_session_equals_a_replay(saved, model, replay, seed, name):
    saved.reopen().attach(model(name))
    machine = Machine(saved, replay(name), seed)
    for _ in range(120):
        machine.step()
