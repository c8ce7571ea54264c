"""Tiny configs, spelled as the published ones are.

No width is a multiple of 64 and no two are equal, so that every matrix has ragged tiles and a
mixed-up dimension cannot pass.
"""

from .tensors import Config
from .vocabulary import END_OF_TURN, FIRST_CONTROL, K3_CONTROLS, VOCABULARY_SIZE


def named(architecture: str, model_type: str) -> Config:
    return {"architectures": [architecture], "model_type": model_type}


COMMON: Config = {
    "vocab_size": VOCABULARY_SIZE,
    "bos_token_id": FIRST_CONTROL,
    "eos_token_id": END_OF_TURN,
    "pad_token_id": FIRST_CONTROL,
    "hidden_size": 136,
    "intermediate_size": 200,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}

LATENT: Config = COMMON | {
    "num_attention_heads": 3,
    "num_key_value_heads": 3,
    "kv_lora_rank": 48,
    "q_lora_rank": 56,
    "qk_nope_head_dim": 24,
    "qk_rope_head_dim": 16,
    "v_head_dim": 40,
    "first_k_dense_replace": 1,
    "moe_layer_freq": 1,
    "moe_intermediate_size": 72,
    "num_nextn_predict_layers": 0,
    "topk_group": 1,
}

DELTA: Config = {"num_heads": 3, "head_dim": 32, "short_conv_kernel_size": 4}

KIMI: Config = LATENT | {
    **named("KimiLinearForCausalLM", "kimi_linear"),
    "mla_use_nope": True,
    "num_experts": 12,
    "num_experts_per_token": 3,
    "num_expert_group": 1,
    "use_grouped_topk": True,
    "moe_renormalize": True,
    "moe_router_activation_func": "sigmoid",
}

KIMI_LINEAR: Config = KIMI | {
    "num_hidden_layers": 4,
    "linear_attn_config": DELTA | {"kda_layers": [1, 3], "full_attn_layers": [2, 4]},
    "model_max_length": 1048576,
    "q_lora_rank": None,
    "num_shared_experts": 1,
    "routed_scaling_factor": 2.446,
    "head_dim": 72,
    "rope_theta": 10000.0,
    "rope_scaling": None,
}

SMALLEST: Config = KIMI_LINEAR | {
    "num_hidden_layers": 2,
    "linear_attn_config": DELTA | {"num_heads": 1, "kda_layers": [1], "full_attn_layers": [2]},
    "hidden_size": 24,
    "intermediate_size": 40,
    "moe_intermediate_size": 8,
    "num_experts": 4,
    "num_experts_per_token": 2,
}

K3_TEXT: Config = KIMI | {
    "num_hidden_layers": 5,
    "attn_res_block_size": 2,
    "linear_attn_config": DELTA
    | {
        "kda_layers": [1, 2, 4],
        "full_attn_layers": [3, 5],
        "gate_lower_bound": -5.0,
        "use_full_rank_gate": True,
    },
    "max_position_embeddings": 1048576,
    "mla_use_output_gate": True,
    "hidden_act": "situ",
    "activation_situ_beta": 4.0,
    "activation_situ_linear_beta": 25.0,
    "routed_expert_hidden_size": 160,
    "moe_intermediate_size": 96,
    "latent_moe_use_norm": True,
    "num_shared_experts": 2,
    "routed_scaling_factor": 1.0,
    "quantization_config": {"quant_method": "compressed-tensors", "format": "mxfp4-pack-quantized"},
}

K3: Config = {
    **named("KimiK3ForConditionalGeneration", "kimi_k3"),
    "eos_token_id": END_OF_TURN,
    "media_placeholder_token_id": FIRST_CONTROL + K3_CONTROLS.index("<|media_pad|>"),
    "text_config": K3_TEXT,
    "vision_config": {
        "patch_size": 14,
        "merge_kernel_size": [2, 2],
        "init_pos_emb_height": 7,
        "init_pos_emb_width": 5,
        "pos_emb_interpolation_mode": "bilinear",
        "vt_num_hidden_layers": 2,
        "vt_num_attention_heads": 3,
        "vt_hidden_size": 40,
        "vt_intermediate_size": 88,
        "qkv_hidden_size": 72,
        "mm_hidden_size": 40,
        "text_hidden_size": K3_TEXT["hidden_size"],
        "projector_ln_eps": 1e-5,
    },
}

