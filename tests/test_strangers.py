"""A database file cannot call the extension, by any name that it registers."""

import re
from contextlib import closing

import apsw
import pytest

from support.sql import EXTENSION, Database, literal, shell

REFUSAL = "unsafe use of|non-deterministic functions prohibited"
ADD = "INSERT INTO t(a) VALUES (1)"
ON_INSERT = "CREATE TABLE t(a); CREATE TRIGGER r AFTER INSERT ON t BEGIN {}; END"
ON_OURS = "CREATE TRIGGER r BEFORE DELETE ON waste_schema BEGIN {}; END"
SHADOW = "DROP TABLE waste_schema; CREATE VIEW waste_schema(version) AS {}"
CREATE_SESSION = "INSERT INTO waste_sessions(name) VALUES ('s')"
# SQLite never stores this word, and must not believe it when it finds it in a file.
AS_TEMP = (
    "; UPDATE sqlite_schema SET sql = 'CREATE TEMP' || substr(sql, 7) WHERE name IN ('v', 'r')"
)

# What a file might hold, with `f()` in place of a call, and a statement that would set it off.
CALLS = {
    "view": ("CREATE VIEW v AS SELECT f()", "SELECT * FROM v"),
    "view of a view": (
        "CREATE VIEW v AS SELECT f(); CREATE VIEW w AS WITH c AS (SELECT * FROM v) SELECT * FROM c",
        "SELECT * FROM w",
    ),
    "view that claims to be TEMP": (
        "CREATE VIEW v AS SELECT 1 FROM (SELECT 1) JOIN (SELECT 1) ON f()" + AS_TEMP,
        "SELECT * FROM v",
    ),
    "view in place of our table": (SHADOW.format("SELECT f()"), CREATE_SESSION),
    "trigger": (ON_INSERT.format("SELECT f()"), ADD),
    "trigger on our table": (ON_OURS.format("SELECT f()"), CREATE_SESSION),
    "trigger on a view": (
        "CREATE VIEW t(a) AS SELECT 1; "
        "CREATE TRIGGER r INSTEAD OF INSERT ON t WHEN f() BEGIN SELECT 1; END",
        ADD,
    ),
    "default": ("CREATE TABLE t(a, b DEFAULT (f()))", ADD),
    "check": ("CREATE TABLE t(a CHECK (f() NOT NULL))", ADD),
    "check on our table": (
        "ALTER TABLE waste_session_settings ADD b CHECK (f() NOT NULL)",
        CREATE_SESSION,
    ),
    "integrity check": (f"CREATE TABLE t(a CHECK (f() NOT NULL)); {ADD}", "PRAGMA integrity_check"),
    "generated column": (f"CREATE TABLE t(a, b AS (f())); {ADD}", "SELECT b FROM t"),
    "index": ("CREATE TABLE t(a); CREATE INDEX i ON t(a || f())", ADD),
    "partial index": ("CREATE TABLE t(a); CREATE INDEX i ON t(a) WHERE f() NOT NULL", ADD),
}
# Likewise, with `ours` in place of a virtual table.
READS = {
    "view": ("CREATE VIEW v AS SELECT * FROM ours", "SELECT * FROM v"),
    "view that claims to be TEMP": (
        "CREATE VIEW v AS SELECT * FROM ours" + AS_TEMP,
        "SELECT * FROM v",
    ),
    "view in place of our table": (SHADOW.format("SELECT 1 FROM ours"), CREATE_SESSION),
    "trigger": (ON_INSERT.format("SELECT * FROM ours"), ADD),
    "trigger that writes": (ON_INSERT.format("DELETE FROM ours"), ADD),
    "trigger that claims to be TEMP": (ON_INSERT.format("SELECT * FROM ours") + AS_TEMP, ADD),
    "trigger on our table": (ON_OURS.format("SELECT * FROM ours"), CREATE_SESSION),
}


def registered(kind):
    with closing(Database()) as db:
        sql = f"SELECT DISTINCT name FROM pragma_{kind}_list WHERE name GLOB 'waste*'"
        return [name for (name,) in db.rows(sql)]


@pytest.fixture(scope="module")
def our_tables():
    with closing(Database()) as db:
        db.execute("PRAGMA page_size = 512; INSERT INTO waste_sessions(name) VALUES ('first')")
        return db.serialize("main")


@pytest.fixture
def stored(our_tables, tmp_path):
    """Writes a file whose schema has the text, as only another program would let one."""

    def write(schema, stand_in, text):
        with closing(apsw.Connection("")) as db:
            db.deserialize("main", our_tables)
            db.create_scalar_function("f", lambda: 1, deterministic=True)
            db.execute(f"PRAGMA writable_schema = ON; {schema}")
            edit = "UPDATE sqlite_schema SET sql = replace(sql, ?, ?)"
            db.execute(edit, (stand_in, text))
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
            path.write_bytes(db.serialize("main"))
        return path

    return write


