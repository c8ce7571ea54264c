"""`waste pull`, against mocks on loopback."""

import json
import signal
import time
from dataclasses import replace

import pytest

from support.command import Terminal, eventually, waste
from support.mock_hub import COMMIT, REPOSITORY, Answer, changing, running_hub

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
UNUSED = dict.fromkeys(
    ["README.md", "pytorch_model.bin", "consolidated.safetensors", "run.py"], b"x"
)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def hub(model):
    with running_hub(contents(model("llama"))) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models" / "tiny"


@pytest.fixture
def pull(hub, folder):
    def run(*flags, status=0, token=""):
        env = {"HF_ENDPOINT": hub.url + "/", "HF_TOKEN": token}
        return waste("pull", REPOSITORY, folder, *flags, status=status, env=env)

    return run


def ranges(hub):
    return [headers.get("Range") for headers in hub.requests[WEIGHTS]]


def corrupt(answer):
    return replace(answer, body=answer.body[:-1] + bytes([answer.body[-1] ^ 1]))


@pytest.mark.parametrize("name", ["llama", "kimi-linear", "k3.waste"])
def test_only_the_files_in_use_are_fetched(hub, pull, folder, model, name):
    wanted = contents(model(name))
    hub.files = wanted | ({"README.md": b"x"} if name.endswith(".waste") else UNUSED)
    hub.page_size = 3
    done = pull("--revision", "pr/1")
    assert done.stdout == f"{folder}\n"
    assert "\r" not in done.stderr
    assert contents(folder) == wanted


def test_the_folder_is_named_after_the_model(hub, tmp_path):
    env = {"HF_ENDPOINT": hub.url}
    assert WEIGHTS in waste("pull", REPOSITORY, "--dry-run", env=env, cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())
    waste("pull", REPOSITORY, env=env, cwd=tmp_path)
    assert contents(tmp_path / "tiny") == hub.files


def test_dropped_connections_resume_and_cost_no_retries(hub, pull, folder):
    hub.faults[WEIGHTS] = [changing(cut_at=1000)] * 3
    hub.faults["tree"] = [changing(cut_at=10)]
    pull("--retries", 1)
    assert contents(folder) == hub.files
    assert ranges(hub) == [None, "bytes=1000-", "bytes=2000-", "bytes=3000-"]


