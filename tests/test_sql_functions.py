"""The functions that run one prompt, and the rules that they share."""

import io
import json
import math
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import apsw
import jsonschema
import numpy as np
import pytest
from PIL import Image

from support.models import write_variant
from support.sql import EXTENSION

SHORT = {"max_tokens": 6}
LABELS = ["billing", "bug", "idea"]
SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer", "minimum": 0, "maximum": 9}, "ok": {"type": "boolean"}},
    "required": ["n", "ok"],
}
# Each takes a prompt and options.
CALLS = [
    "SELECT waste_generate(?, ?)",
    """SELECT waste_classify(?, '["a", "b"]', ?)""",
    """SELECT waste_extract(?, '{"type": "boolean"}', ?)""",
    "SELECT waste_score(?, ?)",
    "SELECT waste_perplexity(?, ?)",
    "SELECT waste_tokenize(?, ?)",
    "SELECT text FROM waste_stream(?, ?)",
    "SELECT text FROM waste_eval(?, ?)",
]
IDS_CALLS = ["SELECT waste_logits(?, ?)", "SELECT waste_detokenize(?, ?)"]


@pytest.fixture
def db(connect, model):
    database = connect()
    database.attach(model("llama"))
    return database


def tokens_made(db):
    return db.one("SELECT total(output_tokens) FROM waste_stats")


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (28, 28), colour).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize("sql", CALLS + IDS_CALLS)
def test_rules_that_every_call_follows(db, sql):
    assert db.rows(sql, None, None) in ([(None,)], [])
    for options, message in [
        ('{"tempurature": 1}', 'unknown option "tempurature"'),
        ("[]", "must be a JSON object"),
        ("{'model': 1}", "options: invalid JSON at line 1"),
        ('{"model": 1}', '"model" must be a string'),
        ('{"model": "gone"}', 'under the name "gone"'),
    ]:
        with pytest.raises(apsw.SQLError, match=rf"^waste_\w+: .*{message}"):
            db.rows(sql, "[5, 6]", options)
    db.one("SELECT waste_detach('llama')")
    with pytest.raises(apsw.SQLError, match="call waste_attach"):
        db.rows(sql, "[5, 6]", None)


@pytest.mark.parametrize("sql", CALLS)
def test_invalid_utf8_is_refused(db, sql):
    with pytest.raises(apsw.SQLError, match="UTF-8"):
        db.rows(sql, b"caf\xe9 au lait", None)


@pytest.mark.parametrize("sql", IDS_CALLS)
@pytest.mark.parametrize("ids", ["5", "[1.5]", "[-1]", "[4294967301]", "[420]", '["a"]', "[5"])
def test_bad_ids_are_refused(db, sql, ids):
    with pytest.raises(apsw.SQLError, match=r"\bids?\b"):
        db.rows(sql, ids, None)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT waste_generate()", r"use waste_generate\(prompt \[, options"),
        ("SELECT waste_version(1)", "wrong number of arguments"),
        ("SELECT * FROM waste_stream", '"prompt" is missing'),
        ("SELECT waste_attach(NULL)", "the path must be text"),
        ("SELECT waste_plan('a' || char(0) || 'b')", "has no NUL"),
        ("SELECT waste_classify('x', NULL)", "labels must be JSON"),
        ("SELECT waste_classify('x', 'null')", "labels must not be null"),
        ("SELECT waste_classify('x', 'a, b')", "labels: invalid JSON"),
        ("""SELECT waste_score('x', '{"labels": ["a"]}')""", "set by the function itself"),
        ("""SELECT waste_generate('x', '{"batch": 0}')""", '"batch" must be an integer from 1'),
        ("""SELECT waste_tokenize('x', '{"markup": "yes"}')""", "true or false"),
        ("SELECT waste_generate('x', NULL, 'photo.png')", "image 1 must be a BLOB"),
        ("SELECT waste_logits('[]')", "empty"),
    ],
)
def test_misuse_is_explained(db, sql, message):
    with pytest.raises(apsw.SQLError, match=message):
        db.rows(sql)


def test_the_extended_code_tells_whose_fault_it_is(db):
    def status(prompt, **options):
        with pytest.raises(apsw.SQLError) as failure:
            db.generate(prompt, **options)
        return (failure.value.extendedresult >> 8) - 64

    assert status("hello", top_p=2) == 1  # WASTE_INVALID
    assert status("x" * 100_000) == 2  # WASTE_BAD_INPUT
    db.execute("UPDATE waste_tensors SET file = 9; UPDATE waste_models SET revision = 0")
    assert status("hello") == 4  # WASTE_DAMAGED


def test_numbers_and_blobs_are_used_as_text(db):
    for value, text in [(12, "12"), (1.5, "1.5"), ("é".encode(), "é"), (b"", "")]:
        assert db.generate(value, **SHORT) == db.generate(text, **SHORT)


def test_text_after_a_nul_is_kept(db):
    assert db.one("SELECT waste_detokenize(waste_tokenize(?))", "a\0b") == "a\0b"


