"""waste_verify, and waste_progress while it or a conversion runs."""

import apsw
import pytest

from support.models import CONTAINERS, dequantized, write_variant
from support.tensors import read_json


def flip(file, offset):
    data = bytearray(file.read_bytes())
    data[offset] ^= 1
    file.write_bytes(data)


def problems(db, model):
    return db.rows("SELECT name, layer, expert, problem FROM waste_verify(?)", model)


@pytest.fixture
def container(db, model, tmp_path):
    db.one("""SELECT waste_convert(?, ?, '{"experts": "VQ2R"}')""", model("k2"), tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.parametrize("name", [*CONTAINERS, "gpt-oss", "deepseek-v3-fp8", "llama"])
def test_a_sound_model_has_no_rows(name, db, model):
    assert problems(db, model(name)) == []


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_is_its_own_weights_exactly(name, db, model):
    summary = "SELECT max(weight_error), count(*) > 100, count(problem) FROM waste_verify(?, ?)"
    [(error, *counts)] = db.rows(summary, model(name), dequantized(model(name)))
    assert error < 1e-6
    assert counts == [1, 0]


def test_each_damaged_part_is_listed_even_after_attaching(db, container):
    name = db.attach(container)
    manifest = read_json(container / "manifest.json")
    bank, tensor = manifest["layers"]["1"], manifest["trunk"][4]
    stride = bank["bytes"] // bank["experts"]
    flip(container / "trunk.bin", tensor["off"])
    flip(container / bank["file"], 2 * stride + 500)
    flip(container / bank["file"], 5 * stride)
    found = problems(db, name)
    assert [row[:3] for row in found] == [
        (tensor["name"], None, None),
        ("layers.1.experts.2", 1, 2),
        ("layers.1.experts.5", 1, 5),
    ]
    for row, reason in zip(found, ["checksum", "checksum", "no header"], strict=True):
        assert reason in row[3]


def test_a_damaged_codebook_is_found(db, container):
    flip(container / "codebooks.bin", 100)
    [(*_, problem)] = problems(db, container)
    assert "codebook 0 is damaged" in problem


def test_a_truncated_bank_is_found(db, container):
    bank = container / "experts-L1.bin"
    bank.write_bytes(bank.read_bytes()[:-1])
    [(*_, problem)] = problems(db, container)
    assert "experts-L1.bin is truncated" in problem


def test_a_wrong_argument_is_an_error_and_not_damage(db, model, container, tmp_path):
    with pytest.raises(apsw.SQLError, match="is not the source of"):
        db.rows("SELECT * FROM waste_verify(?, ?)", container, model("llama"))
    with pytest.raises(apsw.SQLError, match="nowhere"):
        problems(db, tmp_path / "nowhere")


def test_another_connection_sees_progress_and_an_interrupt_resumes(db, connect, tmp_path):
    source = write_variant(tmp_path / "in", "granite-moe", hidden_size=384, intermediate_size=512)
    target, watcher, seen = tmp_path / "out", connect(":memory:"), []

    def stop_once_begun():
        seen.extend(watcher.rows("SELECT * FROM waste_progress WHERE done > 0"))
        return bool(seen)

    call = """SELECT waste_convert(?, ?, '{"experts": "VQ3R"}') ->> 'resumed'"""
    db.set_progress_handler(stop_once_begun, 1)
    with pytest.raises(apsw.InterruptError):
        db.one(call, source, target)
    db.set_progress_handler(None)
    operation, path, done, total, seconds, seconds_left = seen[0]
    assert (operation, path) == ("convert", str(target))
    assert 0 < done < total
    assert min(seconds, seconds_left) > 0
    assert watcher.rows("SELECT * FROM waste_progress") == []
    with pytest.raises(apsw.SQLError, match="unfinished conversion"):
        db.one("SELECT waste_convert(?, ?)", source, target)
    assert db.one(call, source, target) == 1
    assert problems(db, target) == []
