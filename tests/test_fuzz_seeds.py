"""Replays what the fuzzers start from, and every input with which they have found a fault."""

import os
import subprocess

import pytest

from fuzz.seeds import FINDINGS, TARGETS, write_seeds
from support.sql import BUILD


@pytest.fixture(scope="module")
def seeds(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("seeds")
    write_seeds(folder, model)
    return folder


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_are_used_and_findings_do_no_harm(seeds, target):
    sound, found = sorted((seeds / target).iterdir()), sorted((FINDINGS / target).glob("*"))
    replay = subprocess.run(
        [BUILD / "tests/fuzz/replay", *sound, *found],
        env=os.environ | {"FUZZ_TARGET": target, "FUZZ_SEEDS": str(seeds)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (replay.returncode, replay.stderr) == (0, ""), replay.stdout
    assert replay.stdout.splitlines()[: len(sound)] == [f"{seed}: used" for seed in sound]
