-- What waste_enrich writes.

CREATE TABLE waste.waste_jobs(
    job TEXT NOT NULL PRIMARY KEY,
    model TEXT NOT NULL,
    query TEXT NOT NULL,
    options TEXT,
    total INTEGER NOT NULL,                -- rows that the query gave
    done INTEGER NOT NULL,                 -- of those, the ones with a current result
    failed INTEGER NOT NULL,
    rate REAL,                             -- rows per second in the latest run
    seconds_left REAL,
    started_at TEXT NOT NULL,              -- UTC
    updated_at TEXT NOT NULL,
    finished_at TEXT,                      -- NULL while it runs, and if it was stopped
    error TEXT                             -- the fault that stopped it
);

CREATE TABLE waste.waste_results(
    job TEXT NOT NULL,
    key NOT NULL,                          -- without affinity, so that '007' stays text
    text TEXT,
    probability REAL,
    reasoning TEXT,
    tool_calls TEXT,
    finish TEXT,
    prompt_tokens INTEGER,
    cached_tokens INTEGER,
    output_tokens INTEGER,
    error TEXT,
    digest INTEGER NOT NULL,               -- of the prompt, images, options and model
    PRIMARY KEY (job, key)
);
