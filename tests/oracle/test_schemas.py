"""JSON Schema on a real model, with its real vocabulary."""

import json
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from support.schemas import check_generated_schemas


@pytest.fixture
def smollm(db):
    files = ["*.json", "*.txt", "model*.safetensors"]
    db.attach(Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)))
    return db


def test_every_output_for_generated_schemas_is_valid(smollm):
    whole = check_generated_schemas(smollm, count=200, temperature=0)
    print(f"{whole} of 200 values were whole")
    assert whole > 150


def test_facts_come_out(smollm):
    properties = {"name": {"type": "string"}, "age": {"type": "integer"}}
    schema = {"properties": properties, "required": [*properties]}
    text = smollm.one("SELECT waste_extract('Maria Lopez is 47 years old.', ?)", schema)
    assert json.loads(text) == {"name": "Maria Lopez", "age": 47}
