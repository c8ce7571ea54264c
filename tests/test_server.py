"""`waste serve`, through OpenAI's own client. SQL says what each answer should be."""

import base64
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Literal
from urllib.parse import urlsplit

import openai
import pydantic
import pytest

from support.chats import assistant, result, system, tool, user
from support.command import PATIENCE, eventually, serving, waste
from support.models import write_variant
from support.pictures import picture, saved
from support.scripted import CALL, THOUGHT, write_scripted_model
from support.terse import write_terse_model

HELLO = [user("hello world")]
WEATHER = tool("weather", "Says how it is.", ["city"], city={"type": "string"})
CHAT = "/v1/chat/completions"


def client_of(url, key="unused"):
    transport = openai.DefaultHttpxClient(trust_env=False, timeout=PATIENCE)
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=transport)


def ask(client, messages=HELLO, **fields):
    return client.chat.completions.create(
        model="any", messages=messages, **{"max_tokens": 12} | fields
    )


def text_of(completion):
    return completion.choices[0].message.content


def connection_to(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE))


def fetch(url, path, body=None, headers=None):
    with connection_to(url) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def in_progress(url):
    return json.loads(fetch(url, "/health")[1])["requests"]


def image_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.fixture(scope="module")
def url(model):
    with serving(model("k3"), "--threads", 1) as address:
        yield address


@pytest.fixture(scope="module")
def client(url):
    return client_of(url)


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    with serving(write_scripted_model(tmp_path_factory.mktemp("scripted"))) as address:
        yield client_of(address)


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """With room for a reply, or a prompt, that would take far longer than any test waits."""
    folder = write_scripted_model(tmp_path_factory.mktemp("endless"), repeats=True)
    return folder, "--context", 1 << 19, "--threads", 1


@pytest.fixture
def k3(db, model):
    db.attach(model("k3"), threads=1)
    return db


# ---- Answers ----


def test_models_and_health(client, url):
    assert [entry.id for entry in client.models.list()] == ["k3"]
    assert client.models.retrieve("k3").owned_by == "waste"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")
    assert json.loads(fetch(url, "/health")[1])["status"] == "ok"


@pytest.mark.parametrize("options", [{}, {"temperature": 1.5, "top_p": 0.9, "seed": 7}])
def test_a_chat_is_what_sql_gives(client, k3, options):
    messages = [system("Be brief."), user("it's <|open|> é\0 😀")]
    [(text, finish, tokens_in, tokens_out)] = k3.rows(
        "SELECT text, finish, prompt_tokens, output_tokens FROM waste_map('SELECT 1, ''''', ?)",
        options | {"messages": messages, "max_tokens": 12},
    )
    whole = ask(client, messages, **options)
    openai.types.chat.ChatCompletion.model_validate(whole.to_dict())
    assert (text_of(whole), whole.choices[0].finish_reason, whole.model) == (text, finish, "k3")

    *chunks, last = ask(
        client, messages, stream=True, stream_options={"include_usage": True}, **options
    )
    for chunk in [*chunks, last]:
        openai.types.chat.ChatCompletionChunk.model_validate(chunk.to_dict())
    assert chunks[0].choices[0].delta.role == "assistant"
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, finish]
    for usage in whole.usage, last.usage:
        assert (usage.prompt_tokens, usage.completion_tokens) == (tokens_in, tokens_out)
        assert usage.total_tokens == tokens_in + tokens_out


