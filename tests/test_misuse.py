"""Calls out of order, and options that do not go together, give an answer or a clear error."""

from itertools import combinations

import apsw
import pytest

NEED_A_MODEL = [
    "waste_generate('a')",
    "waste_classify('a', '[\"b\"]')",
    "waste_extract('a', '{}')",
    "waste_score('a')",
    "waste_perplexity('a b')",
    "waste_logits('[1]')",
    "waste_tokenize('a')",
    "waste_detokenize('[1]')",
    "waste_chat('s', 'a')",
    "waste_enrich('job', 'SELECT 1, 2')",
    "* FROM waste_map('SELECT 1, 2')",
    "* FROM waste_stream('a')",
    "* FROM waste_stream('a', json_object('session', 's'))",
    "* FROM waste_eval('a')",
]
NEED_ITS_NAME = [
    "waste_detach('llama')",
    "waste_plan('llama')",
    "waste_convert('llama', 'nowhere')",
    "* FROM waste_verify('llama')",
]
NEED_NOTHING = [
    "waste_version()",
    "waste_config()",
    "* FROM waste_stats",
    "* FROM waste_progress",
    "* FROM waste_sessions",
]
OPTIONS = {
    "system": "Be brief.",
    "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}],
    "raw": True,
    "max_tokens": 1,
    "temperature": 2,
    "top_p": 0.01,
    "top_k": 1,
    "min_p": 1,
    "seed": 1,
    "stop": ["a", "e"],
    "labels": ["a", "ab"],
    "schema": {"type": "boolean"},
    "response_format": {"type": "json_object"},
    "thinking": True,
    "tools": [{"type": "function", "function": {"name": "f"}}],
    "tool_choice": "required",
    "image_tokens": 4,
}


@pytest.mark.parametrize("was_attached", [False, True])
def test_every_call_before_an_attach_and_after_a_detach(db, model, was_attached):
    if was_attached:
        db.attach(model("llama"))
        db.one("SELECT waste_chat('s', 'a', json_object('max_tokens', 1))")
        db.one("SELECT waste_detach('llama')")
    for call in NEED_A_MODEL:
        with pytest.raises(apsw.SQLError, match="no model is attached"):
            db.rows(f"SELECT {call}")
    for call in NEED_ITS_NAME:
        with pytest.raises(apsw.SQLError, match="llama"):
            db.rows(f"SELECT {call}")
    for call in NEED_NOTHING:
        db.rows(f"SELECT {call}")
    db.rows("VACUUM")


@pytest.mark.parametrize("name", ["llama", "k3"])
def test_every_pair_of_options(db, model, name):
    db.attach(model(name))
    expected = db.generate("a", max_tokens=3)
    for pair in combinations(OPTIONS, 2):
        options = {"max_tokens": 3} | {key: OPTIONS[key] for key in pair}
        try:
            db.generate("a", **options)
        except apsw.SQLError as error:
            message = str(error)
            assert any(key.rstrip("s") in message for key in options), (pair, message)
    assert db.generate("a", max_tokens=3) == expected
