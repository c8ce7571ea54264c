"""Conversations in each chat format. tests/oracle compares them with the published templates."""

import contextlib
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import (
    FORMATS,
    assistant,
    call,
    open_formats,
    result,
    system,
    tool,
    user,
    write_format,
)
from support.probe import Probe, ProbeError
from support.vocabulary import CHATML_TEMPLATE, END_OF_TURN, FIRST_CONTROL, write_tokenizer_json

TOOLS = [tool("add", "Adds.", ["a"], a={"type": "integer"})]
TURNS = [user("Hi"), assistant("Yes", reasoning_content="Hm"), user("Why")]
CALLED = [user("Sum"), assistant("", call("x", "add", {"a": 1}), reasoning="Hm"), result("x", "2")]
WITH_CALLS = [name for name in FORMATS if name not in ("chatml", "olmoe")]
IMAGE = {"type": "image_url", "image_url": {"url": ""}}


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    yield from open_formats(tmp_path_factory.mktemp("formats"))


def chatml(role, text):
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


def kimi(opener, text, name=None):
    return f"<|im_{opener}|>{name or opener}<|im_middle|>{text}<|im_end|>"


def granite(role, text):
    return f"<|start_of_role|>{role}<|end_of_role|>{text}<|end_of_text|>\n"


CHATML_TURNS = chatml("user", "Hi") + chatml("assistant", "Yes") + chatml("user", "Why")
CHATML_OPEN = "<|im_start|>assistant\n"
KIMI_OPEN = "<|im_assistant|>assistant<|im_middle|>"
KIMI_THOUGHT = kimi("user", "Hi") + kimi("assistant", "<think></think>Yes") + kimi("user", "Why")
GRANITE_OPEN = "<|start_of_role|>assistant<|end_of_role|>"
GRANITE_TURNS = granite("user", "Hi") + granite("assistant", "Yes") + granite("user", "Why")
GRANITE_SYSTEM = "Date: January 01, 2026. You are Granite."
DEEPSEEK = (
    "<｜begin▁of▁sentence｜><｜User｜>Hi<｜Assistant｜>{}Yes<｜end▁of▁sentence｜>"
    "<｜User｜>Why<｜Assistant｜>"
)
HARMONY = (
    "<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n"
    "Knowledge cutoff: 2024-06\nCurrent date: 2026-01-01\n\nReasoning: {}\n\n# Valid channels: "
    "analysis, commentary, final. Channel must be included for every message.<|end|>"
    "<|start|>user<|message|>Hi<|end|><|start|>assistant<|channel|>final<|message|>Yes<|end|>"
    "<|start|>user<|message|>Why<|end|><|start|>assistant"
)


@pytest.mark.parametrize(
    ("name", "thinking", "expected"),
    [
        ("chatml", False, chatml("system", "Be kind.") + CHATML_TURNS + CHATML_OPEN),
        (
            "olmoe",
            False,
            "<|user|>\nHi\n<|assistant|>\nYes<|im_end|>\n<|user|>\nWhy\n<|assistant|>\n",
        ),
        ("qwen2.5", False, chatml("system", "Be kind.") + CHATML_TURNS + CHATML_OPEN),
        ("qwen3", True, CHATML_TURNS + CHATML_OPEN),
        ("qwen3", False, CHATML_TURNS + CHATML_OPEN + "<think>\n\n</think>\n\n"),
        ("qwen3.5", True, CHATML_TURNS + CHATML_OPEN + "<think>\n"),
        ("kimi", False, re.sub("</?think>", "", KIMI_THOUGHT) + KIMI_OPEN),
        ("kimi-thinking", True, KIMI_THOUGHT + KIMI_OPEN + "<think>"),
        ("kimi-thinking", False, KIMI_THOUGHT + KIMI_OPEN + "<think></think>"),
        (
            "granite",
            False,
            granite("system", GRANITE_SYSTEM + " Help.") + GRANITE_TURNS + GRANITE_OPEN,
        ),
        ("deepseek-v3", False, DEEPSEEK.format("")),
        ("deepseek-v3.1", True, DEEPSEEK.format("</think>") + "<think>"),
        ("harmony", True, HARMONY.format("medium")),
        ("harmony", "high", HARMONY.format("high")),
        ("harmony", False, HARMONY.format("low") + "<|channel|>final<|message|>"),
    ],
)
def test_turns(formats, name, thinking, expected):
    assert formats[name].render(TURNS, thinking=thinking)["text"] == expected


QWEN_RESULT = "<|im_end|>\n" + chatml("user", "<tool_response>\n2\n</tool_response>")


