"""Taking turns in a session, and replaying its messages without one."""

import io
import json
from typing import Any, NamedTuple

from PIL import Image

from .sql import Database

SHORT = {"max_tokens": 5}
TABLES = ["waste_session_settings", "waste_messages", "waste_state_parts", "waste_state_chunks"]


class Turn(NamedTuple):
    text: str
    prompt_tokens: int
    cached_tokens: int
    state_tokens: int  # the prompt, less the end that the next turn may tokenize differently


def picture(colour: str) -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (56, 28), colour).save(file, "PNG")
    return file.getvalue()


def as_text(value: str | bytes | None) -> str | None:
    """Text with a NUL in it is stored as a BLOB."""
    return value.decode() if isinstance(value, bytes) else value


def token_counts(db: Database) -> list[int]:
    return db.rows("SELECT total(prompt_tokens), total(cached_tokens) FROM waste_stats")[0]


def chat(db: Database, session: str, message: str, *images: bytes | None, **options: Any) -> Turn:
    before = token_counts(db)
    sql = f"SELECT waste_chat(?, ?, ?{', ?' * len(images)})"
    text = db.one(sql, session, message, SHORT | options, *images)
    prompt, cached = (int(now - then) for now, then in zip(token_counts(db), before, strict=True))
    kept = db.one("SELECT state_tokens FROM waste_session_settings WHERE name = ?", session)
    return Turn(text, prompt, cached, kept)


def transcript(db: Database, session: str) -> list[dict[str, Any]]:
    """A session without images, in OpenAI's form."""
    rows = db.rows(
        """SELECT role, content, reasoning, tool_calls, tool_call_id FROM waste_messages
           WHERE session = ? ORDER BY position""",
        session,
    )
    return [
        {
            "role": role,
            "content": as_text(content),
            "reasoning": as_text(reasoning),
            "tool_calls": calls and json.loads(calls),
            "tool_call_id": call,
        }
        for role, content, reasoning, calls, call in rows
    ]


def row_counts(db: Database) -> list[int]:
    return [db.one(f"SELECT count(*) FROM {table}") for table in TABLES]


def contents(db: Database) -> list[list[Any]]:
    return [db.rows(f"SELECT * FROM {table}") for table in TABLES]
