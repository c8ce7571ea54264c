"""A config value that changes the maths is implemented, or refused by name."""

import apsw
import pytest

from support.tensors import read_json, write_json

IDS = list(range(30))


def edit_config(folder, changes):
    config = read_json(folder / "config.json")
    config.get("text_config", config).update(changes)
    write_json(folder / "config.json", config)
    return folder


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("llama", {"architectures": ["GemmaForCausalLM"]}, "GemmaForCausalLM.*OlmoeForCausalLM"),
        ("qwen3", {"architectures": ["Qwen3ForSequenceClassification"]}, "Classification is not"),
        ("llama", {"hidden_act": "gelu"}, 'hidden_act is "gelu", which is not implemented'),
        ("llama", {"mlp_bias": True}, "mlp_bias is true"),
        ("llama", {"attention_bias": True}, "q_proj.bias is missing"),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}, 'type is "dynamic"'),
        ("llama", {"rope_scaling": {"rope_type": "yarn"}}, "factor is missing"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, 'quant_method is "awq"'),
        ("llama", {"hidden_size": "144"}, 'hidden_size is "144", but must be a whole number'),
        ("llama", {"hidden_size": None}, "hidden_size is missing"),
        ("llama", {"head_dim": 512}, "head_dim is 512.* to 256"),
        ("llama", {"num_key_value_heads": 4}, "num_key_value_heads must divide"),
        ("llama", {"num_hidden_layers": 3}, "layers.2.input_layernorm.weight is missing"),
        ("olmoe", {"clip_qkv": 8}, "clip_qkv is 8"),
        ("olmoe", {"num_experts_per_tok": 13}, "num_experts_per_tok is 13"),
        ("gpt-oss", {"layer_types": ["chunked_attention"] * 3}, "chunked_attention"),
        ("gpt-oss", {"layer_types": ["full_attention"]}, "no entry for layer 1"),
        ("qwen3.5-moe", {"attn_output_gate": False}, "attn_output_gate is false"),
        ("deepseek-v3", {"scoring_func": "softmax"}, 'scoring_func is "softmax"'),
        ("deepseek-v3", {"topk_method": "greedy"}, 'topk_method is "greedy"'),
        ("deepseek-v3", {"n_group": 5}, "n_group must divide"),
        ("kimi-linear", {"mla_use_nope": 1}, "mla_use_nope is 1, but must be true or false"),
    ],
)
def test_refuses_by_name(db, model_copy, name, changes, cause):
    with pytest.raises(apsw.Error, match=cause):
        db.attach(edit_config(model_copy(name), changes))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("llama", {"architectures": None}),
        ("llama", {"hidden_size": 144.0, "rope_scaling": {}}),
        ("llama", {"rope_theta": None, "rope_parameters": {"rope_theta": 1e5}}),
        ("qwen3-moe", {"num_experts": None, "num_local_experts": 12}),
        ("qwen3.5-moe", {"layer_types": None}),
        ("gpt-oss", {"layer_types": None, "swiglu_limit": None}),
        ("kimi-linear", {"mla_use_output_gate": False, "attn_res_block_size": None}),
    ],
)
def test_other_spellings_mean_the_same(db, model, model_copy, name, changes):
    db.attach(model(name))
    respelt = db.attach(edit_config(model_copy(name), changes), name="respelt")
    assert db.logits(IDS, model=respelt).tobytes() == db.logits(IDS).tobytes()
