"""waste_chat and waste_stream, and what they make of waste_messages."""

import json

import apsw
import pytest

from support.checkpoint import random_tensors, write_checkpoint
from support.models import CHECKPOINTS
from support.sessions import SHORT, as_text, chat, contents, picture, row_counts, transcript
from support.tensors import Tensor
from support.vocabulary import FIRST_CONTROL, KIMI_CONTROLS


@pytest.fixture
def db(db, model):
    db.attach(model("k3"))
    return db


def replay(db, session, message, **options):
    return db.generate(message, messages=transcript(db, session), **SHORT | options)


def test_a_turn_is_two_rows_and_the_first_makes_the_session(db):
    turn = chat(db, "a", "hi", system="Be brief.")
    assert turn.text == db.generate("hi", system="Be brief.", **SHORT)
    rows = db.rows("SELECT session, position, role, finish, prompt_tokens FROM waste_messages")
    assert rows == [("a", 1, "user", None, None), ("a", 2, "assistant", "length", turn[1])]
    assert [message["content"] for message in transcript(db, "a")] == ["hi", turn.text]
    expected = replay(db, "a", "more", system="Be brief.")
    assert chat(db, "a", "more").text == expected


def test_a_turns_options_override_the_sessions_for_that_turn_only(db):
    db.rows("INSERT INTO waste_sessions(name, system, options) VALUES ('a', 'One.', ?)", SHORT)
    expected = replay(db, "a", "hi", system="Two.", max_tokens=2)
    assert chat(db, "a", "hi", system="Two.", max_tokens=2).text == expected
    expected = replay(db, "a", "more", system="One.")
    assert db.one("SELECT waste_chat('a', 'more')") == expected


def test_null_takes_no_turn_and_bad_arguments_are_named(db):
    assert db.one("SELECT waste_chat('a', NULL)") is None
    for arguments, complaint in [
        ("NULL, 'hi'", "the session's name must be text"),
        ("'a'", "wrong number of arguments"),
        ("'a', x'ff'", "UTF-8"),
        ("'a', 'hi', NULL, 'text'", "image 1 must be a BLOB"),
        ("'a', 'hi', '{\"messages\": []}'", "rows of waste_messages"),
        ("'a', 'hi', '{\"store_state\": 7}'", '"store_state" must be true or false'),
    ]:
        with pytest.raises(apsw.SQLError, match=complaint):
            db.one(f"SELECT waste_chat({arguments})")
    assert row_counts(db) == [0, 0, 0, 0]


def test_each_evaluation_takes_a_turn_also_under_a_writer(db):
    db.execute("CREATE TABLE t(asked, answer); INSERT INTO t(asked) VALUES ('hi'), ('hi'), (7)")
    db.rows("UPDATE t SET answer = waste_chat('a', asked, ?)", SHORT)
    said = [str(text) for row in db.rows("SELECT * FROM t") for text in row]
    assert [message["content"] for message in transcript(db, "a")] == said
    assert db.last_insert_rowid() == 3
    assert db.one("SELECT state_bytes FROM waste_sessions") > 0


def test_a_stream_is_the_same_turn_and_counts_only_once_it_ends(db):
    options = SHORT | {"session": "streamed"}
    for message in "one", "two":
        pieces = db.rows("SELECT text, finish FROM waste_stream(?, ?)", message, options)
        assert "".join(text for text, _ in pieces) == chat(db, "whole", message).text
        assert pieces[-1] == ("", "length")
    assert db.rows("SELECT finish FROM waste_stream('no', ?) LIMIT 1", options) == [(None,)]
    assert db.rows("SELECT 1 FROM waste_stream('no', ?)", SHORT | {"session": None})
    assert transcript(db, "streamed") == transcript(db, "whole")


def test_reasoning_is_stored_apart_and_read_back(db):
    assert chat(db, "a", "hi", thinking=True, max_tokens=20).text == ""
    assert transcript(db, "a")[1]["reasoning"]
    db.execute("INSERT INTO waste_sessions(name, parent) VALUES ('b', 'a')")
    db.execute("UPDATE waste_messages SET reasoning = NULL WHERE session = 'b'")
    expected = replay(db, "a", "more", thinking=True)
    with_it, without = (chat(db, name, "more", thinking=True) for name in "ab")
    assert with_it.text == expected
    assert with_it.prompt_tokens > without.prompt_tokens


def write_caller(folder):
    """A Kimi model that always calls the tool f: each token of the call predicts the next."""
    control = {text.strip("<|>"): token for token, text in enumerate(KIMI_CONTROLS, FIRST_CONTROL)}
    script = """im_middle tool_calls_section_begin tool_call_begin f : 0 tool_call_argument_begin
                { } tool_call_end tool_calls_section_end im_end"""
    ids = [control.get(word) or ord(word) for word in script.split()]
    places = range(len(ids) - 1)
    recipe = CHECKPOINTS["kimi-linear"]
    recipe.write(folder)
    tensors = random_tensors(recipe.config)
    names = "model.embed_tokens.weight", "lm_head.weight", "model.norm.weight"
    embedding, head, norm = (tensors[name].values().copy() for name in names)
    embedding[ids[:-1], places], head[ids[1:], places], norm[:] = 1000, 100, 1
    for name, values in zip(names, [embedding, head, norm], strict=True):
        tensors[name] = Tensor.rounded(tensors[name].dtype, values)
    write_checkpoint(folder, recipe.config, tensors, recipe.shards)
    return folder


