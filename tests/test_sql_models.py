"""Attaching models, and the tables that they are opened from."""

import contextlib
import json
import os
import random
import shutil

import apsw
import numpy as np
import pytest

from support.checkpoint import as_hub_cache
from support.models import write_variant

IDS = [5, 6, 7]
READ_ONLY = {"flags": apsw.SQLITE_OPEN_READONLY}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.db"


def defaults(db):
    return db.rows("SELECT name FROM waste_models WHERE is_default")


def test_loading_and_failed_calls_write_nothing(connect, path):
    db = connect(path)
    assert db.one("SELECT waste_version()").count(".") == 2
    assert db.rows("SELECT * FROM waste_stats") == []
    with pytest.raises(apsw.SQLError, match="nowhere"):
        db.attach("/nowhere")
    with pytest.raises(apsw.SQLError, match='no model is attached under the name "x"'):
        db.one("SELECT waste_detach('x')")
    assert db.get_autocommit()
    assert db.rows("SELECT * FROM sqlite_schema") == []


def test_names_and_the_default(db, model, tmp_path):
    assert db.attach(model("llama")) == "llama"
    assert db.attach(model("kimi-linear.waste")) == "kimi-linear"
    assert db.attach(as_hub_cache(model("llama"), tmp_path / "models--me--small")) == "small"
    assert db.attach(f"{model('llama')}/", name="it's") == "it's"
    assert defaults(db) == [("llama",)]
    db.attach(model("kimi-linear.waste"), default=True)
    db.attach(model("kimi-linear.waste"))
    assert defaults(db) == [("kimi-linear",)]
    assert np.array_equal(db.logits(IDS), db.logits(IDS, model="kimi-linear"))
    assert not np.array_equal(db.logits(IDS), db.logits(IDS, model="it's"))
    assert db.one("SELECT waste_detach('kimi-linear')") == "kimi-linear"
    assert defaults(db) == [("llama",)]
    for table in ("files", "tensors", "banks", "hot_experts"):
        assert db.one(f"SELECT count(*) FROM waste_{table} WHERE model = 'kimi-linear'") == 0


@pytest.mark.parametrize("name", ["llama", "kimi-linear.waste", "k3"])
def test_a_read_only_connection_opens_the_model_from_its_tables(connect, path, model, name):
    db = connect(path)
    db.attach(model(name))
    expected = db.generate("hello", max_tokens=4)
    db.close()
    before = path.read_bytes()
    reader = connect(path, **READ_ONLY)
    assert reader.generate("hello", max_tokens=4) == expected
    assert (
        reader.one("SELECT text FROM waste_map('SELECT 1, ''hello''', ?)", {"max_tokens": 4})
        == expected
    )
    with pytest.raises(apsw.ReadOnlyError, match="readonly"):
        reader.attach(model(name))
    assert reader.get_autocommit()
    assert path.read_bytes() == before


def test_other_connections_notice_attach_and_detach(connect, path, model, tmp_path):
    first, second = connect(path), connect(path)
    first.attach(model("llama"), name="m")
    before = second.logits(IDS)
    first.attach(write_variant(tmp_path / "other", "llama", seed=1), name="m")
    assert np.array_equal(second.logits(IDS), first.logits(IDS))
    assert not np.array_equal(second.logits(IDS), before)
    first.one("SELECT waste_detach('m')")
    assert second.rows("SELECT * FROM waste_stats") == []
    with pytest.raises(apsw.SQLError, match="no model is attached"):
        second.logits(IDS)


def test_attach_and_detach_obey_a_rollback(db, model):
    db.execute("BEGIN")
    db.attach(model("llama"), name="m")
    before = db.logits(IDS)
    db.execute("ROLLBACK")
    with pytest.raises(apsw.SQLError, match="no model is attached"):
        db.logits(IDS)
    db.attach(model("llama"), name="m")
    db.execute("BEGIN")
    db.attach(model("kimi-linear"), name="m")
    assert not np.array_equal(db.logits(IDS), before)
    db.one("SELECT waste_detach('m')")
    db.execute("ROLLBACK")
    assert np.array_equal(db.logits(IDS), before)


def test_attaching_again_keeps_the_weights_loaded(db, model):
    db.attach(model("llama"), context=77)
    db.logits(IDS)
    db.attach(model("llama"), context=77)
    assert db.one("SELECT prompt_tokens FROM waste_stats") == len(IDS)


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_failed_attach_leaves_the_old_manifest(db, model, in_transaction):
    db.attach(model("llama"), name="m")
    before = db.rows("SELECT * FROM waste_models, waste_tensors")
    db.execute("""CREATE TRIGGER fault BEFORE INSERT ON waste_tensors WHEN new.id = 9
                  BEGIN SELECT raise(FAIL, 'no room'); END""")
    if in_transaction:
        db.execute("BEGIN")
    with pytest.raises(apsw.ConstraintError, match="no room"):
        db.attach(model("kimi-linear"), name="m")
    assert db.in_transaction == in_transaction
    assert db.rows("SELECT * FROM waste_models, waste_tensors") == before


