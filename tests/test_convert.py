"""waste_convert: what it writes, and that the result is the same model."""

import io
import json
import zlib

import apsw
import numpy as np
import pytest
from PIL import Image

from support.checkpoint import copy_text_files, read_tensors, write_checkpoint
from support.goldens import PROMPT
from support.models import CHECKPOINTS, write_variant
from support.sql import literal, shell
from support.tensors import Tensor, read_json
from support.trellis import decode_record

EXPERT_ERRORS = {"TCQ2": 0.31, "TCQ3": 0.16, "TCQ4": 0.082, "VQ2R": 0.34, "VQ3R": 0.2, "VQ4P": 0.22}


def convert(db, source, target, **options):
    return json.loads(db.one("SELECT waste_convert(?, ?, ?)", source, target, options))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def logits_of(db, path, **options):
    db.attach(path, default=True, **options)
    return [db.logits(PROMPT[:length]) for length in range(1, 10)]


def distance(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def usual_distance(ours, theirs):
    """The median, since the least error can tip a router's close call for some token."""
    return np.median(list(map(distance, ours, theirs)))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Wide enough for its trunk to be quantized."""
    folder = tmp_path_factory.mktemp("wide") / "model"
    return write_variant(folder, "kimi-linear", hidden_size=384, moe_intermediate_size=256)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_every_family_converts(name, db, model, tmp_path):
    summary = convert(db, model(name), tmp_path / "out")
    assert summary["trunk"] == "Q8G"
    assert summary["experts"] in ("Q8G", None)
    rows = db.rows("SELECT * FROM waste_verify(?, ?)", tmp_path / "out", model(name))
    assert sum(row[5] for row in rows) == summary["weights"]
    for tensor, _, _, problem, error, _ in rows:
        assert problem is None
        assert error < 0.01, tensor
    original = logits_of(db, model(name), precision="exact")
    reply = db.tokenize("Hello there")
    converted = logits_of(db, tmp_path / "out", precision="exact")
    assert usual_distance(converted, original) < 0.05
    assert db.tokenize("Hello there") == reply
    db.generate("Hello", max_tokens=2)


@pytest.mark.parametrize("name", ["k3", "gpt-oss", "deepseek-v3-fp8", "qwen3.5-moe"])
def test_every_way_of_storing_experts_takes_the_trellis(name, db, model, tmp_path):
    convert(db, model(name), tmp_path / "out", experts="TCQ4")
    worst = "SELECT max(weight_error) FROM waste_verify(?, ?)"
    assert db.one(worst, tmp_path / "out", model(name)) < 0.1
    assert usual_distance(logits_of(db, tmp_path / "out"), logits_of(db, model(name))) < 0.3


@pytest.mark.parametrize("experts", EXPERT_ERRORS)
def test_each_format_reaches_its_error(experts, db, wide, tmp_path):
    convert(db, wide, tmp_path / "out", experts=experts, trunk="Q4G")
    errors = dict(
        db.rows(
            "SELECT layer IS NULL, max(weight_error) FROM waste_verify(?, ?) GROUP BY 1",
            tmp_path / "out",
            wide,
        )
    )
    assert 0.8 * EXPERT_ERRORS[experts] < errors[0] < EXPERT_ERRORS[experts]
    assert 0.1 < errors[1] < 0.115
    version = read_json(tmp_path / "out/manifest.json")["format_version"]
    assert version == (0 if experts.startswith("VQ") else 100)


@pytest.mark.parametrize("bits", [2, 3, 4])
def test_the_trellis_is_as_documented(bits, db, tmp_path):
    all_active = {"num_experts": 3, "num_experts_per_token": 3}  # so no router has a close call
    source, target = write_variant(tmp_path / "in", "kimi-linear", **all_active), tmp_path / "out"
    convert(db, source, target, experts=f"TCQ{bits}", trunk="F32")
    tensors, config = read_tensors(source), read_json(source / "config.json")
    for layer, bank in read_json(target / "manifest.json")["layers"].items():
        records = np.fromfile(target / bank["file"], np.uint8).reshape(bank["experts"], -1)
        for expert, record in enumerate(records):
            sizes = config["hidden_size"], config["moe_intermediate_size"]
            matrices = decode_record(record.tobytes(), bits, *sizes)
            for part, weights in zip(("w1", "w3", "w2"), matrices, strict=True):
                name = f"model.layers.{layer}.block_sparse_moe.experts.{expert}.{part}.weight"
                assert (
                    distance(weights, tensors[name].values()) < 1.25 * EXPERT_ERRORS[f"TCQ{bits}"]
                )
                tensors[name] = Tensor.rounded("F32", weights)
    write_checkpoint(tmp_path / "decoded", config, tensors)
    copy_text_files(source, tmp_path / "decoded")
    wanted = logits_of(db, tmp_path / "decoded", precision="exact")
    assert max(map(distance, logits_of(db, target, precision="exact"), wanted)) < 1e-5
    assert max(map(distance, logits_of(db, target, precision="fast"), wanted)) < 0.03


@pytest.mark.parametrize("experts", ["TCQ3", "VQ4P"])
def test_the_bytes_depend_on_neither_threads_nor_kernels(experts, db, model, tmp_path):
    source = model("k3")
    convert(db, source, tmp_path / "first", experts=experts, threads=1)
    options = literal({"experts": experts, "threads": 5})
    script = f"SELECT waste_convert({literal(source)}, {literal(tmp_path / 'again')}, {options});"
    assert shell(script, env={"WASTE_KERNELS": "portable"}).stderr == ""
    assert contents(tmp_path / "first") == contents(tmp_path / "again")


def test_the_common_format_is_spelled_as_other_readers_need(db, tmp_path):
    changes = {"tie_word_embeddings": True, "norm_topk_prob": True, "mla_use_output_gate": False}
    convert(db, write_variant(tmp_path / "in", "k2", **changes), tmp_path / "out", experts="VQ3R")
    manifest = read_json(tmp_path / "out/manifest.json")
    config, trunk = manifest["config"], {entry["name"]: entry for entry in manifest["trunk"]}
    assert config["num_experts"] == config["n_routed_experts"]
    assert config["moe_renormalize"] is True
    assert "mla_use_output_gate" not in config
    assert trunk["lm_head.weight"]["off"] == trunk["model.embed_tokens.weight"]["off"]
    assert "model.layers.1.block_sparse_moe.shared_experts.up_proj.weight" in trunk
    stored = (tmp_path / "out/trunk.bin").read_bytes()
    for entry in trunk.values():
        assert zlib.crc32(stored[entry["off"] :][: entry["bytes"]]) == entry["crc32"]
    ids = [special["id"] for special in read_json(tmp_path / "out/specials.json")]
    assert ids == sorted(ids) != []
    assert (tmp_path / "out/tokenizer.model").exists()


def test_the_vision_tower_is_stored_as_matrices_and_still_sees(db, model, tmp_path):
    convert(db, model("k3"), tmp_path / "out", experts="VQ3R")
    manifest = read_json(tmp_path / "out/manifest.json")
    shapes = {entry["name"]: entry["shape"] for entry in manifest["trunk"]}
    assert shapes["vision_tower.patch_embed.proj.weight"][1:] == [588]
    assert len(shapes["vision_tower.patch_embed.pos_emb.weight"]) == 2
    assert manifest["tensor_prefix"] == "language_model."
    assert "vision_config" in manifest["config"]["_outer"]
    assert "media_placeholder_token_id" in read_json(tmp_path / "out/vision.json")
    db.attach(tmp_path / "out")
    picture = io.BytesIO()
    Image.new("RGB", (28, 28), "teal").save(picture, "PNG")
    best = "SELECT logprob FROM waste_eval('What is this?', NULL, ?) LIMIT 1"
    assert db.one(best, picture.getvalue()) != db.one(
        "SELECT logprob FROM waste_eval('What is this?') LIMIT 1"
    )


def test_nothing_is_overwritten(db, model, model_copy, tmp_path):
    source, target = model_copy("granite-moe"), tmp_path / "out"
    before = contents(source)
    convert(db, source, target)
    written = contents(target)
    with pytest.raises(apsw.SQLError, match="finished container"):
        convert(db, source, target)
    with pytest.raises(apsw.SQLError, match="is not empty"):
        convert(db, source, source)
    with pytest.raises(apsw.SQLError, match=r"config\.json"):
        convert(db, source, source / "config.json")
    with pytest.raises(apsw.SQLError, match="is a container already"):
        convert(db, model("k3.waste"), tmp_path / "other")
    assert (contents(source), contents(target)) == (before, written)
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"experts": "Q5"}, '"experts" must be TCQ2, TCQ3'),
        ({"trunk": 4}, '"trunk" must be Q4G'),
        ({"threads": 0}, '"threads" must be an integer'),
        ({"bits": 3}, 'unknown option "bits"'),
    ],
)
def test_wrong_options_are_named(options, message, db, model, tmp_path):
    with pytest.raises(apsw.SQLError, match=message):
        convert(db, model("llama"), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        (
            "model.norm.weight",
            np.nan,
            r"model\.norm\.weight: row 0 has a weight that is not finite",
        ),
        ("model.layers.2.block_sparse_moe.experts.7.w2.weight", np.inf, "layer 2: expert 7: down"),
        ("model.layers.2.block_sparse_moe.experts.7.w3.weight", 1e9, "cannot be quantized"),
    ],
)
def test_impossible_weights_are_refused(name, value, message, db, model, tmp_path):
    tensors = read_tensors(model("kimi-linear"))
    weights = tensors[name].values().copy()
    weights.flat[5] = value
    tensors[name] = Tensor.rounded("BF16", weights)
    write_checkpoint(tmp_path / "in", read_json(model("kimi-linear") / "config.json"), tensors)
    with pytest.raises(apsw.SQLError, match=message):
        convert(db, tmp_path / "in", tmp_path / "out")
    assert not (tmp_path / "out/manifest.json").exists()
