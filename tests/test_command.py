"""The `waste` command, apart from `enrich`, `pull` and `serve`. SQL says what it should print."""

import json
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.command import Terminal, command_line, waste
from support.pictures import picture, saved
from support.scripted import CALL, THOUGHT, write_scripted_model
from support.sql import ROOT

PROMPT = "it's'); SELECT 1; -- é"
SAMPLED = {"temperature": 2, "top_k": 50, "top_p": 0.9, "seed": 3}


@pytest.fixture
def llama(db, model):
    db.attach(model("llama"))
    return model("llama")


def commands():
    return re.findall(r"^  (\w+)  ", waste("--help").stdout, re.MULTILINE)


# ---- Help and mistakes ----


def test_every_command_and_flag_is_documented():
    manual = (ROOT / "docs/command.md").read_text() + (ROOT / "docs/server.md").read_text()
    assert len(commands()) == 14
    for name in set(commands()) - {"version"}:
        text = waste(name, "--help").stdout
        assert text == waste("help", name).stdout
        assert max(map(len, text.splitlines())) <= 100
        for word in [f"waste {name}", *re.findall(r"--[a-z][a-z-]*", text)]:
            assert word in manual


def test_the_version_is_the_extensions(db):
    assert waste("--version").stdout == f"waste {db.one('SELECT waste_version()')}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--port", 1], "no flag --port"),
        (["--raw=no"], "no flag --raw=no"),
        (["-n"], "needs a value"),
        (["-n", "many"], '"many" is not a number'),
        (["--temp", "nan"], "not a number"),
        (["--temp", -1], "temperature"),
        (["--budget", "lots"], "budget"),
        (["--schema", "{"], "--schema: invalid JSON"),
        (["--options", "[]"], "object"),
        (["--options", '{"colour": 1}'], "colour"),
        (["--system", "\udcff"], "UTF-8"),
        (["more", "words"], "quotes"),
    ],
)
def test_a_mistake_is_named_and_exits_with_2(llama, arguments, cause):
    done = waste("run", llama, "hello", *arguments, status=2)
    assert (cause in done.stderr, done.stdout) == (True, "")


def test_other_failures(llama, tmp_path):
    assert "usage" in waste(status=2).stderr
    assert "no command" in waste("walk", status=2).stderr
    assert "usage: waste run" in waste("run", status=2).stderr
    assert "absent" in waste("run", tmp_path / "absent", "hello", status=1).stderr
    assert "absent" in waste("run", llama, "--file", tmp_path / "absent", status=1).stderr
    assert "waste pull a/b" in waste("run", "a/b", "hello", status=1, cwd=tmp_path).stderr
    (tmp_path / "wide").write_text("hello", "utf-16")
    assert "UTF-16" in waste("run", llama, "--file", tmp_path / "wide", status=1).stderr
    assert "not a database" in waste("info", llama, "--db", llama / "config.json", status=1).stderr


def test_output_that_cannot_be_written_is_a_failure(llama, tmp_path):
    (tmp_path / "out").touch()
    with (tmp_path / "out").open() as unwritable:
        done = subprocess.run(command_line("info", llama), stdout=unwritable, check=False)
    assert done.returncode == 1


# ---- run ----


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--temp", 2, "--top-k=50", "--top-p", 0.9, "--seed", 3], SAMPLED),
        (["--options", json.dumps(SAMPLED)], SAMPLED),
        (
            ["--system", "Be 'brief'.", "--ctx", 200, "--budget", "1G", "--verify"],
            {"system": "Be 'brief'."},
        ),
        (["--raw", "--stop", "e", "--stop", "a"], {"raw": True, "stop": ["e", "a"]}),
        (["--labels", "billing, bug"], {"labels": ["billing", "bug"]}),
        (["--labels", '["a,b", "c"]'], {"labels": ["a,b", "c"]}),
        (["--schema", '{"enum": [[1], 2]}'], {"schema": {"enum": [[1], 2]}}),
    ],
)
def test_run_prints_what_sql_gives(db, llama, flags, options):
    expected = db.generate(PROMPT, max_tokens=20, **options)
    assert (
        json.loads(waste("run", llama, PROMPT, "-n20", "--json", *flags).stdout)["text"] == expected
    )
    done = subprocess.run(
        command_line("run", llama, *flags, "-n20", PROMPT), capture_output=True, check=True
    )
    assert done.stdout.decode().removesuffix("\n") == expected.removesuffix("\n")
    assert re.fullmatch(rb"\[.*\d+ tokens in.* \d+ out.*\]\n", done.stderr)