def test_control_tokens_need_markup(db):
    assert len(db.tokenize("<|im_end|>")) > 1
    assert len(db.tokenize("<|im_end|>", markup=True)) == 1
    assert db.one("SELECT waste_tokenize('')") == "[]"
    assert db.one("SELECT waste_detokenize('[]')") == ""


def test_a_limit_that_the_caller_did_not_set_is_an_error(db, model):
    db.attach(model("llama"), context=40)
    with pytest.raises(apsw.SQLError, match="max_tokens"):
        db.generate("hello")
    assert db.one("SELECT max(finish) FROM waste_stream('hello')") == "length"
    with pytest.raises(apsw.SQLError, match=r"\d+ tokens.*40"):
        db.generate("x" * 100_000)
    assert db.generate("hello", max_tokens=2)


def test_a_stream_adds_up_to_the_reply(db):
    options = {"max_tokens": 40, "temperature": 1}
    rows = db.rows(
        "SELECT channel, text, finish, output_tokens FROM waste_stream('hello', ?)", options
    )
    assert "".join(text for _, text, _, _ in rows) == db.generate("hello", **options)
    assert {row[2:] for row in rows[:-1]} == {(None, None)}
    assert rows[-1] == ("text", "", "length", 40)


def test_a_stream_takes_its_prompt_from_a_join(db):
    rows = db.rows(
        """SELECT p.value, group_concat(s.text, '') FROM json_each('["a", "b"]') AS p,
           waste_stream(p.value, ?) AS s GROUP BY p.value""",
        SHORT,
    )
    assert rows == [(prompt, db.generate(prompt, **SHORT)) for prompt in "ab"]


def test_eval_is_the_softmax_of_the_logits(db):
    logits = db.logits(db.tokenize("hello world")).astype(float)
    rows = db.rows("SELECT * FROM waste_eval('hello world', ?)", {"raw": True})
    ranks, ids, texts, logprobs = map(list, zip(*rows, strict=True))
    assert ranks == list(range(1, 421))
    assert ids == np.argsort(-logits, kind="stable").tolist()
    assert logprobs == pytest.approx(logits[ids] - np.log(np.exp(logits).sum()), abs=1e-9)
    assert texts[ids.index(ord("a"))] == "a"


def test_perplexity_follows_from_the_logits(db):
    ids = db.tokenize("hello to the world")
    steps = [(db.logits(ids[:i]).astype(float), ids[i]) for i in range(1, len(ids))]
    loss = np.mean([np.log(np.exp(logits).sum()) - logits[token] for logits, token in steps])
    assert db.one("SELECT waste_perplexity('hello to the world')") == pytest.approx(math.exp(loss))


def test_classify_extract_and_score_are_forms_of_generate(db):
    assert db.one("SELECT waste_classify('hi', ?)", LABELS) == db.generate("hi", labels=LABELS)
    value = db.one("SELECT waste_extract('hi', ?)", SCHEMA)
    assert value == db.generate("hi", schema=SCHEMA)
    jsonschema.validate(json.loads(value), SCHEMA)
    nested = db.one("SELECT json_array(waste_extract('hi', ?1), waste_extract('hi', ?1))", SCHEMA)
    assert json.loads(nested) == [json.loads(value)] * 2
    batched = db.one(
        """SELECT iif(text = 'yes', probability, 1 - probability)
           FROM waste_map('SELECT 1, ''hi''', '{"labels": ["yes", "no"]}')"""
    )
    assert 0 < db.one("SELECT waste_score('hi')") == pytest.approx(batched)


def test_nothing_is_invented_when_tokens_run_out(db):
    with pytest.raises(apsw.SQLError, match="max_tokens"):
        db.one("SELECT waste_extract('hi', ?, ?)", SCHEMA, {"max_tokens": 1})


def test_answers_are_remembered_for_one_statement(db):
    before = tokens_made(db)
    db.generate("hello", **SHORT)
    once = tokens_made(db) - before
    rows = db.rows(
        """SELECT waste_generate(value, ?) AS reply FROM json_each('["hello", "hello"]')
           WHERE length(reply) >= 0 ORDER BY reply || ''""",
        SHORT,
    )
    assert rows == [(db.generate("hello", **SHORT),)] * 2
    assert tokens_made(db) - before == 3 * once


def test_options_may_change_from_row_to_row(db, model):
    db.attach(model("kimi-linear"))
    varied = [
        {"model": ["llama", "kimi-linear"][i % 2], "max_tokens": 1 + i % 21} for i in range(50)
    ]
    rows = db.rows("SELECT waste_generate(key, value) FROM json_each(?)", varied)
    assert rows == [(db.generate(str(i), **options),) for i, options in enumerate(varied)]


def test_a_model_detached_within_a_statement_stays_safe(db):
    sql = """SELECT iif(rank = 2, waste_detach('llama'), text) FROM waste_eval('hi') LIMIT 5"""
    assert len(db.rows(sql)) == 5
    assert db.rows("SELECT * FROM waste_stats") == []


