"""Writes what the fuzz targets start from: `python -m fuzz.seeds FOLDER TINY_MODELS`."""

import json
import re
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image

from support.chats import FORMATS, assistant, call, result, system, tool, user, write_format
from support.models import CHECKPOINTS, CONTAINERS, write_variant
from support.schemas import random_schema
from support.sql import ROOT, Database
from support.tensors import Config, read_json, write_json

FINDINGS = Path(__file__).with_name("findings")
Seeds = Iterator[Config]

# Only the converter writes these.
TRELLISES = {f"tcq{bits}.waste": f"TCQ{bits}" for bits in (2, 3, 4)}

PLACE = {"type": "object", "properties": {"x": {"type": "number", "minimum": 0}}, "required": ["x"]}
KINDS = {"type": "array", "items": {"enum": ["a", 1]}, "default": [], "description": "Kinds"}
TOOLS = [tool("f", "Find", ["city"], city={"type": "string"}, n={"oneOf": [PLACE, KINDS]})]
CHAT = [system("Be"), user("é"), assistant("no", reasoning_content="Hm"), user("中文 12")]
TOOL_CHAT = [user("a"), assistant("", call("1", "f", '{"city": "b", "n": 2}')), result("1", "c")]
WITHOUT_TOOLS = ["chatml", "olmoe", "deepseek-v3", "deepseek-v3.1"]

ARGUMENTS = '{"city": "Orléans", "n": 2}'
# By a control token that the syntax needs.
REPLIES = {
    "<|im_end|>": ["yes ", 0xE4, 0xB8, 0xAD, " the end", "<|im_end|>"],
    "</think>": ["<think>", "\nHm\n", "</think>", "\n\nyes"],
    "<|tool_call|>": ["<|tool_call|>", f'[{{"name": "f", "arguments": {ARGUMENTS}}}]'],
    "<|end_of_role|>": ["Here is my thought process:", "Hm", "Here is my response:", "<response>"],
    "<tool_call>": [
        *("<tool_call>", f'\n{{"name": "f", "arguments": {ARGUMENTS}}}\n', "</tool_call>"),
        *("<tool_call>", "\n<function=f>\n", "<parameter=n>\n2\n</parameter>\n", "</function>"),
    ],
    "<|tool_call_begin|>": [
        *("<|tool_calls_section_begin|>", "<|tool_call_begin|>", "functions.f:0"),
        *("<|tool_call_argument_begin|>", ARGUMENTS, "<|tool_call_end|>"),
    ],
    "<|open|>": [
        *("Hm<|close|>think<|sep|>", "<|open|>response<|sep|>", "a<|close|>response<|sep|>"),
        *("<|open|>tools<|sep|>", '<|open|>call tool="f" index="1"<|sep|>'),
        *('<|open|>argument key="n" type="number"<|sep|>2', "<|close|>argument<|sep|>"),
        *("<|close|>call<|sep|>", "<|close|>tools<|sep|>"),
    ],
    "<|channel|>": [
        *("<|channel|>analysis<|message|>Hm<|end|>", "<|start|>assistant", "<|channel|>"),
        *("commentary to=functions.f", "<|constrain|>json<|message|>", ARGUMENTS, "<|call|>"),
    ],
    "<｜tool▁sep｜>": [
        *("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "function<｜tool▁sep｜>"),
        *("f\n```json\n", ARGUMENTS, "\n```", "<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>"),
    ],
}

SPLIT = {"type": "Split", "behavior": "Isolated", "invert": False}
PIPELINE = {
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}]},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "Digits", "individual_digits": True},
            SPLIT | {"pattern": {"Regex": r"(?i:'s)|\p{L}+|\p{N}{1,3}|\s+(?!\S)|\s+"}},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ],
    },
}
LAYOUT = {role: [f"<|im_start|>{role}", "<|im_end|>"] for role in ["system", "user", "assistant"]}


def folders(names: list[str]) -> Seeds:
    for name in names:
        yield {"model": name, "options": {"precision": "fast"}}
        if name.startswith("k3"):
            yield {"model": name, "options": {"precision": "exact"}, "text": "a", "images": 1}


def containers() -> Seeds:
    yield from folders([*CONTAINERS, *TRELLISES])


def checkpoints() -> Seeds:
    yield from folders(list(CHECKPOINTS))
    yield {"model": "llama", "model.safetensors": {}, "misstated": 0, "text": "a"}


def records() -> Seeds:
    for name in [*CONTAINERS, *TRELLISES]:
        for precision in ["fast", "exact"]:
            options = {"verify": False, "precision": precision}
            yield {"model": name, "options": options, "records": [[64, 0]], "codebooks": [[32, 0]]}


def talk(name: str) -> Config:
    has_tools = name not in WITHOUT_TOOLS
    return {"model": f"format-{name}"} | (
        {"messages": TOOL_CHAT, "tools": TOOLS} if has_tools else {"messages": CHAT}
    )


def tokenizers() -> Seeds:
    plain = {"messages": CHAT, "reply": REPLIES["<|im_end|>"]}
    yield from (plain | talk(name) for name in FORMATS)
    yield plain | {"model": "k3.waste", "generation_config.json": {"eos_token_id": [1, 2]}}
    yield plain | {"model": "llama", "tokenizer.json": PIPELINE}
    yield plain | {"model": "llama", "chat.json": LAYOUT | {"open": "<|im_start|>assistant"}}
    yield plain | {"model": "llama", "chat_template.jinja": FORMATS["chatml"][1]}


