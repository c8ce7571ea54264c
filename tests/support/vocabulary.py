"""A small byte-level vocabulary, written as a tiktoken rank file or as a tokenizer.json."""

import base64
from pathlib import Path

from .tensors import Config, write_json

WORDS = [
    *("system", "user", "assistant", "message", "response", "think", "yes", "no", "true", "false"),
    *(" the", " and", " of", " to", " is", " in", " a", " capital", " What", " hello", " world"),
    *("billing", "bug", "idea", "null", '":', '",', '{"', '"}', "\n\n", "  ", "é", "中文", "😀"),
]
# Every prefix of a word is a token, made from the prefix before it and one byte.
MERGED = list(
    dict.fromkeys(word[:end] for word in map(str.encode, WORDS) for end in range(2, len(word) + 1))
)
TOKENS = [bytes([byte]) for byte in range(256)] + MERGED
# Real models have unused ids after their control tokens, too.
VOCABULARY_SIZE = 420

KIMI_CONTROLS = [
    *("[BOS]", "[EOS]", "<|im_end|>", "<|im_user|>", "<|im_assistant|>", "<|im_system|>"),
    *("<|im_middle|>", "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    *("<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"),
]
K3_CONTROLS = [
    *("[BOS]", "[EOS]", "<|end_of_msg|>", "<|open|>", "<|close|>", "<|sep|>"),
    *("<|media_begin|>", "<|media_content|>", "<|media_end|>", "<|media_pad|>"),
]
CHATML_CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
# Each list has its end-of-turn token third.
FIRST_CONTROL = len(TOKENS)
END_OF_TURN = FIRST_CONTROL + 2

CHATML_TEMPLATE = (
    "{% for message in messages %}"
    "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def added_tokens(controls: list[str]) -> dict[int, Config]:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        token: {"content": text, "special": True} | flags
        for token, text in enumerate(controls, FIRST_CONTROL)
    }


def write_tiktoken(folder: Path, controls: list[str]) -> None:
    lines = (b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(TOKENS))
    (folder / "tiktoken.model").write_bytes(b"".join(lines))
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "TikTokenTokenizer", "added_tokens_decoder": added_tokens(controls)},
    )


def printable(token: bytes) -> str:
    """Byte-level BPE spells the bytes that do not print with the characters from U+0100 on."""
    hidden = [*range(33), *range(127, 161), 173]
    return "".join(chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in token)


def write_tokenizer_json(folder: Path, controls: list[str], template: str) -> None:
    added = added_tokens(controls)
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": token} | entry for token, entry in added.items()],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {printable(token): rank for rank, token in enumerate(TOKENS)},
            "merges": [f"{printable(token[:-1])} {printable(token[-1:])}" for token in MERGED],
        },
    }
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(
        folder / "tokenizer_config.json",
        {"added_tokens_decoder": added, "eos_token": controls[2], "chat_template": template},
    )
