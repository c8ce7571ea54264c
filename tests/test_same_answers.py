"""Nothing but the request decides the answer: logits keep their bits whatever the settings."""

import json

import numpy as np
import pytest

from support.goldens import PROMPT
from support.models import CHECKPOINTS, CONTAINERS

IDS = PROMPT[:70]  # more than a page of attention state
CONTEXT = 256


@pytest.fixture(params=[*CHECKPOINTS, *CONTAINERS])
def folder(request, model):
    return model(request.param)


@pytest.fixture(params=["fast", "exact"])
def answer(request, db, folder):
    """Loads the model afresh with some settings, and gives the bytes of its logits."""

    def with_settings(**settings):
        name = db.attach(folder, precision=request.param, context=CONTEXT, **settings)
        logits = db.logits(IDS)
        assert np.isfinite(logits).all()
        db.one("SELECT waste_detach(?)", name)
        return logits.tobytes()

    return with_settings


def test_threads_chunks_and_reading(answer):
    expected = answer(threads=1)
    for settings in (
        {"threads": 3},
        {"threads": 2, "lookahead": False},
        {"direct_io": False, "verify": False},
        {"step_tokens": 1},
        {"step_tokens": 7},
        {"step_tokens": 64},
    ):
        assert answer(**settings) == expected, settings


@pytest.mark.parametrize("folder", ["k3", "deepseek-v3", "llama", "gpt-oss"], indirect=True)
def test_threads_that_share_a_long_context(db, folder):
    """A step of few tokens has its positions shared out, and one of many has its queries."""
    ids, answers = np.resize(PROMPT, 1100), set()
    for threads, step_tokens in [(1, 1100), (3, 1099), (2, 3)]:
        name = db.attach(folder, context=2048, threads=threads, step_tokens=step_tokens)
        answers.add(db.logits(ids).tobytes())
        db.one("SELECT waste_detach(?)", name)
    assert len(answers) == 1


def budgets(db, folder):
    """From the floor to where every weight is resident, closest together at the floor."""

    def plan(budget):
        options = {"context": CONTEXT, "budget": budget}
        return json.loads(db.one("SELECT waste_plan(?, ?)", folder, options))

    def is_resident(plan):
        return all(plan[use] >= plan[f"full_{use}"] for use in ("trunk_bytes", "cache_bytes"))

    floor = plan(1)["floor_bytes"]
    room = next(1 << power for power in range(16, 30) if is_resident(plan(floor + (1 << power))))
    return [floor + room * step**2 // 11**2 for step in range(12)]


def test_twelve_budgets(db, folder, answer):
    assert len({answer(budget=budget) for budget in budgets(db, folder)}) == 1


@pytest.mark.parametrize("folder", ["k3", "k3.waste"], indirect=True)
def test_those_budgets_run_from_streamed_to_resident(db, folder):
    def share_read_again(budget):
        name = db.attach(folder, context=CONTEXT, budget=budget)
        db.logits(PROMPT)
        first = db.stats()["bytes_read"]
        db.logits(PROMPT[::-1])
        second = db.stats()["bytes_read"] - first
        db.one("SELECT waste_detach(?)", name)
        return second / first

    floor, *_, resident = budgets(db, folder)
    assert share_read_again(floor) > 0.8
    assert share_read_again(resident) < 0.3


def test_decoding_follows_prefill(db, folder):
    db.attach(folder)
    prompt = "What is the capital of Italy? " * 3
    reply = db.generate(prompt, raw=True, max_tokens=6)
    expected = db.detokenize(db.greedy_ids(db.tokenize(prompt), 6))
    # A reply leaves out a character that `max_tokens` cuts.
    assert reply in (expected, expected.removesuffix("\N{REPLACEMENT CHARACTER}"))