def test_an_attach_interrupted_at_any_statement_is_all_or_nothing(connect, model):
    def attach_interrupted_at(count):
        db, seen = connect(), []

        def trace(_event):
            seen.append(None)
            if len(seen) == count:
                db.interrupt()

        db.trace_v2(apsw.SQLITE_TRACE_STMT | apsw.SQLITE_TRACE_PROFILE, trace)
        with contextlib.suppress(apsw.InterruptError):
            db.attach(model("llama"))
        db.trace_v2(0)
        assert db.get_autocommit()
        return db.rows("SELECT * FROM sqlite_schema") and db.one(
            "SELECT count(*) FROM waste_tensors"
        )

    whole = attach_interrupted_at(0)
    outcomes = {attach_interrupted_at(count) or 0 for count in range(3, 140)}
    assert outcomes == {0, whole}


def test_attach_refuses_to_run_under_a_writer(db, model):
    db.execute("CREATE TABLE log(name)")
    with pytest.raises(apsw.SQLError, match="plain SELECT"):
        db.rows("INSERT INTO log SELECT waste_attach(?)", model("llama"))


def test_attach_keeps_last_insert_rowid(db, model):
    db.execute("CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (42)")
    db.attach(model("llama"))
    assert db.last_insert_rowid() == 42


def test_process_settings_are_applied_but_never_stored(db, model):
    db.attach(model("llama"), budget="1G", threads=1, context=64)
    settings = json.loads(db.one("SELECT waste_config()"))
    assert (settings["budget"], settings["threads"]) == (2**30, 1)
    assert json.loads(db.one("SELECT options FROM waste_models")) == {"context": 64}
    with pytest.raises(apsw.SQLError, match="precision"):
        db.attach(model("llama"), budget="2G", precision="sloppy")
    assert json.loads(db.one("SELECT waste_config()")) == settings


def test_plan_takes_a_path_or_a_name_with_its_options(db, model):
    def plan(target, **options):
        return json.loads(db.one("SELECT waste_plan(?, ?)", target, {"budget": "1G", **options}))

    folder = model("kimi-linear.waste")
    assert 0 < plan(folder)["floor_bytes"] < plan(folder)["budget_bytes"] == 2**30
    assert db.rows("SELECT * FROM sqlite_schema") == []
    db.attach(folder, name="m", context=16)
    assert plan("m") == plan(folder, context=16) != plan(folder)
    assert plan("m", context=200) == plan(folder, context=200)


@pytest.mark.parametrize("change", ["moved", "touched", "cut"])
def test_files_that_changed_since_the_attach_are_an_error(connect, path, model_copy, change):
    folder = model_copy("llama")
    db = connect(path)
    db.attach(folder)
    db.close()
    weights = folder / "model.safetensors"
    if change == "moved":
        shutil.move(folder, folder.with_name("elsewhere"))
    elif change == "touched":
        os.utime(weights, (1, 1))
    else:
        os.truncate(weights, weights.stat().st_size - 1)
    with pytest.raises(apsw.SQLError, match="llama"):
        connect(path).logits(IDS)


def table_names(db):
    return {name for (name,) in db.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")}


def copy_of(db, connect):
    copy = connect()
    copy.deserialize("main", db.serialize("main"))
    return copy


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("UPDATE waste_tensors SET file = 99 WHERE id = 3", "row 3 has an impossible file"),
        ("UPDATE waste_tensors SET shape = '[1,2,3,4,5,6]'", "impossible shape"),
        ("UPDATE waste_tensors SET format = 'much too long a name'", "impossible format"),
        ("UPDATE waste_banks SET stride = 'wide'", "impossible stride"),
        ("DELETE FROM waste_files WHERE id = 0", "waste_files: row 0 is missing"),
        ("UPDATE waste_models SET config = '{'", "invalid JSON"),
        ("UPDATE waste_models SET options = '{\"bogus\": 1}'", "bogus"),
        ("DROP TABLE waste_banks", "waste_banks"),
        ("UPDATE waste_schema SET version = 999", "newer waste.*999"),
    ],
)
def test_edited_tables_give_errors_that_name_the_cause(db, connect, model, edit, message):
    db.attach(model("kimi-linear.waste"))
    db.execute(edit)
    with pytest.raises(apsw.SQLError, match=message):
        copy_of(db, connect).logits(IDS)


