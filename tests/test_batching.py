"""Rows that run together give the answers that they give alone, and share what they can."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

MODELS = ["kimi-linear.waste", "llama"]
START = "Summarise this ticket in one line, please: "
ROWS = "SELECT key, value FROM json_each(?)"


def mapped(db, prompts, columns="text", **options):
    query = ROWS.replace("?", db.one("SELECT quote(?)", prompts))
    return db.rows(f"SELECT {columns} FROM waste_map(?, ?)", query, options)


def fresh(db, path, ask, **model_options):
    """Asks a model that is loaded for the purpose, and so has nothing to reuse."""
    name = db.attach(path, name="fresh", **model_options)
    try:
        return ask(name)
    finally:
        db.one("SELECT waste_detach(?)", name)


@pytest.mark.parametrize(("name", "temperature"), [("kimi-linear.waste", 1), ("llama", 0)])
def test_each_row_equals_its_lone_answer(db, model, name, temperature):
    options = {"max_tokens": 4, "temperature": temperature}
    prompts = [f"{START * (i % 2)}{i} {'word ' * (i % 7)}" for i in range(65)]
    alone = [
        fresh(db, model(name), lambda m, p=p: db.generate(p, model=m, **options)) for p in prompts
    ]
    assert len(set(alone)) > 10
    for batch in (1, 2, 63, 64, 65):
        together = fresh(
            db, model(name), lambda m, b=batch: mapped(db, prompts, model=m, batch=b, **options)
        )
        assert [text for (text,) in together] == alone


@pytest.mark.parametrize("name", [*MODELS, "gpt-oss"])
def test_reused_equals_fresh_after_extend_edit_and_shorten(db, model, name):
    db.attach(model(name), context=400)
    base = [(7 * i) % 300 for i in range(150)]

    @settings(max_examples=15)
    @given(st.sampled_from([1, 20, 63, 64, 65, 128, 150]), st.lists(st.integers(0, 2), max_size=3))
    def check(length, tail):
        ids = base[:length] + tail
        expected = fresh(db, model(name), lambda m: db.logits(ids, model=m), context=300)
        assert db.logits(ids).tobytes() == expected.tobytes()

    check()
    assert db.stats()["cached_tokens"] > 0


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("options", [{"max_tokens": 3}, {"labels": ["yes", "no"]}])
def test_a_shared_start_is_computed_once(db, model, name, options):
    db.attach(model(name))
    shared = len(db.tokenize(START * 3)) - 1
    cached = mapped(db, [f"{START * 3}{i} of them" for i in range(40)], "cached_tokens", **options)
    assert sum(count < shared for (count,) in cached) == 1


@pytest.mark.parametrize("name", MODELS)
def test_plain_generate_over_a_table_reuses_the_start(db, model, name):
    db.attach(model(name))
    db.rows(
        "SELECT waste_generate(? || value, '{\"max_tokens\": 2}') FROM json_each(?)",
        START,
        [f"{letter}?" for letter in "abcdefghij"],
    )
    shared = len(db.tokenize(START)) - 1
    assert 8 * shared <= db.stats()["cached_tokens"] < db.stats()["prompt_tokens"]


@pytest.mark.parametrize("name", MODELS)
def test_equal_prompts_are_computed_once(db, model, name):
    db.attach(model(name))
    columns = "text, output_tokens"
    rows = mapped(db, ["one", "two"] * 20, columns, max_tokens=5, temperature=1, batch=8)
    assert rows == rows[:2] * 20
    assert db.stats()["output_tokens"] == rows[0][1] + rows[1][1]


@pytest.mark.parametrize("name", [*MODELS, "gpt-oss"])
@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": 150},
        {"max_tokens": 150, "temperature": 0.05, "top_k": 3},
        {"schema": {"type": "array", "items": {"enum": [10, 11]}, "minItems": 25, "maxItems": 30}},
    ],
)
def test_drafts_change_nothing(db, model, name, options):
    """Random weights loop, which invites drafts. A step of one token leaves no room for them."""
    prompt = "[10, 11, 10, 10, 11, 10, 10, 10, 11, 11, 11, 10, 11, 11]"

    def ask(m):
        return mapped(db, [prompt], "text, finish, output_tokens, error", model=m, **options)

    drafted = fresh(db, model(name), ask)
    assert drafted[0][3] is None
    assert drafted == fresh(db, model(name), ask, step_tokens=1)


@pytest.mark.parametrize("name", MODELS)
def test_prompts_at_the_limit_and_either_side(db, model, name):
    db.attach(model(name), context=64)
    assert db.one("SELECT json_array_length(waste_tokenize(?))", "~" * 64) == 64
    rows = mapped(db, ["~" * n for n in (60, 63, 64, 65)], "output_tokens, finish, error", raw=True)
    assert rows[0] == (4, "length", None)
    assert rows[1] == (1, "length", None)
    assert "64 tokens, which leaves no room for a reply" in rows[2][2]
    assert "65 tokens, for a context of 64" in rows[3][2]
    assert len(db.logits([1] * 64)) > 0


def picture(colour):
    """A BMP of 56 by 56 pixels in one colour."""
    pixels = bytes(colour) * 56 * 56
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, 56, 56, 1, 24)
    return header + pixels


def test_images_are_told_apart_and_reused(db, model):
    red, blue = picture((0, 0, 255)), picture((255, 0, 0))
    db.execute("CREATE TABLE t(image)")
    db.executemany("INSERT INTO t VALUES (?)", [(red,), (blue,), (b"broken",), (red,), (red,)])
    query = "SELECT rowid, 'What is in picture ' || (rowid / 3), image FROM t"
    sql = "SELECT text, error, cached_tokens FROM waste_map(?, ?)"
    options = {"max_tokens": 8, "temperature": 1, "seed": 1}

    def ask(source, **model_options):
        return fresh(
            db, model("k3"), lambda m: db.rows(sql, source, options | {"model": m}), **model_options
        )

    rows = ask(query)
    alone = [ask(f"{query} WHERE rowid = {i}", step_tokens=3)[0] for i in range(1, 6)]
    assert [row[:2] for row in rows] == [row[:2] for row in alone]
    assert rows[0][0] != rows[1][0]
    assert "image 1" in rows[2][1]
    assert rows[3][2] > rows[1][2]