def test_a_tool_call_is_stored_and_its_result_is_a_row(db, tmp_path):
    db.attach(write_caller(tmp_path / "caller"), default=True)
    options = {"tools": [{"type": "function", "function": {"name": "f"}}], "max_tokens": 30}
    db.rows("INSERT INTO waste_sessions(name, options) VALUES ('a', ?)", options)
    assert db.one("SELECT waste_chat('a', 'hi')") == ""
    [call] = json.loads(db.one("SELECT tool_calls FROM waste_messages WHERE finish = 'tool_calls'"))
    assert call["function"] == {"name": "f", "arguments": "{}"}
    db.rows(
        "INSERT INTO waste_messages(session, role, tool_call_id, content) VALUES (?, ?, ?, ?)",
        *("a", "tool", call["id"], "42"),
    )
    alone = options | {"messages": transcript(db, "a")}
    length = db.one("SELECT max(prompt_tokens) FROM waste_stream('', ?)", alone)
    assert chat(db, "a", "", max_tokens=30).prompt_tokens == length
    roles = db.rows("SELECT position, role FROM waste_messages")
    assert roles == [(1, "user"), (2, "assistant"), (3, "tool"), (4, "assistant")]


def test_images_are_stored_and_never_computed_again(connect, model, tmp_path):
    red, blue = picture("red"), picture("blue")
    db = connect(tmp_path / "chat.db")
    db.attach(model("k3"))
    first = chat(db, "a", "These?", red, None, blue)
    rows = db.rows("SELECT content, image FROM waste_messages WHERE role = 'user'")
    assert rows == [(None, red), ("These?", blue)]
    db.close()

    db = connect(tmp_path / "chat.db")
    second = chat(db, "a", "And this?", red)
    assert second.cached_tokens == first.prompt_tokens
    parts = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": "These?"}]
    messages = [{"role": "user", "content": parts}, {"role": "assistant", "content": first.text}]
    options = SHORT | {"messages": messages}
    expected = db.one("SELECT waste_generate('And this?', ?, ?, ?, ?)", options, red, blue, red)
    assert second.text == expected

    db.rows("UPDATE waste_messages SET image = ? WHERE position = 1", blue)
    assert chat(db, "a", "Now?").cached_tokens < first.prompt_tokens


def test_an_inserted_image_joins_the_next_message(db):
    red = picture("red")
    db.rows("INSERT INTO waste_messages(session, role, image) VALUES ('a', 'user', ?)", red)
    assert chat(db, "a", "This?")[:2] == chat(db, "b", "This?", red)[:2]


def test_rows_written_by_hand_make_a_session(db):
    db.execute("""
        INSERT OR REPLACE INTO waste_messages(session, role, content)
        VALUES ('a', 'user', 'one'), ('a', 'assistant', 'four');
        INSERT INTO waste_messages(session, position, role, content)
        VALUES ('a', 1.25, 'assistant', 'two'), ('a', 1.5, 'user', CAST('three' AS BLOB))""")
    assert " ".join(message["content"] for message in transcript(db, "a")) == "one two three four"
    assert db.rows("SELECT name, turns FROM waste_sessions") == [("a", 2)]
    expected = replay(db, "a", "five")
    assert chat(db, "a", "five").text == expected
    db.execute("UPDATE waste_messages SET session = 'b' WHERE position > 2")
    assert db.rows("SELECT name, turns FROM waste_sessions") == [("a", 2), ("b", 1)]


@pytest.mark.parametrize("options", [{}, {"system": "Be brief."}, {"labels": ["yes", "no"]}])
def test_a_malformed_row_is_named(db, options):
    db.execute("""INSERT INTO waste_messages(session, position, role, content)
                  VALUES ('a', 10, 'user', 'one'), ('a', 20, 'assistant', 'two'),
                         ('a', 30, 'user', 'three'), ('a', 40, 'assistant', 'four')""")
    for change, complaint in [
        ("role = 'robot'", "20: role must be system"),
        ("content = CAST(x'c3' AS TEXT)", "20: content is not valid UTF-8"),
        ("tool_calls = '[{'", "20: tool_calls: invalid JSON"),
        ("tool_calls = '{}'", "20: tool_calls must be an array"),
        ("tool_calls = '[{}]'", r"20: tool_calls\[0\]: it needs a function"),
        ("role = 'user', image = 'cat.png'", "20: image must be a BLOB"),
        ("role = 'user', image = x'00'", "20: "),
        (f"role = 'user', image = x'{picture('red')[:-30].hex()}'", "20: "),
        ("position = 'last'", "last: position must be a number"),
        ("position = NULL", "NULL: position must be a number"),
    ]:
        db.execute(f"BEGIN; UPDATE waste_messages SET {change} WHERE position = 20")
        with pytest.raises(
            apsw.SQLError, match=f"waste_messages, session 'a', position {complaint}"
        ):
            chat(db, "a", "hi", **options)
        db.execute("ROLLBACK")


def test_a_turn_that_does_not_fit_is_refused_and_the_session_goes_on(db, model):
    db.attach(model("llama"), context=64, default=True)
    first = chat(db, "a", "hi")
    before = contents(db)
    with pytest.raises(apsw.SQLError, match=r"too long: \d+ tokens, for a context of 64"):
        chat(db, "a", "x" * 64)
    with pytest.raises(apsw.SQLError, match=r"prompt took \d+ tokens.* after \d+ tokens"):
        chat(db, "a", "x", max_tokens=None)
    assert contents(db) == before
    assert chat(db, "a", "x").cached_tokens >= first.state_tokens


def test_a_utf16_database_holds_the_same_conversation(db, connect, model):
    wide = connect()
    wide.execute("PRAGMA encoding = 'UTF-16'")
    wide.attach(model("k3"))
    for message in "中文 😀", "a\0b", "é":
        assert chat(wide, "é", message).text == chat(db, "é", message).text
    assert as_text(wide.one("SELECT content FROM waste_messages WHERE position = 3")) == "a\0b"
