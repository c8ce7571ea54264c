-- Attached models and their manifests. The weights stay in their files.

CREATE TABLE waste.waste_models(
    name TEXT NOT NULL PRIMARY KEY,
    path TEXT NOT NULL,                    -- the model's folder, absolute
    is_default INTEGER NOT NULL DEFAULT 0,
    options TEXT NOT NULL,                 -- JSON: as given to waste_attach
    config TEXT NOT NULL,                  -- JSON: the architecture, as published
    storage TEXT NOT NULL,                 -- JSON: how the weights are encoded
    revision INTEGER NOT NULL              -- new at each attach, so that connections notice
);

-- In these three, id counts from 0 within a model.
CREATE TABLE waste.waste_files(
    model TEXT NOT NULL,
    id INTEGER NOT NULL,
    name TEXT NOT NULL,                    -- within the folder
    bytes INTEGER NOT NULL,
    modified INTEGER NOT NULL,             -- nanoseconds since 1970
    PRIMARY KEY (model, id)
) WITHOUT ROWID;

CREATE TABLE waste.waste_tensors(
    model TEXT NOT NULL,
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    shape TEXT NOT NULL,                   -- a JSON array
    file INTEGER NOT NULL,                 -- waste_files.id
    offset INTEGER NOT NULL,
    group_size INTEGER NOT NULL,           -- weights per scale, or 0 when there are no scales
    scale_offset INTEGER NOT NULL,
    checksum INTEGER,                      -- CRC-32 of the values and then the scales
    PRIMARY KEY (model, id)
) WITHOUT ROWID;

CREATE TABLE waste.waste_banks(
    model TEXT NOT NULL,
    id INTEGER NOT NULL,
    layer INTEGER NOT NULL,
    file INTEGER NOT NULL,                 -- waste_files.id
    experts INTEGER NOT NULL,
    stride INTEGER NOT NULL,               -- bytes from one expert's record to the next
    codebook_base INTEGER NOT NULL,
    PRIMARY KEY (model, id)
) WITHOUT ROWID;

CREATE TABLE waste.waste_hot_experts(
    model TEXT NOT NULL,
    layer INTEGER NOT NULL,
    expert INTEGER NOT NULL,
    heat REAL NOT NULL,                    -- uses, with older ones counting for less
    PRIMARY KEY (model, layer, expert)
) WITHOUT ROWID;
