"""What happens to a model's files, or to the disk, while they are in use."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager

import apsw
import pytest

from support.models import write_variant

BANK = "experts-L2.bin"
ROWS = "SELECT key, 'Row ' || key FROM json_each('[0, 1, 2, 3, 4, 5, 6, 7]')"
OPTIONS = {"max_tokens": 3, "batch": 1}
MAP = "SELECT text FROM waste_map(?, ?)"


def attach_at_the_floor(db, folder):
    """So that experts are read again and again."""
    floor = db.one("SELECT waste_plan(?, ?) ->> 'floor_bytes'", folder, {"context": 128})
    db.attach(folder, context=128, budget=floor)


def replace_with_zeros(file):
    file.with_suffix(".new").write_bytes(bytes(file.stat().st_size))
    file.with_suffix(".new").replace(file)


@pytest.mark.parametrize("size", [0, 5000])
def test_a_bank_truncated_in_use_is_named(db, model, model_copy, size):
    folder = model_copy("kimi-linear.waste")
    attach_at_the_floor(db, folder)
    expected = db.rows(MAP, ROWS, OPTIONS)
    os.truncate(folder / BANK, size)
    with pytest.raises(apsw.Error, match=f"{BANK} has changed.*attach it again"):
        db.rows(MAP, ROWS, OPTIONS)
    shutil.copy(model("kimi-linear.waste") / BANK, folder)
    attach_at_the_floor(db, folder)
    assert db.rows(MAP, ROWS, OPTIONS) == expected


@pytest.mark.parametrize("change", [replace_with_zeros, os.unlink])
def test_a_bank_replaced_or_removed_in_use_is_still_read_as_it_was(db, model_copy, change):
    folder = model_copy("kimi-linear.waste")
    attach_at_the_floor(db, folder)
    expected, read = db.rows(MAP, ROWS, OPTIONS), db.stats()["bytes_read"]
    change(folder / BANK)
    assert db.rows(MAP, ROWS, OPTIONS) == expected
    assert db.stats()["bytes_read"] > read


def test_weights_overwritten_during_a_reply_stop_it(db, model_copy, tmp_path):
    """A checkpoint has no checksums, so other weights of the same shape would read as sound."""
    folder, other = model_copy("olmoe"), write_variant(tmp_path / "other", "olmoe", seed=1)
    db.attach(folder)
    sql = "SELECT text FROM waste_stream('a', json_object('max_tokens', 2000))"
    pieces = db.execute(sql)
    next(pieces)
    for shard in other.glob("*.safetensors"):
        with (folder / shard.name).open("r+b") as file:
            file.write(shard.read_bytes())
    with pytest.raises(apsw.Error, match="safetensors has changed"):
        list(pieces)


def test_a_tokenizer_replaced_before_its_first_use_is_named(db, model_copy):
    folder = model_copy("llama")
    db.attach(folder)
    os.utime(shutil.copy(folder / "tokenizer.json", folder / "new"), (0, 0))
    (folder / "new").replace(folder / "tokenizer.json")
    with pytest.raises(apsw.Error, match=r"tokenizer\.json has changed"):
        db.tokenize("a")


@contextmanager
def no_file_larger_than(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_conversion_that_runs_out_of_room_resumes(db, model, tmp_path):
    sql = "SELECT waste_convert(?, ?) ->> 'resumed'"
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    db.one(sql, model("smallest"), whole)
    room = (whole / "trunk.bin").stat().st_size - 1
    with pytest.raises(apsw.Error, match=r"trunk\.bin.*will resume"), no_file_larger_than(room):
        db.one(sql, model("smallest"), cut)
    assert db.one(sql, model("smallest"), cut) == 1
    assert {f.name: f.read_bytes() for f in cut.iterdir()} == {
        f.name: f.read_bytes() for f in whole.iterdir()
    }