FAULTS = {
    "too short": lambda answer: replace(answer, body=answer.body[:500]),
    "too long": lambda answer: replace(answer, body=answer.body + b"more"),
    "understated length": changing(headers={"Content-Length": "100"}),
    "overstated length": changing(headers={"Content-Length": "99999999"}),
    "another range": changing(headers={"Content-Range": "bytes 7-9/10"}),
    "no such range": changing(status=416, headers={}),
    "wrong bytes": corrupt,
    "server error": changing(status=503, body=b"<html>"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_resumed_file_survives(hub, pull, folder, fault):
    hub.faults[WEIGHTS] = [changing(cut_at=1000), FAULTS[fault]]
    pull()
    assert contents(folder) == hub.files


def test_a_server_that_ignores_ranges_cannot_keep_it_trying(hub, pull, folder):
    whole = Answer(200, hub.files[WEIGHTS])
    hub.faults[WEIGHTS] = [lambda _: replace(whole, cut_at=1000)] * 2 + [lambda _: whole]
    pull("--retries", 1, status=1)
    pull()
    assert contents(folder) == hub.files


def test_429_is_waited_out_for_as_long_as_it_asks(hub, pull, folder):
    hub.faults["revision"] = [changing(status=429, headers={"Retry-After": "1"})]
    hub.faults[WEIGHTS] = [changing(status=429)]
    start = time.monotonic()
    assert pull().stderr.count("429") == 2
    assert time.monotonic() - start >= 1
    assert contents(folder) == hub.files


@pytest.mark.parametrize("name", [WEIGHTS, "config.json"])
def test_a_wrong_hash_leaves_no_file(hub, pull, folder, name):
    hub.faults[name] = [corrupt] * 2
    assert f"{name} came with the wrong hash" in pull(status=1).stderr
    assert not (folder / name).exists()
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize(("status", "advice"), [(401, "HF_TOKEN"), (404, "check the name")])
def test_a_refusal_is_not_retried(hub, pull, status, advice):
    hub.faults["revision"] = [changing(status=status)]
    assert advice in pull(status=1).stderr
    assert len(hub.requests["revision"]) == 1


def test_the_token_goes_to_no_other_server(hub, pull, folder):
    with running_hub(hub.files) as other:
        path = f"/{REPOSITORY}/resolve/{COMMIT}/"
        away = changing(status=302, headers={"Location": other.url + path + WEIGHTS})
        hub.faults[WEIGHTS] = [away, away]
        hub.faults["config.json"] = [
            changing(status=307, headers={"Location": path + "config.json"})
        ]
        hub.faults["tree"] = [changing(headers={"Link": f'<{other.url}/x?1>; rel="next"'})]
        other.faults[WEIGHTS] = [changing(cut_at=1000)]
        done = pull(token="hf_made_up")
    assert contents(folder) == hub.files
    sent = [headers.get("Authorization") for seen in hub.requests.values() for headers in seen]
    assert set(sent) == {"Bearer hf_made_up"}
    assert list(other.requests) == [WEIGHTS]
    assert ranges(other) == [None, "bytes=1000-"]
    assert "hf_made_up" not in f"{other.requests} {done.stderr}"


def test_a_token_cannot_add_a_header(hub, pull):
    assert "HF_TOKEN" in pull(token="a\r\nX-Other: b", status=2).stderr
    assert not hub.requests


def test_a_redirect_cannot_name_a_file(hub, pull, folder, model):
    location = (model("llama") / WEIGHTS).as_uri()
    hub.faults[WEIGHTS] = [changing(status=302, headers={"Location": location})]
    assert '"file"' in pull(status=1).stderr
    assert not (folder / WEIGHTS).exists()


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("stem", ["../out", "{}/out", "a/../../out", "..\\out", ".out", "a\nb"])
def test_no_name_escapes_the_folder(hub, pull, tmp_path, stem, indexed):
    name = stem.format(tmp_path) + ".safetensors"
    hub.files[name] = hub.files.pop(WEIGHTS)
    if indexed:
        hub.files[INDEX] = json.dumps({"weight_map": {"tensor": name}}).encode()
    assert "not a plain file name" in pull(status=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["tiny", "owner/..", "../tiny", "a/b/c", "a/b?c", "a/"])
def test_a_malformed_name_is_refused(hub, name):
    waste("pull", name, status=2, env={"HF_ENDPOINT": hub.url})
    assert not hub.requests


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"size": 1 << 60}, "free"),
        ({"size": -1}, "no size"),
        ({"lfs": {"oid": "../" + "0" * 61}}, "no hash"),
        ({"lfs": {"oid": "*" * 64}}, "gated"),
        ({"type": "directory"}, "no weights"),
    ],
)
def test_the_listing_is_checked_before_anything_is_fetched(hub, pull, entry, message):
    hub.listed[WEIGHTS] = entry
    assert message in pull(status=1).stderr
    assert set(hub.requests) == {"revision", "tree"}


def test_files_that_are_there_are_kept(hub, pull, folder):
    pull()
    pull()
    assert ranges(hub) == [None]
    for edited in [b"{}", hub.files["config.json"].swapcase()]:
        (folder / "config.json").write_bytes(edited)
        assert "--force" in pull(status=1).stderr
        assert (folder / "config.json").read_bytes() == edited
    pull("--force")
    assert contents(folder) == hub.files


def test_a_model_that_cannot_run_is_reported(hub, pull):
    hub.files["config.json"] = b'{"model_type": "unheard_of"}'
    assert "unheard_of" in pull(status=1).stderr


def test_ctrl_c_keeps_what_has_come(hub, pull, folder):
    hub.faults[WEIGHTS] = [changing(cut_at=5000, stalls=True)]
    with Terminal("pull", REPOSITORY, folder, env={"HF_ENDPOINT": hub.url}) as terminal:
        eventually(lambda: [f.stat().st_size for f in folder.glob(".model*")] == [5000])
        assert "another pull" in pull(status=1).stderr
        terminal.type("\x03")
        terminal.expect("the same command carries on")
        assert terminal.status() == -signal.SIGINT
    pull()
    assert ranges(hub) == [None, "bytes=5000-"]
    assert contents(folder) == hub.files
