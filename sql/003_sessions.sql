-- Conversations. The virtual table waste_sessions is a view of these four.

CREATE TABLE waste.waste_session_settings(
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    model TEXT,                            -- NULL until there is a default to settle on
    system TEXT,
    options TEXT,                          -- JSON
    parent INTEGER,                        -- the id of the session it was forked from
    state_tokens INTEGER NOT NULL DEFAULT 0, -- how many tokens the latest turn kept a state for
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')), -- UTC
    updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    UNIQUE (parent, id)
);

-- The truth about a conversation, and the user's to edit. Text that has a NUL in it is stored as a
-- BLOB, because .dump would cut it short.
CREATE TABLE waste.waste_messages(
    session TEXT NOT NULL,
    position INTEGER,                      -- any number; left out, the next after the last
    role TEXT NOT NULL,                    -- system, user, assistant or tool
    content TEXT,
    reasoning TEXT,
    tool_calls TEXT,                       -- JSON, in OpenAI's form
    tool_call_id TEXT,                     -- the call that a tool's message answers
    name TEXT,                             -- of the speaker or the tool
    finish TEXT,                           -- these three describe how a reply was made
    prompt_tokens INTEGER,
    output_tokens INTEGER,
    created_at TEXT DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    image BLOB,                            -- with NULL content, it belongs to the next row's message
    UNIQUE (session, position)
);

-- Neither says OR IGNORE, which the conflict clause of the user's statement would override.
CREATE TRIGGER waste.waste_message_added AFTER INSERT ON waste_messages BEGIN
    UPDATE waste_session_settings SET updated_at = strftime('%Y-%m-%d %H:%M:%f', 'now')
    WHERE name = new.session;
    INSERT INTO waste_session_settings(name) SELECT new.session
    WHERE NOT EXISTS (SELECT 1 FROM waste_session_settings WHERE name = new.session);
    UPDATE waste_messages SET position = 1 + ifnull(
        (SELECT CAST(max(position) AS INTEGER) FROM waste_messages WHERE session = new.session), 0)
    WHERE new.position IS NULL AND rowid = new.rowid;
END;

CREATE TRIGGER waste.waste_message_moved AFTER UPDATE OF session ON waste_messages BEGIN
    INSERT INTO waste_session_settings(name) SELECT new.session
    WHERE NOT EXISTS (SELECT 1 FROM waste_session_settings WHERE name = new.session);
END;

-- A cache of what the model computed for each session, in parts that each vouch for themselves.
-- 'rows' parts hold the attention rows of positions start to tokens - 1. 'fixed' parts hold the
-- recurrent state after that many tokens, from byte number start. A part is used only if its digest
-- is the one that the present model and messages give, so the layout of a chunk is free to change.
CREATE TABLE waste.waste_state_parts(
    session INTEGER NOT NULL,              -- waste_session_settings.id
    chunk INTEGER NOT NULL,                -- waste_state_chunks.id; forks share chunks
    kind TEXT NOT NULL,
    start INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    digest INTEGER NOT NULL,               -- of the model, precision, build, tokens, kind and start
    checksum INTEGER NOT NULL,             -- CRC-32 of the chunk, started from the digest's low half
    PRIMARY KEY (session, chunk),
    UNIQUE (chunk, session)
) WITHOUT ROWID;

CREATE TABLE waste.waste_state_chunks(
    id INTEGER PRIMARY KEY,
    data BLOB NOT NULL
);
