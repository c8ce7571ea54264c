"""Prompts against published chat templates, as transformers renders them.

The templates of the two models that download are always checked. Others are not ours to include:
name a folder of .jinja files in WASTE_CHAT_TEMPLATES. Each must be matched exactly, or refused.
"""

import copy
import json
import os
import re
from datetime import datetime
from pathlib import Path

import pytest
from tokenizers import Tokenizer
from transformers.utils import chat_template_utils

from oracle.hub import tokenizer_folder
from support import chats
from support.chats import assistant, call, result, system, tool, user
from support.probe import Probe, ProbeError
from support.vocabulary import KIMI_CONTROLS, write_tokenizer_json

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
TOOLS = [
    tool(
        "tide", 'Tides at a "port", <in> café time.', ["port"], port=TEXT | {"description": "Name"}
    ),
    tool("now", "The time.", []),
    tool(
        "plot",
        "Draws.",
        ["points"],
        points={"type": "array", "items": {"type": "object", "properties": {"x": NUMBER}}},
        names={"type": "array", "items": TEXT, "nullable": True},
        rest={"type": "array"},
        style={"type": "string", "enum": ["line", "dots"], "default": "line"},
        scale={"type": "integer", "default": 2, "minimum": 1e-05, "maximum": 1e16},
        label={"type": ["string", "null"]},
        color={"oneOf": [TEXT | {"description": "A name", "default": "red"}, NUMBER]},
        frame={"type": "object", "properties": {"a": TEXT, "b": {}}, "required": ["b"]},
        frames={"type": "array", "items": {"type": "object", "properties": {"a": TEXT, "b": TEXT}}},
        grid={"type": "boolean"},
    ),
]
TIDE = call("a", "tide", {"port": "Saint-Malo"})
PLOT = call("b", "plot", {"points": [{"x": 1.5}], "scale": 3, "grid": True, "label": None})
ASKED = [user("When is high tide?"), assistant("", TIDE, reasoning_content="Look it up.")]
CONVERSATIONS = {
    "one turn": [user("Why is the sea salty?")],
    "system": [system("Be brief."), user("Why?")],
    "white space": [system(" Be brief.\n"), user("\n\n  Why?  \n"), assistant(" So. "), user("")],
    "turns": [user("2+2?"), assistant("4", reasoning_content="Add."), user("Sure? 中文 😀")],
    "tools": [user("When is high tide?")],
    "tools and system": [system("Be brief."), user("When is high tide?")],
    "tools called": [*ASKED, result("a", 'At "noon".')],
    "tools answered": [*ASKED, result("a", "12:00"), assistant("At noon."), user("And then?")],
    "tools in parallel": [
        user("Go"),
        assistant("On it.", TIDE, PLOT),
        result("a", "1"),
        result("b", "2"),
    ],
    "tools twice": [*ASKED, result("a", "1"), assistant("", PLOT), result("b", "2")],
}
# The first of these that a template mentions gives its control tokens.
CONTROLS = {
    "<|im_middle|>": KIMI_CONTROLS + chats.THINK,
    "<|channel|>": chats.HARMONY_CONTROLS,
    "<|start_of_role|>": chats.GRANITE_CONTROLS,
    "<｜User｜>": chats.DEEPSEEK_CONTROLS,
    "": chats.QWEN3_CONTROLS,
}
# What waste adds to turn off the thinking of a model whose template has no switch.
NO_THINKING = ["<think>\n\n</think>\n\n", "\n</think>\n\n", "<think></think>"]
NO_THINKING += ["<|channel|>final<|message|>"]


class FixedDate(datetime):
    @classmethod
    def now(cls, tz=None):
        return cls(2026, 1, 1)


@pytest.fixture(autouse=True)
def fixed_date(monkeypatch):
    monkeypatch.setattr(chat_template_utils, "datetime", FixedDate)