@pytest.mark.filterwarnings("ignore:deprecated")
def test_a_completion_continues_its_prompt(client, k3):
    text = k3.generate("hello world", raw=True, max_tokens=16)
    whole = client.completions.create(model="k3", prompt="hello world")
    assert (whole.choices[0].text, whole.usage.completion_tokens) == (text, 16)
    chunks = client.completions.create(model="k3", prompt=["hello world"], stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == text
    stop = next(character for character in text[1:] if character.isascii())
    stopped = client.completions.create(model="k3", prompt="hello world", stop=[stop]).choices[0]
    assert (stopped.text, stopped.finish_reason) == (text.split(stop)[0], "stop")


def test_sampling_without_a_seed_varies(client):
    assert text_of(ask(client, temperature=5)) != text_of(ask(client, temperature=5))


def test_flags_are_defaults(model):
    with serving(model("llama"), "-n", 3, "--name", "mine") as url:
        client = client_of(url)
        short = ask(client, max_tokens=None)
        assert (short.model, short.usage.completion_tokens) == ("mine", 3)
        assert ask(client, max_tokens=None, max_completion_tokens=5).usage.completion_tokens == 5


def test_a_response_format_is_enforced(client):
    class Ticket(pydantic.BaseModel):
        topic: Literal["billing", "bug"]
        urgent: bool

    reply = client.chat.completions.parse(model="k3", messages=HELLO, response_format=Ticket)
    assert isinstance(reply.choices[0].message.parsed, Ticket)


def test_json_mode_gives_an_object(tmp_path):
    with serving(write_terse_model(tmp_path)) as url:
        reply = ask(client_of(url), response_format={"type": "json_object"})
    assert isinstance(json.loads(text_of(reply)), dict)


def test_a_tool_is_called_and_answered(scripted):
    choice = ask(scripted, tools=[WEATHER]).choices[0]
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert {"name": call.function.name, "arguments": json.loads(call.function.arguments)} == CALL

    with scripted.chat.completions.stream(model="any", messages=HELLO, tools=[WEATHER]) as stream:
        streamed = stream.get_final_completion().choices[0]
    assert streamed.finish_reason == "tool_calls"
    assert streamed.message.tool_calls[0].function.arguments == call.function.arguments

    def prompt_tokens(weather):
        messages = [*HELLO, choice.message, result(call.id, weather)]
        return ask(scripted, messages, tools=[WEATHER]).usage.prompt_tokens

    assert prompt_tokens("1234") == prompt_tokens("1") + 3


def test_parallel_calls_can_be_turned_off(endless):
    with serving(*endless) as url:
        counts = [
            len(reply.choices[0].message.tool_calls)
            for parallel in (True, False)
            for reply in [ask(client_of(url), tools=[WEATHER], parallel_tool_calls=parallel)]
        ]
    assert counts == [3, 1]


@pytest.mark.parametrize(
    "choice", ["auto", "none", "required", {"type": "function", "function": {"name": "weather"}}]
)
def test_tool_choice_reaches_the_model(client, k3, choice):
    [(text, calls, tokens)] = k3.rows(
        "SELECT text, tool_calls, prompt_tokens FROM waste_map('SELECT 1, ''''', ?)",
        {"messages": HELLO, "tools": [WEATHER], "tool_choice": choice, "max_tokens": 12},
    )
    reply = ask(client, tools=[WEATHER], tool_choice=choice)
    assert (text_of(reply) or "", reply.usage.prompt_tokens) == (text, tokens)
    assert bool(reply.choices[0].message.tool_calls) == bool(calls)


def test_reasoning_comes_apart_from_the_reply(scripted):
    def reasoning(message):
        return message.to_dict().get("reasoning_content", "")

    assert reasoning(ask(scripted, reasoning_effort="high").choices[0].message) == THOUGHT
    assert reasoning(ask(scripted, reasoning_effort="none").choices[0].message) == ""
    chunks = ask(scripted, reasoning_effort="high", stream=True)
    assert "".join(reasoning(chunk.choices[0].delta) for chunk in chunks) == THOUGHT


@pytest.mark.parametrize(
    ("asked", "used"), [("minimal", "low"), ("medium", "high"), ("xhigh", "max")]
)
def test_an_effort_becomes_the_nearest_that_the_model_has(client, k3, asked, used):
    query = "SELECT max(reasoning) FROM waste_stream('hello world', ?)"
    expected = k3.one(query, {"thinking": used, "max_tokens": 12})
    assert ask(client, reasoning_effort=asked).choices[0].message.reasoning_content == expected


def test_images_come_as_data_urls(client, k3):
    files = [saved(picture(30, 30 + seed, seed=seed)) + b"\0" * seed for seed in range(3)]
    parts = [image_part("data:image/png;base64," + base64.b64encode(f).decode()) for f in files]
    messages = [
        user(parts[:2]),
        assistant("yes"),
        user([{"type": "text", "text": "and"}, parts[2]]),
    ]
    options = {"messages": messages, "max_tokens": 12}
    expected = k3.one("SELECT waste_generate('', ?, ?, ?, ?)", options, *files)
    assert expected != k3.one("SELECT waste_generate('', ?, ?, ?, ?)", options, *files[::-1])
    assert text_of(ask(client, messages)) == expected


def test_earlier_turns_are_reused(client):
    messages = [user("What is the capital of the world? " * 8)]
    first = ask(client, messages)
    second = ask(client, [*messages, assistant("no idea"), user("and?")])
    assert second.usage.prompt_tokens_details.cached_tokens > 0.8 * first.usage.prompt_tokens


def test_concurrent_requests_get_their_own_answers(client, k3):
    prompts = [f"hello {number}" for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda prompt: text_of(ask(client, [user(prompt)])), prompts))
    assert replies == [k3.generate(prompt, max_tokens=12) for prompt in prompts]


# ---- Clients that leave, and too many clients ----


@pytest.mark.parametrize(
    "fields", [{"stream": True}, {"stream": False}, {"messages": [user("x" * 500_000)]}]
)
def test_a_request_shares_the_model_until_its_client_leaves(endless, fields):
    body = json.dumps({"messages": HELLO, "max_tokens": 500_000} | fields)
    with serving(*endless, "--max-requests", 2) as url, connection_to(url) as first:
        first.request("POST", CHAT, body)
        eventually(lambda: in_progress(url) == 1)
        if "stream" in fields:
            assert ask(client_of(url)).usage.completion_tokens == 12
            eventually(lambda: in_progress(url) == 1)
        with connection_to(url) as second:
            second.request("POST", CHAT, body)
            eventually(lambda: in_progress(url) == 2)
            with pytest.raises(openai.RateLimitError):
                ask(client_of(url))
        first.close()
        eventually(lambda: in_progress(url) == 0)
        assert ask(client_of(url)).usage.completion_tokens == 12