@pytest.mark.parametrize("name", ["kimi-linear.waste", "k3"])
def test_no_edit_of_the_tables_crashes(db, connect, model, name):
    db.attach(model(name))
    columns = db.rows("""
        SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
        WHERE t.name IN ('waste_files', 'waste_tensors', 'waste_banks') AND c.name <> 'model'""")
    numbers = [0, 1, -1, 3, 4097, 2**31 - 1, 2**31, 2**62, 2**63 - 1, 0.5]
    texts = ["", "F32", "Q4G", "U8", "[]", "[0]", "[4294967296,4294967296]", "..", b"\xff"]
    rng, failures = random.Random(0), 0
    for _ in range(150):
        edited = copy_of(db, connect)
        table, column = rng.choice(columns)
        row = rng.randrange(1 + db.one(f"SELECT ifnull(max(id), 0) FROM {table}"))
        value = rng.choice(numbers + texts)
        edited.rows(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE id = ?", value, row)
        try:
            assert len(edited.logits(IDS)) == 420
        except apsw.SQLError:
            failures += 1
        edited.close()
    assert failures > 50


def test_newer_tables_are_never_written(db, model):
    db.attach(model("llama"))
    db.execute("UPDATE waste_schema SET version = version + 1")
    with pytest.raises(apsw.SQLError, match="upgrade the extension"):
        db.one("SELECT waste_detach('llama')")
    assert db.one("SELECT count(*) FROM waste_models") == 1


def test_older_tables_are_read_as_they_are_and_migrated_by_a_write(db, connect, model):
    db.attach(model("llama"))
    latest, tables = db.one("SELECT version FROM waste_schema"), table_names(db)
    old = copy_of(db, connect)
    first = {"schema", "models", "files", "tensors", "banks", "hot_experts"}
    for table in tables - {f"waste_{name}" for name in first}:
        old.execute(f"DROP TABLE {table}")
    old.execute("UPDATE waste_schema SET version = 1")
    assert np.array_equal(old.logits(IDS), db.logits(IDS))
    assert old.one("SELECT version FROM waste_schema") == 1
    old.one("SELECT waste_enrich('job', 'SELECT 1, ''hi''', ?)", {"max_tokens": 1})
    assert old.one("SELECT version FROM waste_schema") == latest
    assert table_names(old) == tables


def test_tables_go_to_a_database_attached_as_waste(connect, path, model, tmp_path):
    connect(path).execute("CREATE TABLE t(body); INSERT INTO t VALUES ('hello')")
    db = connect(path)
    db.rows("ATTACH ? AS waste", tmp_path / "ours.db")
    db.attach(model("llama"))
    db.one("SELECT waste_enrich('job', 'SELECT rowid, body FROM t', ?)", {"max_tokens": 2})
    assert db.one("SELECT text FROM waste.waste_results") == db.generate("hello", max_tokens=2)
    assert db.rows("SELECT name FROM main.sqlite_schema") == [("t",)]
    db.execute("DETACH waste")
    with pytest.raises(apsw.SQLError, match="no model is attached"):
        db.logits(IDS)


def test_hot_experts_warm_the_next_open(connect, path, model_copy):
    def misses_after_opening():
        db = connect(path)
        db.logits(IDS)
        return db, db.one("SELECT expert_misses FROM waste_stats")

    first = connect(path)
    first.attach(model_copy("kimi-linear.waste"), lookahead=False)
    first.close()
    db, cold = misses_after_opening()
    assert db.rows("SELECT * FROM waste_hot_experts") == []
    saved = db.one("SELECT waste_save_hot_experts('kimi-linear')")
    assert saved == db.one("SELECT count(*) FROM waste_hot_experts") > 0
    db.execute("INSERT INTO waste_hot_experts VALUES ('kimi-linear', 99, -5, 1e30)")
    db.close()
    assert misses_after_opening()[1] < cold


def test_stats_count_tokens_and_time(db, model_copy):
    db.attach(model_copy("kimi-linear.waste"))
    assert db.rows("SELECT * FROM waste_stats") == []
    [(prompt, output)] = db.rows(
        "SELECT prompt_tokens, output_tokens FROM waste_stream('hello', ?) WHERE finish NOT NULL",
        {"max_tokens": 3},
    )
    stats = db.stats()
    assert stats["model"] == "kimi-linear"
    assert (stats["prompt_tokens"], stats["output_tokens"]) == (prompt, output)
    assert min(stats[key] for key in ("memory_bytes", "expert_misses", "bytes_read")) > 0
    assert 0 < stats["expert_seconds"] < stats["busy_seconds"]
