"""Input past a limit of docs/limits.md is refused at little cost, and input of real size is not."""

import json
import re
import subprocess
import sys

import apsw
import pytest
from PIL import Image

from support.pictures import saved
from support.sql import EXTENSION, SANITIZED, literal

MIB = 2**20


def repeated(text, count):
    """SQL for a text too long to put in a script."""
    return f"replace(hex(zeroblob({count // 2})), '0', {literal(text)})"


def extract(schema):
    return f"waste_extract('a', {literal(schema)})"


def nested(depth):
    schema = {"type": "null"}
    for _ in range(depth):
        schema = {"type": "array", "items": schema, "minItems": 1, "maxItems": 1}
    return schema


def record(count):
    return {"type": "object", "properties": {f"p{i}": {"type": "null"} for i in range(count)}}


def doubling(count):
    """A few lines that stand for 2**count alternatives."""
    return {
        "allOf": [
            {"anyOf": [{"required": [f"a{i}"]}, {"required": [f"b{i}"]}]} for i in range(count)
        ]
    }


def claiming(width, height):
    """A TGA file that is only its header."""
    size = width.to_bytes(2, "little") + height.to_bytes(2, "little")
    return literal(b"\0\0\2" + bytes(9) + size + b"\x18\0")


def option(name, value):
    return f"waste_generate('a', '{{\"{name}\": ' || {value} || '}}')"


def quoted(text, count):
    return f"'\"' || {repeated(text, count)} || '\"'"


def listed(item, count):
    return f"'[' || {repeated(item + ',', count)} || '{item}]'"


EXCESSES = {
    "prompt bytes": ("waste_generate(zeroblob(100000000))", "too long: 100000000 bytes"),
    "prompt tokens": (f"waste_generate({repeated('z', 40000)})", "for a context of 32768"),
    "prompt ids": (f"waste_logits({listed('1', 40000)})", "for a context of 32768"),
    "system prompt": (option("system", quoted("z ", 4 * MIB)), r"too long: \d+ bytes"),
    "option bytes": ("waste_generate('a', zeroblob(65 << 20))", "may have 64 MiB"),
    "option values": (option("messages", listed("{}", 4000000)), "and 2000000 values"),
    "option depth": (option("schema", repeated("[", 100000)), "nested more than 256 deep"),
    "ids": (f"waste_detokenize({listed('1', 4000000)})", "and 2000000 values"),
    "labels": (option("labels", listed('"a"', 10000)), "1 to 10000 strings"),
    "label length": (option("labels", f"'[' || {quoted('z ', 4 * MIB)} || ']'"), "too long"),
    "schema depth": (extract(nested(33)), "at most 32 deep"),
    "schema properties": (extract(record(1001)), "1000"),
    "schema work": (extract(doubling(15)), "too large|more than"),
    "pattern states": (extract({"pattern": "a.{30}$"}), "too large"),
    "pattern work": (extract({"pattern": "(a{0,2000}){0}" * 50000}), "too large"),
    "image pixels": (f"waste_generate('a', NULL, {claiming(12000, 12000)})", "12000 by 12000"),
    "image tokens": (option("image_tokens", "16385"), "from 1 to 16384"),
}


def attach(model):
    return f"SELECT waste_attach({literal(model('k3'))}, '{{\"context\": 32768}}')"


@pytest.mark.skipif(SANITIZED or sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("excess", EXCESSES)
def test_too_much_is_refused_under_a_cap_on_memory_and_time(model, excess):
    call, message = EXCESSES[excess]
    result = subprocess.run(
        ["prlimit", f"--data={512 * MIB}", "--cpu=10", "sqlite3", "-init", "/dev/null"],
        input=f""".load '{EXTENSION}'
            SELECT waste_config('{{"threads": 1}}'); {attach(model)};
            SELECT {call};
            SELECT 'still ' || typeof(waste_generate('a', '{{"max_tokens": 1}}'));""",
        capture_output=True,
        text=True,
        check=False,
    )
    assert re.search(message, result.stderr), result.stderr
    assert result.stdout.splitlines()[-1] == "still text"


def test_input_of_real_size_is_accepted(db, model):
    db.execute(attach(model)).fetchall()
    assert len(db.detokenize([97] * 2**20)) == 2**20  # the longest context of any model
    assert db.one("SELECT waste_detokenize('[97]' || printf('%.*c', ?, ' '))", 63 * MIB) == "a"
    punctuation = {"model": '",[{' * MIB}  # counts as one value
    with pytest.raises(apsw.Error, match="no model is attached under"):
        db.tokenize("a", **punctuation)
    deepest = db.one(f"SELECT {extract(nested(32))}")
    assert json.dumps(json.loads(deepest)) == "[" * 32 + "null" + "]" * 32
    photo = saved(Image.new("L", (8064, 6048)), "JPEG")  # 48 megapixels
    options = {"max_tokens": 1, "image_tokens": 4}
    assert db.one("SELECT waste_generate('a', ?, ?)", options, photo) is not None


SMALL_STACK_HOST = """
import sys, threading, apsw

def ask():
    db = apsw.Connection(":memory:")
    db.enable_load_extension(True)
    db.load_extension(sys.argv[1], "sqlite3_waste_init")
    db.execute(sys.argv[2]).fetchall()
    for depth in 253, 2000:
        tool = '{"name": "f", "a": ' + '{"a": ' * depth + "0" + "}" * depth + "}"
        options = '{"max_tokens": 1, "tools": [' + tool + "]}"
        try:
            print(db.execute("SELECT typeof(waste_generate('a', ?))", [options]).get)
        except apsw.Error as error:
            print(error)

threading.stack_size(128 * 1024)
threading.Thread(target=ask).start()
"""


@pytest.mark.skipif(SANITIZED, reason="sanitizers enlarge every frame")
def test_the_deepest_json_fits_a_small_stack(model):
    command = [sys.executable, "-c", SMALL_STACK_HOST, str(EXTENSION), attach(model)]
    deepest, too_deep = subprocess.check_output(command, text=True).splitlines()
    assert deepest == "text"
    assert "nested more than 256 deep" in too_deep
