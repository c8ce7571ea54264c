"""The extension as a guest: what it exports and what it leaves behind."""

import os
import re
import subprocess
import sys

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
        f"SELECT waste_chat('s', 'a', {options}), count(*) FROM waste_sessions",
        f"SELECT waste_convert({literal(model('smallest'))}, {literal(tmp_path / 'made')})",
        f"SELECT * FROM waste_verify({literal(tmp_path / 'made')})",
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
