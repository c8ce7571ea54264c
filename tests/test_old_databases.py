"""Databases written by earlier releases, kept in tests/fixtures, open and go on working."""

import shutil

import pytest

from support.sessions import SHORT, chat, transcript
from support.sql import ROOT

CALL = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
PLAIN = [{"role": "user", "content": "Is it?"}, {"role": "assistant", "content": "yes"}]
MESSAGES = {
    "plain": PLAIN,
    "fork": [
        *PLAIN,
        {"role": "user", "content": "é\0中文"},
        {"role": "assistant", "content": "no"},
    ],
    "rich": [
        {"role": "user"},
        {"role": "user", "content": "Which?"},
        {"role": "assistant", "content": "", "reasoning": "Ask f.", "tool_calls": [CALL]},
        {"role": "tool", "content": "red", "tool_call_id": "c1"},
    ],
}


@pytest.fixture
def old(connect, tmp_path):
    return connect(shutil.copy(ROOT / "tests/fixtures/schema-3.db", tmp_path))


def test_everything_reads_back_whole(old):
    assert old.one("PRAGMA integrity_check") == "ok"
    columns = "name, model, system, options, parent, turns, state_bytes > 0"
    assert old.rows(f"SELECT {columns} FROM waste_sessions") == [
        ("plain", "llama", "Be brief.", '{"max_tokens": 1}', None, 1, True),
        ("fork", "llama", "Be brief.", '{"max_tokens": 1}', "plain", 2, True),
        ("rich", None, None, None, None, 1, False),
    ]
    for session, expected in MESSAGES.items():
        stored = transcript(old, session)
        assert [{k: v for k, v in m.items() if v is not None} for m in stored] == expected
    assert old.rows("SELECT job, key, text FROM waste_results") == [("job", 1, "yes")]
    assert old.rows("SELECT name, is_default FROM waste_models") == [("llama", 1)]


def test_the_conversations_go_on(old, model):
    old.attach(model("llama"))
    for session in "plain", "fork":
        turn = chat(old, session, "And now?")
        expected = old.generate("And now?", system="Be brief.", messages=MESSAGES[session], **SHORT)
        assert turn.text == expected

    old.attach(model("k3"), default=True)
    images = [
        image for (image,) in old.rows("SELECT image FROM waste_messages WHERE image NOT NULL")
    ]
    parts = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": "Which?"}]
    options = SHORT | {"messages": [{"role": "user", "content": parts}, *MESSAGES["rich"][2:]]}
    assert chat(old, "rich", "").text == old.one(
        "SELECT waste_generate('', ?, ?, ?)", options, *images
    )
