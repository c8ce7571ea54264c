"""Sampling, labels and perplexity, each against the same sums done on waste_logits."""

import re
from collections import Counter

import apsw
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.labels import label_probabilities
from support.vocabulary import END_OF_TURN

PROMPT = "The quick brown fox"


def softmax(logits):
    weights = np.exp(logits.astype(float) - logits.max())
    return weights / weights.sum()


@pytest.mark.parametrize(
    "filters", [{}, {"top_k": 5}, {"top_p": 0.3}, {"min_p": 0.4}, {"top_k": 20, "top_p": 0.5}]
)
def test_draws_follow_the_distribution(db, model, filters):
    db.attach(model("llama"))
    draws, temperature = 800, 0.5
    shares = softmax(db.logits(db.tokenize(PROMPT)) / temperature)
    order = np.argsort(-shares)[: filters.get("top_k")]
    ahead = np.cumsum(shares[order]) - shares[order]
    order = order[ahead < filters.get("top_p", 2) * shares[order].sum()]
    order = order[shares[order] >= filters.get("min_p", 0) * shares.max()]
    expected = Counter()
    for token in order:  # a reply leaves out control tokens and a character that is cut short
        text = db.detokenize([int(token)])
        plain = "\ufffd" not in text and "<|" not in text
        expected[text if plain else ""] += shares[token] / shares[order].sum()

    options = {"raw": True, "max_tokens": 1, "temperature": temperature, **filters}
    replies = (db.generate(PROMPT, seed=seed, **options) for seed in range(draws))
    seen = Counter("" if "\ufffd" in text or "<|" in text else text for text in replies)
    assert set(seen) <= set(expected)
    for text, share in expected.items():
        assert abs(seen[text] - draws * share) <= 4.5 * np.sqrt(draws * share) + 2, text


def test_seeds(db, model):
    db.attach(model("llama"))
    options = {"max_tokens": 12, "temperature": 1}
    assert db.generate(PROMPT, **options) == db.generate(PROMPT, **options)
    assert db.generate(PROMPT, seed=1, **options) != db.generate(PROMPT, seed=2, **options)
    assert db.generate(PROMPT, top_k=1, **options) == db.generate(PROMPT, max_tokens=12)
    assert db.generate(PROMPT, top_k=10**6, **options) == db.generate(PROMPT, **options)


@pytest.mark.parametrize("name", ["kimi-linear.waste", "llama", "gpt-oss"])
def test_labels_follow_their_definition(db, model, name):
    db.attach(model(name), step_tokens=5)
    prompt = db.tokenize(PROMPT)

    @settings(max_examples=15)
    @given(st.lists(st.text("qxz", min_size=1, max_size=4), min_size=1, max_size=9, unique=True))
    def check(labels):
        expected = label_probabilities(
            lambda path: db.logits(prompt + path),
            [db.tokenize(label) for label in labels],
            [END_OF_TURN],
        )
        [(text, probability)] = db.rows(
            "SELECT text, probability FROM waste_map(?, ?)",
            f"SELECT 1, '{PROMPT}'",
            {"labels": labels, "raw": True, "max_tokens": 1},
        )
        assert text == labels[int(np.argmax(expected))]
        assert probability == pytest.approx(max(expected), rel=1e-9)

    check()


def test_labels_may_be_numbers(db, model):
    db.attach(model("llama"))
    assert db.generate(PROMPT, labels=[1, 2.5, True]) in {"1", "2.5", "true"}


@pytest.mark.parametrize("role", ["system", "developer"])
@pytest.mark.parametrize("content", ["Be brief.", [{"type": "text", "text": "Be brief."}]])
def test_the_model_is_told_of_its_labels(db, model, role, content):
    db.attach(model("llama"))
    sql = "SELECT id, logprob FROM waste_eval(?, ?) LIMIT 3"
    told = "Be brief.\n\nAnswer with exactly one of these labels, and nothing else:\na\nb"
    options = {"labels": ["a", "b"], "messages": [{"role": role, "content": content}]}
    assert db.rows(sql, PROMPT, options) == db.rows(sql, PROMPT, {"system": told})


@pytest.mark.parametrize("wanted", [{"labels": ["true", "false"]}, {"schema": {"type": "boolean"}}])
def test_a_constraint_waits_for_the_end_of_thinking(db, model, wanted):
    """Random weights close their reasoning now and then, and otherwise give no answer."""
    db.attach(model("k3"))
    rows = db.rows(
        "SELECT text, reasoning, error FROM waste_map(?, ?)",
        f"SELECT key, key FROM json_each('{[0] * 90}')",
        {"thinking": True, "temperature": 100, "max_tokens": 120, **wanted},
    )
    answered = [(text, reasoning) for text, reasoning, error in rows if error is None]
    assert answered
    assert all(text in {"true", "false"} and reasoning for text, reasoning in answered)
    assert all(re.search("without a|no whole", error) for _, _, error in rows if error)


def test_a_value_cut_short_fails(db, model):
    db.attach(model("llama"))
    with pytest.raises(apsw.Error, match="no whole JSON value within max_tokens"):
        db.generate(PROMPT, schema={"type": "string", "minLength": 99}, max_tokens=3)


@pytest.mark.parametrize("name", ["kimi-linear.waste", "llama"])
def test_perplexity(db, model, name):
    text = "So it goes, and so it went, over several groups of logits and several steps."
    db.attach(model(name), step_tokens=19)
    ids = db.tokenize(text)
    shares = [softmax(db.logits(ids[:i]))[ids[i]] for i in range(1, len(ids))]
    perplexity = db.one("SELECT waste_perplexity(?)", text)
    assert perplexity == pytest.approx(np.exp(-np.log(shares).mean()), rel=1e-5)
    db.attach(model(name))
    assert db.one("SELECT waste_perplexity(?)", text) == perplexity


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temprature": 1}, 'unknown option "temprature".*temperature'),
        ({"max_tokens": 0}, '"max_tokens" must be an integer from 1 .*, not 0'),
        ({"max_tokens": 1.5}, '"max_tokens" must be an integer'),
        ({"top_p": 1.1}, '"top_p" must be a number from 0 to 1, not 1.1'),
        ({"raw": "yes"}, '"raw" must be true or false'),
        ({"stop": [""]}, '"stop" must be .* none empty'),
        ({"labels": []}, '"labels" must be an array'),
        ({"labels": ["a", "b", "a"]}, '"labels": "a" is there twice'),
        ({"labels": ["a"], "schema": {}}, '"labels" cannot be combined with "schema"'),
        ({"raw": True, "system": "s"}, '"raw" cannot be combined with "system"'),
        ({"system": "s", "messages": [{"role": "user", "content": "c"}, {}]}, r"messages\[1\]"),
        ({"response_format": {"type": "xml"}}, '"response_format" must be'),
    ],
)
def test_bad_options_are_named(db, model, options, message):
    db.attach(model("llama"))
    with pytest.raises(apsw.Error, match=message):
        db.generate(PROMPT, **options)
