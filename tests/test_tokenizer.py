"""Tokenizer files of both kinds. tests/oracle compares the ids with other implementations."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import write_format
from support.probe import Probe, ProbeError
from support.vocabulary import END_OF_TURN, FIRST_CONTROL, TOKENS


def ids(*pieces):
    return [TOKENS.index(piece.encode()) for piece in pieces]


def edited(folder, change):
    path = write_format(folder, "chatml") / "tokenizer.json"
    file = json.loads(path.read_text())
    change(file)
    path.write_text(json.dumps(file))
    return folder


def encode(folder, text, markup=False):
    with Probe(folder, 420) as probe:
        return probe.encode(text, markup)


def add_token(file, content, **flags):
    file["added_tokens"].append({"id": 400, "content": content, "special": False} | flags)


def split_by(pattern, behavior="Isolated"):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior}
    steps = [split, {"type": "ByteLevel", "use_regex": False}]
    return lambda file: file.update(pre_tokenizer={"type": "Sequence", "pretokenizers": steps})


@pytest.fixture(scope="module", params=["chatml", "kimi"])
def probe(request, tmp_path_factory):
    with Probe(write_format(tmp_path_factory.mktemp("words"), request.param)) as opened:
        yield opened


def test_merges_within_pieces(probe):
    assert probe.encode(" What is a note?\n\n") == ids(
        " What", " is", " a", " ", "no", *"te?", "\n\n"
    )


def test_marker_after_punctuation_is_one_token(probe):
    assert probe.encode("no.<|im_end|>!", True) == [*ids("no", "."), END_OF_TURN, *ids("!")]


@settings(max_examples=200)
@given(st.lists(st.text() | st.sampled_from(["<|im_end|>", "\0", " the", "😀"])).map("".join))
def test_plain_text_comes_back_whole_and_has_no_control_token(probe, text):
    assert b"".join(TOKENS[token] for token in probe.encode(text)).decode() == text


def test_long_word_is_merged_throughout(probe):
    assert probe.encode("no" * 100_000) == ids("no") * 100_000


def test_word_past_the_limit_is_refused(tmp_path):
    with pytest.raises(ProbeError, match="bad input: .*word of 4194305 bytes"):
        encode(write_format(tmp_path, "chatml"), "a" * (4 * 2**20 + 1))


def test_merges_written_as_arrays(tmp_path):
    def as_arrays(file):
        file["model"]["merges"] = [merge.split(" ") for merge in file["model"]["merges"]]

    assert encode(edited(tmp_path, as_arrays), " hello world") == ids(" hello", " world")


@pytest.mark.parametrize(("ignore", "pieces"), [(True, ["yes"]), (False, [*"yes"])])
def test_ignore_merges(tmp_path, ignore, pieces):
    edited(tmp_path, lambda file: file["model"].update(merges=[], ignore_merges=ignore))
    assert encode(tmp_path, "yes") == ids(*pieces)


def test_nfc(tmp_path):
    edited(tmp_path, lambda file: file.update(normalizer={"type": "NFC"}))
    assert encode(tmp_path, "e\u0301 \u212a") == ids("é", " ", "K")
    with pytest.raises(ProbeError, match="bad input: .*combining marks"):
        encode(tmp_path, "e" + "\u0301\u0323" * 1000)


def test_added_token_with_structure_is_a_control_token_even_if_not_special(tmp_path):
    edited(tmp_path, lambda file: add_token(file, "<think>"))
    assert encode(tmp_path, "<think>") == ids("<", "think", ">")
    assert encode(tmp_path, "<think>", markup=True) == [400]


def test_added_word_is_found_in_plain_text(tmp_path):
    edited(tmp_path, lambda file: add_token(file, "   "))
    assert encode(tmp_path, "no    no") == [*ids("no"), 400, *ids(" ", "no")]


@pytest.mark.parametrize("ignore_merges", [True, False])
def test_merges_do_not_lead_to_a_control_token(tmp_path, ignore_merges):
    def make_special(file):
        add_token(file, "think", id=ids("think")[0], special=True)
        file["model"]["ignore_merges"] = ignore_merges

    assert encode(edited(tmp_path, make_special), "think") == ids("thin", "k")


def test_classes_mean_what_they_do_in_oniguruma(tmp_path):
    def join_to_space(file):
        split_by(r" ?[^\s\p{Han}]|\s")(file)
        file["model"]["vocab"] |= {"Ġá": 401, "Ġã": 402}  # lead bytes of U+180E and of 。
        file["model"]["merges"] = ["Ġ á", "Ġ ã"]

    edited(tmp_path, join_to_space)
    assert encode(tmp_path, " \u180e")[0] == 401  # not white space
    assert encode(tmp_path, " 。")[0] == 402  # not Han
    assert encode(tmp_path, " \u3000")[0] == ord(" ")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["model"].update(type="Unigram"), "unsupported: .*Unigram"),
        (lambda file: file["model"].update(byte_fallback=True), "unsupported: .*byte_fallback"),
        (lambda file: file.update(normalizer={"type": "NFKC"}), "unsupported: .*normalizer.*NFKC"),
        (lambda file: file.update(pre_tokenizer={"type": "Metaspace"}), "unsupported: .*Metaspace"),
        (lambda file: file.update(pre_tokenizer=None), "unsupported: .*ByteLevel"),
        (lambda file: file["pre_tokenizer"].update(add_prefix_space=True), "add_prefix_space"),
        (lambda file: add_token(file, "<mask>", lstrip=True), "unsupported: .*<mask>.*lstrip"),
        (split_by("a", "Removed"), "unsupported: .*Removed"),
        (split_by(r"[\p{L}&&[^a]]"), "unsupported: .*&&"),
        (split_by("(a"), "unsupported: .*parenthesis"),
        (lambda file: add_token(file, "<x>", id=420), "damaged: .*token 420 is outside"),
        (lambda file: file["model"]["merges"].append("x y"), r"damaged: .*merges\[\d+\] names"),
        (lambda file: file["model"]["merges"].append(7), r"damaged: .*merges\[\d+\] is malformed"),
        (lambda file: file["model"].pop("vocab"), "damaged: .*tokenizer.json: model.vocab"),
    ],
)
def test_refusal_names_the_cause(tmp_path, change, message):
    with pytest.raises(ProbeError, match=message):
        encode(edited(tmp_path, change), "hello")


@pytest.mark.parametrize(
    ("kind", "name"), [("chatml", "tokenizer.json"), ("kimi", "tiktoken.model")]
)
def test_file_saved_on_windows(tmp_path, kind, name):
    path = write_format(tmp_path, kind) / name
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert encode(tmp_path, " hello") == ids(" hello")


def test_rank_file_with_a_line_missing(tmp_path):
    path = write_format(tmp_path, "kimi") / "tiktoken.model"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:300] + lines[301:]))
    with pytest.raises(ProbeError, match="damaged: .*tiktoken.model: rank 300 is missing"):
        encode(tmp_path, "hello")
    path.write_text("".join(lines[:300]))
    with pytest.raises(ProbeError, match="damaged: .*tiktoken.model: rank 300 is missing"):
        encode(tmp_path, "hello")


def test_settings_may_have_an_integer_too_large_for_c(tmp_path):
    path = write_format(tmp_path, "kimi") / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model_max_length": int(1e30)}))
    assert encode(tmp_path, "[BOS]", markup=True) == [FIRST_CONTROL]


def test_folder_without_a_tokenizer(tmp_path):
    with pytest.raises(ProbeError, match="unsupported: .*has no tokenizer"):
        encode(tmp_path, "hello")


def test_ids_of_moonshots_tokenizer(shared):
    expected = json.loads((shared / "data/k3-tiny/expected.json").read_text())
    with Probe(shared / "data/k3-tiny") as k3:
        assert k3.encode(expected["prompt"]) == expected["prompt_ids"]
        pictured = k3.ask("render", text=expected["image_prompt"], images=[[75, 45, 1]])
        assert pictured["ids"] == expected["image_prompt_ids"]
