"""Model folders as users have them give the same answer, or an error that names the cause."""

import json
import os
import re
import shutil
import struct
import zlib

import apsw
import pytest

from support.checkpoint import as_hub_cache, read_tensors, write_checkpoint
from support.tensors import Tensor, read_json, write_json

IDS = [5, 77, 301]
FORMS = ["kimi-linear", "kimi-linear.waste"]
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"


def answer(db, path):
    return db.logits(IDS, model=db.attach(path, name="tested")).tobytes()


def refused(db, path, cause):
    with pytest.raises(apsw.Error, match=cause):
        db.attach(path)


def weight_files(folder):
    return sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")])


def with_bom_and_crlf(folder):
    for file in folder.glob("*.json"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    return folder


def with_clutter(folder):
    for name in ("._model.safetensors", "consolidated.safetensors", "experts-L1.bin.tmp", "q.gguf"):
        (folder / name).write_text("not weights")
    if not (folder / "manifest.json").exists():
        (folder / "manifest.json").write_text("[]")
    return folder


def without_index(folder):
    (folder / "model.safetensors.index.json").unlink(missing_ok=True)
    return folder


def read_only(folder):
    for path in [*folder.iterdir(), folder]:
        path.chmod(0o555)
    return folder


HABITS = {
    "bom and crlf": with_bom_and_crlf,
    "clutter": with_clutter,
    "no index": without_index,
    "read-only": read_only,
    "trailing slash": lambda folder: f"{folder}/",
    "spaces and accents": lambda folder: folder.rename(folder.with_name("mes modèles %s 模型")),
    "hub cache": lambda folder: as_hub_cache(folder, folder.with_name("cache")),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("habit", HABITS)
def test_gives_the_same_answer(db, model, model_copy, name, habit):
    assert answer(db, HABITS[habit](model_copy(name))) == answer(db, model(name))


def test_a_relative_path_survives_a_change_of_folder(connect, model, tmp_path, monkeypatch):
    monkeypatch.chdir(model("llama").parent)
    first = connect(tmp_path / "models.db")
    expected = answer(first, "./llama")
    first.close()
    monkeypatch.chdir(tmp_path)
    assert connect(tmp_path / "models.db").logits(IDS).tobytes() == expected


DAMAGE = {
    "missing": (lambda data: None, "missing"),
    "one byte short": (lambda data: data[:-1], ""),
    "cut early": (lambda data: data[:100], ""),
    "empty": (lambda data: b"", ""),
    "lfs pointer": (lambda data: POINTER.encode(), "git lfs pull"),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_each_damaged_file_is_named(db, model_copy, name, damage):
    folder = model_copy(name)
    change, cause = DAMAGE[damage]
    for file in weight_files(folder):
        whole = file.read_bytes()
        file.unlink()
        if (damaged := change(whole)) is not None:
            file.write_bytes(damaged)
        refused(db, folder, f"{re.escape(file.name)}.*{cause or 'truncated'}")
        file.write_bytes(whole)
    db.attach(folder)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_changed_since_attach_is_named(connect, model_copy, tmp_path, file):
    folder = model_copy("llama")
    first = connect(tmp_path / "models.db")
    first.attach(folder)
    first.close()
    os.utime(folder / file, (0, 0))
    later = connect(tmp_path / "models.db")
    with pytest.raises(apsw.Error, match=f"{file} has changed.*attach it again"):
        later.logits(IDS)
    later.attach(folder)
    assert len(later.logits(IDS)) > 0


@pytest.mark.parametrize(
    ("files", "given", "cause"),
    [
        ([], "absent", "no such folder"),
        ([], "", "holds no model"),
        (["q4.gguf"], "q4.gguf", "GGUF.*Qwen3MoeForCausalLM"),
        (["config.json", "q4.gguf"], "", "GGUF.*Qwen3MoeForCausalLM"),
        (["config.json", "pytorch_model.bin"], "", "PyTorch.*safetensors"),
        (["model.safetensors"], "model.safetensors", "give the folder"),
        (["model.safetensors"], "", "config.json is missing"),
        (["trunk.bin"], "", "manifest.json is missing"),
        (["snapshots"], "", "one of the folders in its snapshots"),
        (["config.json", "model.safetensors"], "", "config.json: invalid JSON at line 1"),
    ],
)
def test_what_is_not_a_model_is_explained(db, tmp_path, files, given, cause):
    for name in files:
        (tmp_path / name).write_text("text")
    refused(db, tmp_path / given, cause)


def test_a_named_pipe_does_not_hang(db, model_copy):
    folder = model_copy("llama")
    (folder / "model.safetensors").unlink()
    os.mkfifo(folder / "model.safetensors")
    refused(db, folder, "model.safetensors is not a regular file")


def test_an_index_cannot_lead_outside_the_folder(db, model_copy, tmp_path):
    folder = model_copy("kimi-linear")
    shutil.copy(weight_files(folder)[0], tmp_path / "outside")
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"x": "../outside"}})
    refused(db, folder, "'../outside' is not the name of a file")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"shape": [3]}, "do not match"),
        ({"shape": [2**62, 4, 0]}, "do not match"),
        ({"shape": [-2]}, "shape must"),
        ({"data_offsets": [8, 0]}, "data_offsets must"),
        ({"data_offsets": [2**63 - 9, 2**63 - 1]}, "truncated"),
        ({"dtype": 4}, "dtype is 4"),
    ],
)
def test_a_bad_safetensors_entry_is_named(db, model_copy, entry, cause):
    folder = model_copy("llama")
    header = json.dumps({"odd": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | entry})
    data = struct.pack("<Q", len(header)) + header.encode() + bytes(8)
    (folder / "model.safetensors").write_bytes(data)
    refused(db, folder, f"model.safetensors: odd: .*{cause}")


