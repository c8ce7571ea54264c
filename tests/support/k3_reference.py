"""Kimi K3's text model in plain float64 NumPy, since transformers does not have it.

Written for reading rather than speed: one position at a time where that is clearer, and attention
expanded rather than absorbed.
"""

from pathlib import Path

import numpy as np

from .checkpoint import read_tensors
from .tensors import Array, decode_mxfp4, read_json


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def unit(x: Array) -> Array:
    return x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6)


class K3:
    """Methods take the name of a part, and activations as [position][channel]."""

    def __init__(self, folder: Path) -> None:
        self.config = read_json(folder / "config.json")["text_config"]
        self.tensors = {
            name.removeprefix("language_model."): tensor
            for name, tensor in read_tensors(folder).items()
        }

    def vector(self, name: str) -> Array:
        return self.tensors[name].values().astype("f8").ravel()

    def project(self, name: str, x: Array) -> Array:
        if packed := self.tensors.get(f"{name}.weight_packed"):
            return x @ decode_mxfp4(packed.stored, self.tensors[f"{name}.weight_scale"].stored).T
        return x @ self.tensors[f"{name}.weight"].values().T

    def norm(self, name: str, x: Array, epsilon: float | None = None) -> Array:
        mean = (x * x).mean(-1, keepdims=True) + (epsilon or self.config["rms_norm_eps"])
        return self.vector(f"{name}.weight") * x / np.sqrt(mean)

    def convolve(self, name: str, x: Array) -> Array:
        y = self.project(f"{name}_proj", x)
        taps = self.vector(f"{name}_conv1d.weight").reshape(y.shape[1], -1).T
        history = np.pad(y, ((len(taps) - 1, 0), (0, 0)))
        y = np.sum([tap * history[j : j + len(y)] for j, tap in enumerate(taps)], axis=0)
        return y * sigmoid(y)

    def delta_attention(self, name: str, x: Array) -> Array:
        linear = self.config["linear_attn_config"]
        heads, width = linear["num_heads"], linear["head_dim"]
        by_head = len(x), heads, width
        q, k, v = (self.convolve(f"{name}.{part}", x).reshape(by_head) for part in "qkv")
        q, k = unit(q) / np.sqrt(width), unit(k)
        beta = sigmoid(self.project(f"{name}.b_proj", x))
        z = self.project(f"{name}.f_b_proj", self.project(f"{name}.f_a_proj", x))
        z = (z + self.vector(f"{name}.dt_bias")).reshape(by_head)
        rate = np.exp(self.vector(f"{name}.A_log")[:heads, None])
        decay = np.exp(linear["gate_lower_bound"] * sigmoid(rate * z))
        state, out = np.zeros((heads, width, width)), np.zeros(by_head)
        for t in range(len(x)):
            state *= decay[t][:, :, None]
            correction = beta[t][:, None] * (v[t] - np.einsum("hkv,hk->hv", state, k[t]))
            state += np.einsum("hk,hv->hkv", k[t], correction)
            out[t] = np.einsum("hkv,hk->hv", state, q[t])
        return self.norm(f"{name}.o_norm", out)

    def latent_attention(self, name: str, x: Array) -> Array:
        by_head = len(x), self.config["num_attention_heads"], -1
        plain, rank = self.config["qk_nope_head_dim"], self.config["kv_lora_rank"]
        q = self.norm(f"{name}.q_a_layernorm", self.project(f"{name}.q_a_proj", x), 1e-6)
        q = self.project(f"{name}.q_b_proj", q).reshape(by_head)
        row = self.project(f"{name}.kv_a_proj_with_mqa", x)
        latent = self.norm(f"{name}.kv_a_layernorm", row[:, :rank], 1e-6)
        kv = self.project(f"{name}.kv_b_proj", latent).reshape(by_head)
        scores = np.einsum("thc,shc->hts", q[..., :plain], kv[..., :plain])
        scores += np.einsum("thc,sc->hts", q[..., plain:], row[:, rank:])
        scores = np.where(np.tri(len(x)), scores / np.sqrt(q.shape[-1]), -np.inf)
        return np.einsum("hts,shc->thc", softmax(scores), kv[..., plain:])

    def mixer(self, name: str, layer: int, x: Array) -> Array:
        is_delta = layer + 1 in self.config["linear_attn_config"]["kda_layers"]
        heads = (self.delta_attention if is_delta else self.latent_attention)(name, x)
        gate = sigmoid(self.project(f"{name}.g_proj", x))
        return self.project(f"{name}.o_proj", heads.reshape(gate.shape) * gate)

    def glu(self, name: str, x: Array, parts: str = "gate_proj up_proj down_proj") -> Array:
        gate, up, down = (f"{name}.{part}" for part in parts.split())
        a, b = self.project(gate, x), self.project(up, x)
        a_cap = self.config["activation_situ_beta"]
        b_cap = self.config["activation_situ_linear_beta"]
        hidden = a_cap * np.tanh(a / a_cap) * sigmoid(a) * b_cap * np.tanh(b / b_cap)
        return self.project(down, hidden)

    def mixture(self, name: str, x: Array) -> Array:
        scores = sigmoid(self.project(f"{name}.gate", x))
        keys = scores + self.vector(f"{name}.gate.e_score_correction_bias")
        weights = scores * ((-keys).argsort().argsort() < self.config["num_experts_per_token"])
        weights *= self.config["routed_scaling_factor"] / weights.sum(-1, keepdims=True)
        latent = self.project(f"{name}.routed_expert_down_proj", x)
        total = np.zeros_like(latent)
        for expert, weight in enumerate(weights.T):
            total += weight[:, None] * self.glu(f"{name}.experts.{expert}", latent, "w1 w3 w2")
        total = self.norm(f"{name}.routed_expert_norm", total)
        routed = self.project(f"{name}.routed_expert_up_proj", total)
        return routed + self.glu(f"{name}.shared_experts", x)

    def blend(self, site: str, blocks: list[Array]) -> Array:
        candidates = np.stack(blocks, axis=1)
        scores = self.project(f"{site}_res_proj", self.norm(f"{site}_res_norm", candidates))
        return np.einsum("tb,tbc->tc", softmax(scores[..., 0]), candidates)

    def logits(self, ids: Array) -> Array:
        # The closed blocks, and then the open one.
        blocks = [self.tensors["model.embed_tokens.weight"].values()[ids].astype("f8")]
        for layer in range(self.config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            x = self.norm(f"{name}.input_layernorm", self.blend(f"{name}.self_attention", blocks))
            if layer % self.config["attn_res_block_size"] == 0:
                blocks.append(np.zeros_like(x))
            blocks[-1] += self.mixer(f"{name}.self_attn", layer, x)
            x = self.norm(f"{name}.post_attention_layernorm", self.blend(f"{name}.mlp", blocks))
            if layer < self.config["first_k_dense_replace"]:
                blocks[-1] += self.glu(f"{name}.mlp", x)
            else:
                blocks[-1] += self.mixture(f"{name}.block_sparse_moe", x)
        x = self.norm("model.norm", self.blend("model.output_attn", blocks))
        return self.project("lm_head", x)
