"""The small files of a published model, for the comparisons in tests/oracle."""

from pathlib import Path

import pytest
from huggingface_hub import snapshot_download


def tokenizer_folder(repository: str) -> Path:
    """Downloads the model's JSON files, or skips the test."""
    try:
        return Path(snapshot_download(repository, allow_patterns=["*.json"]))
    except OSError as error:
        pytest.skip(f"{repository} does not download: {error}")