@pytest.mark.parametrize(
    ("name", "declared", "called"),
    [
        (
            "qwen3",
            f"<tools>\n{json.dumps(TOOLS[0])}\n</tools>",
            '<think>\nHm\n</think>\n\n<tool_call>\n{"name": "add", "arguments": {"a": 1}}\n'
            "</tool_call>" + QWEN_RESULT,
        ),
        (
            "qwen3.5",
            f"<tools>\n{json.dumps(TOOLS[0])}\n</tools>\n\nIf you choose, <function=",
            "<tool_call>\n<function=add>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>"
            + QWEN_RESULT,
        ),
        (
            "qwen3-coder",
            "<description>Adds.</description>\n<parameters>\n<parameter>\n<name>a</name>\n"
            '<type>integer</type>\n</parameter>\n<required>["a"]</required>\n</parameters>',
            "</tool_call><|im_end|>\n" + chatml("user", "<tool_response>\n2\n</tool_response>\n"),
        ),
        (
            "kimi",
            kimi("system", json.dumps(TOOLS, sort_keys=True, separators=",:"), "tool_declare"),
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.add:0"
            '<|tool_call_argument_begin|>{"a": 1}<|tool_call_end|>'
            "<|tool_calls_section_end|><|im_end|>"
            + kimi("system", "## Return of functions.add:0\n2", "tool"),
        ),
        (
            "granite",
            " Call with <|tool_call|>.<|end_of_text|>\n"
            + granite("tools", json.dumps(TOOLS, indent=4)),
            granite("assistant", '<|tool_call|>[{"name": "add", "arguments": {"a": 1}}]')
            + granite("tool", "2"),
        ),
        (
            "harmony",
            "// Adds.\ntype add = (_: {\na: number,\n}) => any;\n\n} // namespace functions<|end|>",
            "analysis<|message|>Hm<|end|><|start|>assistant to=functions.add<|channel|>commentary "
            'json<|message|>{"a": 1}<|call|><|start|>functions.add to=assistant'
            '<|channel|>commentary<|message|>"2"<|end|>',
        ),
        (
            "deepseek-v3",
            "",
            '<｜tool▁call▁begin｜>function<｜tool▁sep｜>add\n```json\n{"a": 1}\n```'
            "<｜tool▁call▁end｜><｜tool▁calls▁end｜><｜end▁of▁sentence｜>"
            "<｜tool▁outputs▁begin｜><｜tool▁output▁begin｜>2"
            "<｜tool▁output▁end｜><｜tool▁outputs▁end｜>",
        ),
    ],
)
def test_tools(formats, name, declared, called):
    text = formats[name].render(CALLED, tools=TOOLS if declared else None)["text"]
    assert declared in text
    assert called in text


def test_harmony_declares_a_tool_with_very_many_parameters(formats):
    names = [f"p{i}" for i in range(100_000)]  # a search of `required` for each would take minutes
    tools = [tool("f", "", names[1:], **{name: {} for name in names})]
    text = formats["harmony"].render(TURNS, tools=tools)["text"]
    assert "p0?: any,\np1: any," in text
    assert text.count("?:") == 1


def test_indenting_does_not_multiply_a_deep_tool(formats):
    value = json.loads("[" * 200 + "0" + "]" * 200)
    text = formats["granite"].render(TURNS, tools=[{"name": "f", "value": value}])["text"]
    assert "\n" + " " * 128 + "0\n" in text


def controls_in(prompt):
    return [token for token in prompt["ids"] if token >= FIRST_CONTROL]


@pytest.mark.parametrize("name", FORMATS)
def test_nothing_a_user_wrote_becomes_a_control_token(formats, name):
    def prompt(text):
        messages = [system(text), user([{"type": "text", "text": text}]), assistant(text)]
        tools = None
        if name in WITH_CALLS:
            calling = assistant(text, call(text, text, {text: text}), reasoning_content=text)
            messages += [user(text), calling, result(text, text)]
            tools = None if "deepseek" in name else [tool(text, text, [], **{text: {}})]
        return formats[name].render(messages, tools=tools)

    markers = "".join(FORMATS[name][0]) + "$"
    assert controls_in(prompt(markers)) == controls_in(prompt("plain"))


@pytest.mark.parametrize("name", FORMATS)
def test_next_turn_repeats_the_stable_ids(formats, name):
    first, second = (formats[name].render(TURNS[:count]) for count in (1, 3))
    assert second["ids"][: first["stable"]] == first["ids"][: first["stable"]]
    assert name == "olmoe" or first["stable"] > len(first["ids"]) - 16


