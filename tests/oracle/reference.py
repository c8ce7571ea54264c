"""Loads a checkpoint into transformers, in float32."""

import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from support.checkpoint import read_tensors, write_checkpoint
from support.tensors import Array, Config, Tensor, read_json


def expand_fp8(codes: Tensor, scales: Tensor, block: list[int]) -> Array:
    values = torch.tensor(codes.stored).view(torch.float8_e4m3fn).float().numpy()
    rows, columns = values.shape
    return values * np.kron(scales.stored, np.ones(block, "f4"))[:rows, :columns]


def expand_mxfp4(blocks: Tensor, scales: Tensor) -> Array:
    packed = torch.tensor(blocks.stored), torch.tensor(scales.stored)
    return convert_moe_packed_tensors(*packed, dtype=torch.float32).numpy()


def expand(tensors: dict[str, Tensor], quantization: Config) -> None:
    """Decodes quantized weights first, as transformers would round them to bfloat16 on a CPU."""
    for name in list(tensors):
        if (stem := name.removesuffix("_scale_inv")) != name:
            values = expand_fp8(tensors[stem], tensors.pop(name), quantization["weight_block_size"])
        elif (stem := name.removesuffix("_scales")) != name:
            values = expand_mxfp4(tensors.pop(f"{stem}_blocks"), tensors.pop(name))
        else:
            continue
        tensors[stem] = Tensor("F32", values)


def load_plain(folder: Path) -> transformers.PreTrainedModel:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    assert not report["missing_keys"], "transformers would fill these at random"
    return model


def load(folder: Path) -> transformers.PreTrainedModel:
    config = read_json(folder / "config.json")
    quantization = config.pop("quantization_config", None)
    if not quantization:
        return load_plain(folder)
    if config["model_type"] == "kimi_k2":
        config["model_type"] = "deepseek_v3"  # as K2's own `architectures` says
    tensors = read_tensors(folder)
    expand(tensors, quantization)
    with tempfile.TemporaryDirectory() as plain:
        write_checkpoint(Path(plain), config, tensors)
        return load_plain(Path(plain))


@torch.no_grad()
def logits(model: transformers.PreTrainedModel, ids: list[int]) -> Array:
    """A row for each position."""
    return model(torch.tensor([ids])).logits[0].numpy()