def test_images_reach_the_model_from_every_call(connect, model):
    db = connect()
    db.attach(model("k3"))
    red, blue = png("red"), png("blue")

    def top(image):
        return db.one("SELECT logprob FROM waste_eval('see', NULL, ?) LIMIT 1", image)

    assert len({top(red), top(blue), top(None)}) == 3
    reply = db.one("SELECT waste_generate('see', ?, NULL, ?)", SHORT, red)
    assert (
        db.one("SELECT group_concat(text, '') FROM waste_stream('see', ?, ?)", SHORT, red) == reply
    )
    db.execute("CREATE TABLE photos(a, b)")
    db.executemany("INSERT INTO photos VALUES (?, ?)", [(red, None), (b"junk", None), (red, blue)])
    rows = db.rows(
        "SELECT text, error FROM waste_map('SELECT rowid, ''see'', a, b FROM photos', ?)", SHORT
    )
    assert rows[0] == (reply, None)
    assert "image" in rows[1][1]
    assert rows[2] == (db.one("SELECT waste_generate('see', ?, ?, ?)", SHORT, red, blue), None)
    both = "SELECT group_concat(text, '') FROM waste_stream('see', ?, ?, ?)"
    assert db.one(both, SHORT, red, blue) == rows[2][0]


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_utf16_databases_give_the_same_answers(db, connect, model, encoding):
    wide = connect()
    wide.execute(f"PRAGMA encoding = '{encoding}'")
    wide.attach(model("llama"), name="模型")
    wide.load_extension(str(EXTENSION))  # starts afresh, so the model opens from its tables
    text, options = "é 中文 😀", {"model": "模型", **SHORT}
    expected = db.generate(text, **SHORT)
    assert wide.generate(text, **options) == wide.generate(text.encode(), **options) == expected
    query = f"SELECT '{text}', '{text}'"
    assert wide.rows("SELECT key, text FROM waste_map(?, ?)", query, options) == [(text, expected)]
    wide.one("SELECT waste_enrich('é', ?, ?)", query, options)
    assert wide.rows("SELECT job, key, text FROM waste_results") == [("é", text, expected)]


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """A model with room for a prompt that takes many seconds."""
    folder = tmp_path_factory.mktemp("roomy")
    return write_variant(folder, "llama", max_position_embeddings=32768)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT waste_generate(soon(), ?)",
        "SELECT count(*) FROM waste_stream(soon(), ?)",
        "SELECT * FROM waste_map('SELECT 1, ' || quote(soon()), ?)",
        "SELECT waste_enrich('job', 'SELECT 1, ' || quote(soon()), ?)",
    ],
)
def test_an_interrupt_stops_a_call_and_the_next_one_works(connect, roomy, sql):
    db = connect()
    db.attach(roomy)
    expected = db.generate("hello", **SHORT)

    def long_prompt_interrupted_soon():
        threading.Timer(0.05, db.interrupt).start()
        return "x" * 32000

    db.create_scalar_function("soon", long_prompt_interrupted_soon)
    with pytest.raises(apsw.InterruptError):
        db.rows(sql, SHORT)
    assert db.get_autocommit()
    assert db.generate("hello", **SHORT) == expected


@pytest.mark.parametrize("table", ["waste_stats", "waste_sessions"])
def test_an_interrupt_during_the_first_use_of_a_table_is_named(connect, table):
    db = connect()
    db.set_authorizer(lambda *_: db.interrupt() or apsw.SQLITE_OK)
    with pytest.raises(apsw.Error, match="interrupted"):
        db.rows(f"SELECT * FROM {table}")


def test_a_progress_handler_stops_a_call(connect, roomy):
    db = connect()
    db.attach(roomy)
    statements = []
    db.trace_v2(apsw.SQLITE_TRACE_STMT, lambda event: statements.append(event["sql"]))
    db.set_progress_handler(lambda: "SELECT 1" in statements, 1)
    with pytest.raises(apsw.InterruptError, match=r"^interrupted$"):
        db.generate("x" * 32000, **SHORT)


def test_ctrl_c_stops_a_call_in_the_shell(roomy):
    command = ["sqlite3", "-init", os.devnull, ":memory:", f".load '{EXTENSION}'", ".output stderr"]
    sql = f"SELECT waste_attach('{roomy}'); SELECT waste_perplexity(hex(zeroblob(16000)));"
    with subprocess.Popen([*command, sql], stderr=subprocess.PIPE, text=True) as shell:
        assert shell.stderr.readline().strip() == roomy.name
        time.sleep(0.1)
        shell.send_signal(signal.SIGINT)
        assert "interrupted" in shell.stderr.read()


def test_threads_with_their_own_connections_get_the_answers_of_one(db, connect, model):
    def answers(connection):
        sql = """SELECT text, waste_generate(key, ?1) FROM waste_map(
                     'SELECT value, value FROM json_each(''[1, 2, 3, 4]'')', ?1)"""
        return connection.rows(sql, {"max_tokens": 8, "temperature": 1})

    connections = [connect() for _ in range(8)]
    for connection in connections:
        connection.attach(model("llama"))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answers, connections)) == [answers(db)] * 8
    stats = "SELECT memory_bytes, output_tokens FROM waste_stats"
    assert connections[0].rows(stats) == db.rows(stats)  # they share one model