def transposed(tensor):
    return Tensor(tensor.dtype, tensor.stored.T)


@pytest.mark.parametrize(
    ("name", "ending", "change", "cause"),
    [
        ("llama", "1.mlp.up_proj.weight", None, "1.mlp.up_proj.weight is missing"),
        ("llama", "lm_head.weight", None, "lm_head.weight is missing"),
        ("llama", "1.mlp.up_proj.weight", transposed, "144 by 200.*calls for 200 by 144"),
        ("llama", "q_proj.weight", lambda t: Tensor.rounded("I32", t.values()), "type I32"),
        ("olmoe", "5.up_proj.weight", lambda t: Tensor.rounded("F32", t.values()), "expert 5 is"),
        ("k3", "7.w2.weight_scale", None, "7.w2.weight_scale is missing"),
        ("k3", "7.w2.weight_scale", transposed, "7.w2.weight_scale does not fit"),
        ("k2", "o_proj.weight_scale_inv", None, "o_proj.weight_scale_inv is missing"),
    ],
)
def test_a_wrong_tensor_is_named(db, model, tmp_path, name, ending, change, cause):
    tensors = read_tensors(model(name))
    key = next(key for key in tensors if key.endswith(ending))
    tensor = tensors.pop(key)
    if change:
        tensors[key] = change(tensor)
    write_checkpoint(tmp_path, read_json(model(name) / "config.json"), tensors)
    refused(db, tmp_path, cause)


def quantized(manifest):
    return next(entry for entry in manifest["trunk"] if entry["fmt"] == 3)


def first_bank(manifest):
    return manifest["layers"]["1"]


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        (lambda m: m, {"format_version": 1}, "format_version is 1, which is not implemented"),
        (lambda m: m, {"trunk": None}, "trunk is missing"),
        (lambda m: m, {"tokenizer_digit_run": 1}, "tokenizer_digit_run is 1"),
        (lambda m: m["config"], {"tokenizer_han_split": False}, "tokenizer_han_split is false"),
        (lambda m: m["config"], {"num_hidden_layers": 3}, "banks that no layer uses"),
        (lambda m: m["config"], {"moe_intermediate_size": 76}, "vec_dim"),
        (lambda m: m["expert_quant"], {"index_block": 32}, "index_block is 32"),
        (lambda m: m["expert_quant"], {"index_bits": 6}, "index_bits is 6"),
        (lambda m: m["expert_quant"], {"entries": 128}, "codebook 0 .*expert_quant"),
        (lambda m: m["trunk"][1], {"name": "lm_head.weight"}, "lm_head.weight is listed twice"),
        (quantized, {"fmt": 1}, "fmt is 1"),
        (quantized, {"group": 127}, "group, 127"),
        (quantized, {"shape": [0, 4]}, "shape must"),
        (quantized, {"off": -1}, "off is -1"),
        (quantized, {"scale_off": 2**40}, "outside trunk.bin"),
        (first_bank, {"experts": 6}, "has 6 experts.*calls for 12"),
        (first_bank, {"bytes": 12 * 4096 + 1}, "do not divide"),
        (first_bank, {"bytes": 12 * 4096}, "records have 4096 bytes"),
        (first_bank, {"file": "../experts-L1.bin"}, "not the name of a file"),
        (first_bank, {"codebook_base": 19}, "codebooks.bin"),
    ],
)
def test_a_bad_container_manifest_is_explained(db, model_copy, part, changes, cause):
    folder = model_copy("kimi-linear.waste")
    manifest = read_json(folder / "manifest.json")
    part(manifest).update(changes)
    write_json(folder / "manifest.json", manifest)
    refused(db, folder, cause)


def test_a_trunk_checksum_is_checked(db, model_copy):
    folder = model_copy("kimi-linear.waste")
    manifest = read_json(folder / "manifest.json")
    entry = quantized(manifest)
    entry["crc32"] = zlib.crc32(
        (folder / "trunk.bin").read_bytes()[entry["off"] :][: entry["bytes"]]
    )
    write_json(folder / "manifest.json", manifest)
    assert answer(db, folder)
    entry["crc32"] ^= 1
    write_json(folder / "manifest.json", manifest)
    with pytest.raises(apsw.Error, match=r"trunk\.bin"):
        answer(db, folder)


@pytest.mark.parametrize("name", FORMS)
def test_reads_are_direct_where_the_file_system_allows(db, model, name):
    try:
        os.close(os.open(weight_files(model(name))[0], os.O_RDONLY | os.O_DIRECT))
    except (AttributeError, OSError):
        pytest.skip("this file system has no direct reads")
    direct = answer(db, model(name))
    assert db.one("SELECT direct_io FROM waste_stats") == 1
    db.attach(model(name), name="tested", direct_io=False)
    assert db.logits(IDS).tobytes() == direct
    assert db.one("SELECT direct_io FROM waste_stats") == 0
