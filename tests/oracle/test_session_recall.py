"""A real model remembers, from the database alone, what an earlier process told it."""

from pathlib import Path

from huggingface_hub import snapshot_download

from support.sql import literal, shell

FACT = "My dog is called Biscuit, and he is three years old. Please remember that."
ASK = """SELECT waste_chat('{}', 'What is my dog called?', '{{"max_tokens": 24}}');"""


def test_a_fact_is_recalled_by_a_later_process(tmp_path):
    files = ["*.json", "*.txt", "model*.safetensors"]
    folder = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files))
    database = tmp_path / "chat.db"
    told = shell(
        f"""SELECT waste_attach({literal(folder)});
            SELECT waste_chat('told', {literal(FACT)}, '{{"max_tokens": 24}}');
            SELECT prompt_tokens FROM waste_stats;""",
        database,
    )
    asked = shell(ASK.format("told") + "SELECT cached_tokens FROM waste_stats;", database)
    untold = shell(ASK.format("untold"), database)
    print(asked.stdout, untold.stdout)
    assert told.stderr + asked.stderr + untold.stderr == ""
    assert "Biscuit" in asked.stdout
    assert "Biscuit" not in untold.stdout
    computed, restored = (int(result.stdout.split()[-1]) for result in (told, asked))
    assert computed - 4 <= restored <= computed  # all but the opening of the reply
