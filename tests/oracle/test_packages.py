"""Each way of installing with pip runs a real model, in a new environment outside the checkout."""

import sys

import pytest
from huggingface_hub import snapshot_download

from support.packaging import EXAMPLES, loading_python, run
from support.sql import ROOT

pytestmark = pytest.mark.slow

QUESTION = "What is the capital of Italy?"


def wheel_from_sdist(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=ROOT)
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", folder, *folder.glob("*.tar.gz"))
    return next(folder.glob("*.whl"))


def latest_commit(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel_from_sdist, latest_commit])
def test_the_installed_package_runs_smollm(source, tmp_path):
    model = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
    )
    run(loading_python(), "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(programs / "pip", "install", source(tmp_path))
    assert "Rome" in run(programs / "python", EXAMPLES / "example.py", model, QUESTION)
    assert "Rome" in run(programs / "waste", "run", model, QUESTION, "-n", "16")
