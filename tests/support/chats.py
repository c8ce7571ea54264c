"""Conversations, and model folders that have nothing but a tokenizer and a chat format."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .probe import Probe
from .tensors import Config
from .vocabulary import (
    CHATML_CONTROLS,
    CHATML_TEMPLATE,
    K3_CONTROLS,
    KIMI_CONTROLS,
    write_tiktoken,
    write_tokenizer_json,
)

THINK = ["<think>", "</think>"]
QWEN_CONTROLS = [*CHATML_CONTROLS, "<tool_call>", "</tool_call>"]
QWEN3_CONTROLS = [*QWEN_CONTROLS, *THINK, "<tool_response>", "</tool_response>"]
HARMONY_CONTROLS = [
    f"<|{name}|>" for name in ["start", "end", "return", "call", "channel", "constrain", "message"]
]
GRANITE_CONTROLS = ["<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>", "<|tool_call|>"]
DEEPSEEK_CONTROLS = [
    *("<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜end▁of▁sentence｜>", "<｜Assistant｜>", *THINK),
    *(
        f"<｜tool▁{what}▁{side}｜>"
        for what in ["call", "calls", "output", "outputs"]
        for side in ["begin", "end"]
    ),
    "<｜tool▁sep｜>",
]

JSON_TOOLS = "You may call one or more functions to assist with the user query. <tool_response>"
XML_RULES = "\n\nIf you choose, <function=example_function_name></IMPORTANT>"
GRANITE = (
    'set system_message = "Date: " + strftime_now(\'%B %d, %Y\') + ". You are Granite."'
    ' elif tools %} " Call with <|tool_call|>." else %} " Help."'
)

# The control tokens, and in place of each published template just the phrases that identify it.
FORMATS: dict[str, tuple[list[str], str | None]] = {
    "chatml": (CHATML_CONTROLS, "<|im_start|>system\nBe kind.<|im_end|>" + CHATML_TEMPLATE),
    "olmoe": (
        CHATML_CONTROLS,
        "{{ bos_token }} '<|system|>\n' + message['content'] }} "
        "'<|user|>\n' + message['content'] }} message['content'] + eos_token",
    ),
    "kimi": (KIMI_CONTROLS, None),
    "kimi-thinking": (KIMI_CONTROLS + THINK, None),
    "k3": (K3_CONTROLS, None),
    "qwen2.5": (QWEN_CONTROLS, JSON_TOOLS + "<|im_start|>system\nBe kind.<|im_end|>"),
    "qwen3": (QWEN3_CONTROLS, JSON_TOOLS + " last_query_index enable_thinking"),
    "qwen3.5": (QWEN3_CONTROLS, "last_query_index %}" + XML_RULES),
    "qwen3-coder": (
        QWEN_CONTROLS,
        "You are Qwen, a helpful AI assistant that can interact with a computer to solve tasks."
        "# Tools\n\nYou have access to the following functions:\n\n'\n</tool_response>\n'"
        + XML_RULES,
    ),
    "harmony": (
        HARMONY_CONTROLS,
        "You are ChatGPT # Valid channels: analysis, commentary, final.",
    ),
    "granite": (GRANITE_CONTROLS, GRANITE),
    "granite3.2": (GRANITE_CONTROLS, GRANITE + ' elif thinking %} " Use Here is my response:"'),
    "granite3.3": (GRANITE_CONTROLS, GRANITE + ' elif thinking %} " Use <response></response>"'),
    "deepseek-v3": (
        DEEPSEEK_CONTROLS,
        "```json <｜tool▁outputs▁begin｜> '\n<｜tool▁output▁begin｜>",
    ),
    "deepseek-v3.1": (DEEPSEEK_CONTROLS, "<｜Assistant｜></think> <｜tool▁output▁begin｜>"),
}


def write_format(folder: Path, name: str) -> Path:
    controls, template = FORMATS[name]
    folder.mkdir(exist_ok=True)
    if template is None:
        write_tiktoken(folder, controls)
    else:
        write_tokenizer_json(folder, controls, template)
    return folder


def open_formats(shelf: Path) -> Iterator[dict[str, Probe]]:
    """The body of a fixture that gives a probe for each format."""
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(Probe(write_format(shelf / name, name))) for name in FORMATS
        }


def system(content: Any, **rest: Any) -> Config:
    return {"role": "system", "content": content, **rest}


def user(content: Any, **rest: Any) -> Config:
    return {"role": "user", "content": content, **rest}


def assistant(content: Any, *calls: Config, **rest: Any) -> Config:
    return {"role": "assistant", "content": content, **rest} | (
        {"tool_calls": list(calls)} if calls else {}
    )


def call(call_id: str, name: str, arguments: Any) -> Config:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(call_id: str, content: str) -> Config:
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def tool(name: str, description: str, required: list[str], **properties: Config) -> Config:
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}
