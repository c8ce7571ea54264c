"""What could differ between platforms. All of it goes through the shell, which can be emulated."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from support.goldens import relative_error
from support.pictures import picture, saved
from support.sql import EXTENSION, literal, shell


def answers(folder, script, **options):
    """The lines that a script prints, with the model attached."""
    run = shell(f"SELECT waste_attach({literal(folder)}, {literal(options)}); {script}")
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout.splitlines()[1:]


def floats(digits):
    return np.frombuffer(bytes.fromhex(digits), "<f4")


def test_long_paths_in_any_script(model, tmp_path):
    deep = tmp_path.joinpath("modèles 模型 🙂", *["a" * 100] * 3)
    shutil.copytree(model("k3.waste"), deep)
    script = "SELECT hex(waste_logits('[5, 77, 301]'));"
    assert answers(deep / ".." / deep.name, script) == answers(model("k3.waste"), script)
    [stored] = answers(deep, "SELECT path FROM waste_models;")
    assert stored.replace("\\", "/").endswith(str(deep.relative_to(tmp_path)))


def test_errors_name_the_path_and_the_numbers(model, tmp_path):
    missing = shell(f"SELECT waste_attach({literal(tmp_path / 'ничего')});")
    assert "ничего': no such folder" in missing.stderr
    folder = model("llama")
    long = shell(
        f"SELECT waste_attach({literal(folder)}, '{{\"context\": 64}}');"
        f"SELECT waste_logits({literal([1] * 70)});"
    )
    assert re.search(r"70 tokens.* 64", long.stderr)


@pytest.mark.parametrize("name", ["k3", "kimi-linear.waste"])
def test_threads_and_reading_change_no_bit(model, name):
    script = f"SELECT hex(waste_logits({literal(list(range(40)))}));"
    one = answers(model(name), script, threads=1, direct_io=False, step_tokens=1)
    assert one == answers(model(name), script, threads=3)


def test_a_batch_gives_what_each_row_does_alone(model):
    options = literal({"max_tokens": 6, "temperature": 1, "seed": 7})
    rows = "SELECT key, value FROM json_each(" + literal([f"Row {i}?" for i in range(7)]) + ")"
    batch = f"SELECT hex(text) FROM waste_map({literal(rows)}, {options});"
    alone = f"SELECT hex(waste_generate(value, {options})) FROM ({rows});"
    replies = answers(model("k3.waste"), batch)
    assert replies == answers(model("k3.waste"), alone)
    assert len(set(replies)) == 7


@pytest.mark.parametrize("name", ["llama", "k3"])
def test_text_beyond_ascii_survives(model, name):
    text = "naïve 你好, мир 🙂 123"
    script = f"SELECT waste_detokenize(waste_tokenize({literal(text)}));"
    assert answers(model(name), script) == [text]


def test_schemas_and_images(model):
    schema = literal({"enum": ["été", "冬"]})
    image = literal(saved(picture(40, 30)))
    [reply] = answers(model("k3"), f"SELECT waste_extract('When?', {schema}, NULL, {image});")
    assert json.loads(reply) in ("été", "冬")


def test_settings_outlive_the_last_connection():
    run = shell(
        f"SELECT waste_config('{{\"threads\": 5}}') IS NULL;\n.open :memory:\n"
        f".load '{EXTENSION}'\nSELECT waste_config() ->> 'threads';"
    )
    assert (run.stderr, run.stdout.split()) == ("", ["0", "5"])


def test_conversion(model, tmp_path):
    source, target = literal(model("olmoe")), literal(tmp_path / "模型.waste")
    run = shell(
        f"SELECT waste_convert({source}, {target}, {literal({'experts': 'TCQ4'})}) ->> 'experts';"
        f"SELECT count(problem), max(weight_error) < 0.1 FROM waste_verify({target}, {source});"
    )
    assert (run.stderr, run.stdout.split()) == ("", ["TCQ4", "0|1"])
    script = "SELECT hex(waste_logits('[5, 77, 301]'));"
    [fast], [exact] = (
        answers(tmp_path / "模型.waste", script, precision=mode) for mode in ("fast", "exact")
    )
    assert relative_error(floats(fast), floats(exact)) < 0.1


@pytest.mark.skipif(not EXTENSION.with_suffix(".dll").exists(), reason="not a build for Windows")
def test_the_dll_needs_only_the_systems():
    listing = subprocess.check_output(["objdump", "-p", EXTENSION.with_suffix(".dll")], text=True)
    assert set(re.findall(r"DLL Name: (\S+)", listing)) <= {"KERNEL32.dll", "msvcrt.dll"}
    exported = re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.MULTILINE)
    assert set(exported) == {"sqlite3_waste_init", "waste_visitor_init"}