def test_it_stops_in_the_middle_of_a_reply(endless):
    with serving(*endless) as url:
        chunks = ask(client_of(url), max_tokens=500_000, stream=True)
        next(chunks)
    chunks.close()


# ---- Refusals ----


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [7]}, "messages"),
        ({"messages": [{"role": "king", "content": "x"}]}, "role"),
        ({"messages": [user("x" * 40_000)], "stream": True}, "context"),
        ({"messages": [user([image_part("data:image/png;base64,!!")])]}, "base64"),
        ({"messages": [user([image_part("data:image/png;base64,AAAA")])]}, "image"),
        ({"messages": [user([image_part("data:image/png;base64,AAAA")] * 17)]}, "at most 16"),
        ({"temperature": -1}, "temperature"),
        ({"reasoning_effort": "heroic"}, "thinking"),
        ({"n": 2}, '"n"'),
        ({"logprobs": True}, "logprobs"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"response_format": {"type": "yaml"}}, "response_format"),
    ],
)
def test_a_bad_request_names_its_cause(client, fields, cause):
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, **fields)
    assert cause in refusal.value.body["message"]


def test_fields_that_do_nothing_are_accepted(client):
    harmless = {"n": 1, "presence_penalty": 0, "logit_bias": {}, "stop": None, "user": "me"}
    sql_only = {"session": "s", "raw": True, "labels": ["a"], "model": "/"}
    assert text_of(ask(client, **harmless, extra_body=sql_only)) == text_of(ask(client))


@pytest.mark.parametrize("body", ["", "[]", "{", b"\xff", "[" * 100_000, '{"stream": 1}'], ids=len)
def test_a_malformed_body_is_refused(url, body):
    status, answer = fetch(url, CHAT, body)
    assert (status, json.loads(answer)["error"]["type"]) == (400, "invalid_request_error")


def test_other_paths_and_methods_are_refused(url):
    assert [fetch(url, path)[0] for path in ["/", "/v1/models/", CHAT]] == [404, 404, 405]


def test_bodies_are_bounded(url):
    assert fetch(url, CHAT, "", {"Content-Length": str(1 << 40)})[0] == 413
    assert fetch(url, CHAT, iter([b" " * (1 << 20)] * 33))[0] == 413


def test_it_opens_no_path_or_url(client, tmp_path):
    file = tmp_path / "picture.png"
    file.write_bytes(saved(picture(30, 30)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/picture.png"
        for place in [str(file), file.as_uri(), address]:
            with pytest.raises(openai.BadRequestError, match="data URL"):
                ask(client, [user([image_part(place)])])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_web_page_cannot_drive_it(url):
    body = json.dumps({"messages": HELLO, "max_tokens": 1})
    for origin in ["https://page.example", "null", "http://localhost:3000"]:
        assert fetch(url, CHAT, body, {"Origin": origin, "Content-Type": "text/plain"})[0] == 403
    for host in ["page.example", "127.0.0.1.page.example:80", "localhost.page.example"]:
        assert fetch(url, "/v1/models", headers={"Host": host})[0] == 403
    for host in ["localhost:8000", "[::1]:8000", "127.0.0.1"]:
        assert fetch(url, CHAT, body, {"Host": host})[0] == 200


def test_a_key_is_checked(model):
    with serving(model("llama"), env={"WASTE_API_KEY": "sesame"}) as url:
        assert ask(client_of(url, "sesame")).usage.completion_tokens == 12
        for wrong in ["sesam", "sesame!", "Sesame"]:
            with pytest.raises(openai.AuthenticationError):
                ask(client_of(url, wrong))
        assert [fetch(url, path)[0] for path in ["/v1/models", "/health"]] == [401, 200]


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_only_loopback_goes_without_a_key(tmp_path, host):
    refusal = waste("serve", tmp_path / "none", "--host", host, "--api-key=", "--port=0", status=2)
    assert "WASTE_API_KEY" in refusal.stderr


def test_it_says_why_it_cannot_start(model, url):
    taken = waste("serve", model("llama"), "--port", urlsplit(url).port, status=1)
    assert "in use" in taken.stderr
    assert "top_p" in waste("serve", model("llama"), "--port=0", "--top-p", 3, status=2).stderr


def test_a_damaged_model_is_the_servers_fault(tmp_path):
    folder = write_variant(tmp_path, "kimi-linear", num_experts=64)
    with serving(folder) as url:
        for shard in folder.glob("*.safetensors"):
            shard.write_bytes(b"")
        with pytest.raises(openai.InternalServerError, match="safetensors"):
            ask(client_of(url), [user("".join(map(chr, range(33, 127))))])
