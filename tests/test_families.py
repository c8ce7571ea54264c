"""Every family and stored format gives the logits that its oracle does."""

import functools

import numpy as np
import pytest

from support.checkpoint import as_hub_cache
from support.configs import DELTA, K3_TEXT
from support.container import write_container
from support.goldens import LENGTHS, PROMPT, golden_logits, relative_error
from support.k3_reference import K3
from support.models import CHECKPOINTS, CONTAINERS, dequantized, write_variant
from support.sql import literal, shell
from support.tensors import read_safetensors

TOLERANCE = 1e-5


@pytest.fixture(params=["portable", "avx2", "avxvnni", "avx512", "avx512vbmi", "neon"])
def kernels(request):
    return request.param


@functools.cache
def logits_with(kernels, folder, precision):
    """A row for each of LENGTHS, from a process of its own, as a process has one kernel set."""
    calls = (f"SELECT hex(waste_logits({literal(PROMPT[:n].tolist())}));" for n in LENGTHS)
    run = shell(
        f"SELECT waste_attach({literal(folder)}, {literal({'precision': precision})});"
        f"{''.join(calls)} SELECT kernels FROM waste_stats;",
        env={"WASTE_KERNELS": kernels},
    )
    if "this CPU runs only" in run.stderr:
        pytest.skip(f"this CPU lacks {kernels}")
    assert run.stderr == ""
    _, *rows, used = run.stdout.split()
    assert used == kernels
    return np.array([np.frombuffer(bytes.fromhex(row), "<f4") for row in rows])


def errors(actual, expected):
    return [relative_error(*pair) for pair in zip(actual, expected, strict=True)]


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_exact_matches_the_oracle(model, kernels, name):
    logits = logits_with(kernels, model(name), "exact")
    assert np.max(errors(logits, golden_logits(name))) < TOLERANCE


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_the_logits_of_its_weights(model, kernels, name):
    expected = logits_with(kernels, dequantized(model(name)), "exact")
    assert np.max(errors(logits_with(kernels, model(name), "exact"), expected)) < TOLERANCE


# Random layers amplify rounding, and a swap of two experts that nearly tie changes everything after
# it. So these have one layer, which uses all its experts.
ONE_KIMI_LAYER = {
    "num_hidden_layers": 1,
    "first_k_dense_replace": 0,
    "num_experts_per_token": 12,
    "linear_attn_config": DELTA | {"kda_layers": [], "full_attn_layers": [1]},
}
STEADY = {
    "kimi-linear": ONE_KIMI_LAYER,
    "k3": {"text_config": K3_TEXT | ONE_KIMI_LAYER},
    "gpt-oss": {
        "num_hidden_layers": 1,
        "layer_types": ["sliding_attention"],
        "num_experts_per_tok": 12,
        "experts_per_token": 12,
    },
}


@pytest.fixture(scope="module", params=["k3", "gpt-oss", *CONTAINERS])
def steady_quantized(request, tmp_path_factory):
    source, *formats = CONTAINERS.get(request.param, [request.param])
    folder = write_variant(tmp_path_factory.mktemp("steady"), source, **STEADY[source])
    return write_container(folder, folder / "container", *formats) if formats else folder


def test_fast_stays_close_to_exact(kernels, steady_quantized):
    fast, exact = (logits_with(kernels, steady_quantized, mode) for mode in ("fast", "exact"))
    # Twice what int8 activations alone cost the NumPy reference on the worst of these, K3.
    assert 0 < np.max(errors(fast, exact)) < 0.1


def test_a_hub_cache_of_symbolic_links(db, model, tmp_path):
    db.attach(as_hub_cache(model("kimi-linear"), tmp_path / "models--a--b"), precision="exact")
    assert relative_error(db.logits(PROMPT), golden_logits("kimi-linear")[-1]) < TOLERANCE


@pytest.fixture(scope="module")
def moonshot(shared):
    """A tiny K3, and what Moonshot's own code computes from it."""
    folder = shared / "data/k3-tiny"
    expected = read_safetensors(folder / "expected.safetensors")
    return folder, {name: tensor.stored for name, tensor in expected.items()}


def test_the_k3_reference_matches_moonshot(moonshot):
    folder, expected = moonshot
    logits = K3(folder).logits(expected["text.ids"])
    assert np.max(errors(logits, expected["text.logits"])) < TOLERANCE


def test_k3_matches_moonshot(db, moonshot):
    folder, expected = moonshot
    db.attach(folder, precision="exact")
    ids = expected["text.ids"]
    logits = np.array([db.logits(ids[: end + 1]) for end in range(len(ids))])
    print("relative error", relative_error(logits, expected["text.logits"]))
    assert np.abs(logits - expected["text.logits"]).max() < 1e-3
    assert np.max(errors(logits, expected["text.logits"])) < TOLERANCE


def test_k3_continues_as_moonshot_does(db, moonshot):
    folder, expected = moonshot
    db.attach(folder, precision="exact")
    ids, continuation = expected["text.ids"].tolist(), expected["greedy.ids"].tolist()
    assert db.greedy_ids(ids, len(continuation)) == continuation
    prompt = db.detokenize(ids)
    assert db.tokenize(prompt) == ids
    assert db.generate(prompt, raw=True, max_tokens=16) == db.detokenize(continuation)