K3_PREPROCESSOR: Config = {
    "media_proc_cfg": {
        "patch_size": 14,
        "merge_kernel_size": 2,
        "in_patch_limit": 65536,
        "patch_limit_on_one_side": 512,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
}

YARN: Config = {
    "type": "yarn",
    "factor": 40,
    "original_max_position_embeddings": 4096,
    "beta_fast": 32,
    "beta_slow": 1,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
}

FP8: Config = {
    "quantization_config": {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
    }
}

DEEPSEEK_V3: Config = LATENT | {
    **named("DeepseekV3ForCausalLM", "deepseek_v3"),
    "num_hidden_layers": 3,
    "num_nextn_predict_layers": 1,
    "max_position_embeddings": 163840,
    "rope_theta": 10000,
    "rope_scaling": YARN,
    "rms_norm_eps": 1e-6,
    "n_routed_experts": 12,
    "num_experts_per_tok": 3,
    "n_shared_experts": 1,
    "n_group": 4,
    "topk_group": 2,
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.5,
    "scoring_func": "sigmoid",
    "topk_method": "noaux_tc",
}

K2: Config = DEEPSEEK_V3 | {
    "model_type": "kimi_k2",
    "num_nextn_predict_layers": 0,
    "max_position_embeddings": 131072,
    "rope_theta": 50000.0,
    "rope_scaling": YARN | {"factor": 32.0, "beta_fast": 1.0},
    "n_group": 1,
    "topk_group": 1,
    "routed_scaling_factor": 2.827,
    **FP8,
}

GROUPED: Config = COMMON | {
    "num_hidden_layers": 2,
    "hidden_size": 144,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rope_theta": 100000,
    "rope_scaling": None,
}

LLAMA: Config = GROUPED | named("LlamaForCausalLM", "llama")

LLAMA_3: Config = LLAMA | {
    "tie_word_embeddings": True,
    "head_dim": 40,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 256,
    },
}

QWEN2: Config = GROUPED | {
    **named("Qwen2ForCausalLM", "qwen2"),
    "tie_word_embeddings": True,
    "sliding_window": 16,  # published, and switched off by the next key
    "use_sliding_window": False,
    "max_window_layers": 1,
}

QWEN3: Config = GROUPED | named("Qwen3ForCausalLM", "qwen3") | {"head_dim": 40}

MIXTURE: Config = {"num_experts": 12, "num_experts_per_tok": 3}

QWEN3_MOE: Config = QWEN3 | {
    **named("Qwen3MoeForCausalLM", "qwen3_moe"),
    **MIXTURE,
    "num_hidden_layers": 3,
    "moe_intermediate_size": 72,
    "norm_topk_prob": True,
    "decoder_sparse_step": 1,
    "mlp_only_layers": [],
}

QWEN3_5_MOE: Config = {
    **named("Qwen3_5MoeForConditionalGeneration", "qwen3_5_moe"),
    "tie_word_embeddings": False,
    "text_config": {
        **COMMON,
        **MIXTURE,
        "model_type": "qwen3_5_moe_text",
        "num_hidden_layers": 3,
        "layer_types": ["linear_attention", "linear_attention", "full_attention"],
        "full_attention_interval": 3,
        "max_position_embeddings": 262144,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "head_dim": 48,
        "attn_output_gate": True,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 10000000,
            "partial_rotary_factor": 0.25,
            "mrope_interleaved": True,
            "mrope_section": [2, 2, 2],
        },
        "linear_conv_kernel_dim": 4,
        "linear_num_key_heads": 2,
        "linear_key_head_dim": 24,
        "linear_num_value_heads": 4,
        "linear_value_head_dim": 40,
        "moe_intermediate_size": 72,
        "shared_expert_intermediate_size": 88,
        "mlp_only_layers": [],
        "mtp_num_hidden_layers": 1,
    },
}

GPT_OSS: Config = GROUPED | {
    **named("GptOssForCausalLM", "gpt_oss"),
    "num_hidden_layers": 3,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "sliding_window": 20,
    "hidden_size": 160,
    "head_dim": 24,
    "attention_bias": True,
    "intermediate_size": 96,
    "num_local_experts": 12,
    "num_experts_per_tok": 3,
    "experts_per_token": 3,
    "swiglu_limit": 7.0,
    "max_position_embeddings": 131072,
    "rope_theta": 150000,
    "rope_scaling": {
        "rope_type": "yarn",
        "factor": 32.0,
        "original_max_position_embeddings": 4096,
        "beta_fast": 32.0,
        "beta_slow": 1.0,
        "truncate": False,
    },
    "quantization_config": {"quant_method": "mxfp4"},
}

GRANITE_MOE: Config = GROUPED | {
    **named("GraniteMoeForCausalLM", "granitemoe"),
    "tie_word_embeddings": True,
    "intermediate_size": 72,
    "num_local_experts": 12,
    "num_experts_per_tok": 3,
    "attention_multiplier": 0.125,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.22,
    "logits_scaling": 0.6,
}

OLMOE: Config = GROUPED | {
    **named("OlmoeForCausalLM", "olmoe"),
    **MIXTURE,
    "num_key_value_heads": 6,
    "intermediate_size": 72,
    "norm_topk_prob": False,
    "clip_qkv": None,
}