def test_every_source_of_text_gives_the_same_tokens(db, llama, tmp_path):
    file = tmp_path / "saved.txt"
    file.write_bytes(b"\xef\xbb\xbf-a\r\n\r\nb\r\n")
    (tmp_path / "end.txt").write_text("b\n")
    for arguments in [
        [],
        ["-"],
        ["-f", file],
        ["--", "-a\n\nb"],
        ["-f", tmp_path / "end.txt", "--", "-a"],
    ]:
        done = waste("tokenize", llama, "--json", *arguments, stdin="-a\n\nb\n")
        assert json.loads(done.stdout) == db.tokenize("-a\n\nb")


def test_run_takes_images(db, model, tmp_path):
    db.attach(model("k3"))
    images = [saved(picture(30, 30, seed=seed)) for seed in range(2)]
    for seed, image in enumerate(images):
        (tmp_path / f"{seed}.png").write_bytes(image)
    done = waste(
        "run", model("k3"), "What?", "-n9", "--json", "--image=0.png", "--image=1.png", cwd=tmp_path
    )
    expected = db.one("SELECT waste_generate('What?', ?, ?, ?)", {"max_tokens": 9}, *images)
    assert json.loads(done.stdout)["text"] == expected


def test_reasoning_goes_to_stderr_and_calls_to_stdout(tmp_path):
    tools = {"tools": [{"type": "function", "function": {"name": CALL["name"]}}]}
    arguments = [
        "run",
        write_scripted_model(tmp_path),
        "hi",
        "--think",
        "--options",
        json.dumps(tools),
    ]
    done = waste(*arguments)
    assert done.stderr.startswith(THOUGHT)
    assert json.loads(done.stdout)[0]["function"]["name"] == CALL["name"]
    assert waste(*arguments, "-q").stderr == ""


def test_a_reply_that_is_cut_unasked_says_so(llama):
    assert "cut short" in waste("run", llama, "hi", "--raw", "--ctx", 8, "-q").stderr


def test_a_reply_cannot_control_the_terminal(llama):
    with Terminal("run", llama, "hi", "--labels", "a\x1b[2Jb\x9bc") as terminal:
        assert terminal.expect("c\r\n") == "a[2Jbc\r\n"


def test_a_model_is_found_by_name_and_learns(model, connect, tmp_path):
    kept = tmp_path / "kept.db"
    first = waste(
        "run",
        model("kimi-linear.waste"),
        "hi",
        "-n4",
        "--db",
        kept,
        "--name=k",
        "--learn",
        "--ctx=99",
    )
    assert waste("run", "k", "hi", "-n4", "--db", kept).stdout == first.stdout
    waste("info", "k", "--db", kept, "--no-lookahead")
    db = connect(kept)
    assert db.one("SELECT count(*) FROM waste_hot_experts WHERE model = 'k'") > 0
    assert json.loads(db.one("SELECT options FROM waste_models")) == {
        "context": 99,
        "lookahead": False,
    }


# ---- Looking inside ----


@settings(max_examples=15)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=30))
def test_text_survives_tokenize_and_detokenize(model, text):
    ids = waste("tokenize", model("llama"), "--", f"<|im_end|>{text}").stdout
    done = waste("detokenize", model("llama"), "--json", stdin=ids)
    assert json.loads(done.stdout) == f"<|im_end|>{text}"


def test_markup_and_malformed_ids(llama):
    assert len(waste("tokenize", llama, "<|im_end|>", "--markup").stdout.split()) == 1
    assert waste("detokenize", llama, "[104, 105]").stdout == "hi\n"
    for ids in ["1 x", "1 -2", "1.5", "9" * 30]:
        waste("detokenize", llama, ids, status=2)


def test_eval(db, llama):
    expected = db.rows("SELECT id, logprob FROM waste_eval('hi', ?) LIMIT 3", {"raw": True})
    tokens = json.loads(waste("eval", llama, "hi", "--raw", "--top", 3, "--json").stdout)
    assert [(t["id"], pytest.approx(t["logprob"])) for t in tokens] == expected
    assert len(waste("eval", llama, "hi").stdout.splitlines()) == 1 + 10


def test_plan_and_info(db, model):
    folder = model("k3.waste")
    plan = db.one("SELECT waste_plan(?, ?)", folder, {"budget": "1G", "context": 64})
    assert waste("plan", folder, "--budget=1G", "--ctx=64", "--json").stdout == plan + "\n"
    assert re.search(r"fits +no\nbudget +1.0 MiB", waste("plan", folder, "--budget=1M").stdout)
    info = json.loads(waste("info", folder, "--json").stdout)
    assert info["layers"] == info["config"]["text_config"]["num_hidden_layers"]
    assert info["experts"] > info["experts_per_token"] > 0
    assert re.search(r"kind +container", waste("info", folder).stdout)


