"""`make install`, and the examples in C and JavaScript against what it installs."""

import os
import shlex
import shutil
import subprocess

import pytest

from support.packaging import EXAMPLES, run
from support.sql import BUILD, ROOT


def make(*arguments):
    run("make", f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments, cwd=ROOT)


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "with a space"
    make("install", f"PREFIX={folder}")
    return folder


def pkg_config(prefix, *arguments):
    return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_PATH=prefix / "lib/pkgconfig"))


def test_a_staged_install_names_its_prefix_and_uninstalls_cleanly(tmp_path, db):
    places = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/waste"]
    make("install", *places)
    staged = tmp_path / "a stage/opt/waste"
    [extension] = (path.name for path in staged.glob("lib/waste0.*"))
    assert files_under(staged) == [
        "bin/waste",
        "include/waste.h",
        "include/waste_sqlite.h",
        "lib/libwaste.a",
        "lib/pkgconfig/waste.pc",
        f"lib/{extension}",
    ]
    assert pkg_config(staged, "--variable=extension", "waste") == [f"/opt/waste/lib/{extension}"]
    assert pkg_config(staged, "--modversion", "waste") == [db.one("SELECT waste_version()")]

    (staged / "lib/libother.a").touch()
    make("uninstall", *places)
    assert files_under(tmp_path) == ["a stage/opt/waste/lib/libother.a"]


def test_the_installed_command_runs(prefix, model, reply):
    assert run(prefix / "bin/waste", "run", model("llama"), "hello", "-n", "16") == reply + "\n"


@pytest.mark.parametrize(("name", "packages"), [("static", ["sqlite3"]), ("engine", [])])
def test_c(name, packages, prefix, model, reply, tmp_path):
    flags = pkg_config(prefix, "--cflags", "--libs", "waste", *packages)
    flags += shlex.split(os.environ.get("LDFLAGS", ""))
    program = tmp_path / name
    run(
        "cc",
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
        EXAMPLES / f"{name}.c",
        *flags,
        "-o",
        program,
    )
    assert run(program, model("llama"), "hello").removeprefix("llama\n") == reply + "\n"

    failed = subprocess.run([program, tmp_path / "absent", "hello"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "absent" in failed.stderr


def test_node(prefix, model, reply):
    version = run("node", "--version").strip("v\n") if shutil.which("node") else "0"
    if [int(part) for part in version.split(".")[:2]] < [22, 13]:
        pytest.skip("node:sqlite needs Node 22.13 or later on the PATH")
    extension = " ".join(pkg_config(prefix, "--variable=extension", "waste"))
    assert run("node", EXAMPLES / "example.mjs", extension, model("llama"), "hello") == reply + "\n"