def options() -> Seeds:
    for name in FORMATS:
        seed = talk(name)
        yield {"model": seed.pop("model"), "options": seed | {"thinking": False}, "text": "a"}
    parts = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": ""}}]
    yield {"model": "k3", "options": {"messages": [user(parts)], "image_tokens": 2}, "images": 1}
    settings = {"budget": "1.5 GiB", "cpus": "0-3,8", "threads": 2, "context": 64, "verify": True}
    sampling = {"temperature": 0.7, "top_p": 0.9, "top_k": 5, "min_p": 0.1, "seed": 1}
    json_schema = {"type": "json_schema", "json_schema": {"schema": {"enum": [1]}}}
    for name, chosen in [
        ("chatml", sampling | {"stop": ["a", "é"], "raw": True, "max_tokens": 4}),
        ("chatml", {"labels": ["yes", "yes!", 1, True], "system": "Be"}),
        ("qwen3", {"schema": {"type": "boolean"}, "messages": CHAT}),
        ("k3", {"response_format": json_schema}),
        ("k3", {"tools": TOOLS, "tool_choice": "required", "thinking": "high"}),
    ]:
        seed = {"model": f"format-{name}", "text": "a b", "goal": 0, "settings": settings}
        yield seed | {"options": chosen}


def schemas() -> Seeds:
    for seed in range(60):
        yield {"schema": random_schema(seed, bounded=seed % 2 == 0), "walk": seed}
    node = {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#/$defs/n"}}]}
    yield {"schema": {"$defs": {"n": node}, "allOf": [{"$ref": "#/$defs/n"}]}, "walk": 0}


def replies() -> Seeds:
    for name, (controls, _) in FORMATS.items():
        for token in filter(controls.__contains__, REPLIES):
            yield talk(name) | {"reply": REPLIES[token], "thinking": False, "stop": "the e"}


def databases() -> Seeds:
    forged = {"waste_state_chunks": {"0": {"data": {"word": 0x3C003C00}}}, "reseal": True}
    for name in ["kimi-linear.waste", "llama", "gpt-oss"]:
        yield {"model": name, "reseal": False}
        yield {"model": name} | forged


# A target's seeds, and the sources whose string literals are its words.
TARGETS: dict[str, tuple[Callable[[], Seeds], list[str]]] = {
    "container": (containers, ["engine/store", "engine/model"]),
    "safetensors": (checkpoints, ["engine/store", "engine/model"]),
    "records": (records, ["engine/run/settings.c"]),
    "tokenizer": (tokenizers, ["engine/text"]),
    "options": (options, ["engine/run", "engine/text/prompt", "engine/text/formats"]),
    "schema": (schemas, ["engine/constrain"]),
    "replies": (replies, ["engine/text/formats", "engine/text/reading"]),
    "database": (databases, ["engine/store", "engine/model", "engine/run", "ext/sessions"]),
}


def words(sources: list[str]) -> list[str]:
    files = [file for path in sources for file in [ROOT / path, *(ROOT / path).rglob("*")]]
    text = "".join(file.read_text() for file in files if file.suffix == ".c")
    literals = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r"#include.*|'\\?.'", "", text))
    short = {word for word in literals if len(word) < 40 and not re.search(r"%|\w \w", word)}
    unescaped = {word.replace("\\n", "\n").replace('\\"', '"') for word in short}
    return sorted(unescaped | set('()[]{}|*+?^$\\"é中😀\u0301'))


PATCHED_FILES = {
    "weights.json": ["config.json", "manifest.json", "model*", "vision.json", "preprocessor*"],
    "text.json": ["token*", "tiktoken.model", "specials.json"],
}


def content(file: Path) -> Any:
    """What an input's patch applies to."""
    if file.suffix == ".json":
        return read_json(file)
    if file.suffix == ".safetensors":
        data = file.read_bytes()
        return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])
    return file.read_text().splitlines()


def write_shelf(shelf: Path, model: Callable[[str], Path]) -> None:
    shelf.mkdir(parents=True)
    for name in [*CHECKPOINTS, *CONTAINERS]:
        (shelf / name).symlink_to(model(name).resolve())
    source = write_variant(shelf / "source", "qwen3-moe", 0, num_hidden_layers=2, num_experts=4)
    with closing(Database()) as db:
        for name, experts in TRELLISES.items():
            db.one("SELECT waste_convert(?, ?, ?)", source, shelf / name, {"experts": experts})
    slight = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 8}
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1, "max_position_embeddings": 4096}
    for name in FORMATS:
        folder = write_variant(shelf / f"format-{name}", "llama", 0, **slight, **heads)
        (folder / "tokenizer.json").unlink()
        write_format(folder, name)


def write_seeds(folder: Path, model: Callable[[str], Path]) -> None:
    write_shelf(folder / "shelf", model)
    for part, patterns in PATCHED_FILES.items():
        described = {
            entry.name: {f.name: content(f) for pattern in patterns for f in entry.glob(pattern)}
            for entry in (folder / "shelf").iterdir()
        }
        write_json(folder / part, described)
    Image.new("RGB", (20, 12), "teal").save(folder / "picture.png")
    (folder / "words").mkdir()
    for name, (seeds, sources) in TARGETS.items():
        write_json(folder / "words" / name, words(sources))
        (folder / name).mkdir()
        for number, seed in enumerate(seeds()):
            (folder / name / f"{number}.json").write_text(json.dumps(seed))


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]), Path(sys.argv[2]).joinpath)