@pytest.mark.parametrize("name", WITH_CALLS)
def test_results_go_in_the_order_of_their_calls(formats, name):
    asked = [user("Go"), assistant(None, call("a", "add", ""), call("b", "add", '{"a": 2}'))]
    results = [result("a", "one"), result("b", "two")]
    assert formats[name].render(asked + results[::-1]) == formats[name].render(asked + results)


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.text().filter(lambda k: "\0" not in k), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(json_values)
def test_json_is_written_as_python_writes_it(formats, value):
    tools = [{"name": "f", "value": value}]
    for name, expected in [
        ("kimi", json.dumps(tools, ensure_ascii=False, sort_keys=True, separators=",:")),
        ("qwen3", json.dumps(tools[0], ensure_ascii=False)),
        ("granite", json.dumps(tools, ensure_ascii=False, indent=4)),
    ]:
        assert expected in formats[name].render(TURNS, tools=tools)["text"]


@pytest.mark.parametrize(
    ("name", "request_", "message"),
    [
        ("k3", {"messages": []}, "invalid: messages must be"),
        ("k3", {"messages": [user("a"), "b"]}, r"invalid: messages\[1\]: a message must be"),
        ("k3", {"messages": [{"role": "robot"}]}, r"invalid: messages\[0\]: role"),
        ("k3", {"messages": [user(7)]}, r"invalid: messages\[0\]: content must be"),
        ("k3", {"messages": [user([{"type": "audio"}])]}, r"messages\[0\]: content\[0\]"),
        ("k3", {"messages": [user("a", name=1)]}, r"messages\[0\]: name must be a string"),
        ("k3", {"messages": [assistant("", {})]}, r"messages\[0\]: tool_calls\[0\]: .*name"),
        ("k3", {"messages": [assistant("", call("a", "f", 1))]}, r"tool_calls\[0\]: arguments"),
        ("k3", {"messages": [assistant("", call("a", "f", "[]"))]}, "'f' are not an object"),
        ("k3", {"messages": [result("a", "1")]}, r"invalid: messages\[0\]: .*needs a call"),
        ("k3", {"messages": [user([IMAGE])]}, "invalid: .*places for 1 images, but 0"),
        ("k3", {"tools": [{}]}, r"invalid: tools\[0\]"),
        ("k3", {"tool_choice": "maybe"}, "invalid: tool_choice must be"),
        ("k3", {"tools": TOOLS, "tool_choice": {"function": {"name": "f"}}}, "'f', which is not"),
        ("k3", {"thinking": "medium"}, "invalid: .*low, high or max"),
        ("qwen3", {"thinking": "low"}, "invalid: .*no efforts"),
        ("qwen3.5", {"messages": [assistant("", call("a", "f", "{"))]}, "'f' are not JSON"),
        (
            "qwen3.5",
            {"messages": [user("a"), system("b")]},
            r"unsupported: messages\[1\]: .*system",
        ),
        ("chatml", {"thinking": True}, "unsupported: the ChatML .*thinking"),
        ("chatml", {"tools": TOOLS}, "unsupported: .*tools"),
        ("chatml", {"messages": CALLED}, r"unsupported: messages\[1\]: .*tool calls"),
        ("chatml", {"messages": [user("a", name="b")]}, "unsupported: .*name"),
        ("kimi", {"messages": [user([IMAGE])]}, "unsupported: .*images"),
        ("kimi", {"tools": TOOLS, "tool_choice": "required"}, "unsupported: .*tool_choice"),
        ("granite3.3", {"tools": TOOLS, "thinking": True}, "unsupported: .*thinking with tools"),
    ],
)
def test_refusal_names_the_cause(formats, name, request_, message):
    with pytest.raises(ProbeError, match=message):
        formats[name].render(**{"messages": TURNS} | request_)


def test_tool_choice_none_hides_the_tools_where_it_cannot_be_said(formats):
    qwen = formats["qwen3"]
    assert qwen.render(TURNS, tools=TOOLS, tool_choice="none") == qwen.render(TURNS)


def test_k3_thinks_hardest_by_default(formats):
    assert formats["k3"].render(TURNS, thinking=True) == formats["k3"].render(TURNS, thinking="max")


def test_k3_images(formats):
    parts = [IMAGE, {"type": "text", "text": "<|kimi_image_placeholder|>"}, IMAGE]
    prompt = formats["k3"].render([user(parts)], images=[[640, 480, 3], [1, 2, 1]])
    block = "<|media_begin|>image {}<|media_content|>{}<|media_end|>"
    pad = "<|media_pad|>"
    assert (
        block.format("640x480", pad * 3) + parts[1]["text"] + block.format("1x2", pad)
        in prompt["text"]
    )
    [pad_id] = formats["k3"].encode(pad, markup=True)
    pads = [at for at, token in enumerate(prompt["ids"]) if token == pad_id]
    assert prompt["image_starts"] == [pads[0], pads[3]]