def check_refused(paths, statement, refusal=REFUSAL):
    """On the system's SQLite and on APSW's, with the schema read before or after we are loaded."""
    for read in ["", "SELECT 1 FROM sqlite_schema WHERE 0;"]:
        steps = [f".open '{path}'\n{read}\n.load '{EXTENSION}'\n{statement};\n" for path in paths]
        errors = shell(".bail off\n" + "".join(steps)).stderr
        assert len(re.findall(f"^.*error near.*(?:{refusal})", errors, re.M)) == len(paths), errors
        for path in paths:
            with closing(apsw.Connection(str(path))) as newest:
                newest.execute(read).fetchall()
                newest.enable_load_extension(True)
                newest.load_extension(str(EXTENSION))
                with pytest.raises(apsw.Error, match=refusal):
                    newest.execute(statement).fetchall()


def test_the_lists_are_those_of_the_registry():
    assert {"waste_attach", "waste_chat", "waste_convert"} <= set(registered("function"))
    assert {"waste_map", "waste_sessions", "waste_verify"} <= set(registered("module"))


@pytest.mark.parametrize("kind", CALLS)
def test_a_stored_schema_cannot_call_any_function(stored, kind):
    schema, statement = CALLS[kind]
    paths = [stored(schema, "f()", f"{name}('a')") for name in registered("function")]
    check_refused(paths, statement)


@pytest.mark.parametrize("kind", READS)
def test_a_stored_schema_cannot_use_any_virtual_table(stored, kind):
    schema, statement = READS[kind]
    paths = [stored(schema, " ours", f" {name}") for name in registered("module")]
    check_refused(paths, statement, f"{REFUSAL}|may not be modified")


def test_a_stored_virtual_table_cannot_be_one_of_ours(stored):
    schema = "CREATE VIRTUAL TABLE t USING fts5(a)"
    paths = [stored(schema, "fts5(a)", name) for name in registered("module")]
    check_refused(paths, "SELECT * FROM t", "no such module|unsafe use of")


@pytest.mark.parametrize("module", ["fts4", "fts5"])
def test_a_search_index_cannot_take_its_content_from_ours(stored, module):
    schema = f"CREATE VIRTUAL TABLE t USING {module}(name, content=ours)"
    paths = [stored(schema, "=ours", f"={name}") for name in registered("module")]
    for path in paths:  # few of ours have the column, so ask the guard itself as well
        assert "unsafe use of" in shell("SELECT waste_version();", path).stderr
    sessions = stored(schema, "=ours", "=waste_sessions")
    check_refused([sessions], "SELECT * FROM t", f"{REFUSAL}|SQL logic error")  # FTS drops the text


def test_a_search_index_cannot_name_a_function():
    result = shell(""".bail off
        CREATE VIRTUAL TABLE t USING fts4(a, compress = 'waste_config', uncompress = trim);
        INSERT INTO t VALUES ('{"threads": 7}');
        DROP TABLE t;
        SELECT waste_config() ->> 'threads' = 7;""")
    assert result.stderr != ""
    assert result.stdout == "0\n"


@pytest.mark.parametrize("kind", CALLS)
def test_a_refused_call_writes_no_file(stored, model, tmp_path, kind):
    schema, statement = CALLS[kind]
    call = f"waste_convert({literal(model('llama'))}, {literal(tmp_path / 'written')})"
    check_refused([stored(schema, "f()", call)], statement)
    assert not list(tmp_path.glob("written*"))


@pytest.mark.parametrize(
    "call",
    [
        "WASTE_Version ()",
        '"waste_version"/* - */()',
        "[waste_version]-- ' \n()",
        "`waste_version`()",
        "'--' || waste_version()",
        "'it''s' || \ufeffwaste_version()",
    ],
)
def test_a_call_in_a_check_is_found_however_it_is_spelt(stored, call):
    path = stored(CALLS["check"][0], "f()", call)
    result = shell(f"ATTACH '{path}' AS other; INSERT INTO other.t VALUES (1);")
    assert "unsafe use of waste_version() in the definition of other.t" in result.stderr


def test_mentions_that_are_not_calls_are_harmless(db):
    db.execute("""
        CREATE TABLE waste_plan(id PRIMARY KEY, waste_score REAL, -- from waste_score(body)
                                note DEFAULT 'waste_version()' CHECK (waste_score > 0));
        CREATE TABLE bins(plan REFERENCES waste_plan(id));
        CREATE INDEX i ON waste_plan(waste_score);
        CREATE VIEW unused AS SELECT waste_version()""")
    assert db.one("SELECT waste_version()")


def test_temp_views_and_triggers_can_call_it(db, model):
    db.attach(model("llama"))
    db.execute("""
        CREATE TABLE t(body, label);
        CREATE TEMP VIEW best AS SELECT text FROM waste_eval('hi') LIMIT 1;
        CREATE TEMP TRIGGER label AFTER INSERT ON t BEGIN
            UPDATE t SET label = waste_classify(new.body, '["a", "b"]') WHERE rowid = new.rowid;
        END;
        INSERT INTO t(body) VALUES ('hi')""")
    assert db.one("SELECT label FROM t") in ("a", "b")
    assert db.one("SELECT count(*) FROM best") == 1