def as_template_expects(template, messages):
    """Templates differ in where they look for the same things."""
    messages = copy.deepcopy(messages)
    ids = {}
    for message in messages:
        if "reasoning_content" in message:
            message["thinking"] = message["reasoning_content"]
        calls = message.get("tool_calls", [])
        if calls and "<|start_of_role|>" in template:
            message["content"] += "<|tool_call|>" + json.dumps([c["function"] for c in calls])
        for made in calls:
            kimi_id = f"functions.{made['function']['name']}:{len(ids)}"
            ids[made["id"]] = made["id"] = kimi_id
            if "<｜User｜>" in template:
                made["function"]["arguments"] = json.dumps(made["function"]["arguments"])
        if message["role"] == "tool":
            message["tool_call_id"] = ids[message["tool_call_id"]]
            if "assistant_tool_call" in template:
                message["role"] = "tool_response"
    return messages


def published(template, settings, messages, tools, thinking):
    if "<|im_middle|>" in template:  # Moonshot's tokenizer sorts the keys before the template runs
        template = template.replace("tools | tojson ", "tools | tojson(separators=(',', ':')) ")
        tools = json.loads(json.dumps(tools, sort_keys=True))
    [text], _ = chat_template_utils.render_jinja_template(
        [as_template_expects(template, messages)],
        tools=tools or [],
        chat_template=template,
        add_generation_prompt=True,
        enable_thinking=thinking,
        thinking=thinking,
        reasoning_effort="medium" if thinking else "low",
        bos_token=settings["bos_token"],
        eos_token=settings["eos_token"],
    )
    return text


def template_is_at_fault(template, name):
    """Where a template loses or garbles part of the conversation, which waste does not copy."""
    calls = any("tool_calls" in message for message in CONVERSATIONS[name])
    if "<|channel|>" in template:
        return name == "tools in parallel"  # keeps only the first call
    if "<｜User｜>" in template:
        return calls and "is_last_user" not in template  # leaves calls unclosed or unopened
    if "<|im_middle|>" in template:
        return calls and "render_content" not in template  # numbers calls within each message
    return name.startswith("tools") and "<args-json-object>}}" in template  # doubles the braces


def compare(folder, template):
    """Gives the number of prompts that matched."""
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    matched = 0
    with Probe(folder) as probe:
        for name, messages in CONVERSATIONS.items():
            if template_is_at_fault(template, name):
                continue
            declared = name.startswith("tools") and "<｜User｜>" not in template
            tools = TOOLS if declared else None
            for thinking in (False, True):
                try:
                    ours = probe.render(messages, tools=tools, thinking=thinking)
                except ProbeError as error:
                    if not re.match("unsupported: .*(cannot express|chat template)", str(error)):
                        raise
                    continue
                text = published(template, settings, messages, tools, thinking)
                if not thinking and ours["text"].removeprefix(text) in NO_THINKING:
                    text = ours["text"]
                assert ours["text"] == text, (name, thinking)
                assert ours["ids"] == reference.encode(text, add_special_tokens=False).ids
                matched += 1
    return matched


@pytest.mark.parametrize(
    ("repository", "count"),
    [("HuggingFaceTB/SmolLM2-135M-Instruct", 4), ("ibm-granite/granite-3.1-1b-a400m-instruct", 10)],
)
def test_real_model(repository, count):
    folder = tokenizer_folder(repository)
    template = json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    assert compare(folder, template) == count


FOLDER = os.environ.get("WASTE_CHAT_TEMPLATES")


@pytest.mark.skipif(not FOLDER, reason="WASTE_CHAT_TEMPLATES is not set")
@pytest.mark.parametrize(
    "name", sorted(p.name for p in Path(FOLDER or ".").glob("*.jinja")) or [""]
)
def test_published_template(name, tmp_path):
    template = Path(FOLDER, name).read_text()
    controls = next(tokens for sign, tokens in CONTROLS.items() if sign in template)
    write_tokenizer_json(tmp_path, controls, template)
    settings = {"bos_token": controls[0], "eos_token": controls[2], "chat_template": template}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    if not compare(tmp_path, template):
        pytest.skip(f"{name} is refused")
