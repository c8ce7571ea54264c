"""The extension as a guest: what it exports, what it leaves behind, and who may call it."""

import os
import re
import subprocess
import sys

import apsw
import pytest

from support.sql import BUILD, EXTENSION, ROOT, SANITIZED, literal, shell

needs_plain_elf = pytest.mark.skipif(
    SANITIZED or sys.platform != "linux", reason="needs an ELF build without sanitizers"
)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@needs_plain_elf
def test_the_extension_exports_its_entry_points_and_needs_only_libc():
    library = f"{EXTENSION}.so"
    exported = output("nm", "-Dj", "--defined-only", library).split()
    assert exported == ["sqlite3_waste_init", "waste_visitor_init"]
    needed = re.findall(r"NEEDED.*\[(lib\w+)", output("readelf", "-d", library))
    assert set(needed) == {"libc", "libm"}


HOST = """
#include <stdio.h>
#include "waste.h"
#include "waste_sqlite.h"

int buffer_free, json_loadb;  // names that the library uses inside

static int print(void *unused, int count, char **values, char **names) {
    return puts(values[0]) < 0;
}

int main(int argc, char **argv) {
    waste_error error;
    waste_manifest *manifest = waste_manifest_read(argv[1], &error);
    puts(manifest->path);
#ifdef WITH_SQLITE
    sqlite3 *db;
    sqlite3_auto_extension((void (*)(void))sqlite3_waste_init);
    sqlite3_open(":memory:", &db);
    return sqlite3_exec(db, argv[2], print, NULL, NULL) || sqlite3_close(db);
#endif
}
"""


@needs_plain_elf
def test_the_static_library_links_with_and_without_sqlite(db, model, tmp_path):
    library, folder = BUILD / "libwaste.a", model("llama")
    names = output("nm", "-gj", "--defined-only", library).split()
    assert {name for name in names if not name.startswith("waste_")} == {"sqlite3_waste_init"}
    (tmp_path / "host.c").write_text(HOST)
    sql = f"""SELECT waste_attach({literal(folder)});
              SELECT hex(text) FROM waste_map('SELECT 1, ''hi''', '{{"max_tokens": 4}}')"""
    expected = [str(folder), *(value for (value,) in db.rows(sql))]
    for flags, lines in [([], 1), (["-DWITH_SQLITE", "-lsqlite3"], 3)]:
        command = ["cc", f"-I{ROOT}/engine", f"-I{ROOT}/ext", tmp_path / "host.c", library, *flags]
        # --coverage, in case the library was built with it
        output(*command, "--coverage", "-pthread", "-lm", "-o", tmp_path / "host")
        assert output(tmp_path / "host", folder, sql).splitlines() == expected[:lines]


def test_a_second_copy_of_sqlite_is_refused_rather_than_crashed(db):
    code = f"""
import ctypes, ctypes.util, apsw
db = apsw.Connection(":memory:")
db.enable_load_extension(True)
db.load_extension("{EXTENSION}")
other = ctypes.CDLL(ctypes.util.find_library("sqlite3"))
handle, message = ctypes.c_void_p(), ctypes.c_char_p()
other.sqlite3_open(b":memory:", ctypes.byref(handle))
other.sqlite3_enable_load_extension(handle, 1)
load = lambda: other.sqlite3_load_extension(handle, b"{EXTENSION}", None, ctypes.byref(message))
print(load(), message.value)
db.close()
print(load())"""
    refused, later = output(sys.executable, "-c", code).splitlines()
    assert "another copy of SQLite" in refused
    assert later == "0"


def test_vacuum_and_close_work_after_every_call(model, tmp_path):
    options, rows = literal({"max_tokens": 3}), "'SELECT value, value FROM generate_series(1, 9)'"
    calls = [
        f"SELECT waste_attach({literal(model('kimi-linear'))})",
        f"SELECT waste_generate('a', {options}), waste_score('a'), waste_perplexity('a b')",
        "SELECT waste_detokenize(waste_tokenize('a')), length(waste_logits('[1]'))",
        f"SELECT * FROM waste_stream('a', {options}) LIMIT 1",
        "SELECT * FROM waste_eval('a') LIMIT 1",
        f"SELECT * FROM waste_map({rows}, {options}) WHERE text NOT NULL LIMIT 1",
        f"SELECT waste_enrich('job', {rows}, {options})",
        "SELECT waste_plan('kimi-linear'), waste_config(), waste_save_hot_experts()",
        "SELECT * FROM waste_stats",
        "SELECT waste_detach('kimi-linear')",
    ]
    database = tmp_path / "test.db"
    reopen = f".open '{database}'\n.load '{EXTENSION}'\n"  # complains if it cannot close
    result = shell(
        f".output {os.devnull}\n" + "".join(f"{call};\nVACUUM;\n{reopen}" for call in calls),
        database,
    )
    assert (result.returncode, result.stderr) == (0, "")