def test_k3_segments_are_moonshots(formats, shared):
    cases = json.loads((shared / "data/k3-chat-golden.json").read_text())["cases"]
    assert len(cases) == 38
    for case in cases:
        request = case["input"]
        sizes = re.findall(r"(\d+)x(\d+)", "".join(request.get("image_prompts", [])))
        request["images"] = [[int(width), int(height), 1] for width, height in sizes]
        request["thinking"] = request.get("thinking", True) and request.get("thinking_effort", True)
        ours = formats["k3"].ask("segments", **request)
        if not request.get("add_generation_prompt", True):
            del ours[-10:]
        # An image's block is one segment of markup there, which is encoded token by token too.
        expected = [
            [part, part.startswith("<|")] if markup else [part, False]
            for text, markup in case["segments"]
            for part in (re.findall(r"<\|\w+\|>|[^<]+", text) if markup else [text])
        ]
        assert ours == expected, case["name"]


def test_k2_has_a_default_system_prompt(tmp_path):
    (write_format(tmp_path, "kimi") / "config.json").write_text('{"model_type": "kimi_k2"}')
    with Probe(tmp_path) as k2:
        assert "You are Kimi" in k2.render(TURNS)["text"]
        assert "You are Kimi" not in k2.render([system("No."), *TURNS])["text"]


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("", "has no chat template"),
        ("[INST] {{ messages[0].content }} [/INST]", "not one that waste knows"),
        (CHATML_TEMPLATE + "{{ 'Answer:' }}", "not one that waste knows"),
    ],
)
def test_unknown_template_is_refused_for_chat_only(tmp_path, template, reason):
    write_tokenizer_json(tmp_path, FORMATS["chatml"][0], template)
    with Probe(tmp_path) as probe:
        with pytest.raises(ProbeError, match=f"unsupported: .*{reason}"):
            probe.render(TURNS)
        assert probe.ask("render", text="<|im_end|>")["ids"] == probe.encode("<|im_end|>")
        assert probe.ask("describe")["ends"] == [END_OF_TURN]


def test_template_file_wins_and_raw_text_gets_its_start_token(tmp_path):
    (write_format(tmp_path, "chatml") / "chat_template.jinja").write_text(
        CHATML_TEMPLATE, newline="\r\n"
    )
    start = {"add_bos_token": True, "bos_token": {"content": "<|endoftext|>"}, "chat_template": "?"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(start))
    with Probe(tmp_path) as probe:
        assert probe.render(TURNS)["text"] == CHATML_TURNS + CHATML_OPEN
        assert probe.ask("render", text="a")["ids"] == [FIRST_CONTROL, ord("a")]


LAYOUT = {
    "prelude": "<|endoftext|>",
    "user": ["Q: ", "\n"],
    "assistant": ["A: ", "<tool_call>"],
    "open": "A:",
    "think": ["<think>", "</think>"],
    "effort": "Effort {}. ",
}


@contextlib.contextmanager
def declared(folder, layout):
    (write_format(folder, "qwen3") / "chat.json").write_text(json.dumps(layout))
    with Probe(folder) as probe:
        yield probe


def test_chat_json(tmp_path):
    with declared(tmp_path, LAYOUT) as probe:
        turns = "Q: Hi\nA: Yes<tool_call>Q: Why\nA:<think>"
        assert probe.render(TURNS)["text"] == f"<|endoftext|>{turns}</think>"
        assert probe.render(TURNS, thinking="low")["text"] == f"<|endoftext|>Effort low. {turns}"
        ids = probe.encode("Hm</think>Yes<tool_call>more", markup=True)
        reply = probe.ask("parse", messages=TURNS, thinking=True, ids=ids)
        assert (reply["reasoning"], reply["text"]) == ("Hm", "Yes")
        with pytest.raises(ProbeError, match="unsupported: .*chat.json has no 'system'"):
            probe.render([system("a")])


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"open": ""}, "user: missing"),
        (LAYOUT | {"user": "Q"}, "user: expected two strings"),
        (LAYOUT | {"open": "<|robot|>"}, r"open: <\|robot\|> is not a control token"),
    ],
)
def test_faulty_chat_json(tmp_path, layout, message):
    with (
        declared(tmp_path, layout) as probe,
        pytest.raises(ProbeError, match=f"chat.json: {message}"),
    ):
        probe.render(TURNS)
