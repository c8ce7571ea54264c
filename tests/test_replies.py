"""Replies read token by token. The probe also checks that a channel only grows, by characters."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import FORMATS, open_formats, result, tool, user, write_format
from support.probe import Probe
from support.vocabulary import END_OF_TURN, FIRST_CONTROL, TOKENS

TOOLS = [tool("f", "", [], city={"type": "string"}, zip={"type": ["string", "null"]}, n={})]


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    yield from open_formats(tmp_path_factory.mktemp("formats"))


def parse(probe, ids, **request):
    reply = probe.ask("parse", ids=ids, **{"messages": [user("Hi")]} | request)
    calls = [call["function"] for call in json.loads(reply["calls"] or "[]")]
    return reply["reasoning"], reply["text"], [(c["name"], c["arguments"]) for c in calls]


def bytewise(ids):
    return [part for token in ids for part in (TOKENS[token] if token < FIRST_CONTROL else [token])]


def read(probe, markup, **request):
    """Parses a reply in its usual tokens and a byte at a time, which must agree."""
    ids = probe.encode(markup, markup=True)
    reply = parse(probe, ids, **request)
    assert parse(probe, bytewise(ids), **request) == reply
    return reply


def xtml(text):
    """XTML in short: {tag} opens and {/tag} closes."""
    return text.replace("{/", "<|close|>").replace("{", "<|open|>").replace("}", "<|sep|>")


ARGUMENTS = '{"city": "Orléans", "n": 2}'
REPLIES = {
    "k3": xtml(
        'Hm 中文{/think}{response}I think so.{/response}{tools}{call tool="f" index="1"}'
        '{argument key="city" type="string"}Orléans{/argument}{argument key="n" type="number"}2'
        '{/argument}{/call}{call tool="g" index="2"}{/call}{/tools}{/message}<|end_of_msg|>more'
    ),
    "kimi-thinking": "<think>Hm 中文</think>I think so.<|tool_calls_section_begin|>\n"
    f"<|tool_call_begin|> functions.f:0 <|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>x"
    "<|tool_call_begin|>functions.g:1<|tool_call_argument_begin|>",
    "qwen3": '<think>\nHm 中文\n</think>\n\nI think so.\n<tool_call>\n{"name": "f", "arguments": '
    + ARGUMENTS
    + '}\n</tool_call>\n<tool_call>\n{"name": "g"}\n</tool_call>\n<|im_end|>',
    "qwen3.5": "Hm 中文\n</think>\n\nI think so.\n\n<tool_call>\n<function=f>\n<parameter=city>\n"
    "Orléans\n</parameter>\n<parameter=n>\n2\n</parameter>\n</function>\n</tool_call>\n"
    "<tool_call>\n<function=g>\n</function>\n</tool_call>",
    "harmony": "<|channel|>analysis<|message|>Hm 中文<|end|><|start|>assistant<|channel|>commentary"
    "<|message|>I think so.<|end|><|start|>assistant<|channel|>commentary to=functions.f"
    f"<|constrain|>json<|message|>{ARGUMENTS}<|end|>"
    "<|start|>assistant to=functions.g<|channel|>commentary json<|message|>{}<|call|>more",
    "deepseek-v3.1": "Hm 中文</think>I think so.<｜tool▁calls▁begin｜>"
    "<｜tool▁call▁begin｜>f<｜tool▁sep｜>"
    + ARGUMENTS
    + "<｜tool▁call▁end｜><｜tool▁call▁begin｜>g<｜tool▁sep｜>{}"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
}


@pytest.mark.parametrize("name", REPLIES)
def test_reasoning_text_and_calls(formats, name):
    reply = read(formats[name], REPLIES[name], thinking=True, tools=TOOLS)
    assert reply == ("Hm 中文", "I think so.", [("f", ARGUMENTS), ("g", "{}")])


@pytest.mark.parametrize("name", REPLIES)
def test_reply_cut_anywhere_keeps_what_came_before(formats, name):
    ids = bytewise(formats[name].encode(REPLIES[name], markup=True))
    for size in range(len(ids)):
        reasoning, text, _ = parse(formats[name], ids[:size], thinking=True, tools=TOOLS)
        assert "Hm 中文".startswith(reasoning)
        assert text.startswith("I think so.") or "I think so.".startswith(text)


@pytest.mark.parametrize(
    ("name", "thinking", "markup", "expected"),
    [
        ("chatml", False, "\nYes\n\n<|im_end|>No", ("", "\nYes\n\n", [])),
        ("harmony", False, "Yes<|return|>", ("", "Yes", [])),
        ("qwen3", True, "<think>\n<tool_call>?\n</think>\n\nNo", ("<tool_call>?", "No", [])),
        ("qwen2.5", False, '<tool_call>\n{"name": ', ("", '{"name": ', [])),
        (
            "granite",
            False,
            '<|tool_call|>[{"name": "f", "arguments": {}}, {"name": "g"}]',
            ("", "", [("f", "{}"), ("g", "{}")]),
        ),
        ("granite", False, "<think>a</think>", ("", "<think>a</think>", [])),
        ("granite3.3", True, "<think>a<b</think><response>c</response>d", ("a<b", "c", [])),
        (
            "granite3.2",
            True,
            "Here is my thought process:\na\n\nHere is my response:\nb",
            ("a", "b", []),
        ),
        (
            "deepseek-v3",
            False,
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>"
            'f\n```json\n{"n": 1}\n```',
            ("", "", [("f", '{"n": 1}')]),
        ),
        ("k3", True, xtml("a{response}b{/response}c{/nothing}d{/}e"), ("acd", "be", [])),
        ("k3", False, "a<|sep|>b<|open|>dropped<|open|>think<|sep|>c<|open|>cut", ("c", "ab", [])),
        (
            "k3",
            False,
            xtml('{call tool="a&amp;quot;&quot;}{argument key=n}1{/argument}{json}[1'),
            ("", "", [('a&quot;"', "[1")]),
        ),
        (
            "k3",
            False,
            xtml("{argument key=a}1{/argument}{call}{argument key=b}2{/call}{call tool=f}"),
            ("", "", [("f", "{}")]),
        ),
    ],
)
def test_reply(formats, name, thinking, markup, expected):
    assert read(formats[name], markup, thinking=thinking) == expected


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        *[("string", " 1 ", " 1 "), ("number", " 1.50", 1.5), ("number", "one", "one")],
        *[("boolean", " TRUE ", True), ("boolean", "1", "1"), ("null", "", None)],
        ("array", '[1,"a"]', [1, "a"]),
    ],
)
def test_k3_argument_types(formats, kind, text, value):
    _, _, calls = read(
        formats["k3"], xtml(f'{{call tool="f"}}{{argument key="x" type="{kind}"}}') + text
    )
    assert calls == [("f", json.dumps({"x": value}))]


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [("city", "12", "12"), ("zip", "12", "12"), ("zip", "None", None), ("n", "True", True)],
)
def test_qwen_parameter_takes_its_type_from_the_schema(formats, key, text, value):
    markup = f"<tool_call><function=f><parameter={key}>\n{text}\n</parameter></function>"
    assert read(formats["qwen3.5"], markup, tools=TOOLS)[2] == [("f", json.dumps({key: value}))]


@pytest.mark.parametrize(
    ("name", "reasoning", "lead_in"),
    [
        ("k3", xtml("Hm{/think}"), xtml("{response}")),
        ("qwen3", "<think>\nHm\n</think>", "\n\n"),
        ("kimi-thinking", "Hm</think>", ""),
        ("harmony", "<|channel|>analysis<|message|>Hm<|end|><|channel|>final<|message|>", ""),
    ],
)
def test_where_a_constraint_starts(formats, name, reasoning, lead_in):
    def after(ids):
        reply = formats[name].ask("parse", ids=ids, messages=[], thinking=True)
        return reply["in_text"], reply["lead_in"], reply["text"]

    thought, rest = (formats[name].encode(text, markup=True) for text in (reasoning, lead_in))
    assert after(thought[:-1]) == (False, [], "")
    assert after(thought) == (True, rest, "")
    assert after(thought + rest) == (True, [], "")


@pytest.mark.parametrize("name", FORMATS)
def test_reply_without_thinking_starts_in_the_text(formats, name):
    assert formats[name].ask("parse", ids=[], messages=[])["in_text"]


def test_granite_may_spell_the_marker_that_starts_its_reply(formats):
    spelled = '<tool_call>[{"arguments": {"n": 1}, "name": "f"}]'
    assert read(formats["granite"], spelled, tools=TOOLS) == ("", "", [("f", '{"n": 1}')])
    assert read(formats["granite"], "As in " + spelled, tools=TOOLS) == ("", "As in " + spelled, [])
    assert read(formats["granite"], spelled) == ("", spelled, [])


def test_call_ids(formats):
    for name, expected in [("k3", "call_2"), ("kimi-thinking", "functions.g:1")]:
        ids = formats[name].encode(REPLIES[name], markup=True)
        calls = formats[name].ask("parse", ids=ids, messages=[], thinking=True)["calls"]
        function = {"name": "g", "arguments": "{}"}
        assert json.loads(calls)[1] == {"id": expected, "type": "function", "function": function}


def test_deepseek_answers_a_result_without_thinking(formats):
    reply = read(formats["deepseek-v3.1"], "Yes", messages=[result("a", "1")], thinking=True)
    assert reply == ("", "Yes", [])


@pytest.mark.parametrize("name", FORMATS)
def test_marker_spelled_in_ordinary_tokens_is_text(formats, name):
    text = "".join(FORMATS[name][0])
    assert parse(formats[name], formats[name].encode(text)) == ("", text, [])


@pytest.mark.parametrize("name", FORMATS)
def test_any_tokens_give_valid_text_and_calls(formats, name):
    rng = random.Random(1)
    ends = formats[name].ask("describe")["ends"]
    pieces = [[token] for token in range(FIRST_CONTROL, 420) if token not in ends][:16] * 2
    words = ["call tool=f", "argument key=\udcff", "json", "think", " to=f", '{"name": "f"}', "\n"]
    words += ["<function=f>", "<parameter=\udce4>", "\udce4\udcb8", "é", "functions.f:0", "\0"]
    pieces += [list(word.encode(errors="surrogateescape")) for word in words]
    for _ in range(100):
        ids = [token for piece in rng.choices(pieces, k=30) for token in piece]
        _, _, calls = parse(formats[name], ids, thinking=rng.random() < 0.5, tools=TOOLS)
        assert all(function and arguments for function, arguments in calls)


@settings(max_examples=150)
@given(st.binary(max_size=12) | st.text(max_size=6).map(str.encode))
def test_bytes_become_text_as_in_python(formats, data):
    _, text, _ = parse(formats["chatml"], [*data, END_OF_TURN])
    assert text == data.decode(errors="replace")


def test_character_cut_by_the_limit_is_left_out(formats):
    data = "aé中😀".encode()
    for size in range(len(data) + 1):
        assert parse(formats["chatml"], [*data[:size]])[1] == data[:size].decode(errors="ignore")


letters = st.text("ab中丮😀", max_size=12)


@settings(max_examples=200)
@given(letters, st.lists(letters.map(lambda text: text[:3]).filter(bool), max_size=3))
def test_text_ends_before_the_first_stop_string_to_be_completed(formats, text, stops):
    found = [(text.find(stop) + len(stop), text.find(stop)) for stop in stops if stop in text]
    end, start = min(found, default=(None, None))
    reply = formats["chatml"].ask("parse", ids=[*text.encode()], stop=stops)
    assert reply["text"] == text[:start]
    assert reply["taken"] == len(text[:end].encode()) - bool(found)


def test_stop_strings_apply_to_the_text_only(formats):
    reply = read(formats["qwen3"], "the end</think>in the end", thinking=True, stop=["he e"])
    assert reply == ("the end", "in t", [])


def test_every_configured_end_token_ends_a_reply(tmp_path):
    (write_format(tmp_path, "chatml") / "config.json").write_text('{"eos_token_id": 33}')
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [34, 35]}')
    with Probe(tmp_path) as probe:
        for end in (33, 34, 35, END_OF_TURN):
            assert parse(probe, [97, end, 98]) == ("", "a", [])