def test_bench(model):
    flags = ["--prompt-tokens", 40, "-n", 4, "--batch", 3]
    figures = json.loads(waste("bench", model("kimi-linear.waste"), *flags, "--json").stdout)
    assert [figures[work]["tokens"] for work in ("prefill", "decode", "batch")] == [40, 4, 12]
    assert waste("bench", model("kimi-linear.waste"), *flags).stdout.count("expert hits") == 3


def test_convert_and_verify(model, tmp_path):
    source, target = model("kimi-linear"), tmp_path / "small.waste"
    assert "bits per weight" in waste("convert", source, target, "--experts", "TCQ3").stdout
    assert waste("verify", target).stdout == ""
    compared = json.loads(waste("verify", target, source, "--json").stdout)
    assert 0 < max(row["weight_error"] or 0 for row in compared) < 0.5
    trunk = bytearray((target / "trunk.bin").read_bytes())
    trunk[0] ^= 1
    (target / "trunk.bin").write_bytes(trunk)
    damaged = waste("verify", target, status=1)
    assert len(damaged.stdout.splitlines()) == 1
    assert "damaged in 1 place" in damaged.stderr


# ---- chat ----


def test_chat_keeps_its_sessions(db, llama, connect, tmp_path):
    def chat(lines, *flags, status=0):
        return waste(
            "chat",
            llama,
            "-n6",
            *flags,
            stdin=lines,
            status=status,
            env={"XDG_DATA_HOME": str(tmp_path)},
        )

    chat("one\n\n", "--session", "it's", "--system", "Be brief.")
    again = chat(
        '"""\ntwo\n/lines\n"""\n/fork twin\n/new\nthree\n/sessions\n/quit\nunsaid',
        "--session",
        "it's",
    )
    assert "continued after turn 1" in again.stderr
    assert re.search(r"twin +2 turns", again.stdout)
    assert "no session" in chat("/delete twin\n/delete twin\n", status=2).stderr

    db.execute("INSERT INTO waste_sessions(name, system) VALUES ('it''s', 'Be brief.')")
    for line in ["one", "two\n/lines"]:
        db.one("SELECT waste_chat('it''s', ?, ?)", line, {"max_tokens": 6})
    kept = connect(tmp_path / "waste/waste.db")
    query = "SELECT role, content FROM waste_messages WHERE session = 'it''s' ORDER BY position"
    assert kept.rows(query) == db.rows(query)
    assert kept.one("SELECT count(*) FROM waste_sessions") == 2
    assert (tmp_path / "waste").stat().st_mode & 0o077 == 0


@pytest.fixture
def endless(tmp_path):
    return write_scripted_model(tmp_path / "endless", repeats=True), "--ctx", 1 << 19, "-n", 500_000


def test_two_chats_can_share_a_database(endless, connect, tmp_path):
    def chat(name):
        waste(
            "chat",
            *endless,
            "-n300",
            "--db",
            tmp_path / "chat.db",
            f"--session={name}",
            stdin="a\nb\nc\n",
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(chat, "xy"))
    assert connect(tmp_path / "chat.db").rows("SELECT turns FROM waste_sessions") == [(3,), (3,)]


def test_chat_at_a_terminal(endless, connect, tmp_path):
    with Terminal("chat", *endless, "--db", tmp_path / "chat.db") as terminal:
        for keys, sign in [
            ("half a line\x03", ""),
            ("hello\r", "~~"),
            ("\x03", ""),
            ("hlp\x1b[D\x1b[De\x01/\r", "/sessions"),  # left twice, then to the start
            ("\x1b[A\r", "/sessions"),
            ("/imag é\r", "there is no /imag"),
        ]:
            if keys != "\x03":
                terminal.expect_prompt()
            terminal.type(keys)
            terminal.expect(sign)
        terminal.expect_prompt()
        terminal.type("\x04")
        assert terminal.status() == 0
    assert connect(tmp_path / "chat.db").one("SELECT count(*) FROM waste_messages") == 0


def test_ctrl_c_ends_a_run(endless):
    with Terminal("run", *endless, "hello") as terminal:
        terminal.expect("~~")
        terminal.type("\x03")
        terminal.expect("waste: interrupted")
        assert terminal.status() == -signal.SIGINT
