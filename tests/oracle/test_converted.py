"""A published model, converted."""

import json
from pydoc_data.topics import topics

import pytest
from huggingface_hub import snapshot_download

GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
PROSE = " ".join(topics["execmodel"].split())[:2500]


@pytest.fixture(scope="module")
def granite():
    return snapshot_download(GRANITE, allow_patterns=["*.json", "*.txt", "model*.safetensors"])


def test_three_bits_keep_real_weights_and_answer_in_less_memory(db, granite, tmp_path):
    options = {"experts": "TCQ3"}
    summary = json.loads(db.one("SELECT waste_convert(?, ?, ?)", granite, tmp_path, options))
    error = "SELECT avg(weight_error) FROM waste_verify(?, ?) WHERE layer IS NOT NULL"
    assert db.one(error, tmp_path, granite) < 0.16
    db.attach(tmp_path, budget="400M", context=512)
    assert "Rome" in db.generate("What is the capital of Italy?", max_tokens=20)
    assert db.stats()["memory_bytes"] <= 400 << 20 < summary["bytes"]


def test_the_default_conversion_keeps_the_perplexity(db, granite, tmp_path):
    db.one("SELECT waste_convert(?, ?)", granite, tmp_path)
    original, converted = (
        db.one("SELECT waste_perplexity(?, ?)", PROSE, {"model": db.attach(path)})
        for path in (granite, tmp_path)
    )
    assert converted < 1.02 * original
