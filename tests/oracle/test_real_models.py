"""Published weights, against transformers in float32."""

import math
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from oracle import reference
from support.container import write_container
from support.goldens import relative_error

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
# English prose that comes with every Python: the language reference on its execution model.
PROSE = " ".join(topics["execmodel"].split())[:5000]
QUESTION = "Explain in detail why the sky is blue, and why sunsets are red."


class Published:
    def __init__(self, repository):
        files = ["*.json", "*.txt", "model*.safetensors"]
        self.folder = Path(snapshot_download(repository, allow_patterns=files))
        self.tokenizer = AutoTokenizer.from_pretrained(self.folder)
        self.model = reference.load(self.folder)

    def chat_ids(self, user, system=None):
        turns = [("system", system), ("user", user)]
        messages = [{"role": role, "content": text} for role, text in turns if text]
        return self.tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids

    def greedy_ids(self, ids, count):
        output = self.model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=count)
        return output[0, len(ids) :].tolist()

    def log_probabilities(self, ids):
        """Of each token but the first."""
        logits = torch.tensor(reference.logits(self.model, ids[:-1]))
        return logits.log_softmax(-1)[range(len(logits)), ids[1:]].double().numpy()


@pytest.fixture(scope="module")
def smollm():
    return Published(SMOLLM)


def perplexity(db, folder, precision):
    db.attach(folder, precision=precision, name="scored")
    return db.one("SELECT waste_perplexity(?)", PROSE)


def worst_error(db, published, ids):
    expected = reference.logits(published.model, ids)
    lengths = 1, 2, len(ids) // 4, len(ids)
    errors = [relative_error(db.logits(ids[:n]), expected[n - 1]) for n in lengths]
    print("relative errors", errors)
    return np.max(errors)


def test_logits_of_a_long_text(db, smollm):
    # For a dense model only: in a long text some two experts tie within rounding, and either wins.
    db.attach(smollm.folder, precision="exact")
    assert worst_error(db, smollm, smollm.tokenizer.encode(PROSE)[:300]) < 1e-4


@pytest.mark.parametrize("repository", [SMOLLM, GRANITE])
def test_greedy_text(db, repository):
    published = Published(repository)
    db.attach(published.folder, precision="exact")
    system = "You are a physics teacher."  # Granite's default one holds today's date
    prompt = published.chat_ids(QUESTION, system)
    reply = published.greedy_ids(prompt, 64)
    assert len(reply) == 64
    assert db.generate(QUESTION, system=system, max_tokens=64) == published.tokenizer.decode(reply)
    assert worst_error(db, published, prompt + reply) < 1e-4


def test_64_greedy_tokens(db, smollm):
    db.attach(smollm.folder, precision="exact")
    prompt = smollm.chat_ids(QUESTION)
    assert db.greedy_ids(prompt, 64) == smollm.greedy_ids(prompt, 64)


def test_perplexity(db, smollm):
    expected = math.exp(-smollm.log_probabilities(smollm.tokenizer.encode(PROSE)).mean())
    assert perplexity(db, smollm.folder, "exact") == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("form", ["Q8G", "Q4G"])
def test_fast_perplexity_is_within_one_percent_of_exact(db, smollm, tmp_path, form):
    container = write_container(smollm.folder, tmp_path / "smollm.waste", trunk=form)
    fast, exact = (perplexity(db, container, precision) for precision in ("fast", "exact"))
    print(form, "fast", fast, "exact", exact)
    assert fast != exact
    assert fast == pytest.approx(exact, rel=0.01)


def label_probabilities(published, prompt, labels):
    """At each token, a softmax over the tokens that some label could go on with."""
    tokenizer = published.tokenizer
    paths = [[*tokenizer.encode(label), tokenizer.eos_token_id] for label in labels]
    probabilities = []
    for path in paths:
        logits = reference.logits(published.model, prompt + path[:-1])[len(prompt) - 1 :]
        probability = 1.0
        for depth, row in enumerate(np.exp(logits.astype("f8"))):
            rivals = {other[depth] for other in paths if other[:depth] == path[:depth]}
            probability *= row[path[depth]] / row[list(rivals)].sum()
        probabilities.append(probability)
    return np.array(probabilities)


def label_prompt(published, text, labels):
    instruction = ["Answer with exactly one of these labels, and nothing else:", *labels]
    return published.chat_ids(text, system="\n".join(instruction))


@pytest.mark.parametrize(
    "labels",
    [
        ["billing", "bug", "idea"],
        ["very positive", "very negative", "somewhat positive", "somewhat negative", "neutral"],
        ["bug", "bug report", "bug report about billing", "feature", "feature request"],
    ],
    ids=["plain", "shared starts", "one starts another"],
)
def test_labels_and_probabilities(db, smollm, labels):
    db.attach(smollm.folder, precision="exact")
    texts = [
        "I was charged twice.",
        "It crashes on start!",
        "I love it. Could it have a dark mode?",
    ]
    db.execute("CREATE TABLE notes(body)")
    db.executemany("INSERT INTO notes VALUES (?)", zip(texts))
    query = "SELECT key, text, probability FROM waste_map('SELECT body, body FROM notes', ?)"
    rows = db.rows(query, {"labels": labels})
    assert [row[0] for row in rows] == texts
    for text, label, probability in rows:
        expected = label_probabilities(smollm, label_prompt(smollm, text, labels), labels)
        print(label, probability, expected.max())
        assert label == labels[expected.argmax()]
        assert probability == pytest.approx(expected.max(), abs=1e-4)


def test_score(db, smollm):
    db.attach(smollm.folder, precision="exact")
    question, labels = "Is Rome in Italy?", ["yes", "no"]
    yes, _ = label_probabilities(smollm, label_prompt(smollm, question, labels), labels)
    assert db.one("SELECT waste_score(?)", question) == pytest.approx(yes, abs=1e-4)
