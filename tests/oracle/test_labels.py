"""Labels and their probabilities on a real model, against the same scoring in transformers."""

import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.labels import label_probabilities

INSTRUCTION = "Answer with exactly one of these labels, and nothing else:"
TEXTS = ["I was charged twice this month.", "The app crashes on start.", "Please add dark mode."]
LABELS = [
    ["billing", "bug", "idea"],
    ["bug", "bug report", "bug fix", "feature request", "feature flag", "billing problem"],
]


def test_labels_agree_with_transformers(db):
    path = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
    )
    db.attach(path, precision="exact")
    tokenizer = AutoTokenizer.from_pretrained(path)
    network = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32)
    for labels in LABELS:
        for text in TEXTS:
            messages = [
                {"role": "system", "content": "\n".join([INSTRUCTION, *labels])},
                {"role": "user", "content": text},
            ]
            rendered = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False
            )
            prompt = tokenizer.encode(rendered)
            with torch.no_grad():
                expected = label_probabilities(
                    lambda ids, p=prompt: network(torch.tensor([p + ids])).logits[0, -1].numpy(),
                    [tokenizer.encode(label) for label in labels],
                    [tokenizer.eos_token_id],
                )
            [(label, probability)] = db.rows(
                "SELECT text, probability FROM waste_map(?, ?)",
                f"SELECT 1, '{text}'",
                {"labels": labels},
            )
            assert label == labels[expected.index(max(expected))]
            assert probability == pytest.approx(max(expected), abs=1e-4)
