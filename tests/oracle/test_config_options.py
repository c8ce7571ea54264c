"""Config values that the published models leave alone, and checkpoints that transformers saved."""

import numpy as np
import pytest

from oracle import reference
from support.goldens import PROMPT
from support.models import write_variant

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 2048}
WINDOW = {"use_sliding_window": True, "sliding_window": 9}


def assert_matches(db, folder, expected, ids=PROMPT):
    db.attach(folder, precision="exact")
    actual = db.logits(ids)
    assert np.linalg.norm(actual - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("llama", {"rope_scaling": {"rope_type": "linear", "factor": 3.0}}),
        ("qwen3", {"rope_scaling": YARN}),
        ("qwen3", {"rope_scaling": YARN | {"attention_factor": 1.3, "beta_fast": 8.0}}),
        ("qwen2", WINDOW),
        ("qwen3", WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}),
        ("qwen3-moe", WINDOW | {"norm_topk_prob": False}),
        ("olmoe", {"norm_topk_prob": True}),
        ("gpt-oss", {"swiglu_limit": 0.5}),
        ("deepseek-v3", {"rope_interleave": False, "norm_topk_prob": False}),
        ("deepseek-v3", {"rope_scaling": YARN | {"mscale": 0.7, "mscale_all_dim": 1.2}}),
        ("deepseek-v3", {"rope_scaling": None, "q_lora_rank": None}),
    ],
)
def test_option(db, tmp_path, name, changes):
    folder = write_variant(tmp_path, name, **changes)
    assert_matches(db, folder, reference.logits(reference.load(folder), PROMPT)[-1])


@pytest.mark.parametrize(
    "name",
    [
        "kimi-linear",
        "deepseek-v3",
        "llama-3-f16",
        "qwen2",
        "qwen3-moe",
        "qwen3.5-moe",
        "granite-moe",
        "olmoe",
    ],
)
def test_saved_by_transformers(db, model, tmp_path, name):
    """As a fine-tune would be, with the config's keys and the tensors' names rewritten."""
    loaded = reference.load(model(name))
    loaded.save_pretrained(tmp_path)
    assert_matches(db, tmp_path, reference.logits(loaded, PROMPT)[-1])


@pytest.mark.parametrize("name", ["llama", "deepseek-v3", "gpt-oss"])
def test_a_context_of_several_attention_segments(db, model, name):
    ids = np.resize(PROMPT, 1100).tolist()
    assert_matches(db, model(name), reference.logits(reference.load(model(name)), ids)[-1], ids)