# ---- A database file cannot call the extension. ----

CALL = """waste_config('{"threads": 7}')"""
# What a file might hold, with `f()` in place of the call, and a statement that would set it off.
STORED = {
    "view": ("CREATE VIEW v AS SELECT f()", "SELECT * FROM v"),
    "table in a view": ("CREATE VIEW v AS SELECT * FROM waste_stats", "SELECT * FROM v"),
    "trigger": (
        "CREATE TABLE t(a); CREATE TRIGGER r AFTER INSERT ON t BEGIN SELECT f(); END",
        "INSERT INTO t VALUES (1)",
    ),
    "default": ("CREATE TABLE t(a, b DEFAULT (f()))", "INSERT INTO t(a) VALUES (1)"),
    "check": ("CREATE TABLE t(a CHECK (f() NOT NULL))", "INSERT INTO t VALUES (1)"),
    "integrity check": (
        "CREATE TABLE t(a CHECK (f() NOT NULL)); INSERT INTO t VALUES (1)",
        "PRAGMA integrity_check",
    ),
    "generated column": (
        "CREATE TABLE t(a, b AS (f())); INSERT INTO t VALUES (1)",
        "SELECT b FROM t",
    ),
    "index": ("CREATE TABLE t(a); CREATE INDEX i ON t(a || f())", "INSERT INTO t VALUES (1)"),
    "partial index": (
        "CREATE TABLE t(a); CREATE INDEX i ON t(a) WHERE f() NOT NULL",
        "INSERT INTO t VALUES (1)",
    ),
}


def stored(path, schema, call=CALL):
    """Writes a file whose schema has the call, as only another program would let one."""
    db = apsw.Connection(str(path))
    db.create_scalar_function("f", lambda: 1, deterministic=True)
    db.execute(f"{schema}; PRAGMA writable_schema = ON")
    db.execute("UPDATE sqlite_schema SET sql = replace(sql, 'f()', ?)", (call,))
    db.close()
    return path


@pytest.mark.parametrize("schema_first", [False, True])
@pytest.mark.parametrize("kind", STORED)
def test_a_stored_schema_cannot_call_the_extension(db, tmp_path, kind, schema_first):
    schema, trigger = STORED[kind]
    path = stored(tmp_path / "theirs.db", schema)
    read = "SELECT count(*) FROM sqlite_schema;" if schema_first else ""
    refusal = "unsafe use of|non-deterministic functions prohibited"

    script = f".bail off\n.open '{path}'\n{read}\n.load '{EXTENSION}'\n{trigger};\n"
    result = shell(f"{script}.open\n.load '{EXTENSION}'\nSELECT waste_config() ->> 'threads' = 7;")
    assert re.search(refusal, result.stderr)
    assert result.stdout.splitlines()[-1] == "0"

    newest = apsw.Connection(str(path))
    newest.execute(read).fetchall()
    newest.enable_load_extension(True)
    newest.load_extension(str(EXTENSION))
    with pytest.raises(apsw.Error, match=refusal):
        newest.execute(trigger).fetchall()
    newest.close()
    assert db.one("SELECT waste_config() ->> 'threads'") != 7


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
def test_a_call_in_a_check_is_found_however_it_is_spelt(tmp_path, call):
    path = stored(tmp_path / "theirs.db", STORED["check"][0], call)
    result = shell(f"ATTACH '{path}' AS other; INSERT INTO other.t VALUES (1);")
    assert "unsafe use of waste_version() in the definition of other.t" in result.stderr


def test_a_virtual_table_cannot_name_a_function():
    result = shell(""".bail off
        CREATE VIRTUAL TABLE t USING fts4(a, compress = 'waste_config', uncompress = trim);
        INSERT INTO t VALUES ('{"threads": 7}');
        DROP TABLE t;
        SELECT waste_config() ->> 'threads' = 7;""")
    assert result.stderr != ""
    assert result.stdout == "0\n"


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
