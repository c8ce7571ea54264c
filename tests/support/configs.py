"""Tiny configs, spelled as the published ones are.

No width is a multiple of 64 and no two are equal, so that every matrix has ragged tiles and a
mixed-up dimension cannot pass.
"""

from .tensors import Config
from .vocabulary import END_OF_TURN, FIRST_CONTROL, K3_CONTROLS, VOCABULARY_SIZE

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
    "architectures": ["KimiLinearForCausalLM"],
    "model_type": "kimi_linear",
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
    "architectures": ["KimiK3ForConditionalGeneration"],
    "model_type": "kimi_k3",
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
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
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

LLAMA: Config = COMMON | {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 144,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rope_theta": 100000,
    "rope_scaling": None,
}
