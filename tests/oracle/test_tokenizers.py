"""Token ids against `tokenizers` and `tiktoken`, on generated text."""

import base64
import json
import random
import re
import unicodedata

import pytest
import tiktoken
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as steps

from oracle.hub import tokenizer_folder
from support.probe import Probe
from support.sql import ROOT
from support.vocabulary import printable

COUNT = 20_000
REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
MARKERS = ["<|im_end|>", "<|im_start|>", "<|end_of_text|>", "<filename>", "<think>", "</think>"]

CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def cased_words(restriction):
    upper = rf"[\p{{Lu}}\p{{Lt}}\p{{Lm}}\p{{Lo}}\p{{M}}{restriction}]"
    lower = rf"[\p{{Ll}}\p{{Lm}}\p{{Lo}}\p{{M}}{restriction}]"
    return f"{LEAD}{upper}*{lower}+{CONTRACTION}?|{LEAD}{upper}+{lower}*{CONTRACTION}?"


def either(*alternatives):
    return "|".join([*alternatives, SPACES])


KIMI = either(
    r"[\p{Han}]+", cased_words(r"&&[^\p{Han}]"), r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n]*"
)
PATTERNS = {
    "qwen": [either(CONTRACTION, LEAD + r"\p{L}+", r"\p{N}", r" ?[^\s\p{L}\p{N}]+[\r\n]*")],
    "qwen3.5": [
        either(CONTRACTION, LEAD + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")
    ],
    "o200k": [either(cased_words(""), r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n/]*")],
    "deepseek": [
        r"\p{N}{1,3}",
        "[一-龥\u3040-ゟ゠-ヿ]+",
        either(
            r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""",
            r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+",
            r" ?[\p{P}\p{S}]+[\r\n]*",
        ),
    ],
}


def assigned(first, last):
    """The libraries know different versions of Unicode. Since 3.2, they agree."""
    characters = map(chr, range(first, last + 1))
    return [c for c in characters if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Cs")]


SCRIPTS = [
    assigned(*bounds)
    for bounds in [
        *((0, 0x7F), (0x80, 0x24F), (0x2B0, 0x36F), (0x370, 0x52F), (0x590, 0x6FF)),
        *((0x900, 0xDFF), (0xE00, 0xFFF), (0x1100, 0x11FF), (0x1E00, 0x1FFF), (0x2000, 0x218F)),
        *((0x3000, 0x30FF), (0x4E00, 0x4FFF), (0xAC00, 0xAD00), (0xF900, 0xFFFD), (0, 0x2FFFF)),
    ]
]
ODDITIES = [
    *(" ", "  ", "\t", "\n", "\r\n", "\n\n", "\x0b", "\x1c", "\x85", "\xa0", "\u180e", "\u2028"),
    *(
        "\u3000",
        "\u200b",
        "\ufeff",
        "\0",
        "'s",
        "'S",
        "'ſ",
        "'LL",
        "’t",
        "。",
        "、",
        "々",
        "²",
        "٣",
    ),
    *("😀", "👩‍👩‍👧", "🇮🇹", "❤️", "e\u0301", "a\u0323\u0307", "\u212b", "가\u11a8", "가\u11a7"),
    *("HTTPServer", "camelCase", "1234567", "3.14", "});", "://", "<|", "|>", "ǅ"),
]


def generate(count, seed):
    rng = random.Random(seed)
    code = "".join(path.read_text() for path in sorted(ROOT.glob("engine/text/*.c")))

    def fragment():
        kind = rng.randrange(10)
        if kind < 3:
            return "".join(rng.choices(rng.choice(SCRIPTS), k=rng.randint(1, 8)))
        if kind < 7:
            return rng.choice(ODDITIES) * rng.choice([1, 1, 1, 2, 3, 30])
        if kind < 9:
            start = rng.randrange(len(code))
            return code[start : start + rng.randint(1, 80)]
        return rng.choice(".,!?)\"' \n") + rng.choice(MARKERS)

    return ["".join(fragment() for _ in range(rng.randint(0, 9))) for _ in range(count)]


@pytest.fixture(scope="module")
def texts():
    samples = generate(COUNT, seed=1)
    return [*samples, "".join(samples[:3000]), "a" * 60_000 + " " * 60_000 + "中" * 30_000]


def train(patterns, **model):
    reference = Tokenizer(models.BPE(**model))
    splits = [steps.Split(Regex(pattern), "isolated") for pattern in patterns]
    byte_level = steps.ByteLevel(add_prefix_space=False, use_regex=not patterns)
    reference.pre_tokenizer = steps.Sequence([*splits, byte_level])
    reference.decoder = decoders.ByteLevel()
    alphabet = steps.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=6000, initial_alphabet=alphabet, show_progress=False)
    reference.train_from_iterator(generate(3000, seed=2), trainer)
    return reference


def compare(folder, reference, texts):
    with Probe(folder) as probe:
        for markup in (True, False):
            reference.encode_special_tokens = not markup
            for text in texts if markup else texts[:2000]:
                expected = reference.encode(text, add_special_tokens=False).ids
                assert probe.encode(text, markup) == expected, ascii(text)


@pytest.mark.parametrize("repository", REAL)
def test_real_tokenizer(repository, texts):
    folder = tokenizer_folder(repository)
    compare(folder, Tokenizer.from_file(str(folder / "tokenizer.json")), texts)


@pytest.mark.parametrize("name", PATTERNS)
def test_trained_tokenizer(name, texts, tmp_path):
    reference = train(PATTERNS[name], ignore_merges=name == "o200k")
    if name.startswith("qwen"):
        reference.normalizer = normalizers.NFC()
    reference.add_special_tokens(MARKERS)
    reference.save(str(tmp_path / "tokenizer.json"))
    compare(tmp_path, reference, texts)


def test_runs_of_spaces_as_added_tokens(texts, tmp_path):
    """OLMoE's layout, here in the older form of the file: merges as strings, and escapes."""
    reference = train([])
    reference.normalizer = normalizers.NFC()
    reference.add_tokens([AddedToken(" " * size, normalized=True) for size in range(2, 25)])
    file = json.loads(reference.to_str())
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    compare(tmp_path, reference, texts)


def moonshot_chunks(text):
    """Parts of 400,000 characters, cut again after every 25,000 of a run."""
    for start in range(0, len(text), 400_000):
        part = text[start : start + 400_000]
        runs = re.finditer(r"\s+|\S+", part)
        cuts = [cut for run in runs for cut in range(run.start() + 25_000, run.end(), 25_000)]
        yield from (part[a:b] for a, b in zip([0, *cuts], [*cuts, len(part)], strict=True))


def test_kimi_rank_file(texts, tmp_path):
    byte_of = {printable(bytes([byte])): byte for byte in range(256)}
    vocabulary = train([KIMI]).get_vocab()
    ranks = {bytes(map(byte_of.get, token)): rank for token, rank in vocabulary.items()}
    specials = {text: rank for rank, text in enumerate(MARKERS, len(ranks))}
    lines = [b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items()]
    (tmp_path / "tokenizer.model").write_bytes(b"".join(lines))
    listed = [{"id": rank, "text": text} for text, rank in specials.items()]
    (tmp_path / "specials.json").write_text(json.dumps(listed))
    reference = tiktoken.Encoding(
        "kimi", pat_str=KIMI, mergeable_ranks=ranks, special_tokens=specials
    )
    with Probe(tmp_path) as probe:
        for text in [*texts, "".join(texts)]:
            for allowed in ("all", set()):
                expected = [
                    token
                    for chunk in moonshot_chunks(text)
                    for token in reference.encode(
                        chunk, allowed_special=allowed, disallowed_special=()
                    )
                ]
                assert probe.encode(text, markup=allowed == "all") == expected, ascii(text[:200])
